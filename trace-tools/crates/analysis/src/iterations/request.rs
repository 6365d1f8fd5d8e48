//! What `iterations` is asked.

use serde::Serialize;
use trace_load::Filter;

/// What to look for, beyond the filter. The filter's region, if it has one, names the loop.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A call that each iteration makes once: `file:line`, a function, or an MPI function.
    pub site: Option<String>,
    /// The level of the nest to take, from 1 for the outermost.
    pub level: Option<usize>,
    /// What to split each iteration by.
    pub by: Option<Split>,
}

/// What an iteration is split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// MPI's functions, and sampled ones.
    Function,
    /// The program's regions.
    Region,
}

/// The part of a filter that picks calls within the iterations. The rest picks the iterations.
pub(super) fn of_calls(filter: &Filter) -> Filter {
    Filter { function: filter.function.clone(), comm: filter.comm.clone(), ..Filter::default() }
}
