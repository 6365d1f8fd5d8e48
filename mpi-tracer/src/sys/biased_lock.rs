//! A lock that costs its first user no atomic instruction, for as long as there is no second.
//!
//! The first user only notes that it is busy, and then looks whether its bias is revoked. Whoever
//! revokes it has the kernel run a memory barrier on every thread of the process (`membarrier`), so
//! either the first user sees the revocation or the revoker sees it busy. From then on all take a mutex.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::lock;

/// How long a visitor waits for the lock. Its holder may in turn be waiting for the visitor.
const VISITORS_PATIENCE: Duration = Duration::from_millis(20);

/// A value behind such a lock.
pub struct BiasedLock<T> {
    value: UnsafeCell<T>,
    /// Whether there has been a user.
    mutex: Mutex<bool>,
    first: Bias,
    /// That of all later users, which is always revoked.
    others: Bias,
}

// SAFETY: a `Guard` or a visit has the value to itself.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

struct Bias {
    busy: AtomicBool,
    revoked: AtomicBool,
}

/// One thread's way to a [`BiasedLock`].
pub struct Access<T: 'static> {
    lock: &'static BiasedLock<T>,
    bias: &'static Bias,
    /// The mutex, for as long as a guard needs that.
    held: Option<MutexGuard<'static, bool>>,
}

/// Has the value to itself until it is dropped.
pub struct Guard<'a, T: 'static> {
    value: &'a mut T,
    access: &'a mut Access<T>,
}

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: it touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0) }
}

/// Registering takes milliseconds the first time, so it waits until it is needed.
fn register() {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let bias = || Bias { busy: false.into(), revoked: true.into() };
        Self { value: value.into(), mutex: false.into(), first: bias(), others: bias() }
    }

    /// The way for one more user. The first has the bias if the kernel can revoke it, from Linux 4.14 on.
    pub fn access(&'static self) -> Access<T> {
        let mut has_user = lock(&self.mutex);
        if std::mem::replace(&mut *has_user, true) {
            self.revoke();
            while self.first.busy.load(Acquire) {
                std::thread::yield_now();
            }
            return Access { lock: self, bias: &self.others, held: None };
        }
        let commands = membarrier(libc::MEMBARRIER_CMD_QUERY).max(0);
        let can_revoke = commands & libc::c_long::from(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
        self.first.revoked.store(!can_revoke, Release);
        Access { lock: self, bias: &self.first, held: None }
    }

    /// Has the value to itself without ending the bias, unless the lock stays taken.
    pub fn visit<R>(&self, look: impl FnOnce(&mut T) -> R) -> Option<R> {
        // The first user need not wait for this.
        register();
        let _held = patiently(|| self.mutex.try_lock().ok())?;
        let was_biased = self.revoke();
        let is_free = patiently(|| (!self.first.busy.load(Acquire)).then_some(()));
        // SAFETY: the first user is not busy and will wait for the mutex, as all others do.
        let seen = is_free.map(|()| look(unsafe { &mut *self.value.get() }));
        self.first.revoked.store(!was_biased, Release);
        seen
    }

    /// Sends the first user to the mutex, which the caller holds. Says whether it had the bias.
    fn revoke(&self) -> bool {
        let was_biased = !self.first.revoked.swap(true, SeqCst);
        if was_biased {
            register();
            while membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0 {
                // The kernel lacked memory, or a filter of system calls has come since. No store waits so long.
                if std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM) {
                    std::thread::sleep(VISITORS_PATIENCE);
                    break;
                }
            }
        }
        was_biased
    }
}

fn patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + VISITORS_PATIENCE;
    loop {
        match attempt() {
            None if Instant::now() < deadline => std::thread::yield_now(),
            outcome => return outcome,
        }
    }
}

impl<T> Access<T> {
    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&mut self) -> Guard<'_, T> {
        if !self.enter() {
            self.take_mutex();
        }
        // SAFETY: either this holds the mutex and the first user is kept out, or this is the first user
        // and whoever revokes its bias will wait until it is no longer busy.
        Guard { value: unsafe { &mut *self.lock.value.get() }, access: self }
    }

    /// The same, unless its holder stands still.
    #[inline(always)]
    pub fn lock_soon(&mut self) -> Option<Guard<'_, T>> {
        if !self.enter() {
            self.take_mutex_soon()?;
        }
        // SAFETY: as for `lock`.
        Some(Guard { value: unsafe { &mut *self.lock.value.get() }, access: self })
    }

    /// Notes that this user is busy, and says whether it has the bias.
    #[inline(always)]
    fn enter(&self) -> bool {
        self.bias.busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        !self.bias.revoked.load(Acquire)
    }

    #[cold]
    fn take_mutex_soon(&mut self) -> Option<()> {
        self.bias.busy.store(false, Release);
        self.held = Some(patiently(|| self.lock.mutex.try_lock().ok())?);
        Some(())
    }

    #[cold]
    fn take_mutex(&mut self) {
        self.bias.busy.store(false, Release);
        self.held = Some(lock(&self.lock.mutex));
    }

    #[cold]
    fn release_mutex(&mut self) {
        self.held = None;
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.access.bias.busy.store(false, Release);
        if self.access.held.is_some() {
            self.access.release_mutex();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_or_seen_half_done_while_the_bias_comes_and_goes() {
        const UPDATES: u64 = 200_000;
        let update = |mut access: Access<[u64; 2]>| {
            for _ in 0..UPDATES {
                access.lock().iter_mut().for_each(|count| *count = std::hint::black_box(*count + 1));
            }
        };
        let counts: &BiasedLock<_> = Box::leak(Box::new(BiasedLock::new([0; 2])));
        let has_begun = std::sync::Barrier::new(2);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let first = counts.access();
                has_begun.wait();
                update(first);
            });
            has_begun.wait();
            for _ in 0..50 {
                counts.visit(|[a, b]| assert_eq!(a, b));
            }
            update(counts.access());
        });
        assert_eq!(counts.visit(|counts| *counts), Some([2 * UPDATES; 2]));
    }
}
