//! A persistent request that was started while active, by a call that the tracer had in its cache.
//!
//! The tracer looks at the requests of such a call only once it has returned. If MPI ends the process instead,
//! the trace shows a start of an operation that an earlier start has left open.

use trace_format::{Breach, Flaw, Function, Gravity};

use super::ending::fatal_calls;
use super::{AFTERMATH, has_other_cause};
use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::{Fate, Fault, Kind, WrongCall, hang};

fn is_start(function: Function) -> bool {
    matches!(function, Function::Start | Function::Startall)
}

pub(super) fn report(found: &mut Collector<'_>) {
    let mut culprits = Vec::new();
    for rank in &found.run.ranks {
        for start in fatal_calls(rank).filter(|call| is_start(call.shape.function)) {
            let is_started_again = |(earlier, _): &(CallRef, u64)| {
                is_start(earlier.function)
                    && earlier.start < start.start
                    && earlier.action.is_some_and(|action| start.shape.actions.contains(&action))
            };
            let call = CallRef::of(rank, &start, start.shape.actions.first());
            if !has_other_cause(found, &call) && hang::unended_requests(rank).iter().any(is_started_again) {
                culprits.push(call);
            }
        }
    }
    for call in culprits {
        found.withdraw(&AFTERMATH, &call);
        let breach = Breach { gravity: Gravity::Invalid, culprit: None, flaw: Flaw::RequestActive };
        let wrong = WrongCall { breach, fate: Fate::Ended, freed_at: None };
        found.add_call(Kind::RequestMisuse, call, 1, Fault::WrongCall(Box::new(wrong)));
    }
}
