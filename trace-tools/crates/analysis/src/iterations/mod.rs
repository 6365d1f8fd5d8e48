//! Which time steps differ: finds the loop on each rank, and measures each of its iterations.

mod answer;
mod call_tree;
mod calls;
mod cuts;
mod figures;
mod measured;
mod nest;
mod patterns;
mod request;
mod rounds;
mod steps;
mod structure;
mod tally;
#[cfg(test)]
mod tests;

use anyhow::Result;
use trace_load::{Filter, Run};

use crate::waits;
pub use answer::{Iteration, Iterations, Level, Loop, Part};
pub use figures::Figures;
pub use measured::Measured;
pub use nest::{Doubt, Evidence};
pub use patterns::{Outlier, Patterns, Periodic, Trend};
use request::of_calls;
pub use request::{Request, Split};

/// Finds and measures the iterations of a run whose clocks have been [corrected](trace_replay::clocks::correct).
pub fn iterations(run: &Run, filter: &Filter, request: &Request) -> Result<Iterations> {
    let measured = Measured::of(run, filter, request)?;
    if !measured.has_loop() {
        return Ok(measured.answer(&measured.waiting()));
    }
    let (_, waiting) = waits::observe(run, &of_calls(filter), |_| measured.waiting())?;
    Ok(measured.answer(&waiting))
}

/// The middle value, or the upper of the two.
fn median<T: Ord + Copy + Default>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    let middle = values.len() / 2;
    if values.is_empty() { T::default() } else { *values.select_nth_unstable(middle).1 }
}
