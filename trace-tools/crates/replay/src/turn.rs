//! What a call puts into the matching.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{ThreadId, WorldRank, *};
use trace_load::GlobalComm;

use crate::completion::{Buffering, Scope};
use crate::{Envelope, Instance, Reason};

/// One or more places in the order of a queue or communicator.
#[derive(Clone, Debug)]
pub enum Turn<'a> {
    /// A recorded operation begins.
    Start(Start<'a>),
    /// Sends (`Out`) or receives (`In`) that the trace does not have.
    Skip(Direction, Envelope, u64),
    /// The collectives on a communicator and channel that the trace does not have. A range that ends
    /// at `u64::MAX` says that no more will come.
    Absent(GlobalComm, u16, Range<u64>),
}

/// The beginning of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    /// The action that begins it. `MPI_Finalize` gets a `Collective` of its own.
    pub action: &'a Action,
    /// Its part.
    pub role: Role,
    /// Where it meets its partners.
    pub place: Place,
    /// Its request, if it goes on after the call. The edges of a neighbourhood collective share one.
    pub request: Option<RequestId>,
    /// Whether it takes a turn in its queue, but perhaps not this one.
    pub ambiguous: bool,
    /// Whether it cannot end before its partners have begun, in any MPI.
    pub binding: bool,
}

impl<'a> Start<'a> {
    /// The start of a send, receive or probe whose turn is certain.
    #[inline(always)]
    pub(crate) fn message(action: &'a Action, role: Role, place: Place, request: Option<RequestId>) -> Self {
        let binding = match action {
            Action::Send(send) => Buffering::Always.holds(send.mode, send.message.bytes),
            _ => true,
        };
        Self { action, role, place, request, ambiguous: false, binding }
    }
}

/// An operation's part in the matching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It sends.
    Send,
    /// It receives.
    Receive,
    /// It looks at what the next receive with its envelope would take.
    Probe,
    /// It joins a collective, in which it needs the data of these members.
    Collective(Collective, Scope),
}

/// Where an operation meets its partners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the queue of an envelope.
    Envelope(Envelope),
    /// In a collective.
    Instance(Instance),
    /// It cannot.
    Nowhere(Reason),
}

/// The parts that calls have in handovers, by rank, thread and event number.
pub(crate) type Handovers = FxHashMap<(WorldRank, ThreadId, u64), Vec<(Role, Envelope)>>;
