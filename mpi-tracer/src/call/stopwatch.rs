//! Measures what the tracer itself costs the application's threads.
//!
//! One call in a few hundred is timed from outside as well. What it takes beyond its event is the tracer's, and
//! stands for all the calls since the last such one. The two further clock reads stand in for the event's own, of
//! which a part lies within the event. Misses are rare and long, so each of them is timed.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use trace_format::Ticks;

use super::polls;
use super::row::Row;
use super::thread::Thread;
use crate::abi::RawCall;
use crate::state::OWN_COST;

/// The most calls from one timed call to the next. The number is random, so that no loop keeps in step with it.
const LONGEST_INTERVAL: u64 = 512;
/// A thread that took longer in the tracer has lost its core there, or has waited for room in its ring.
const LONGEST_MICROSECONDS: u64 = 20;

/// One thread's measurements.
#[derive(Default)]
pub struct Stopwatch {
    /// The calls until the next is due, and their number when the count began.
    countdown: Cell<i32>,
    interval: Cell<u64>,
    /// The calls so far, and the time in their misses.
    calls: Cell<u64>,
    missed: Cell<Ticks>,
    /// When MPI last returned.
    pub(super) returned: Cell<Ticks>,
}

impl Stopwatch {
    /// Counts a call, and says whether it is to be timed instead.
    #[inline(always)]
    pub fn count(&self) -> bool {
        self.countdown.update(|calls| calls.wrapping_sub(1));
        self.is_due()
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.countdown.get() < 0
    }

    /// Begins the next interval, and gives the calls of the last. The first are short, for the sake of short runs.
    fn restart(&self, noise: Ticks) -> u64 {
        self.calls.update(|calls| calls + self.interval.get());
        let random = (noise.0 ^ self.calls.get()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let interval = 1 + random % (1 + self.calls.get() / 16).min(LONGEST_INTERVAL);
        self.countdown.set(interval as i32);
        self.interval.replace(interval)
    }
}

/// Times the `work` of a miss.
pub(super) fn time_miss<T>(thread: &Thread, work: impl FnOnce() -> T) -> T {
    let start = thread.now();
    let result = work();
    let time = thread.now() - start;
    thread.stopwatch.missed.update(|missed| missed + time);
    OWN_COST.in_calls.fetch_add(time.0, Relaxed);
    result
}

/// Does `work` that lies before the run time, and forgets its misses.
pub(super) fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let before = OWN_COST.in_calls.load(Relaxed);
    let result = work();
    OWN_COST.in_calls.store(before, Relaxed);
    result
}

/// Times the call that is due, which `make` records and forwards in the usual way.
#[inline(never)]
pub fn time_call(thread: &Thread, row: &'static Row, call: RawCall<'_>, make: &dyn Fn() -> c_int) -> c_int {
    let watch = &thread.stopwatch;
    let (stands_for, missed) = (watch.restart(watch.returned.get()), watch.missed.get());
    let entered = thread.now();
    let code = make();
    let left = thread.now();

    // A call that MPI makes itself is only forwarded, and finds its level taken.
    let (Ok(own), Ok(mut state)) = (thread.outermost.state.try_borrow(), thread.state.try_borrow_mut())
    else {
        return code;
    };
    OWN_COST.polls.fetch_add(state.producer.take_count_of_polls(), Relaxed);
    let (start, end) = (own.ticket.start, watch.returned.get());
    let cost = (start - entered) + (left - end) - (watch.missed.get() - missed);
    if code != 0 || start < entered || cost > thread.recorder.microsecond * LONGEST_MICROSECONDS {
        return code;
    }
    if polls::found_nothing(row, call.on(thread.abi)) {
        OWN_COST.in_polls.fetch_add(cost.0 * stands_for, Relaxed);
    } else {
        OWN_COST.in_calls.fetch_add(cost.0 * stands_for, Relaxed);
        OWN_COST.calls.fetch_add(stands_for, Relaxed);
    }
    code
}
