//! The cycles of the strict replay. Only its end shows which of them are hidden deadlocks.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use trace_format::{Action, Function, Peer, SiteId, WorldRank};

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::past::Past;
use crate::{Fault, Kind, LinkKind};

/// The first of the cycles that are alike, and their number.
struct Cycle {
    /// The operations, each of which needs the rank of the next.
    operations: Vec<CallRef>,
    /// The calls that wait for those that are requests.
    waits: Vec<CallRef>,
    times: u64,
}

/// Who makes a call, and where.
type Caller = (WorldRank, Function, SiteId);

/// By their kinds and their calls.
#[derive(Default)]
pub(crate) struct Cycles(BTreeMap<(Kind, Vec<Caller>), Cycle>);

impl Cycles {
    pub fn add(&mut self, kind: Kind, operations: Vec<CallRef>, waits: Vec<CallRef>) {
        let calls = operations.iter().chain(&waits).map(|call| (call.rank, call.function, call.site));
        self.0.entry((kind, calls.collect())).or_insert(Cycle { operations, waits, times: 0 }).times += 1;
    }

    /// Reports them, but for those that have another cause or that another order of messages would avoid.
    pub fn report(&self, past: &Past<'_>, unreceived: &[CallRef], found: &mut Collector<'_>) {
        let unreceived: FxHashSet<_> =
            unreceived.iter().map(|send| (send.rank, send.start, send.action)).collect();
        let racing: FxHashSet<_> = found.of_kind(Kind::WildcardRace).flat_map(|case| case.places()).collect();
        let (has_lost_order, mut buffering) = (past.has_lost_order(), FxHashSet::default());
        // Those of buffering come first.
        for (&(kind, _), Cycle { operations, waits, times }) in &self.0 {
            let is_explained = |call: &CallRef| match call.action {
                Some(Action::Send(_)) => {
                    unreceived.contains(&(call.rank, call.start, call.action))
                        || kind == Kind::SynchronisationDeadlock && buffering.contains(&found.place(call))
                }
                Some(Action::Collective(_)) => {
                    call.comm(found.run).is_some_and(|comm| past.tainted.contains(&comm))
                }
                _ if call.message().is_some_and(|asked| asked.peer == Peer::Any) => {
                    let is_followed = !has_lost_order && past.components.of_receiver(call.rank).is_some();
                    !is_followed || racing.contains(&found.place(call))
                }
                _ => false,
            };
            if operations.iter().any(is_explained) {
                continue;
            }
            if kind == Kind::BufferingDeadlock {
                buffering.extend(operations.iter().map(|call| found.place(call)));
            }
            found.add(kind, (operations, waits), *times, |_| {
                let length = operations.len();
                let story = Story::new(Fault::HiddenCycle(length), operations.iter().chain(waits).copied());
                (0..length).fold(story, |story, at| story.link(LinkKind::WaitsFor, at, (at + 1) % length))
            });
        }
    }
}
