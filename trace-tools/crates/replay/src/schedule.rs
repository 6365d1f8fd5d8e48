//! Runs the machines of one worker, and agrees with the others on who goes on when none can.
//!
//! A rank runs until it lacks a partner or has used up its budget of operations. A tired rank rests
//! until the others have caught up with it in time, so one that never waits cannot fill the memory.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use trace_format::Nanos;
use trace_load::Run;
use trace_load::exchange::{Alone, Exchange};

use crate::machine::{LEAST_BUDGET, Machine, Stop};
use crate::router::Office;
use crate::worker_message::Letter;
use crate::{CACHED_RANKS, Client, Partner, Plan, Reason, Tally};

/// About how many operations all ranks together may be ahead by.
const LEAD: usize = 1 << 18;

/// A worker trades letters this often while it goes once round its ranks, since others may be waiting for them.
const TRADES: usize = 12;

/// Replays a whole run for one client.
pub fn replay<C: Client>(run: &Run, client: &mut C) -> Tally {
    Plan::new(run).replay(client)
}

/// What a worker tells the others after each round.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Status {
    /// Whether it has written letters, or has ranks that can go on.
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
    office: Office<'a, C>,
    first: usize,
    machines: Vec<Machine<'a, C>>,
    seats: Vec<Seat>,
    budget: i64,
    /// The tired ranks by their time, and by the time at which they last got a budget.
    tired: BTreeSet<(Nanos, usize)>,
    due: BTreeSet<(Nanos, usize)>,
    /// The held ranks. Ranks are held far more often than all stand still, so those that have
    /// `moved` are put right only then.
    held: BTreeSet<(Nanos, usize)>,
    moved: Vec<usize>,
    finished: Vec<usize>,
    /// How many ranks are not through.
    behind: usize,
}

#[derive(Clone, Default)]
struct Seat {
    time: Nanos,
    rested_at: Nanos,
    listed: Option<Nanos>,
    moved: bool,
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
            office: Office::new(self, client, exchange.worker(), exchange.workers()),
            budget,
            tired: BTreeSet::new(),
            due: BTreeSet::new(),
            held: BTreeSet::new(),
            moved: Vec::new(),
            finished: Vec::new(),
            behind: self.share.len(),
        };
        while worker.round(exchange)? {}
        let Worker { mut office, machines, .. } = worker;
        office.close();
        machines.into_iter().for_each(|machine| machine.calls.finish(self, &mut office));
        Ok(exchange.gather(office.desk.tally)?.into_iter().fold(Tally::default(), Tally::add))
    }
}

impl<C: Client> Worker<'_, C> {
    /// Runs what can run and trades letters. Gives whether there is more to do.
    fn round(&mut self, exchange: &mut dyn Exchange) -> Result<bool> {
        for _ in 0..(self.machines.len() / TRADES).max(256) {
            let Some(place) = self.office.desk.roster.ready.pop() else { break };
            self.run(place);
        }
        let status = Status { is_behind: self.behind > 0, ..self.status() };
        let parcels = self.office.desk.outbox.collect().map(|letters| (status.clone(), letters));
        let parcels: Vec<(Status, Vec<Letter<C::Stamp>>)> = exchange.deal(parcels.collect())?;

        let mut all = Status::default();
        for (status, letters) in parcels {
            letters.into_iter().for_each(|letter| self.office.deliver(letter));
            status.finished.iter().for_each(|&place| self.office.desk.roster.finished[place] = true);
            // News of an end changes what the held ranks can hope for.
            all.is_busy |= status.is_busy || !status.finished.is_empty();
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
            Status { held: Some((_, place, _)), .. } => self.release(place),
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
        let stop = self.machines[place - self.first].run(&mut self.office);
        // It has now left the call in which it last stopped.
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
                self.office.desk.roster.finished[place] = true;
                self.finished.push(place);
            }
        }
        if !std::mem::replace(&mut seat.moved, true) {
            self.moved.push(place);
        }
    }

    /// Takes this rank and the next through all the stages of prefetching, and those after them through fewer.
    fn prefetch(&mut self, place: usize) {
        let coming = std::iter::once(&place).chain(self.office.desk.roster.ready.iter().rev());
        for (place, stages) in coming.zip([3, 3, 2, 1]) {
            let (machine, seat) = (&self.machines[place - self.first], &mut self.seats[place - self.first]);
            (seat.fetched..stages).for_each(|stage| machine.prefetch(stage, &self.office));
            seat.fetched = seat.fetched.max(stages);
        }
    }

    fn status(&mut self) -> Status {
        let desk = &self.office.desk;
        let is_busy = !desk.outbox.is_empty() || !desk.roster.ready.is_empty();
        let finished = std::mem::take(&mut self.finished);
        if is_busy {
            return Status { is_busy, finished, ..Status::default() };
        }
        for place in self.moved.drain(..) {
            let seat = &mut self.seats[place - self.first];
            seat.listed.map(|end| self.held.remove(&(end, place)));
            (seat.listed, seat.moved) = ((desk.roster.lacking[place] > 0).then_some(seat.time), false);
            self.held.extend(seat.listed.map(|end| (end, place)));
        }
        let firmly =
            |place: usize| self.machines[place - self.first].calls.unmet(desk).any(|(_, why)| why.is_none());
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
            self.office.desk.roster.ready.push(place);
        }
    }

    /// Lets a rank go on without its partners, if it is one of this worker's.
    fn release(&mut self, place: usize) {
        let Some(machine) = place.checked_sub(self.first).and_then(|index| self.machines.get(index)) else {
            return;
        };
        // The tracer writes its counts of unrecorded calls late, so where calls are left out a
        // standstill is no sign that the ranks wait for each other.
        let stuck = if self.plan.partial { Reason::Skipped } else { Reason::Standstill };
        let desk = &mut self.office.desk;
        for (slot, reason) in machine.calls.unmet(desk).collect::<Vec<_>>() {
            let partner = Partner::Unknown(reason.unwrap_or(stuck));
            desk.roster.settle(&mut desk.operations[slot as usize], || partner);
        }
    }
}
