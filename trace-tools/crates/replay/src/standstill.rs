//! What a client sees and decides when the ranks wait for each other.

use trace_format::{Event, WorldRank};

use crate::{Instance, Operation, Slot};

/// A rank that is held in a call.
pub struct Held<'a, State, Stamp> {
    /// The client's state of the rank.
    pub state: &'a State,
    /// The call.
    pub event: Event<'a>,
    /// The first of the call's operations that lacks its partner.
    pub operation: &'a Operation<Stamp>,
    /// That operation's slot.
    pub slot: Slot,
    /// Whether the rank has messages or collectives under way that the call does not end.
    pub has_other_requests: bool,
}

/// An operation that is to end without all that it is held for.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// Whose it is.
    pub rank: WorldRank,
    /// Its [slot](Held::slot).
    pub slot: Slot,
    /// Its collective, if it is to learn of the members that have entered so far. Otherwise its partner
    /// is [`Reason::Standstill`](crate::Reason::Standstill).
    pub hears: Option<Instance>,
}
