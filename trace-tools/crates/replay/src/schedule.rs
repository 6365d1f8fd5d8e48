//! Runs the machines of one worker, and agrees with the others on who goes on when none can.
//!
//! A rank runs until it lacks a partner or has used up its budget of operations. A rank without budget is
//! *tired*: it rests until the others have reached its time, so that a rank that never waits cannot fill the
//! memory.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use trace_format::Nanos;
use trace_load::Run;
use trace_load::exchange::{Alone, Exchange};

use crate::machine::{LEAST_BUDGET, Machine, Stop};
use crate::router::Router;
use crate::worker_message::WorkerMessage;
use crate::{CACHED_RANKS, Client, Plan, Reason, Tally};

/// The sum of all the ranks' budgets: about how many operations they may be ahead of the slowest.
const LEAD: usize = 1 << 18;

/// How often a worker exchanges its messages during one round of its ranks. Other workers may be waiting for them.
const TRADES: usize = 12;

/// Replays a whole run for one client.
pub fn replay<C: Client>(run: &Run, client: &mut C) -> Tally {
    Plan::new(run).replay(client)
}

/// What a worker tells the others after each round.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Status {
    /// Whether it has written messages, or has ranks that can go on.
    is_busy: bool,
    /// Whether one of its ranks has yet to reach the plan's horizon.
    is_behind: bool,
    /// The ranks that have come to their ends since it last told.
    finished: Vec<usize>,
    /// The time of its earliest tired rank.
    tired: Option<Nanos>,
    /// Its held call that ends first, the rank, and whether only a standstill can release it.
    held: Option<(Nanos, usize, bool)>,
}

struct Worker<'a, C: Client> {
    plan: &'a Plan<'a>,
    router: Router<'a, C>,
    first: usize,
    machines: Vec<Machine<'a, C>>,
    seats: Vec<Seat>,
    budget: i64,
    /// The tired ranks by their time, and by the time at which they last got a budget.
    tired: BTreeSet<(Nanos, usize)>,
    due: BTreeSet<(Nanos, usize)>,
    /// The held ranks. Ranks are held far more often than all stand still, so it is updated only then.
    held: BTreeSet<(Nanos, usize)>,
    /// The ranks that have moved since the client last broke a standstill.
    untold: BTreeSet<usize>,
    /// Whether ranks may be held for one that has finished.
    awaits_finished: bool,
    finished: Vec<usize>,
    /// How many ranks have reached neither their end nor the horizon.
    behind: usize,
}

#[derive(Clone, Default)]
struct Seat {
    time: Nanos,
    rested_at: Nanos,
    listed: Option<Nanos>,
    /// Whether it has come to its end or past the horizon.
    is_through: bool,
    /// The stages of prefetching that it has had since its last turn.
    fetched: u8,
}

impl Plan<'_> {
    /// Replays all the ranks for one client.
    pub fn replay<C: Client>(&self, client: &mut C) -> Tally {
        self.replay_shared(client, &mut Alone).expect("a lone worker exchanges nothing")
    }

    /// Replays this worker's ranks while the other workers replay theirs. The tally is of all.
    pub fn replay_shared<C: Client>(&self, client: &mut C, exchange: &mut dyn Exchange) -> Result<Tally> {
        let _task = self.run.pass("Matching");
        let budget = ((LEAD / self.run.ranks.len()) as i64).clamp(LEAST_BUDGET, 1024);
        let mut worker = Worker {
            plan: self,
            first: self.share.start,
            machines: self.share.clone().map(|place| Machine::new(self, place, client, budget)).collect(),
            seats: vec![Seat::default(); self.share.len()],
            router: Router::new(self, client, exchange.worker(), exchange.workers()),
            budget,
            tired: BTreeSet::new(),
            due: BTreeSet::new(),
            held: BTreeSet::new(),
            untold: BTreeSet::new(),
            awaits_finished: false,
            finished: Vec::new(),
            behind: self.share.len(),
        };
        while worker.round(exchange)? {}
        let Worker { mut router, machines, .. } = worker;
        router.close();
        machines.into_iter().for_each(|machine| machine.calls.finish(self, &mut router));
        Ok(exchange.allgather(router.pending.tally)?.into_iter().fold(Tally::default(), Tally::add))
    }
}

impl<C: Client> Worker<'_, C> {
    /// Runs what can run and trades messages. Gives whether there is more to do.
    fn round(&mut self, exchange: &mut dyn Exchange) -> Result<bool> {
        for _ in 0..(self.machines.len() / TRADES).max(256) {
            let Some(place) = self.router.pending.roster.ready.pop() else { break };
            self.run(place);
        }
        let status = Status { is_behind: self.behind > 0, ..self.status() };
        let parcels = self.router.pending.outbox.collect().map(|messages| (status.clone(), messages));
        let parcels: Vec<(Status, Vec<WorkerMessage<C::Stamp>>)> = exchange.deal(parcels.collect())?;

        let mut all = Status::default();
        for (status, messages) in parcels {
            messages.into_iter().for_each(|message| self.router.deliver(message));
            status.finished.iter().for_each(|&place| self.router.pending.roster.note_end(place));
            // Once a rank has ended, the ranks that are held for it can be released.
            all.is_busy |= status.is_busy || !status.finished.is_empty();
            self.awaits_finished |= !status.finished.is_empty();
            all.is_behind |= status.is_behind;
            all.tired = all.tired.into_iter().chain(status.tired).min();
            all.held = all.held.into_iter().chain(status.held).min();
        }
        match all {
            Status { is_busy: true, .. } => {}
            Status { is_behind: false, .. } => return Ok(false),
            Status { tired: Some(time), held, .. }
                if held.is_none_or(|(end, _, firmly)| firmly || time <= end) =>
            {
                self.wake(time);
            }
            Status { held: Some((_, place, false)), .. } => self.release(place),
            Status { held: Some(_), .. } if self.awaits_finished => self.release_from_finished(),
            Status { held: Some((_, place, true)), .. } => self.break_standstill(place, exchange)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn run(&mut self, place: usize) {
        if self.machines.len() > CACHED_RANKS {
            self.prefetch(place);
        }
        let seat = &mut self.seats[place - self.first];
        let stop = self.machines[place - self.first].run(&mut self.router);
        // The rank has now left the call in which it last stopped.
        if (seat.time >= self.plan.horizon || matches!(stop, Stop::Finished)) && !seat.is_through {
            (seat.is_through, self.behind) = (true, self.behind - 1);
        }
        seat.fetched = 0;
        match stop {
            Stop::Held(end) => seat.time = end,
            Stop::Tired(time) => {
                seat.time = time;
                self.tired.insert((time, place));
                self.due.insert((seat.rested_at.min(time), place));
            }
            Stop::Finished => {
                self.router.pending.roster.note_end(place);
                self.finished.push(place);
            }
        }
        self.router.pending.roster.note_move(place);
    }

    /// Takes this rank and the next through all the stages of prefetching, and those after them through fewer.
    fn prefetch(&mut self, place: usize) {
        let coming = std::iter::once(&place).chain(self.router.pending.roster.ready.iter().rev());
        for (place, stages) in coming.zip([3, 3, 2, 1]) {
            let (machine, seat) = (&self.machines[place - self.first], &mut self.seats[place - self.first]);
            (seat.fetched..stages).for_each(|stage| machine.prefetch(stage, &self.router));
            seat.fetched = seat.fetched.max(stages);
        }
    }

    fn status(&mut self) -> Status {
        let pending = &self.router.pending;
        let is_busy = !pending.outbox.is_empty() || !pending.roster.ready.is_empty();
        let finished = std::mem::take(&mut self.finished);
        if is_busy {
            return Status { is_busy, finished, ..Status::default() };
        }
        let moved = self.router.pending.roster.take_moved();
        let pending = &self.router.pending;
        for place in moved {
            self.untold.insert(place);
            let seat = &mut self.seats[place - self.first];
            seat.listed.map(|end| self.held.remove(&(end, place)));
            seat.listed = (pending.roster.lacking[place] > 0).then_some(seat.time);
            self.held.extend(seat.listed.map(|end| (end, place)));
        }
        let firmly = |place: usize| {
            self.machines[place - self.first].calls.unmet(pending).any(|(_, why)| why.is_none())
        };
        let held = self.held.first().map(|&(end, place)| (end, place, firmly(place)));
        Status { finished, tired: self.tired.first().map(|&(time, _)| time), held, ..Status::default() }
    }

    /// Gives a new budget to the ranks that got their last one no later than `time`.
    fn wake(&mut self, time: Nanos) {
        while let Some(&(_, place)) = self.due.first().filter(|(since, _)| *since <= time) {
            let seat = &mut self.seats[place - self.first];
            self.due.pop_first();
            self.tired.remove(&(seat.time, place));
            (seat.rested_at, self.machines[place - self.first].calls.budget) = (seat.time, self.budget);
            self.router.pending.roster.ready.push(place);
        }
    }

    /// Ends the waiting for ranks that have finished.
    fn release_from_finished(&mut self) {
        self.awaits_finished = false;
        let pending = &mut self.router.pending;
        let unmet =
            self.held.iter().flat_map(|&(_, place)| self.machines[place - self.first].calls.unmet(pending));
        let hopeless = unmet.filter_map(|(slot, why)| Some((slot, why.filter(|&why| why != Reason::Later)?)));
        for (slot, reason) in Vec::from_iter(hopeless) {
            pending.give_up(slot, reason);
        }
    }

    /// Releases the operations that the client chooses, or else the `earliest` rank.
    fn break_standstill(&mut self, earliest: usize, exchange: &mut dyn Exchange) -> Result<()> {
        let Router { client, pending, .. } = &mut self.router;
        let untold = std::mem::take(&mut self.untold).into_iter();
        let moved = untold.map(|place| (place, self.machines[place - self.first].held(pending)));
        let releases = client.break_standstill(moved, exchange)?;
        if releases.is_empty() {
            self.release(earliest);
        }
        releases.into_iter().for_each(|release| self.router.release(release));
        Ok(())
    }

    /// Lets a rank go on without its partners, if it is one of this worker's.
    fn release(&mut self, place: usize) {
        let Some(machine) = place.checked_sub(self.first).and_then(|index| self.machines.get(index)) else {
            return;
        };
        // The tracer writes its counts of unrecorded calls late, so where calls are left out a
        // standstill is no sign that the ranks wait for each other.
        let stuck = if self.plan.partial { Reason::Skipped } else { Reason::Standstill };
        let pending = &mut self.router.pending;
        for (slot, reason) in machine.calls.unmet(pending).collect::<Vec<_>>() {
            pending.give_up(slot, reason.unwrap_or(stuck));
        }
    }
}
