//! What the ranks of one worker write to those of the others.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::{Nanos, WorldRank};
use trace_load::GlobalComm;
use trace_load::exchange::owner;

use crate::collective_matcher::Entry;
use crate::{Group, Instance, Lane, Partner, Side, Slot};

/// All that ranks ever share.
#[derive(Serialize, Deserialize)]
pub(crate) enum Letter<S> {
    Send {
        lane: Lane,
        side: Side<S>,
        /// Where the sender wants to be told of the receive.
        reply: Option<Slot>,
        ambiguous: bool,
    },
    SkipSends(Lane, u64),
    Enter(Instance, Entry<S>),
    Absent(GlobalComm, u16, Range<u64>),
    Answer(Slot, Partner<S>),
    /// One answer for many members of a collective.
    Answers(Vec<Slot>, Rc<Group<S>>),
}

/// The letters that one worker has written since the last exchange.
pub(crate) struct Outbox<S> {
    worker: usize,
    /// The size of the run.
    size: u32,
    /// By worker.
    letters: Vec<Vec<Letter<S>>>,
    /// Where among a worker's letters each group's answers are collected.
    addressed: FxHashMap<(usize, *const Group<S>), usize>,
    /// The latest entry among the letters, for each half of each collective.
    latest: FxHashMap<(Instance, Option<bool>), Nanos>,
}

impl<S> Outbox<S> {
    pub fn new(worker: usize, workers: usize, size: u32) -> Self {
        let letters = (0..workers).map(|_| Vec::new()).collect();
        Self { worker, size, letters, addressed: FxHashMap::default(), latest: FxHashMap::default() }
    }

    /// The worker of a rank, unless it is this one.
    #[inline(always)]
    pub fn elsewhere(&self, rank: WorldRank) -> Option<usize> {
        let workers = Some(self.letters.len()).filter(|&workers| workers > 1)?;
        Some(owner(rank, self.size, workers)).filter(|&worker| worker != self.worker)
    }

    pub fn write(&mut self, worker: usize, letter: Letter<S>) {
        self.letters[worker].push(letter);
    }

    /// Notes an entry that is about to be written, and says whether one that began later has been.
    pub fn has_later_entry(&mut self, instance: Instance, half: Option<bool>, start: Nanos) -> bool {
        let latest = self.latest.entry((instance, half)).or_default();
        *latest = start.max(*latest);
        *latest > start
    }

    /// Tells another worker's operation its partner.
    pub fn answer(&mut self, worker: usize, slot: Slot, partner: Partner<S>) {
        let letters = &mut self.letters[worker];
        let Partner::Group(group) = partner else { return letters.push(Letter::Answer(slot, partner)) };
        let place = *self.addressed.entry((worker, Rc::as_ptr(&group))).or_insert(letters.len());
        match letters.get_mut(place) {
            Some(Letter::Answers(slots, _)) => slots.push(slot),
            _ => letters.push(Letter::Answers(vec![slot], group)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.letters.iter().all(Vec::is_empty)
    }

    /// Takes the letters for each worker.
    pub fn collect(&mut self) -> impl Iterator<Item = Vec<Letter<S>>> {
        self.addressed.clear();
        self.latest.clear();
        self.letters.iter_mut().map(std::mem::take)
    }
}
