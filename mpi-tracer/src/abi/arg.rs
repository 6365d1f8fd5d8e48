//! The arguments of an MPI call. Every one is an integer or a pointer, and so fits a machine word.

use std::ffi::{CStr, c_int};

/// One argument, forwarded as it came.
///
/// Reading through one trusts the application as MPI itself does: a wrapper reads only what the
/// standard says is significant for this call on this rank, and never a payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Arg(pub usize);

/// An MPI handle, with any garbage cut off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// Pointers below this are null or one of MPI's markers, such as `MPI_STATUS_IGNORE`.
const FIRST_ADDRESS: usize = 4096;

impl From<c_int> for Arg {
    fn from(int: c_int) -> Self {
        Self(int as u32 as usize)
    }
}

impl Arg {
    #[inline(always)]
    pub fn int(self) -> c_int {
        self.0 as c_int
    }

    #[inline(always)]
    pub fn is_pointer(self) -> bool {
        self.0 >= FIRST_ADDRESS
    }

    /// The element at `index` of the array that this points to, unless it is null.
    #[inline(always)]
    pub fn read<T: Copy>(self, index: usize) -> Option<T> {
        self.is_pointer().then(|| self.result(index))
    }

    /// The same for what cannot be null, such as the result of a call that has succeeded.
    #[inline(always)]
    pub fn result<T: Copy>(self, index: usize) -> T {
        // SAFETY: see the type's documentation.
        unsafe { (self.0 as *const T).add(index).read_unaligned() }
    }

    /// The `int` that this points to, or 0.
    #[inline(always)]
    pub fn int_result(self) -> c_int {
        self.read(0).unwrap_or(0)
    }

    /// The C string that this points to.
    pub fn text(self) -> String {
        if !self.is_pointer() {
            return String::new();
        }
        // SAFETY: see the type's documentation.
        unsafe { CStr::from_ptr(self.0 as *const _) }.to_string_lossy().into()
    }
}
