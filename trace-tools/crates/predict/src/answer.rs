//! The answer of `predict`.

use std::sync::Arc;

use serde::Serialize;
use trace_base::units;
use trace_base::units::nanos;
use trace_format::{Bytes, Nanos, WorldRank};
use trace_load::symbols::Location;

use super::moment::{LANES, Lanes};
use super::network::Wire;
use super::scenario::{Outcome, Spent};
use crate::machine::Machine;

/// A replayed run.
#[derive(Debug, Serialize)]
pub struct Prediction {
    /// The file name of the program.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The traced run's time.
    pub measured_ns: Nanos,
    /// The tracer's own part of that, which no prediction includes.
    pub tracer_ns: Nanos,
    /// The replayed run's time.
    pub predicted_ns: Nanos,
    /// With a what-if: the replay without it, whose distance from the untraced time is the model's own error.
    pub baseline_ns: Option<Nanos>,
    /// The link that latency and bandwidth are about.
    pub network: NetworkUsed,
    /// The mean over the ranks.
    pub breakdown: Breakdown,
    /// The longest chain of dependencies.
    pub critical_path: CriticalPath,
    /// How much latency can be added.
    pub latency_tolerance: Vec<Tolerance>,
    /// With `remove_barriers`: the barriers that were left out.
    pub removed_barriers: Option<Vec<Arc<Location>>>,
    /// Each rank's predicted run time.
    pub by_rank: Vec<RankPrediction>,
    /// The machine before the other what-ifs.
    #[serde(skip)]
    pub machine: Machine,
}

/// The network of a prediction.
#[derive(Debug, Serialize)]
pub struct NetworkUsed {
    /// `trace`, `file` or `ideal`.
    pub source: &'static str,
    /// Whether it is the link between nodes, or else all ranks share a node.
    pub between_nodes: bool,
    /// The one-way time of an empty message.
    pub latency_ns: Nanos,
    /// Of the longest messages, if they cost anything.
    pub bytes_per_second: Option<u64>,
    /// The largest message that does not wait for its receive, if any does.
    pub eager_limit_bytes: Option<Bytes>,
}

/// Where a rank's predicted time goes.
#[derive(Debug, Serialize)]
pub struct Breakdown {
    /// Outside MPI.
    pub computation_ns: Nanos,
    /// Sending, receiving and polling.
    pub overhead_ns: Nanos,
    /// Waiting for data that is on its way.
    pub transfer_ns: Nanos,
    /// Waiting for another rank to begin.
    pub waiting_ns: Nanos,
    /// In calls that took far longer than their price in the traced run.
    pub stalls_ns: Nanos,
    /// In calls that keep their measured time.
    pub unmodelled_ns: Nanos,
}

/// One rank's prediction.
#[derive(Debug, Serialize)]
pub struct RankPrediction {
    /// Which.
    pub rank: WorldRank,
    /// Its run time.
    pub predicted_ns: Nanos,
    /// What that time goes to.
    #[serde(flatten)]
    pub breakdown: Breakdown,
}

/// The predicted time as computation + stalls + latencies × L + bytes / B + overhead + unmodelled.
#[derive(Debug, Serialize)]
pub struct CriticalPath {
    /// That sum with its figures.
    pub formula: String,
    /// The computation on the path.
    pub computation_ns: Nanos,
    /// How many latencies it waits for.
    pub latencies: u64,
    /// Their time.
    pub latency_ns: Nanos,
    /// How many bytes it waits for.
    pub bytes: Bytes,
    /// Their time.
    pub bandwidth_ns: Nanos,
    /// The time that ranks spend on sending and receiving.
    pub overhead_ns: Nanos,
    /// The stalls that are kept from the traced run.
    pub stalls_ns: Nanos,
    /// The measured time of calls that have no price.
    pub unmodelled_ns: Nanos,
}

/// The latency that slows the run down by some share.
#[derive(Debug, Serialize)]
pub struct Tolerance {
    /// The share.
    pub slowdown: f64,
    /// What can be added to each latency. It errs on the low side.
    pub extra_latency_ns: Nanos,
    /// Whether even the most that was tried, which is that, costs less.
    pub at_least: bool,
}

impl NetworkUsed {
    pub(super) fn new(source: &'static str, between_nodes: bool, wire: &Wire) -> Self {
        let per_byte = wire.per_byte.unwrap_or(wire.link.per_byte());
        Self {
            source,
            between_nodes,
            latency_ns: nanos(wire.latency),
            bytes_per_second: (per_byte > 0.0).then(|| (1e9 / per_byte).round() as u64),
            eager_limit_bytes: (wire.link.eager_limit < u64::MAX).then_some(Bytes(wire.link.eager_limit)),
        }
    }
}

impl Prediction {
    /// The measured time without the tracer's cost.
    pub fn untraced(&self) -> Nanos {
        self.measured_ns - self.tracer_ns
    }
}

impl Breakdown {
    /// Each of the six, in the order above.
    pub fn each(&self) -> [Nanos; 6] {
        [
            self.computation_ns,
            self.overhead_ns,
            self.transfer_ns,
            self.waiting_ns,
            self.stalls_ns,
            self.unmodelled_ns,
        ]
    }

    pub(super) fn new(time: impl Fn(fn(&Spent) -> f64) -> f64) -> Self {
        Self {
            computation_ns: nanos(time(|spent| spent.computation)),
            overhead_ns: nanos(time(|spent| spent.overhead)),
            transfer_ns: nanos(time(|spent| spent.transfer)),
            waiting_ns: nanos(time(|spent| spent.waiting)),
            stalls_ns: nanos(time(|spent| spent.stalls)),
            unmodelled_ns: nanos(time(|spent| spent.unmodelled)),
        }
    }
}

impl CriticalPath {
    pub(super) fn new(longest: &Outcome) -> Self {
        let (path, whole) = (longest.end.path, nanos(longest.duration(0)));
        let [latency_ns, bandwidth_ns, overhead_ns, stalls_ns] =
            [path.latency, path.transfer, path.overhead, path.stalls].map(nanos);
        let rest = whole - latency_ns - bandwidth_ns - overhead_ns - stalls_ns;
        // The path may begin on a rank that left MPI_Init sooner.
        let computation_ns = nanos(path.computation).min(rest);
        let unmodelled_ns = rest - computation_ns;
        let (latencies, bytes) = (path.hops.round() as u64, Bytes(path.bytes.round() as u64));
        let formula = format!(
            "{} / speed + {} × latency + {} / bandwidth + {}",
            units::time(computation_ns + stalls_ns),
            units::count(latencies),
            units::bytes(bytes),
            units::time(overhead_ns + unmodelled_ns)
        );
        Self {
            formula,
            computation_ns,
            latencies,
            latency_ns,
            bytes,
            bandwidth_ns,
            overhead_ns,
            stalls_ns,
            unmodelled_ns,
        }
    }
}

impl Tolerance {
    /// Time is convex in latency, so a straight line between two lanes lies above it.
    pub(super) fn new(slowdown: f64, extra: &Lanes, walls: &Lanes) -> Self {
        let allowed = walls[0] * (1.0 + slowdown);
        let crossing = (1..LANES).find(|&lane| walls[lane] > allowed).map(|lane| {
            let share = (allowed - walls[lane - 1]) / (walls[lane] - walls[lane - 1]);
            extra[lane - 1] + share * (extra[lane] - extra[lane - 1])
        });
        Self {
            slowdown,
            extra_latency_ns: nanos(crossing.unwrap_or(extra[LANES - 1])),
            at_least: crossing.is_none(),
        }
    }
}
