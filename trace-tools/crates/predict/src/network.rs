//! The prices of messages and collectives between the ranks of a run, on one machine.

use trace_format::{Action, Bytes, Collective, CollectiveKind, Event, Function, ReduceOp, WorldRank};
use trace_load::{GlobalComm, Run};
use trace_replay::Envelope;

use super::moment::Trip;
use crate::machine::{Cost, Link, Machine, Quantity};

/// Where the ranks run.
#[derive(Clone)]
pub struct Nodes {
    of_rank: Vec<u32>,
    several: bool,
    /// Each communicator's size, and whether it spans nodes.
    comms: Vec<(u32, bool)>,
}

impl Nodes {
    pub fn new(run: &Run, of_rank: Vec<u32>) -> Self {
        let spans = |members: &mut dyn Iterator<Item = WorldRank>| {
            let mut nodes = members.filter_map(|rank| of_rank.get(rank.0 as usize));
            nodes.next().is_some_and(|first| nodes.any(|node| node != first))
        };
        let comms = run.comms.iter().map(|(_, comm)| {
            let groups = std::iter::once(&comm.members).chain(&comm.remote);
            (comm.size(), spans(&mut groups.flat_map(|group| group.iter().flatten())))
        });
        Self { comms: comms.collect(), several: of_rank.iter().any(|node| *node != of_rank[0]), of_rank }
    }

    /// As the run was traced.
    pub fn traced(run: &Run) -> Self {
        let host = |rank| run.rank(WorldRank(rank)).map_or(0, |rank| rank.host as u32);
        Self::new(run, (0..run.size).map(host).collect())
    }

    #[inline]
    pub fn are_apart(&self, a: WorldRank, b: WorldRank) -> bool {
        self.several && self.of_rank.get(a.0 as usize) != self.of_rank.get(b.0 as usize)
    }

    /// A communicator's size, and whether it spans nodes.
    #[inline]
    pub fn comm(&self, comm: GlobalComm) -> (u32, bool) {
        self.comms.get(comm.0 as usize).copied().unwrap_or((1, false))
    }

    pub fn are_several(&self) -> bool {
        self.several
    }
}

/// A link, with what the user changes about it.
#[derive(Clone)]
pub struct Wire {
    pub link: Link,
    pub latency: f64,
    pub per_byte: Option<f64>,
    pub overhead: Option<f64>,
    /// Whether this is the network, whose latency the lanes vary.
    varied: bool,
}

/// What one message costs.
#[derive(Clone, Copy, Default)]
pub struct Price {
    /// Whether it goes without waiting for its receive.
    pub eager: bool,
    /// Its whole way, if the receive is posted: one hop, or three with a handshake.
    pub trip: Trip,
    pub send: f64,
    pub receive: f64,
    pub gap: f64,
    /// What it takes longer when its receiver sends at the same moment.
    crowding: f64,
}

impl Price {
    /// What a message takes longer when its receiver sends so long before or after it.
    #[inline(always)]
    pub fn crowding_at(&self, distance: f64) -> f64 {
        let is_crowded = self.crowding > 0.0 && distance < self.trip.time();
        if is_crowded { (1.0 - distance / self.trip.time()) * self.crowding } else { 0.0 }
    }
}

impl Wire {
    fn trip(&self, hops: f64, cost: Cost, bytes: f64) -> Trip {
        let setup = (cost.fixed - hops * self.link.latency()).max(0.0);
        let transfer = bytes * self.per_byte.unwrap_or(cost.per_byte);
        Trip { hops, latency: self.latency, varied: self.varied, setup, bytes, transfer }
    }

    #[inline(never)]
    pub fn message(&self, bytes: u64) -> Price {
        let (band, eager, size) = (self.link.band(bytes), bytes <= self.link.eager_limit, bytes as f64);
        let one_way = band.cost(Quantity::OneWay);
        let trip = self.trip(if eager { 1.0 } else { 3.0 }, one_way, size);
        // No rank can take longer to copy a byte than the byte takes to cross.
        let overhead = |quantity| {
            let Cost { fixed, per_byte } = band.cost(quantity);
            self.overhead.unwrap_or(fixed) + size * per_byte.min(self.per_byte.unwrap_or(per_byte))
        };
        let (gap, exchange) = (band.cost(Quantity::Gap), band.cost(Quantity::Exchange));
        let faster = if one_way.per_byte > 0.0 {
            self.per_byte.map_or(1.0, |new| new / one_way.per_byte)
        } else {
            1.0
        };
        Price {
            eager,
            trip,
            send: overhead(Quantity::Send),
            receive: overhead(Quantity::Receive),
            gap: gap.fixed + size * self.per_byte.unwrap_or(gap.per_byte),
            crowding: (exchange.fixed - one_way.fixed
                + size * (exchange.per_byte - one_way.per_byte) * faster)
                .max(0.0),
        }
    }

    /// From the last entry into a collective to its end.
    pub fn collective(&self, quantity: Quantity, ranks: u32, block: u64) -> Trip {
        let ((steps, blocks), cost) = (quantity.repeats(ranks), self.link.band(block).cost(quantity));
        let step = self.trip(1.0, cost, blocks * block as f64);
        // A step may be cheaper than a message, where shared memory or a switch does it.
        let latency = (step.latency - (self.link.latency() - cost.fixed).max(0.0)).max(0.0);
        Trip { hops: steps, latency, setup: steps * step.setup, ..step }
    }
}

/// A machine with a run's ranks on it.
#[derive(Clone)]
pub struct Network {
    pub nodes: Nodes,
    /// Within a node, and between nodes.
    wires: [Wire; 2],
}

impl Network {
    pub fn new(machine: &Machine, nodes: Nodes) -> Self {
        let wires = [false, true].map(|between| {
            let (link, varied) = (machine.link(between).clone(), between == nodes.are_several());
            Wire { latency: link.latency(), link, per_byte: None, overhead: None, varied }
        });
        Self { nodes, wires }
    }

    #[inline]
    pub fn wire(&self, between: bool) -> &Wire {
        &self.wires[usize::from(between)]
    }

    /// The largest message with an envelope that goes without waiting for its receive.
    #[inline]
    pub fn eager_limit(&self, envelope: &Envelope) -> Bytes {
        Bytes(self.wire(self.nodes.are_apart(envelope.from, envelope.to)).link.eager_limit)
    }

    /// The link between nodes, or the one within if there is one node.
    pub fn main_wire(&mut self) -> &mut Wire {
        &mut self.wires[usize::from(self.nodes.are_several())]
    }
}

/// The prices of the latest sizes, which a program's loops send again and again.
#[derive(Default)]
pub struct Prices([(Option<Bytes>, Price); 32]);

impl Prices {
    /// The price of a message. Prices are cached, so `network` must be the same at each call.
    #[inline(always)]
    pub fn of(&mut self, network: &Network, envelope: &Envelope, bytes: Bytes) -> &Price {
        let between = network.nodes.are_apart(envelope.from, envelope.to);
        let hash = (bytes.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize;
        let (size, price) = &mut self.0[hash * 2 + usize::from(between)];
        if *size != Some(bytes) {
            (*size, *price) = (Some(bytes), network.wire(between).message(bytes.0));
        }
        price
    }
}

/// What a collective costs like, unless it is left at its measured time or consists of messages.
pub fn quantity_of(entered: &Collective) -> Option<Quantity> {
    use Function as F;
    let is = |functions: [Function; 3]| functions.contains(&entered.function);
    Some(match entered.kind {
        CollectiveKind::Barrier => Quantity::Barrier,
        CollectiveKind::OneToAll if is([F::Bcast, F::Ibcast, F::Bcast_init]) => Quantity::Broadcast,
        CollectiveKind::AllToOne if entered.op != ReduceOp::None => Quantity::Reduce,
        CollectiveKind::AllToAll if is([F::Allreduce, F::Iallreduce, F::Allreduce_init]) => {
            Quantity::Allreduce
        }
        CollectiveKind::Scan => Quantity::Allreduce,
        CollectiveKind::OneToAll | CollectiveKind::AllToOne | CollectiveKind::AllToAll => Quantity::Alltoall,
        _ => return None,
    })
}

/// The mean size of the blocks of the collective that `start`, one of the event's actions, begins.
pub fn block_size(event: &Event<'_>, start: &Action, quantity: Quantity, ranks: u32) -> u64 {
    let following = event.shape.actions.iter().skip_while(|action| !std::ptr::eq(*action, start)).skip(1);
    let (mut sums, mut largest) = ([0u64; 2], 0);
    for action in following {
        let (Action::Give(blocks) | Action::Take(blocks)) = action else { break };
        let sum = &mut sums[usize::from(matches!(action, Action::Take(_)))];
        *sum = sum.saturating_add((blocks.bytes * blocks.peers.count.max(1).into()).0);
        largest = largest.max(blocks.bytes.0);
    }
    if quantity == Quantity::Alltoall { sums[0].max(sums[1]) / u64::from(ranks.max(1)) } else { largest }
}
