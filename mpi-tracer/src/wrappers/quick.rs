//! The shortcuts of the [fast path](crate::intercept::lane). Each gives the event that the general
//! wrapper of its function would, or gives `None` before it has done anything.

use std::ffi::c_int;

use trace_format::Direction::{In, Out};
use trace_format::{Bytes, CommId, CommRank, Direction, Function, Head, Message, Packed, Peer};

use crate::abi::Arg;
use crate::handles::{Fresh, FreshRequests};
use crate::intercept::export::Forward;
use crate::intercept::lane::{self, REQUESTS, lane};

/// Where in the ring's frame a wait builds its final shape, behind the one that it was entered with.
const OUTCOME: usize = 1 + 4 * REQUESTS;

/// Gives the ring the shape of a send or receive, from its first arguments.
#[inline(always)]
fn transfer(
    function: Function,
    [_, count, datatype, peer, tag, comm]: [Arg; 6],
    direction: Direction,
    pending: bool,
) -> Option<()> {
    let (memo, abi) = (lane::memo(function, Some(comm), Some(datatype))?, lane().abi);
    let bytes = Bytes(memo.size.0.checked_mul(u32::try_from(count.int()).ok()?.into())?);
    let message = Message {
        comm: memo.comm,
        peer: Peer::None,
        tag: abi.tag(tag.int()),
        bytes,
        datatype: memo.datatype,
    };
    let write = |message| lane().ring.write(0, 0, Packed::transfer(direction, pending, &message));
    match abi.peer(peer.int()) {
        peer @ Peer::Rank(_) => write(Message { peer, ..message }),
        peer @ Peer::Null => write(Message { peer, tag: message.tag, ..Message::on(memo.comm) }),
        peer => write(Message { peer, ..message }),
    }
    lane().ring.write_head(0, memo.head);
    Some(())
}

/// The application's statuses, or ours where it ignores them.
#[inline(always)]
fn statuses(given: Arg) -> Arg {
    if given.0 == lane().abi.constants.status_ignore {
        Arg(lane().statuses.as_mut_ptr() as usize)
    } else {
        given
    }
}

#[inline(always)]
pub fn send(function: Function, args: [Arg; 6]) -> Option<c_int> {
    transfer(function, args, Out, false)?;
    Some(lane::make(1, args).map_or_else(|| lane::record(0, 1, 0), lane::hand_over))
}

#[inline(always)]
pub fn receive(
    function: Function,
    [buffer, count, datatype, peer, tag, comm, status]: [Arg; 7],
) -> Option<c_int> {
    if peer.int() == lane().abi.constants.proc_null {
        return None;
    }
    transfer(function, [buffer, count, datatype, peer, tag, comm], In, false)?;
    if let Some(code) = lane::make(1, [buffer, count, datatype, peer, tag, comm, statuses(status)]) {
        return Some(lane::hand_over(code));
    }
    let came = lane().abi.status(lane().args[6], 0).received(CommId::NONE);
    lane().ring.write(0, 1, lane().ring.read(0, 0).received(&came));
    Some(lane::record(0, 2, 0))
}

#[inline(always)]
pub fn start_send(function: Function, args: [Arg; 7]) -> Option<c_int> {
    start(function, args, Out)
}

#[inline(always)]
pub fn start_receive(function: Function, args: [Arg; 7]) -> Option<c_int> {
    start(function, args, In)
}

#[inline(always)]
fn start(function: Function, args @ [first @ .., _]: [Arg; 7], direction: Direction) -> Option<c_int> {
    transfer(function, first, direction, true)?;
    let outcome = lane::make(1, args);
    let (abi, [_, _, _, peer, _, _, request]) = (lane().abi, lane().args);
    let (None, Some(handle)) = (outcome, abi.handle_at(request, 0)) else {
        return Some(lane::hand_over(outcome.unwrap_or(0)));
    };
    let slot = FreshRequests::slot(request.0, abi.handle_bytes());
    if lane().fresh().get(slot).address != 0 {
        lane::evict(slot);
    }
    let ring = &lane().ring;
    let awaited = ring.read(0, 0).awaited(direction, function, Head(ring.read_head()).site());
    let receives = direction == In && peer.int() != abi.constants.proc_null;
    lane()
        .fresh()
        .put(slot, Fresh { address: request.0, handle, number: ring.next_request(), awaited, receives });
    Some(lane::record(0, 1, 1))
}

#[inline(always)]
pub fn probe(function: Function, [source, tag, comm, flag, status]: [Arg; 5]) -> Option<c_int> {
    let (memo, abi) = (lane::memo(function, Some(comm), None)?, lane().abi);
    lane().ring.write_head(0, memo.head);
    let peer = u32::try_from(source.int())
        .map_or_else(|_| abi.peer(source.int()), |rank| Peer::Rank(CommRank(rank)));
    lane().ring.write(
        0,
        0,
        Packed::probe(&Message { peer, tag: abi.tag(tag.int()), ..Message::on(memo.comm) }),
    );
    Some(match lane::make(1, [source, tag, comm, flag, statuses(status)]) {
        None if lane().args[3].int_result() == 0 => lane::fold(1),
        outcome => lane::hand_over(outcome.unwrap_or(0)),
    })
}

/// Where a wait or test has its arguments. The last one is its status or statuses.
#[derive(Clone, Copy)]
struct Layout {
    requests: usize,
    /// The index that an "any" form returns.
    index: Option<usize>,
    flag: Option<usize>,
}

macro_rules! completions {
    ($($name:ident / $arity:literal: $requests:literal, $index:expr, $flag:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(function: Function, args: [Arg; $arity]) -> Option<c_int> {
            complete(function, args, Layout { requests: $requests, index: $index, flag: $flag })
        }
    )*};
}

completions! {
    wait/2: 0, None, None;
    test/3: 0, None, Some(1);
    wait_all/3: 1, None, None;
    test_all/4: 1, None, Some(2);
    wait_any/4: 1, Some(2), None;
    test_any/5: 1, Some(2), Some(3);
}

/// Gives the ring the active requests of an array, and counts them. All must be fresh or null.
#[inline(always)]
fn gather<H: Copy + Into<u64>>(array: Arg, count: usize) -> Option<usize> {
    let (null, next, mut active) = (lane().abi.constants.request_null.0, lane().ring.next_request(), 0);
    for position in 0..count {
        let (value, address) = (array.read::<H>(position)?, array.0 + position * size_of::<H>());
        // SAFETY: there is room for `count` handles of either width.
        unsafe { lane().handles.as_mut_ptr().cast::<H>().add(position).write(value) };
        let (handle, slot) = (value.into() as usize, FreshRequests::slot(address, size_of::<H>()));
        let fresh = *lane().fresh().get(slot);
        if fresh.address == address && fresh.handle.0 == handle {
            lane().ring.write(
                0,
                active % REQUESTS,
                fresh.awaited.back(u32::try_from(next.wrapping_sub(fresh.number)).ok()?),
            );
            lane().active[active % REQUESTS] = (slot, position as u8);
            active += 1;
        } else if handle != null {
            return None;
        }
    }
    Some(active)
}

#[inline(always)]
fn complete<const N: usize>(function: Function, mut args: [Arg; N], layout: Layout) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let count = Some(if layout.requests == 0 { 1 } else { args[0].int() as usize })
        .filter(|&count| count <= REQUESTS)?;
    lane().ring.write_head(0, lane::memo(function, None, None)?.head);
    let array = args[layout.requests];
    let active = if lane().abi.handle_bytes() == 4 {
        gather::<u32>(array, count)
    } else {
        gather::<u64>(array, count)
    }?;
    args[N - 1] = statuses(args[N - 1]);
    if let Some(code) = lane::make(active, args) {
        lane().args[layout.requests] = Arg(lane().handles.as_ptr() as usize);
        return Some(lane::hand_over(code));
    }
    let result = |at: usize| lane().args[at].int_result();
    if layout.flag.is_some_and(|flag| result(flag) == 0 || active == 0) {
        return Some(lane::fold(active));
    }
    let mut ended = 0;
    for nth in 0..active {
        let (slot, position) = lane().active[nth % REQUESTS];
        if layout.index.is_none_or(|index| result(index) == position.into()) {
            let status = lane()
                .abi
                .status(lane().args[N - 1], if layout.index.is_some() { 0 } else { position.into() });
            let came = lane().fresh().get(slot).receives.then(|| status.received(CommId::NONE));
            lane().ring.write(OUTCOME, ended % REQUESTS, lane().ring.read(0, nth % REQUESTS).completed(came));
            lane().fresh().free(slot);
            ended += 1;
        }
    }
    lane().ring.write_head(OUTCOME, lane().ring.read_head());
    Some(lane::record(OUTCOME, ended, 0))
}
