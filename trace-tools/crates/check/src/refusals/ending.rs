//! Whether a rank failed by itself, and in which call.

use trace_format::file::Ending;
use trace_format::{Event, FatalSignal, LastWords, Nanos};
use trace_load::Rank;

use crate::hang::has_crashed;

/// MPI refuses an argument at once. A rank that is killed after this long in a call has got past that.
const PROMPT: Nanos = Nanos(2_000_000_000);

/// The calls that a rank was in when it may have failed, outermost first. An MPI may have its launcher kill the
/// rank that fails along with the others, so one that was killed soon after it entered a call counts too.
pub(super) fn fatal_calls(rank: &Rank) -> impl Iterator<Item = Event<'_>> {
    rank.open_calls().filter(|call| may_have_failed(rank, call.start))
}

/// Whether a rank may have failed in a call that it entered at `start`, and never left.
pub(super) fn may_have_failed(rank: &Rank, start: Nanos) -> bool {
    has_ended_itself(rank) || rank.trace.ending == Ending::Died && rank.last_heard() - start < PROMPT
}

/// Whether a rank is known to have ended early by something that it did.
pub(super) fn has_ended_itself(rank: &Rank) -> bool {
    match (&rank.trace.ending, rank.trace.state.last_words) {
        (Ending::Exited | Ending::Aborted, _) | (Ending::Died, Some(LastWords::ExitedAtOnce(_))) => true,
        _ => has_crashed(rank),
    }
}

/// Whether a rank has crashed, other than by an `abort`.
pub(super) fn has_faulted(rank: &Rank) -> bool {
    let is_abort = |words| matches!(words, LastWords::Crashed(crash) if crash.signal == FatalSignal::Abrt);
    has_crashed(rank) && !rank.trace.state.last_words.is_some_and(is_abort)
}
