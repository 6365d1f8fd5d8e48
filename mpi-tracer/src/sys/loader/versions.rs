//! The versions of a module's symbols. A library may keep an older function of one name for older programs.

use libc::Elf64_Sym;

use super::dynamic::Dynamic;

const DT_VERSYM: u64 = 0x6fff_fff0;
const DT_VERDEF: u64 = 0x6fff_fffc;
const DT_VERNEED: u64 = 0x6fff_fffe;
/// Marks the number of a version that no newly linked program gets.
const HIDDEN: u16 = 0x8000;

/// The hash of a version's name.
pub type Version = u32;

/// `Elf64_Verdef`.
#[repr(C)]
struct Defined {
    _revision_and_flags: [u16; 2],
    number: u16,
    _names: u16,
    version: Version,
    _first_name: u32,
    next: u32,
}

/// `Elf64_Verneed`: what a module needs of one library.
#[repr(C)]
struct Library {
    _revision_and_count: [u16; 2],
    _file: u32,
    first: u32,
    next: u32,
}

/// `Elf64_Vernaux`.
#[repr(C)]
struct Needed {
    version: Version,
    _flags: u16,
    number: u16,
    _name: u32,
    next: u32,
}

/// The entries of a list in which each has the distance to the `next`, or 0.
///
/// # Safety
/// `first` must begin such a list, which lasts as long as the entries are used.
unsafe fn entries<T: 'static>(first: *const T, next: fn(&T) -> u32) -> impl Iterator<Item = &'static T> {
    // SAFETY: as the caller promises.
    let follow = move |&at: &*const T| unsafe {
        Some(next(&*at)).filter(|&by| by > 0).map(|by| at.byte_add(by as usize))
    };
    // SAFETY: as above.
    std::iter::successors(Some(first), follow).map(|at| unsafe { &*at })
}

/// Each `symbol` must be in the module's own table. The loader trusts the tables that are read here too.
impl Dynamic<'_> {
    fn version_number(&self, symbol: &Elf64_Sym) -> Option<u16> {
        let index =
            (&raw const *symbol as usize - &raw const *self.symbol(0)? as usize) / size_of::<Elf64_Sym>();
        // SAFETY: this table has an entry for each symbol.
        Some(unsafe { *self.table::<u16>(DT_VERSYM)?.add(index) })
    }

    /// The version of a definition, if another has superseded it.
    pub fn superseded_version(&self, symbol: &Elf64_Sym) -> Option<Version> {
        let number = self.version_number(symbol).filter(|number| number & HIDDEN != 0)? & !HIDDEN;
        // SAFETY: the tag stands for such a list.
        let mut all = unsafe { entries(self.table::<Defined>(DT_VERDEF)?, |it| it.next) };
        all.find(|it| it.number == number).map(|it| it.version)
    }

    /// The version that an import asks for, if it does.
    pub fn needed_version(&self, symbol: &Elf64_Sym) -> Option<Version> {
        let number = self.version_number(symbol)? & !HIDDEN;
        // SAFETY: the tag stands for such a list, and each of its entries leads to another.
        let mut all = unsafe {
            entries(self.table::<Library>(DT_VERNEED)?, |it| it.next).flat_map(|library| {
                entries((&raw const *library).byte_add(library.first as usize).cast::<Needed>(), |it| it.next)
            })
        };
        all.find(|it| it.number == number).map(|it| it.version)
    }
}
