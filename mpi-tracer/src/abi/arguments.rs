//! The arguments of a call in progress, each read only as its [`Role`] allows.
//!
//! Reading through a pointer trusts the application as MPI itself does. Only what the standard says
//! is significant for this call on this rank is read, and never a payload.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use super::{Abi, Handle, Role, Signature, Symbol, library};
use crate::sys::machine::REGISTERS;
use crate::sys::stack::Caller;

/// Pointers below this are null or one of MPI's markers, such as `MPI_STATUS_IGNORE`.
pub(super) const FIRST_ADDRESS: usize = 4096;

/// What an export puts on the stack. The further arguments follow it, where the caller has put them.
#[repr(C)]
pub struct Frame {
    registers: [usize; REGISTERS],
    symbol: &'static Symbol,
    _alignment: usize,
    frame_pointer: usize,
    return_address: usize,
}

/// A call, as the application has made it.
#[derive(Clone, Copy)]
pub struct RawCall<'a> {
    frame: *mut Frame,
    signature: &'static Signature,
    call: PhantomData<&'a ()>,
}

/// The arguments of a call to an MPI whose ABI is known.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub raw: RawCall<'a>,
    pub abi: &'static Abi,
}

impl<'a> RawCall<'a> {
    /// # Safety
    /// `frame` must be that of a call to a function with this signature, which lasts for `'a`.
    #[inline(always)]
    pub unsafe fn new(frame: *mut Frame, signature: &'static Signature) -> Self {
        Self { frame, signature, call: PhantomData }
    }

    /// The same call, to be read in the layouts of `abi`.
    #[inline(always)]
    pub fn on(self, abi: &'static Abi) -> Arguments<'a> {
        Arguments { raw: self, abi }
    }

    #[inline(always)]
    pub fn caller(self) -> Caller {
        // SAFETY: see `new`.
        let address = unsafe { (*self.frame).return_address };
        Caller { address: address as u64, stack: self.frame.wrapping_add(1) as u64 }
    }

    #[inline(always)]
    pub fn symbol(self) -> &'static Symbol {
        // SAFETY: see `new`.
        unsafe { (*self.frame).symbol }
    }

    /// Where the argument at `place`, which is below the arity, is kept. By the ABI it is ours to change.
    #[inline(always)]
    fn slot(self, place: usize) -> *mut usize {
        match place.checked_sub(REGISTERS) {
            None => self.frame.cast::<usize>().wrapping_add(place),
            Some(further) => self.frame.wrapping_add(1).cast::<usize>().wrapping_add(further),
        }
    }

    /// The address at which the argument with a role is kept.
    #[inline(always)]
    pub(super) fn slot_of(self, role: Role) -> Option<usize> {
        self.signature.place(role).map(|place| self.slot(place) as usize)
    }

    /// The argument at `place`, or 0 if there is none.
    pub fn word_at(self, place: usize) -> usize {
        // SAFETY: the place is below the arity.
        if place < self.signature.arity { unsafe { *self.slot(place) } } else { 0 }
    }

    /// The argument with a role, or 0 if there is none.
    #[inline(always)]
    pub(super) fn word(self, role: Role) -> usize {
        // SAFETY: a role's place is below the arity.
        self.signature.place(role).map_or(0, |place| unsafe { *self.slot(place) })
    }

    #[inline(always)]
    pub(super) fn replace(self, role: Role, word: usize) {
        // SAFETY: as above.
        self.signature.place(role).inspect(|&place| unsafe { *self.slot(place) = word });
    }

    /// Makes the real call.
    #[inline(always)]
    pub fn forward(self) -> c_int {
        let Some(target) = self.symbol().target() else { return unsupported() };
        macro_rules! by_arity {
            ($($arity:literal: $($place:literal)*;)*) => {
                match self.signature.arity {
                    $($arity => {
                        type Target = extern "C-unwind" fn($(by_arity!(@word $place)),*) -> c_int;
                        // SAFETY: the target is the function whose export received these very arguments.
                        unsafe { std::mem::transmute::<usize, Target>(target)($(*self.slot($place)),*) }
                    })*
                    _ => unreachable!("no function has more arguments"),
                }
            };
            (@word $place:literal) => { usize };
        }
        by_arity! {
            0: ;
            1: 0;
            2: 0 1;
            3: 0 1 2;
            4: 0 1 2 3;
            5: 0 1 2 3 4;
            6: 0 1 2 3 4 5;
            7: 0 1 2 3 4 5 6;
            8: 0 1 2 3 4 5 6 7;
            9: 0 1 2 3 4 5 6 7 8;
            10: 0 1 2 3 4 5 6 7 8 9;
            11: 0 1 2 3 4 5 6 7 8 9 10;
            12: 0 1 2 3 4 5 6 7 8 9 10 11;
            13: 0 1 2 3 4 5 6 7 8 9 10 11 12;
        }
    }
}

/// What a function that the MPI lacks returns: `MPI_ERR_UNSUPPORTED_OPERATION`.
#[cold]
fn unsupported() -> c_int {
    library::find().and_then(|mpi| mpi.abi()).map_or(1, |abi| abi.constants.err_unsupported)
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn signature(self) -> &'static Signature {
        self.raw.signature
    }

    #[inline(always)]
    pub fn has(self, role: Role) -> bool {
        self.raw.signature.has(role)
    }

    #[inline(always)]
    pub fn int(self, role: Role) -> c_int {
        self.raw.word(role) as c_int
    }

    /// A count, which may be negative.
    #[inline(always)]
    pub fn count(self, role: Role) -> i64 {
        if self.is_wide(role) { self.raw.word(role) as i64 } else { self.int(role).into() }
    }

    #[inline(always)]
    fn is_wide(self, role: Role) -> bool {
        use Role::*;
        match role {
            Count | ReceiveCount | FixedCount | FixedReceiveCount => self.raw.signature.is_large,
            TargetCount | WindowUnit => self.raw.signature.is_large,
            TargetType | PeerComm => self.abi.has_wide_handles(),
            Displacement | WindowSize => true,
            Comm | Window | Datatype | ReceiveType | Op | Request | Group => self.abi.has_wide_handles(),
            NewRequest | NewHandle | OldHandle => self.abi.has_wide_handles(),
            LargeCount | File | NewFile | OldFile => true,
            _ => false,
        }
    }

    /// The bits of an argument that count. Beside an `int`, the rest of the register is garbage.
    #[inline(always)]
    pub fn mask(self, role: Role) -> u64 {
        if self.is_wide(role) { u64::MAX } else { u32::MAX.into() }
    }

    /// What an argument gives to the key, before its [`mask`](Self::mask).
    #[inline(always)]
    pub fn key_word(self, role: Role) -> u64 {
        match role {
            Role::SendBuffer => self.is_in_place().into(),
            Role::Displacement => self.raw.word(role) as u64 >> 32,
            _ => self.raw.word(role) as u64,
        }
    }

    /// The address of the call's `nth` payload.
    pub fn buffer(self, nth: usize) -> usize {
        self.signature().buffers().get(nth).map_or(0, |&place| self.raw.word_at(place.into()))
    }

    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.raw.word(Role::SendBuffer) == self.abi.constants.in_place
    }

    /// A handle that is passed by value.
    #[inline(always)]
    pub fn handle(self, role: Role) -> Handle {
        Handle(self.raw.word(role) & self.mask(role) as usize)
    }

    /// The address that a pointer argument holds.
    #[inline(always)]
    pub fn address(self, role: Role) -> usize {
        self.raw.word(role)
    }

    /// The handle that an argument points to.
    #[inline(always)]
    pub fn handle_at(self, role: Role) -> Option<Handle> {
        use Role::*;
        assert!(matches!(role, NewRequest | NewHandle | OldHandle | NewFile | OldFile | NewKey | OldKey));
        let pointer = Some(self.raw.word(role)).filter(|&pointer| pointer >= FIRST_ADDRESS)?;
        // SAFETY: its role says that it points to a handle, of this width.
        Some(Handle(unsafe { read_word(pointer, self.is_wide(role)) }))
    }

    /// The `int` that an argument points to.
    #[inline(always)]
    pub fn int_at(self, role: Role) -> Option<c_int> {
        assert!(matches!(role, Role::Flag | Role::Index | Role::Ended));
        let pointer = Some(self.raw.word(role)).filter(|&pointer| pointer >= FIRST_ADDRESS)?;
        // SAFETY: its role says that it points to one.
        Some(unsafe { (pointer as *const c_int).read_unaligned() })
    }

    /// The C string of the [`Role::Text`].
    pub fn text(self) -> String {
        match self.raw.word(Role::Text) {
            ..FIRST_ADDRESS => String::new(),
            // SAFETY: its role says that it is one.
            pointer => unsafe { CStr::from_ptr(pointer as *const _) }.to_string_lossy().into(),
        }
    }

    /// Gives a receive or probe another source.
    pub fn set_source(self, source: c_int) {
        self.raw.replace(Role::Source, source as usize);
    }

    /// Has a standard send forwarded to its synchronous form, and says whether it is one.
    pub fn make_synchronous(self) -> bool {
        let form = self.raw.symbol().synchronous_form();
        // SAFETY: see `RawCall::new`. The form takes the same arguments.
        form.inspect(|&form| unsafe { (*self.raw.frame).symbol = form }).is_some()
    }

    /// The application's function with this role, unless it is null or one of MPI's markers.
    pub fn callback(self, role: Role) -> Option<usize> {
        use Role::*;
        assert!(matches!(role, Callback | SecondCallback | ThirdCallback | ErrorHandler));
        Some(self.raw.word(role)).filter(|&address| address >= FIRST_ADDRESS)
    }

    /// Gives MPI another function in the place of a callback.
    ///
    /// # Safety
    /// It must take any callback's arguments, and stay for good.
    pub unsafe fn replace_callback(self, role: Role, function: usize) {
        self.raw.replace(role, function);
    }
}

/// # Safety
/// There must be a value of 64 bits at `pointer` if it `is_wide`, and else one of 32.
#[inline(always)]
pub(super) unsafe fn read_word(pointer: usize, is_wide: bool) -> usize {
    // SAFETY: as the caller promises.
    unsafe {
        if is_wide {
            (pointer as *const usize).read_unaligned()
        } else {
            (pointer as *const u32).read_unaligned() as usize
        }
    }
}
