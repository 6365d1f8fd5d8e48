//! Windows, one-sided communication and its synchronisation.

use trace_format::Direction::{In, Out};
use trace_format::HandleKind::Window;
use trace_format::*;

use super::collectives::{entry, manage};
use super::communicators::{copy, free, name};
use super::requests::track_at;
use crate::abi::Arg;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    Win_create/6 +c => create::<4, 5>;
    Win_allocate/6 +c => create::<3, 5>;
    Win_allocate_shared/6 +c => create::<3, 5>;
    Win_create_dynamic/3 => create::<1, 2>;
    Win_free/1 => |call| free(call, Window, call.abi.handle_at(call.args[0], 0));
    Win_set_info/2 => |call| { window(call, 0); manage(call, false) };
    Win_set_name/2 => |call| { window(call, 0); call.then(name) };
    Put/8 +c => |call| one_way(call, Out, 7, false);
    Get/8 +c => |call| one_way(call, In, 7, false);
    Accumulate/9 +c => |call| one_way(call, Out, 8, false);
    Get_accumulate/12 +c => |call| both_ways(call, false);
    Rput/9 +c => |call| { one_way(call, Out, 7, true); call.then(track_at::<8>) };
    Rget/9 +c => |call| { one_way(call, In, 7, true); call.then(track_at::<8>) };
    Raccumulate/10 +c => |call| { one_way(call, Out, 8, true); call.then(track_at::<9>) };
    Rget_accumulate/13 +c => |call| { both_ways(call, true); call.then(track_at::<12>) };
    Fetch_and_op/7 => fetch_and_op;
    Compare_and_swap/7 => compare_and_swap;
    Win_fence/2 => |call| { window(call, 1); call.push(Action::Collective(entry(call, CollectiveKind::Fence, false))) };
    Win_start/3 => |call| open_epoch(call, SyncKind::Start, Out);
    Win_post/3 => |call| open_epoch(call, SyncKind::Post, In);
    Win_complete/1 => |call| { window(call, 0); with_epoch(call, SyncKind::Complete, Out) };
    Win_wait/1 => |call| { window(call, 0); with_epoch(call, SyncKind::Wait, In) };
    Win_test/2 => test;
    Win_lock/4 => lock;
    Win_unlock/2 => |call| with_one(call, SyncKind::Unlock, 0, 1);
    Win_flush/2 => |call| with_one(call, SyncKind::Flush, 0, 1);
    Win_flush_local/2 => |call| with_one(call, SyncKind::FlushLocal, 0, 1);
    Win_lock_all/2 => |call| with_all(call, SyncKind::LockShared, 1);
    Win_unlock_all/1 => |call| with_all(call, SyncKind::Unlock, 0);
    Win_flush_all/1 => |call| with_all(call, SyncKind::Flush, 0);
    Win_flush_local_all/1 => |call| with_all(call, SyncKind::FlushLocal, 0);
    Win_sync/1 => |_| ();
}

fn window(call: &mut Call, index: usize) -> CommId {
    call.object(Window, call.abi.handle(call.args[index])).id
}

fn create<const COMM: usize, const RESULT: usize>(call: &mut Call) {
    call.communicator(call.args[COMM]);
    manage(call, false);
    call.then(|call| _ = copy(call, Window, call.abi.handle_at(call.args[RESULT], 0)));
}

fn access(call: &mut Call, direction: Direction, count: u64, datatype: Arg, target: Arg, pending: bool) {
    let message = call.message(count, datatype, target, Arg(Tag::ANY.0 as usize));
    call.push(Action::Access { message, direction, pending });
}

fn one_way(call: &mut Call, direction: Direction, window_at: usize, pending: bool) {
    let [_, count, datatype, target, ..] = call.args;
    window(call, window_at);
    access(call, direction, call.count(count), datatype, target, pending);
}

/// With `MPI_NO_OP` the origin's buffer is ignored, and nothing goes out.
fn both_ways(call: &mut Call, pending: bool) {
    let [_, count, datatype, _, result_count, result_type, target, _, _, _, op, ..] = call.args;
    window(call, 11);
    if call.abi.reduction(op) != ReduceOp::NoOp {
        access(call, Out, call.count(count), datatype, target, pending);
    }
    access(call, In, call.count(result_count), result_type, target, pending);
}

fn fetch_and_op(call: &mut Call) {
    let [_, _, datatype, target, _, op, ..] = call.args;
    window(call, 6);
    if call.abi.reduction(op) != ReduceOp::NoOp {
        access(call, Out, 1, datatype, target, false);
    }
    access(call, In, 1, datatype, target, false);
}

/// The new value and the one to compare with both go to the target.
fn compare_and_swap(call: &mut Call) {
    let [_, _, _, datatype, target, ..] = call.args;
    window(call, 6);
    access(call, Out, 2, datatype, target, false);
    access(call, In, 1, datatype, target, false);
}

fn open_epoch(call: &mut Call, kind: SyncKind, side: Direction) {
    let (id, group) = (window(call, 2), call.abi.handle(call.args[0]));
    let known =
        group == call.abi.constants.group_empty || call.handles().others.knows(HandleKind::Group, group);
    let members = if known || call.may_ask() { call.members(group) } else { Members::default() };
    if let Some(details) = call.handles().comms.details(id) {
        let ranks = members.iter().filter_map(|member| details.definition.members.position(member?));
        details.epochs[side as usize] = ranks.map(|rank| rank.0).collect();
        details.epochs[side as usize].sort_unstable();
    }
    with_epoch(call, kind, side);
}

fn with_epoch(call: &mut Call, kind: SyncKind, side: Direction) {
    let window = call.comm.id;
    let ranks = call.handles().comms.details(window).map(|details| details.epochs[side as usize].clone());
    for run in ranks.unwrap_or_default().chunk_by(|a, b| a + 1 == *b) {
        call.push(Action::Sync {
            window,
            kind,
            peers: Peers { first: CommRank(run[0]), count: run.len() as u32 },
        });
    }
}

fn test(call: &mut Call) {
    window(call, 0);
    with_epoch(call, SyncKind::Test, In);
    call.then(|call| {
        call.failed_poll = call.args[1].int_result() == 0;
        if !call.failed_poll {
            call.clear();
            with_epoch(call, SyncKind::Wait, In);
        }
    });
}

fn lock(call: &mut Call) {
    let exclusive = call.args[0].int() == call.abi.constants.lock_exclusive;
    with_one(call, if exclusive { SyncKind::LockExclusive } else { SyncKind::LockShared }, 1, 3);
}

fn with_one(call: &mut Call, kind: SyncKind, rank_at: usize, window_at: usize) {
    let window = window(call, window_at);
    if let Peer::Rank(rank) = call.abi.peer(call.args[rank_at].int()) {
        call.push(Action::Sync { window, kind, peers: Peers::one(rank) });
    }
}

fn with_all(call: &mut Call, kind: SyncKind, window_at: usize) {
    let window = window(call, window_at);
    call.push(Action::Sync { window, kind, peers: Peers::range(0, call.comm.peers) });
}
