//! Changes what the loader has bound: hides exports of ours, and fills slots of global offset tables.

use std::ffi::CStr;

use libc::Elf64_Sym;
use rustc_hash::FxHashSet;

use super::dynamic::{Dynamic, each_dynamic};
use super::{Loaded, is_load, modules, own_address, segments, span};
use crate::sys::process::page_size;

const DT_PLTRELSZ: u64 = 2;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const STB_WEAK: u8 = 2;

/// The kinds of relocation that fill a slot of the global offset table: `GLOB_DAT` and `JUMP_SLOT`.
const SLOT_KINDS: [u32; 2] = if cfg!(target_arch = "x86_64") { [6, 7] } else { [1025, 1026] };

/// Hides those of our exports that are `unwanted`, from `dlsym` and from weak references.
///
/// The loader skips a symbol whose value is zero, so this zeroes those in our own table, and nulls the
/// weak references that were bound to them before.
pub fn hide_exports(unwanted: impl Fn(&CStr) -> bool) {
    let mut exports = Vec::new();
    each_dynamic(|module| {
        exports.extend(module.is_ours().then(|| module.exports()).into_iter().flatten().flatten())
    });
    exports.retain(|(name, ..)| unwanted(name));
    let hidden: FxHashSet<usize> = exports.iter().map(|(_, address, _)| *address).collect();
    let is_bound_weakly = |module: &Dynamic, reference: &Relocation| {
        // SAFETY: the loader itself has written to this place.
        let target = || unsafe { *(reference.place as *const usize) };
        module.import(reference).is_some_and(|it| it.st_info >> 4 == STB_WEAK) && hidden.contains(&target())
    };
    each_dynamic(|module| {
        if module.is_ours() {
            patch(module, exports.iter().map(|&(.., value)| (value, 0)).collect());
        } else if !hidden.is_empty() {
            let weak = module.relocations().filter(|it| is_bound_weakly(module, it));
            patch(module, weak.map(|it| (it.place, 0)).collect());
        }
    });
}

/// Binds names to other addresses in the modules that came with the program and are `wanted`, whatever they were
/// bound to. For a function that passes its calls on, see [`hooks`](super::hooks).
///
/// # Safety
/// Each address must be that of a function that can stand for the one of that name.
pub unsafe fn rebind(wanted: impl Fn(&Loaded) -> bool, bindings: &[(&CStr, usize)]) {
    let permanent =
        Vec::from_iter(modules().iter().filter(|it| it.is_permanent() && wanted(it)).map(Loaded::bias));
    let address = |name: &CStr| bindings.iter().find(|binding| binding.0 == name).map(|binding| binding.1);
    each_dynamic(|module| {
        if permanent.contains(&(module.info.dlpi_addr as usize)) {
            let change = |(import, place)| Some((place, address(module.name(import)?)?));
            patch(module, module.slots().filter_map(change).collect());
        }
    });
}

/// A word that the loader binds to a symbol. A large C++ program has hundreds of thousands.
struct Relocation {
    place: usize,
    kind: u32,
    symbol: usize,
}

impl Dynamic<'_> {
    fn is_ours(&self) -> bool {
        self.holds(own_address())
    }

    pub(super) fn holds(&self, address: usize) -> bool {
        let bias = self.info.dlpi_addr as usize;
        segments(self.info).iter().any(|it| is_load(it) && span(bias, it).contains(&address))
    }

    /// The symbol and place of each slot through which the module reaches another's symbol.
    pub(super) fn slots(&self) -> impl Iterator<Item = (&Elf64_Sym, usize)> {
        let slots = self.relocations().filter(|it| SLOT_KINDS.contains(&it.kind));
        slots.filter_map(|slot| Some((self.import(&slot)?, slot.place)))
    }

    /// The name and address of each symbol that the module defines, and where its value is stored.
    fn exports(&self) -> Option<Vec<(&'static CStr, usize, usize)>> {
        let symbols = self.candidates(None)?.filter_map(|index| self.symbol(index));
        symbols.map(|it| Some((self.name(it)?, self.address(it), &raw const it.st_value as usize))).collect()
    }

    fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let relative = self.value(DT_RELACOUNT).unwrap_or(0);
        let relocations = |(table, size, skipped): (u64, u64, usize)| {
            let (table, size) = (self.table::<[u64; 3]>(table)?, self.value(size)?);
            // SAFETY: the dynamic section describes this array of place, symbol and kind, and addend.
            unsafe { std::slice::from_raw_parts(table, size / 24) }.get(skipped..)
        };
        let tables = [(DT_RELA, DT_RELASZ, relative), (DT_JMPREL, DT_PLTRELSZ, 0)];
        let all = tables.into_iter().filter_map(relocations).flatten().map(|&[offset, info, _]| {
            let place = self.info.dlpi_addr.wrapping_add(offset) as usize;
            Relocation { place, kind: info as u32, symbol: (info >> 32) as usize }
        });
        all.filter(|it| it.place.is_multiple_of(8))
    }

    /// A relocation's symbol, if it is another module's.
    fn import(&self, relocation: &Relocation) -> Option<&Elf64_Sym> {
        self.symbol(relocation.symbol).filter(|symbol| symbol.st_shndx == 0)
    }

    fn protection(&self, page: usize, page_size: usize) -> Option<i32> {
        let bias = self.info.dlpi_addr as usize;
        let pages = |segment| span(bias, segment).start / page_size * page_size..span(bias, segment).end;
        let all = segments(self.info);
        // The loader seals only the whole pages of the part that is read-only after relocation.
        if all.iter().any(|s| {
            s.p_type == libc::PT_GNU_RELRO && pages(s).contains(&page) && page + page_size <= pages(s).end
        }) {
            return Some(libc::PROT_READ);
        }
        let flags = all.iter().rfind(|segment| is_load(segment) && pages(segment).contains(&page))?.p_flags;
        let rights =
            [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        Some(rights.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, right)| right).sum())
    }
}

/// Sets words of a module, each given by its place and new value, whatever their pages' protection.
pub(super) fn patch(module: &Dynamic, mut words: Vec<(usize, usize)>) {
    let page_size = page_size();
    words.sort_unstable();
    for on_page in words.chunk_by(|a, b| a.0 / page_size == b.0 / page_size) {
        let page = on_page[0].0 / page_size * page_size;
        let Some(protection) = module.protection(page, page_size) else { continue };
        // SAFETY: the page only gains a right for a moment, and the words are aligned and ours to change.
        unsafe {
            if libc::mprotect(page as *mut _, page_size, protection | libc::PROT_WRITE) == 0 {
                on_page.iter().for_each(|&(place, value)| (place as *mut usize).write_volatile(value));
                libc::mprotect(page as *mut _, page_size, protection);
            }
        }
    }
}
