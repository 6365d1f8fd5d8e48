//! The entries of one collective operation.

use std::ops::Range;

use trace_format::*;

use crate::call_ref::CallRef;

/// One member's call.
pub(crate) struct Entry {
    pub call: CallRef,
    /// Its `Give`s and `Take`s, in [`Gathering::blocks`].
    pub blocks: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Gathering {
    pub entries: Vec<Entry>,
    pub blocks: Vec<Action>,
    /// The members that finished without entering.
    pub absentees: Vec<WorldRank>,
}

impl Gathering {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.blocks.clear();
        self.absentees.clear();
    }

    pub fn add(&mut self, call: CallRef, blocks: &[Action]) {
        let first = self.blocks.len();
        self.blocks.extend(blocks);
        self.entries.push(Entry { call, blocks: first..self.blocks.len() });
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
