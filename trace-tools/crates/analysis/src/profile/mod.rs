//! Where the time goes: calls, time and bytes, summed by any keys.

mod answer;
mod code;
#[cfg(test)]
mod code_tests;
mod keys;
mod paths;
mod tally;
mod window;

use trace_load::{Filter, Run};

pub use answer::{FunctionRow, Profile, RankTime, Row, Spread, Sums, UnfinishedRow};
pub use code::{Code, cover_computation};
pub use keys::{Key, RowKey, describe_processes, is_start_or_end};
pub use paths::{CUT, PathNode};
pub use tally::{Tally, further_callers, rank_time, sums_by_call, sums_of_plain_files};

/// The profile of the calls that `filter` keeps.
pub fn profile(run: &Run, filter: &Filter, keys: &[Key]) -> Profile {
    profiles(run, filter, &[keys]).remove(0)
}

/// Several profiles from one pass over the trace.
pub fn profiles(run: &Run, filter: &Filter, groupings: &[&[Key]]) -> Vec<Profile> {
    Tally::of(run, filter, groupings).finish()
}
