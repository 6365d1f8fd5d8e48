//! The rules for the calls that are given requests.

use rustc_hash::FxHashMap;
use trace_format::HandleKind::PersistentRequest;
use trace_format::{Breach, Flaw, Function, Given, Gravity, Operation};

use super::judge::{Judge, Subject};
use super::prototype::rules;
use crate::abi::{ArrayParameter, Handle, Parameter};
use crate::handles::{Request, Traits};

rules! { rule:
    Wait | Test (request: Handles) => |it| {
        let (subject, request) = it.pointee(request)?;
        awaited(it, subject, request, 1)
    };
    Request_get_status (request) => |it| awaited(it, request.into(), it.args.handle_of(request, PersistentRequest), 1);
    Waitall | Waitany | Testall | Testany | Request_get_status_all | Request_get_status_any
    (count, array_of_requests: Handles) => |it| each(it, count, array_of_requests, awaited);
    Waitsome | Testsome | Request_get_status_some
    (incount, array_of_requests: Handles) => |it| each(it, incount, array_of_requests, awaited);
    Start (request: Handles) => |it| {
        let (subject, request) = it.pointee(request)?;
        started(it, subject, request, 1)
    };
    Startall (count, array_of_requests: Handles) => |it| each(it, count, array_of_requests, started);
    Cancel | Request_free (request: Handles) => |it| {
        let (subject, handle) = it.pointee(request)?;
        let (request, _) = live(it, subject, handle)?;
        // Some MPIs let go of a collective's request if it is complete, or of that of a file.
        if request.news.operation() == Operation::Collective && !request.traits.contains(Traits::INACTIVE) {
            let is_plain = !request.traits.contains(Traits::TWOFOLD);
            it.strictly_if(is_plain, |it| it.invalid::<()>(subject, Given::Bits(handle.bits()), Flaw::CollectiveRequest));
        }
    };
}

/// The breach by the request at `index` of a wait, test or start, which has been found elsewhere.
pub fn request_breach(function: Function, index: usize, handle: Handle, flaw: Flaw) -> Breach {
    let subject = match function {
        Function::Wait | Function::Test | Function::Request_get_status | Function::Start => {
            Subject { name: "request", index: None }
        }
        _ => Subject { name: "array_of_requests", index: Some(index) },
    };
    subject.breach(Gravity::Invalid, Given::Bits(handle.bits()), flaw)
}

/// Makes a `demand` of each request of an array. It is told how often the handle has come up so far.
fn each(
    it: &mut Judge,
    count: Parameter,
    requests: ArrayParameter,
    demand: fn(&mut Judge, Subject, Handle, usize) -> Option<()>,
) -> Option<()> {
    let count = it.length(count)?;
    let (requests, mut uses) = (it.array(requests, count)?, FxHashMap::<Handle, usize>::default());
    for index in 0..count {
        let handle = requests.elements.handle(index);
        let nth_use = *uses.entry(handle).and_modify(|uses| *uses += 1).or_insert(1);
        demand(it, requests.subject(index), handle, nth_use);
    }
    Some(())
}

/// The newest request with a handle, and how many have it.
fn live(it: &mut Judge, subject: Subject, handle: Handle) -> Option<(Request, usize)> {
    let found = it.look_up((subject, PersistentRequest, handle), |tables| {
        let requests = &mut tables.in_flight.requests;
        let count = requests.count(handle)?;
        Some(requests.newest(handle).map(|request| (*request, count)))
    })?;
    found.or_else(|| it.invalid(subject, Given::Bits(handle.bits()), Flaw::RequestEnded))
}

fn awaited(it: &mut Judge, subject: Subject, handle: Handle, nth_use: usize) -> Option<()> {
    if handle == it.args.abi.predefined.null(PersistentRequest).0 {
        return Some(());
    }
    let (request, count) = live(it, subject, handle)?;
    if nth_use > count && !request.traits.contains(Traits::INACTIVE) {
        return it.invalid(subject, Given::Bits(handle.bits()), Flaw::Repeated);
    }
    Some(())
}

fn started(it: &mut Judge, subject: Subject, handle: Handle, nth_use: usize) -> Option<()> {
    let flaw = match live(it, subject, handle)?.0.traits {
        traits if !traits.contains(Traits::PERSISTENT) => Flaw::NotPersistent,
        traits if !traits.contains(Traits::INACTIVE) => Flaw::RequestActive,
        _ if nth_use > 1 => Flaw::Repeated,
        _ => return Some(()),
    };
    it.invalid(subject, Given::Bits(handle.bits()), flaw)
}
