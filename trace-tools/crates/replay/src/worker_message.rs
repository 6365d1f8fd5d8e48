//! What the ranks of one worker write to those of the others.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::{CommRank, Nanos, WorldRank};
use trace_load::GlobalComm;
use trace_load::exchange::owner;

use crate::{Envelope, Group, Instance, Partner, Scope, Side, Slot};

/// All that one worker ever tells another about an operation.
#[derive(Serialize, Deserialize)]
pub(crate) enum WorkerMessage<S> {
    Send {
        envelope: Envelope,
        side: Side<S>,
        /// Where the sender wants to be told of the receive.
        reply: Option<Slot>,
        ambiguous: bool,
    },
    SkipSends(Envelope, u64),
    Enter(Instance, Entry<S>),
    Absent(GlobalComm, u16, Range<u64>),
    Answer(Slot, Partner<S>),
    /// One answer for many members of a collective.
    Answers(Vec<Slot>, Rc<Group<S>>),
}

/// The messages that one worker has written since the last exchange.
pub(crate) struct Outbox<S> {
    worker: usize,
    /// The size of the run.
    size: u32,
    /// By worker.
    messages: Vec<Vec<WorkerMessage<S>>>,
    /// Where among a worker's messages each group's answers are collected.
    addressed: FxHashMap<(usize, *const Group<S>), usize>,
    /// The latest entry among the messages, for each half of each collective.
    latest: FxHashMap<(Instance, Option<bool>), Nanos>,
}

impl<S> Outbox<S> {
    pub fn new(worker: usize, workers: usize, size: u32) -> Self {
        let messages = (0..workers).map(|_| Vec::new()).collect();
        Self { worker, size, messages, addressed: FxHashMap::default(), latest: FxHashMap::default() }
    }

    /// The worker of a rank, unless it is this one.
    #[inline(always)]
    pub fn elsewhere(&self, rank: WorldRank) -> Option<usize> {
        let workers = Some(self.messages.len()).filter(|&workers| workers > 1)?;
        Some(owner(rank, self.size, workers)).filter(|&worker| worker != self.worker)
    }

    pub fn write(&mut self, worker: usize, message: WorkerMessage<S>) {
        self.messages[worker].push(message);
    }

    /// Notes an entry that is about to be written, and says whether one that began later has been.
    pub fn has_later_entry(&mut self, instance: Instance, half: Option<bool>, start: Nanos) -> bool {
        let latest = self.latest.entry((instance, half)).or_default();
        *latest = start.max(*latest);
        *latest > start
    }

    /// Tells another worker's operation its partner.
    pub fn answer(&mut self, worker: usize, slot: Slot, partner: Partner<S>) {
        let messages = &mut self.messages[worker];
        let Partner::Group(group) = partner else {
            return messages.push(WorkerMessage::Answer(slot, partner));
        };
        let place = *self.addressed.entry((worker, Rc::as_ptr(&group))).or_insert(messages.len());
        match messages.get_mut(place) {
            Some(WorkerMessage::Answers(slots, _)) => slots.push(slot),
            _ => messages.push(WorkerMessage::Answers(vec![slot], group)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.iter().all(Vec::is_empty)
    }

    /// Takes the messages for each worker.
    pub fn collect(&mut self) -> impl Iterator<Item = Vec<WorkerMessage<S>>> {
        self.addressed.clear();
        self.latest.clear();
        self.messages.iter_mut().map(std::mem::take)
    }
}

/// A member's entry into a collective.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry<S> {
    pub side: Side<S>,
    /// Whom it wants to be told of, and where.
    pub scope: Scope,
    pub slot: Slot,
    pub position: Option<CommRank>,
    pub is_root: bool,
    /// On an inter-communicator, which of the two groups it is in.
    pub half: Option<bool>,
}
