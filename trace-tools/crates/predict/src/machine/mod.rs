//! What messages and collectives cost on a machine, by range of size.

mod read;
mod values;
mod write;

pub use values::{parse_bandwidth, parse_delay, parse_speed};

/// A machine, as a machine file describes it. It has at least one link.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// How fast it computes, where the traced machine has 1.
    pub speed: f64,
    /// Between ranks of one node.
    pub within: Option<Link>,
    /// Between ranks of different nodes.
    pub between: Option<Link>,
}

/// One way for messages to travel.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// A larger message waits until its receive is posted.
    pub eager_limit: u64,
    /// By rising size. The first begins at 0.
    pub bands: Vec<Band>,
}

/// The costs from one size up to the next band's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Band {
    /// The smallest size.
    pub from: u64,
    pub(crate) costs: [Option<Cost>; Quantity::ALL.len()],
}

/// A time in nanoseconds that grows with a size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// The time at size 0.
    pub fixed: f64,
    /// What each byte adds.
    pub per_byte: f64,
}

/// Something that has a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// From the start of a send to the end of a receive that waits for it: latency and bandwidth.
    OneWay,
    /// The time that the sender spends on a message.
    Send,
    /// The time to receive a message that has arrived.
    Receive,
    /// The least time between the departures of one rank's messages.
    Gap,
    /// As `OneWay`, when every rank sends and receives at the same moment.
    Exchange,
    /// `MPI_Barrier`.
    Barrier,
    /// `MPI_Bcast`.
    Broadcast,
    /// `MPI_Reduce`.
    Reduce,
    /// `MPI_Allreduce`.
    Allreduce,
    /// Also gathers and scatters: whatever has a block for each peer.
    Alltoall,
}

impl Quantity {
    /// Each, in the order of a machine file.
    pub const ALL: [Self; 10] = {
        use Quantity::*;
        [OneWay, Send, Receive, Gap, Exchange, Barrier, Broadcast, Reduce, Allreduce, Alltoall]
    };

    /// Its name in a machine file.
    pub fn name(self) -> &'static str {
        match self {
            Self::OneWay => "latency",
            Self::Send => "send overhead",
            Self::Receive => "receive overhead",
            Self::Gap => "gap",
            Self::Exchange => "exchange",
            Self::Barrier => "barrier",
            Self::Broadcast => "broadcast",
            Self::Reduce => "reduce",
            Self::Allreduce => "allreduce",
            Self::Alltoall => "alltoall",
        }
    }

    /// How often an operation among so many ranks pays the fixed cost, and the cost of one block.
    pub fn repeats(self, ranks: u32) -> (f64, f64) {
        let steps = f64::from(ranks.max(1).next_power_of_two().ilog2());
        match self {
            Self::Barrier => (steps, 0.0),
            // Long blocks are pipelined, or scattered and gathered again, and so cross twice at most.
            Self::Broadcast | Self::Reduce | Self::Allreduce => (steps, steps.min(2.0)),
            Self::Alltoall => (steps, f64::from(ranks.saturating_sub(1))),
            _ => (1.0, 1.0),
        }
    }
}

impl Cost {
    /// The time for a size.
    #[inline]
    pub fn at(self, bytes: f64) -> f64 {
        self.fixed + self.per_byte * bytes
    }
}

impl Band {
    /// A band with no costs yet.
    pub fn new(from: u64) -> Self {
        Self { from, ..Self::default() }
    }

    /// Gives a cost.
    pub fn set(&mut self, quantity: Quantity, cost: Cost) {
        self.costs[quantity as usize] = Some(cost);
    }

    /// The cost that was given, or else what latency and bandwidth alone imply.
    #[inline]
    pub fn cost(&self, quantity: Quantity) -> Cost {
        self.costs[quantity as usize].unwrap_or_else(|| {
            let one_way = self.costs[Quantity::OneWay as usize].unwrap_or_default();
            match quantity {
                Quantity::Send | Quantity::Receive => Cost::default(),
                Quantity::Gap => Cost { fixed: 0.0, ..one_way },
                _ => one_way,
            }
        })
    }
}

impl Link {
    /// A link that costs nothing and keeps no sender waiting.
    pub fn ideal() -> Self {
        Self { eager_limit: u64::MAX, bands: vec![Band::new(0)] }
    }

    /// The band of a size.
    #[inline]
    pub fn band(&self, bytes: u64) -> &Band {
        &self.bands[self.bands.partition_point(|band| band.from <= bytes) - 1]
    }

    /// The one-way time of an empty message.
    #[inline]
    pub fn latency(&self) -> f64 {
        self.bands[0].cost(Quantity::OneWay).fixed
    }

    /// The time per byte of the longest messages.
    pub fn per_byte(&self) -> f64 {
        self.band(u64::MAX).cost(Quantity::OneWay).per_byte
    }
}

impl Machine {
    /// A typical cluster.
    pub fn typical() -> Self {
        Self::parse(include_str!("typical.machine")).expect("the built-in file is valid")
    }

    /// The link between nodes or within one. Where only one is known, it serves for both.
    pub fn link(&self, between: bool) -> &Link {
        let (first, second) =
            if between { (&self.between, &self.within) } else { (&self.within, &self.between) };
        first.as_ref().or(second.as_ref()).expect("a machine has a link")
    }
}

#[cfg(test)]
mod tests;
