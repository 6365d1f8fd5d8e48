//! Calls for which MPI returned an error.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::Rank;

use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::inspector::Inspector;
use crate::{Fault, Kind};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Failures {
    /// The first call at each site that failed for a truncation.
    truncated: BTreeMap<SiteId, CallRef>,
}

/// Whether an error says neither that an argument is wrong, nor that data meant for another rank is lost. Programs
/// try files, ports, names and allocations to see whether they are there.
fn may_be_expected(function: Function, class: ErrorClass) -> bool {
    let blames_no_argument = matches!(class, ErrorClass::Other | ErrorClass::Thrown);
    match function.base() {
        Function::Group_from_session_pset | Function::Session_get_pset_info => true,
        Function::Win_create
        | Function::Win_allocate
        | Function::Win_allocate_shared
        | Function::Win_create_dynamic => blames_no_argument,
        _ => {
            blames_no_argument
                && matches!(
                    function.family(),
                    Family::File
                        | Family::Communicator
                        | Family::Datatype
                        | Family::Handle
                        | Family::Environment
                )
        }
    }
}

impl Failures {
    #[cold]
    #[inline(never)]
    fn judge(&mut self, call: CallRef, class: ErrorClass, found: &mut Collector<'_>) {
        match class {
            ErrorClass::Truncate => _ = self.truncated.entry(call.site).or_insert(call),
            _ if may_be_expected(call.function, class) => {
                found.add_call(Kind::ReturnedError, call, 1, Fault::Returned(class))
            }
            _ => found.add_call(Kind::FailedCall, call, 1, Fault::Returned(class)),
        }
    }
}

impl Inspector for Failures {
    #[inline(always)]
    fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>) {
        if let Action::Failure { class, .. } = *action {
            self.judge(CallRef::of(rank, event, Some(action)), class, found);
        }
    }

    /// The replay tells more about a truncation, if the trace has its send.
    fn finish(ranks: &[(&Self, bool)], found: &mut Collector<'_>) {
        if !found.has(Kind::Truncation) {
            for &call in ranks.iter().flat_map(|(own, _)| own.truncated.values()) {
                found.add_call(Kind::Truncation, call, 1, Fault::TooLong);
            }
        }
    }
}
