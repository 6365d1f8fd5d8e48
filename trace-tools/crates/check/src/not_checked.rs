//! What a trace leaves unchecked.

use trace_format::file::Ending;
use trace_format::{Header, Signature};
use trace_load::{Rank, Run};

/// One thing that could not be checked. They sort by how much they leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NotChecked {
    /// All but hangs, since the trace has totals only.
    Summary,
    /// The past of a long job, which [`Depth::Full`](crate::Depth::Full) would check.
    LongPast,
    /// All that needs what OTF2 has no record for.
    Imported,
    /// All that needs the calls that were dropped, paused or excluded.
    MissingCalls,
    /// Races, and all that involves a rank without a trace.
    MissingRanks,
    /// The last calls of dead ranks whose rings are out of reach.
    LastCalls,
    /// The leaks of ranks that have not finished, and the messages that those may yet have matched.
    Leftovers,
    /// Hidden deadlocks on ranks with several threads in MPI.
    Threads,
    /// Whether messages agree in their types, where the trace lacks a datatype's signature.
    Signatures,
    /// Conflicts among some of the one-sided accesses: there are too many, or the trace does not show their order.
    SomeAccesses,
    /// Races, from where the trace no longer shows the order of the calls.
    LaterRaces,
    /// Races on all but so many of the ranks that use wildcards.
    RacesBeyond(u32),
    /// Buffers that overlap or change while in use, which only `MPITRACE_CHECK=buffers` records.
    Buffers,
}

/// What shows in the ranks' files without a replay.
pub(crate) fn of(run: &Run) -> impl Iterator<Item = NotChecked> {
    let any = |holds: fn(&Rank) -> bool| run.ranks.iter().any(holds);
    let lacks_calls = |rank: &Rank| {
        let Header { dropped, .. } = &rank.trace.header;
        let has_stopped = matches!(rank.trace.ending, Ending::Stopped(_));
        rank.is_partial() || dropped.count() > 0 || has_stopped || !rank.problems().is_empty()
    };
    let lacks_signature =
        |rank: &Rank| rank.trace.definitions.datatypes.values().any(|it| it.signature == Signature::Unknown);
    let lacks_buffers = |rank: &Rank| {
        !rank.trace.header.settings.get("MPITRACE_CHECK").is_some_and(|it| it.eq_ignore_ascii_case("buffers"))
    };
    let reasons = [
        (NotChecked::Imported, run.is_imported()),
        (NotChecked::MissingCalls, !run.is_summary() && any(lacks_calls)),
        (NotChecked::MissingRanks, run.ranks.len() < run.size as usize),
        (NotChecked::LastCalls, any(|rank| rank.trace.ending == Ending::Died && rank.trace.tail_unknown)),
        (NotChecked::Leftovers, any(|rank| rank.trace.ending != Ending::Finished)),
        (NotChecked::Threads, any(|rank| rank.callers().nth(1).is_some())),
        (NotChecked::Signatures, any(lacks_signature)),
        (NotChecked::Buffers, !run.is_imported() && any(lacks_buffers)),
    ];
    reasons.into_iter().filter_map(|(reason, holds)| holds.then_some(reason))
}
