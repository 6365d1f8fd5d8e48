//! Counts each rank's operations after its gap, and works out the [`Repair`]s from all the ranks' counts.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::exchange::Exchange;
use trace_load::{GlobalComm, Rank, Run};

use crate::lookahead::Lookahead;
use crate::repair::{Outage, Phase, Repair, Route, route};
use crate::turn::Handovers;
use crate::{Cargo, Envelope, Namer, Place, Role, Turn, Walk};

/// More turns than any queue has.
const ALL: u64 = u64::MAX / 4;

/// One rank's traffic with the ranks whose traces have gaps.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Census {
    /// The turns before the outage, and those after it. Only the latter must have been completed.
    turns: FxHashMap<(Direction, Envelope), [u64; 2]>,
    /// The sends started and the receives completed in the whole run, if they are known.
    totals: Option<FxHashMap<(Direction, Route), i64>>,
    counts: Option<Vec<((GlobalComm, u16), u64)>>,
}

impl Census {
    fn of(
        run: &Run,
        rank: &Rank,
        lookahead: &Lookahead,
        outage: Option<&Outage>,
        broken: &FxHashSet<WorldRank>,
    ) -> Self {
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

        let mut walk = outage.map_or_else(|| Walk::new(rank), |outage| outage.walk(rank));
        let no_handovers = Handovers::default();
        let mut namer = Namer::new(run, rank, lookahead, None, false, &no_handovers);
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
            let mut count = |turn: Turn<'_>| {
                let (direction, envelope, count) = match turn {
                    Turn::Start(start) => match (start.role, start.place) {
                        (Role::Send, Place::Envelope(envelope)) => (Direction::Out, envelope, 1),
                        (Role::Receive, Place::Envelope(envelope)) => {
                            let done = crate::lookahead::outcome(&event).is_some();
                            if part == Phase::Resumed && !done {
                                uncompleted.extend(start.request.map(|id| (id, envelope)));
                            }
                            (
                                Direction::In,
                                envelope,
                                u64::from(part != Phase::Resumed || done || start.request.is_some()),
                            )
                        }
                        (_, Place::Instance(instance)) if counted && phase != Phase::Resumed => {
                            return *counts.entry((instance.comm, instance.channel)).or_default() += 1;
                        }
                        _ => return,
                    },
                    Turn::Skip(direction, envelope, count) => (direction, envelope, count),
                    Turn::Absent(comm, channel, numbers) => {
                        if counted && phase != Phase::Resumed && numbers.end < u64::MAX {
                            *counts.entry((comm, channel)).or_default() += numbers.end - numbers.start;
                        }
                        return;
                    }
                };
                if envelope.cargo == Cargo::Message
                    && (broken.contains(&envelope.from) || broken.contains(&envelope.to))
                {
                    let turns = census.turns.entry((direction, envelope)).or_default();
                    if part != Phase::Lost {
                        turns[usize::from(part == Phase::Resumed)] += count;
                    }
                }
            };
            namer.enter(&step, (&mut count, &mut ()), |count, (), _, turn| count(turn));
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
        for envelope in uncompleted.into_values() {
            census
                .turns
                .entry((Direction::In, envelope))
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

/// What an action adds to the counts of a checkpoint.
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

/// The repairs of this worker's ranks, each of which has its lookahead.
pub(crate) fn repairs(
    run: &Run,
    (ranks, lookaheads): (&[Rank], &[Lookahead]),
    outages: BTreeMap<WorldRank, Outage>,
    broken: &[WorldRank],
    exchange: &mut dyn Exchange,
) -> Result<FxHashMap<WorldRank, Repair>> {
    let broken = FxHashSet::from_iter(broken.iter().copied());
    let census = |(rank, lookahead): (&Rank, _)| {
        (rank.id(), Census::of(run, rank, lookahead, outages.get(&rank.id()), &broken))
    };
    let own: Vec<_> = ranks.par_iter().zip(lookaheads).map(census).collect();
    let all: FxHashMap<_, _> = exchange.allgather(own)?.into_iter().flatten().collect();
    let repair = |(id, outage)| {
        let counts = all[&id].counts.clone();
        (id, Repair { outage, skips: Vec::new(), counts, unsettled: FxHashSet::default() })
    };
    let mut repairs: FxHashMap<_, _> = outages.into_iter().map(repair).collect();

    let envelopes: FxHashSet<Envelope> =
        all.values().flat_map(|census| census.turns.keys().map(|key| key.1)).collect();
    for envelope in envelopes {
        let sides = [(Direction::Out, envelope.from), (Direction::In, envelope.to)];
        let turns = sides
            .map(|(direction, id)| all[&id].turns.get(&(direction, envelope)).copied().unwrap_or_default());
        let [sent, received] = sides.map(|(direction, id)| all[&id].total(direction, route(&envelope)));
        let length = match sides.map(|(_, id)| broken.contains(&id)) {
            [true, false] => turns[1][1],
            [false, true] => turns[0][1],
            // The queue's length is unknown, so take an upper bound. That only loses the pairs with one side
            // before an outage and the other side after one.
            _ => turns[0][0].max(turns[1][0]) + turns[0][1].max(turns[1][1]),
        };
        for ((direction, id), [before, after]) in sides.into_iter().zip(turns) {
            let Some(repair) = repairs.get_mut(&id) else { continue };
            let settled = sent.is_some() && sent == received;
            if !settled {
                repair.unsettled.insert(route(&envelope));
            }
            repair.skips.push((
                direction,
                envelope,
                if settled { length.saturating_sub(before + after) } else { ALL },
            ));
        }
    }
    Ok(repairs)
}
