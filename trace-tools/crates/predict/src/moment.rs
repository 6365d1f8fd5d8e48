//! A point in predicted time, with the chain of events that leads to it.

use serde::{Deserialize, Serialize};

/// One replay follows the run at this many latencies at once. The first is the one asked for.
pub const LANES: usize = 6;
pub type Lanes = [f64; LANES];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    /// The time at each latency.
    pub at: Lanes,
    /// What the first of them is made of.
    pub path: Path,
    /// The first of them, had the tracer's own cost stayed in the computation.
    pub with_tracer: f64,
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
        Self { at: [time; LANES], path: Path::default(), with_tracer: time }
    }

    #[inline]
    pub fn time(&self) -> f64 {
        self.at[0]
    }

    /// Lets time pass that the model does not explain.
    #[inline]
    pub fn pass(&mut self, time: f64) {
        self.at = self.at.map(|at| at + time);
        self.with_tracer += time;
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
        self.at = std::array::from_fn(|lane| self.at[lane] + time + varied * extra[lane]);
        self.with_tracer += time;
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
        self.at = std::array::from_fn(|lane| later(self.at[lane], other.at[lane]));
        self.with_tracer = later(self.with_tracer, other.with_tracer);
    }
}

/// `f64::max` without its care for NaN, which keeps it from being one instruction.
#[inline]
pub fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
