//! Making, starting, cancelling and freeing requests.

use trace_format::*;

use crate::abi::{Arg, Handle};
use crate::handles::{Entry, Index, Persistent};
use crate::intercept::export::wrappers;
use crate::intercept::{Call, Claim};

wrappers! {
    Start/1 => |call| start(call, 1, call.args[0]);
    Startall/2 => |call| start(call, call.args[0].int(), call.args[1]);
    Cancel/1 => |call| mention(call, call.abi.handle_at(call.args[0], 0), Verb::Cancelling);
    Request_free/1 => free;
    Grequest_start/5 => generalised;
    Grequest_complete/1 => |_| ();
    Pready/2 => |call| mention(call, Some(call.abi.handle(call.args[1])), Verb::Partition);
    Pready_range/3 => |call| mention(call, Some(call.abi.handle(call.args[2])), Verb::Partition);
    Pready_list/3 => |call| mention(call, Some(call.abi.handle(call.args[2])), Verb::Partition);
    Parrived/3 => arrived;
    Buffer_attach/2 +c => |_| ();
    Buffer_detach/2 +c => |_| ();
    Buffer_flush/0 => |_| ();
    Buffer_iflush/1 => begin::<0>;
    Comm_attach_buffer/3 +c => |_| ();
    Comm_detach_buffer/3 +c => |_| ();
    Comm_flush_buffer/1 => |_| ();
    Comm_iflush_buffer/2 => begin::<1>;
    Session_attach_buffer/3 +c => |_| ();
    Session_detach_buffer/3 +c => |_| ();
    Session_flush_buffer/1 => |_| ();
    Session_iflush_buffer/2 => begin::<1>;
}

/// Notes the operations that the call started, under the request that it stored at `request`.
#[inline(always)]
pub fn track(call: &mut Call, request: Arg) -> Option<&mut Entry> {
    Some(track_as(call, call.abi.handle_at(request, 0)?, request.0))
}

#[inline(always)]
pub fn track_as(call: &mut Call, handle: Handle, address: usize) -> &mut Entry {
    let (operations, function, site) = (call.started, call.function, call.site);
    let (handles, producer) = call.parts();
    let entry = handles.requests.insert(handle, address);
    entry.id = RequestId { thread: producer.thread(), number: producer.next_request() };
    (entry.operations, entry.function, entry.site, entry.active) = (operations, function, site, true);
    entry
}

/// [`track`], as a step for afterwards, with the request at argument `AT`.
#[inline(always)]
pub fn track_at<const AT: usize>(call: &mut Call) {
    track(call, call.args[AT]);
}

/// Notes a persistent request, which does nothing until it is started.
pub fn track_persistent(call: &mut Call, request: Arg) -> Option<&mut Entry> {
    let (words, made_at, comm) = (std::mem::take(&mut call.template), call.site, call.comm.id);
    call.push(Action::Make { kind: HandleKind::PersistentRequest, comm });
    let entry = track(call, request)?;
    // Its one operation is still first in the list, from when it was described.
    entry.operations.count = 1;
    (entry.active, entry.persistent) = (false, Some(Box::new(Persistent { words, made_at, comm })));
    Some(entry)
}

/// Claims the requests of an array that we know.
#[inline(always)]
pub fn claim(call: &mut Call, count: std::ffi::c_int, array: Arg) {
    for position in 0..count.max(0) as usize {
        let Some(handle) = call.abi.handle_at(array, position) else { break };
        let address = array.0 + position * call.abi.constants.flavour.handle_bytes();
        if let entry @ Some(_) = call.handles().requests.claim(handle, address) {
            call.claims.push(Claim { position, entry });
        }
    }
}

/// Pushes news of each operation of an active request. `outcome` may correct an operation's message.
#[inline(always)]
pub fn report(call: &mut Call, index: Index, verb: Verb, outcome: impl Fn(Operation, Message) -> Message) {
    let entry = &call.handles().requests[index];
    let (id, function, site) = (entry.id, entry.function, entry.site);
    for nth in 0..if entry.active { entry.operations.count } else { 0 } {
        let (handles, producer) = call.parts();
        let (operation, posted) = handles.requests[index].operations.list[nth as usize % 2];
        let id = RequestId { number: id.number + u64::from(nth), ..id };
        let request = RequestRef::to(id, producer.thread(), producer.next_request());
        call.push(Action::Request(Request {
            verb,
            request,
            operation,
            function,
            site,
            message: outcome(operation, posted),
        }));
    }
}

fn start(call: &mut Call, count: std::ffi::c_int, array: Arg) {
    claim(call, count, array);
    for nth in 0..call.claims.len() {
        call.claims[nth].entry.inspect(|&index| call.push_start(index));
    }
    call.then(|call| {
        let array = call.args[usize::from(call.function == Function::Startall)];
        let (thread, mut number) = (call.producer().thread(), call.producer().next_request());
        for nth in 0..call.claims.len() {
            let Claim { position, entry: Some(index) } = call.claims[nth] else { continue };
            let (handle, function, site) = (call.abi.handle_at(array, position), call.function, call.site);
            let requests = &mut call.handles().requests;
            let entry = &mut requests[index];
            if entry.persistent.is_some() {
                (entry.id, entry.function, entry.site) = (RequestId { thread, number }, function, site);
                (entry.active, entry.cancelling) = (true, false);
                number += u64::from(entry.operations.count);
                // MPI may have put another request in the place of the one that it was given.
                handle.inspect(|&handle| requests.rekey(index, handle));
            }
        }
    });
}

/// A call about a request that another thread may be waiting for.
fn mention(call: &mut Call, handle: Option<Handle>, verb: Verb) {
    let requests = &mut call.handles().requests;
    if let Some(index) = handle.and_then(|handle| requests.newest(handle)) {
        requests[index].cancelling |= verb == Verb::Cancelling;
        report(call, index, verb, |_, message| message);
    }
}

fn arrived(call: &mut Call) {
    mention(call, Some(call.abi.handle(call.args[0])), Verb::Awaited);
    call.then(|call| {
        call.failed_poll = call.args[2].int_result() == 0;
        call.clear();
        mention(
            call,
            Some(call.abi.handle(call.args[0])),
            if call.failed_poll { Verb::Awaited } else { Verb::Partition },
        );
    });
}

fn free(call: &mut Call) {
    claim(call, 1, call.args[0]);
    call.then(|call| {
        let Some(Claim { entry: Some(index), .. }) = call.claims.pop() else { return };
        // A receive that is cancelled and then freed is the usual way to withdraw one.
        let entry = &call.handles().requests[index];
        let withdrawn = entry.cancelling && entry.operations.list[0].0 == Operation::Receive;
        report(call, index, if withdrawn { Verb::Cancelled } else { Verb::Freed }, |_, message| message);
        let requests = &mut call.handles().requests;
        let persistent = requests[index].persistent.take();
        requests.remove(index);
        if let Some(made) = persistent {
            call.push(Action::Free {
                kind: HandleKind::PersistentRequest,
                comm: made.comm,
                made_at: made.made_at,
            });
        }
    });
}

fn begin<const REQUEST: usize>(call: &mut Call) {
    call.push(Action::Begin);
    call.then(track_at::<REQUEST>);
}

fn generalised(call: &mut Call) {
    (0..3).for_each(|index| super::objects::wrap_callback(call, index, false));
    begin::<4>(call);
}
