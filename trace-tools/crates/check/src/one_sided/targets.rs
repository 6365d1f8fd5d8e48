//! Accesses that go against what their target has said of its window: which memory is attached, and that nothing
//! will be put.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::{GlobalComm, Run};

use super::conflicts::{Logged, MOST_RUNS};
use super::epochs::Epoch;
use super::fit::first_and_last;
use super::log::Log;
use super::range_map::RangeMap;
use super::{Limit, OneSided, report};
use crate::Kind;
use crate::call_ref::CallRef;
use crate::collector::Collector;

/// One rank's part of a window.
type Part = (GlobalComm, WorldRank);

fn part_of(run: &Run, call: &CallRef) -> Option<Part> {
    Some((call.comm(run)?, call.rank))
}

/// Reports the writes that follow a fence whose target has asserted `MPI_MODE_NOPUT`.
pub(super) fn report_broken_promises(logs: &[Log], accesses: &[Logged<'_>], found: &mut Collector<'_>) {
    let all = logs.iter().flat_map(|log| &log.promises);
    let promises = FxHashMap::from_iter(
        all.filter_map(|(fence, call)| Some(((part_of(found.run, call)?, *fence), call))),
    );
    for Logged { log, access, aim, .. } in accesses.iter().filter(|it| it.access.writes) {
        if let Epoch::Fence(fence) = access.epoch
            && let Some(&&promise) = promises.get(&((aim.window, aim.target), fence))
        {
            report(
                found,
                Kind::RmaEpoch,
                OneSided::FalseAssertion(Assertion::NoPut),
                &[promise, access.call(log.rank)],
            );
        }
    }
}

/// A rank's part of a dynamic window, as time goes on.
#[derive(Default)]
struct Attached<'a> {
    /// The memory that is ever attached, with the call that has detached it, while that holds.
    memory: RangeMap<Option<&'a CallRef>>,
    /// The changes still to come, with the memory that each is about.
    changes: VecDeque<(&'a CallRef, Offsets)>,
    /// The end of what was last attached at each address.
    ends: FxHashMap<u64, i128>,
}

impl<'a> Attached<'a> {
    fn add(&mut self, call: &'a CallRef) {
        let (address, end) = match call.action {
            Some(Action::Attach { address, bytes, .. }) => {
                let end = i128::from(address) + i128::from(bytes.0);
                self.ends.insert(address, end);
                (address, end)
            }
            Some(Action::Detach { address, .. }) => (address, self.ends.remove(&address).unwrap_or(0)),
            _ => return,
        };
        if end > address.into() {
            self.memory.insert(&(address.into()..end), None);
            self.changes.push_back((call, address.into()..end));
        }
    }

    fn advance_to(&mut self, time: Nanos) {
        let has_happened = |(call, _): &mut (&CallRef, _)| match call.function {
            Function::Win_detach => call.end < time,
            _ => call.start <= time,
        };
        while let Some((call, range)) = self.changes.pop_front_if(has_happened) {
            self.memory.insert(&range, Some(call).filter(|call| call.function == Function::Win_detach));
        }
    }

    /// What is wrong with touching `run`, and the call that has detached it.
    fn fault(&self, run: &Offsets) -> Option<(Limit, Option<CallRef>)> {
        let (mut covered, mut detached) = (0, None);
        for (part, detach) in self.memory.within(run) {
            (covered, detached) = (covered + (part.end - part.start), detached.or(detach.copied()));
        }
        if covered < run.end.saturating_sub(run.start) {
            return Some((Limit::NeverAttached, None));
        }
        detached.map(|call| (Limit::Detached, Some(call)))
    }
}

/// Reports the `accesses`, which are in the order of time, to memory that is not attached to a dynamic window.
pub(super) fn report_unattached(logs: &[Log], accesses: &[Logged<'_>], found: &mut Collector<'_>) {
    let (run, mut parts) = (found.run, FxHashMap::<Part, Attached<'_>>::default());
    for call in logs.iter().flat_map(|log| &log.attachments) {
        part_of(run, call).inspect(|&part| parts.entry(part).or_default().add(call));
    }
    let mut runs_left = MOST_RUNS + 8 * accesses.len();
    for Logged { origin, log, access, aim } in accesses.iter().filter(|it| it.aim.is_dynamic()) {
        let Some(target) = run.rank(aim.target) else { continue };
        // The trace of a running rank may still lack the call that attaches the memory.
        if target.trace.ending == file::Ending::Running && target.last_heard() < access.time.start {
            continue;
        }
        let attached = parts.entry((aim.window, aim.target)).or_default();
        attached.advance_to(access.time.start);
        // In an active epoch an access may take effect long after its call.
        let is_timed = access.epoch.is_passive() && origin.clock == target.clock;
        let runs = aim
            .runs(access.target.bytes)
            .take(runs_left.max(1))
            .inspect(|_| runs_left = runs_left.saturating_sub(1));
        let mut faults = runs.filter_map(|run| Some((attached.fault(&run)?, run)));
        if let Some(((limit, detach), run)) =
            faults.find(|((limit, _), _)| is_timed || *limit != Limit::Detached)
        {
            let fault = OneSided::OutOfBounds { target: aim.target, bytes: first_and_last(&run), limit };
            report(
                found,
                Kind::RmaBounds,
                fault,
                &Vec::from_iter([access.call(log.rank)].into_iter().chain(detach)),
            );
        }
    }
}
