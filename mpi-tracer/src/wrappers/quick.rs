//! The shortcuts of the [fast path](crate::intercept::lane). Each finds its arguments in the lane, and
//! gives the event that the general wrapper of its function would, or `None` before it has done anything.

use std::ffi::c_int;

use trace_format::Direction::{In, Out};
use trace_format::ring::Numbered;
use trace_format::{Bytes, CommId, Direction, Function, Head, Message, Packed, Peer};

use crate::abi::{Arg, Flavour};
use crate::handles::{Fresh, FreshRequests};
use crate::intercept::export::Forward;
use crate::intercept::known::{self, AWAITED};
use crate::intercept::lane::{self, Entry, REQUESTS, arg, lane};

/// Gives the ring the shape of a send or receive, from its first six arguments.
#[inline(always)]
fn transfer(function: Function, direction: Direction, pending: bool) -> Option<()> {
    let (memo, ring) = (lane::memo(function, Some(5), Some(2))?, lane().ring);
    let bytes = Bytes(u64::from(memo.size) * u64::from(u32::try_from(arg(1).int()).ok()?));
    let (peer, tag) = (lane().abi.peer(arg(3).int()), lane().abi.tag(arg(4).int()));
    let (bytes, datatype) = if peer == Peer::Null { Default::default() } else { (bytes, memo.datatype) };
    let message = Message { comm: memo.comm, peer, tag, bytes, datatype };
    ring.set_action(0, Packed::transfer(direction, pending, &message));
    ring.set_head(memo.head);
    Some(())
}

/// Passes our statuses in place of an argument by which the application ignores its own.
#[inline(always)]
fn want_statuses(index: usize) {
    lane().args[index] = lane().statuses_for(arg(index));
}

#[inline(always)]
pub fn send(function: Function, _: Flavour) -> Option<c_int> {
    transfer(function, Out, false)?;
    Some(lane::make::<6>(1).map_or_else(|| lane::record(lane().ring.actions(1), 0, drop), lane::hand_over))
}

#[inline(always)]
pub fn receive(function: Function, flavour: Flavour) -> Option<c_int> {
    if arg(3).int() == lane().abi.constants.proc_null {
        return None;
    }
    transfer(function, In, false)?;
    want_statuses(6);
    if let Some(code) = lane::make::<7>(1) {
        return Some(lane::hand_over(code));
    }
    let (posted, came) =
        (lane().ring.actions(1)[0], lane().abi.status_of(flavour, arg(6), 0).received(CommId::NONE));
    (lane().outcome[0], lane().outcome[1]) = (posted, posted.received(&came));
    Some(lane::record(&lane().outcome[..2], 0, drop))
}

#[inline(always)]
pub fn start_send(function: Function, flavour: Flavour) -> Option<c_int> {
    start(function, flavour, Out)
}

#[inline(always)]
pub fn start_receive(function: Function, flavour: Flavour) -> Option<c_int> {
    start(function, flavour, In)
}

#[inline(always)]
fn start(function: Function, flavour: Flavour, direction: Direction) -> Option<c_int> {
    transfer(function, direction, true)?;
    let slot = || FreshRequests::slot(arg(6).0, flavour.handle_bytes());
    if lane().fresh().get(slot()).address != 0 {
        lane::evict(slot());
    }
    let outcome = lane::make::<7>(1);
    let (abi, ring, request) = (lane().abi, lane().ring, arg(6));
    let (None, Some(handle)) = (outcome, flavour.handle_at(request, 0)) else {
        return Some(lane::hand_over(outcome.unwrap_or(0)));
    };
    let awaited = ring.actions(1)[0].awaited(direction, function, Head(ring.head()).site());
    let receives = direction == In && arg(3).int() != abi.constants.proc_null;
    let origin = lane().origin.wrapping_add(1);
    lane().origin = origin;
    let fresh = Fresh { address: request.0, handle, number: ring.next_request(), awaited, origin, receives };
    lane().fresh().put(slot(), fresh);
    Some(lane::record(
        ring.actions(1),
        1,
        #[inline(always)]
        |number| {
            let Some(entry) = lane::settled_entry() else { return };
            let (known, ring) = (known::Transfer::place(entry, lane().args), lane().ring);
            known.claim(entry, lane().args);
            (known.shape, known.entered, known.fresh) = (number, ring.refer(number, 1), fresh);
        },
    ))
}

#[inline(always)]
pub fn probe(function: Function, _: Flavour) -> Option<c_int> {
    lane().probe.0 = Entry::default();
    let (memo, ring) = (lane::memo(function, Some(2), None)?, lane().ring);
    let (peer, tag) = (lane().abi.peer(arg(0).int()), lane().abi.tag(arg(1).int()));
    ring.set_head(memo.head);
    ring.set_action(0, Packed::probe(&Message { peer, tag, ..Message::on(memo.comm) }));
    lane().probe = (lane::settled_entry().unwrap_or_default(), [arg(0), arg(1), arg(2), arg(3), arg(4)]);
    want_statuses(4);
    Some(match lane::make::<5>(1) {
        None if arg(3).int_result() == 0 => lane::fold(1),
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

impl Layout {
    #[inline(always)]
    fn count(self) -> usize {
        if self.requests == 0 { 1 } else { arg(0).int() as u32 as usize }
    }
}

macro_rules! completions {
    ($($name:ident / $arity:literal: $requests:literal, $index:expr, $flag:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(function: Function, flavour: Flavour) -> Option<c_int> {
            complete::<$arity>(function, flavour, Layout { requests: $requests, index: $index, flag: $flag })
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

/// Gives the ring the active requests of an array, which must all be fresh or null. Gives their number,
/// and the sum of their keys.
#[inline(always)]
fn gather(flavour: Flavour, array: Arg, count: usize) -> Option<(usize, u64)> {
    let (ring, requests) = (lane().ring, &*lane().fresh());
    let (next, mut active, mut furthest, mut sum) = (ring.next_request(), 0, 0, 0u64);
    for position in 0..count {
        let (handle, width) = (flavour.handle_at(array, position)?, flavour.handle_bytes());
        lane().keep_handle(flavour, position, handle);
        let address = array.0 + position * width;
        let fresh = requests.get(FreshRequests::slot(address, width));
        if fresh.address == address && fresh.handle == handle {
            let back = next.wrapping_sub(fresh.number);
            ring.set_action(active, fresh.awaited.back(back as u32));
            let key = known::Wait::key(fresh, back, position);
            lane().keys[active % REQUESTS] = key;
            (active, furthest, sum) = (active + 1, furthest | back, known::Wait::sum(sum, key));
        } else if handle != lane().abi.constants.request_null {
            return None;
        }
    }
    (furthest < known::Wait::FURTHEST).then_some((active, sum))
}

#[inline(always)]
fn complete<const N: usize>(function: Function, flavour: Flavour, layout: Layout) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let head = lane::memo(function, None, None)?.head;
    let (array, count) = (arg(layout.requests), Some(layout.count()).filter(|&count| count <= REQUESTS)?);
    lane().ring.set_head(head);
    let (active, sum) = gather(flavour, array, count)?;
    want_statuses(N - 1);
    if let Some(code) = lane::make::<N>(active) {
        lane().args[layout.requests] = Arg(lane().handles.as_ptr() as usize);
        return Some(lane::hand_over(code));
    }
    if layout.flag.is_some_and(|flag| arg(flag).int_result() == 0 || active == 0) {
        return Some(lane::fold(active));
    }
    let (array, statuses) = (arg(layout.requests), arg(N - 1));
    if let Some(index) = layout.index {
        return Some(conclude(flavour, array, statuses, active, Some(arg(index).int_result()), drop));
    }
    let known = known::Wait::place(lane::entry(), sum);
    if active <= AWAITED
        && is_known(known, active)
        && conclude_again(flavour, array, statuses, active, known).is_some()
    {
        if known.entry == Entry::default() && active == layout.count() && layout.flag.is_none() {
            promote(known, active);
        }
        return Some(0);
    }
    Some(conclude_and_remember(flavour, array, statuses, active, known))
}

#[inline(always)]
fn is_known(known: &known::Wait, active: usize) -> bool {
    known.is(lane().ring.head(), active)
        && (0..active).all(|index| lane().keys[index] == known.requests[index].0)
}

/// Lets [`again`](super::again) take a wait that has come a second time.
#[inline(never)]
fn promote(known: &mut known::Wait, active: usize) {
    if let Some(entry) = lane::settled_entry()
        && let Some(entered) = lane().ring.refer_to_frame(active)
    {
        (known.entry, known.entered) = (entry, entered);
    }
}

/// The slot of the request with this key.
#[inline(always)]
fn slot_of(flavour: Flavour, array: Arg, key: u64) -> u8 {
    FreshRequests::slot(array.0, flavour.handle_bytes()).wrapping_add(key as u8)
}

/// Records the end of all the active requests, or of the `chosen` one.
#[inline(always)]
fn conclude(
    flavour: Flavour,
    array: Arg,
    statuses: Arg,
    active: usize,
    chosen: Option<c_int>,
    numbered: impl FnOnce(Numbered),
) -> c_int {
    let (abi, requests, mut ended) = (lane().abi, lane().fresh(), 0);
    for (awaited, &key) in lane().ring.actions(active).iter().zip(&lane().keys) {
        let (position, slot) = (key as u8, slot_of(flavour, array, key));
        if chosen.is_none_or(|chosen| chosen == position.into()) {
            let status = abi.status_of(flavour, statuses, if chosen.is_some() { 0 } else { position.into() });
            let came = requests.get(slot).receives.then(|| status.received(CommId::NONE));
            lane().outcome[ended % REQUESTS] = awaited.completed(came);
            requests.free(slot);
            ended += 1;
        }
    }
    lane::record(&lane().outcome[..ended.min(REQUESTS)], 0, numbered)
}

#[inline(always)]
pub(super) fn conclude_and_remember(
    flavour: Flavour,
    array: Arg,
    statuses: Arg,
    active: usize,
    known: &mut known::Wait,
) -> c_int {
    conclude(flavour, array, statuses, active, None, |number| {
        if active <= AWAITED {
            known.claim(lane().ring.head(), active);
            known.shape = number;
            for index in 0..active {
                known.requests[index] = (lane().keys[index], lane().outcome[index].envelope());
            }
        }
    })
}

/// As [`conclude`] for all the requests of a known wait, if what came is as it was then.
#[inline(always)]
pub(super) fn conclude_again(
    flavour: Flavour,
    array: Arg,
    statuses: Arg,
    active: usize,
    known: &known::Wait,
) -> Option<()> {
    let (abi, requests, expected) = (lane().abi, lane().fresh(), known.requests.get(..active)?);
    for &(key, envelope) in expected {
        if requests.get(slot_of(flavour, array, key)).receives {
            let came = abi.status_of(flavour, statuses, (key as u8).into()).received(CommId::NONE);
            let [address, bytes] = Packed::default().received(&came).envelope();
            if address != envelope[0] || bytes != envelope[1] {
                return None;
            }
        }
    }
    lane::try_record_again(known.shape, 0)?;
    for &(key, _) in expected {
        requests.free(slot_of(flavour, array, key));
    }
    Some(())
}
