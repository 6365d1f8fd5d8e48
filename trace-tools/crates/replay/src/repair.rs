//! Takes up the matching again after a gap, or starts it in mid-trace, from a checkpoint.
//!
//! A checkpoint counts messages by peer and not by tag, so it does not give an operation's place in
//! its lane. But if in the end one rank has received all that another sent to it, then in each of
//! their lanes the last send matches the last receive. So what follows a checkpoint is counted from
//! the end. Between ranks whose totals differ it stays unknown.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_format::checkpoint::Checkpoint;
use trace_format::*;
use trace_load::exchange::Exchange;
use trace_load::{GlobalComm, Rank};

use crate::lookahead::Foresight;
use crate::{Cargo, Lane, Place, Plan, Role, Step, Turn, Walk};

/// More turns than any lane has.
const ALL: u64 = u64::MAX / 4;

/// All the lanes from one rank to another on a communicator.
type Route = (GlobalComm, WorldRank, WorldRank);

fn route(lane: &Lane) -> Route {
    (lane.comm, lane.from, lane.to)
}

/// Where a walk stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Before the first gap.
    Sound,
    /// From there to the checkpoint after the last.
    Lost,
    Resumed,
}

/// The part of a rank's trace in which turns cannot be counted.
#[derive(Debug)]
pub(crate) struct Outage {
    /// When it begins; `None` for a walk that starts at the checkpoint.
    since: Option<Ticks>,
    checkpoint: Option<Checkpoint>,
}

impl Outage {
    pub fn of(rank: &Rank, seen: &Foresight, chosen: Option<usize>) -> Option<Self> {
        let since = if chosen.is_some() { None } else { Some(seen.first_gap?) };
        let is_sound = |checkpoint: &Checkpoint| {
            seen.sound_from.iter().all(|(thread, from)| checkpoint.next_events.get(thread) >= Some(from))
        };
        let later = rank.trace.checkpoints.iter().skip(chosen.unwrap_or(0));
        let checkpoint = later.filter_map(|checkpoint| rank.read_checkpoint(checkpoint)).find(is_sound);
        Some(Self { since, checkpoint })
    }

    pub fn walk<'a>(&self, rank: &'a Rank) -> Walk<'a> {
        match (self.since, &self.checkpoint) {
            (None, Some(checkpoint)) => Walk::starting_at(rank, &checkpoint.next_events),
            _ => Walk::new(rank),
        }
    }

    fn follows_checkpoint(&self, event: &Event<'_>) -> bool {
        let follows =
            |at: &Checkpoint| event.number >= at.next_events.get(&event.thread).copied().unwrap_or(0);
        self.checkpoint.as_ref().is_some_and(follows)
    }

    /// The phase of a step that enters a call, given that of the one before.
    pub fn phase(&self, before: Phase, rank: &Rank, Step { event, after_gap, .. }: &Step<'_>) -> Phase {
        let time = |ticks| rank.timebase.time(ticks);
        match (before, &self.checkpoint) {
            (Phase::Sound, _) if !after_gap && self.since.is_some_and(|since| event.start <= time(since)) => {
                before
            }
            (Phase::Resumed, _) => before,
            // Threads are cut at different moments, so the order is whole only after the latest.
            (_, Some(at)) if self.follows_checkpoint(event) && event.start >= time(at.at) => Phase::Resumed,
            _ => Phase::Lost,
        }
    }
}

/// How a rank gets over its outage.
#[derive(Debug)]
pub(crate) struct Repair {
    pub outage: Outage,
    /// The turns that it passes in each lane.
    pub skips: Vec<(Direction, Lane, u64)>,
    /// The number of its first collective afterwards, on each communicator and channel.
    pub counts: Option<Vec<((GlobalComm, u16), u64)>>,
    unsettled: FxHashSet<Route>,
}

impl Repair {
    /// Whether an operation's place in its lane is known.
    pub fn admits(&self, phase: Phase, lane: &Lane) -> bool {
        match phase {
            Phase::Sound => true,
            Phase::Lost => false,
            Phase::Resumed => lane.cargo != Cargo::Message || !self.unsettled.contains(&route(lane)),
        }
    }
}

/// One rank's traffic with the broken ones.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Census {
    /// The turns before the outage, and those after it. Only the latter must have been completed.
    turns: FxHashMap<(Direction, Lane), [u64; 2]>,
    /// The sends started and the receives completed in the whole run, if they are known.
    totals: Option<FxHashMap<(Direction, Route), i64>>,
    counts: Option<Vec<((GlobalComm, u16), u64)>>,
}

impl Census {
    fn of(plan: &Plan<'_>, rank: &Rank, outage: Option<&Outage>, broken: &FxHashSet<WorldRank>) -> Self {
        let (mut census, mut totals, mut phase) = (Self::default(), FxHashMap::default(), Phase::Sound);
        let mut counts = FxHashMap::default();
        let checkpoint = outage.and_then(|outage| outage.checkpoint.as_ref());
        for (&local, before) in checkpoint.iter().flat_map(|checkpoint| &checkpoint.comms) {
            let Some(comm) = rank.comm(local) else { continue };
            counts.extend(before.collectives.iter().map(|(&channel, &count)| ((comm, channel), count)));
            for (direction, peers) in [(Direction::Out, &before.sent), (Direction::In, &before.received)] {
                for (peer, count) in peers.iter().filter_map(|(peer, n)| Some((rank.peer(local, *peer)?, *n)))
                {
                    totals.insert((direction, route_with(rank, direction, comm, peer)), count);
                }
            }
        }

        let (mut walk, mut namer) =
            (outage.map_or_else(|| Walk::new(rank), |o| o.walk(rank)), plan.namer(rank));
        let mut uncompleted = FxHashMap::default();
        while let Some(step) = walk.step() {
            let event = step.event;
            if !step.enters {
                continue;
            }
            phase = outage.map_or(phase, |outage| outage.phase(phase, rank, &step));
            let counted = outage.is_none_or(|outage| outage.follows_checkpoint(&event));
            // An intact rank counts as one whose outage is over at once.
            let part = if outage.is_none() { Phase::Resumed } else { phase };
            namer.enter(&step, |turn| {
                let (direction, lane, count) = match turn {
                    Turn::Start(start) => match (start.role, start.place) {
                        (Role::Send, Place::Lane(lane)) => (Direction::Out, lane, 1),
                        (Role::Receive, Place::Lane(lane)) => {
                            let done = crate::lookahead::outcome(&event).is_some();
                            if part == Phase::Resumed && !done {
                                uncompleted.extend(start.request.map(|id| (id, lane)));
                            }
                            (
                                Direction::In,
                                lane,
                                u64::from(part != Phase::Resumed || done || start.request.is_some()),
                            )
                        }
                        (_, Place::Instance(instance)) if counted && phase != Phase::Resumed => {
                            return *counts.entry((instance.comm, instance.channel)).or_default() += 1;
                        }
                        _ => return,
                    },
                    Turn::Skip(direction, lane, count) => (direction, lane, count),
                    Turn::Absent(comm, channel, numbers) => {
                        if counted && phase != Phase::Resumed && numbers.end < u64::MAX {
                            *counts.entry((comm, channel)).or_default() += numbers.end - numbers.start;
                        }
                        return;
                    }
                };
                if lane.cargo == Cargo::Message && (broken.contains(&lane.from) || broken.contains(&lane.to))
                {
                    let turns = census.turns.entry((direction, lane)).or_default();
                    if part != Phase::Lost {
                        turns[usize::from(part == Phase::Resumed)] += count;
                    }
                }
            });
            for action in event.shape.actions {
                if let Action::Request(news @ Request { verb: Verb::Completed | Verb::Failed, .. }) = action {
                    event.request(news.request).map(|id| uncompleted.remove(&id));
                }
                if let Some((direction, message, count)) = messages(action).filter(|_| counted)
                    && let (Some(comm), Peer::Rank(peer)) = (rank.comm(message.comm), message.peer)
                    && let Some(peer) = rank.peer(message.comm, peer)
                    && (outage.is_some() || broken.contains(&peer))
                {
                    *totals.entry((direction, route_with(rank, direction, comm, peer))).or_default() += count;
                }
            }
        }
        for lane in uncompleted.into_values() {
            census
                .turns
                .entry((Direction::In, lane))
                .and_modify(|turns| turns[1] = turns[1].saturating_sub(1));
        }
        let resumes = outage.is_none() || phase == Phase::Resumed;
        Self {
            totals: resumes.then_some(totals),
            counts: resumes.then(|| counts.into_iter().collect()),
            ..census
        }
    }

    fn total(&self, direction: Direction, route: Route) -> Option<i64> {
        Some(self.totals.as_ref()?.get(&(direction, route)).copied().unwrap_or(0))
    }
}

fn route_with(rank: &Rank, direction: Direction, comm: GlobalComm, peer: WorldRank) -> Route {
    if direction == Direction::Out { (comm, rank.id(), peer) } else { (comm, peer, rank.id()) }
}

/// What an action adds to the counts of a [`Checkpoint`].
fn messages(action: &Action) -> Option<(Direction, Message, i64)> {
    Some(match *action {
        Action::Send(send) => (Direction::Out, send.message, 1),
        Action::Received(message) => (Direction::In, message, 1),
        Action::Request(news) if news.request != RequestRef::Unrecorded => {
            match (news.operation, news.verb) {
                (Operation::Send, Verb::Cancelled) => (Direction::Out, news.message, -1),
                (Operation::Receive, Verb::Completed | Verb::Failed) => (Direction::In, news.message, 1),
                _ => return None,
            }
        }
        Action::Skipped(Skipped { operation, comm, peer, count, .. })
            if operation != Operation::Collective =>
        {
            let direction = if operation == Operation::Send { Direction::Out } else { Direction::In };
            (direction, Message { peer, ..Message::on(comm) }, count.into())
        }
        _ => return None,
    })
}

/// The repairs of this worker's ranks. `plan` has none yet.
pub(crate) fn repairs(
    plan: &Plan<'_>,
    outages: BTreeMap<WorldRank, Outage>,
    broken: &[WorldRank],
    exchange: &mut dyn Exchange,
) -> Result<FxHashMap<WorldRank, Repair>> {
    let broken = FxHashSet::from_iter(broken.iter().copied());
    let census = |rank: &Rank| (rank.id(), Census::of(plan, rank, outages.get(&rank.id()), &broken));
    let own: Vec<_> = plan.ranks().par_iter().map(census).collect();
    let all: FxHashMap<_, _> = exchange.gather(own)?.into_iter().flatten().collect();
    let repair = |(id, outage)| {
        let counts = all[&id].counts.clone();
        (id, Repair { outage, skips: Vec::new(), counts, unsettled: FxHashSet::default() })
    };
    let mut repairs: FxHashMap<_, _> = outages.into_iter().map(repair).collect();

    let lanes: FxHashSet<Lane> =
        all.values().flat_map(|census| census.turns.keys().map(|key| key.1)).collect();
    for lane in lanes {
        let sides = [(Direction::Out, lane.from), (Direction::In, lane.to)];
        let turns =
            sides.map(|(direction, id)| all[&id].turns.get(&(direction, lane)).copied().unwrap_or_default());
        let [sent, received] = sides.map(|(direction, id)| all[&id].total(direction, route(&lane)));
        let length = match sides.map(|(_, id)| broken.contains(&id)) {
            [true, false] => turns[1][1],
            [false, true] => turns[0][1],
            // Too great a length only parts pairs that reach from before one outage to after the other.
            _ => turns[0][0].max(turns[1][0]) + turns[0][1].max(turns[1][1]),
        };
        for ((direction, id), [before, after]) in sides.into_iter().zip(turns) {
            let Some(repair) = repairs.get_mut(&id) else { continue };
            let settled = sent.is_some() && sent == received;
            if !settled {
                repair.unsettled.insert(route(&lane));
            }
            repair.skips.push((
                direction,
                lane,
                if settled { length.saturating_sub(before + after) } else { ALL },
            ));
        }
    }
    Ok(repairs)
}
