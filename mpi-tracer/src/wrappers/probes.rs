//! Probes, and the receives of matched ones.
//!
//! A matched probe takes its message out of the queue, so it is recorded as the post of a receive,
//! which `MPI_Mrecv` later completes.

use trace_format::*;

use super::fast;
use super::point_to_point::truncated;
use super::requests::track;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    Probe/4 => |call| { probe(call, 3); call.then(found::<3>) };
    #[fast::Probe] Iprobe/5 => |call| { probe(call, 4); call.then(|call| if_any(call, found::<4>)) };
    Mprobe/5 => |call| { probe(call, 4); post(call); call.then(matched::<4>) };
    Improbe/6 => |call| { probe(call, 5); call.then(|call| if_any(call, matched::<5>)) };
    Mrecv/5 +c => receive;
    Imrecv/5 +c => start_receive;
}

#[inline(always)]
fn asked(call: &Call) -> Message {
    Message {
        peer: call.abi.peer(call.args[0].int()),
        tag: call.abi.tag(call.args[1].int()),
        ..Message::on(call.comm.id)
    }
}

#[inline(always)]
fn probe(call: &mut Call, status: usize) {
    call.communicator(call.args[2]);
    call.push(Action::Probe(asked(call)));
    call.want_statuses(status, 1);
}

#[inline(always)]
fn if_any(call: &mut Call, found: fn(&mut Call)) {
    if call.args[3].int_result() == 0 { call.failed_poll = true } else { found(call) }
}

fn found<const STATUS: usize>(call: &mut Call) {
    call.push(Action::Found(call.abi.status(call.args[STATUS], 0).message(call.comm.id)));
}

fn post(call: &mut Call) {
    call.clear();
    let message = asked(call);
    // A probe of `MPI_PROC_NULL` gives a message that need not be received.
    call.push(match message.peer {
        Peer::Null => Action::Probe(message),
        _ => Action::Receive(Transfer { message, mode: Mode::Matched, pending: true, channel: 0 }),
    });
}

fn matched<const STATUS: usize>(call: &mut Call) {
    post(call);
    found::<STATUS>(call);
    let message = call.abi.status(call.args[STATUS], 0).message(call.comm.id);
    if let Some(handle) = call.abi.handle_at(call.args[STATUS - 1], 0).filter(|_| call.started.count > 0) {
        let (handles, producer) = call.parts();
        handles.messages.insert(
            handle,
            (RequestId { thread: producer.thread(), number: producer.next_request() }, message),
        );
    }
}

/// Takes over the receive that the probe posted. The message's handle may be reused once MPI has it.
fn take_message(call: &mut Call) {
    let handle = call.abi.handle_at(call.args[3], 0).unwrap_or_default();
    call.matched = call.handles().messages.remove(&handle);
    claim(call);
    call.describe_only_once();
}

fn claim(call: &mut Call) -> Option<(RequestRef, Message)> {
    let (id, found) = call.matched?;
    let request = RequestRef::to(id, call.producer().thread(), call.producer().next_request());
    let (bytes, datatype) = call.payload(call.count(call.args[1]), call.abi.handle(call.args[2]));
    call.comm.id = found.comm;
    call.clear();
    call.push(Action::Claim { request, message: Message { bytes, datatype, ..found } });
    Some((request, found))
}

/// After a refusal the message is still there.
fn put_back(call: &mut Call) -> bool {
    if let (Some(matched), Some(handle)) = (call.matched, call.abi.handle_at(call.args[3], 0)) {
        call.handles().messages.insert(handle, matched);
    }
    false
}

fn receive(call: &mut Call) {
    take_message(call);
    call.then(|call| end(call, Verb::Completed));
    call.on_failure(|call, code| {
        truncated(call, code).then(|| end(call, Verb::Failed)).is_some() || put_back(call)
    });
}

fn end(call: &mut Call, verb: Verb) {
    if let Some((request, message)) = claim(call) {
        let (function, site) = (call.function, call.site);
        call.push(Action::Request(Request {
            verb,
            request,
            operation: Operation::Receive,
            function,
            site,
            message,
        }));
    }
}

fn start_receive(call: &mut Call) {
    take_message(call);
    call.on_failure(|call, _| put_back(call));
    call.then(|call| {
        if let (Some((id, found)), Some(_)) = (call.matched, claim(call))
            && let Some(entry) = track(call, call.args[4])
        {
            (entry.id, entry.as_posted, entry.operations.count) = (id, true, 1);
            entry.operations.list[0] = (Operation::Receive, found);
        }
    });
}
