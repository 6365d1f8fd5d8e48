//! The state of the strict replay, which the checks of messages, collectives and races share.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;
use trace_load::{GlobalComm, Run};
use trace_replay::{Channels, Instance, Requests, Slot};

use crate::attendance::Attendance;
use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::gathering::Gathering;
use crate::inspectors::Inspectors;
use crate::races::Races;
use crate::signature::{LocalTypes, Types};
use crate::vector_clock::VectorClock;

/// An operation in flight: an index into [`Replay::operations`].
pub(crate) type Id = Slot;

pub(crate) struct Operation {
    pub call: CallRef,
    pub kind: Awaits,
    /// What precedes its start; once it has met its partner, what precedes that one's.
    pub after: VectorClock,
    /// The place of the receive among those that its rank posted.
    pub post: u64,
    /// Whether it has met its partner.
    pub met: bool,
    pub ended: bool,
    /// Whether it is let off the waiting that MPI does not require.
    pub relaxed: bool,
    /// Whether its partner may really be another.
    pub ambiguous: bool,
}

impl Operation {
    #[inline(always)]
    pub fn new(call: CallRef, after: VectorClock, ambiguous: bool) -> Self {
        Self {
            call,
            kind: Awaits::Nothing,
            after,
            post: 0,
            met: false,
            ended: false,
            relaxed: false,
            ambiguous,
        }
    }
}

/// What an operation needs before it can end. Ranks are positions in the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Awaits {
    Nothing,
    Receive {
        at: usize,
        comm: GlobalComm,
        /// Whether an MPI that buffers nothing holds the send, and whether every MPI does.
        may_wait: bool,
        must_wait: bool,
    },
    Send {
        from: usize,
        comm: GlobalComm,
        tag: Tag,
    },
    /// `all` says that it needs every member in any MPI.
    Members {
        instance: Instance,
        entry: usize,
        all: bool,
    },
}

/// One rank in the replay.
#[derive(Default)]
pub(crate) struct Player {
    pub clock: VectorClock,
    pub posts: u64,
    pub requests: Requests,
    /// The operations of the calls in progress.
    pub blocking: Vec<(ThreadId, Id)>,
    /// What the call that it is leaving still has to end, last first.
    pub leaving: Vec<Id>,
    /// That call, if it had to wait.
    pub held_in: Option<CallRef>,
    /// Wildcards of which the trace has no outcome, and the unended receives whose messages those may have.
    pub loose: Vec<Id>,
    /// The requests that are open at the end of its trace, once that is needed.
    pub never_ended: Option<FxHashSet<RequestId>>,
    /// The post of each matched probe whose message has no buffer yet.
    pub messages: FxHashMap<RequestId, u64>,
    /// The open requests that need no partner, such as those of file accesses.
    pub local_requests: FxHashMap<RequestId, CallRef>,
    /// Requests whose end the walk met before their start, which racing threads can bring about.
    pub ended_early: FxHashSet<RequestId>,
    pub inspectors: Inspectors,
    /// Whether its trace has lost events so far.
    pub gapped: bool,
    pub done: bool,
}

pub(crate) struct Replay<'a, 'c> {
    pub run: &'a Run,
    pub found: &'c mut Collector<'a>,
    pub players: Vec<Player>,
    pub operations: Vec<Operation>,
    pub spare: Vec<Id>,
    pub channels: Channels,
    /// The sends that matched probes have taken, until a buffer is named.
    pub probed: FxHashMap<(usize, u64), CallRef>,
    pub gatherings: FxHashMap<Instance, Gathering>,
    pub spare_gatherings: Vec<Gathering>,
    pub entered: Attendance,
    /// Communicators whose members are out of step.
    pub tainted: FxHashSet<GlobalComm>,
    pub types: Types,
    pub local_types: Vec<LocalTypes>,
    pub races: Races,
}

impl Replay<'_, '_> {
    /// Lets go of an operation that neither its rank nor a partner will ask for again.
    #[inline(always)]
    pub fn retire(&mut self, id: Id) {
        let operation = &self.operations[id as usize];
        if operation.met && operation.ended {
            self.spare.push(id);
        }
    }

    /// Whether the trace has all that a rank did, up to and with `MPI_Finalize`.
    pub fn is_whole(&self, at: usize) -> bool {
        let rank = &self.run.ranks[at];
        !self.players[at].gapped && !rank.is_partial() && rank.is_complete()
    }
}
