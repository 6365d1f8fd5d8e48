//! Wakes one waiting thread, even from within a signal handler.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

/// A futex that is 1 from a ring until a wait has heard it.
pub struct Bell(AtomicU32);

impl Bell {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn ring(&self) {
        if self.0.swap(1, SeqCst) == 0 {
            self.futex(libc::FUTEX_WAKE, 1, None);
        }
    }

    /// Returns once it has rung since the last wait, after `timeout`, or earlier.
    pub fn wait(&self, timeout: Duration) {
        if self.0.swap(0, SeqCst) == 0 {
            let timeout =
                libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
            self.futex(libc::FUTEX_WAIT, 0, Some(&timeout));
        }
    }

    fn futex(&self, operation: libc::c_int, value: u32, timeout: Option<&libc::timespec>) {
        let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the kernel only reads the word and the timeout.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.0.as_ptr(),
                operation | libc::FUTEX_PRIVATE_FLAG,
                value,
                timeout,
            )
        };
    }
}
