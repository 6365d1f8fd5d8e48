//! Passes on any number of integers and pointers.

use crate::sys::machine::REGISTERS;

/// The arguments of a call, as its caller has passed them or with changes.
#[derive(Clone, Copy, PartialEq)]
pub struct Words {
    pub registers: [usize; REGISTERS],
    /// The further ones, which stay on the caller's stack.
    pub(super) further: *const usize,
    pub(super) count: usize,
}

impl Words {
    /// The same arguments, if there are `count` of them.
    ///
    /// # Safety
    /// There must be so many.
    pub unsafe fn counted(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Without the first argument.
    pub fn without_first(mut self) -> Self {
        self.registers.rotate_left(1);
        if self.count > REGISTERS {
            // SAFETY: the call has this argument.
            self.registers[REGISTERS - 1] = unsafe { self.further.read() };
        }
        Self { further: self.further.wrapping_add(1), count: self.count.saturating_sub(1), ..self }
    }

    /// Calls a function with these arguments, and gives the register that has any result.
    ///
    /// # Safety
    /// `function` must be the address of one that takes them.
    #[inline(always)]
    pub unsafe fn pass_to(&self, function: usize) -> usize {
        // SAFETY: as the caller promises.
        unsafe { call(function, &self.registers, self.further, self.count.saturating_sub(REGISTERS)) }
    }
}

/// Calls `function`, which may be variadic, with these `registers` and a copy of so many `further` arguments.
#[unsafe(naked)]
unsafe extern "C-unwind" fn call(
    function: usize,
    registers: &[usize; REGISTERS],
    further: *const usize,
    count: usize,
) -> usize {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        // The stack must be aligned to 16 bytes after the last push.
        "test cl, 1",
        "jz 3f",
        "push rax",
        "2:",
        "push qword ptr [rdx + 8 * rcx - 8]",
        "dec rcx",
        "3:",
        "test rcx, rcx",
        "jnz 2b",
        "mov r11, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        // No vector register has an argument.
        "xor eax, eax",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        // The stack must stay aligned to 16 bytes.
        "add x9, x3, #1",
        "and x9, x9, #-2",
        "sub sp, sp, x9, lsl #3",
        "cbz x3, 3f",
        "2:",
        "sub x3, x3, #1",
        "ldr x9, [x2, x3, lsl #3]",
        "str x9, [sp, x3, lsl #3]",
        "cbnz x3, 2b",
        "3:",
        "mov x16, x0",
        "ldp x2, x3, [x1, #16]",
        "ldp x4, x5, [x1, #32]",
        "ldp x6, x7, [x1, #48]",
        "ldp x0, x1, [x1]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    );
}
