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

impl Inspector for Failures {
    #[inline(always)]
    fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>) {
        let Action::Failure { class, .. } = *action else { return };
        let call = CallRef::of(rank, event, Some(action));
        match class {
            ErrorClass::Truncate => _ = self.truncated.entry(call.site).or_insert(call),
            _ => found.add_call(Kind::FailedCall, call, 1, Fault::Returned(class)),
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
