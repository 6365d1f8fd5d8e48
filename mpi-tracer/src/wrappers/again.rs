//! The shortcuts for calls that are [`known`]. They work on the arguments as they came, and give the
//! event that [`quick`] would, or `None` before they have done anything.

use std::ffi::c_int;

use super::quick;
use crate::abi::{Arg, Flavour};
use crate::handles::{Fresh, FreshRequests};
use crate::intercept::export::{Export, Forward};
use crate::intercept::known::{self, AWAITED};
use crate::intercept::lane::{self, Entry, arg, lane};
use crate::sites::Caller;

/// `MPI_Isend` and `MPI_Irecv`.
#[inline(always)]
pub fn start(args: [Arg; 7], export: &'static Export, caller: Caller) -> Option<c_int> {
    match lane().flavour {
        Flavour::Mpich => start_as(Flavour::Mpich, args, export, caller),
        // Only the width of a handle matters here.
        _ => start_as(Flavour::OpenMpi, args, export, caller),
    }
}

#[inline(always)]
fn start_as(flavour: Flavour, args: [Arg; 7], export: &'static Export, caller: Caller) -> Option<c_int> {
    let (entry, request) = (Entry::new(export, caller), args[6]);
    let known = &*known::Transfer::place(entry, args);
    let slot = FreshRequests::slot(request.0, flavour.handle_bytes());
    if !known.is(entry, args) || lane().fresh().get(slot).address != 0 {
        return None;
    }
    lane::admit(export, caller);
    let outcome =
        lane::timed(|ring, start| ring.enter_with(known.entered, start), || known.args(args[0], request));
    let (None, Some(handle)) = (outcome, flavour.handle_at(request, 0)) else {
        return Some(hand_over_start(known, request, outcome.unwrap_or(0)));
    };
    let number = lane().ring.next_request();
    lane().fresh().put(slot, Fresh { address: request.0, handle, number, ..known.fresh });
    Some(lane::try_record_again(known.shape, 1).map_or_else(record_start_slowly, |()| 0))
}

#[cold]
#[inline(never)]
fn hand_over_start(known: &known::Transfer, request: Arg, code: c_int) -> c_int {
    // The tracer never looks at a buffer.
    lane().args = known.args(Arg(0), request);
    lane::hand_over(code)
}

#[cold]
#[inline(never)]
fn record_start_slowly() -> c_int {
    lane().ring.spell_out();
    lane::record_slowly(lane().ring.actions(1), 1)
}

/// `MPI_Iprobe`, for the very call that has just failed. The lane still has its arguments.
#[inline(always)]
pub fn probe(args: [Arg; 5], export: &'static Export, caller: Caller) -> Option<c_int> {
    let (entry, [source, tag, comm, flag, status]) = &lane().probe;
    let same = entry.address == caller.address
        && lane::entry() == Entry::new(export, caller)
        && source.int() == args[0].int()
        && tag.int() == args[1].int()
        && *comm == args[2]
        && *flag == args[3]
        && *status == args[4]
        && lane().ring.has_just_polled();
    if !same {
        return None;
    }
    let forwarded = || [args[0], args[1], arg(2), arg(3), arg(4)];
    Some(match lane::timed(|ring, start| ring.enter_again(start), forwarded) {
        None if arg(3).int_result() == 0 => {
            lane::fold_again();
            0
        }
        outcome => lane::hand_over(outcome.unwrap_or(0)),
    })
}

/// `MPI_Wait`.
#[inline(always)]
pub fn wait(args: [Arg; 2], export: &'static Export, caller: Caller) -> Option<c_int> {
    match lane().flavour {
        Flavour::OpenMpi => wait_as(Flavour::OpenMpi, 1, args, export, caller),
        Flavour::Mpich => wait_as(Flavour::Mpich, 1, args, export, caller),
        Flavour::Standard => None,
    }
}

/// `MPI_Waitall`. The exchange with one neighbour is common enough to have its loops unrolled.
#[inline(always)]
pub fn wait_all(args: [Arg; 3], export: &'static Export, caller: Caller) -> Option<c_int> {
    match (lane().flavour, args[0].int() as usize) {
        (Flavour::OpenMpi, 2) => wait_as(Flavour::OpenMpi, 2, args, export, caller),
        (Flavour::Mpich, 2) => wait_as(Flavour::Mpich, 2, args, export, caller),
        (Flavour::OpenMpi, count @ ..=AWAITED) => wait_as(Flavour::OpenMpi, count, args, export, caller),
        (Flavour::Mpich, count @ ..=AWAITED) => wait_as(Flavour::Mpich, count, args, export, caller),
        _ => None,
    }
}

/// The last two arguments are the requests and their statuses.
#[inline(always)]
fn wait_as<const N: usize>(
    flavour: Flavour,
    count: usize,
    mut args: [Arg; N],
    export: &'static Export,
    caller: Caller,
) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let (array, width, next) = (args[N - 2], flavour.handle_bytes(), lane().ring.next_request());
    let (mut keys, mut sum) = ([0; AWAITED], 0);
    for (position, key) in keys[..count].iter_mut().enumerate() {
        let (address, handle) = (array.0 + position * width, flavour.handle_at(array, position)?);
        let fresh = lane().fresh().get(FreshRequests::slot(address, width));
        let back = next.wrapping_sub(fresh.number);
        if fresh.address != address || fresh.handle != handle || back >= known::Wait::FURTHEST {
            return None;
        }
        lane().keep_handle(flavour, position, handle);
        *key = known::Wait::key(fresh, back, position);
        sum = known::Wait::sum(sum, *key);
    }
    let entry = Entry::new(export, caller);
    let known = known::Wait::place(entry, sum);
    if known.entry != entry || !known.is_current(count) {
        return None;
    }
    for (key, (expected, _)) in keys[..count].iter().zip(&known.requests) {
        if key != expected {
            return None;
        }
    }
    lane::admit(export, caller);
    args[N - 1] = lane().statuses_for(args[N - 1]);
    if let Some(code) = lane::timed(|ring, start| ring.enter_with(known.entered, start), || args) {
        return Some(hand_over_wait::<N>(count, args[N - 1], code));
    }
    Some(match quick::conclude_again(flavour, array, args[N - 1], count, known) {
        Some(()) => 0,
        None => conclude_anew(array, args[N - 1], count, known),
    })
}

#[cold]
#[inline(never)]
fn hand_over_wait<const N: usize>(count: usize, statuses: Arg, code: c_int) -> c_int {
    lane().args[0] = Arg(count);
    (lane().args[N - 2], lane().args[N - 1]) = (Arg(lane().handles.as_ptr() as usize), statuses);
    lane::hand_over(code)
}

#[cold]
#[inline(never)]
fn conclude_anew(array: Arg, statuses: Arg, count: usize, known: &mut known::Wait) -> c_int {
    lane().ring.spell_out();
    lane().keys.iter_mut().zip(&known.requests).for_each(|(key, (known, _))| *key = *known);
    quick::conclude_and_remember(lane().flavour, array, statuses, count, known)
}
