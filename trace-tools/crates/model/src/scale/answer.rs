//! The answer of `scale`.

use std::path::PathBuf;

use serde::Serialize;
use trace_format::Nanos;

use super::Losses;
use super::formula::{Refusal, Term};
use crate::counted::CounterRow;
use crate::keys::{Path, Region, Site};

/// A scaling study.
#[derive(Debug, Serialize)]
pub struct Scaling {
    /// The file name of the smallest run's program.
    pub program: String,
    /// `strong` or `weak`.
    pub scaling: &'static str,
    /// By rising rank count. Speed-up and efficiency are relative to the first.
    pub runs: Vec<Step>,
    /// The time on p ranks, if the runs support a formula.
    pub formula: Option<String>,
    /// Why they do not.
    pub refusal: Option<Refusal>,
    /// The same as numbers.
    pub terms: Vec<FormulaTerm>,
    /// Its mean relative error in predicting each rank count from the others.
    pub formula_error: Option<f64>,
    /// The most ranks for which the runs settle the time within a factor of two. The search for the best ends there.
    pub supported_ranks: u32,
    /// The fewest ranks that come within 1% of the shortest time; without a formula, among the runs.
    pub best_ranks: u32,
    /// Whether the time was still falling at the most ranks that were looked at.
    pub still_falling: bool,
    /// The efficiency that was asked about.
    pub threshold: f64,
    /// The fewest ranks at which the efficiency is under it.
    pub threshold_ranks: Option<u32>,
    /// From the formula.
    pub predictions: Vec<Forecast>,
    /// The formula over all the rank counts of the runs and predictions, for drawing it.
    #[serde(skip)]
    pub fitted: Vec<Forecast>,
    /// Whether the traces had the events to tell serialisation from transfer, and to split by site.
    pub replayed: bool,
    /// Most loss first.
    pub sites: Vec<Part<Site>>,
    /// Most loss first.
    pub paths: Vec<Part<Path>>,
    /// Most loss first.
    pub regions: Vec<Part<Region>>,
    /// The counts at each rank count, of the counters that all the runs have.
    pub counters: Vec<CounterRow>,
}

/// One term of the formula.
#[derive(Debug, Serialize)]
pub struct FormulaTerm {
    /// How it depends on the ranks.
    pub term: Term,
    /// What that is multiplied by.
    pub coefficient_ns: f64,
}

/// The runs on one number of ranks.
#[derive(Debug, Serialize)]
pub struct Step {
    /// That number.
    pub ranks: u32,
    /// The runs' folders.
    pub folders: Vec<PathBuf>,
    /// The median wall time.
    pub time_ns: Nanos,
    /// The shortest.
    pub min_ns: Nanos,
    /// The longest.
    pub max_ns: Nanos,
    /// Against the runs on the fewest ranks.
    pub speedup: f64,
    /// The share of the ideal speed-up.
    pub efficiency: f64,
    /// Where the rest of the time goes.
    pub losses: Losses,
}

/// The time on some number of ranks, and the range that the runs allow.
#[derive(Debug, Serialize)]
pub struct Forecast {
    /// That number.
    pub ranks: u32,
    /// The formula's time.
    pub time_ns: Nanos,
    /// The lower end of the range.
    pub low_ns: Nanos,
    /// The upper end.
    pub high_ns: Nanos,
    /// Against the runs on the fewest ranks.
    pub speedup: f64,
    /// The share of the ideal speed-up.
    pub efficiency: f64,
}

/// How one site, path or region scales.
#[derive(Debug, Serialize)]
pub struct Part<Key> {
    /// Which.
    #[serde(flatten)]
    pub key: Key,
    /// A rank's mean time in it at each rank count. A site or path has the computation before its calls too.
    pub time_ns: Vec<Nanos>,
    /// At each rank count, unless it takes no time there or in the first.
    pub speedup: Vec<Option<f64>>,
    /// Likewise.
    pub efficiency: Vec<Option<f64>>,
    /// The share of the largest run's time that it loses.
    pub lost: f64,
    /// What that is made of.
    pub losses: Option<Losses>,
}
