//! How far a call was from its price in the traced run.
//!
//! A price is a mean. Ranks wait for the slowest, so a run of calls that all cost the mean would be too short.

use trace_base::units::float;
use trace_format::{Event, Nanos};
use trace_replay::{Ended, Operation, Partner, Place, Role, Scope};

use super::{Stamp, Thread, carries_data};
use crate::moment::later;
use crate::network::{Network, Price, Prices, quantity_of};
use crate::stalls::is_stall;

/// The machine that the run was traced on.
pub(super) struct Traced<'a> {
    pub network: &'a Network,
    pub prices: Prices,
}

/// A call's time from when it began to wait and its last partner had begun.
pub(super) struct Deviation {
    pub measured: f64,
    pub priced: f64,
}

/// What one operation asks of the call that ends it.
#[derive(Default)]
struct Demand {
    /// When it is over at the earliest.
    over: f64,
    /// The processor time that it takes.
    overhead: f64,
}

#[inline(always)]
fn arrival(price: &Price, sent: Nanos, posted: Nanos) -> f64 {
    let on_time = float(sent) + price.trip.time();
    if price.eager { on_time } else { later(on_time, float(posted) + price.trip.time() - price.trip.latency) }
}

impl Traced<'_> {
    /// That of a call which is busy for `overhead` before it turns to what it has `ended`. There is none where a
    /// late rank may be the cause.
    #[inline(always)]
    pub fn deviation(
        &mut self,
        thread: &Thread,
        overhead: f64,
        event: &Event<'_>,
        ended: Ended<'_, Stamp>,
    ) -> Option<Deviation> {
        let (mut origin, mut busy_until, mut over) = (thread.since, float(thread.since) + overhead, 0.0);
        // A send with no receive in sight may have waited for room in its receiver's buffers.
        let mut may_have_waited = ended.len() > 0;
        for operation in ended {
            let demand = self.demand(operation)?;
            (busy_until, over) = (busy_until + demand.overhead, later(over, demand.over));
            if let Some(partner) = operation.partner.last().filter(|partner| partner.start <= event.end) {
                (origin, may_have_waited) = (origin.max(partner.start), false);
            }
        }
        let measured = float(event.end - origin);
        let priced = later(later(busy_until, over) - float(origin), 0.0);
        Some(Deviation { measured, priced }).filter(|_| !(may_have_waited && is_stall(measured, priced)))
    }

    /// That of an operation, if it can wait for no rank other than its partners.
    #[inline(always)]
    fn demand(&mut self, operation: &Operation<Stamp>) -> Option<Demand> {
        let (own, network) = (&operation.own, self.network);
        let until = |over| Some(Demand { over, overhead: 0.0 });
        match (operation.role, &operation.place, &operation.partner) {
            (
                Role::Collective(entered, Scope::Everyone),
                Place::Instance(instance),
                Partner::Group(group),
            ) => {
                let (ranks, between) = network.nodes.comm(instance.comm);
                let trip = network.wire(between).collective(quantity_of(&entered)?, ranks, group.stamp.block);
                until(float(group.last.start) + trip.time())
            }
            (Role::Collective(..), ..) => None,
            (Role::Send, Place::Envelope(envelope), partner) if carries_data(envelope) => {
                let price = self.prices.of(network, envelope, own.bytes);
                if price.eager && !operation.binding {
                    return Some(Demand::default());
                }
                until(arrival(price, own.start, partner.last()?.start))
            }
            (role, Place::Envelope(envelope), Partner::Found(send)) if carries_data(envelope) => {
                let price = self.prices.of(network, envelope, send.bytes);
                match role {
                    Role::Probe if !price.eager => until(float(send.start) + price.trip.latency),
                    Role::Probe => until(arrival(price, send.start, own.start)),
                    _ => {
                        Some(Demand { over: arrival(price, send.start, own.start), overhead: price.receive })
                    }
                }
            }
            _ => None,
        }
    }
}
