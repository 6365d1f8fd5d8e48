//! Reads a loaded module's dynamic section, where asking the loader would have side effects.

use std::ffi::{CStr, c_char};
use std::ops::{ControlFlow, Range};

use libc::{Elf64_Sym, dl_phdr_info};

use super::versions::Version;
use super::{segments, span, visit};

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// A module's dynamic section.
pub struct Dynamic<'a> {
    pub info: &'a dl_phdr_info,
    entries: &'a [[u64; 2]],
    symbols: Option<*const Elf64_Sym>,
    names: Option<*const c_char>,
}

/// Calls `look` for each module, while the loader keeps them all in place.
pub fn each_dynamic(mut look: impl FnMut(&Dynamic)) {
    visit(|info| {
        if let Some(segment) = segments(info).iter().find(|segment| segment.p_type == libc::PT_DYNAMIC) {
            let place = span(info.dlpi_addr as usize, segment);
            // SAFETY: the dynamic section is loaded, and is an array of tags with values.
            let entries = unsafe { std::slice::from_raw_parts(place.start as *const _, place.len() / 16) };
            let bare = Dynamic { info, entries, symbols: None, names: None };
            look(&Dynamic { symbols: bare.table(DT_SYMTAB), names: bare.table(DT_STRTAB), ..bare });
        }
        ControlFlow::Continue(())
    });
}

impl Dynamic<'_> {
    pub fn value(&self, tag: u64) -> Option<usize> {
        let mut entries = self.entries.iter().take_while(|[tag, _]| *tag != 0);
        entries.find(|[found, _]| *found == tag).map(|[_, value]| *value as usize)
    }

    /// glibc relocates these entries, except in a module whose dynamic section is read-only.
    pub fn table<T>(&self, tag: u64) -> Option<*const T> {
        let (address, bias) = (self.value(tag)?, self.info.dlpi_addr as usize);
        Some(if address < bias { address + bias } else { address } as *const T)
    }

    /// The symbol at an index that one of this module's tables gave.
    pub fn symbol(&self, index: usize) -> Option<&'static Elf64_Sym> {
        // SAFETY: the loader trusts these tables too. Callers keep nothing of a module that may be unloaded.
        Some(unsafe { &*self.symbols?.add(index) })
    }

    /// The name of one of its symbols.
    pub fn name(&self, symbol: &Elf64_Sym) -> Option<&'static CStr> {
        // SAFETY: as for the symbol.
        Some(unsafe { CStr::from_ptr(self.names?.add(symbol.st_name as usize)) })
    }

    pub fn address(&self, symbol: &Elf64_Sym) -> usize {
        self.info.dlpi_addr.wrapping_add(symbol.st_value) as usize
    }

    /// The indices among which the definition of `name` is, if there is one; without a name, all definitions.
    pub fn candidates(&self, name: Option<&CStr>) -> Option<Range<usize>> {
        let Some(hash) = self.table::<u32>(DT_GNU_HASH) else {
            // SAFETY: the second word of an old hash table is the number of symbols.
            return Some(0..unsafe { *self.table::<u32>(DT_HASH)?.add(1) } as usize);
        };
        // SAFETY: a GNU hash table is a header, a filter, the buckets, and then a chain word for each
        // defined symbol, whose lowest bit ends a chain.
        unsafe {
            let [buckets, first, filter] = hash.cast::<[u32; 3]>().read().map(|count| count as usize);
            let starts = std::slice::from_raw_parts(hash.add(4 + 2 * filter), buckets);
            let start = match name {
                Some(name) => starts[(gnu_hash(name) as usize).checked_rem(buckets)?],
                None => *starts.iter().max()?,
            } as usize;
            let chain = starts.as_ptr_range().end;
            let last = first + (start.checked_sub(first)?..).find(|&link| *chain.add(link) & 1 != 0)?;
            Some(if name.is_some() { start } else { first }..last + 1)
        }
    }

    /// The address of a symbol that the module itself defines, in its latest version.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        let latest = self.definitions(name).min_by_key(|it| self.superseded_version(it).is_some());
        latest.map(|it| self.address(it))
    }

    /// The versions of that symbol which are at other addresses.
    pub fn other_versions(&self, name: &CStr) -> impl Iterator<Item = Version> {
        let latest = self.definition(name);
        let others = self.definitions(name).filter(move |it| Some(self.address(it)) != latest);
        others.filter_map(|it| self.superseded_version(it))
    }

    fn definitions(&self, name: &CStr) -> impl Iterator<Item = &'static Elf64_Sym> {
        let symbols =
            self.candidates(Some(name)).into_iter().flatten().filter_map(|index| self.symbol(index));
        symbols.filter(move |it| it.st_shndx != 0 && self.name(it) == Some(name))
    }
}

fn gnu_hash(name: &CStr) -> u32 {
    name.to_bytes().iter().fold(5381, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()))
}

#[cfg(test)]
mod tests {
    use super::super::{Scope, module_at};

    #[test]
    fn a_library_defines_what_the_loader_finds_in_it() {
        let address = Scope::GLOBAL.symbol(c"getppid").unwrap();
        let libc = module_at(address).unwrap();
        assert_eq!(libc.defines(c"getppid"), Some(address));
        assert_eq!(libc.defines(c"getsid"), Scope::GLOBAL.symbol(c"getsid"));
        assert_eq!([c"no_such_function", c"_rtld_global"].map(|name| libc.defines(name)), [None, None]);
    }
}
