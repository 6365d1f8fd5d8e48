//! Steps over the frames of a language binding.
//!
//! The system's unwinder takes about a microsecond, so it runs once per return address, to learn
//! where in that frame the next return address lies. After that a step is one load.

use std::ffi::{c_int, c_void};

/// A frame, as it will be once the call that it made returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Caller {
    /// The return address.
    pub address: usize,
    /// The stack pointer.
    pub stack: usize,
}

/// How to get from a frame to its caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Unknown,
    /// The frame's size, and the offset of the return address in it.
    Fixed(u32, u32),
    /// The frame's size differs from call to call.
    Varying,
}

/// Larger frames probably hold arrays whose size varies. A guess must never read far up the stack.
const LARGEST_FIXED_FRAME: usize = 4096;

impl Step {
    /// The caller of `from`, if its frame is as it was before.
    pub fn take(self, from: Caller) -> Option<Caller> {
        let Self::Fixed(size, offset) = self else { return None };
        // SAFETY: this is within a frame above ours, on our own stack.
        let address = unsafe { ((from.stack + offset as usize) as *const usize).read_volatile() };
        Some(Caller { address, stack: from.stack + size as usize })
    }

    /// Takes note that `from` was called by `next`.
    pub fn learn(&mut self, from: Caller, next: Caller) {
        let size = Some(next.stack.wrapping_sub(from.stack))
            .filter(|&size| size <= LARGEST_FIXED_FRAME)
            .unwrap_or(0);
        let mut candidates = (0..size).step_by(8).rev().map(|offset| Self::Fixed(size as u32, offset as u32));
        let found = candidates.find(|step| step.take(from) == Some(next)).unwrap_or(Self::Varying);
        *self = if *self == Self::Unknown || *self == found { found } else { Self::Varying };
    }
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Search) -> c_int,
        search: &mut Search,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

#[repr(C)]
struct Search {
    from: Caller,
    passed: bool,
    found: Caller,
}

/// The frame that called `from`, which is on this thread's stack.
pub fn caller_of(from: Caller) -> Option<Caller> {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    extern "C" fn visit(context: *mut c_void, search: &mut Search) -> c_int {
        // SAFETY: the unwinder passes a valid context.
        let frame = unsafe { Caller { address: _Unwind_GetIP(context), stack: _Unwind_GetCFA(context) } };
        if search.passed {
            search.found = frame;
            return STOP;
        }
        search.passed = frame == search.from;
        GO_ON
    }
    let mut search = Search { from, passed: false, found: Caller { address: 0, stack: 0 } };
    // SAFETY: the callback keeps to the unwinder's contract.
    unsafe { _Unwind_Backtrace(visit, &mut search) };
    (search.found.address != 0).then_some(search.found)
}
