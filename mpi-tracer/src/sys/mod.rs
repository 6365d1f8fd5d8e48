//! Safe wrappers of the system: the clocks, the loader, stacks, threads, files, signals and `perf`.

pub mod bell;
pub mod biased_lock;
pub mod clock;
pub mod files;
pub mod fork_guard;
pub mod heap;
mod hidden_handler;
pub mod hooked_call;
pub mod java;
pub mod loader;
pub mod machine;
pub mod memory;
pub mod messages;
pub mod openmp;
pub mod own_memory;
pub mod per_thread;
pub mod perf;
pub mod process;
pub mod python;
pub mod sample;
pub mod sample_buffer;
pub mod sample_timer;
pub mod selecting_list;
mod signal_stack;
pub mod stack;
pub mod stack_mark;
pub mod termination;
pub mod thread_slot;
pub mod thread_start;

use std::ffi::CStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. A panic ends the recording, so what it left behind is only tidied up.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the compiler that the way here is rarely taken.
#[cold]
#[inline(always)]
pub fn rarely() {}

/// The text in a C buffer.
pub fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// An array on the heap. It never is on the stack, which is the application's and may be small.
pub fn boxed_array<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
}
