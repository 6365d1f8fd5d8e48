//! Sends and receives.

use trace_format::Mode::{Buffered, Partitioned, Ready, Standard, Synchronous};
use trace_format::{Action, Direction, Message, Mode, Peer, Transfer};

use super::requests::{make_persistent, track, track_as_posted};
use crate::abi::{AbiKind, Role};
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;

/// Exports the blocking, non-blocking and persistent form of each mode.
macro_rules! sends {
    ($($blocking:ident $started:ident $persistent:ident => $mode:expr;)*) => {$(
        wrappers! { None: $blocking(Buffer, Count, Datatype, Destination, Tag, Comm) +c => |call| send(call, $mode); }
        wrappers! { Request:
            $started(Buffer, Count, Datatype, Destination, Tag, Comm, NewRequest) +c => |call| send(call, $mode);
        }
        wrappers! { Steps:
            $persistent(Buffer, Count, Datatype, Destination, Tag, Comm, NewRequest) +c => |call| {
                send(call, $mode);
                make_persistent(call);
            };
        }
    )*};
}

sends! {
    Send Isend Send_init => Standard;
    Ssend Issend Ssend_init => Synchronous;
    Bsend Ibsend Bsend_init => Buffered;
    Rsend Irsend Rsend_init => Ready;
}

wrappers! { Receive:
    Recv(Buffer, Count, Datatype, Source, Tag, Comm, Status) +c => receive;
    Sendrecv(
        Buffer, Count, Datatype, Destination, Tag, Buffer, ReceiveCount, ReceiveType, Source, ReceiveTag, Comm, Status
    ) +c => exchange;
    Sendrecv_replace(Buffer, Count, Datatype, Destination, Tag, Source, ReceiveTag, Comm, Status) +c => exchange;
}

wrappers! { Request:
    Irecv(Buffer, Count, Datatype, Source, Tag, Comm, NewRequest) +c => receive;
}

wrappers! { Steps:
    Recv_init(Buffer, Count, Datatype, Source, Tag, Comm, NewRequest) +c => |call| {
        receive(call);
        make_persistent(call);
    };
    Isendrecv(
        Buffer, Count, Datatype, Destination, Tag, Buffer, ReceiveCount, ReceiveType, Source, ReceiveTag, Comm,
        NewRequest
    ) +c => start_exchange;
    Isendrecv_replace(
        Buffer, Count, Datatype, Destination, Tag, Source, ReceiveTag, Comm, NewRequest
    ) +c => start_exchange;
    Psend_init(Buffer, Number, LargeCount, Datatype, Destination, Tag, Comm, Other, NewRequest) => partitioned;
    Precv_init(Buffer, Number, LargeCount, Datatype, Source, Tag, Comm, Other, NewRequest) => partitioned;
}

/// Pushes one side of a message, from the roles of its count, datatype, peer and tag.
fn transfer(
    call: &mut Call,
    side: fn(Transfer) -> Action,
    [count, datatype, peer, tag]: [Role; 4],
    mode: Mode,
) {
    let tag = call.tag(tag);
    let (message, payload) = call.message(Amount::Of(count), datatype, peer, tag);
    let action = side(Transfer { message, mode, pending: call.is_pending(), channel: 0 });
    call.push_with(action, payload);
    // An exchange that replaces its one buffer counts as writing it.
    let is_replaced = call.has(Role::ReceiveTag) && !call.has(Role::ReceiveCount);
    let (direction, nth) = match action {
        _ if message.peer == Peer::Null => return,
        Action::Send(_) if is_replaced => return,
        Action::Send(_) => (Direction::Out, 0),
        _ => (Direction::In, usize::from(count == Role::ReceiveCount)),
    };
    call.note_nth_buffer(direction, nth, Amount::Of(count), datatype);
}

fn send(call: &mut Call, mode: Mode) {
    call.communicator();
    transfer(call, Action::Send, [Role::Count, Role::Datatype, Role::Destination, Role::Tag], mode);
}

fn receive(call: &mut Call) {
    call.communicator();
    transfer(call, Action::Receive, [Role::Count, Role::Datatype, Role::Source, Role::Tag], Standard);
}

fn exchange(call: &mut Call) {
    send(call, Standard);
    let has_second_buffer = call.has(Role::ReceiveCount);
    let (count, datatype) = if has_second_buffer {
        (Role::ReceiveCount, Role::ReceiveType)
    } else {
        (Role::Count, Role::Datatype)
    };
    transfer(call, Action::Receive, [count, datatype, Role::Source, Role::ReceiveTag], Standard);
}

/// MPICH, up to 5.0 at least, leaves garbage in the status of a non-blocking exchange.
fn start_exchange(call: &mut Call) {
    exchange(call);
    call.then(if call.abi().constants.kind == AbiKind::OpenMpi { track } else { track_as_posted });
}

fn partitioned(call: &mut Call) {
    let (direction, side, peer): (_, fn(_) -> _, _) = match call.has(Role::Destination) {
        true => (Direction::Out, Action::Send, Role::Destination),
        false => (Direction::In, Action::Receive, Role::Source),
    };
    call.communicator();
    let (elements, tag) =
        (call.count(Role::Number).saturating_mul(call.count(Role::LargeCount)), call.tag(Role::Tag));
    let (message @ Message { comm, peer, .. }, _) =
        call.message(Amount::Exactly(elements), Role::Datatype, peer, tag);
    // Its place in the order is taken only once MPI has accepted it.
    let takes_turn = call.may_ask() && peer != Peer::Null;
    let details = call.tables().comms.details(comm).filter(|_| takes_turn);
    let channel = details
        .map_or(0, |details| next_channel(details.partitioned.entry((direction, peer, tag)).or_default()));
    call.push(side(Transfer { message, mode: Partitioned, pending: true, channel }));
    make_persistent(call);
}

/// Counts from 1, and round again.
pub fn next_channel(last: &mut u16) -> u16 {
    *last = last.checked_add(1).unwrap_or(1);
    *last
}
