//! Which time steps differ: finds the loop on each rank, and measures each of its iterations.

mod answer;
mod cuts;
mod figures;
mod levels;
mod measured;
mod patterns;
mod readings;
mod request;
mod rounds;
mod sequence;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::Result;
use trace_load::{Filter, Run};

use crate::waits;
pub use answer::{Iteration, Iterations, Part};
pub use figures::Figures;
pub use measured::Measured;
pub use patterns::{Outlier, Patterns, Periodic, Trend};
use request::of_calls;
pub use request::{Request, Split};
pub use steps::Loop;

/// Finds and measures the iterations of a run whose clocks have been [corrected](trace_replay::clocks::correct).
pub fn iterations(run: &Run, filter: &Filter, request: &Request) -> Result<Iterations> {
    let measured = Measured::of(run, filter, request)?;
    if !measured.has_loop() {
        return Ok(measured.answer(&measured.waiting()));
    }
    let (_, waiting) = waits::observe(run, &of_calls(filter), |_| measured.waiting())?;
    Ok(measured.answer(&waiting))
}
