//! The waits and tests.
//!
//! A completed request's handle becomes null, so requests are looked up before the real call.

use std::ffi::c_int;

use trace_format::{ErrorClass, Operation, Peer, Verb};

use super::fast;
use super::requests::{claim, report};
use crate::abi::{Arg, Status};
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    #[fast::Wait] Wait/2 => complete::<One, WAIT>;
    #[fast::WaitAll] Waitall/3 => complete::<All, WAIT>;
    #[fast::WaitAny] Waitany/4 => complete::<Any, WAIT>;
    Waitsome/5 => complete::<Several, WAIT>;
    #[fast::Test] Test/3 => complete::<One, TEST>;
    #[fast::TestAll] Testall/4 => complete::<All, TEST>;
    #[fast::TestAny] Testany/5 => complete::<Any, TEST>;
    Testsome/5 => complete::<Several, TEST>;
    Request_get_status/3 => complete::<One, LOOK>;
    Request_get_status_all/4 => complete::<All, LOOK>;
    Request_get_status_any/5 => complete::<Any, LOOK>;
    Request_get_status_some/5 => complete::<Several, LOOK>;
}

const WAIT: u8 = 0;
const TEST: u8 = 1;
/// A test that leaves the request to be freed by a later call.
const LOOK: u8 = 2;

/// How a call names its requests, and says which of them ended.
trait Form {
    /// Whether there is an array of statuses.
    const MANY: bool;

    /// The index of the status argument. The flag of a test, where it has one, comes just before.
    fn status(polls: bool) -> usize;

    /// Calls `end` with the place of each request that ended in `claims`, and of its status.
    fn ended(call: &mut Call, end: impl FnMut(&mut Call, usize, usize));
}

/// `(request, [flag], status)`
struct One;
/// `(count, requests, [flag], statuses)`
struct All;
/// `(count, requests, index, [flag], status)`
struct Any;
/// `(count, requests, ended, indices, statuses)`
struct Several;

impl Form for One {
    const MANY: bool = false;

    fn status(polls: bool) -> usize {
        1 + usize::from(polls)
    }

    #[inline(always)]
    fn ended(call: &mut Call, end: impl FnMut(&mut Call, usize, usize)) {
        All::ended(call, end);
    }
}

impl Form for All {
    const MANY: bool = true;

    fn status(polls: bool) -> usize {
        2 + usize::from(polls)
    }

    #[inline(always)]
    fn ended(call: &mut Call, mut end: impl FnMut(&mut Call, usize, usize)) {
        for nth in 0..call.claims.len() {
            end(call, nth, call.claims[nth].position);
        }
    }
}

impl Form for Any {
    const MANY: bool = false;

    fn status(polls: bool) -> usize {
        3 + usize::from(polls)
    }

    #[inline(always)]
    fn ended(call: &mut Call, mut end: impl FnMut(&mut Call, usize, usize)) {
        claim_at(call, call.args[2].read(0)).inspect(|&nth| end(call, nth, 0));
    }
}

impl Form for Several {
    const MANY: bool = true;

    fn status(_: bool) -> usize {
        4
    }

    fn ended(call: &mut Call, mut end: impl FnMut(&mut Call, usize, usize)) {
        for status in 0..call.args[2].int_result().clamp(0, call.args[0].int().max(0)) as usize {
            claim_at(call, call.args[3].read(status)).inspect(|&nth| end(call, nth, status));
        }
    }
}

/// The claim for a place in the array. `MPI_UNDEFINED` is negative.
#[inline(always)]
fn claim_at(call: &Call, position: Option<c_int>) -> Option<usize> {
    call.claims.binary_search_by_key(&usize::try_from(position?).ok()?, |claim| claim.position).ok()
}

#[inline(always)]
fn complete<F: Form, const KIND: u8>(call: &mut Call) {
    let [first, second, ..] = call.args;
    let single = F::status(false) == One::status(false);
    match single {
        true if KIND == LOOK => {
            claim(call, 1, Arg(std::ptr::from_ref(std::hint::black_box(&first)) as usize))
        }
        true => claim(call, 1, first),
        false => claim(call, first.int(), second),
    }
    if !call.claims.is_empty() {
        call.want_statuses(F::status(KIND != WAIT), if F::MANY { first.int() as usize } else { 1 });
    }
    awaited(call);
    call.then(succeeded::<F, KIND>);
    call.on_failure(failed::<F, KIND>);
}

#[inline(always)]
fn awaited(call: &mut Call) {
    for nth in 0..call.claims.len() {
        if let Some(index) = call.claims[nth].entry {
            report(call, index, Verb::Awaited, |_, message| message);
        }
    }
}

#[inline(always)]
fn succeeded<F: Form, const KIND: u8>(call: &mut Call) {
    let at = F::status(KIND != WAIT);
    // The count of the "some" forms stands in for a flag. It is negative if no request was active.
    let flag = if F::status(true) == F::status(false) { 2 } else { at - 1 };
    if KIND != WAIT && call.args[flag].int_result() == 0 {
        if call.requests_shifted() {
            call.clear();
            awaited(call);
        }
        call.failed_poll = true;
        return;
    }
    let (abi, statuses) = (call.abi, call.args[at]);
    call.clear();
    F::ended(
        call,
        #[inline(always)]
        |call, nth, status| end::<KIND>(call, nth, abi.status(statuses, status), Verb::Completed),
    );
    // Loops test requests that are long finished. Those tests find nothing new either.
    call.failed_poll = KIND != WAIT && !call.has_actions();
}

/// A request that ends in an error has ended all the same.
fn failed<F: Form, const KIND: u8>(call: &mut Call, code: c_int) -> bool {
    let (abi, statuses) = (call.abi, call.args[F::status(KIND != WAIT)]);
    let in_status = abi.ask.error_class(code) == abi.constants.err_in_status;
    if !in_status
        && (F::MANY
            || matches!(abi.error_class(code), ErrorClass::Request | ErrorClass::Arg | ErrorClass::Count))
    {
        return false;
    }
    call.clear();
    F::ended(call, |call, nth, status| {
        let status = abi.status(statuses, status);
        let error = if in_status { status.error() } else { code };
        if error == 0 {
            end::<KIND>(call, nth, status, Verb::Completed);
        } else if error != abi.constants.err_pending {
            call.blame(error);
            end::<KIND>(call, nth, status, Verb::Failed);
        }
    });
    true
}

#[inline(always)]
fn end<const KIND: u8>(call: &mut Call, nth: usize, status: Status, verb: Verb) {
    let Some(index) = call.claims[nth].entry else { return };
    let entry = &call.handles().requests[index];
    let cancelled = entry.cancelling && entry.active && status.cancelled();
    let as_posted = cancelled || entry.as_posted;
    report(
        call,
        index,
        if cancelled { Verb::Cancelled } else { verb },
        #[inline(always)]
        |operation, posted| match operation {
            _ if as_posted || posted.peer == Peer::Null => posted,
            Operation::Receive => status.message(posted.comm),
            Operation::Read => trace_format::Message { bytes: status.bytes(), ..posted },
            _ => posted,
        },
    );
    let requests = &mut call.handles().requests;
    requests[index].active = false;
    if KIND != LOOK && requests[index].persistent.is_none() {
        requests.remove(index);
        call.claims[nth].entry = None;
    }
}
