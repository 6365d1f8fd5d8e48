//! Reads the calling thread's own stack, and nothing beyond it.

use std::marker::PhantomData;
use std::ops::Range;

use super::process::page_size;

/// The registers that a walk of a stack starts from.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    #[cfg_attr(target_arch = "x86_64", allow(dead_code))]
    pub link: u64,
}

/// The frame that has called one of our exports, as it will be once that returns.
///
/// The export has saved the frame pointer and then the return address just below `stack`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    pub address: u64,
    pub stack: u64,
}

impl Caller {
    /// Where the frame pointer is saved.
    pub fn frame_pointer_at(self) -> u64 {
        self.stack - 16
    }
}

/// Where the calling thread's stack may lie; empty if that is unknown.
pub fn bounds() -> Range<u64> {
    let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as u64..start as u64 + size as u64
}

/// Runs `work` on a new stack. The application's may be a coroutine's of a few pages, too small for unwinding.
#[inline(never)]
pub fn on_spare_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(256 << 10, work)
}

/// The stack of the thread that made this.
pub struct Stack {
    lowest: u64,
    /// The part that is known to be mapped. A stack never shrinks.
    mapped: Range<u64>,
    on_its_thread: PhantomData<*const ()>,
}

/// A word of the thread's stack, with the value that it once had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StackWord {
    at: *const u64,
    value: u64,
}

impl Stack {
    pub fn of_this_thread() -> Self {
        let Range { start, end } = bounds();
        Self { lowest: start, mapped: end..end, on_its_thread: PhantomData }
    }

    /// Makes the words from `address` up readable, or says that it is on another stack, such as a coroutine's.
    ///
    /// Under `ulimit -s unlimited` the main thread's bounds take in later mappings too. Only the
    /// stack itself is mapped all the way up, since the kernel keeps a gap below it.
    pub fn reach(&mut self, address: u64) -> bool {
        if (self.lowest..self.mapped.start).contains(&address) {
            let page = address / page_size() as u64 * page_size() as u64;
            // SAFETY: this does nothing but fail if a page is not mapped.
            if unsafe { libc::msync(page as *mut _, (self.mapped.start - page) as usize, libc::MS_ASYNC) }
                == 0
            {
                self.mapped.start = page.max(self.lowest);
            }
        }
        self.mapped.contains(&address)
    }

    /// The word at `address`, if that has been [reached](Self::reach).
    #[inline]
    pub fn word(&self, address: u64) -> Option<StackWord> {
        let is_within = self.mapped.contains(&address) && self.mapped.end - address >= 8;
        let word = StackWord { at: address as *const u64, value: 0 };
        (is_within && address.is_multiple_of(8)).then(|| StackWord { value: word.now(), ..word })
    }
}

impl StackWord {
    pub fn address(self) -> u64 {
        self.at as u64
    }

    /// The value that it had.
    #[inline(always)]
    pub fn value(self) -> u64 {
        self.value
    }

    /// The value that it has now.
    #[inline(always)]
    pub fn now(self) -> u64 {
        // SAFETY: it is within the mapped stack of this thread, which the word cannot leave.
        unsafe { self.at.read_volatile() }
    }

    #[inline(always)]
    pub fn is_unchanged(self) -> bool {
        self.now() == self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_threads_own_stack_is_read() {
        let (on_stack, on_heap) = (std::hint::black_box(7u64), Box::new(7u64));
        let [near, far] = [&on_stack, &*on_heap].map(|word| std::ptr::from_ref(word) as u64);
        let mut stack = Stack::of_this_thread();
        assert_eq!([stack.reach(near), stack.reach(far)], [true, false]);
        assert_eq!(
            [near, far, bounds().end].map(|at| stack.word(at).map(StackWord::value)),
            [Some(7), None, None]
        );
    }
}
