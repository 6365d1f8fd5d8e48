//! Sends and receives.

use std::ffi::c_int;

use trace_format::Mode::{Buffered, Partitioned, Ready, Standard, Synchronous};
use trace_format::{Action, Direction, ErrorClass, Message, Mode, Peer, Transfer};

use super::fast;
use super::requests::{track, track_at, track_persistent};
use crate::abi::{Arg, Flavour};
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    #[fast::Send] Send/6 +c => |call| send(call, Standard, false);
    Ssend/6 +c => |call| send(call, Synchronous, false);
    Bsend/6 +c => |call| send(call, Buffered, false);
    Rsend/6 +c => |call| send(call, Ready, false);
    #[fast::StartSend] Isend/7 +c => |call| start_send(call, Standard);
    Issend/7 +c => |call| start_send(call, Synchronous);
    Ibsend/7 +c => |call| start_send(call, Buffered);
    Irsend/7 +c => |call| start_send(call, Ready);
    Send_init/7 +c => |call| prepare_send(call, Standard);
    Ssend_init/7 +c => |call| prepare_send(call, Synchronous);
    Bsend_init/7 +c => |call| prepare_send(call, Buffered);
    Rsend_init/7 +c => |call| prepare_send(call, Ready);
    #[fast::Receive] Recv/7 +c => |call| { receive(call, false); expect_message::<6>(call) };
    #[fast::StartReceive] Irecv/7 +c => |call| { receive(call, true); call.then(track_at::<6>) };
    Recv_init/7 +c => |call| { receive(call, true); prepare(call) };
    Sendrecv/12 +c => |call| { exchange(call, false); expect_message::<11>(call) };
    Isendrecv/12 +c => |call| { exchange(call, true); call.then(track_exchange::<11>) };
    Sendrecv_replace/9 +c => |call| { replace(call, false); expect_message::<8>(call) };
    Isendrecv_replace/9 +c => |call| { replace(call, true); call.then(track_exchange::<8>) };
    Psend_init/9 => |call| partitioned(call, Direction::Out);
    Precv_init/9 => |call| partitioned(call, Direction::In);
}

/// One side of a message, from its count, datatype, peer and tag.
#[inline(always)]
fn transfer(call: &mut Call, [count, datatype, peer, tag]: [Arg; 4], mode: Mode, pending: bool) -> Transfer {
    Transfer { message: call.message(call.count(count), datatype, peer, tag), mode, pending, channel: 0 }
}

#[inline(always)]
fn send(call: &mut Call, mode: Mode, pending: bool) {
    let [_, count, datatype, peer, tag, comm, ..] = call.args;
    call.communicator(comm);
    let send = transfer(call, [count, datatype, peer, tag], mode, pending);
    call.push(Action::Send(send));
}

#[inline(always)]
fn start_send(call: &mut Call, mode: Mode) {
    send(call, mode, true);
    call.then(track_at::<6>);
}

fn prepare_send(call: &mut Call, mode: Mode) {
    send(call, mode, true);
    prepare(call);
}

fn prepare(call: &mut Call) {
    call.keep_for_starts();
    call.then(|call| _ = track_persistent(call, call.args[6]));
}

#[inline(always)]
fn receive(call: &mut Call, pending: bool) {
    let [_, count, datatype, peer, tag, comm, ..] = call.args;
    call.communicator(comm);
    let receive = transfer(call, [count, datatype, peer, tag], Standard, pending);
    call.push(Action::Receive(receive));
}

fn exchange(call: &mut Call, pending: bool) {
    let [_, count, datatype, to, tag, _, room, received_type, from, wanted_tag, comm, ..] = call.args;
    both(call, comm, [count, datatype, to, tag], [room, received_type, from, wanted_tag], pending);
}

fn replace(call: &mut Call, pending: bool) {
    let [_, count, datatype, to, tag, from, wanted_tag, comm, ..] = call.args;
    both(call, comm, [count, datatype, to, tag], [count, datatype, from, wanted_tag], pending);
}

fn both(call: &mut Call, comm: Arg, send: [Arg; 4], receive: [Arg; 4], pending: bool) {
    call.communicator(comm);
    let (send, receive) =
        (transfer(call, send, Standard, pending), transfer(call, receive, Standard, pending));
    call.push(Action::Send(send));
    call.push(Action::Receive(receive));
}

/// MPICH, up to 5.0 at least, leaves garbage in the status of a non-blocking exchange.
fn track_exchange<const REQUEST: usize>(call: &mut Call) {
    let as_posted = call.abi.constants.flavour != Flavour::OpenMpi;
    track(call, call.args[REQUEST]).into_iter().for_each(|entry| entry.as_posted = as_posted);
}

/// Adds what a blocking receive got, from the status at argument `STATUS`.
#[inline(always)]
fn expect_message<const STATUS: usize>(call: &mut Call) {
    call.want_statuses(STATUS, 1);
    call.then(received::<STATUS>);
    call.on_failure(|call, code| truncated(call, code).then(|| received::<STATUS>(call)).is_some());
}

#[inline(always)]
fn received<const STATUS: usize>(call: &mut Call) {
    call.push(Action::Received(call.abi.status(call.args[STATUS], 0).message(call.comm.id)));
}

/// A message that is too long for its buffer is received all the same.
pub fn truncated(call: &Call, code: c_int) -> bool {
    call.abi.error_class(code) == ErrorClass::Truncate
}

fn partitioned(call: &mut Call, direction: Direction) {
    let [_, partitions, count, datatype, peer, tag, comm, ..] = call.args;
    call.communicator(comm);
    let elements = (partitions.int().max(0) as u64).saturating_mul((count.0 as i64).max(0) as u64);
    let message @ Message { comm, peer, tag, .. } = call.message(elements, datatype, peer, tag);
    // Its place in the order is taken only once MPI has accepted it.
    let accepted = call.may_ask() && peer != Peer::Null;
    let made = call
        .handles()
        .comms
        .details(comm)
        .filter(|_| accepted)
        .map(|details| details.partitioned.entry((direction, peer, tag)).or_default());
    let channel = made.map_or(0, next_channel);
    let transfer = Transfer { message, mode: Partitioned, pending: true, channel };
    call.push(if direction == Direction::Out { Action::Send(transfer) } else { Action::Receive(transfer) });
    call.keep_for_starts();
    call.then(|call| {
        track_persistent(call, call.args[8]).into_iter().for_each(|entry| entry.as_posted = true)
    });
}

/// Counts from 1, and round again.
pub fn next_channel(last: &mut u16) -> u16 {
    *last = last.checked_add(1).unwrap_or(1);
    *last
}
