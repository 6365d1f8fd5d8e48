//! Making, starting, cancelling and freeing requests.

use trace_format::{Action, Bytes, HandleKind, Operation, Verb};

use crate::abi::{Handle, Parameter, Role, is_null};
use crate::call::Call;
use crate::entry::callbacks;
use crate::entry::export::wrappers;
use crate::handles::{Persistent, Report, Traits};
use crate::state::SEND_BUFFER;

wrappers! { Start:
    Start(Requests) => start;
    Startall(Length, Requests) => start;
}

wrappers! { Steps:
    Cancel(OldHandle) => cancel;
    Request_free(OldHandle) => free;
    Grequest_start(Callback, SecondCallback, ThirdCallback, Other, NewRequest) => |call| {
        callbacks::wrap(call);
        begin(call);
    };
    Grequest_complete(Other) => |_| ();
    Pready(Other, Request) => |call| mention(call, Verb::Partition);
    Pready_range(Other, Other, Request) => |call| mention(call, Verb::Partition);
    Pready_list(Other, Other, Request) => |call| mention(call, Verb::Partition);
    Parrived(Request, Other, Flag) => arrived;
    Buffer_attach(Buffer, Other) +c => |call| call.then(attach);
    Buffer_detach(Other, Other) +c => |call| call.then(|_| SEND_BUFFER.set(Bytes(0)));
    Buffer_flush() => |_| ();
    Buffer_iflush(NewRequest) => begin;
    Comm_attach_buffer(Other, Buffer, Other) +c => |_| SEND_BUFFER.note_another();
    Comm_detach_buffer(Other, Other, Other) +c => |_| ();
    Comm_flush_buffer(Other) => |_| ();
    Comm_iflush_buffer(Other, NewRequest) => begin;
    Session_attach_buffer(Other, Buffer, Other) +c => |_| SEND_BUFFER.note_another();
    Session_detach_buffer(Other, Other, Other) +c => |_| ();
    Session_flush_buffer(Other) => |_| ();
    Session_iflush_buffer(Other, NewRequest) => begin;
}

/// `MPI_BUFFER_AUTOMATIC`, which has any room, is a small number of either sign in every ABI.
fn attach(call: &mut Call) {
    let (args, buffer, size) = (call.args(), Parameter::new(0, "buffer"), Parameter::new(1, "size"));
    let is_automatic = is_null((args.word_of(buffer) as isize).unsigned_abs());
    SEND_BUFFER.set(Bytes(if is_automatic { u64::MAX } else { args.count_of(size) as u64 }));
}

/// Notes the operations that the call has started, under its new request.
pub fn track(call: &mut Call) {
    track_without(call, Traits::empty());
}

/// The same, for a request whose status cannot be trusted to say which message came.
pub fn track_as_posted(call: &mut Call) {
    track_without(call, Traits::RECEIVES);
}

fn track_without(call: &mut Call, unwanted: Traits) {
    if let Some(handle) = call.args().handle_at(Role::NewRequest) {
        track_under(call, handle, unwanted);
    }
}

/// Notes the operations that the call has started under `handle`, without the `unwanted` traits.
pub fn track_under(call: &mut Call, handle: Handle, unwanted: Traits) {
    let address = call.args().address(Role::NewRequest);
    if let Some((mut request, mut second)) = call.request_of(&call.draft.actions, address) {
        request.traits -= unwanted;
        second.iter_mut().for_each(|second| second.traits -= unwanted);
        call.tables().in_flight.insert(handle, request, second);
    }
}

/// Keeps the actions so far for each start of the request that the call makes.
pub fn make_persistent(call: &mut Call) {
    call.holds_only_once();
    call.draft.for_starts = call.draft.actions.clone();
    call.draft.placements_for_starts = std::mem::take(&mut call.draft.placements);
    call.draft.clear();
    call.then(|call| {
        let placements = std::mem::take(&mut call.draft.placements_for_starts);
        let (args, actions) = (call.args(), std::mem::take(&mut call.draft.for_starts));
        let (made_at, comm) = (call.site(), call.draft.comm.id);
        call.push(Action::Make { kind: HandleKind::PersistentRequest, comm });
        let Some(handle) = args.handle_at(Role::NewRequest) else { return };
        let Some((mut request, _)) = call.request_of(&actions, args.address(Role::NewRequest)) else {
            return;
        };
        request.traits |= Traits::PERSISTENT | Traits::INACTIVE;
        call.tables().in_flight.insert(handle, request, None);
        // Another thread may have freed one with the same handle, and not have said so yet.
        if call
            .tables()
            .in_flight
            .persistent
            .insert(handle, Persistent { actions, placements, made_at, comm })
            .is_some()
        {
            call.forget(handle);
        }
    });
}

/// Pushes news of a request's operations.
pub fn push_reports(call: &mut Call, reports: [Option<Report>; 2]) {
    let next = call.producer.next_request();
    reports.into_iter().flatten().for_each(|report| call.push(report.action(next)));
}

fn start(call: &mut Call) {
    let requests = call.array(Role::Requests);
    (0..requests.len()).for_each(|position| call.push_start(requests.handle(position), position as u32));
}

/// A call about a request that another thread may be waiting for.
fn mention(call: &mut Call, verb: Verb) {
    let handle = call.handle(Role::Request);
    report_newest(call, handle, verb, Traits::empty());
}

fn cancel(call: &mut Call) {
    let handle = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    report_newest(call, handle, Verb::Cancelling, Traits::CANCELLING);
}

fn report_newest(call: &mut Call, handle: Handle, verb: Verb, gained: Traits) {
    let in_flight = &mut call.tables().in_flight;
    let Some(request) = in_flight.requests.newest(handle) else { return };
    request.traits |= gained;
    let request = *request;
    let reports = in_flight.reports(handle, &request, verb);
    push_reports(call, reports);
}

fn arrived(call: &mut Call) {
    mention(call, Verb::Awaited);
    call.then(|call| {
        call.draft.is_failed_poll = call.args().int_at(Role::Flag) == Some(0);
        call.draft.clear();
        mention(call, Verb::Partition);
    });
}

fn free(call: &mut Call) {
    call.draft.noted = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    call.then(|call| {
        let (handle, address, began) =
            (call.draft.noted, call.args().address(Role::OldHandle), call.draft.start);
        let in_flight = &mut call.tables().in_flight;
        let Some(request) = in_flight.requests.take(handle, address, began) else { return };
        // A receive that is cancelled and then freed is the usual way to withdraw one.
        let is_withdrawn =
            request.traits.contains(Traits::CANCELLING) && request.news.operation() == Operation::Receive;
        let reports =
            in_flight.end(handle, &request, if is_withdrawn { Verb::Cancelled } else { Verb::Freed }, None);
        push_reports(call, reports);
        if request.traits.contains(Traits::PERSISTENT) {
            free_persistent(call, handle);
        }
    });
}

fn free_persistent(call: &mut Call, handle: Handle) {
    let in_flight = &mut call.tables().in_flight;
    let Some(&Persistent { made_at, comm, .. }) = in_flight.persistent.get(&handle) else { return };
    // Another thread may have got the handle for a new one already.
    if !in_flight.requests.newest(handle).is_some_and(|newer| newer.traits.contains(Traits::PERSISTENT)) {
        in_flight.persistent.remove(&handle);
    }
    call.forget(handle);
    call.push(Action::Free { kind: HandleKind::PersistentRequest, comm, made_at });
}

fn begin(call: &mut Call) {
    call.push(Action::Begin);
    call.then(track);
}
