//! A stack for signal handlers, on a thread that has none.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;

/// Handlers that the program installs later may run on it too. Only the pages that are used take memory.
const BYTES: usize = 256 << 10;

struct Mapping(*mut c_void);

thread_local! {
    static MAPPING: OnceCell<Mapping> = const { OnceCell::new() };
    /// The same address for a handler, which must not be the first to touch a value with a destructor.
    static START: Cell<*mut c_void> = const { Cell::new(std::ptr::null_mut()) };
}

fn current() -> libc::stack_t {
    // SAFETY: all zeros is a valid description, which the kernel then fills in.
    unsafe {
        let mut stack = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        stack
    }
}

/// Gives the calling thread one until it ends, unless it has one.
pub fn provide() {
    if current().ss_flags & libc::SS_DISABLE == 0 {
        return;
    }
    _ = MAPPING.try_with(|owner| {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping, which is a signal stack only for as long as the thread owns it.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), BYTES, access, kind | libc::MAP_STACK, -1, 0);
            if start != libc::MAP_FAILED && owner.set(Mapping(start)).is_ok() {
                START.set(start);
                let stack = libc::stack_t { ss_sp: start, ss_flags: 0, ss_size: BYTES };
                libc::sigaltstack(&stack, std::ptr::null_mut());
            }
        }
    });
}

/// Has the thread lose our stack when the handler with this `context` returns, so that the next handler runs
/// where it would have without us.
pub fn withdraw(context: &mut libc::ucontext_t) {
    if context.uc_stack.ss_sp == START.get() {
        context.uc_stack.ss_flags = libc::SS_DISABLE;
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let off = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: the mapping goes only once it is no signal stack. That fails while a handler, which has
        // called `exit`, runs on it.
        unsafe {
            if current().ss_sp != self.0 || libc::sigaltstack(&off, std::ptr::null_mut()) == 0 {
                libc::munmap(self.0, BYTES);
            }
        }
    }
}
