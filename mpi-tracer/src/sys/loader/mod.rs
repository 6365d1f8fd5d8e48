//! What the dynamic loader knows: the loaded modules and their symbols.

mod dynamic;
pub mod hooks;
mod patch;
mod unwind_tables;
mod versions;

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dynamic::each_dynamic;
use libc::{Elf64_Phdr, dl_phdr_info};
pub use patch::{hide_exports, rebind};

/// How many modules were loaded with the program. They are never unloaded, and come first in the list.
static PERMANENT: AtomicUsize = AtomicUsize::new(0);

/// A loaded executable or library.
#[derive(Clone)]
pub struct Loaded {
    /// As the loader has it: empty for the program, and possibly relative.
    pub name: CString,
    pub build_id: Vec<u8>,
    bias: usize,
    segments: Vec<Elf64_Phdr>,
    permanent: bool,
    /// The count of [`unloads`] when it was found.
    unloads: u64,
}

/// Calls `visit` for each module, while the loader keeps them all in place.
fn visit<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and our own closure back.
        unsafe { (*visit.cast::<F>())(&*info).is_break().into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

pub fn note_permanent_modules() {
    visit(|_| {
        PERMANENT.fetch_add(1, Relaxed);
        ControlFlow::Continue(())
    });
}

/// How many modules have been unloaded so far. While this stays the same, addresses keep their meaning.
#[inline(never)]
pub fn unloads() -> u64 {
    let mut count = 0;
    visit(|info| {
        count = info.dlpi_subs;
        ControlFlow::Break(())
    });
    count
}

/// The modules that are loaded now, the program first.
pub fn modules() -> Vec<Loaded> {
    find_all(|_| true)
}

/// The module that holds `address`.
pub fn module_at(address: usize) -> Option<Loaded> {
    find_all(|info| {
        segments(info)
            .iter()
            .any(|segment| is_load(segment) && span(info.dlpi_addr as usize, segment).contains(&address))
    })
    .pop()
}

fn find_all(wanted: impl Fn(&dl_phdr_info) -> bool) -> Vec<Loaded> {
    let (mut found, mut index) = (Vec::new(), 0);
    visit(|info| {
        if wanted(info) {
            // SAFETY: the loader gives every module a name, if only an empty one.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) }.into();
            let (bias, permanent) = (info.dlpi_addr as usize, index < PERMANENT.load(Relaxed));
            found.push(Loaded {
                name,
                bias,
                segments: segments(info).into(),
                build_id: build_id(info).unwrap_or_default(),
                permanent,
                unloads: info.dlpi_subs,
            });
        }
        index += 1;
        ControlFlow::Continue(())
    });
    found
}

fn segments(info: &dl_phdr_info) -> &[Elf64_Phdr] {
    // SAFETY: the loader describes this array.
    unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) }
}

fn is_load(segment: &Elf64_Phdr) -> bool {
    segment.p_type == libc::PT_LOAD
}

/// Where a segment lies in memory.
fn span(bias: usize, segment: &Elf64_Phdr) -> Range<usize> {
    let start = bias.wrapping_add(segment.p_vaddr as usize);
    start..start + segment.p_memsz as usize
}

fn build_id(info: &dl_phdr_info) -> Option<Vec<u8>> {
    const GNU_BUILD_ID: usize = 3;
    segments(info).iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let (place, align) = (span(info.dlpi_addr as usize, segment), (segment.p_align as usize).max(4));
        let mapped = |load: &Elf64_Phdr| span(info.dlpi_addr as usize, load);
        segments(info).iter().find(|load| {
            is_load(load) && mapped(load).contains(&place.start) && place.end <= mapped(load).end
        })?;
        // SAFETY: the notes lie within a loaded segment.
        let mut notes = unsafe { std::slice::from_raw_parts(place.start as *const u8, place.len()) };
        loop {
            let field = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
            let (name, length, kind) = (field(0)?, field(4)?, field(8)?);
            let start = (12 + name).next_multiple_of(align);
            if kind == GNU_BUILD_ID && notes.get(12..12 + name)? == b"GNU\0" {
                return Some(notes.get(start..start + length)?.into());
            }
            notes = notes.get((start + length).next_multiple_of(align)..)?;
        }
    })
}

impl Loaded {
    /// What is added to its own addresses.
    pub fn bias(&self) -> usize {
        self.bias
    }

    /// Whether it was loaded with the program, and so is never unloaded.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    /// The addresses from its first instruction to its last.
    pub fn instructions(&self) -> Option<Range<usize>> {
        let executable = self.segments.iter().filter(|it| is_load(it) && it.p_flags & libc::PF_X != 0);
        executable.map(|it| span(self.bias, it)).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Whether this is the tracer's own library.
    pub fn is_ours(&self) -> bool {
        self.holds(own_address())
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| is_load(segment) && span(self.bias, segment).contains(&address))
    }

    pub fn file_name(&self) -> String {
        self.name.to_string_lossy().rsplit('/').next().unwrap_or_default().into()
    }

    /// The address of a symbol that this library itself defines.
    ///
    /// Even with `RTLD_NOLOAD`, `dlopen` runs the constructors of a library that has yet to be set up,
    /// or is being torn down. So this reads the library's tables instead.
    pub fn defines(&self, name: &CStr) -> Option<usize> {
        let mut address = None;
        each_dynamic(|module| {
            if module.info.dlpi_addr as usize == self.bias && !self.name.is_empty() {
                address = address.or_else(|| module.definition(name));
            }
        });
        address
    }
}

fn own_address() -> usize {
    own_address as fn() -> _ as usize
}

/// Where symbols are looked for.
#[derive(Clone, Copy)]
pub struct Scope(usize);

impl Scope {
    /// What the application sees.
    pub const GLOBAL: Self = Self(0);
    /// The global modules after this one.
    pub const NEXT: Self = Self(usize::MAX);

    /// A library and what it depends on, even if it was loaded with `RTLD_LOCAL`. It stays loaded.
    pub fn of(module: &Loaded) -> Option<Self> {
        if module.name.is_empty() {
            return None;
        }
        // SAFETY: with `RTLD_NOLOAD` no code runs but the library's own constructors, if they are due.
        found(unsafe { libc::dlopen(module.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is one of the two pseudo-handles, or comes from `dlopen`.
        found(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) })
    }
}

/// A result of the loader's. A failure is cleared, so that the application's `dlerror` does not see it.
fn found(result: *mut c_void) -> Option<usize> {
    if result.is_null() {
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
    (!result.is_null()).then_some(result as usize)
}
