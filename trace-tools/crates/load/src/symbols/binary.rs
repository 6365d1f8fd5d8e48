//! What one executable or library knows of its addresses: DWARF first, then its symbol tables.

use std::path::PathBuf;
use std::sync::Arc;

use addr2line::{Loader, gimli};
use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;
use trace_format::Module;
use trace_format::model::names;

use super::fortran::{Evidence, FortranLines};
use super::loops::{self, ControlFlow, Lines, Position};
use super::machine_code::{FunctionNames, MachineCode};
use super::search::{self, Elf};
use super::{Frames, Location};

pub struct Binary {
    name: String,
    elf: Option<Elf>,
    /// Its separate debug file.
    separate: Option<Elf>,
    dwarf: Option<Loader>,
    functions: FunctionNames,
    /// Whether it uses a Fortran run-time library, so that `solve_` is a Fortran name.
    fortran: bool,
    fortran_lines: FortranLines,
    /// The return addresses that have been looked up.
    known: FxHashMap<u64, Frames>,
    /// The functions that have been decoded, by their first addresses.
    flows: FxHashMap<u64, Arc<ControlFlow>>,
    /// The same by the addresses that were asked for.
    flows_at: FxHashMap<u64, Option<Arc<ControlFlow>>>,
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

        let remedy = "so its sites have no names or lines. Give the folder of the traced one with --sysroot";
        // The kernel's vDSO has a name and no path, since it never was a file.
        let is_needed = separate.is_none() && path.is_absolute();
        let warning = found.as_ref().err().filter(|_| is_needed).map(|other| match other {
            None => format!("{} is not here, {remedy}", path.display()),
            Some(other) => {
                let sign = if module.build_id.is_empty() { "size or date" } else { "build id" };
                format!("{} has changed since the run (its {sign} differs), {remedy}", other.display())
            }
        });
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self {
            name,
            elf: found.ok(),
            separate,
            dwarf,
            functions: FunctionNames::new(functions),
            fortran,
            fortran_lines: FortranLines::new(module, roots),
            known: FxHashMap::default(),
            flows: FxHashMap::default(),
            flows_at: FxHashMap::default(),
            warning,
        }
    }

    /// The function that a return address lies in, after those inlined into it there.
    pub fn frames(&mut self, address: u64) -> Frames {
        if !self.known.contains_key(&address) {
            self.known.insert(address, self.look_up(address).into_iter().map(Arc::new).collect());
        }
        self.known[&address].clone()
    }

    fn look_up(&self, address: u64) -> Vec<Location> {
        let call = address.saturating_sub(1);
        let offset = format!("{}+{address:#x}", self.name);
        let symbol = self.functions.at(call);
        let fallback = symbol.map_or_else(|| offset.clone(), |(_, name)| names::readable(name, self.fortran));
        let mut frames = Vec::new();
        let mut inlined = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(call).ok());
        while let Some(Ok(Some(frame))) = inlined.as_mut().map(|frames| frames.next()) {
            let in_fortran = frame.function.as_ref().and_then(|it| it.language).is_some_and(is_fortran);
            let function =
                frame.function.and_then(|it| Some(names::readable(&it.raw_name().ok()?, in_fortran)));
            let place =
                frame.location.and_then(|at| Some((at.file?.to_owned(), at.line.filter(|&line| line > 0)?)));
            let (file, line) = place.unzip();
            let mut location = Location {
                caller: function.unwrap_or_else(|| fallback.clone()),
                file,
                line,
                address: line.is_none().then(|| offset.clone()),
            };
            if in_fortran && line.is_some() {
                location.line = self.fortran_line(&location, frames.last(), address).or(line);
            }
            frames.push(location);
        }
        if frames.is_empty() {
            frames.push(Location { address: Some(offset), ..Location::named(fallback) });
        }
        frames
    }

    /// The true line of a Fortran frame, where there is evidence for one. `inner` is the function that it
    /// calls, if that is inlined.
    fn fortran_line(&self, frame: &Location, inner: Option<&Location>, address: u64) -> Option<u32> {
        if let Some(inner) = inner {
            return self.fortran_lines.of_inlined_call(&inner.caller, frame.file.as_ref()?, frame.line?);
        }
        let (code, dwarf) = (self.code()?, self.dwarf.as_ref()?);
        let (function, _) = self.functions.at(address.checked_sub(1)?)?;
        self.fortran_lines.of_call(&Evidence { code, dwarf }, function, address)
    }

    /// The file that has its DWARF.
    pub fn debug_file(&self) -> Option<&Elf> {
        self.separate.as_ref().or(self.elf.as_ref()).filter(|elf| elf.has_dwarf())
    }

    fn code(&self) -> Option<MachineCode<'_>> {
        Some(MachineCode { elf: self.elf.as_ref()?.parse()?, names: &self.functions })
    }

    /// The control flow of the function that a return address lies in.
    pub fn control_flow(&mut self, address: u64) -> Option<Arc<ControlFlow>> {
        if !self.flows_at.contains_key(&address) {
            let flow = self.decode_function(address);
            self.flows_at.insert(address, flow);
        }
        self.flows_at[&address].clone()
    }

    fn decode_function(&mut self, address: u64) -> Option<Arc<ControlFlow>> {
        let function = loops::function_around(&self.code()?, address.checked_sub(1)?)?;
        if !self.flows.contains_key(&function.start) {
            let flow = ControlFlow::of(&self.code()?, function.clone(), self);
            self.flows.insert(function.start, Arc::new(flow));
        }
        Some(self.flows[&function.start].clone())
    }
}

impl Lines for Binary {
    fn position(&self, end: u64) -> Position {
        let mut position = Position::new();
        let mut inlined = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(end.checked_sub(1)?).ok());
        while let Some(Ok(Some(frame))) = inlined.as_mut().map(|frames| frames.next()) {
            match frame.location.and_then(|at| Some((at.line.filter(|&line| line > 0)?, at.column))) {
                Some((line, column)) => position.insert(0, (line, column.unwrap_or(0))),
                None => return Position::new(),
            }
        }
        position
    }

    fn confirm(&self, [one, other]: [u64; 2]) -> bool {
        self.look_up(one) == self.look_up(other)
    }
}

pub(super) fn is_fortran(language: gimli::DwLang) -> bool {
    language.static_string().is_some_and(|name| name.contains("Fortran"))
}
