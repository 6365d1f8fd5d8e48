//! Windows, one-sided communication and its synchronisation.

use trace_format::Direction::{In, Out};
use trace_format::*;

use super::collectives::{enter, manage};
use super::communicators::{copy, free, name, together};
use super::requests::track;
use crate::abi::Role;
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;

wrappers! { None:
    Put(Buffer, Count, Datatype, Target, Other, Other, Other, Window) +c => |call| one_way(call, Out);
    Get(Buffer, Count, Datatype, Target, Other, Other, Other, Window) +c => |call| one_way(call, In);
    Accumulate(Buffer, Count, Datatype, Target, Other, Other, Other, Other, Window) +c => |call| one_way(call, Out);
    Get_accumulate(
        Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Target, Other, Other, Other, Op, Window
    ) +c => both_ways;
    Fetch_and_op(Buffer, Buffer, Datatype, Target, Other, Op, Window) => fetch_and_op;
    Compare_and_swap(Buffer, Buffer, Buffer, Datatype, Target, Other, Window) => compare_and_swap;
    Win_fence(Other, Window) => |call| {
        window(call);
        enter(call, CollectiveKind::Fence);
    };
    Win_lock(LockKind, Target, Other, Window) => lock;
    Win_unlock(Target, Window) => |call| with_target(call, SyncKind::Unlock);
    Win_flush(Target, Window) => |call| with_target(call, SyncKind::Flush);
    Win_flush_local(Target, Window) => |call| with_target(call, SyncKind::FlushLocal);
    Win_lock_all(Other, Window) => |call| with_all(call, SyncKind::LockShared);
    Win_unlock_all(Window) => |call| with_all(call, SyncKind::Unlock);
    Win_flush_all(Window) => |call| with_all(call, SyncKind::Flush);
    Win_flush_local_all(Window) => |call| with_all(call, SyncKind::FlushLocal);
    Win_sync(Other) => |_| ();
}

wrappers! { Request:
    Rput(Buffer, Count, Datatype, Target, Other, Other, Other, Window, NewRequest) +c => |call| one_way(call, Out);
    Rget(Buffer, Count, Datatype, Target, Other, Other, Other, Window, NewRequest) +c => |call| one_way(call, In);
    Raccumulate(
        Buffer, Count, Datatype, Target, Other, Other, Other, Other, Window, NewRequest
    ) +c => |call| one_way(call, Out);
}

wrappers! { Steps:
    Win_create(Buffer, Other, Other, Other, Comm, NewHandle) +c => create;
    Win_allocate(Other, Other, Other, Comm, Other, NewHandle) +c => create;
    Win_allocate_shared(Other, Other, Other, Comm, Other, NewHandle) +c => create;
    Win_create_dynamic(Other, Comm, NewHandle) => create;
    Win_free(OldHandle) => |call| free(call, HandleKind::Window, Role::OldHandle);
    Win_set_info(Window, Other) => |call| {
        window(call);
        manage(call);
    };
    Win_set_name(Window, Text) => |call| {
        window(call);
        call.then(|call| name(call, call.draft.comm.id));
    };
    Rget_accumulate(
        Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Target, Other, Other, Other, Op, Window, NewRequest
    ) +c => |call| {
        both_ways(call);
        call.then(track);
    };
    Win_start(Group, Other, Window) => |call| open_epoch(call, SyncKind::Start, Out);
    Win_post(Group, Other, Window) => |call| open_epoch(call, SyncKind::Post, In);
    Win_complete(Window) => |call| with_epoch(call, SyncKind::Complete, Out);
    Win_wait(Window) => |call| with_epoch(call, SyncKind::Wait, In);
    Win_test(Window, Flag) => test;
}

fn window(call: &mut Call) -> CommId {
    let handle = call.handle(Role::Window);
    call.object(HandleKind::Window, handle).id
}

fn create(call: &mut Call) {
    together(call);
    call.then(|call| {
        let handle = call.args().handle_at(Role::NewHandle);
        copy(call, HandleKind::Window, handle);
    });
}

fn access(call: &mut Call, direction: Direction, amount: Amount, datatype: Role) {
    let (message, payload) = call.message(amount, datatype, Role::Target, Tag::ANY);
    call.push_with(Action::Access { message, direction, pending: call.is_pending() }, payload);
}

fn one_way(call: &mut Call, direction: Direction) {
    window(call);
    access(call, direction, Amount::Of(Role::Count), Role::Datatype);
}

/// With `MPI_NO_OP` the origin's buffer is ignored, and nothing goes out.
fn send_operand(call: &mut Call, amount: Amount) {
    window(call);
    if call.reduction() != ReduceOp::NoOp {
        access(call, Out, amount, Role::Datatype);
    }
}

fn both_ways(call: &mut Call) {
    send_operand(call, Amount::Of(Role::Count));
    access(call, In, Amount::Of(Role::ReceiveCount), Role::ReceiveType);
}

fn fetch_and_op(call: &mut Call) {
    send_operand(call, Amount::Exactly(1));
    access(call, In, Amount::Exactly(1), Role::Datatype);
}

/// The new value and the one to compare with both go to the target.
fn compare_and_swap(call: &mut Call) {
    window(call);
    access(call, Out, Amount::Exactly(2), Role::Datatype);
    access(call, In, Amount::Exactly(1), Role::Datatype);
}

fn open_epoch(call: &mut Call, kind: SyncKind, side: Direction) {
    let (id, group) = (window(call), call.handle(Role::Group));
    let is_known =
        group == call.abi().constants.group_empty || call.tables().others.knows(HandleKind::Group, group);
    let members = if is_known || call.may_ask() { call.members(group) } else { Members::default() };
    if let Some(details) = call.tables().comms.details(id) {
        let ranks = members.iter().filter_map(|member| details.definition.members.position(member?));
        details.epochs[side as usize] = ranks.map(|rank| rank.0).collect();
        details.epochs[side as usize].sort_unstable();
    }
    with_epoch(call, kind, side);
}

fn with_epoch(call: &mut Call, kind: SyncKind, side: Direction) {
    let window = window(call);
    let ranks = call.tables().comms.details(window).map(|details| details.epochs[side as usize].clone());
    for run in ranks.unwrap_or_default().chunk_by(|a, b| a + 1 == *b) {
        call.push(Action::Sync {
            window,
            kind,
            peers: Peers { first: CommRank(run[0]), count: run.len() as u32 },
        });
    }
}

fn test(call: &mut Call) {
    with_epoch(call, SyncKind::Test, In);
    call.then(|call| {
        call.draft.is_failed_poll = call.args().int_at(Role::Flag) == Some(0);
        call.draft.clear();
        with_epoch(call, SyncKind::Wait, In);
    });
}

fn lock(call: &mut Call) {
    let is_exclusive = call.int(Role::LockKind) == call.abi().constants.lock_exclusive;
    with_target(call, if is_exclusive { SyncKind::LockExclusive } else { SyncKind::LockShared });
}

fn with_target(call: &mut Call, kind: SyncKind) {
    let window = window(call);
    if let Peer::Rank(rank) = call.peer(Role::Target) {
        call.push(Action::Sync { window, kind, peers: Peers::one(rank) });
    }
}

fn with_all(call: &mut Call, kind: SyncKind) {
    let window = window(call);
    call.push(Action::Sync { window, kind, peers: Peers::range(0, call.draft.comm.peers) });
}
