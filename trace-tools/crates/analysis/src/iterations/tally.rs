//! What each loop of a thread did, in sums whose size does not depend on the number of calls.

use std::ops::{Add, Sub};

use trace_base::order::Order;
use trace_base::units;
use trace_format::Nanos;

use super::calls::Calls;
use super::rounds::{LastTest, Passage, walk};
use super::structure::{LoopId, Structure};

/// How many of a loop's first pauses are kept.
const PAUSES: usize = 256;
/// No exchange has more rounds than this. A cube has 26 neighbours, to which it sends and from which it receives.
const LONGEST_BURST: u64 = 64;
/// Packing a buffer between two messages takes less than this; a step rarely does.
const PACKING: Nanos = Nanos(50_000);

/// What a stretch of a thread holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    pub time: Nanos,
    /// The part of `time` that is outside MPI.
    pub computation: Nanos,
    pub calls: u64,
}

impl Add for Amount {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            time: self.time + more.time,
            computation: self.computation + more.computation,
            calls: self.calls + more.calls,
        }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self {
            time: self.time - less.time,
            computation: self.computation - less.computation,
            calls: self.calls - less.calls,
        }
    }
}

impl Amount {
    fn of_computation(time: Nanos) -> Self {
        Self { time, computation: time, calls: 0 }
    }
}

/// How many rounds a loop did each time that it ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trips {
    pub first: u64,
    pub last: u64,
    /// The fewest and the most of the other times.
    pub between: Option<(u64, u64)>,
}

/// One loop.
#[derive(Default)]
pub struct Tally {
    /// How many times it ran.
    pub entries: u64,
    pub rounds: u64,
    pub trips: Trips,
    /// How many loops were already running when it first began, and how many went on when it last ended.
    pub running_around: [usize; 2],
    /// From its first call to its last, each time.
    inside: Amount,
    /// The computation between its rounds.
    between_rounds: Nanos,
    /// The computation before or after it, whichever is longer each time.
    beside: Nanos,
    /// How many rounds there are and what they hold, by the number of bits in their number of calls.
    by_size: Vec<(u64, Amount)>,
    /// The first pauses between rounds, each after so many rounds of its entry.
    pauses: Vec<(u64, Nanos)>,
    current: Entry,
}

/// The loop while it runs. The amounts count from the start of the run.
#[derive(Clone, Copy, Default)]
struct Entry {
    start: Amount,
    round_start: Amount,
    whole_rounds: u64,
    gap_before: Nanos,
    last_test: LastTest,
}

/// The tally of each loop of the structure.
pub fn tally(calls: &Calls<'_>, structure: &Structure) -> Vec<Tally> {
    let mut tallies = Vec::from_iter(structure.loops.iter().map(|_| Tally::default()));
    let mut so_far = Amount::default();
    walk(calls, structure, |passage| {
        let before = Amount { time: passage.gap.start, ..so_far };
        let after = before + Amount::of_computation(passage.gap.end - passage.gap.start);
        for &id in passage.ended() {
            tallies[id].end(structure, id, passage, before);
        }
        if let Some(id) = passage.turned() {
            tallies[id].turn(before, after);
        }
        for &id in passage.begun() {
            tallies[id].begin(passage, after);
        }
        so_far = Amount { calls: after.calls + 1, ..after };
    });
    tallies
}

impl Tally {
    fn begin(&mut self, passage: &Passage<'_>, now: Amount) {
        if self.entries == 0 {
            self.running_around[0] = passage.moved.running();
        }
        let gap_before = passage.gap.end - passage.gap.start;
        self.current = Entry { start: now, round_start: now, gap_before, ..Entry::default() };
    }

    fn turn(&mut self, before: Amount, after: Amount) {
        let (round, pause) = (after - self.current.round_start, (after - before).time);
        self.count(round);
        self.current.last_test.turn(round.calls);
        self.current.round_start = after;
        self.between_rounds += pause;
        if self.pauses.len() < PAUSES {
            self.pauses.push((self.current.whole_rounds, pause));
        }
    }

    fn end(&mut self, structure: &Structure, id: LoopId, passage: &Passage<'_>, now: Amount) {
        let round = now - self.current.round_start;
        if !self.current.last_test.end(structure, id, passage, round.calls) {
            self.count(round);
        }
        self.inside = self.inside + (now - self.current.start);
        self.beside += self.current.gap_before.max(passage.gap.end - passage.gap.start);
        self.running_around[1] = passage.moved.running();
        let Trips { first, last, between } = &mut self.trips;
        match self.entries {
            0 => *first = self.current.whole_rounds,
            1 => {}
            _ => {
                *between = Some(
                    between.map_or((*last, *last), |(fewest, most)| (fewest.min(*last), most.max(*last))),
                )
            }
        }
        *last = self.current.whole_rounds;
        self.entries += 1;
    }

    fn count(&mut self, round: Amount) {
        self.rounds += 1;
        self.current.whole_rounds += 1;
        let size = round.calls.max(1).ilog2() as usize;
        self.by_size.resize(self.by_size.len().max(size + 1), Default::default());
        self.by_size[size] = (self.by_size[size].0 + 1, self.by_size[size].1 + round);
    }

    /// Whether it was ever seen to go round.
    pub fn repeats(&self) -> bool {
        self.rounds > self.entries
    }

    /// What it holds. Its first round computes before its first call, or its last after its last, as the others do.
    pub fn amount(&self) -> Amount {
        let usual_pause = self.between_rounds.0 / (self.rounds - self.entries).max(1);
        self.inside + Amount::of_computation(self.beside.min(Nanos(usual_pause.saturating_mul(self.entries))))
    }

    /// The shares of its calls and of its time that the smaller half of its rounds hold.
    pub fn shares_of_smaller_half(&self) -> (f64, f64) {
        let (mut rounds, mut smaller) = (0, Amount::default());
        for &(count, amount) in &self.by_size {
            if rounds * 2 <= self.rounds {
                (rounds, smaller) = (rounds + count, smaller + amount);
            }
        }
        (units::share(smaller.calls, self.inside.calls), units::share(smaller.time.0, self.inside.time.0))
    }

    /// The length of its bursts, if its rounds come so many in a row with no work between them, and then a pause.
    /// A loop over neighbours does that, when the loop around it makes no other call.
    pub fn burst(&self) -> Option<u64> {
        (2..=LONGEST_BURST).find(|&length| {
            let pauses = |ends_burst| {
                let chosen =
                    self.pauses.iter().filter(move |(rounds, _)| rounds.is_multiple_of(length) == ends_burst);
                chosen.map(|(_, pause)| pause.0)
            };
            // A lost time slice only lengthens a pause. So a few within the bursts may be long, and none between is short.
            let mut within = Vec::from_iter(pauses(false));
            within.order();
            let nearly_longest = within.get(within.len() * 9 / 10).copied().unwrap_or(u64::MAX);
            let between = pauses(true).min().unwrap_or(0);
            pauses(true).count() >= 2 && nearly_longest < PACKING.0 && between > nearly_longest * 10
        })
    }
}
