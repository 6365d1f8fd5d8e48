//! A call of a C function that is not MPI's, with its arguments saved, so that one body can stand for many such functions.

mod words;

use std::mem::MaybeUninit;

pub use words::Words;

use super::machine::REGISTERS;
use super::stack::Caller;

/// What [`saving_stub`] lays out, just below the arguments that its caller has put on the stack.
#[repr(C)]
pub struct SavedCall {
    /// The registers for integers and then those for floating point, as a `va_list` expects to find them.
    integers: [usize; REGISTERS],
    _floating: MaybeUninit<[usize; 24 - REGISTERS]>,
    /// A walk of the stack reads it.
    _frame_pointer: usize,
    return_address: usize,
}

#[cfg(target_arch = "x86_64")]
#[repr(C)]
struct VaList {
    integer_offset: u32,
    floating_offset: u32,
    stack: usize,
    registers: usize,
}

#[cfg(target_arch = "aarch64")]
#[repr(C)]
struct VaList {
    stack: usize,
    integers_end: usize,
    floating_end: usize,
    integer_offset: i32,
    floating_offset: i32,
}

impl SavedCall {
    /// One of the first six arguments, which must all be integers or pointers.
    pub fn argument(&self, place: usize) -> usize {
        self.integers[place]
    }

    #[inline(always)]
    pub fn caller(&self) -> Caller {
        Caller { address: self.return_address as u64, stack: self.end() as u64 }
    }

    fn start(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    fn end(&self) -> usize {
        self.start() + size_of::<Self>()
    }

    /// Its first `count` arguments, and whatever else the registers for integers hold.
    ///
    /// # Safety
    /// The caller's stack must have room for so many, and the call must last as long as the result is used.
    #[inline(always)]
    pub unsafe fn words(&self, count: usize) -> Words {
        Words { registers: self.integers, further: self.end() as *const usize, count }
    }

    /// Calls `function` with the `fixed` first arguments, and then a `va_list` of all the others.
    ///
    /// # Safety
    /// `function` must be to the one that was called as `vfprintf` is to `fprintf`, and the stub must have saved the
    /// registers for floating point.
    pub unsafe fn forward_as_list(&self, function: usize, fixed: usize) -> usize {
        #[cfg(target_arch = "x86_64")]
        let mut list = VaList {
            integer_offset: 8 * fixed as u32,
            floating_offset: 48,
            stack: self.end(),
            registers: self.start(),
        };
        #[cfg(target_arch = "aarch64")]
        let mut list = VaList {
            stack: self.end(),
            integers_end: self.start() + 64,
            floating_end: self.start() + 192,
            integer_offset: 8 * fixed as i32 - 64,
            floating_offset: -128,
        };
        // SAFETY: as the caller promises. Both architectures pass a `va_list` by its address.
        unsafe {
            let mut arguments = self.words(fixed + 1);
            arguments.registers[fixed] = (&raw mut list).expose_provenance();
            arguments.pass_to(function)
        }
    }
}

/// The instructions of a naked function that calls `$body` with a [`SavedCall`] and the address of the static `$data`.
/// It saves the registers for `floating` point only if asked to.
#[cfg(target_arch = "x86_64")]
macro_rules! saving_stub {
    ($body:path, $data:path, floating: $floating:expr) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 200",
            ".cfi_def_cfa_offset 208",
            "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
            ".if {floating}",
            "movups [rsp + 48], xmm0", "movups [rsp + 64], xmm1", "movups [rsp + 80], xmm2",
            "movups [rsp + 96], xmm3", "movups [rsp + 112], xmm4", "movups [rsp + 128], xmm5",
            "movups [rsp + 144], xmm6", "movups [rsp + 160], xmm7",
            ".endif",
            "mov [rsp + 192], rbp",
            "mov rdi, rsp",
            "lea rsi, [rip + {data}]",
            "call {body}",
            "add rsp, 200",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            body = sym $body, data = sym $data, floating = const $floating as u8,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! saving_stub {
    ($body:path, $data:path, floating: $floating:expr) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub sp, sp, #208",
            ".cfi_def_cfa_offset 208",
            "stp x29, x30, [sp, #192]",
            ".cfi_offset x29, -16",
            ".cfi_offset x30, -8",
            "add x29, sp, #192",
            "stp x0, x1, [sp]", "stp x2, x3, [sp, #16]", "stp x4, x5, [sp, #32]", "stp x6, x7, [sp, #48]",
            ".if {floating}",
            "stp q0, q1, [sp, #64]", "stp q2, q3, [sp, #96]", "stp q4, q5, [sp, #128]", "stp q6, q7, [sp, #160]",
            ".endif",
            "mov x0, sp",
            "adrp x1, {data}",
            "add x1, x1, :lo12:{data}",
            "bl {body}",
            "ldp x29, x30, [sp, #192]",
            "add sp, sp, #208",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            body = sym $body, data = sym $data, floating = const $floating as u8,
        )
    };
}

pub(crate) use saving_stub;
