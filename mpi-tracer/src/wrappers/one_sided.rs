//! Windows, one-sided communication and its synchronisation.

use trace_format::Direction::{In, Out};
use trace_format::*;

use super::collectives::{enter, manage};
use super::communicators::{copy, free, name, together};
use super::requests::track;
use crate::abi::{Handle, Role};
use crate::call::{Amount, Call, Payload};
use crate::entry::export::wrappers;

wrappers! { None:
    Put(Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Window) +c => |call| one_way(call, Out);
    Get(Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Window) +c => |call| one_way(call, In);
    Accumulate(
        Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Op, Window
    ) +c => |call| one_way(call, Out);
    Get_accumulate(
        Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Target, Displacement, TargetCount, TargetType, Op,
        Window
    ) +c => both_ways;
    Fetch_and_op(Buffer, Buffer, Datatype, Target, Displacement, Op, Window) => fetch_and_op;
    Compare_and_swap(Buffer, Buffer, Buffer, Datatype, Target, Displacement, Window) => compare_and_swap;
    Win_fence(Assertions, Window) => |call| {
        window(call);
        enter(call, CollectiveKind::Fence);
        assertions(call);
    };
    Win_lock(LockKind, Target, Assertions, Window) => lock;
    Win_unlock(Target, Window) => |call| with_target(call, SyncKind::Unlock);
    Win_flush(Target, Window) => |call| with_target(call, SyncKind::Flush);
    Win_flush_local(Target, Window) => |call| with_target(call, SyncKind::FlushLocal);
    Win_lock_all(Assertions, Window) => |call| {
        with_all(call, SyncKind::LockShared);
        assertions(call);
    };
    Win_unlock_all(Window) => |call| with_all(call, SyncKind::Unlock);
    Win_flush_all(Window) => |call| with_all(call, SyncKind::Flush);
    Win_flush_local_all(Window) => |call| with_all(call, SyncKind::FlushLocal);
    Win_sync(Other) => |_| ();
}

wrappers! { Request:
    Rput(
        Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Window, NewRequest
    ) +c => |call| one_way(call, Out);
    Rget(
        Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Window, NewRequest
    ) +c => |call| one_way(call, In);
    Raccumulate(
        Buffer, Count, Datatype, Target, Displacement, TargetCount, TargetType, Op, Window, NewRequest
    ) +c => |call| one_way(call, Out);
}

wrappers! { Steps:
    Win_create(Buffer, WindowSize, WindowUnit, Other, Comm, NewHandle) +c => create;
    Win_allocate(WindowSize, WindowUnit, Other, Comm, Other, NewHandle) +c => create;
    Win_allocate_shared(WindowSize, WindowUnit, Other, Comm, Other, NewHandle) +c => create;
    Win_create_dynamic(Other, Comm, NewHandle) => create;
    Win_free(OldHandle) => |call| free(call, HandleKind::Window, Role::OldHandle);
    Win_attach(Window, Buffer, WindowSize) => |call| {
        let (window, address) = (window(call), call.args().buffer(0) as u64);
        let bytes = Bytes(call.count(Role::WindowSize));
        call.push(Action::Attach { window, address, bytes });
    };
    Win_detach(Window, Buffer) => |call| {
        let (window, address) = (window(call), call.args().buffer(0) as u64);
        call.push(Action::Detach { window, address });
    };
    Win_set_info(Window, Other) => |call| {
        window(call);
        manage(call);
    };
    Win_set_name(Window, Text) => |call| {
        window(call);
        call.then(|call| name(call, call.draft.comm.id));
    };
    Rget_accumulate(
        Buffer, Count, Datatype, Buffer, ReceiveCount, ReceiveType, Target, Displacement, TargetCount, TargetType, Op,
        Window, NewRequest
    ) +c => |call| {
        both_ways(call);
        call.then(track);
    };
    Win_start(Group, Assertions, Window) => |call| open_epoch(call, SyncKind::Start, Out);
    Win_post(Group, Assertions, Window) => |call| open_epoch(call, SyncKind::Post, In);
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
        if let Some((window, handle)) = copy(call, HandleKind::Window, handle).zip(handle) {
            let (bytes, unit) = (Bytes(call.count(Role::WindowSize)), call.count(Role::WindowUnit).max(1));
            let memory = WindowMemory { made_by: call.function.base(), bytes, unit };
            call.producer.define(&Definition::Window(window, memory));
            note_stack(call, handle, memory);
        }
    });
}

/// Notes whether a new window's memory is on the calling thread's stack.
fn note_stack(call: &mut Call, window: Handle, memory: WindowMemory) {
    let caller = call.args().raw.caller();
    let top = call.paths.frame_ends(caller).iter().map(|word| word.address()).max().unwrap_or(0);
    let is_given = memory.made_by == Function::Win_create && memory.bytes > Bytes(0);
    let base = is_given.then(|| call.args().buffer(0) as u64);
    match base.filter(|base| (caller.stack..top).contains(base)) {
        Some(base) => call.tables().stack_windows.insert(window, base + 1..top),
        None => call.tables().stack_windows.remove(&window),
    };
}

fn access(call: &mut Call, direction: Direction, amount: Amount, datatype: Role) {
    let (message, payload) = call.message(amount, datatype, Role::Target, Tag::ANY);
    call.push_with(Action::Access { message, direction, pending: call.is_pending() }, payload);
}

/// Pushes the target's side of the access, which has so many elements of a `datatype`, and notes the origin's
/// `buffers`, each with its direction, its amount and its datatype.
fn at_target(call: &mut Call, (amount, datatype): (Amount, Role), buffers: &[(Direction, Amount, Role)]) {
    let Peer::Rank(rank) = call.peer(Role::Target) else { return };
    let (window, displacement, datatype) = (call.draft.comm.id, call.displacement(), call.handle(datatype));
    let op = if call.has(Role::Op) { call.reduction() } else { ReduceOp::None };
    let payload @ Payload { bytes, datatype, .. } = call.laid_out_payload(amount, datatype);
    call.push_with(Action::Target(TargetBuffer { window, rank, displacement, bytes, datatype, op }), payload);
    for (nth, &(direction, amount, datatype)) in buffers.iter().enumerate() {
        if direction == In || op != ReduceOp::NoOp {
            call.note_nth_buffer(direction, nth, amount, datatype);
        }
    }
}

const COUNTED: (Amount, Role) = (Amount::Of(Role::TargetCount), Role::TargetType);
const ONE: Amount = Amount::Always(1);

fn one_way(call: &mut Call, direction: Direction) {
    let amount = Amount::Of(Role::Count);
    window(call);
    access(call, direction, amount, Role::Datatype);
    at_target(call, COUNTED, &[(direction, amount, Role::Datatype)]);
}

/// With `MPI_NO_OP` the origin's buffer is ignored, and nothing goes out.
fn send_operand(call: &mut Call, amount: Amount) {
    window(call);
    if call.reduction() != ReduceOp::NoOp {
        access(call, Out, amount, Role::Datatype);
    }
}

fn both_ways(call: &mut Call) {
    let (sent, fetched) = (Amount::Of(Role::Count), Amount::Of(Role::ReceiveCount));
    send_operand(call, sent);
    access(call, In, fetched, Role::ReceiveType);
    at_target(call, COUNTED, &[(Out, sent, Role::Datatype), (In, fetched, Role::ReceiveType)]);
}

fn fetch_and_op(call: &mut Call) {
    send_operand(call, ONE);
    access(call, In, ONE, Role::Datatype);
    at_target(call, (ONE, Role::Datatype), &[Out, In].map(|direction| (direction, ONE, Role::Datatype)));
}

/// The new value and the one to compare with both go to the target.
fn compare_and_swap(call: &mut Call) {
    window(call);
    access(call, Out, Amount::Always(2), Role::Datatype);
    access(call, In, ONE, Role::Datatype);
    at_target(call, (ONE, Role::Datatype), &[Out, Out, In].map(|direction| (direction, ONE, Role::Datatype)));
}

fn assertions(call: &mut Call) {
    let given = call.int(Role::Assertions);
    for (bit, &assertion) in call.abi().constants.assertions.into_iter().zip(Assertion::ALL) {
        if given & bit != 0 {
            call.push(Action::Assert(assertion));
        }
    }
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
    assertions(call);
}

fn with_epoch(call: &mut Call, kind: SyncKind, side: Direction) {
    let window = window(call);
    let ranks = call.tables().comms.details(window).map(|details| details.epochs[side as usize].clone());
    if ranks.as_ref().is_some_and(Vec::is_empty) {
        call.push(Action::Sync { window, kind, peers: Peers::range(0, 0) });
    }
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
    assertions(call);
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
