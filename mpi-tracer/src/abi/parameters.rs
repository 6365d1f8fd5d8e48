//! The arguments of a call by their places and the standard's names, as a rule's prototype declares them.

use std::ffi::c_int;

use trace_format::HandleKind;

use super::arguments::FIRST_ADDRESS;
use super::{AbiKind, Arguments, Array, Handle, Role};

/// One parameter of a function. Its value can be read, and never followed.
#[derive(Clone, Copy)]
pub struct Parameter {
    place: usize,
    pub name: &'static str,
}

/// What a parameter points to.
#[derive(Clone, Copy)]
pub enum Elements {
    Ints,
    /// `int`s, or 64-bit numbers in a large-count form.
    Counts,
    Addresses,
    Handles,
    Files,
}

/// A parameter that points to an array, or to one value that the call reads.
#[derive(Clone, Copy)]
pub struct ArrayParameter {
    pub pointer: Parameter,
    elements: Elements,
}

impl Parameter {
    pub const fn new(place: usize, name: &'static str) -> Self {
        Self { place, name }
    }

    /// # Safety
    /// The standard must declare the parameter at this place as a pointer to such elements.
    pub const unsafe fn pointing_to(self, elements: Elements) -> ArrayParameter {
        ArrayParameter { pointer: self, elements }
    }
}

/// Whether a pointer is null, or so near it that it points to nothing.
pub fn is_null(address: usize) -> bool {
    address < FIRST_ADDRESS
}

impl<'a> Arguments<'a> {
    /// The parameter with a role, if the function has one.
    pub fn parameter(self, role: Role, name: &'static str) -> Option<Parameter> {
        self.signature().place(role).map(|place| Parameter { place, name })
    }

    /// A pointer, an `MPI_Aint`, an `MPI_Offset` or an `MPI_Count`.
    #[inline(always)]
    pub fn word_of(self, parameter: Parameter) -> usize {
        self.raw.word_at(parameter.place)
    }

    #[inline(always)]
    pub fn int_of(self, parameter: Parameter) -> c_int {
        self.word_of(parameter) as c_int
    }

    /// An `int` that is 64 bits wide in a large-count form.
    pub fn count_of(self, parameter: Parameter) -> i64 {
        if self.signature().is_large { self.word_of(parameter) as i64 } else { self.int_of(parameter).into() }
    }

    #[inline(always)]
    pub fn handle_of(self, parameter: Parameter, kind: HandleKind) -> Handle {
        let word = self.word_of(parameter);
        Handle(if kind == HandleKind::File || self.abi.has_wide_handles() {
            word
        } else {
            word as u32 as usize
        })
    }

    /// An array whose `length` the standard gives by other arguments. It is empty if the pointer is null.
    pub fn elements_of(self, array: ArrayParameter, length: usize) -> Array<'a> {
        let width = match array.elements {
            Elements::Ints => 4,
            Elements::Counts if !self.signature().is_large => 4,
            Elements::Handles => self.abi.handle_bytes,
            Elements::Counts | Elements::Addresses | Elements::Files => 8,
        };
        Array::at(self.word_of(array.pointer), length, width)
    }

    /// Whether some handle of a kind could have these bits.
    pub fn could_be(self, kind: HandleKind, handle: Handle) -> bool {
        /// MPICH's handles have a code for their kind, and above that one for where the object is kept.
        const KIND_BITS: usize = 0x3c00_0000;
        match self.abi.constants.kind {
            AbiKind::Mpich if kind != HandleKind::File => {
                (handle.0 ^ self.abi.predefined.null(kind).0.0) & KIND_BITS == 0 && handle.0 >> 30 != 0
            }
            AbiKind::Standard => handle.0 != 0,
            _ => !is_null(handle.0) && handle.0.is_multiple_of(align_of::<usize>()),
        }
    }
}
