//! Ranks that leave the program without ending MPI.

use trace_format::file::Ending;
use trace_format::*;
use trace_load::Rank;

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::hang::has_crashed;
use crate::{Fault, Kind};

/// Reports them, given the last call of each rank.
pub(crate) fn report(last_calls: &[Option<CallRef>], found: &mut Collector<'_>) {
    let is_explained = found.has(Kind::Truncation)
        || found.has(Kind::CollectiveMismatch)
        || found.run.ranks.iter().any(has_crashed);
    for (rank, last) in found.run.ranks.iter().zip(last_calls) {
        let inside = rank.open_calls().last();
        let inside = inside.map(|event| CallRef::of(rank, &event, event.shape.actions.first()));
        // With MPI_ERRORS_ARE_FATAL a call fails by ending its process, in one way or the other.
        match (&rank.trace.ending, inside) {
            (Ending::Exited, Some(_)) if is_explained => {}
            (Ending::Exited, Some(call)) if rank.living_callers() == 1 => {
                found.add_call(Kind::FailedCall, call, 1, Fault::EndedInside);
            }
            (Ending::Exited, _) => report_exit(rank, *last, found),
            _ => {}
        }
    }
}

fn report_exit(rank: &Rank, last: Option<CallRef>, found: &mut Collector<'_>) {
    // Only an open session keeps MPI running after `MPI_Finalize`.
    let has_finalized = last.is_some_and(|call| call.function == Function::Finalize);
    let kind = if has_finalized { Kind::SessionLeak } else { Kind::MissingFinalize };
    found.add(kind, (&[], last.as_slice()), 1, |_| Story::new(Fault::Exited(rank.id()), last));
}
