//! Why a job that has not finished stands still. It reads only the ends of the traces, so it takes
//! as long for a job of a week as for one of a minute.

pub(crate) mod drift;
pub(crate) mod early_end;
mod epochs;
mod graph;
mod ledger;
mod mail;
mod meetings;
mod needs;
mod scene;
mod stack_tree;
mod states;
mod waits;
mod whereabouts;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use trace_base::units::RankSet;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::{GlobalComm, Rank};

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{Deadlock, Fault, Finding, Kind, Knot, LinkKind, Mismatch, agreement, near_miss};
use graph::Node;
use ledger::Ledger;
use needs::{Needs, Pollers};
pub(crate) use scene::Scene;
pub use stack_tree::Branch;
pub(crate) use stack_tree::stack_tree;
pub(crate) use states::groups;
pub use states::{Doing, RankGroup};
pub use waits::may_have_waited;
pub(crate) use whereabouts::has_crashed;

/// What holds up a rank that can never go on.
#[derive(Clone, Copy)]
struct Hold {
    /// The operation that cannot end.
    operation: Option<CallRef>,
    /// A rank's node, or a mismatch's.
    by: Node,
}

impl Scene<'_> {
    /// The ranks with another thread that may call MPI, and the deadlock that there is if none does, as those of
    /// a maths library never do.
    pub fn but_for_threads(mut self) -> Option<(RankSet, Finding)> {
        let threaded =
            (0..self.waits.len()).filter(|&at| self.free_threads[at] && !self.waits[at].is_empty());
        let threaded: RankSet = threaded.map(|at| self.run.ranks[at].id()).collect();
        if threaded.is_empty() {
            return None;
        }
        self.free_threads.fill(false);
        let mut found = Collector::new(self.run);
        self.diagnose(&mut found, &FxHashSet::default());
        Some((threaded, found.finish().into_iter().find(|finding| finding.kind.may_end_a_job())?))
    }

    /// Reports the deadlocks, and says whether any rank can never go on. Collectives on `tainted`
    /// communicators are reported already.
    pub fn diagnose(&self, found: &mut Collector<'_>, tainted: &FxHashSet<GlobalComm>) -> bool {
        let may_be_stuck = |at: usize| {
            self.run.ranks[at].trace.ending == Ending::Died
                || self.waits[at].iter().any(|wait| (self.nows[at] - wait.since) * 2 > waits::SECOND)
        };
        if !(0..self.waits.len()).any(may_be_stuck) {
            return false;
        }
        let has_pollers = self.run.is_running() && self.waits.iter().flatten().any(|wait| wait.polling);
        let certain = Needs::of(self, if has_pollers { Pollers::MayGiveUp } else { Pollers::Persist });
        let hangs = self.report_knots(&certain, Kind::Deadlock, |_| true, tainted, found);
        if has_pollers {
            let is_only_suspected = |path: &[usize]| path.iter().any(|&at| !certain.graph.is_stuck(at));
            let suspected = Needs::of(self, Pollers::Persist);
            self.report_knots(&suspected, Kind::PollingStandstill, is_only_suspected, tainted, found);
        }
        hangs
    }

    /// Reports those knots whose ranks are `wanted`, and says whether there is any.
    fn report_knots(
        &self,
        needs: &Needs<'_>,
        kind: Kind,
        wanted: impl Fn(&[usize]) -> bool,
        tainted: &FxHashSet<GlobalComm>,
        found: &mut Collector<'_>,
    ) -> bool {
        let holds: Vec<_> = (0..self.waits.len()).map(|at| self.hold(needs, at)).collect();
        let knots = knots(&holds);
        for knot @ (path, _) in knots.values().filter(|(path, _)| wanted(path)) {
            let on_tainted = |&at: &usize| match holds[at].and_then(|hold| hold.operation?.action) {
                Some(Action::Collective(entered)) => {
                    self.run.ranks[at].comm(entered.comm).is_some_and(|comm| tainted.contains(&comm))
                }
                _ => false,
            };
            match holds[path[0]].and_then(|hold| needs.mismatches.get(&hold.by)) {
                Some(_) if found.has(Kind::CollectiveMismatch) => {}
                Some((pair, what)) => {
                    agreement::report(found, Kind::CollectiveMismatch, *pair, &[], what.clone())
                }
                None if path.iter().any(on_tainted) => {}
                // The ranks that wait for one that has crashed are its victims.
                None if path.iter().any(|&at| has_crashed(&self.run.ranks[at])) => {}
                None => self.report(kind, needs, &holds, knot, found),
            }
        }
        !knots.is_empty()
    }

    fn hold(&self, needs: &Needs<'_>, at: usize) -> Option<Hold> {
        let mut node = *needs.graph.holders(at).first().filter(|_| needs.graph.is_stuck(at))?;
        let mut operation = None;
        while node >= self.waits.len() && !needs.mismatches.contains_key(&node) {
            operation = operation.or(needs.operations.get(&node).copied());
            let holders = needs.graph.holders(node);
            node = *holders.iter().find(|&&holder| holder != at).or(holders.first())?;
        }
        Some(Hold { operation, by: node })
    }

    /// The call that a rank is in, with the operation that holds it up; or else its last call.
    fn call(&self, at: usize, hold: Option<Hold>) -> Option<CallRef> {
        let operation = hold.and_then(|hold| hold.operation);
        let has_it = |wait: &&waits::Wait| {
            wait.ways.iter().any(|(_, all)| operation.is_some_and(|it| all.contains(&it)))
        };
        let Some(wait) = self.waits[at].iter().find(has_it).or(self.waits[at].first()) else {
            return self.ledgers[at].last;
        };
        let action = match operation {
            Some(CallRef { function, site, action: Some(action), .. })
                if wait.call.function.family() == Family::Completion =>
            {
                let request = |(operation, message)| {
                    Action::Request(Request {
                        verb: Verb::Awaited,
                        request: RequestRef::Unrecorded,
                        operation,
                        function,
                        site,
                        message,
                    })
                };
                action.started().map(request)
            }
            _ => operation.and_then(|operation| operation.action),
        };
        Some(CallRef { action: action.or(wait.call.action), ..wait.call })
    }

    fn report(
        &self,
        kind: Kind,
        needs: &Needs<'_>,
        holds: &[Option<Hold>],
        (path, followers): &(Vec<usize>, Vec<usize>),
        found: &mut Collector<'_>,
    ) {
        let calls =
            |ranks: &[usize]| ranks.iter().filter_map(|&at| self.call(at, holds[at])).collect::<Vec<_>>();
        let (core, mut others) = (calls(path), calls(followers));
        let mut places: FxHashSet<_> = core.iter().map(|call| found.place(call)).collect();
        let shown: Vec<_> =
            others.iter().filter(|call| places.insert(found.place(call))).take(8).copied().collect();
        let last = path[path.len() - 1];
        let is_cycle = holds[last].is_some();
        let causes = if is_cycle { core.len() } else { 1 };
        others.extend(&core[causes..]);
        found.add(kind, (&core[..causes], &others), 1, |run| {
            let header = &run.ranks[last].trace.header;
            let knot = match run.ranks[last].trace.ending {
                _ if is_cycle => Knot::Cycle(core.len()),
                Ending::Finished => Knot::Finished(header.rank),
                _ if core.last().is_some_and(|call| call.function == Function::Finalize) => {
                    Knot::Finalizing(header.rank)
                }
                _ => Knot::Dead { rank: header.rank, pid: header.process.pid, host: header.host.clone() },
            };
            let operations = || path.iter().filter_map(|&at| Some((at, holds[at]?.operation?)));
            let is_wildcard =
                |operation: CallRef| operation.message().is_some_and(|asked| asked.peer == Peer::Any);
            let deadlock = Deadlock {
                knot,
                has_wildcard: operations().any(|(_, operation)| is_wildcard(operation)),
                has_polls: path.iter().any(|&at| self.waits[at].iter().any(|wait| wait.polling)),
                held_up: followers.iter().map(|&at| run.ranks[at].id()).collect(),
            };
            let near =
                operations().take(100).find_map(|(at, operation)| near_miss(self, needs, at, &operation));
            let story = Story::new(Fault::Deadlock(deadlock), core.iter().chain(&shown).copied()).near(near);
            let links = core.len() - usize::from(!is_cycle);
            (0..links).fold(story, |story, at| story.link(LinkKind::WaitsFor, at, (at + 1) % core.len()))
        });
    }
}

/// The requests that a rank has started, and not ended by the end of its trace.
pub(crate) fn open_requests(rank: &Rank) -> FxHashSet<RequestId> {
    Ledger::of(rank, rank.last_heard()).open.into_keys().collect()
}

/// The calls whose requests a rank never ends, each with how many, if the end of its trace tells for certain.
pub(crate) fn unended_requests(rank: &Rank) -> Vec<(CallRef, u64)> {
    let ledger = Ledger::of(rank, rank.last_heard());
    if ledger.sound { ledger.unended(rank) } else { Vec::new() }
}

/// Groups the stuck ranks by what they finally wait for. Each knot is a cycle, a waiter and the rank
/// that never comes, or a rank in a mismatch; with the ranks that only wait for those.
fn knots(holds: &[Option<Hold>]) -> BTreeMap<Node, (Vec<usize>, Vec<usize>)> {
    let (mut knots, mut knot_of) =
        (BTreeMap::<Node, (Vec<usize>, Vec<usize>)>::new(), vec![None; holds.len()]);
    let mut visited = vec![false; holds.len()];
    for start in 0..holds.len() {
        let (mut walked, mut node) = (Vec::new(), start);
        while let Some(hold) = holds.get(node).copied().flatten().filter(|_| !visited[node]) {
            visited[node] = true;
            walked.push(node);
            node = hold.by;
        }
        if walked.is_empty() {
            continue;
        }
        let knot = knot_of.get(node).copied().flatten().unwrap_or(node);
        walked.iter().for_each(|&at| knot_of[at] = Some(knot));
        let (_, followers) = knots.entry(knot).or_insert_with(|| {
            let cycle = walked.iter().position(|&at| at == node);
            let mut path = walked.split_off(cycle.unwrap_or(walked.len() - 1));
            path.extend(Some(node).filter(|&node| cycle.is_none() && node < holds.len()));
            (path, Vec::new())
        });
        followers.extend(walked);
    }
    knots
}

/// An operation without a partner that would be this one's but for one argument, and that argument.
fn near_miss(
    scene: &Scene<'_>,
    needs: &Needs<'_>,
    at: usize,
    operation: &CallRef,
) -> Option<(CallRef, Mismatch)> {
    let run = scene.run;
    match operation.action? {
        _ if meetings::is_meeting(operation) => meetings::near_miss(scene, operation),
        Action::Access { .. } => None,
        Action::Send(_) => {
            let to = run.position(operation.named_peer(&run.ranks[at])?)?;
            near_miss::nearest(run, operation, &needs.inboxes[to].empty)
        }
        _ => near_miss::nearest(run, operation, needs.inboxes[at].waiting.iter().map(|(_, send)| send)),
    }
}
