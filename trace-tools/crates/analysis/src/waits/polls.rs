//! Loops of failed polls, and whether a rank spins, sleeps or works between the polls.
//!
//! The trace has no event for a sleep. But each one is a voluntary context switch and takes no
//! processor time, and the trace has a rank's totals of both.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use trace_base::order::Order;
use trace_base::units;
use trace_format::{Event, Function, Nanos, ThreadId};
use trace_load::Rank;
use trace_replay::Walk;
use trace_replay::idle_polls::Tolerance;

use super::CallSite;
use super::stretches::site_of;
use crate::processors;

/// A fold of failed polls is truncated only if it looked for more requests than this.
const ALWAYS_LISTED: usize = 16;

/// The failed polls of one thread since its last other call.
#[derive(Clone, Debug)]
pub(super) struct Polls {
    pub thread: ThreadId,
    /// The first of them, which names the loop.
    pub first: CallSite,
    pub span: Range<Nanos>,
    pub time: Nanos,
    calls: u64,
    /// How often the loop went round, which may take several polls.
    rounds: u64,
    /// Whether the thread only spun or slept up to its next call.
    pub idle: bool,
}

impl Polls {
    /// Adds a fold of failed polls to its thread's loop.
    #[inline(never)]
    pub fn add(open: &mut Vec<Self>, fold: &Event<'_>) {
        use Function as F;
        let &Event { thread, start, end, time, calls, .. } = fold;
        let first = site_of(fold);
        let takes_many = matches!(first.0, F::Testall | F::Testany | F::Testsome)
            || matches!(
                first.0,
                F::Request_get_status_all | F::Request_get_status_any | F::Request_get_status_some
            );
        let fewest_polled = if fold.shape.truncated { ALWAYS_LISTED + 1 } else { 1 };
        let polled = fold.shape.actions.len().max(fewest_polled);
        let rounds = if takes_many { calls } else { calls.div_ceil(polled as u64) };
        let Some(polls) = open.iter_mut().find(|polls| polls.thread == thread) else {
            return open.push(Self { thread, first, span: start..end, time, calls, rounds, idle: false });
        };
        polls.span.end = polls.span.end.max(end);
        (polls.time, polls.calls) = (polls.time + time, polls.calls.saturating_add(calls));
        if polls.first == first {
            polls.rounds = polls.rounds.saturating_add(rounds);
        }
    }

    /// The time outside the polls, up to `end`.
    fn between(&self, end: Nanos) -> Nanos {
        end - self.span.start - self.time
    }
}

/// A loop that goes on to another call was not waiting for what it polled.
fn ends_in_success(next: Option<Function>) -> bool {
    next.is_none_or(is_poll)
}

/// Tells which of a rank's loops do nothing but wait.
pub struct Idling<'a> {
    rank: &'a Rank,
    /// How many times longer the rank took for losing its core.
    slowdown: f64,
    /// The loops that sleep. Finding them takes a pass over the rank, which most never need.
    sleepers: OnceCell<Vec<CallSite>>,
}

impl<'a> Idling<'a> {
    /// For one rank.
    pub fn new(rank: &'a Rank) -> Self {
        Self { rank, slowdown: processors::slowdown(rank), sleepers: OnceCell::new() }
    }

    /// Whether a loop was idle up to `end`, where a call of `next` begins or else the trace ends.
    #[inline(never)]
    pub(super) fn judge(&self, polls: &Polls, end: Nanos, next: Option<Function>) -> bool {
        ends_in_success(next) && self.spins(polls, end) || self.sleeps(polls.first, next)
    }

    /// Whether a loop that begins with a poll at `first` sleeps until it succeeds in a call of `next`.
    pub fn sleeps(&self, first: CallSite, next: Option<Function>) -> bool {
        ends_in_success(next) && self.sleepers.get_or_init(|| self.find_sleepers()).contains(&first)
    }

    fn spins(&self, polls: &Polls, end: Nanos) -> bool {
        Tolerance::Waiting.spins(polls.calls, polls.time, polls.between(end), self.slowdown)
    }

    /// The rounds, and the time between the polls, of the loops that do not spin.
    fn slow_loops(&self) -> BTreeMap<CallSite, (u64, Nanos)> {
        let mut loops = BTreeMap::<CallSite, (u64, Nanos)>::new();
        let mut close = |polls: Polls, end: Nanos| {
            if !self.spins(&polls, end) {
                let (rounds, time) = loops.entry(polls.first).or_default();
                (*rounds, *time) = (rounds.saturating_add(polls.rounds), *time + polls.between(end));
            }
        };
        let (mut walk, mut open) = (Walk::new(self.rank), Vec::new());
        while let Some(step) = walk.step() {
            let event = &step.event;
            if !step.enters || !event.shape.function.is_mpi() {
                continue;
            }
            if event.shape.failed_poll {
                Polls::add(&mut open, event);
            } else if let Some(at) = open.iter().position(|polls| polls.thread == event.thread) {
                close(open.swap_remove(at), event.start);
            }
        }
        open.into_iter().for_each(|polls| close(polls, self.rank.run_time().end));
        loops
    }

    /// The loops for which the rank has slept both often and long enough. No sleep serves two loops,
    /// and the loop with most rounds is asked first, as it is the least likely to fit by chance.
    fn find_sleepers(&self) -> Vec<CallSite> {
        let (usage, measured) = (&self.rank.trace.state.usage, processors::measured(self.rank));
        if usage.voluntary_switches == 0 || measured == Nanos(0) {
            return Vec::new();
        }
        let known = units::share(measured.0, self.rank.duration().0);
        let mut sleeps = usage.voluntary_switches as f64 / known;
        let mut asleep = (measured - usage.cpu).0 as f64 / known;
        let mut loops = Vec::from_iter(self.slow_loops());
        loops.order_by_key(|&(_, (rounds, _))| Reverse(rounds));
        let mut sleepers = Vec::new();
        for (site, (rounds, between)) in loops {
            let (rounds, between) = (rounds as f64, between.0 as f64);
            // Falling asleep and waking take processor time, which is much of a short sleep.
            if sleeps >= rounds * 0.75 && asleep >= between * 0.6 {
                (sleeps, asleep) = (sleeps - rounds, asleep - between);
                sleepers.push(site);
            }
        }
        sleepers
    }
}

fn is_poll(function: Function) -> bool {
    let name = function.name();
    ["MPI_Test", "MPI_Request_get_status"].iter().any(|family| name.starts_with(family))
        || matches!(function, Function::Iprobe | Function::Improbe | Function::Win_test | Function::Parrived)
}
