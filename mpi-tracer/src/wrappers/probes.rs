//! Probes, and the receives of matched ones.
//!
//! A matched probe takes its message out of the queue, so it is recorded as the post of a receive,
//! which `MPI_Mrecv` later completes.

use std::ffi::c_int;

use trace_format::*;

use crate::abi::Role;
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;
use crate::handles::{self, Pending, Traits, reference};

wrappers! { Probe:
    Probe(Source, Tag, Comm, Status) => probe;
    Iprobe(Source, Tag, Comm, Flag, Status) => probe;
    Mprobe(Source, Tag, Comm, NewHandle, Status) => |call| {
        probe(call);
        post(call);
        call.then(matched);
    };
    Improbe(Source, Tag, Comm, Flag, NewHandle, Status) => |call| {
        probe(call);
        call.then(matched);
    };
}

wrappers! { Steps:
    Mrecv(Buffer, FixedCount, Datatype, OldHandle, Other) +c => receive;
    Imrecv(Buffer, FixedCount, Datatype, OldHandle, NewRequest) +c => start_receive;
}

fn probe(call: &mut Call) {
    let comm = call.communicator().id;
    let asked = Message { peer: call.peer(Role::Source), tag: call.tag(Role::Tag), ..Message::on(comm) };
    call.push(Action::Probe(asked));
}

fn posted(message: Message) -> Action {
    Action::Receive(Transfer { message, mode: Mode::Matched, pending: true, channel: 0 })
}

/// Turns the probe into a receive. One of `MPI_PROC_NULL` gives a message that need not be received.
fn post(call: &mut Call) {
    if let [Action::Probe(asked)] = call.draft.actions[..]
        && asked.peer != Peer::Null
    {
        call.draft.actions[0] = posted(asked);
    }
}

fn matched(call: &mut Call) {
    post(call);
    let (args, is_posted) = (call.args(), matches!(call.draft.actions[..], [Action::Receive(_)]));
    let found = args.status().message(call.draft.comm.id);
    call.push(Action::Found(found));
    if let Some(handle) = args.handle_at(Role::NewHandle).filter(|_| is_posted) {
        let id = call.first_request();
        call.tables().messages.insert(handle, (id, found));
    }
}

/// Takes over the receive that the probe posted. The message's handle may be reused once MPI has it.
fn take_message(call: &mut Call) {
    call.draft.noted = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    let handle = call.draft.noted;
    call.draft.matched = call.tables().messages.remove(&handle);
    claim(call);
    call.describe_only_once();
}

/// Describes the call as the claim of its message. Gives the probe's receive, and what that found.
fn claim(call: &mut Call) -> Option<(RequestId, Message)> {
    let (id, found) = call.draft.matched?;
    let datatype = call.handle(Role::Datatype);
    let room = call.payload(Amount::Of(Role::FixedCount), datatype);
    let request = reference(id, call.producer.next_request());
    call.draft.comm.id = found.comm;
    call.draft.clear();
    call.push(Action::Claim {
        request,
        message: Message { bytes: room.bytes, datatype: room.datatype, ..found },
    });
    call.note_nth_buffer(Direction::In, 0, Amount::Of(Role::FixedCount), Role::Datatype);
    Some((id, found))
}

/// After a refusal the message is still there.
fn put_back(call: &mut Call, _: c_int) -> bool {
    if let (handle, Some(matched)) = (call.draft.noted, call.draft.matched) {
        call.tables().messages.insert(handle, matched);
    }
    false
}

fn receive(call: &mut Call) {
    take_message(call);
    call.then(|call| end(call, Verb::Completed));
    call.draft.steps.on_failure = Some(|call, code| {
        // A message that is too long for its buffer is received all the same.
        if call.abi().error_class(code) != ErrorClass::Truncate {
            return put_back(call, code);
        }
        end(call, Verb::Failed);
        true
    });
}

fn end(call: &mut Call, verb: Verb) {
    if let Some((id, message)) = claim(call) {
        let (request, function, site) =
            (reference(id, call.producer.next_request()), call.function, call.site());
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
    call.draft.steps.on_failure = Some(put_back);
    call.then(|call| {
        let args = call.args();
        let address = args.address(Role::NewRequest);
        let claimed = claim(call).and_then(|(id, found)| {
            let as_found =
                Pending { traits: Traits::empty(), ..Pending::started_by(&posted(found), call.draft.head)? };
            Some(handles::Request::new(as_found, id, address, call.draft.end))
        });
        // The request for `MPI_MESSAGE_NO_PROC` has no operation, and is waited for all the same.
        let idle = handles::Request {
            traits: Traits::INACTIVE,
            address,
            since: call.draft.end,
            ..Default::default()
        };
        if let Some(handle) = args.handle_at(Role::NewRequest) {
            call.tables().in_flight.insert(handle, claimed.unwrap_or(idle), None);
        }
    });
}
