//! Trampolines for the application's callbacks.
//!
//! Calls that MPI makes inside a call are its own, and those that a callback makes are the
//! application's. A return address cannot tell them apart when the callback ends in a tail call, so
//! MPI is given a trampoline, which lifts the guard and calls the real function.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::thread;
use crate::abi::Arg;

/// No callback of MPI's, in C or Fortran, has more than seven arguments.
type Callback = extern "C-unwind" fn(Arg, Arg, Arg, Arg, Arg, Arg, Arg) -> Arg;

const ROW: usize = 16;

/// Marks a target that is an error handler. No address has this bit.
const HANDLER: usize = 1 << 63;

static TARGETS: [AtomicUsize; ROW * ROW] = [const { AtomicUsize::new(0) }; ROW * ROW];

macro_rules! table {
    ($($high:literal)*) => { table!(@rows [$($high)*] $($high)*) };
    (@rows $all:tt $($high:literal)*) => { [$(table!(@row $high $all)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(trampoline::<{ $high * ROW + $low }>),*] };
}

static TRAMPOLINES: [[Callback; ROW]; ROW] = table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

extern "C-unwind" fn trampoline<const INDEX: usize>(
    a: Arg,
    b: Arg,
    c: Arg,
    d: Arg,
    e: Arg,
    f: Arg,
    g: Arg,
) -> Arg {
    run(INDEX, [a, b, c, d, e, f, g])
}

#[inline(never)]
fn run(index: usize, [a, b, c, d, e, f, g]: [Arg; 7]) -> Arg {
    let marked = TARGETS[index].load(Ordering::Acquire);
    let target = marked & !HANDLER;
    if marked != target {
        thread::current().note_error(b.int_result());
    }
    // SAFETY: the application gave this function to MPI. It ignores arguments that it does not have.
    let callback = unsafe { std::mem::transmute::<usize, Callback>(target) };
    thread::lifted(target, || callback(a, b, c, d, e, f, g))
}

/// The trampoline for `callback`, or the function itself once they are all taken.
pub fn wrap(callback: Arg, handles_errors: bool) -> Arg {
    let marked = callback.0 | if handles_errors { HANDLER } else { 0 };
    let takes = |target: &AtomicUsize| {
        let taken = target.compare_exchange(0, marked, Ordering::AcqRel, Ordering::Acquire);
        taken.is_ok() || taken == Err(marked)
    };
    TARGETS
        .iter()
        .position(takes)
        .map_or(callback, |index| Arg(TRAMPOLINES[index / ROW][index % ROW] as usize))
}
