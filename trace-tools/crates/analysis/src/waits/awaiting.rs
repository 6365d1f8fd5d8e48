//! Which partners a call may have waited for in the measured run. The replay of waits and that of mends both go by
//! these rules, so that a mend saves the waiting that `waits` reports.

use trace_format::{Action, Collective};
use trace_replay::completion::{ALWAYS_EAGER, Buffering, Synchronising};
use trace_replay::{Operation, Patience, Role, Scope, Start};

/// Whether some MPI may hold a send for its receive.
#[inline(always)]
pub(crate) fn wants_answer(send: &Start<'_>) -> bool {
    let Action::Send(send) = send.action else { return false };
    Buffering::UpTo(ALWAYS_EAGER).holds(send.mode, send.message.bytes)
}

/// A rank that needs nobody's data may still be held up, as the root of a large broadcast is.
pub(crate) fn scope(entered: &Collective, needed: Scope) -> Scope {
    Synchronising::All.scope(entered, needed)
}

/// A partner whose data is needed counts whatever the clocks say, and any other only if it began in time.
#[inline(always)]
pub(crate) fn patience<S>(operation: &Operation<S>) -> Patience {
    if operation.binding && operation.role != Role::Send { Patience::Always } else { Patience::UntilEnd }
}
