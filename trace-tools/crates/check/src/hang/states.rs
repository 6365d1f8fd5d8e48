//! What each rank is doing, and the ranks that are doing the same.

use std::collections::BTreeMap;

use serde::Serialize;
use trace_base::order::Order;
use trace_base::units::RankSet;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::symbols;

use super::scene::Scene;
use super::waits::{SECOND, cpu};
use super::whereabouts::Whereabouts;
use crate::Call;
use crate::call_ref::CallRef;
use crate::collector::Collector;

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
    #[serde(skip)]
    pub call: Option<Call>,
    /// The path of the call that it is in. Outside MPI that is its stack, or if that is not known the last call's path.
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
    /// The functions on the lowest one's stack if it is outside MPI, outermost first.
    pub stack: Vec<String>,
}

/// What the rank at a position is doing, the call that it is in or its last, and for how long.
pub(super) fn doing(scene: &Scene<'_>, at: usize) -> (Doing, Option<CallRef>, Nanos) {
    let (rank, ledger, waits, now) =
        (&scene.run.ranks[at], &scene.ledgers[at], &scene.waits[at], scene.nows[at]);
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

/// One rank of a group, by its position in the run.
struct Member<'a> {
    at: usize,
    call: Option<CallRef>,
    outside: Option<Whereabouts<'a>>,
    time: Nanos,
}

pub(crate) fn groups(scene: &Scene<'_>, found: &mut Collector<'_>) -> Vec<RankGroup> {
    let mut alike = BTreeMap::<_, Vec<Member<'_>>>::new();
    for (at, rank) in scene.run.ranks.iter().enumerate() {
        let (state, call, time) = doing(scene, at);
        let inside = !scene.waits[at].is_empty();
        let call = call.filter(|_| state != Doing::Moving || inside);
        let place = call.as_ref().map(|call| found.place(call));
        let outside = scene.whereabouts(at).into_iter().next();
        let outside = outside.filter(|place| place.backtrace.is_some() && state != Doing::Finished);
        let functions =
            outside.map(|place| Vec::from_iter(scene.run.path(rank, place.call.site).functions("")));
        alike.entry((state, inside, place, functions)).or_default().push(Member { at, call, outside, time });
    }
    let mut groups: Vec<_> =
        alike.iter().map(|(&(state, inside, ..), members)| group(scene, state, inside, members)).collect();
    groups.order_by_key(|group| (group.state, group.inside, group.ranks.len(), group.ranks.ranges()[0]));
    groups
}

fn group(scene: &Scene<'_>, state: Doing, inside: bool, members: &[Member<'_>]) -> RankGroup {
    let Scene { run, nows, ledgers, .. } = scene;
    let Member { at, call, outside, .. } = members[0];
    let lowest = &run.ranks[at];
    let stack = match outside {
        Some(place) => run
            .path(lowest, place.call.site)
            .functions("")
            .map(String::from)
            .chain(place.callee(run))
            .collect(),
        None if inside || call.is_none() => Vec::new(),
        None => scene.last_sample(at),
    };
    let ranks: RankSet = members.iter().map(|member| run.ranks[member.at].id()).collect();
    let running =
        || members.iter().map(|member| member.at).filter(|&at| run.ranks[at].trace.ending == Ending::Running);
    let shares: Vec<f64> = running().filter_map(|at| cpu(&run.ranks[at])).collect();
    let quiet = |&Member { at, time, .. }: &Member<'_>| time.min(nows[at] - ledgers[at].last_return);
    RankGroup {
        state,
        call: call.map(|call| call.describe(run, ranks.clone())),
        path: outside.map(|place| place.call).or(call).map(|call| run.call(lowest, call.function, call.site)),
        inside,
        for_ns: members.iter().map(|member| member.time).max().unwrap_or_default(),
        quiet_ns: members.iter().map(quiet).min().unwrap_or_default(),
        host: lowest.trace.header.host.clone(),
        pid: lowest.trace.header.process.pid,
        cpu: (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64),
        // The sum of no floating-point numbers is -0, which would print as such.
        calls_per_second: running().fold(0.0, |sum, at| sum + ledgers[at].rates.0),
        bytes_per_second: running().fold(0.0, |sum, at| sum + ledgers[at].rates.1),
        stack,
        ranks,
    }
}
