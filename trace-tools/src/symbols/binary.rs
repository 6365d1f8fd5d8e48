//! What one executable or library knows of its addresses: DWARF first, then its symbol tables.

use std::ops::Range;
use std::path::PathBuf;

use addr2line::{Loader, gimli};
use object::{Object, ObjectSymbol, SymbolKind};
use trace_format::Module;

use super::SourceFrame;
use super::search::{self, Elf};
use trace_format::names;

pub struct Binary {
    name: String,
    dwarf: Option<Loader>,
    /// By address.
    functions: Vec<(Range<u64>, String)>,
    /// Whether it uses a Fortran run-time library, so that `solve_` is a Fortran name.
    fortran: bool,
    pub warning: Option<String>,
}

impl Binary {
    pub fn open(module: &Module, roots: &[PathBuf]) -> Self {
        let path = search::path_of(&module.path);
        let found = search::binary(module, roots);
        let binary = found.as_ref().ok();
        let separate =
            if binary.is_some_and(Elf::has_dwarf) { None } else { search::debug_file(module, binary, roots) };
        let dwarf = separate.as_ref().or(binary).filter(|elf| elf.has_dwarf()).and_then(|elf| {
            Loader::new_with_sup(&elf.path, search::supplement(elf, roots).map(|elf| elf.path)).ok()
        });

        let (mut functions, mut fortran) = (Vec::new(), false);
        for file in binary.into_iter().chain(&separate).filter_map(Elf::parse) {
            for symbol in file.symbols().chain(file.dynamic_symbols()) {
                let Ok(name) = symbol.name() else { continue };
                fortran |= ["_gfortran_", "_FortranA", "for_set_reentrancy"]
                    .iter()
                    .any(|stem| name.starts_with(stem));
                if symbol.kind() == SymbolKind::Text && symbol.is_definition() && symbol.size() > 0 {
                    functions.push((
                        symbol.address()..symbol.address().saturating_add(symbol.size()),
                        name.to_owned(),
                    ));
                }
            }
        }
        functions.sort_unstable_by(|a, b| (a.0.start, a.1.len(), &a.1).cmp(&(b.0.start, b.1.len(), &b.1)));
        functions.dedup_by_key(|(range, _)| range.start);

        let remedy = "so its sites have no names or lines. Give the folder of the traced one with --sysroot";
        // The kernel's vDSO has a name and no path, since it never was a file.
        let is_needed = separate.is_none() && path.is_absolute();
        let warning = found.err().filter(|_| is_needed).map(|other| match other {
            None => format!("{} is not here, {remedy}", path.display()),
            Some(other) => {
                let sign = if module.build_id.is_empty() { "size or date" } else { "build id" };
                format!("{} has changed since the run (its {sign} differs), {remedy}", other.display())
            }
        });
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, dwarf, functions, fortran, warning }
    }

    /// The function that a return address lies in, after those inlined into it there.
    pub fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let call = address.saturating_sub(1);
        let offset = format!("{}+{address:#x}", self.name);
        let before = &self.functions[..self.functions.partition_point(|(range, _)| range.start <= call)];
        let symbol = before.last().filter(|(range, _)| range.contains(&call));
        let fallback = symbol.map_or_else(|| offset.clone(), |(_, name)| names::readable(name, self.fortran));
        let mut frames = Vec::new();
        let mut inlined = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(call).ok());
        while let Some(Ok(Some(frame))) = inlined.as_mut().map(|frames| frames.next()) {
            let function = frame.function.and_then(|function| {
                Some(names::readable(&function.raw_name().ok()?, function.language.is_some_and(is_fortran)))
            });
            let place =
                frame.location.and_then(|at| Some((at.file?.to_owned(), at.line.filter(|&line| line > 0)?)));
            let (address, (file, line)) = (place.is_none().then(|| offset.clone()), place.unzip());
            frames.push(SourceFrame {
                function: function.unwrap_or_else(|| fallback.clone()),
                file,
                line,
                address,
            });
        }
        if frames.is_empty() {
            frames.push(SourceFrame { address: Some(offset), ..SourceFrame::named(fallback) });
        }
        frames
    }
}

fn is_fortran(language: gimli::DwLang) -> bool {
    language.static_string().is_some_and(|name| name.contains("Fortran"))
}
