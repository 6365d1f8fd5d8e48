//! Follows `MPITRACE_SCHEDULE`. This is the only code that alters a call.
//!
//! A schedule counts as an [option](crate::options), so it takes every call off the fast path, and
//! without one none of this runs. The trace still shows a wildcard as the program wrote it, so that
//! `explore` can work out what else it could have matched.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use trace_format::schedule::{Class, Schedule, Series, Wildcard};
use trace_format::*;

use crate::abi::Arg;
use crate::intercept::Call;
use crate::intercept::export::{Export, Row};
use crate::warn::say;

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
#[derive(Clone, Copy, Default)]
pub struct Steered {
    wildcard: Option<Wildcard>,
    /// The function to call in place of the program's.
    pub substitute: Option<&'static Export>,
}

fn steering() -> Option<MutexGuard<'static, Steering>> {
    Some(STEERING.get()?.lock().unwrap_or_else(PoisonError::into_inner))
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

/// Alters a call that has been described, and with it the `actions` that will be recorded.
pub fn alter(call: &mut Call, actions: &mut [Action]) -> Steered {
    let mut steered = Steered::default();
    let Some(mut steering) = steering() else { return steered };
    if steering.schedule.synchronous {
        steered.substitute = synchronous(call.function);
    }
    for action in actions {
        match action {
            Action::Send(send) if steered.substitute.is_some() => send.mode = Mode::Synchronous,
            Action::Receive(Transfer { message: asked, .. }) | Action::Probe(asked)
                if asked.peer == Peer::Any =>
            {
                steered.wildcard = steering.fix_source(call, asked);
            }
            _ => {}
        }
    }
    steered
}

/// Puts the wildcard back once MPI has returned, since a wrapper may read its arguments again.
pub fn returned(call: &mut Call, steered: Steered) {
    if steered.wildcard.is_some() {
        call.args[source_argument(call.function)] = Arg(call.abi.constants.any_source as usize);
    }
}

/// Notes how a call turned out, from its final `actions`.
pub fn concluded(call: &mut Call, steered: Steered, actions: &[Action]) {
    let Some(mut steering) = steering() else { return };
    let (thread, next) = (call.producer().thread(), call.producer().next_request());
    for action in actions {
        if let Action::Request(news) = action
            && news.verb.ends()
            && let ended @ Some(_) = news.request.resolve(thread, next)
        {
            steering.held.retain(|_, (_, request)| *request != ended);
        }
    }
    let Some(wildcard) = steered.wildcard else { return };
    let asks = |action: &Action| matches!(action, Action::Receive(_) | Action::Probe(_));
    if call.failed_poll || !actions.iter().any(asks) {
        // Neither a poll in vain nor a refused call has a turn.
        steering.counts.entry(wildcard.series).and_modify(|count| *count -= 1);
        return;
    }
    steering.schedule.matches.remove(&wildcard);
    let goes_on =
        matches!(call.function.base(), Function::Irecv | Function::Isendrecv | Function::Isendrecv_replace);
    match steering.held.get_mut(&wildcard) {
        Some((_, request)) if goes_on => {
            // The receive is the last request that the call starts.
            *request = Some(RequestId { thread, number: next + u64::from(call.started.count) - 1 });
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
    /// Numbers a wildcard, and gives it the source that the schedule has for it, if any.
    fn fix_source(&mut self, call: &mut Call, asked: &Message) -> Option<Wildcard> {
        let series = Series { class: Class::of(call.function)?, comm: asked.comm, tag: asked.tag };
        let count = self.counts.entry(series).or_default();
        *count += 1;
        let wildcard = Wildcard { rank: self.rank, series, number: *count };
        match self.schedule.matches.get(&wildcard).copied() {
            Some(from) if from.0 < call.comm.peers => {
                call.args[source_argument(call.function)] = Arg(from.0 as usize);
                self.held.insert(wildcard, (from, None));
            }
            Some(from) => {
                self.schedule.matches.remove(&wildcard);
                say(format!(
                    "the schedule does not fit: `{wildcard}` is to match rank {from}, which its \
                     communicator does not have. It stays a wildcard"
                ));
            }
            None => {}
        }
        Some(wildcard)
    }
}

/// Where a function that has a [`Class`] takes its source.
fn source_argument(function: Function) -> usize {
    match function.base() {
        Function::Recv | Function::Irecv => 3,
        Function::Sendrecv | Function::Isendrecv => 8,
        Function::Sendrecv_replace | Function::Isendrecv_replace => 5,
        _probes => 0,
    }
}

/// The synchronous form of a standard send, which takes the same arguments.
fn synchronous(function: Function) -> Option<&'static Export> {
    const fn form(of: Function, name: &'static str) -> Export {
        Export::new(name, Row { function: of, describe: |_| () })
    }
    static FORMS: [Export; 6] = [
        form(Function::Send, "PMPI_Ssend\0"),
        form(Function::Isend, "PMPI_Issend\0"),
        form(Function::Send_init, "PMPI_Ssend_init\0"),
        form(Function::Send.large(), "PMPI_Ssend_c\0"),
        form(Function::Isend.large(), "PMPI_Issend_c\0"),
        form(Function::Send_init.large(), "PMPI_Ssend_init_c\0"),
    ];
    FORMS.iter().find(|form| form.row.function == function)
}
