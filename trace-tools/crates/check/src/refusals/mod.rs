//! Calls that MPI refused, or should have.
//!
//! These checks come after those of messages and hangs. A call that fails leaves wreckage that the others report too, such as partners that
//! wait for a dead rank, and each cause takes the place of its consequences.

mod ending;
mod exhaustion;
mod objections;
mod restarts;
mod variables;

use crate::Kind;
use crate::call_ref::CallRef;
use crate::collector::Collector;

/// What follows from a call that has ended its rank.
const AFTERMATH: [Kind; 2] = [Kind::FailedCall, Kind::Deadlock];

/// What a wrong argument also looks like, from the other side of its message or collective.
const MISMATCHES: [Kind; 3] = [Kind::CollectiveMismatch, Kind::TypeMismatch, Kind::Truncation];

pub(crate) fn report(found: &mut Collector<'_>) {
    let of_variables = variables::objections(found.run);
    objections::report_certain(&of_variables, found);
    exhaustion::report(found);
    restarts::report(found);
    objections::report_doubtful(&of_variables, found);
}

/// Whether a job's end has a likelier cause than `call`: an error that does not merely follow from that one's
/// failure, or another rank that has ended by itself.
fn has_other_cause(found: &mut Collector<'_>, call: &CallRef) -> bool {
    if !ending::has_ended_itself(call.owner(found.run))
        && found.run.ranks.iter().any(ending::has_ended_itself)
    {
        return true;
    }
    let place = found.place(call);
    found
        .errors()
        .any(|(kind, case)| !(AFTERMATH.contains(&kind) && case.places().any(|other| other == place)))
}
