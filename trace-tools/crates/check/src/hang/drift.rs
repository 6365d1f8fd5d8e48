//! Follows collectives that are out of step back to the first at which two ranks differ.
//!
//! If one rank leaves out an `MPI_Allreduce`, its next one takes that place, and the job may go a long way
//! before two calls meet that MPI can tell apart. Only their lines show where it went wrong.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use trace_format::*;
use trace_load::{GlobalComm, Item, Rank, Run};

use super::ledger::usable_checkpoints;
use super::mail::local;
use crate::agreement::disagreement;
use crate::call_ref::CallRef;
use crate::collector::{Collector, Place, Story};
use crate::{Disagreement, Fault, Kind, LinkKind};

/// So many findings are followed back, each through at most so many collectives.
const FINDINGS: usize = 16;
const COLLECTIVES: usize = 100_000;

/// Makes one finding of all that come from the same first difference.
pub(crate) fn trace_back(found: &mut Collector<'_>) {
    let may_have_drifted =
        |kind: Kind| matches!(kind, Kind::Deadlock | Kind::CollectiveMismatch | Kind::TypeMismatch);
    let cases = found.cases.iter().filter(|((kind, _), _)| may_have_drifted(*kind));
    let stops = cases.filter_map(|(key, case)| Some((key.clone(), Stop::of(found.run, &case.story)?)));
    for (key, stop) in Vec::from_iter(stops.take(FINDINGS)) {
        let Some((first, distance)) = first_difference(found, &stop) else { continue };
        let calls = first.into_iter().chain([stop.call]).chain(stop.other_call);
        let story = Story::new(Fault::Drift(distance), calls).link(LinkKind::Matched, 0, 1);
        found.reassign(&key, Kind::CollectiveMismatch, &first, story);
    }
}

/// A collective in which a finding shows, and another member that is not in the same.
struct Stop {
    comm: GlobalComm,
    call: CallRef,
    other: WorldRank,
    /// Where that member is, unless it has finished.
    other_call: Option<CallRef>,
}

impl Stop {
    fn of(run: &Run, story: &Story) -> Option<Self> {
        let is_collective = |call: &&CallRef| matches!(call.action, Some(Action::Collective(_)));
        let call = *story.calls.iter().find(is_collective)?;
        let comm = call.comm(run)?;
        let other_call = story.calls.iter().find(|other| other.rank != call.rank).copied();
        let other = match &story.fault {
            Fault::Absent(ranks) => ranks.iter().next()?,
            _ => other_call?.rank,
        };
        Some(Self { comm, call, other, other_call })
    }
}

/// A rank's last collectives on a communicator.
struct History {
    /// How many came before those.
    earlier: u64,
    calls: VecDeque<CallRef>,
}

impl History {
    /// Those that it has entered by `until`, from the last checkpoint but one before that.
    fn of(rank: &Rank, comm: GlobalComm, until: Nanos) -> Option<Self> {
        let id = local(rank, comm).filter(|_| !rank.is_partial())?;
        let usable = usable_checkpoints(rank);
        let before = usable.partition_point(|checkpoint| rank.timebase.time(checkpoint.at) <= until);
        let has_dropped = rank.trace.header.dropped.count() > 0;
        let checkpoint = match before.checked_sub(2).or(has_dropped.then_some(0)) {
            Some(at) => rank.read_checkpoint(usable.get(at)?)?,
            None => Default::default(),
        };
        let earlier = checkpoint.comms.get(&id).and_then(|counts| counts.collectives.get(&0));
        let mut history = Self { earlier: earlier.copied().unwrap_or(0), calls: VecDeque::new() };
        let mut stream = rank.stream_from(&checkpoint.next_events);
        while let Some(item) = stream.next() {
            let Item::Event(event) = item else { return None };
            if event.start > until {
                break;
            }
            history.add(rank, &event, id);
        }
        rank.open_calls()
            .filter(|event| event.start <= until)
            .for_each(|event| history.add(rank, &event, id));
        Some(history)
    }

    fn add(&mut self, rank: &Rank, event: &Event<'_>, comm: CommId) {
        for action in event.shape.actions {
            if matches!(action, Action::Collective(entered) if entered.comm == comm && entered.channel == 0) {
                self.calls.push_back(CallRef::of(rank, event, Some(action)));
            }
        }
        let surplus = self.calls.len().saturating_sub(COLLECTIVES);
        self.calls.drain(..surplus);
        self.earlier += surplus as u64;
    }
}

/// The first pair of calls since which two ranks have been out of step, and how many collectives later the
/// `stop` came. It gives nothing if that is the stop itself.
fn first_difference(found: &mut Collector<'_>, stop: &Stop) -> Option<([CallRef; 2], u64)> {
    let run = found.run;
    let ours = History::of(stop.call.owner(run), stop.comm, stop.call.start)?;
    let until = stop.other_call.map_or(Nanos(u64::MAX), |call| call.start);
    let theirs = History::of(run.rank(stop.other)?, stop.comm, until)?;
    let common_start = ours.earlier.max(theirs.earlier);
    let [ours, theirs] = [ours, theirs].map(|history| {
        let calls = history.calls.into_iter().skip((common_start - history.earlier) as usize);
        Vec::from_iter(calls.map(|call| (found.place(&call), call)))
    });
    let [our_places, their_places] =
        [&ours, &theirs].map(|calls| FxHashSet::from_iter(calls.iter().map(|(place, _)| *place)));

    let (mut first, mut seen, mut agreed_at) = (None, FxHashSet::default(), None::<Place>);
    for (number, (&(place, call), &(their_place, their_call))) in ours.iter().zip(&theirs).enumerate() {
        // A right program may call one collective from two branches: the root's and the others', or two that
        // always divide these ranks.
        let are_branches = is_root(run, &call) != is_root(run, &their_call)
            && disagreement(run, &call, &their_call).is_none()
            || !their_places.contains(&place) && !our_places.contains(&their_place);
        let is_new = seen.insert(place);
        seen.insert(their_place);
        if place == their_place {
            // In a loop, ranks that are out of step may meet at one line by chance, and not at two.
            if is_new || agreed_at.is_some_and(|earlier| earlier != place) {
                first = None;
            }
            agreed_at = Some(place);
        } else if !are_branches || disagreement(run, &call, &their_call) == Some(Disagreement::Function) {
            first = first.or(Some((number, [call, their_call])));
            agreed_at = None;
        }
    }
    let (number, pair) = first?;
    Some((pair, (ours.len() - 1 - number) as u64)).filter(|&(_, distance)| distance > 0)
}

fn is_root(run: &Run, call: &CallRef) -> bool {
    let Some(Action::Collective(entered)) = call.action else { return false };
    entered.root.rank().and_then(|root| call.owner(run).peer(entered.comm, root)) == Some(call.rank)
}
