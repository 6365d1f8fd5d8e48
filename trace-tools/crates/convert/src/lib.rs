//! Writes a run in the formats of other tools, and reads theirs. `docs/export.md` says what each one holds.

pub mod cube;
mod idle;
mod nesting;
pub mod otf2;
pub mod parquet;
pub mod perfetto;
mod sites;
pub mod tables;

use trace_format::Event;
use trace_load::Rank;

/// Visits a rank's events in the order in which they ended, and says whether each call returned.
/// Those that did not come last.
pub fn for_each_call(rank: &Rank, mut visit: impl FnMut(&Event<'_>, bool)) {
    rank.for_each_event(|event| visit(event, true));
    for event in unfinished_calls(rank) {
        visit(&event, false);
    }
}

/// The calls that never returned, innermost first.
fn unfinished_calls(rank: &Rank) -> impl Iterator<Item = Event<'_>> {
    Vec::from_iter(rank.open_calls()).into_iter().rev()
}
