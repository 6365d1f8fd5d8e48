//! Finds the variable at a place on the stack or in static memory, from a binary's DWARF.

mod scopes;
mod types;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use addr2line::gimli;
use object::{Architecture, Object, ObjectSection};
use trace_base::order::Order;
use trace_format::{Scalar, Storage};

use super::Elf;
use scopes::{Candidate, Scopes};
use types::Declaration;

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Unit<'u, 'a> = gimli::UnitRef<'u, Slice<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

/// Some data whose variable is asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sought {
    /// Where its buffer begins.
    pub storage: Storage,
    /// The start and the end of the data, counted from there.
    pub data: (i64, i64),
    /// The return address of the call that has the data, if that is in this binary.
    pub call: Option<u64>,
    /// All this binary's return addresses on the call's path. A static variable is looked for in their source files.
    pub path: Vec<u64>,
}

/// A variable in which a buffer begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name in the source.
    pub name: String,
    /// The line that declares it.
    pub line: Option<u64>,
    /// Where it lies, counted from the buffer's beginning.
    pub bytes: Range<i64>,
    /// The type that it has for the data, if that is one scalar type of more than a byte.
    pub scalar: Option<Scalar>,
    /// Whether the function that makes the call declares it.
    pub is_callers_own: bool,
}

/// For each of the `sought`, the variables that it may be. There are several where they share their memory.
pub(super) fn find(elf: &Elf, sought: &[&Sought]) -> Option<Vec<Vec<Variable>>> {
    let file = elf.parse().filter(Object::is_little_endian)?;
    let frame_pointer = match file.architecture() {
        Architecture::X86_64 => gimli::X86_64::RBP,
        Architecture::Aarch64 => gimli::AArch64::X29,
        _ => return None,
    };
    let section = |id: gimli::SectionId| {
        file.section_by_name(id.name()).map_or(Ok(Cow::default()), |section| section.uncompressed_data())
    };
    let sections = gimli::DwarfSections::load(section).ok()?;
    let dwarf = sections.borrow(|bytes| Slice::new(bytes, gimli::LittleEndian));

    let mut askers = BTreeMap::<u64, Vec<usize>>::new();
    for (index, it) in sought.iter().enumerate() {
        let addresses = match &it.storage {
            Storage::Stack { return_address, .. } => std::slice::from_ref(return_address),
            Storage::Static(_) => &it.path,
        };
        addresses.iter().for_each(|address| askers.entry(address.wrapping_sub(1)).or_default().push(index));
    }
    let (mut found, mut headers) = (vec![Vec::new(); sought.len()], dwarf.units());
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else { continue };
        let unit = unit.unit_ref(&dwarf);
        let code = scopes::addresses(unit.unit_ranges());
        let mut asking =
            Vec::from_iter(code.into_iter().flat_map(|it| askers.range(it)).flat_map(|(_, all)| all));
        asking.order();
        asking.dedup();
        let Some(scopes) = (!asking.is_empty()).then(|| Scopes::read(unit, frame_pointer)).flatten() else {
            continue;
        };
        for &index in asking {
            found[index].extend(holders(unit, &scopes.candidates(sought[index]), sought[index]));
        }
    }
    Some(found)
}

/// Those of the `candidates` in which the buffer begins, unless it may as well be in an unknown one.
fn holders(unit: Unit<'_, '_>, candidates: &[Candidate], sought: &Sought) -> Vec<Variable> {
    let nearest = candidates.iter().map(|candidate| candidate.start).max();
    let (mut holders, mut is_any_live) = (Vec::new(), false);
    for candidate in candidates {
        let declared = types::declaration(unit, candidate.entry);
        let Some((size, Declaration { name, of_type, line })) =
            declared.and_then(|it| Some((types::size(unit, it.of_type)?, it)))
        else {
            if Some(candidate.start) == nearest {
                return Vec::new();
            }
            continue;
        };
        let bytes = candidate.start..candidate.start.saturating_add_unsigned(size);
        if bytes.contains(&0) {
            let within = |offset: i64| offset.saturating_sub(bytes.start);
            let scalar = types::scalar_at(unit, of_type, within(sought.data.0)..within(sought.data.1));
            holders.push(Variable { name, line, bytes, scalar, is_callers_own: candidate.is_callers_own });
            is_any_live |= candidate.is_live;
        }
    }
    if is_any_live { holders } else { Vec::new() }
}
