//! One thing to fix, as a plain value.

use std::sync::Arc;

use trace_format::{Nanos, WorldRank};
use trace_load::symbols::{Call, Location};

use crate::mend::Mend;
use crate::waits::Code;

/// One thing to fix. `P` has the figures that show it.
#[derive(Clone, Debug, PartialEq)]
pub struct Item<P> {
    /// What is wrong.
    pub problem: P,
    /// The rank that is most concerned.
    pub rank: WorldRank,
    /// Where to look.
    pub place: Place,
    /// The run time that mending it saves.
    pub saves_ns: Nanos,
}

/// An item before its mend has been replayed. Its `saves_ns` is the time at stake: about the most that it can save.
pub(super) struct Candidate<P> {
    pub item: Item<P>,
    pub mend: Mend,
    /// Whether the mend does more than the item asks for, so that it counts only up to the stake.
    pub is_bound: bool,
    /// Whether what it saves is computation, and so explains none of the time that is lost beside that.
    pub saves_computation: bool,
}

impl<P> Item<P> {
    pub(super) fn mended_by(self, mend: Mend) -> Candidate<P> {
        Candidate { item: self, mend, is_bound: false, saves_computation: false }
    }
}

impl<P> Candidate<P> {
    pub fn map<Q>(self, wrap: impl FnOnce(P) -> Q) -> Candidate<Q> {
        let Self { item: Item { problem, rank, place, saves_ns }, mend, is_bound, saves_computation } = self;
        Candidate {
            item: Item { problem: wrap(problem), rank, place, saves_ns },
            mend,
            is_bound,
            saves_computation,
        }
    }
}

/// Where a problem lies.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// The trace does not tell.
    Unknown,
    /// In a call, given with the path that has most of the stake.
    Call(Call),
    /// In a stretch of code.
    Code(Code),
    /// In the code that leads up to a call or a parallel region, from the last of either.
    Before(Call),
    /// In the loop with this head.
    Loop(Arc<Location>),
    /// In the computation of a region, or else of no region.
    Region(Option<String>),
    /// On a host, and there on these ranges of processors if they are known.
    Host(String, Vec<(u32, u32)>),
}

impl Place {
    /// The line at which to look.
    pub fn line(&self) -> Option<&Location> {
        if let Self::Loop(head) = self { Some(head) } else { self.call().map(|call| &*call.path.site) }
    }

    /// The call at which to look, or which ends the code at which to look.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) | Self::Before(call) | Self::Code(Code { to: call, .. }) => Some(call),
            Self::Unknown | Self::Loop(_) | Self::Region(_) | Self::Host(..) => None,
        }
    }
}
