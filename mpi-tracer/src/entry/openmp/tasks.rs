//! Has the runtime call each task's function through a trampoline, since a thread that runs a task while it waits
//! is at work.
//!
//! The runtimes write into a task's data, so nothing of ours can go there. Each function has a trampoline of its own.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Hooked;
use crate::features::teams;

const TRAMPOLINES: usize = 2048;
const TRAMPOLINE_BYTES: usize = 16;
/// A function looks at so many places for its trampoline, and otherwise goes without.
const PROBES: usize = 16;

/// A hash table of the function that each trampoline calls. An entry never changes.
static FUNCTIONS: [AtomicUsize; TRAMPOLINES] = [const { AtomicUsize::new(0) }; _];

/// The trampolines, one after the other. Each passes its own address as a third argument.
#[unsafe(naked)]
extern "C" fn trampolines() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".rept {count}", ".balign {bytes}", "2:", "endbr64", "lea rdx, [rip + 2b]", "jmp {run}", ".endr",
        ".cfi_endproc",
        count = const TRAMPOLINES, bytes = const TRAMPOLINE_BYTES, run = sym run,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        // The hint is `bti c`.
        ".rept {count}", ".balign {bytes}", "2:", "hint #34", "adr x2, 2b", "b {run}", ".endr",
        ".cfi_endproc",
        count = const TRAMPOLINES, bytes = const TRAMPOLINE_BYTES, run = sym run,
    );
}

fn first_trampoline() -> usize {
    (trampolines as *const () as usize).next_multiple_of(TRAMPOLINE_BYTES)
}

/// GCC's tasks take one argument, and LLVM's take two and give a result.
extern "C-unwind" fn run(first: usize, second: usize, trampoline: usize) -> usize {
    let function = FUNCTIONS[(trampoline - first_trampoline()) / TRAMPOLINE_BYTES].load(Acquire);
    // SAFETY: the runtime would have called this function with the same registers.
    let task = unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize, usize) -> usize>(function) };
    teams::run_task(function, || task(first, second))
}

fn trampoline_of(function: usize) -> Option<usize> {
    let home = (function >> 4).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - TRAMPOLINES.ilog2());
    let takes = |&place: &usize| match FUNCTIONS[place].load(Acquire) {
        0 => FUNCTIONS[place]
            .compare_exchange(0, function, AcqRel, Acquire)
            .err()
            .is_none_or(|it| it == function),
        known => known == function,
    };
    let place = (home..home + PROBES).map(|place| place % TRAMPOLINES).find(takes)?;
    Some(first_trampoline() + place * TRAMPOLINE_BYTES)
}

/// The call with a trampoline in the place of the task's function, which is its argument at `place`.
#[inline(always)]
pub fn with_trampoline(mut call: Hooked, place: usize) -> Hooked {
    let function = &mut call.words.registers[place];
    // A task that only stands for its dependences has none.
    if *function != 0 {
        *function = trampoline_of(*function).unwrap_or(*function);
    }
    call
}
