//! One rank's state machine: it walks its calls until it lacks a partner.

use trace_format::{Action, Event, Nanos, ThreadId, Verb, WorldRank, prefetch};
use trace_load::GlobalComm;

use crate::pending_ops::PendingOps;
use crate::router::Router;
use crate::*;

/// The budget of a rank in the widest runs.
pub(crate) const LEAST_BUDGET: i64 = 32;

/// Why a machine has stopped.
pub(crate) enum Stop {
    /// It is held in a call that ends at this time.
    Held(Nanos),
    /// It has used up its budget, and come to this time.
    Tired(Nanos),
    Finished,
}

pub(crate) struct Machine<'a, C: Client> {
    walk: Walk<'a>,
    namer: Namer<'a>,
    pub calls: Calls<C>,
}

/// What a rank has under way.
pub(crate) struct Calls<C: Client> {
    rank: WorldRank,
    /// Its place among the run's ranks.
    place: usize,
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
        let calls = Calls {
            rank: rank.id(),
            place,
            state: client.begin(rank),
            requests: Requests::default(),
            inside: Vec::new(),
            ending: Vec::new(),
            is_held: false,
            budget,
        };
        let walk = if client.walks(rank) { plan.walk(rank) } else { Walk::nowhere(rank) };
        Self { walk, namer: plan.namer(rank), calls }
    }

    /// [Prefetches](prefetch) what its next turn needs. Each stage follows the pointers of the one before.
    pub fn prefetch(&self, stage: u8, router: &Router<'_, C>) {
        match stage {
            0 => prefetch(self),
            1 => {
                self.walk.prefetch_place();
                self.namer.prefetch_rank();
                prefetch(&self.calls.ending[..]);
                router.client.prefetch(&self.calls.state);
            }
            _ => {
                self.walk.prefetch_events();
                self.calls
                    .ending
                    .iter()
                    .for_each(|&slot| prefetch(&router.pending.operations[slot as usize]));
                self.namer.prefetch_comms();
            }
        }
    }

    /// Where it is held, if it is.
    pub fn held<'h>(&'h self, pending: &'h PendingOps<'_, C::Stamp>) -> Option<Held<'h, C::State, C::Stamp>> {
        let (slot, _) = self.calls.unmet(pending).next()?;
        Some(Held {
            state: &self.calls.state,
            event: self.walk.again()?,
            operation: &pending.operations[slot as usize],
            slot,
            has_other_requests: !self.calls.requests.is_empty(),
        })
    }

    #[inline(never)]
    pub fn run(&mut self, router: &mut Router<'_, C>) -> Stop {
        let Self { walk, namer, calls } = self;
        if std::mem::take(&mut calls.is_held)
            && let Some(event) = &walk.again()
        {
            calls.leave(router, event);
        }
        while let Some(step) = &walk.step() {
            let event = &step.event;
            if step.enters {
                router.client.enter(&mut calls.state, event);
                namer.enter(
                    step,
                    (calls, router),
                    #[inline(always)]
                    |calls, router, step, turn| calls.take(router, step, turn),
                );
            }
            if !step.leaves {
                continue;
            }
            calls.collect(router, step);
            if calls.is_held {
                return Stop::Held(event.end);
            }
            calls.leave(router, event);
            if calls.budget <= 0 {
                return Stop::Tired(event.end);
            }
            // A call that is passed over must not end an operation of which the client knows.
            if let Some(skim) = router.client.skim(event)
                && namer.is_plain
                && calls.requests.is_empty()
            {
                router.skim(skim, walk, namer);
            }
        }
        namer.finish(&mut |turn| {
            if let Turn::Absent(comm, channel, numbers) = turn {
                router.absent(comm, channel, numbers);
            }
        });
        Stop::Finished
    }
}

impl<C: Client> Calls<C> {
    #[inline(always)]
    fn take(&mut self, router: &mut Router<'_, C>, step: &Step<'_>, turn: Turn<'_>) {
        match turn {
            Turn::Start(start) => {
                self.budget -= 1;
                match router.client.interest(&mut self.state, &step.event, &start) {
                    Interest::Full => {}
                    Interest::Turn => return router.pass(&start),
                    Interest::None => return,
                }
                let slot = router.start(&mut self.state, self.rank, &step.event, &start);
                match start.request {
                    Some(id) => {
                        if let sibling @ Some(_) = self.requests.insert(id, slot) {
                            router.pending.operations[slot as usize].sibling = sibling;
                        }
                    }
                    None if step.leaves => self.ending.push(slot),
                    None => self.inside.push((step.event.thread, slot)),
                }
            }
            Turn::Skip(direction, envelope, count) => router.skip(direction, envelope, count),
            Turn::Absent(comm, channel, numbers) => router.absent(comm, channel, numbers),
        }
    }

    /// Lists the operations that a call ends, and holds it for the partners that it lacks.
    #[inline(always)]
    fn collect(&mut self, router: &mut Router<'_, C>, step: &Step<'_>) {
        let (event, pending) = (&step.event, &mut router.pending);
        if !step.enters {
            let own = self.inside.extract_if(.., |(thread, _)| *thread == event.thread);
            self.ending.extend(own.map(|(_, slot)| slot));
        }
        let mut frees = false;
        for action in event.shape.actions {
            if let Action::Request(news) = action
                && news.verb.ends()
            {
                frees |= news.verb == Verb::Freed;
                let mut next = event.request(news.request).and_then(|id| self.requests.remove(id));
                while let Some(slot) = next {
                    self.ending.push(slot);
                    next = pending.operations[slot as usize].sibling;
                }
            }
        }
        if self.ending.is_empty() || frees || !event.shape.function.is_mpi() {
            return;
        }
        for &slot in &self.ending {
            let operation = &mut pending.operations[slot as usize];
            operation.held = router.client.patience(&self.state, event, operation);
            if operation.held != Patience::Never && matches!(operation.partner, Partner::Pending) {
                pending.roster.lacking[self.place] += 1;
                self.is_held = true;
                // After a collective of the whole world no rank lags behind this one, so it needs no rest.
                if let (Role::Collective(_, Scope::Everyone), Place::Instance(instance)) =
                    (operation.role, operation.place)
                    && instance.comm == GlobalComm::WORLD
                    && operation.held == Patience::Always
                    && operation.request.is_none()
                {
                    self.budget = self.budget.max(LEAST_BUDGET);
                }
            }
        }
    }

    #[inline(always)]
    fn leave(&mut self, router: &mut Router<'_, C>, event: &Event<'_>) {
        if self.ending.is_empty() {
            router.client.leave(&mut self.state, event, Ended { all: &[], slots: [].iter() });
        } else {
            self.end_operations(router, event);
        }
    }

    fn end_operations(&mut self, router: &mut Router<'_, C>, event: &Event<'_>) {
        let pending = &mut router.pending;
        // What the client is told must not depend on how far other ranks happen to have come.
        for &slot in &self.ending {
            let Operation { held, partner, place, .. } = &mut pending.operations[slot as usize];
            match held {
                Patience::Always => {}
                _ if matches!(partner, Partner::Unknown(Reason::NotNeeded)) => {}
                _ if matches!(place, Place::Nowhere(_)) => {}
                Patience::Never => *partner = Partner::Unknown(Reason::NotNeeded),
                Patience::UntilEnd if partner.last().is_some_and(|last| last.start < event.end) => {}
                Patience::UntilEnd => *partner = Partner::Unknown(Reason::Later),
            }
        }
        router.client.leave(
            &mut self.state,
            event,
            Ended { all: &pending.operations, slots: self.ending.iter() },
        );
        for &slot in &self.ending {
            pending.end(slot);
        }
        self.ending.clear();
    }

    /// The operations that it is held for, each with the reason why no partner can come in time, if
    /// no other rank has anything left to start before the end of this call.
    pub fn unmet<'d>(
        &'d self,
        pending: &'d PendingOps<'_, C::Stamp>,
    ) -> impl Iterator<Item = (Slot, Option<Reason>)> + 'd {
        self.ending.iter().filter_map(move |&slot| {
            let operation = &pending.operations[slot as usize];
            let reason =
                match (operation.held, operation.place) {
                    _ if !matches!(operation.partner, Partner::Pending) => return None,
                    (Patience::Never, _) => return None,
                    (Patience::UntilEnd, _) => Some(Reason::Later),
                    (_, Place::Envelope(envelope)) => pending
                        .roster
                        .why_gone(if operation.role == Role::Send { envelope.to } else { envelope.from }),
                    _ => None,
                };
            Some((slot, reason))
        })
    }

    /// Hands the client the operations that never ended.
    pub fn finish(self, plan: &Plan<'_>, router: &mut Router<'_, C>) {
        let all = &router.pending.operations;
        let siblings = |(_, &slot)| std::iter::successors(Some(slot), |&slot| all[slot as usize].sibling);
        let mut open: Vec<Slot> = self.requests.iter().flat_map(siblings).collect();
        open.extend(self.inside.iter().map(|&(_, slot)| slot));
        open.sort_by_key(|&slot| {
            let Operation { own, request, .. } = &all[slot as usize];
            (own.start, own.thread, own.event, *request)
        });
        router.client.finish(&plan.run.ranks[self.place], self.state, Ended { all, slots: open.iter() });
    }
}
