//! The answer of `diff`.

use std::path::PathBuf;

use serde::Serialize;
use trace_format::{Nanos, WorldRank};
use trace_load::symbols::Call;

use crate::counted::CounterRow;
use crate::keys::{Path, Region, Site};

/// The changes from the old runs to the new. Times are a rank's mean, and medians over repeats.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// The old runs.
    pub old: Runs,
    /// The new runs.
    pub new: Runs,
    /// The change of wall time.
    pub change_ns: i64,
    /// The same as a share of the old.
    pub change: f64,
    /// With repeats on both sides: whether their ranges of wall time overlap.
    pub within_noise: Option<bool>,
    /// The change that fails the gate.
    pub fail_above: Option<f64>,
    /// Whether it does, or a new run is incomplete.
    pub failed: bool,
    /// The time outside MPI.
    pub computation: Change,
    /// Each list has the largest change first.
    pub functions: Vec<Row<FunctionKey>>,
    /// A site has its new place, if it is in the new runs.
    pub sites: Vec<Row<SiteKey>>,
    /// The calls of each path, or the sampled computation at its end.
    pub paths: Vec<Row<Path>>,
    /// The old and the new counts of the counters that all the runs have.
    pub counters: Vec<CounterRow>,
    /// By inclusive time.
    pub regions: Vec<Row<Region>>,
    /// Unless a trace has totals only.
    pub patterns: Option<Vec<Row<PatternKey>>>,
    /// The total of each kind.
    pub traffic: Vec<Flow<TrafficKey>>,
    /// The point-to-point cells that changed.
    pub matrix: Vec<Flow<CellKey>>,
}

/// One side.
#[derive(Debug, Serialize)]
pub struct Runs {
    /// The program's name.
    pub program: String,
    /// The size of the job.
    pub ranks: u32,
    /// Each run's folder and its number there.
    pub runs: Vec<(PathBuf, usize)>,
    /// Whether every run finished.
    pub complete: bool,
    /// The median run time.
    pub wall_ns: Nanos,
    /// The shortest.
    pub min_ns: Nanos,
    /// The longest.
    pub max_ns: Nanos,
}

/// A time before and after.
#[derive(Debug, Serialize)]
pub struct Change {
    /// In the old runs.
    pub old_ns: Nanos,
    /// In the new runs.
    pub new_ns: Nanos,
    /// The new less the old.
    pub change_ns: i64,
}

/// The time of something, and its calls on all the ranks.
#[derive(Debug, Serialize)]
pub struct Row<Key> {
    /// What it is.
    #[serde(flatten)]
    pub key: Key,
    /// Its time.
    #[serde(flatten)]
    pub time: Change,
    /// Its calls in the old runs.
    pub old_calls: u64,
    /// Its calls in the new runs.
    pub new_calls: u64,
}

/// Some traffic before and after.
#[derive(Debug, Serialize)]
pub struct Flow<Key> {
    /// Which traffic.
    #[serde(flatten)]
    pub key: Key,
    /// Its payload in the old runs.
    pub old_bytes: u64,
    /// Its payload in the new runs.
    pub new_bytes: u64,
    /// The new less the old.
    pub change_bytes: i64,
    /// Its messages in the old runs.
    pub old_messages: u64,
    /// Its messages in the new runs.
    pub new_messages: u64,
}

/// An MPI function.
#[derive(Debug, Serialize)]
pub struct FunctionKey {
    /// Its name.
    pub function: &'static str,
}

/// A site, and where it was in the old runs.
#[derive(Debug, Serialize)]
pub struct SiteKey {
    /// The site in the new runs, or else in the old.
    #[serde(flatten)]
    pub site: Site,
    /// The site of the old runs that it is paired with.
    pub old_site: Option<Site>,
    /// Its heaviest path in the new runs, or else in the old.
    #[serde(flatten, serialize_with = "Call::serialize_path")]
    pub heaviest: Option<Call>,
}

/// A wait pattern.
#[derive(Debug, Serialize)]
pub struct PatternKey {
    /// Its name, such as `late_sender`.
    pub pattern: &'static str,
}

/// A kind of traffic.
#[derive(Debug, Serialize)]
pub struct TrafficKey {
    /// Its name, as `matrix --traffic` takes it.
    pub traffic: &'static str,
}

/// A cell of the matrix.
#[derive(Debug, Serialize)]
pub struct CellKey {
    /// The sender.
    pub from: WorldRank,
    /// The receiver.
    pub to: WorldRank,
}
