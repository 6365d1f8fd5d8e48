//! Errors of one-sided communication (MPI 4.1, chapter 12).
//!
//! A run that has windows gets a replay of its own, by the `client`. In it each `origin` follows its `epochs`, sees
//! whether its accesses `fit`, and writes a `log` of them with the `order` that the replay gives. One worker then
//! reads all the logs, for `conflicts` and for what the `targets` have ruled out.

mod client;
mod conflicts;
mod epochs;
mod fault;
mod fit;
mod log;
mod order;
mod origin;
mod range_map;
mod signals;
mod targets;

use anyhow::Result;
use client::Ordering;
use conflicts::Logged;
pub use fault::{Clash, Excuse, Limit, OneSided};
use fit::Memories;
use log::{Log, NEVER};
use origin::Shared;
use signals::Signals;
use trace_format::HandleKind;
use trace_load::collect;
use trace_load::exchange::Exchange;
use trace_replay::Plan;

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::signature::Signatures;
use crate::{Fault, Kind};

/// About how many accesses the logs of all ranks have room for, and that of one rank at least.
const ROOM: usize = 1 << 20;
const LEAST_ROOM: usize = 64;

/// Checks this worker's ranks, and says whether every access was compared with those of other ranks. Only the
/// answer of worker 0 counts.
pub(crate) fn check<'a>(
    plan: &Plan<'a>,
    signatures: &Signatures,
    exchange: &mut dyn Exchange,
    found: &mut Collector<'a>,
) -> Result<bool> {
    let run = plan.run;
    let mut comms = run.ranks.iter().flat_map(|rank| rank.trace.definitions.comms.values());
    if !comms.any(|comm| comm.kind == HandleKind::Window) {
        return Ok(true);
    }
    let is_whole = run.ranks.len() == run.size as usize
        && !run.ranks.iter().any(|rank| rank.is_partial() || plan.has_gaps(rank));
    let room = if is_whole { (ROOM / run.ranks.len()).max(LEAST_ROOM) } else { 0 };
    let memories = Memories::of(run);
    let shared = Shared { found, memories: &memories, signatures };
    let mut client = Ordering { plan, shared, room, logs: Vec::new() };
    plan.replay_shared(&mut client, exchange)?;

    let logs = Vec::from_iter(collect(exchange, client.logs)?.into_iter().flatten());
    Ok(compare(&logs, &memories, found))
}

/// Reports what the `logs` show together, and says whether they have every access and its order.
fn compare(logs: &[Log], memories: &Memories, found: &mut Collector<'_>) -> bool {
    let (run, mut accesses, mut is_whole) = (found.run, Vec::new(), true);
    let end = logs.iter().filter_map(|log| log.full_since).min().unwrap_or(NEVER);
    for (log, origin) in logs.iter().filter_map(|log| Some((log, run.rank(log.rank)?))) {
        for access in log.accesses.iter().take_while(|access| access.time.start < end) {
            let aim = memories.aim(origin, &access.target);
            is_whole &= aim.is_some() && !log.clocks[access.clock as usize].is_all();
            accesses.extend(aim.map(|aim| Logged { origin, log, access, aim }));
        }
    }
    accesses.sort_by_key(|it| (it.access.time.start, it.log.rank));

    targets::report_broken_promises(logs, &accesses, found);
    targets::report_unattached(logs, &accesses, found);
    let signals = Signals::of(run, logs, memories.has_shared());
    conflicts::report_all(&accesses, &signals, found) && is_whole && end == NEVER
}

fn report(found: &mut Collector<'_>, kind: Kind, fault: OneSided, calls: &[CallRef]) {
    found.add(kind, (calls, &[]), 1, |_| Story::new(Fault::OneSided(fault), calls.iter().copied()));
}
