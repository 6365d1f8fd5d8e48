//! The entries of one collective operation.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::*;

use crate::call_ref::CallRef;
use crate::vector_clock::VectorClock;

/// One member's call.
pub(crate) struct Entry {
    pub call: CallRef,
    /// Its rank's position in the run.
    pub rank: usize,
    pub after: VectorClock,
    /// Its `Give`s and `Take`s, in [`Gathering::blocks`].
    pub blocks: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Gathering {
    pub entries: Vec<Entry>,
    pub blocks: Vec<Action>,
    /// What precedes any of the entries.
    pub after: VectorClock,
    /// The members before this one have entered, or never will.
    pub cursor: u32,
    /// The members that finished without entering.
    pub absentees: Vec<WorldRank>,
    /// How many entries have not ended.
    pub inside: u32,
    pub judged: bool,
    by_rank: FxHashMap<WorldRank, usize>,
}

impl Gathering {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.blocks.clear();
        self.absentees.clear();
        self.by_rank.clear();
        (self.after, self.cursor, self.judged) = (VectorClock::default(), 0, false);
    }

    pub fn entry_of(&mut self, rank: WorldRank) -> Option<&Entry> {
        let new = self.entries.iter().enumerate().skip(self.by_rank.len());
        self.by_rank.extend(new.map(|(index, entry)| (entry.call.rank, index)));
        self.entries.get(*self.by_rank.get(&rank)?)
    }

    /// An entry's blocks of data, with whether it gives them.
    pub fn data(&self, entry: &Entry) -> impl Iterator<Item = (bool, &Blocks)> + use<'_> {
        self.blocks[entry.blocks.clone()].iter().filter_map(|action| match action {
            Action::Give(blocks) if blocks.bytes > Bytes(0) => Some((true, blocks)),
            Action::Take(blocks) if blocks.bytes > Bytes(0) => Some((false, blocks)),
            _ => None,
        })
    }
}
