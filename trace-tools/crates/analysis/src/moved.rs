//! The bytes that one event moves, summed over its peers.

use trace_format::sums::traffic::{Traffic, flows};
use trace_format::{Direction, Event, Shape};

/// As in the profile, but a receive's bytes are those of the call that completes it.
/// Cancelling takes bytes back, so they can be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    /// To other ranks.
    pub sent: i64,
    /// From other ranks.
    pub received: i64,
    /// From files.
    pub read: i64,
    /// To files.
    pub written: i64,
}

impl Moved {
    /// What a call of this shape moves.
    pub fn by(shape: &Shape<'_>) -> Self {
        let mut moved = Self::default();
        flows(shape, |flow| {
            let bytes = i64::try_from((flow.bytes * flow.peers.count.max(1).into()).0).unwrap_or(i64::MAX);
            let sum = match (flow.traffic, flow.direction) {
                (Traffic::File, Direction::Out) => &mut moved.written,
                (Traffic::File, Direction::In) => &mut moved.read,
                (_, Direction::Out) => &mut moved.sent,
                (_, Direction::In) => &mut moved.received,
            };
            *sum = sum.saturating_add(if flow.undone { -bytes } else { bytes });
        });
        moved
    }

    /// What all the calls that an event stands for move together.
    pub fn in_all(event: &Event<'_>) -> Self {
        let Self { sent, received, read, written } = Self::by(&event.shape);
        let calls = i64::try_from(event.calls).unwrap_or(i64::MAX);
        let [sent, received, read, written] =
            [sent, received, read, written].map(|it| it.saturating_mul(calls));
        Self { sent, received, read, written }
    }
}
