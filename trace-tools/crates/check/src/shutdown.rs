//! What a runtime leaves over as it shuts MPI down, as that of coarrays does with its farewell to each image.
//! That is the runtime's design, and nothing that the program could mend.

use trace_format::{Action, SiteId};
use trace_load::Run;
use trace_load::symbols::CallPath;

use crate::call_ref::CallRef;

/// Whether an operation without a partner is a runtime's. Its rank calls `MPI_Finalize` at `finalize`.
///
/// A send must be part of the shut-down, since any other loses data. A receive may also be one that the runtime
/// has kept posted all along.
pub(crate) fn leaves_over(run: &Run, call: &CallRef, finalize: SiteId) -> bool {
    let [path, finalize] = [call.site, finalize].map(|site| run.path(call.owner(run), site));
    // In a stripped program a function has no name, and is known by the calls that lead to it.
    let way_there = finalize.frames.get(1..).filter(|outer| !outer.is_empty());
    let is_part_of_it = path.frames.iter().any(|frame| frame.caller == finalize.site.caller)
        || way_there.is_some_and(|outer| path.frames.ends_with(outer));
    let is_kept_posted = matches!(call.action, Some(Action::Receive(_))) && path.is_in_library;
    is_foreign(finalize) && is_foreign(path) && is_part_of_it || finalize.is_in_library && is_kept_posted
}

/// Whether a call may be a runtime's. One that is linked statically shows only by having no lines.
fn is_foreign(path: &CallPath) -> bool {
    let is_main = matches!(&*path.site.caller, "main" | "MAIN__") || !path.site.is_known();
    path.is_in_library || path.site.line.is_none() && !is_main
}
