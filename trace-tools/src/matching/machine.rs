//! One rank's state machine: it walks its calls until it lacks a partner.

use trace_format::{Action, Event, Nanos, ThreadId, Verb};

use super::client::Slot;
use super::office::{Desk, Office};
use super::requests::Requests;
use super::*;
use crate::load::Rank;

/// Why a machine has stopped.
pub(super) enum Stop {
    /// It is held in a call that ends at this time.
    Held(Nanos),
    /// It has used up its budget, and come to this time.
    Tired(Nanos),
    Finished,
}

pub(super) struct Machine<'a, C: Client> {
    rank: &'a Rank,
    /// Its place among the run's ranks.
    place: usize,
    walk: Walk<'a>,
    namer: Namer<'a>,
    state: C::State,
    requests: Requests,
    /// The operations of the calls that threads are in.
    inside: Vec<(ThreadId, Slot)>,
    /// The operations of the call that is being left.
    ending: Vec<Slot>,
    is_held: bool,
    /// How many more operations it may start before the ranks that lag get their turn.
    pub budget: i64,
}

impl<'a, C: Client> Machine<'a, C> {
    pub fn new(plan: &'a Plan<'a>, place: usize, client: &mut C, budget: i64) -> Self {
        let rank = &plan.run.ranks[place];
        Self {
            rank,
            place,
            walk: plan.walk(rank),
            namer: plan.namer(rank),
            state: client.begin(rank),
            requests: Requests::default(),
            inside: Vec::new(),
            ending: Vec::new(),
            is_held: false,
            budget,
        }
    }

    pub fn run(&mut self, client: &mut C, office: &mut Office<'_, C::Stamp>) -> Stop {
        let Self { rank, place, walk, namer, state, requests, inside, ending, is_held, budget } = self;
        if std::mem::take(is_held)
            && let Some(event) = walk.again()
        {
            leave(client, state, &event, ending, &mut office.desk);
        }
        while let Some(step) = walk.step() {
            let event = &step.event;
            if step.enters {
                client.enter(state, event);
                namer.enter(&step, &mut |turn| match turn {
                    Turn::Start(start) => {
                        *budget -= 1;
                        let stamp = client.stamp(state, event, &start);
                        let slot = office.start(client, rank.id(), event, &start, stamp);
                        match start.request {
                            Some(id) => {
                                office.desk.operations[slot as usize].sibling = requests.insert(id, slot)
                            }
                            None if step.leaves => ending.push(slot),
                            None => inside.push((event.thread, slot)),
                        }
                    }
                    Turn::Skip(direction, lane, count) => office.skip(client, direction, lane, count),
                    Turn::Absent(comm, channel, numbers) => office.absent(client, comm, channel, numbers),
                });
            }
            if !step.leaves {
                continue;
            }
            let desk = &mut office.desk;
            if !step.enters {
                ending.extend(
                    inside.extract_if(.., |(thread, _)| *thread == event.thread).map(|(_, slot)| slot),
                );
            }
            let mut waits = event.shape.function.is_mpi();
            for action in event.shape.actions {
                if let Action::Request(news) = action
                    && news.verb.ends()
                {
                    waits &= news.verb != Verb::Freed;
                    let mut next = event.request(news.request).and_then(|id| requests.remove(id));
                    while let Some(slot) = next {
                        ending.push(slot);
                        next = desk.operations[slot as usize].sibling;
                    }
                }
            }
            for &slot in ending.iter() {
                let operation = &mut desk.operations[slot as usize];
                operation.held =
                    if waits { client.patience(state, event, operation) } else { Patience::Never };
                if operation.held != Patience::Never && matches!(operation.partner, Partner::Pending) {
                    desk.lacking[*place] += 1;
                    *is_held = true;
                }
            }
            if *is_held {
                return Stop::Held(event.end);
            }
            leave(client, state, event, ending, desk);
            if *budget <= 0 {
                return Stop::Tired(event.end);
            }
        }
        namer.finish(&mut |turn| {
            if let Turn::Absent(comm, channel, numbers) = turn {
                office.absent(client, comm, channel, numbers);
            }
        });
        Stop::Finished
    }

    /// The operations that it is held for, each with the reason why no partner can come in time, if
    /// no other rank has anything left to start before the end of this call.
    pub fn unmet<'d>(
        &'d self,
        desk: &'d Desk<'_, C::Stamp>,
    ) -> impl Iterator<Item = (Slot, Option<Reason>)> + 'd {
        self.ending.iter().filter_map(move |&slot| {
            let operation = &desk.operations[slot as usize];
            let reason = match (operation.held, operation.place) {
                _ if !matches!(operation.partner, Partner::Pending) => return None,
                (Patience::Never, _) => return None,
                (Patience::UntilEnd, _) => Some(Reason::Later),
                (_, Place::Lane(lane)) => {
                    desk.why_gone(if operation.role == Role::Send { lane.to } else { lane.from })
                }
                _ => None,
            };
            Some((slot, reason))
        })
    }

    /// Hands the client the operations that never ended.
    pub fn finish(self, client: &mut C, desk: &Desk<'_, C::Stamp>) {
        let siblings =
            |slot| std::iter::successors(Some(slot), |&slot| desk.operations[slot as usize].sibling);
        let mut open: Vec<Slot> = self.requests.slots().flat_map(siblings).collect();
        open.extend(self.inside.iter().map(|&(_, slot)| slot));
        open.sort_by_key(|&slot| {
            let Operation { own, request, .. } = &desk.operations[slot as usize];
            (own.start, own.thread, own.event, *request)
        });
        client.finish(self.rank, self.state, Ended { all: &desk.operations, slots: open.iter() });
    }
}

#[inline]
fn leave<C: Client>(
    client: &mut C,
    state: &mut C::State,
    event: &Event<'_>,
    ending: &mut Vec<Slot>,
    desk: &mut Desk<'_, C::Stamp>,
) {
    // What the client is told must not depend on how far other ranks happen to have come.
    for &slot in ending.iter() {
        let Operation { held, partner, place, .. } = &mut desk.operations[slot as usize];
        match held {
            _ if matches!(
                (place, &partner),
                (Place::Nowhere(_), _) | (_, Partner::Unknown(Reason::NotNeeded))
            ) => {}
            Patience::Never => *partner = Partner::Unknown(Reason::NotNeeded),
            Patience::UntilEnd if partner.last().is_none_or(|last| last.start >= event.end) => {
                *partner = Partner::Unknown(Reason::Later);
            }
            _ => {}
        }
    }
    client.leave(state, event, Ended { all: &desk.operations, slots: ending.iter() });
    ending.iter().for_each(|&slot| desk.end(slot));
    ending.clear();
}
