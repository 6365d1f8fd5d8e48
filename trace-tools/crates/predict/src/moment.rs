//! A point in predicted time, with the chain of events that leads to it.

use serde::{Deserialize, Serialize};

/// One replay follows the run at this many latencies at once. The first is the one asked for.
pub const LANES: usize = 6;
pub type Lanes = [f64; LANES];

/// A time at each latency. Most steps take as long at all of them, and so change only the first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LaneTimes {
    pub first: f64,
    /// How much later than the first each one is.
    lags: Lanes,
}

impl LaneTimes {
    pub fn of(&self, lane: usize) -> f64 {
        self.first + self.lags[lane]
    }

    /// Becomes the later of the two, in each lane.
    #[inline(always)]
    pub fn catch_up(&mut self, other: &Self) {
        let first = later(self.first, other.first);
        let (own, theirs) = (self.first - first, other.first - first);
        self.lags = std::array::from_fn(|lane| later(own + self.lags[lane], theirs + other.lags[lane]));
        self.first = first;
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    pub at: LaneTimes,
    /// What the time at the first latency is made of.
    pub path: Path,
    /// How much later that would be, had the tracer's own cost stayed in the computation.
    pub tracer: f64,
}

/// Sums along a chain of dependencies. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Path {
    pub computation: f64,
    pub overhead: f64,
    pub stalls: f64,
    /// How many latencies it has, and their time.
    pub hops: f64,
    pub latency: f64,
    /// How many bytes it waits for, and their time.
    pub bytes: f64,
    pub transfer: f64,
}

/// A stretch of a path through the network.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trip {
    pub hops: f64,
    /// The time of each hop.
    pub latency: f64,
    /// Whether the further lanes add to that.
    pub varied: bool,
    /// The fixed time beyond the hops.
    pub setup: f64,
    pub bytes: f64,
    pub transfer: f64,
}

impl Trip {
    /// A trip of `hops` latencies that carries no data.
    #[inline]
    pub fn bare(self, hops: f64) -> Self {
        Self { hops, setup: 0.0, bytes: 0.0, transfer: 0.0, ..self }
    }

    #[inline]
    pub fn time(self) -> f64 {
        self.hops * self.latency + self.setup + self.transfer
    }
}

impl Moment {
    pub fn new(time: f64) -> Self {
        Self { at: LaneTimes { first: time, lags: [0.0; LANES] }, ..Self::default() }
    }

    #[inline]
    pub fn time(&self) -> f64 {
        self.at.first
    }

    /// Lets time pass that the model does not explain.
    #[inline]
    pub fn pass(&mut self, time: f64) {
        self.at.first += time;
    }

    #[inline]
    pub fn compute(&mut self, time: f64) {
        self.pass(time);
        self.path.computation += time;
    }

    #[inline]
    pub fn spend(&mut self, overhead: f64) {
        self.pass(overhead);
        self.path.overhead += overhead;
    }

    #[inline]
    pub fn stall(&mut self, time: f64) {
        self.pass(time);
        self.path.stalls += time;
    }

    /// The end of a trip that begins now. `extra` is what each lane adds to a latency.
    #[inline]
    pub fn after(mut self, trip: Trip, extra: &Lanes) -> Self {
        let (time, varied) = (trip.time(), if trip.varied { trip.hops } else { 0.0 });
        self.at.first += time;
        self.at.lags = std::array::from_fn(|lane| self.at.lags[lane] + varied * extra[lane]);
        // Hops within a node are no latencies of the network.
        self.path.hops += varied;
        self.path.latency += varied * trip.latency;
        self.path.overhead += trip.setup + (trip.hops - varied) * trip.latency;
        self.path.bytes += trip.bytes;
        self.path.transfer += trip.transfer;
        self
    }

    /// Becomes the later of the two, in each lane.
    #[inline]
    pub fn wait_for(&mut self, other: &Self) {
        if other.time() > self.time() {
            self.path = other.path;
        }
        let time = later(self.time(), other.time());
        self.tracer = later(self.time() - time + self.tracer, other.time() - time + other.tracer);
        self.at.catch_up(&other.at);
    }
}

/// `f64::max` without its care for NaN, which keeps it from being one instruction.
#[inline]
pub fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
