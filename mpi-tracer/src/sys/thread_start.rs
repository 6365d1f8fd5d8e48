//! Has each thread that a module creates run a function of ours first. That leaves no frame on the thread's stack.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::loader::Loaded;
use super::loader::hooks::{self, Hook};

/// The program's function for a new thread, and its argument.
#[repr(C)]
struct Start {
    function: usize,
    argument: usize,
}

static FIRST: OnceLock<fn()> = OnceLock::new();
// SAFETY: `create` has the signature of every version, and starts the same function with the same argument.
static CREATE: Hook = unsafe { Hook::new(c"pthread_create", create as *const ()) };

/// From now on the threads that `wanted` modules create begin with `first`. Only the first call counts.
pub fn begin_with(first: fn(), wanted: fn(&Loaded) -> bool) {
    if FIRST.set(first).is_ok() {
        hooks::install([&CREATE], wanted);
    }
}

unsafe extern "C" fn create(thread: usize, attributes: usize, function: usize, argument: usize) -> c_int {
    let start = Box::into_raw(Box::new(Start { function, argument }));
    // SAFETY: this is the type of `pthread_create`, and the other arguments are the program's own.
    unsafe {
        let real: unsafe extern "C" fn(usize, usize, usize, usize) -> c_int = CREATE.real();
        let error = real(thread, attributes, begin as *const () as usize, start as usize);
        if error != 0 {
            drop(Box::from_raw(start));
        }
        error
    }
}

/// Both architectures return two words in registers.
extern "C" fn run_first(start: Box<Start>) -> Start {
    FIRST.get().inspect(|first| first());
    *start
}

/// Calls [`run_first`], and jumps to the program's function.
#[unsafe(naked)]
extern "C" fn begin() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "push rax",
        ".cfi_def_cfa_offset 16",
        "call {run_first}",
        "pop rcx",
        ".cfi_def_cfa_offset 8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        run_first = sym run_first,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        // The hint is `bti c`.
        "hint #34",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "bl {run_first}",
        "mov x16, x0",
        "mov x0, x1",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
        run_first = sym run_first,
    );
}
