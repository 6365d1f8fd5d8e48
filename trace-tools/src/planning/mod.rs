//! Plans the next run: where its ranks go, how long it takes elsewhere, and how far it scales.

pub mod calibrate;
pub mod diff;
mod fit;
pub mod machine;
pub mod place;
pub mod predict;
pub mod scale;
mod summary;

pub use summary::{Region, Site};

use trace_format::Nanos;

use crate::load::Run;

/// The models compute in floating point, and answer in whole nanoseconds.
fn nanos(time: f64) -> Nanos {
    Nanos(time.round() as u64)
}

/// Whether a trace has its events from the start, and not only their totals.
pub fn has_all_events(run: &Run) -> bool {
    run.ranks.iter().all(|rank| {
        let checkpoint = rank.trace.checkpoints.last().and_then(|last| rank.read_checkpoint(last));
        let settings = &rank.trace.header.settings;
        let has_start = rank.trace.blocks.first().is_some_and(|block| block.summary.first_event == 0);
        settings.get("MPITRACE_MODE").is_none_or(|mode| !mode.eq_ignore_ascii_case("summary"))
            && (has_start || checkpoint.is_none())
    })
}
