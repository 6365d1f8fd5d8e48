//! Collects the pairs of moments, on two clocks, of which one must come before the other.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::{Event, Nanos};
use trace_load::exchange::Exchange;
use trace_load::{Rank, Run};

use super::line::Line;
use super::sample::Sample;
use crate::*;

/// A cause and its effect, each by its own uncorrected clock.
pub(super) type Order = (Nanos, Nanos);

/// For each clock of a cause and clock of an effect, the orders that imply all the others: a
/// straight line that respects the lower convex hull respects every point above it.
#[derive(Default)]
pub(super) struct Bounds(pub BTreeMap<(usize, usize), Vec<Order>>);

fn keep_hull(orders: &mut Vec<Order>) {
    orders.sort_unstable();
    orders.dedup_by_key(|order| order.0);
    let from = |a: Order, b: Order| (i128::from((b.0 - a.0).0), i128::from(b.1.0) - i128::from(a.1.0));
    let mut kept = 0;
    for index in 0..orders.len() {
        while kept >= 2 {
            let middle = from(orders[kept - 2], orders[kept - 1]);
            let last = from(orders[kept - 2], orders[index]);
            if middle.0.saturating_mul(last.1) > middle.1.saturating_mul(last.0) {
                break;
            }
            kept -= 1;
        }
        orders[kept] = orders[index];
        kept += 1;
    }
    orders.truncate(kept);
}

impl Bounds {
    /// Adds what a replay shows, or a sample of it, and gives whether any collective spans two clocks.
    pub fn collect(
        &mut self,
        plan: &Plan<'_>,
        lines: &[Line],
        sample: Option<&Sample<'_>>,
        exchange: &mut dyn Exchange,
    ) -> Result<bool> {
        let clocks = plan.run.ranks.iter().map(|rank| rank.clock as u32).collect();
        let mut collector = Collector {
            run: plan.run,
            clocks,
            lines,
            sample,
            orders: FxHashMap::default(),
            collectives: false,
        };
        plan.replay_shared(&mut collector, exchange)?;
        collector.orders.values_mut().for_each(keep_hull);
        let mut collectives = false;
        for (orders, spans) in exchange.allgather((collector.orders, collector.collectives))? {
            orders.into_iter().for_each(|(clocks, orders)| self.0.entry(clocks).or_default().extend(orders));
            collectives |= spans;
        }
        self.0.values_mut().for_each(keep_hull);
        Ok(collectives)
    }

    /// Each order with its two clocks.
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64, usize, f64)> {
        let all =
            self.0.iter().flat_map(|(&(from, to), orders)| orders.iter().map(move |order| (from, to, order)));
        all.map(|(from, to, (cause, effect))| (from, cause.0 as f64, to, effect.0 as f64))
    }
}

struct Collector<'a> {
    run: &'a Run,
    /// By a rank's place in the run.
    clocks: Vec<u32>,
    lines: &'a [Line],
    sample: Option<&'a Sample<'a>>,
    orders: FxHashMap<(usize, usize), Vec<Order>>,
    collectives: bool,
}

/// Comparing each member of a collective with every other would take n² steps. So each is compared
/// with the first, both ways, and with the one that entered last by the clocks as they are so far.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Stamp {
    first: Moment,
    /// When the first left, if it had to wait for all.
    first_left: Option<Nanos>,
    last: Moment,
}

type Moment = (u32, Nanos);

struct State {
    clock: u32,
    /// The end of the rank's calls that never returned.
    never: Option<Nanos>,
    /// How many receives from other clocks it has begun.
    receives: u64,
}

impl Collector<'_> {
    fn order(&mut self, (from, cause): Moment, (to, effect): Moment) -> bool {
        if from != to {
            let orders = self.orders.entry((from as usize, to as usize)).or_default();
            if orders.len() == orders.capacity() && orders.len() >= 32 {
                keep_hull(orders);
                orders.reserve(orders.len());
            }
            orders.push((cause, effect));
        }
        from != to
    }
}

impl Client for Collector<'_> {
    type Stamp = Stamp;
    type State = State;

    fn walks(&self, rank: &Rank) -> bool {
        self.sample.is_none_or(|sample| sample.walks(rank))
    }

    fn begin(&mut self, rank: &Rank) -> State {
        State { clock: rank.clock as u32, never: rank.open_calls().next().map(|call| call.end), receives: 0 }
    }

    #[inline(always)]
    fn interest(&mut self, state: &mut State, _: &Event<'_>, start: &Start<'_>) -> Interest {
        let clock = |rank| self.run.position(rank).map(|place| self.clocks[place]);
        let number = match (start.place, start.role) {
            (Place::Envelope(envelope), _) if clock(envelope.from) == clock(envelope.to) => {
                return Interest::None;
            }
            (Place::Envelope(envelope), _)
                if self.sample.is_some_and(|sample| !sample.listens(envelope.to)) =>
            {
                return Interest::None;
            }
            (Place::Envelope(_), Role::Receive) => {
                state.receives += 1;
                state.receives
            }
            (Place::Instance(instance), _) => instance.number,
            _ => 0,
        };
        if self.sample.is_none_or(|sample| sample.has(number)) { Interest::Full } else { Interest::Turn }
    }

    fn stamp(
        &mut self,
        &mut State { clock, never, .. }: &mut State,
        event: &Event<'_>,
        start: &Start<'_>,
    ) -> Stamp {
        let waits_for_all = matches!(start.role, Role::Collective(_, Scope::Everyone)) && start.binding;
        let left = waits_for_all && start.request.is_none() && never != Some(event.end);
        Stamp {
            first: (clock, event.start),
            first_left: left.then_some(event.end),
            last: (clock, event.start),
        }
    }

    fn merge(&self, into: &mut Stamp, other: &Stamp) {
        let time = |(clock, time): Moment| self.lines[clock as usize].apply(time.0 as f64);
        if time(other.last) > time(into.last) {
            into.last = other.last;
        }
    }

    fn patience(&self, _: &Self::State, _: &Event<'_>, operation: &Operation<Stamp>) -> Patience {
        if operation.binding && operation.role != Role::Send { Patience::Always } else { Patience::Never }
    }

    fn leave(&mut self, &mut State { clock, .. }: &mut State, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        for operation in ended {
            match &operation.partner {
                Partner::Found(send) => _ = self.order(send.stamp.first, (clock, event.end)),
                Partner::Group(group) => {
                    let Stamp { first, first_left, last } = group.stamp;
                    self.collectives |=
                        self.order(first, (clock, event.end)) | self.order(last, (clock, event.end));
                    if let Some(left) = first_left {
                        self.order((clock, operation.own.start), (first.0, left));
                    }
                }
                Partner::Pending | Partner::Unknown(_) => {}
            }
        }
    }
}
