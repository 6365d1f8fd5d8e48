//! What must outlive the frames that a file drops: its definitions and the sum of its samples.
//!
//! Programs that make a communicator or a datatype, or pause, in every time step would make these
//! grow for ever. So the older ones are condensed, in ways that keep the totals exact.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame;
use crate::codec::record;
use crate::codec::samples::SampleSums;
use crate::sums::checkpoint::Checkpoint;
use crate::*;

/// So many of the latest freed communicators, and of the latest pauses, stay as they were.
const UNTOUCHED: usize = 256;
/// So many of the first datatypes stay, and twice as many of the latest.
const DATATYPES: usize = 4096;
/// The name of a communicator that stands for several.
const MERGED: &str = "(freed earlier)";

#[derive(Default)]
pub struct Recap {
    pub definitions: Definitions,
    samples: BTreeMap<ThreadId, SampleSums>,
}

impl Recap {
    pub fn add_samples(&mut self, batch: &Samples) {
        self.samples.entry(batch.thread).or_default().add(batch);
    }

    /// The frames that can stand for all the definitions and samples so far.
    pub fn frames(&self) -> io::Result<Vec<u8>> {
        let mut frames = Vec::new();
        let mut definitions = Vec::new();
        self.definitions
            .entries()
            .for_each(|entry| record::append(&mut definitions, &record::encode(&entry)));
        frame::append_definitions(&mut frames, &definitions)?;
        self.samples.values().try_for_each(|sums| frame::append_samples(&mut frames, sums.batch()))?;
        Ok(frames)
    }

    /// Bounds the definitions, and makes the totals of `sum` agree with them.
    pub fn condense(&mut self, sum: &mut Checkpoint) {
        self.merge_freed_comms(sum);
        self.definitions.recording.merge_pauses(UNTOUCHED);
        let datatypes = std::sync::Arc::make_mut(&mut self.definitions.datatypes);
        let (last_forgotten, mut place) = (datatypes.len().saturating_sub(2 * DATATYPES), 0);
        datatypes.retain(|_, _| {
            place += 1;
            place <= DATATYPES || place > last_forgotten
        });
    }

    /// Lets the first of the freed communicators with the same site and members stand for them all.
    fn merge_freed_comms(&mut self, sum: &mut Checkpoint) {
        let Definitions { comms, comm_names, .. } = &mut self.definitions;
        let in_use: FxHashSet<CommId> =
            sum.open.values().flat_map(|request| &request.actions).filter_map(Action::comm).collect();
        let freed: Vec<_> =
            comms.iter().filter(|(id, _)| sum.is_freed(**id) && !in_use.contains(id)).collect();
        let (mut firsts, mut merged) = (FxHashMap::default(), FxHashMap::default());
        for &(&id, comm) in &freed[..freed.len().saturating_sub(UNTOUCHED)] {
            let first = *firsts.entry((comm.kind, comm.site, &comm.members, &comm.remote)).or_insert(id);
            if first != id {
                merged.insert(id, first);
            }
        }
        // A communicator is known across ranks by its parent, which has a lower id.
        for (id, comm) in comms.iter().rev() {
            if let (Origin::Derived { parent, .. }, false) = (&comm.origin, merged.contains_key(id)) {
                merged.remove(parent);
            }
        }
        for (id, first) in &merged {
            comms.remove(id);
            comm_names.remove(id);
            comm_names.insert(*first, MERGED.into());
        }
        if let Some(totals) = sum.totals.as_mut().filter(|_| !merged.is_empty()) {
            *totals = totals.with_comms(|comm| merged.get(&comm).copied().unwrap_or(comm));
        }
    }
}
