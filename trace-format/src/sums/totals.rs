//! The sums behind `matrix`, `profile` and summary mode. They need no definitions and no order.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::sums::traffic::{Traffic, flows};
use crate::*;

/// The sums over some events of one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Calls and their time. Markers are among them: see [`Function::is_mpi`].
    pub calls: FxHashMap<CallKey, CallSums>,
    /// Messages and their bytes.
    pub flows: FxHashMap<FlowKey, FlowSums>,
    /// What the counters counted.
    pub counts: FxHashMap<(CallKey, CounterId), Counts>,
}

/// The sums of [`Action::Counted`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Counts {
    pub before: u64,
    pub inside: u64,
}

impl Counts {
    fn add(&mut self, more: Self) {
        self.before = self.before.saturating_add(more.before);
        self.inside = self.inside.saturating_add(more.inside);
    }
}

/// What calls are told apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct CallKey {
    pub thread: ThreadId,
    pub function: Function,
    pub site: SiteId,
    pub comm: Option<CommId>,
    /// Of the largest message that the call starts or ends, if its size is known in the call.
    pub size: Option<SizeClass>,
}

/// The sums for one [`CallKey`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSums {
    /// How many calls.
    pub calls: u64,
    /// The time in them.
    pub time: Ticks,
    /// The part of `time` that is also within other MPI calls, through callbacks.
    pub nested: Ticks,
}

/// What flows are told apart by. See [`Flow`](crate::sums::traffic::Flow).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct FlowKey {
    /// The call that started the transfer, with the flow's own communicator and size.
    pub call: CallKey,
    pub traffic: Traffic,
    pub direction: Direction,
    pub peers: Peers,
}

/// The sums for one [`FlowKey`], for each of its peers.
///
/// A cancellation subtracts, so the sums over a part of a trace may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct FlowSums {
    pub messages: i64,
    pub bytes: i64,
}

/// Sizes with the same highest bit: 0, 1, 2 to 3, 4 to 7, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SizeClass(u8);

impl SizeClass {
    /// The class of a size.
    pub fn of(bytes: Bytes) -> Self {
        Self((u64::BITS - bytes.0.leading_zeros()) as u8)
    }

    /// The smallest and the largest size in the class.
    pub fn bounds(self) -> (Bytes, Bytes) {
        let largest = 1u64.checked_shl(self.0.into()).unwrap_or(0).wrapping_sub(1);
        (Bytes(largest - largest / 2), Bytes(largest))
    }
}

impl CallSums {
    fn add(&mut self, more: Self) {
        *self = Self {
            calls: self.calls.saturating_add(more.calls),
            time: self.time + more.time,
            nested: self.nested + more.nested,
        };
    }
}

impl FlowSums {
    fn add(&mut self, more: Self) {
        *self = Self {
            messages: self.messages.saturating_add(more.messages),
            bytes: self.bytes.saturating_add(more.bytes),
        };
    }
}

impl Totals {
    /// Adds `calls` calls of one shape, which took `time` together.
    pub fn add(&mut self, thread: ThreadId, shape: &Shape<'_>, calls: u64, time: Ticks) {
        let mut largest = shape.actions.iter().filter_map(ended_size).max();
        let times = i64::try_from(calls).unwrap_or(i64::MAX);
        flows(shape, |flow| {
            largest = largest.max(Some(flow.bytes));
            let call = CallKey {
                thread: flow.thread.unwrap_or(thread),
                function: flow.function,
                site: flow.site,
                comm: Some(flow.comm),
                size: Some(SizeClass::of(flow.bytes)),
            };
            let key = FlowKey { call, traffic: flow.traffic, direction: flow.direction, peers: flow.peers };
            let messages = if flow.undone { -times } else { times };
            let bytes = messages.saturating_mul(i64::try_from(flow.bytes.0).unwrap_or(i64::MAX));
            self.flows.entry(key).or_default().add(FlowSums { messages, bytes });
        });
        let size = largest.map(SizeClass::of);
        let key = CallKey { thread, function: shape.function, site: shape.site, comm: shape.comm(), size };
        let nested = if shape.depth > 0 { time } else { Ticks(0) };
        self.calls.entry(key).or_default().add(CallSums { calls, time, nested });
        for action in shape.actions.iter().rev() {
            let &Action::Counted { counter, before, inside } = action else { break };
            let counts =
                Counts { before: before.saturating_mul(calls), inside: inside.saturating_mul(calls) };
            self.counts.entry((key, counter)).or_default().add(counts);
        }
    }

    /// Adds the events of a block that `keep` their start and end. Each shape is looked at once.
    pub fn add_block(&mut self, block: &Block, keep: impl Fn(Ticks, Ticks) -> bool) {
        for (shape, calls, time) in block.tally(keep) {
            self.add(block.summary().thread, &shape, calls, time);
        }
    }

    /// Adds other sums of the same rank.
    pub fn merge(&mut self, other: &Self) {
        self.merge_as(other, |call| call);
    }

    /// The same sums, with each communicator replaced by the one that stands for it.
    pub(crate) fn with_comms(&self, replace: impl Fn(CommId) -> CommId) -> Self {
        let mut totals = Self::default();
        totals.merge_as(self, |call| CallKey { comm: call.comm.map(&replace), ..call });
        totals
    }

    fn merge_as(&mut self, other: &Self, rekey: impl Fn(CallKey) -> CallKey) {
        for (&call, sums) in &other.calls {
            self.calls.entry(rekey(call)).or_default().add(*sums);
        }
        for (&(call, counter), counts) in &other.counts {
            self.counts.entry((rekey(call), counter)).or_default().add(*counts);
        }
        for (&flow, sums) in &other.flows {
            self.flows.entry(FlowKey { call: rekey(flow.call), ..flow }).or_default().add(*sums);
        }
    }
}

/// The size of a send or write that ends here, having been counted as a flow where it started.
fn ended_size(action: &Action) -> Option<Bytes> {
    match action {
        Action::Request(Request {
            verb: Verb::Completed,
            operation: Operation::Send | Operation::Write,
            message,
            ..
        }) => Some(message.bytes),
        _ => None,
    }
}
