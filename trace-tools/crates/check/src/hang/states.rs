//! What each rank is doing, and the ranks that are doing the same.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;
use trace_analysis::samples;
use trace_base::units::RankSet;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::{Rank, Run, symbols};

use super::Scene;
use super::ledger::{Ledger, Polls};
use crate::Call;
use crate::call_ref::CallRef;
use crate::collector::Collector;

pub(super) const SECOND: Nanos = Nanos(1_000_000_000);

/// What a rank is doing, or was when it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doing {
    /// It was killed, or crashed.
    Dead,
    /// It called `MPI_Abort`.
    Aborted,
    /// It left without `MPI_Finalize`.
    Exited,
    /// It is outside MPI, and uses the processor.
    Computing,
    /// It is outside MPI, and does not: it sleeps, or waits for a file, a lock or a device.
    Idle,
    /// It has been in one call for a second or more.
    Blocked,
    /// It does nothing but poll in vain.
    Polling,
    /// It has begun or ended a call within the last second.
    Moving,
    /// The trace does not say.
    Unknown,
    /// It finished MPI.
    Finished,
}

impl Doing {
    /// Whether it waits in MPI.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Blocked | Self::Polling)
    }
}

/// Ranks that are doing the same at the same place.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RankGroup {
    /// Who.
    pub ranks: RankSet,
    /// What.
    pub state: Doing,
    /// The call that the lowest is in, or its last.
    pub call: Option<Call>,
    /// That call's path.
    #[serde(flatten, serialize_with = "symbols::Call::serialize_path")]
    pub path: Option<symbols::Call>,
    /// Whether they are in that call, or polling with it.
    pub inside: bool,
    /// For how long the one that has been so longest has been so.
    pub for_ns: Nanos,
    /// For how long none of them has begun to wait or returned from a call.
    pub quiet_ns: Nanos,
    /// The host of the lowest.
    pub host: String,
    /// Its process id.
    pub pid: u32,
    /// The share of a processor that they have lately used, on average.
    pub cpu: Option<f64>,
    /// Their calls per second, lately and all together, without failed polls.
    pub calls_per_second: f64,
    /// Their bytes sent per second, likewise.
    pub bytes_per_second: f64,
    /// The lowest one's last sampled stack since it left MPI, outermost first.
    pub stack: Vec<String>,
}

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

fn cpu(rank: &Rank) -> Option<f64> {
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
    let (span, calls) =
        (busiest.call.end - busiest.call.start, polls.iter().map(|polls| polls.calls).sum::<u64>());
    let (share, inside) =
        (cpu(rank).unwrap_or(1.0).min(1.0), polls.iter().map(|polls| polls.time).sum::<Nanos>());
    // Time off the processor falls inside and outside the polls alike.
    let work = share * (span - inside).0 as f64 / calls as f64;
    let waits = work < 2e3 || inside * 2 > span || share < 0.2 && work < 2e5;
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
    let RankTrace { header, state, threads, .. } = &rank.trace;
    let is_a_known_one_free = waits.len() < threads.len();
    if !header.thread_multiple {
        // No other thread may call MPI while one is inside it.
        return is_a_known_one_free && waits.iter().all(|wait| wait.polling);
    }
    let counted_at = rank.timebase.time(header.clock.ticks(state.clock));
    let is_count_stale = waits.iter().any(|wait| wait.since > counted_at);
    let further = state.usage.threads.saturating_sub(state.usage.threads_at_start) as usize;
    is_a_known_one_free || is_count_stale || further >= threads.len()
}

pub(super) fn doing(
    rank: &Rank,
    ledger: &Ledger,
    waits: &[Wait],
    now: Nanos,
) -> (Doing, Option<CallRef>, Nanos) {
    let wait = waits.iter().min_by_key(|wait| wait.since);
    let call = wait.map(|wait| wait.call).or(ledger.last);
    let since = wait.map(|wait| wait.since).or(call.map(|call| call.end)).unwrap_or(rank.run_time().start);
    let polls = ledger.polls.iter().any(|polls| polls.call.end + SECOND > now);
    let doing = match (&rank.trace.ending, wait) {
        (Ending::Finished, _) => return (Doing::Finished, None, Nanos(0)),
        (Ending::Died, _) => Doing::Dead,
        (Ending::Aborted, _) => Doing::Aborted,
        (Ending::Exited, _) => Doing::Exited,
        (Ending::Stopped(_), _) => Doing::Unknown,
        (_, None) if !rank.trace.definitions.recording.is_on(rank.trace.last_heard) => Doing::Unknown,
        _ if now - since < SECOND && !(polls && ledger.rates.0 == 0.0) => {
            return (Doing::Moving, call, now - since);
        }
        (_, Some(wait)) => {
            if wait.polling {
                Doing::Polling
            } else {
                Doing::Blocked
            }
        }
        (_, None) if cpu(rank).is_some_and(|share| share < 0.01) => Doing::Idle,
        (_, None) => Doing::Computing,
    };
    (doing, call, now - since)
}

fn last_stack(run: &Run, rank: &Rank, since: Nanos) -> Vec<String> {
    let mut stack = Vec::new();
    samples::for_each(run, rank, since.max(rank.last_heard() - SECOND * 15)..Nanos(u64::MAX), |sample| {
        stack = sample.path.iter().map(ToString::to_string).collect();
    });
    stack
}

/// One rank of a group, by its position in the run.
struct Member {
    at: usize,
    call: Option<CallRef>,
    time: Nanos,
}

pub(super) fn groups(scene: &Scene<'_>, found: &mut Collector<'_>) -> Vec<RankGroup> {
    let mut alike = BTreeMap::<_, Vec<Member>>::new();
    for (at, rank) in scene.run.ranks.iter().enumerate() {
        let (state, call, time) = doing(rank, &scene.ledgers[at], &scene.waits[at], scene.nows[at]);
        let inside = !scene.waits[at].is_empty();
        let call = call.filter(|_| state != Doing::Moving || inside);
        let place = call.as_ref().map(|call| found.place(call));
        alike.entry((state, inside, place)).or_default().push(Member { at, call, time });
    }
    let mut groups: Vec<_> =
        alike.iter().map(|(&(state, inside, _), members)| group(scene, state, inside, members)).collect();
    groups.sort_by_key(|group| (group.state, group.inside, group.ranks.len(), group.ranks.ranges()[0]));
    groups
}

fn group(scene: &Scene<'_>, state: Doing, inside: bool, members: &[Member]) -> RankGroup {
    let Scene { run, nows, ledgers, .. } = scene;
    let (lowest, call) = (&run.ranks[members[0].at], members[0].call);
    let ranks: RankSet = members.iter().map(|member| run.ranks[member.at].id()).collect();
    let running =
        || members.iter().map(|member| member.at).filter(|&at| run.ranks[at].trace.ending == Ending::Running);
    let shares: Vec<f64> = running().filter_map(|at| cpu(&run.ranks[at])).collect();
    let quiet = |&Member { at, time, .. }: &Member| time.min(nows[at] - ledgers[at].last_return);
    RankGroup {
        state,
        call: call.map(|call| call.describe(run, ranks.clone())),
        path: call.map(|call| run.call(lowest, call.function, call.site)),
        inside,
        for_ns: members.iter().map(|member| member.time).max().unwrap_or_default(),
        quiet_ns: members.iter().map(quiet).min().unwrap_or_default(),
        host: lowest.trace.header.host.clone(),
        pid: lowest.trace.header.process.pid,
        cpu: (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64),
        // The sum of no floating-point numbers is -0, which would print as such.
        calls_per_second: running().fold(0.0, |sum, at| sum + ledgers[at].rates.0),
        bytes_per_second: running().fold(0.0, |sum, at| sum + ledgers[at].rates.1),
        stack: call.filter(|_| !inside).map_or(Vec::new(), |call| last_stack(run, lowest, call.end)),
        ranks,
    }
}
