//! Which time steps differ: finds the loop on each rank, and measures each of its iterations.

mod answer;
mod cuts;
mod figures;
mod levels;
mod measured;
mod patterns;
mod readings;
mod rounds;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::Result;
use serde::Serialize;
use trace_load::{Filter, Run};

use crate::waits;
pub use answer::{Iteration, Iterations, Part};
pub use figures::Figures;
pub use measured::Measured;
pub use patterns::{Outlier, Patterns, Periodic, Trend};
pub use steps::Loop;

/// What to look for, beyond the filter. The filter's region, if it has one, names the loop.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A call that each iteration makes once: `file:line`, a function, or an MPI function.
    pub site: Option<String>,
    /// What to split each iteration by.
    pub by: Option<Split>,
}

/// What an iteration is split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Split {
    Function,
    Region,
}

/// Finds and measures the iterations of a run whose clocks have been [corrected](trace_replay::clocks::correct).
pub fn iterations(run: &Run, filter: &Filter, request: &Request) -> Result<Iterations> {
    let measured = Measured::of(run, filter, request)?;
    if !measured.has_loop() {
        return Ok(measured.answer(&measured.waiting()));
    }
    let (_, waiting) = waits::observe(run, &of_calls(filter), |_| measured.waiting())?;
    Ok(measured.answer(&waiting))
}

/// The part of a filter that picks calls within the iterations. The rest picks the iterations.
fn of_calls(filter: &Filter) -> Filter {
    Filter { function: filter.function.clone(), comm: filter.comm.clone(), ..Filter::default() }
}
