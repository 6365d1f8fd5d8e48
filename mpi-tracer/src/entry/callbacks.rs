//! Trampolines for the application's callbacks.
//!
//! Calls that MPI makes inside a call are its own, and those that a callback makes are the
//! application's. A return address cannot tell them apart when the callback ends in a tail call, so
//! MPI is given a trampoline, which lifts the guard and calls the real function.
//!
//! A program may have any number of callbacks, so trampolines are made as needed, a page at a time. They are
//! all the same few instructions, which read their callback from the same place in the next page.

use std::ffi::c_int;
use std::sync::{LazyLock, Mutex, Once};

use rustc_hash::FxHashMap;

use crate::abi::Role;
use crate::call::{Call, Thread};
use crate::sites::ModuleKind;
use crate::sys::messages::say;
use crate::sys::process::page_size;
use crate::sys::{lock, thread_slot};

/// No callback of MPI's, in C or Fortran, has more than seven arguments.
type Callback = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;

/// Marks a callback that is an error handler. No address has this bit.
const HANDLER: usize = 1 << 63;
/// The bytes of a trampoline. In the next page it has its callback, and then the address of [`run`].
const SIZE: usize = 16;

/// A trampoline's instructions. They put the callback into a floating-point register, which no callback
/// has an argument in, and jump on.
#[cfg(target_arch = "x86_64")]
fn instructions(page: u32) -> Vec<u8> {
    // movq xmm0, [rip + callback]; jmp [rip + run]; int3; int3
    let (callback, run) = ((page - 8).to_le_bytes(), (page + 8 - 14).to_le_bytes());
    [&[0xF3, 0x0F, 0x7E, 0x05], &callback[..], &[0xFF, 0x25], &run, &[0xCC, 0xCC]].concat()
}

#[cfg(target_arch = "aarch64")]
fn instructions(page: u32) -> Vec<u8> {
    // ldr d0, callback; ldr x17, run; br x17; brk 0
    let words = [0x5C00_0000 | (page / 4) << 5, 0x5800_0011 | (page / 4 + 1) << 5, 0xD61F_0220, 0xD420_0000];
    words.map(u32::to_le_bytes).concat()
}

#[allow(clippy::too_many_arguments)]
extern "C-unwind" fn run(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    marked: f64,
) -> usize {
    let marked = marked.to_bits() as usize;
    let address = marked & !HANDLER;
    // SAFETY: a handler's second argument points to its error.
    let error = (marked != address && b != 0).then(|| unsafe { *(b as *const c_int) });
    // SAFETY: the application gave this function to MPI. It ignores arguments that it does not have.
    let callback = || unsafe { std::mem::transmute::<usize, Callback>(address)(a, b, c, d, e, f, g) };
    thread_slot::with(|thread: Option<&Thread>| match thread {
        Some(thread) => thread.call_back(address, error, callback),
        None => callback(),
    })
}

#[derive(Default)]
struct Trampolines {
    by_callback: FxHashMap<usize, usize>,
    unused: Vec<usize>,
}

impl Trampolines {
    fn for_callback(&mut self, marked: usize) -> Option<usize> {
        if let Some(&known) = self.by_callback.get(&marked) {
            return Some(known);
        }
        if self.unused.is_empty() {
            self.unused.extend(new_page()?);
        }
        let trampoline = self.unused.pop()?;
        let run = run as extern "C-unwind" fn(_, _, _, _, _, _, _, _) -> _ as usize;
        // SAFETY: these two words are this trampoline's own, and nothing has its address yet.
        unsafe { ((trampoline + page_size()) as *mut [usize; 2]).write([marked, run]) };
        self.by_callback.insert(marked, trampoline);
        Some(trampoline)
    }
}

/// The trampolines of a new page, unless the system forbids making code.
fn new_page() -> Option<impl Iterator<Item = usize>> {
    let (page, access) = (page_size(), libc::PROT_READ | libc::PROT_WRITE);
    let code = instructions(page as u32).repeat(page / SIZE);
    // SAFETY: the mapping is new and has room for the code. It is never unmapped once that can run.
    unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            2 * page,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if start == libc::MAP_FAILED {
            return None;
        }
        start.cast::<u8>().copy_from(code.as_ptr(), page);
        if libc::mprotect(start, page, libc::PROT_READ | libc::PROT_EXEC) != 0 {
            libc::munmap(start, 2 * page);
            return None;
        }
        Some((start as usize..start as usize + page).step_by(SIZE))
    }
}

/// Puts trampolines in the place of a call's callbacks, unless they are MPI's own.
pub fn wrap(call: &mut Call<'_>) {
    static ALL: LazyLock<Mutex<Trampolines>> = LazyLock::new(Mutex::default);
    static WARNED: Once = Once::new();
    for role in [Role::Callback, Role::SecondCallback, Role::ThirdCallback, Role::ErrorHandler] {
        let Some(address) = call.has(role).then(|| call.args().callback(role)).flatten() else { continue };
        if !matches!(call.paths.kind_at(address as u64), ModuleKind::Application | ModuleKind::Python) {
            continue;
        }
        match lock(&ALL).for_callback(if role == Role::ErrorHandler { address | HANDLER } else { address }) {
            // SAFETY: a trampoline passes on any callback's arguments, and stays for good.
            Some(trampoline) => unsafe { call.args().replace_callback(role, trampoline) },
            None if call.recorder.rank.0 == 0 => WARNED.call_once(|| {
                say("this system forbids making code, so MPI calls from within callbacks are not recorded");
            }),
            None => {}
        }
    }
}
