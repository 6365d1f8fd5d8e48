//! Which threads of a rank wait in MPI at the end of its trace, and for what.

use std::time::SystemTime;

use trace_format::file::Ending;
use trace_format::*;
use trace_load::{Rank, Run};
use trace_replay::idle_polls::Tolerance;

use super::ledger::{Ledger, Polls};
use crate::call_ref::CallRef;

pub(super) const SECOND: Nanos = Nanos(1_000_000_000);
/// A loop sleeps between its polls if it has less than this share of a processor, and uses less than this for each.
const SLEEPER_SHARE: f64 = 0.2;
const SLEEPER_WORK: Nanos = Nanos(200_000);

/// The latest time for which the trace says what a rank is doing. A running rank whose rings are in
/// view shows each call at once, so its last word holds until the trace was opened.
pub(super) fn now(rank: &Rank, opened: Option<SystemTime>) -> Nanos {
    let RankTrace { state, header, ending, tail_unknown, .. } = &rank.trace;
    let opened = opened.filter(|_| *ending == Ending::Running && !tail_unknown);
    let opened = opened.and_then(|opened| opened.duration_since(SystemTime::UNIX_EPOCH).ok());
    let since = opened.map_or(Nanos(0), |opened| Nanos(opened.as_nanos() as u64) - state.clock.realtime);
    rank.last_heard().max(rank.timebase.time(header.clock.ticks(state.clock)) + since)
}

/// Whether some rank may have been waiting in MPI for so long. It reads no events.
pub fn may_have_waited(run: &Run, opened: SystemTime, time: Nanos) -> bool {
    run.ranks.iter().any(|rank| {
        let polls = rank.trace.threads.iter().any(|thread| thread.open_folds > 0);
        let last_block = rank.trace.blocks.last().map(|block| rank.timebase.time(block.summary.start));
        let mut starts = rank.open_calls().map(|call| call.start).chain(last_block.filter(|_| polls));
        starts.any(|start| now(rank, Some(opened)) - start >= time)
    })
}

pub(super) fn cpu(rank: &Rank) -> Option<f64> {
    let usage = rank.trace.state.usage;
    (usage.recent > Nanos(0)).then(|| usage.recent_cpu.0 as f64 / usage.recent.0 as f64)
}

/// A thread that waits in MPI.
pub(super) struct Wait {
    pub call: CallRef,
    pub since: Nanos,
    pub polling: bool,
    /// It goes on once any of these does: whether each needs all its operations, and those.
    pub ways: Vec<(bool, Vec<CallRef>)>,
}

fn needs_all(function: Function) -> bool {
    use Function as F;
    !matches!(
        function,
        F::Waitany | F::Waitsome | F::Testany | F::Testsome | F::Test | F::Iprobe | F::Improbe
    ) && !matches!(function, F::Request_get_status | F::Request_get_status_any | F::Request_get_status_some)
}

/// The loop of failed polls that a thread is in, unless it has left it or works between the polls.
fn polling(rank: &Rank, ledger: &Ledger, thread: ThreadId, now: Nanos) -> Option<Wait> {
    let recent = |polls: &&Polls| polls.call.thread == thread && polls.call.end + SECOND > now;
    let polls: Vec<&Polls> = ledger.polls.iter().filter(recent).collect();
    let busiest = polls.iter().max_by_key(|polls| polls.calls)?;
    let calls: u64 = polls.iter().map(|polls| polls.calls).sum();
    let inside: Nanos = polls.iter().map(|polls| polls.time).sum();
    let between = busiest.call.end - busiest.call.start - inside;
    // Time off the processor falls inside and outside the polls alike.
    let on_processor = cpu(rank).unwrap_or(1.0).min(1.0);
    let work_per_poll = on_processor * between.0 as f64 / calls as f64;
    let sleeps = on_processor < SLEEPER_SHARE && work_per_poll < SLEEPER_WORK.0 as f64;
    let waits = sleeps || Tolerance::Deadlock.spins(calls, inside, between, on_processor.recip());
    let ways = polls.iter().map(|polls| (needs_all(polls.call.function), polls.wanted.clone())).collect();
    (waits && busiest.calls > 1).then_some(Wait {
        call: busiest.call,
        since: busiest.call.start,
        polling: true,
        ways,
    })
}

/// The waits of those of a rank's threads that are in MPI.
pub(super) fn waits(rank: &Rank, ledger: &Ledger, now: Nanos) -> Vec<Wait> {
    let wait = |state: &file::ThreadState| {
        let inside = state.open_events(rank.timebase, rank.trace.last_heard).last();
        let is_poll = |event: &Event<'_>| {
            ledger.polls.iter().any(|polls| {
                polls.call.site == event.shape.site && polls.call.function == event.shape.function
            })
        };
        match inside.filter(|event| !is_poll(event)) {
            Some(event) => Some(Wait {
                call: CallRef::of(rank, &event, event.shape.actions.first()),
                since: event.start,
                polling: false,
                ways: vec![(needs_all(event.shape.function), ledger.wanted(rank, &event))],
            }),
            None => polling(rank, ledger, state.thread, now),
        }
    };
    rank.trace.threads.iter().filter_map(wait).collect()
}

/// Whether a thread other than the waiting ones may yet call MPI.
pub(super) fn has_free_thread(rank: &Rank, waits: &[Wait]) -> bool {
    let (RankTrace { header, state, .. }, callers) = (&rank.trace, rank.living_callers());
    let is_a_known_one_free = waits.len() < callers;
    if !header.thread_multiple {
        // No other thread may call MPI while one is inside it.
        return is_a_known_one_free && waits.iter().all(|wait| wait.polling);
    }
    let counted_at = rank.timebase.time(header.clock.ticks(state.clock));
    let is_count_stale = waits.iter().any(|wait| wait.since > counted_at);
    let further = state.usage.threads.saturating_sub(state.usage.threads_at_start) as usize;
    is_a_known_one_free || is_count_stale || further >= callers
}
