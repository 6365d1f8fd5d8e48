//! Follows `MPITRACE_SCHEDULE`. This is the only code that alters a call.
//!
//! The trace still shows a wildcard as the program wrote it, so that `explore` can work out what else it
//! could have matched.

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rustc_hash::FxHashMap;
use trace_format::model::schedule::{Class, Schedule, Series, Wildcard};
use trace_format::*;

use crate::abi::Arguments;
use crate::sys::lock;
use crate::sys::messages::say;

static STEERING: OnceLock<Mutex<Steering>> = OnceLock::new();

struct Steering {
    rank: WorldRank,
    /// This rank's part of the schedule, less the wildcards that are dealt with.
    schedule: Schedule,
    /// How many wildcards of each series have had their turn.
    counts: FxHashMap<Series, u64>,
    /// The wildcards that wait for a prescribed sender, each with its request if it has one.
    held: FxHashMap<Wildcard, (CommRank, Option<RequestId>)>,
}

/// What was done to one call.
#[derive(Default)]
pub struct Steered {
    pub wildcard: Option<Wildcard>,
    pub is_synchronous: bool,
}

fn steering() -> Option<MutexGuard<'static, Steering>> {
    STEERING.get().map(lock)
}

/// Whether a schedule is being followed.
pub fn is_on() -> bool {
    STEERING.get().is_some()
}

/// Begins to follow a schedule, unless it is for another job.
pub fn start(schedule: &Schedule, rank: WorldRank, world_size: u32) {
    let highest = schedule.matches.keys().map(|wildcard| wildcard.rank.0 + 1).max().unwrap_or(0);
    if schedule.ranks != 0 && schedule.ranks != world_size || highest > world_size {
        if rank == WorldRank(0) {
            let ranks = schedule.ranks.max(highest);
            say(format!(
                "the schedule does not fit: it is for {ranks} ranks, and this job has {world_size}. \
                 The job goes on without it"
            ));
        }
        return;
    }
    let mut schedule = schedule.clone();
    schedule.matches.retain(|wildcard, _| wildcard.rank == rank);
    let steering = Steering { rank, schedule, counts: FxHashMap::default(), held: FxHashMap::default() };
    _ = STEERING.set(Mutex::new(steering));
}

/// Alters a call that has been described, and with it the `actions` that will be recorded. Its
/// communicator has so many `peers`.
pub fn alter(args: Arguments<'_>, function: Function, peers: u32, actions: &mut [Action]) -> Steered {
    let mut steered = Steered::default();
    let Some(mut steering) = steering() else { return steered };
    steered.is_synchronous = steering.schedule.synchronous && args.make_synchronous();
    for action in actions {
        match action {
            Action::Send(send) if steered.is_synchronous => send.mode = Mode::Synchronous,
            Action::Receive(Transfer { message: asked, .. }) | Action::Probe(asked)
                if asked.peer == Peer::Any =>
            {
                steered.wildcard = Class::of(function).map(|class| steering.next_wildcard(class, asked));
                let source = steered.wildcard.and_then(|wildcard| steering.source_for(wildcard, peers));
                source.inspect(|source| args.set_source(source.0 as i32));
            }
            _ => {}
        }
    }
    steered
}

/// Notes how a call with this `wildcard` turned out, from its final `actions`. `next` is its first request.
pub fn concluded(wildcard: Option<Wildcard>, actions: &[Action], is_failed_poll: bool, next: RequestId) {
    let Some(mut steering) = steering() else { return };
    for action in actions {
        if let Action::Request(news) = action
            && news.verb.ends()
            && let ended @ Some(_) = news.request.resolve(next.thread, next.number)
        {
            steering.held.retain(|_, (_, request)| *request != ended);
        }
    }
    let Some(wildcard) = wildcard else { return };
    let asks = |action: &Action| matches!(action, Action::Receive(_) | Action::Probe(_));
    if is_failed_poll || !actions.iter().any(asks) {
        // Neither a poll in vain nor a refused call has a turn.
        steering.counts.entry(wildcard.series).and_modify(|count| *count -= 1);
        return;
    }
    steering.schedule.matches.remove(&wildcard);
    let goes_on =
        |action: &Action| matches!(action, Action::Receive(it) if it.pending && it.mode != Mode::Matched);
    match steering.held.get_mut(&wildcard) {
        Some((_, request)) if actions.iter().any(goes_on) => {
            // The receive is the last request that the call starts.
            let started = actions.iter().filter_map(Action::started).count() as u64;
            *request = Some(RequestId { number: next.number + started - 1, ..next });
        }
        _ => _ = steering.held.remove(&wildcard),
    }
}

/// Says so if the schedule names wildcards that the rank has not come to.
pub fn finalizing() {
    let Some(steering) = steering() else { return };
    if let Some((wildcard, _)) = steering.schedule.matches.first_key_value() {
        say(format!("the schedule does not fit: the program ended without `{wildcard}`"));
    }
}

/// A wildcard and the sender that it is kept for, if the rank has `waited` for too long with one.
pub fn overdue(waited: Duration) -> Option<(Wildcard, CommRank)> {
    let steering = steering()?;
    let patience = Duration::from_secs(steering.schedule.patience);
    let first = steering.held.iter().map(|(&wildcard, &(from, _))| (wildcard, from)).min();
    first.filter(|_| !patience.is_zero() && waited >= patience)
}

impl Steering {
    fn next_wildcard(&mut self, class: Class, asked: &Message) -> Wildcard {
        let series = Series { class, comm: asked.comm, tag: asked.tag };
        let count = self.counts.entry(series).or_default();
        *count += 1;
        Wildcard { rank: self.rank, series, number: *count }
    }

    /// The source that the schedule has for a wildcard among so many `peers`, if any.
    fn source_for(&mut self, wildcard: Wildcard, peers: u32) -> Option<CommRank> {
        let from = *self.schedule.matches.get(&wildcard)?;
        if from.0 >= peers {
            self.schedule.matches.remove(&wildcard);
            say(format!(
                "the schedule does not fit: `{wildcard}` is to match rank {from}, which its \
                 communicator does not have. It stays a wildcard"
            ));
            return None;
        }
        self.held.insert(wildcard, (from, None));
        Some(from)
    }
}
