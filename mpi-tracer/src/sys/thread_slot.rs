//! A value for each thread that is two instructions away, and that outlives the process's exit handlers.
//!
//! A `thread_local!` of a shared library takes a call to the loader, and is destroyed before those
//! handlers, which may still call MPI. So this is one word in the initial-exec model, and the value is
//! handed back by the destructor of a thread-specific key, which runs when a thread ends and not at exit.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".p2align 3",
    ".globl mpitrace_thread_slot",
    ".hidden mpitrace_thread_slot",
    ".type mpitrace_thread_slot,@object",
    "mpitrace_thread_slot: .zero 8",
    ".popsection",
);

/// The type that the slot holds.
///
/// # Safety
/// There is one slot, so only one type may implement this.
pub unsafe trait InThreadSlot: Sized + 'static {
    /// Is given the value when its thread ends.
    fn thread_ends(self: Box<Self>);
}

#[inline(always)]
fn word() -> *const Cell<*mut c_void> {
    let (base, offset): (usize, usize);
    // SAFETY: these read the thread pointer, and the word's distance from it as the loader has set that.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, qword ptr fs:[0]", "mov {}, qword ptr [rip + mpitrace_thread_slot@gottpoff]",
            out(reg) base, out(reg) offset, options(pure, nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {0}, tpidr_el0", "adrp {1}, :gottprel:mpitrace_thread_slot",
            "ldr {1}, [{1}, #:gottprel_lo12:mpitrace_thread_slot]",
            out(reg) base, out(reg) offset, options(pure, nomem, nostack, preserves_flags));
    }
    base.wrapping_add(offset) as *const _
}

/// What the word holds.
#[inline(always)]
fn value() -> *mut c_void {
    let value;
    // SAFETY: the word is this thread's.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {0}, qword ptr [rip + mpitrace_thread_slot@gottpoff]", "mov {0}, qword ptr fs:[{0}]",
            out(reg) value, options(readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        {
            value = (*word()).get();
        }
    }
    value
}

/// Gives `look` the calling thread's value, if it has one.
#[inline(always)]
pub fn with<T: InThreadSlot, R>(look: impl FnOnce(Option<&T>) -> R) -> R {
    // SAFETY: the word is this thread's, and its value is freed only once the thread has left all its frames.
    look(unsafe { value().cast::<T>().as_ref() })
}

/// Gives the calling thread a value, unless it has one.
pub fn fill<T: InThreadSlot>(value: Box<T>) {
    unsafe extern "C" fn empty<T: InThreadSlot>(value: *mut c_void) {
        // SAFETY: the word is this thread's, and `value` is the box that it held.
        unsafe {
            (*word()).set(std::ptr::null_mut());
            Box::from_raw(value.cast::<T>()).thread_ends();
        }
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    // SAFETY: the word is this thread's, `key` is a valid place to write to, and it is used only if it exists.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            (libc::pthread_key_create(&mut key, Some(empty::<T>)) == 0).then_some(key)
        });
        if (*word()).get().is_null() {
            (*word()).set(Box::into_raw(value).cast());
            key.map(|key| libc::pthread_setspecific(key, (*word()).get()));
        }
    }
}
