//! What a call puts into the matching.

use std::ops::Range;

use trace_format::*;
use trace_load::GlobalComm;

use crate::completion::{Buffering, Scope};
use crate::{Instance, Lane, Reason};

/// One or more places in the order of a lane or communicator.
#[derive(Clone, Debug)]
pub enum Turn<'a> {
    /// A recorded operation begins.
    Start(Start<'a>),
    /// Sends (`Out`) or receives (`In`) that the trace does not have.
    Skip(Direction, Lane, u64),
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
    /// Whether it takes a turn in its lane, but perhaps not this one.
    pub ambiguous: bool,
    /// Whether it cannot end before its partners have begun, in any MPI.
    pub binding: bool,
}

impl<'a> Start<'a> {
    /// That of a send, receive or probe whose turn is certain.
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
    /// It puts something into a lane.
    Send,
    /// It takes something from a lane.
    Receive,
    /// It looks at what the lane's next receive would take.
    Probe,
    /// It joins a collective, in which it needs the data of these members.
    Collective(Collective, Scope),
}

/// Where an operation meets its partners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a lane.
    Lane(Lane),
    /// In a collective.
    Instance(Instance),
    /// It cannot.
    Nowhere(Reason),
}
