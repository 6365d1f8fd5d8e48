//! How long a call stalled in the traced run.

use trace_format::Event;
use trace_replay::{Ended, Operation, Partner, Place, Role, Scope};

use super::{Stamp, Thread, carries_data};
use crate::predict::network::{Network, quantity_of};
use crate::predict::stalls::stall;

/// The time that a call took beyond its price on the traced machine, counted from when it began to
/// wait and its last partner had begun. It is 0 where a late rank may be the cause.
pub(super) fn stalled(traced: &Network, thread: &Thread, event: &Event<'_>, ended: Ended<'_, Stamp>) -> f64 {
    let (mut origin, mut usual) = (thread.since, 0.0);
    // A send with no receive in sight may have waited for room in its receiver's buffers.
    let mut explained = ended.clone().next().is_none();
    for operation in ended {
        let Some(price) = price(traced, operation) else { return 0.0 };
        usual += price;
        if let Some(partner) = operation.partner.last().filter(|partner| partner.start <= event.end) {
            (origin, explained) = (origin.max(partner.start), true);
        }
    }
    for (between, bytes) in &thread.sends {
        usual += traced.wire(*between).message(bytes.0).send;
    }
    if explained { stall((event.end - origin).0 as f64, usual) } else { 0.0 }
}

/// The price of an operation, if it can wait for no rank other than its partners.
fn price(traced: &Network, operation: &Operation<Stamp>) -> Option<f64> {
    match (operation.role, &operation.place, &operation.partner) {
        (Role::Collective(entered, Scope::Everyone), Place::Instance(instance), Partner::Group(group)) => {
            let (ranks, between) = traced.nodes.comm(instance.comm);
            Some(traced.wire(between).collective(quantity_of(&entered)?, ranks, group.stamp.block).time())
        }
        (Role::Collective(..), ..) => None,
        (role, Place::Envelope(envelope), partner) if carries_data(envelope) => {
            let send = if role == Role::Send { &operation.own } else { partner.last()? };
            let price = traced.wire(traced.nodes.are_apart(envelope.from, envelope.to)).message(send.bytes.0);
            Some(match role {
                Role::Send if price.eager && !operation.binding => 0.0,
                _ => price.trip.time().max(price.receive),
            })
        }
        _ => None,
    }
}
