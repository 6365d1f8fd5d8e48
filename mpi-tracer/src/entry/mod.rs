//! Where the application comes in: the exported symbols, the trampolines of its callbacks, and the loader.

pub mod callbacks;
pub mod conversions;
pub mod export;
mod files;
mod local;
pub mod openmp;
mod regions;

use crate::abi::library;
use crate::call::Thread;
use crate::lifecycle;
use crate::sys::loader;
use crate::sys::thread_slot::InThreadSlot;

// SAFETY: no other type is in the slot.
unsafe impl InThreadSlot for Thread {
    fn thread_ends(self: Box<Self>) {
        lifecycle::detach(self);
    }
}

/// Runs in every process that the library is loaded into, so it starts no thread, opens no file and
/// prints nothing.
#[ctor::ctor(unsafe)]
fn on_load() {
    loader::note_permanent_modules();
    library::find_if_linked();
    lifecycle::watch_exit();
}

/// AddressSanitizer ends a program in which any library is loaded before its own, unless told not to.
/// This library replaces nothing that it watches. A program's own definition, and `ASAN_OPTIONS`, still win.
#[unsafe(export_name = "__asan_default_options")]
extern "C" fn sanitizer_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
