//! When a call can end, given the operations that it ends.

use trace_base::units::float;
use trace_format::{CollectiveKind, Event, Family, Mode, Nanos};
use trace_replay::completion::Buffering;
use trace_replay::{Ended, Envelope, Operation, Partner, Place, Reason, Role, Scope, Side};

use super::deviation::Deviation;
use super::{Replay, Stamp, Thread, carries_data};
use crate::machine::Quantity;
use crate::moment::{Lanes, Moment, Trip, later};
use crate::network::{Price, quantity_of};
use crate::scenario::{Free, Spent};
use crate::stalls::is_stall;

/// The most that a call costs which only learns that its sends are long gone.
const GLANCE: Nanos = Nanos(50);

/// What holds a call up.
#[derive(Default)]
struct Hold {
    /// When the last partner begins.
    partners: f64,
    /// The time spent on receiving.
    overhead: f64,
    /// Whether anything has a price that replaces the measured time, and whether that is only eager sends.
    priced: bool,
    sent: bool,
    /// From when the measured time is kept, since a partner is unknown or the operation has no price.
    kept_since: Option<Nanos>,
    unmatched: bool,
    /// Whether it is a barrier that is left out.
    removed: bool,
}

/// When a message is all there. One above the eager limit asks first, and waits for its receive.
#[inline(always)]
fn arrival(price: &Price, send: &Side<Stamp>, posted: &Moment, crowding: f64, extra: &Lanes) -> Moment {
    let trip = Trip { setup: price.trip.setup + crowding, ..price.trip };
    if price.eager {
        return send.stamp.moment.after(trip, extra);
    }
    let mut ready = send.stamp.moment.after(trip.bare(1.0), extra);
    ready.wait_for(posted);
    ready.after(Trip { hops: 2.0, ..trip }, extra)
}

/// A message's envelope, send and receive.
type Incoming<'a> = (&'a Envelope, &'a Side<Stamp>, &'a Side<Stamp>);

/// The message that a receive takes.
#[inline(always)]
fn incoming(operation: &Operation<Stamp>) -> Option<Incoming<'_>> {
    match (&operation.role, &operation.place, &operation.partner) {
        (Role::Receive, Place::Envelope(envelope), Partner::Found(send)) if carries_data(envelope) => {
            Some((envelope, send, &operation.own))
        }
        _ => None,
    }
}

#[inline(always)]
fn sent_at((_, send, _): &Incoming<'_>) -> f64 {
    send.stamp.moment.time()
}

impl Replay<'_> {
    #[inline(always)]
    pub(super) fn end_call(
        &mut self,
        thread: &mut Thread,
        spent: &mut Spent,
        last_send: f64,
        event: &Event<'_>,
        ended: Ended<'_, Stamp>,
    ) {
        let hold = match ended.len() {
            0 => Hold::default(),
            _ => self.end_operations(thread, spent, last_send, event, ended.clone()),
        };
        let kept = self.keep_measured(thread, spent, &hold, event);

        let replaced = (hold.priced || hold.sent || thread.priced) && hold.kept_since.is_none();
        if let Some(traced) = self.traced.as_mut().filter(|_| replaced && !hold.removed)
            && let Some(deviation) = traced.deviation(thread, thread.sending + kept, event, ended)
        {
            self.deviate(thread, spent, hold.partners, deviation);
        }
    }

    /// Lets a call whose last partner has begun at `partners` stray from its price as it did in the traced run.
    #[inline(always)]
    fn deviate(&self, thread: &mut Thread, spent: &mut Spent, partners: f64, deviation: Deviation) {
        let Deviation { measured, priced } = deviation;
        if thread.slept && measured > priced {
            // A sleep that goes on after the message has come is no shorter on any machine.
            thread.now.pass(measured - priced);
            spent.unmodelled += measured - priced;
            return;
        }
        if is_stall(measured, priced) {
            // A stall is time in which some processor did other work, so a faster one shortens it.
            let stall = (measured - priced) / self.scenario.speed;
            thread.now.stall(stall);
            spent.stalls += stall;
            return;
        }
        // Ordinary scatter shrinks with a call that has become cheaper, and does not grow with a dearer one.
        let new_price = later(thread.now.time() - later(thread.start, partners), 0.0);
        let scatter = (measured - priced) * if new_price < priced { new_price / priced } else { 1.0 };
        let less_transfer = later(-scatter, 0.0).min(spent.transfer);
        thread.now.spend(scatter);
        spent.transfer -= less_transfer;
        spent.overhead += scatter + less_transfer;
    }

    /// Lets the time pass until all the operations of a call are over.
    #[inline(always)]
    fn end_operations(
        &mut self,
        thread: &mut Thread,
        spent: &mut Spent,
        last_send: f64,
        event: &Event<'_>,
        ended: Ended<'_, Stamp>,
    ) -> Hold {
        let begun = thread.now.time();
        let mut hold = Hold { partners: begun, ..Hold::default() };
        // A rank takes in one message at a time, as they come.
        let receives = ended.clone().filter_map(incoming);
        let (mut latest, mut in_order) = (f64::NEG_INFINITY, true);
        for message in receives.clone() {
            (in_order, latest) = (in_order && latest <= sent_at(&message), sent_at(&message));
        }
        if in_order {
            for message in receives {
                self.receive(thread, &mut hold, message, last_send);
            }
        } else {
            hold = self.receive_in_order(thread, hold, ended.clone(), last_send);
        }
        for operation in ended.filter(|operation| incoming(operation).is_none()) {
            if self.is_let_go(operation) {
                hold.sent = true;
                thread.now.wait_for(&operation.own.stamp.moment);
            } else {
                self.settle(thread, &mut hold, operation, event.end);
            }
        }

        let blocked = thread.now.time() - begun - hold.overhead;
        if blocked > 0.0 {
            let waiting = (hold.partners - begun).min(blocked);
            (spent.waiting, spent.transfer) = (spent.waiting + waiting, spent.transfer + blocked - waiting);
            thread.idle = begun + hold.overhead..thread.now.time();
        }
        spent.overhead += hold.overhead;
        hold
    }

    /// Adds the part of a call's measured time that no price replaces, and gives it.
    #[inline(always)]
    fn keep_measured(&self, thread: &mut Thread, spent: &mut Spent, hold: &Hold, event: &Event<'_>) -> f64 {
        if (hold.priced || thread.priced) && hold.kept_since.is_none() {
            return 0.0;
        }
        let family = event.shape.function.family();
        let local =
            matches!(family, Family::PointToPoint | Family::Probe | Family::Completion | Family::Request);
        let free = match self.scenario.free {
            Free::Nothing => false,
            Free::Communication => {
                local && hold.kept_since.is_none() || matches!(family, Family::Collective | Family::OneSided)
            }
            Free::Everything => true,
        };
        let measured = match hold.kept_since {
            _ if free && !hold.unmatched => Nanos(0),
            Some(since) => event.end - since.max(thread.since),
            None if hold.sent => GLANCE.min(event.end - thread.since),
            None => event.end - thread.since,
        };
        let measured = float(measured);
        if local && hold.kept_since.is_none() {
            thread.now.spend(measured);
            spent.overhead += measured;
        } else {
            thread.now.pass(measured);
            spent.unmodelled += measured;
        }
        measured
    }

    #[inline(always)]
    fn receive(
        &mut self,
        thread: &mut Thread,
        hold: &mut Hold,
        (envelope, send, own): Incoming<'_>,
        last_send: f64,
    ) {
        let price = self.prices.of(&self.scenario.network, envelope, send.bytes);
        let sent = send.stamp.moment.time();
        let crowding = price.crowding_at((sent - last_send).abs());
        // MPI takes messages in whenever it waits, so an earlier call may have done some of the work.
        let available = later(sent + price.trip.latency, own.stamp.moment.time());
        let done = (thread.idle.end - later(thread.idle.start, available)).clamp(0.0, price.receive);
        thread.idle.end -= done;
        thread.now.spend(price.receive - done);
        thread.now.wait_for(&arrival(price, send, &own.stamp.moment, crowding, &self.scenario.extra));
        hold.partners = later(hold.partners, sent);
        hold.overhead = hold.overhead + price.receive - done;
        hold.priced = true;
    }

    #[inline(never)]
    fn receive_in_order(
        &mut self,
        thread: &mut Thread,
        mut hold: Hold,
        ended: Ended<'_, Stamp>,
        last_send: f64,
    ) -> Hold {
        let mut messages = Vec::from_iter(ended.filter_map(incoming));
        messages.sort_unstable_by(|a, b| sent_at(a).total_cmp(&sent_at(b)));
        messages.into_iter().for_each(|message| self.receive(thread, &mut hold, message, last_send));
        hold
    }

    /// Whether it is a send that waits for no receive. It may know of one, for the sake of stalls.
    #[inline(always)]
    fn is_let_go(&self, operation: &Operation<Stamp>) -> bool {
        let (Role::Send, Place::Envelope(envelope)) = (operation.role, &operation.place) else {
            return false;
        };
        let (limit, own) = (self.scenario.network.eager_limit(envelope), &operation.own);
        carries_data(envelope) && !operation.binding && !Buffering::UpTo(limit).holds(own.mode, own.bytes)
    }

    /// Ends anything but a receive with its message and a send that is let go.
    #[inline(never)]
    fn settle(&mut self, thread: &mut Thread, hold: &mut Hold, operation: &Operation<Stamp>, end: Nanos) {
        let (own, scenario) = (&operation.own, self.scenario);
        let (extra, partner) = (&scenario.extra, operation.partner.last());
        let entered = match &operation.partner {
            Partner::Group(group) => Some(&group.stamp),
            _ => partner.map(|side| &side.stamp),
        };
        let done = match (operation.role, &operation.place, &operation.partner) {
            (_, _, Partner::Unknown(reason))
                if *reason != Reason::Standstill && reason.explanation().is_some() =>
            {
                self.result.unmatched += 1;
                (hold.kept_since, hold.unmatched) = (hold.kept_since.max(Some(Nanos(0))), true);
                return;
            }
            (Role::Send, Place::Envelope(envelope), Partner::Found(receive)) if carries_data(envelope) => {
                let price = self.prices.of(&self.scenario.network, envelope, own.bytes);
                let posted = &receive.stamp.moment;
                let mut done = arrival(price, own, posted, 0.0, extra);
                if price.eager && own.mode == Mode::Synchronous {
                    done.wait_for(posted);
                    done = done.after(price.trip.bare(1.0), extra);
                }
                done
            }
            (Role::Send, Place::Envelope(envelope), partner) if carries_data(envelope) => {
                self.result.deadlocks += u64::from(matches!(partner, Partner::Unknown(Reason::Standstill)));
                hold.sent = true;
                return thread.now.wait_for(&own.stamp.moment);
            }
            (Role::Probe, Place::Envelope(envelope), Partner::Found(send)) => {
                let price = self.prices.of(&self.scenario.network, envelope, send.bytes);
                send.stamp.moment.after(if price.eager { price.trip } else { price.trip.bare(1.0) }, extra)
            }
            (Role::Collective(collective, _), ..) if collective.kind == CollectiveKind::Neighbour => return,
            (Role::Collective(collective, needed), Place::Instance(instance), _)
                if quantity_of(&collective).is_some() =>
            {
                let quantity = quantity_of(&collective).unwrap_or(Quantity::Barrier);
                let (ranks, between) = scenario.network.nodes.comm(instance.comm);
                let wire = scenario.network.wire(between);
                let block = entered.map_or(0, |all| all.block).max(own.stamp.block);
                hold.priced = true;
                if quantity == Quantity::Barrier && block == 0 {
                    self.result.barriers += 1;
                    hold.removed = true;
                    return;
                }
                let trip =
                    wire.collective(quantity, ranks, if quantity == Quantity::Barrier { 0 } else { block });
                let mut start = own.stamp.moment;
                match entered {
                    Some(all) => start.wait_for(&all.moment),
                    // A member that waits for nobody only hands its data over.
                    None if needed == Scope::Nobody || !operation.binding => {
                        start.spend(trip.time().min(trip.hops * wire.message(block).send));
                        return thread.now.wait_for(&start);
                    }
                    None => {}
                }
                start.after(trip, extra)
            }
            _ => {
                if let (Some(last), Some(all)) = (partner, entered) {
                    thread.now.wait_for(&all.moment);
                    hold.partners = later(hold.partners, all.moment.time());
                    hold.kept_since = hold.kept_since.max(Some(last.start.min(end)));
                }
                return;
            }
        };
        thread.now.wait_for(&done);
        hold.partners = later(hold.partners, entered.map_or(0.0, |all| all.moment.time()));
        hold.priced = true;
    }
}
