//! A call of a C function with all its arguments saved, so that one body can stand for many such functions.

use super::stack::Caller;

/// What [`saving_stub`] lays out, just below the arguments that its caller has put on the stack.
#[repr(C)]
pub struct SavedCall {
    /// The registers for integers and then those for floating point, as a `va_list` expects to find them.
    registers: [usize; 24],
    /// A walk of the stack reads it.
    _frame_pointer: usize,
    return_address: usize,
}

/// A function of up to six integers or pointers. A thread that is cancelled in one unwinds through it.
pub type AnyFunction = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;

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
        self.registers[place]
    }

    pub fn caller(&self) -> Caller {
        Caller { address: self.return_address as u64, stack: self.end() as u64 }
    }

    fn start(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    fn end(&self) -> usize {
        self.start() + size_of::<Self>()
    }

    /// Makes the same call of `function`.
    ///
    /// # Safety
    /// `function` must be one for which the arguments are right.
    pub unsafe fn forward(&self, function: AnyFunction) -> usize {
        let [a, b, c, d, e, f, ..] = self.registers;
        // SAFETY: as the caller promises. A function ignores the registers that it has no arguments in.
        unsafe { function(a, b, c, d, e, f) }
    }

    /// Calls `function` with the `fixed` first arguments, and then a `va_list` of all the others.
    ///
    /// # Safety
    /// `function` must be to the one that was called as `vfprintf` is to `fprintf`.
    pub unsafe fn forward_as_list(&self, function: AnyFunction, fixed: usize) -> usize {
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
        let mut arguments: [usize; 6] = std::array::from_fn(|place| self.registers[place]);
        arguments[fixed] = (&raw mut list).expose_provenance();
        let [a, b, c, d, e, f] = arguments;
        // SAFETY: as the caller promises. Both architectures pass a `va_list` by its address.
        unsafe { function(a, b, c, d, e, f) }
    }
}

/// The instructions of a naked function that calls `$body` with a [`SavedCall`] and the address of the static `$data`.
#[cfg(target_arch = "x86_64")]
macro_rules! saving_stub {
    ($body:path, $data:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 200",
            ".cfi_def_cfa_offset 208",
            "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
            "movups [rsp + 48], xmm0", "movups [rsp + 64], xmm1", "movups [rsp + 80], xmm2",
            "movups [rsp + 96], xmm3", "movups [rsp + 112], xmm4", "movups [rsp + 128], xmm5",
            "movups [rsp + 144], xmm6", "movups [rsp + 160], xmm7",
            "mov [rsp + 192], rbp",
            "mov rdi, rsp",
            "lea rsi, [rip + {data}]",
            "call {body}",
            "add rsp, 200",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            body = sym $body, data = sym $data,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! saving_stub {
    ($body:path, $data:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub sp, sp, #208",
            ".cfi_def_cfa_offset 208",
            "stp x29, x30, [sp, #192]",
            ".cfi_offset x29, -16",
            ".cfi_offset x30, -8",
            "add x29, sp, #192",
            "stp x0, x1, [sp]", "stp x2, x3, [sp, #16]", "stp x4, x5, [sp, #32]", "stp x6, x7, [sp, #48]",
            "stp q0, q1, [sp, #64]", "stp q2, q3, [sp, #96]", "stp q4, q5, [sp, #128]", "stp q6, q7, [sp, #160]",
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
            body = sym $body, data = sym $data,
        )
    };
}

pub(crate) use saving_stub;
