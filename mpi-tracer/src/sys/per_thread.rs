//! A value for each thread, which is dropped when that thread ends.
//!
//! The first use of a `thread_local!` with a destructor takes the loader's lock. A thread that holds that lock, in
//! a library's constructor, may be waiting for the very threads that would then wait for it.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::OnceLock;

pub struct PerThread<T> {
    key: OnceLock<Option<libc::pthread_key_t>>,
    values: PhantomData<fn() -> T>,
}

impl<T> PerThread<T> {
    pub const fn new() -> Self {
        Self { key: OnceLock::new(), values: PhantomData }
    }

    /// Gives `look` the calling thread's value, if it has one.
    #[inline]
    pub fn with<R>(&self, look: impl FnOnce(Option<&T>) -> R) -> R {
        let key = self.key.get().copied().flatten();
        // SAFETY: the key holds null or a box of this thread's, which is freed once the thread has left all its frames.
        look(key.and_then(|key| unsafe { libc::pthread_getspecific(key).cast::<T>().as_ref() }))
    }

    /// Gives the calling thread a value, unless it has one or the process has run out of keys.
    pub fn fill(&self, make: impl FnOnce() -> T) {
        unsafe extern "C" fn drop_value<T>(value: *mut c_void) {
            // SAFETY: this is the box that the key held.
            drop(unsafe { Box::from_raw(value.cast::<T>()) });
        }
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is a valid place to write to.
            (unsafe { libc::pthread_key_create(&mut key, Some(drop_value::<T>)) } == 0).then_some(key)
        });
        if let Some(key) = key.filter(|_| self.with(|value| value.is_none())) {
            // SAFETY: the key exists.
            unsafe { libc::pthread_setspecific(key, Box::into_raw(Box::new(make())).cast()) };
        }
    }
}
