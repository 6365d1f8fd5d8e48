//! The answer of `model`: what each part of the source costs.

use serde::Serialize;

use crate::summary::{Line, Note};

/// A program's time formulae, and what its runs showed.
#[derive(Serialize, Default)]
pub struct Model {
    /// The name of the program.
    pub program: String,
    /// The ranks of each run that it was learnt from. With none, costs and probabilities are symbols.
    pub runs: Vec<u32>,
    /// Whether `-O2` was added, since the flags had no level of optimisation.
    pub optimised_by_default: bool,
    /// The computation of one rank in the whole program.
    #[serde(skip)]
    pub terms: Vec<Term>,
    /// That of one call of each function, the costliest first.
    #[serde(skip)]
    pub formulae: Vec<Formula>,
    /// The measured computation of all ranks and runs.
    pub computation_ns: Option<u64>,
    /// The sum of the absolute errors of the fitted costs, as a share of that.
    pub fit_error: Option<f64>,
    /// Whether the runs of the unedited program with some command gave no time, so that the probes' own stand.
    pub disturbed: bool,
    /// The parts that were timed, the longest first.
    pub parts: Vec<TimedPart>,
    /// The basic blocks, the longest first.
    pub blocks: Vec<Block>,
    /// Each `if` that ran.
    pub branches: Vec<Branch>,
    /// The checks that the skeleton takes to pass.
    pub assumed_checks: Vec<Line>,
    /// What the user should know before trusting the skeleton.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

/// The time of one call of a function, without that in MPI.
#[derive(Serialize)]
pub struct Formula {
    /// Its name.
    pub function: String,
    /// Its file.
    pub file: String,
    /// The line at which its body opens.
    pub line: u32,
    /// Its calls in all ranks and runs.
    pub calls: Option<u64>,
    /// Their time.
    pub time_ns: Option<u64>,
    /// What is summed, the largest first.
    pub terms: Vec<Term>,
}

/// A cost, times how often it is paid.
#[derive(Serialize, Default)]
pub struct Term {
    /// The fitted cost, with the probabilities of the branches that lead to it.
    pub cost_ns: Option<f64>,
    /// Without a run: the symbols for the costs that are summed.
    pub unknown_costs: Vec<String>,
    /// The passes of loops, in the source's variables or as numbers. Without a run, the probabilities too.
    pub factors: Vec<String>,
    /// Whether a count or a probability in it is the run's, and may not hold for another input.
    pub guess: bool,
    /// Its mean value in the runs.
    pub in_run_ns: Option<f64>,
}

/// A stretch of the program with a cost of its own.
#[derive(Serialize)]
pub struct TimedPart {
    /// Where it starts.
    #[serde(flatten)]
    pub at: Line,
    /// Its measured time in all ranks and runs.
    pub time_ns: u64,
    /// The absolute errors of its fitted cost, as a share of that.
    pub fit_error: f64,
    /// Whether the skeleton charges some of its work as a mean from the runs, whatever the size.
    pub guess: bool,
}

/// Statements that run together.
#[derive(Serialize)]
pub struct Block {
    /// The function that it is in.
    pub function: String,
    /// Where it starts.
    #[serde(flatten)]
    pub at: Line,
    /// How often it ran, in all ranks and runs.
    pub count: u64,
    /// Its share of its part's time, by its operations.
    pub time_ns: u64,
}

/// An `if`.
#[derive(Serialize)]
pub struct Branch {
    /// Where it is.
    #[serde(flatten)]
    pub at: Line,
    /// How often it ran.
    pub count: u64,
    /// How often its condition held, from 0 to 1.
    pub probability: f64,
}
