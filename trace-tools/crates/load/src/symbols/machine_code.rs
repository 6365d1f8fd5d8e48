//! The machine code of one binary: its instructions, its functions' bounds, and what its calls go to.

use std::cell::OnceCell;
use std::ops::Range;

use addr2line::gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

use super::instructions::{self, Effect, Instruction, Target};

/// The longest stub of a procedure linkage table, in bytes.
const STUB: u64 = 24;

/// The functions that a binary's symbol tables name.
#[derive(Default)]
pub struct FunctionNames {
    /// By address.
    defined: Vec<(Range<u64>, String)>,
    /// By the slot that the loader fills.
    imported: OnceCell<FxHashMap<u64, Import>>,
}

struct Import {
    name: String,
    /// Its address, if the binary itself defines it.
    own: Option<u64>,
}

impl FunctionNames {
    /// Of several names for one address, the shortest is kept.
    pub fn new(mut defined: Vec<(Range<u64>, String)>) -> Self {
        defined.sort_unstable_by(|a, b| (a.0.start, a.1.len(), &a.1).cmp(&(b.0.start, b.1.len(), &b.1)));
        defined.dedup_by_key(|(range, _)| range.start);
        Self { defined, imported: OnceCell::new() }
    }

    /// The function that an address lies in.
    pub fn at(&self, address: u64) -> Option<&(Range<u64>, String)> {
        let before = &self.defined[..self.defined.partition_point(|(range, _)| range.start <= address)];
        before.last().filter(|(range, _)| range.contains(&address))
    }
}

/// A binary, open for decoding.
pub struct MachineCode<'a> {
    pub elf: object::File<'a>,
    pub names: &'a FunctionNames,
}

/// What a call goes to, past the procedure linkage table.
#[derive(Default)]
pub struct Callee<'a> {
    /// Its symbol.
    pub name: Option<&'a str>,
    /// Its address, if it is in the same binary.
    pub address: Option<u64>,
}

impl<'a> MachineCode<'a> {
    /// The bytes from an address to the end of its section.
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        let within = |section: object::Section<'a, '_>| {
            // A section that is not loaded has the address 0.
            let offset = address.checked_sub(section.address()).filter(|_| section.address() > 0)?;
            (offset < section.size()).then(|| section.data().ok()?.get(offset as usize..))?
        };
        self.elf.sections().find_map(within).unwrap_or_default()
    }

    pub fn instructions(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> + use<'a> {
        let bytes = self.bytes_from(range.start);
        let length = bytes.len().min(range.end.saturating_sub(range.start) as usize);
        instructions::decode(self.elf.architecture(), range.start, &bytes[..length])
    }

    /// The bounds of the function that an address lies in. A stripped binary still has them in its unwind tables.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.names.at(address).map(|(range, _)| range.clone()).or_else(|| self.unwind_entry(address))
    }

    fn unwind_entry(&self, address: u64) -> Option<Range<u64>> {
        let section = self.elf.section_by_name(".eh_frame")?;
        let frames = EhFrame::new(section.data().ok()?, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let entry = match self.elf.section_by_name(".eh_frame_hdr") {
            Some(index) => {
                let bases = bases.set_eh_frame_hdr(index.address());
                let index = EhFrameHdr::new(index.data().ok()?, LittleEndian).parse(&bases, 8).ok()?;
                index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
            }
            None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        entry.ok().map(|entry| entry.initial_address()..entry.end_address())
    }

    pub fn callee(&self, target: Target) -> Callee<'a> {
        let slot = match target {
            Target::Unknown => return Callee::default(),
            Target::Slot(slot) => slot,
            Target::Address(address) => {
                let name = self.names.at(address).filter(|(range, _)| range.start == address);
                match self.slot_of_stub(address).filter(|_| name.is_none()) {
                    Some(slot) => slot,
                    None => return Callee { name: name.map(|(_, name)| &**name), address: Some(address) },
                }
            }
        };
        let import = self.names.imported.get_or_init(|| self.imports().unwrap_or_default()).get(&slot);
        import.map_or_else(Callee::default, |import| Callee { name: Some(&import.name), address: import.own })
    }

    /// The slot that the code at an address jumps through, if it does nothing else.
    fn slot_of_stub(&self, address: u64) -> Option<u64> {
        let mut stub = self.instructions(address..address.saturating_add(STUB));
        match stub.find(|it| it.effect != Effect::Compute)?.effect {
            Effect::Jump(Target::Slot(slot)) => Some(slot),
            _ => None,
        }
    }

    fn imports(&self) -> Option<FxHashMap<u64, Import>> {
        let symbols = self.elf.dynamic_symbol_table()?;
        let import = |(slot, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            let symbol = symbols.symbol_by_index(index).ok()?;
            let own = symbol.is_definition().then(|| symbol.address());
            Some((slot, Import { name: symbol.name().ok()?.to_owned(), own }))
        };
        Some(self.elf.dynamic_relocations()?.filter_map(import).collect())
    }
}
