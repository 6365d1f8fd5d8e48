//! Barriers that order nothing. Messages and collectives order themselves, so a barrier can matter
//! to MPI only among one-sided accesses, file accesses, wildcards and ready sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_base::units;
use trace_format::{Action, CollectiveKind, Function, Mode, Nanos, SiteId};
use trace_load::symbols::{Location, PathWeights};
use trace_load::{Rank, Run};
use trace_replay::Role;

use super::habits::{Habit, Seen};
use super::{Evidence, Item};

#[derive(Default)]
pub(super) struct Barriers {
    sites: FxHashMap<SiteId, Barrier>,
    /// The last barrier, and its waiting while no other collective has made all ranks wait anyway.
    last: Option<(SiteId, Nanos)>,
    /// Whether something since then may need a barrier.
    exposed: bool,
    /// Loads and stores in a shared window are not in the trace.
    shares_memory: bool,
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    calls: u64,
    /// The time that would not be spent waiting elsewhere instead.
    time: Nanos,
    needed: bool,
}

impl Barriers {
    /// The rank's barriers by their lines. A line can go only if no path to it needs it.
    fn by_line(&self, run: &Run, rank: &Rank) -> FxHashMap<Arc<Location>, (Barrier, PathWeights)> {
        let mut lines = FxHashMap::<_, (Barrier, PathWeights)>::default();
        for (&site, barrier) in &self.sites {
            let (sum, paths) = lines.entry(run.location(rank, site)).or_default();
            sum.calls += barrier.calls;
            sum.time += barrier.time;
            sum.needed |= barrier.needed;
            paths.add(Function::Barrier, run.path(rank, site), barrier.time.0);
        }
        lines
    }
}

impl Habit for Barriers {
    fn see(&mut self, call: &Seen<'_>) {
        let (function, site) = call.call;
        if function == Function::Barrier {
            let (barrier, waited) = (self.sites.entry(site).or_default(), call.event.time - call.busy);
            barrier.calls += 1;
            barrier.time += call.event.time;
            barrier.needed |= std::mem::take(&mut self.exposed) || self.shares_memory;
            self.last = Some((site, waited));
            return;
        }
        self.shares_memory |= function.base() == Function::Win_allocate_shared;
        let exposes = |action: &Action| match action {
            Action::Access { .. } | Action::Sync { .. } | Action::Io { .. } => true,
            Action::Send(send) => send.mode == Mode::Ready,
            _ => false,
        };
        let exposes =
            call.event.shape.actions.iter().any(exposes) || call.ended.iter().any(|done| done.wildcard);
        let holds_all =
            |role| matches!(role, Role::Collective(entered, _) if entered.kind == CollectiveKind::AllToAll);
        let holds_all = call.ended.iter().any(|done| holds_all(done.role));
        self.exposed |= exposes;
        if let Some((site, waited)) = self.last.as_mut().filter(|_| exposes || holds_all) {
            let barrier = self.sites.entry(*site).or_default();
            barrier.needed |= exposes;
            barrier.time = barrier.time - std::mem::take(waited);
        }
    }

    fn advise<'h>(
        evidence: &Evidence<'_>,
        ranks: impl Iterator<Item = (&'h Rank, &'h Self)> + Clone,
    ) -> Vec<Item> {
        // The run gets shorter only by what the rank that waits least would gain.
        let mut least = BTreeMap::new();
        for (rank, own) in ranks {
            for (line, (barrier, paths)) in own.by_line(evidence.run, rank) {
                let known = least.entry(line).or_insert_with(|| (rank.id(), paths.clone(), barrier));
                let needed = known.2.needed || barrier.needed;
                if barrier.time < known.2.time {
                    *known = (rank.id(), paths, barrier);
                }
                known.2.needed = needed;
            }
        }
        least.retain(|_, (_, _, barrier)| !barrier.needed && barrier.calls >= 4);
        let saves = least.values().map(|(_, _, barrier)| barrier.time).sum();
        let item = |&(rank, ref paths, Barrier { calls, time, .. }): &(_, PathWeights, _)| {
            let call = paths.heaviest()?;
            let message = format!(
                "Barriers that order nothing: {} could go.",
                units::plural(calls, "MPI_Barrier call")
            );
            Some(Item {
                evidence: format!(
                    "Each rank spends at least {} in them, and no one-sided access, MPI file access, wildcard or ready \
                     send comes before or after.",
                    units::time(time)
                ),
                remedy: "Remove the barrier, unless it orders something that MPI does not see, such as plain files or \
                         a timer."
                    .into(),
                ..Item::new("needless_barrier", rank, saves, message).at(&call, &call)
            })
        };
        Vec::from_iter(least.values().max_by_key(|(_, _, barrier)| barrier.time).and_then(item))
    }
}
