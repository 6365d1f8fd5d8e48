//! Polls that find nothing, and the long runs of them in which most go untimed.

use std::ffi::c_int;

use trace_format::Ticks;
use trace_format::ring::{Pacing, UntimedPolls};

use super::completion::ShortArray;
use super::row::Row;
use super::thread::{LevelState, Thread, ThreadState};
use super::way::{Returned, Way};
use crate::abi::{Arguments, RawCall, Role};
use crate::features::Outcome;
use crate::flusher::contained;
use crate::sites::Footprint;

/// Polls go untimed only while they come within so many microseconds of each other.
const CLOSE_MICROSECONDS: u64 = 10;

/// The last timed poll of a function, which some that are just like it may follow untimed.
pub struct Run {
    untimed: UntimedPolls,
    footprint: Footprint,
    /// What a probe looks for, or a test's requests.
    probed: (c_int, c_int, u64),
    requests: ShortArray,
}

#[inline(always)]
fn probed(args: Arguments<'_>) -> (c_int, c_int, u64) {
    (args.int(Role::Source), args.int(Role::Tag), args.key_word(Role::Comm))
}

#[inline(always)]
fn has_requests(args: Arguments<'_>) -> bool {
    args.has(Role::Requests) || args.has(Role::Request)
}

impl Run {
    #[inline(always)]
    fn goes_on_with(&self, args: Arguments<'_>) -> bool {
        let is_same = if has_requests(args) {
            let (saved, given) = (self.requests.get().unwrap_or_default(), args.requests());
            saved.len() == given.len()
                && saved.iter().enumerate().all(|(at, &handle)| given.handle(at) == handle)
        } else {
            self.probed == probed(args)
        };
        is_same && self.footprint.fits(args.raw.caller())
    }
}

/// Whether a call that has succeeded is a poll that says it has found nothing.
#[inline(always)]
pub(super) fn found_nothing(row: &Row, args: Arguments<'_>) -> bool {
    // The count of the "some" forms stands in for a flag. It is negative if no request was active.
    let flag = if args.has(Role::Ended) { Role::Ended } else { Role::Flag };
    row.polls() && args.int_at(flag).is_none_or(|flag| flag == 0)
}

/// Forwards and counts a poll that goes on with a run, and gives its code. It does nothing for any other.
#[inline(always)]
pub fn poll_untimed(thread: &Thread, row: &'static Row, call: RawCall<'_>) -> Option<c_int> {
    let (number, level) = (row.run()?, &thread.outermost);
    let own = &mut *level.state.try_borrow_mut().ok()?;
    let way = Way { thread, level, row, args: call.on(thread.abi) };
    match &own.runs[number] {
        Some(run) if run.untimed.allow_one(number) && run.goes_on_with(way.args) => run.untimed.enter(),
        _ => return None,
    }
    Some(way.args.with_statuses(
        #[inline(always)]
        || {
            let code = call.forward();
            match &own.runs[number] {
                Some(run) if code | level.disturbance.get() == 0 && found_nothing(row, way.args) => {
                    run.untimed.count();
                    run.untimed.leave();
                }
                _ => end_run(thread, row, call, own, code),
            }
            code
        },
    ))
}

/// Records an untimed poll that has found something, or returned an error.
#[cold]
#[inline(never)]
fn end_run(thread: &Thread, row: &'static Row, call: RawCall<'_>, own: &mut LevelState, code: c_int) {
    let (way, end) = (Way { thread, level: &thread.outermost, row, args: call.on(thread.abi) }, thread.now());
    if let Some(start) = contained(|| interrupt(way, own, end)).flatten() {
        way.catch_up(own, Returned { code, start, end });
    }
}

/// If an untimed poll is in progress, ends its run at `end` and gives that poll's start.
pub(super) fn interrupt(way: Way<'_>, own: &mut LevelState, end: Ticks) -> Option<Ticks> {
    let number = way.row.run()?;
    let run = own.runs[number].take_if(|run| run.untimed.is_entered())?;
    run.untimed.leave();
    own.awaited = run.requests;
    Some(way.thread.state.borrow_mut().producer.end_run(number, end))
}

/// Ends a timed poll that has found nothing.
#[inline(never)]
pub(super) fn fold(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState, end: Ticks) {
    let (plan, ticket, args) = (own.plans.current(), own.ticket, way.args);
    if plan.treatment.is_hidden || !state.features.allow_untimed_polls() {
        let outcome = Outcome {
            template: &mut plan.template,
            variant: &[],
            is_failed_poll: true,
            treatment: &plan.treatment,
        };
        state.features.commit(outcome, ticket, end, &mut state.producer, &mut state.handles);
        return;
    }
    let can_repeat = way.level.depth == 0 && (!has_requests(args) || own.awaited.get().is_some());
    let close = way.thread.recorder.microsecond * CLOSE_MICROSECONDS;
    let pacing = way.row.run().filter(|_| can_repeat).map(|run| Pacing { run, close });
    let untimed = state.producer.fold(ticket, plan.template.head(), end, pacing);
    // Whatever the run was before, it has ended: its count may be another site's by now.
    if let Some(Pacing { run, .. }) = pacing {
        own.runs[run] = untimed.filter(|_| plan.footprint.fits(args.raw.caller())).map(|untimed| Run {
            untimed,
            footprint: plan.footprint.clone(),
            probed: probed(args),
            requests: own.awaited.clone(),
        });
    }
}
