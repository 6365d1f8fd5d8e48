//! Hides the functions that we export and the MPI lacks.
//!
//! Programs test weak symbols, or call `dlsym`, to see what their MPI offers. The loader skips a
//! symbol whose value is zero, so we zero those in our own table, and null the weak references that
//! were bound to them before.

use std::ffi::CStr;

use rustc_hash::FxHashSet;

use crate::loader::{Dynamic, each_dynamic, is_load, segments, span};

const DT_PLTRELSZ: u64 = 2;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const STB_WEAK: u8 = 2;

/// Hides each of our MPI exports that the MPI `lacks`.
pub fn hide(lacks: impl Fn(&CStr) -> bool) {
    let mut exports = Vec::new();
    let ours = |module: &Dynamic| module.segment_at(patch as fn(_, _) as usize, libc::PT_LOAD).is_some();
    each_dynamic(|module| {
        exports.extend(ours(module).then(|| module.exports()).into_iter().flatten().flatten())
    });
    exports.retain(|(name, ..)| {
        name.to_bytes().strip_prefix(b"P").unwrap_or(name.to_bytes()).starts_with(b"MPI") && lacks(name)
    });
    let hidden: FxHashSet<usize> = exports.iter().map(|(_, address, _)| *address).collect();
    each_dynamic(|module| {
        if ours(module) {
            patch(module, exports.iter().map(|(.., value)| *value).collect());
        } else if !hidden.is_empty() {
            patch(module, module.weak_references_to(&hidden).unwrap_or_default());
        }
    });
}

impl Dynamic<'_> {
    fn segment_at(&self, address: usize, kind: u32) -> Option<&libc::Elf64_Phdr> {
        let bias = self.info.dlpi_addr as usize;
        segments(self.info)
            .iter()
            .find(|segment| segment.p_type == kind && span(bias, segment).contains(&address))
    }

    /// The name and address of each symbol that the module defines, and where its value is stored.
    fn exports(&self) -> Option<Vec<(&'static CStr, usize, usize)>> {
        let symbols = self.candidates(None)?.filter_map(|index| self.symbol(index));
        Some(
            symbols
                .map(|(symbol, name)| (name, self.address(symbol), &raw const symbol.st_value as usize))
                .collect(),
        )
    }

    /// The places where the loader has bound a weak reference to one of `targets`.
    fn weak_references_to(&self, targets: &FxHashSet<usize>) -> Option<Vec<usize>> {
        let mut places = Vec::new();
        let relative = self.value(DT_RELACOUNT).unwrap_or(0);
        for (table, size, skipped) in [(DT_RELA, DT_RELASZ, relative), (DT_JMPREL, DT_PLTRELSZ, 0)] {
            let (Some(table), Some(size)) = (self.table::<[u64; 3]>(table), self.value(size)) else {
                continue;
            };
            // SAFETY: the dynamic section describes this array of place, symbol and kind, and addend.
            let relocations = unsafe { std::slice::from_raw_parts(table, size / 24) };
            for &[offset, info, _] in relocations.iter().skip(skipped) {
                let (symbol, _) = self.symbol((info >> 32) as usize)?;
                let place = (self.info.dlpi_addr + offset) as usize;
                let weak = symbol.st_info >> 4 == STB_WEAK && symbol.st_shndx == 0 && place.is_multiple_of(8);
                // SAFETY: the loader itself has written to this place.
                if weak && targets.contains(&unsafe { *(place as *const usize) }) {
                    places.push(place);
                }
            }
        }
        Some(places)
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

/// Zeroes words of a module, whatever their pages' protection.
fn patch(module: &Dynamic, mut places: Vec<usize>) {
    // SAFETY: it has no preconditions.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    places.sort_unstable();
    for on_page in places.chunk_by(|a, b| a / page_size == b / page_size) {
        let page = on_page[0] / page_size * page_size;
        let Some(protection) = module.protection(page, page_size) else { continue };
        // SAFETY: the page only gains a right for a moment, and the words are aligned and ours to change.
        unsafe {
            if libc::mprotect(page as *mut _, page_size, protection | libc::PROT_WRITE) == 0 {
                on_page.iter().for_each(|&place| (place as *mut usize).write_volatile(0));
                libc::mprotect(page as *mut _, page_size, protection);
            }
        }
    }
}
