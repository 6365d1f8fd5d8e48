//! Waits and tests, for requests that are all [`Fresh`](crate::handles::Fresh) or null.

use std::ffi::c_int;

use trace_format::ring::{MAX_ENVELOPES, Numbered, Template};
use trace_format::{CommId, Envelope, Ticks};

use crate::abi::{Arg, Flavour};
use crate::handles::{Fresh, FreshRequests};
use crate::intercept::export::Forward;
use crate::intercept::known::{self, Waits};
use crate::intercept::lane::{self, Entry, Lane, REQUESTS, Unusual, arg, lane};
use crate::intercept::memo;
use crate::intercept::shortcut::Shortcut;

/// Where a wait or test has its arguments. The last one is its status or statuses.
#[derive(Clone, Copy)]
struct Layout {
    /// If this is not the first, their count is.
    requests: usize,
    /// The index that an "any" form returns.
    index: Option<usize>,
    flag: Option<usize>,
    /// Where its templates are, if it ends all its requests.
    table: Option<Waits>,
}

macro_rules! completions {
    ($($name:ident / $arity:literal: $requests:literal, $index:expr, $flag:expr, $table:expr;)*) => {$(
        pub struct $name;

        impl Shortcut<$arity> for $name {
            #[inline(always)]
            fn attempt(flavour: Flavour) -> Option<c_int> {
                complete::<$arity>(flavour, Layout { requests: $requests, index: $index, flag: $flag, table: $table })
            }

            #[inline(always)]
            fn again(flavour: Flavour, args: [Arg; $arity], entry: Entry) -> Option<c_int> {
                complete_again($table?, flavour, args, entry)
            }
        }
    )*};
}

completions! {
    Wait/2: 0, None, None, Some(Waits::One);
    WaitAll/3: 1, None, None, Some(Waits::All);
    WaitAny/4: 1, Some(2), None, None;
    Test/3: 0, None, Some(1), None;
    TestAll/4: 1, None, Some(2), None;
    TestAny/5: 1, Some(2), Some(3), None;
}

/// The slot for the request at `position` of an array.
#[inline(always)]
fn slot(flavour: Flavour, array: Arg, position: usize) -> u8 {
    FreshRequests::slot(array.0 + position * flavour.handle_bytes(), flavour.handle_bytes())
}

/// The request at `position` of an array, if it is fresh. Its handle is kept for the general way.
#[inline(always)]
fn find(flavour: Flavour, array: Arg, position: usize) -> Option<&'static Fresh> {
    let (address, handle) =
        (array.0 + position * flavour.handle_bytes(), flavour.handle_result(array, position));
    lane().keep_handle(flavour, position, handle);
    Some(lane().fresh().get(slot(flavour, array, position))).filter(|fresh| fresh.is(address, handle))
}

#[inline(always)]
fn complete<const N: usize>(flavour: Flavour, layout: Layout) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let head = memo::find(None, None)?.head;
    let count = if layout.requests == 0 { 1 } else { arg(0).int() as u32 as usize };
    let array = Some(arg(layout.requests)).filter(|array| array.is_pointer() && count <= REQUESTS)?;
    lane().ring.set_head(head);
    let active = gather(flavour, array, count)?;
    lane::want_statuses(flavour, N - 1);
    let end = match lane::make::<N>(active) {
        Ok(end) => end,
        Err(unusual) => return Some(hand_over(layout.requests, unusual)),
    };
    if layout.flag.is_some_and(|flag| arg(flag).int_result() == 0 || active == 0) {
        lane::fold(active, end);
        return Some(0);
    }
    let (array, chosen) = (arg(layout.requests), layout.index.map(|index| arg(index).int_result()));
    if let Some(shape) = conclude(flavour, array, arg(N - 1), active, chosen, end)
        && let Some(table) = layout.table.filter(|_| active == count && count <= MAX_ENVELOPES)
    {
        teach(table, flavour, array, count, shape);
    }
    Some(0)
}

/// Gives the ring the active requests of an array, and the lane their positions. Gives their number.
#[inline(always)]
fn gather(flavour: Flavour, array: Arg, count: usize) -> Option<usize> {
    let Lane { abi, ring, .. } = *lane();
    let mut active = 0;
    for position in 0..count {
        if let Some(fresh) = find(flavour, array, position) {
            let back = ring.next_request().wrapping_sub(fresh.number).try_into().ok()?;
            ring.set_action(active, fresh.awaited().back(back));
            lane().positions[active % REQUESTS] = position as u8;
            active += 1;
        } else if flavour.handle_result(array, position) != abi.constants.request_null {
            return None;
        }
    }
    Some(active)
}

/// Records the end of all the active requests, or of the `chosen` one.
#[inline(always)]
fn conclude(
    flavour: Flavour,
    array: Arg,
    statuses: Arg,
    active: usize,
    chosen: Option<c_int>,
    end: Ticks,
) -> Option<Numbered> {
    let (abi, requests, mut ended) = (lane().abi, lane().fresh(), 0);
    for (awaited, &position) in lane().ring.actions(active).iter().zip(&lane().positions) {
        if chosen.is_none_or(|chosen| chosen == position.into()) {
            let slot = slot(flavour, array, position.into());
            let status = abi.status_of(flavour, statuses, if chosen.is_some() { 0 } else { position.into() });
            let came = requests.get(slot).origin.receives.then(|| status.received(CommId::NONE));
            lane().outcome[ended % REQUESTS] = awaited.completed(came);
            requests.free(slot);
            ended += 1;
        }
    }
    lane::record(&lane().outcome[..ended.min(REQUESTS)], 0, end)
}

/// Makes the admitted wait, which was recorded with `shape`, a template if it has come before. A
/// template costs the segment a second shape, which waits that never repeat should not pay for.
#[inline(always)]
fn teach(table: Waits, flavour: Flavour, array: Arg, count: usize, shape: Numbered) -> Option<()> {
    let (address, ring) = (memo::settled()?, lane().ring);
    // A freed slot still says what its request was.
    let freed = |position| lane().fresh().get(slot(flavour, array, position));
    let keys = (0..count).map(|position| freed(position).key(ring.next_request()));
    let sum = keys.clone().fold(address as u64, known::mix);
    let known = table.place(sum);
    if std::mem::replace(&mut known.candidate, sum) != sum {
        return None;
    }
    (known.entered, known.template) = (ring.refer_to_frame(count)?, Template::new(shape, count));
    (known.address, known.era, known.count) = (address, ring.era(), count);
    for (position, (request, key)) in known.requests.iter_mut().zip(keys).enumerate() {
        let source = lane().outcome[position].peer().rank().filter(|_| freed(position).origin.receives);
        *request = known::Awaited { key, source: source.map_or(-1, |rank| rank.0 as c_int) };
    }
    Some(())
}

#[inline(always)]
fn complete_again<const N: usize>(
    table: Waits,
    flavour: Flavour,
    args: [Arg; N],
    entry: Entry,
) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    match (table, args[0].int() as usize) {
        (Waits::One, _) => wait_again(table, flavour, 1, args, entry),
        // The exchange with one neighbour is common enough to have its loops unrolled.
        (Waits::All, 2) => wait_again(table, flavour, 2, args, entry),
        (Waits::All, count @ ..=MAX_ENVELOPES) => wait_again(table, flavour, count, args, entry),
        _ => None,
    }
}

/// The last two arguments are the requests and their statuses.
#[inline(always)]
fn wait_again<const N: usize>(
    table: Waits,
    flavour: Flavour,
    count: usize,
    mut args: [Arg; N],
    entry: Entry,
) -> Option<c_int>
where
    [Arg; N]: Forward,
{
    let (array, ring) = (Some(args[N - 2]).filter(|array| array.is_pointer())?, lane().ring);
    let (next, mut keys) = (ring.next_request(), [0; MAX_ENVELOPES]);
    for (position, key) in keys[..count].iter_mut().enumerate() {
        let fresh = find(flavour, array, position)?;
        *key = fresh.key(next);
        ring.set_envelope(position, fresh.envelope);
    }
    let known = &*table.place(keys[..count].iter().copied().fold(entry.address as u64, known::mix));
    let holds = known.address == entry.address
        && known.count == count
        && keys[..count].iter().zip(&known.requests).all(|(&key, request)| key == request.key)
        && ring.takes_variant(known.era);
    if !holds {
        return None;
    }
    let statuses = lane::statuses_for(flavour, args[N - 1]);
    args[N - 1] = statuses;
    let admit = || entry.at(known.address).admit();
    Some(
        match lane::timed(
            entry.export,
            |ring, start| ring.enter_variant(known.entered, start),
            || args,
            admit,
        ) {
            Ok(end) => conclude_again(flavour, array, statuses, count, known, end)
                .unwrap_or_else(|| conclude_other_senders(array, statuses, count, end)),
            Err(unusual) => {
                admit();
                (lane().args[0], lane().args[N - 1]) = (Arg(count), statuses);
                hand_over(N - 2, unusual)
            }
        },
    )
}

/// Records the end of a known wait, if its messages came from the senders that the template has.
#[inline(always)]
fn conclude_again(
    flavour: Flavour,
    array: Arg,
    statuses: Arg,
    count: usize,
    known: &known::Wait,
    end: Ticks,
) -> Option<c_int> {
    let Lane { abi, ring, .. } = *lane();
    let mut envelopes = [Envelope(0); MAX_ENVELOPES];
    for (position, (envelope, request)) in envelopes[..count].iter_mut().zip(&known.requests).enumerate() {
        let status = abi.status_of(flavour, statuses, position);
        *envelope = match request.source {
            ..0 => ring.envelope(position),
            source if source == status.source() => status.envelope(),
            _ => return None,
        };
    }
    let requests = lane().fresh();
    (0..count).for_each(|position| requests.free(slot(flavour, array, position)));
    // SAFETY: `wait_again` has asked the ring, and the call was not disturbed.
    Some(unsafe { lane::record_variant(known.template, &envelopes[..count], 0, end) })
}

#[inline(never)]
fn conclude_other_senders(array: Arg, statuses: Arg, count: usize, end: Ticks) -> c_int {
    lane().ring.spell_out();
    lane().positions = std::array::from_fn(|position| position as u8);
    conclude(lane().flavour, array, statuses, count, None, end);
    0
}

/// Has the general way conclude the call, with its `requests` argument as that was before it.
#[cold]
#[inline(never)]
fn hand_over(requests: usize, unusual: Unusual) -> c_int {
    lane().args[requests] = Arg(lane().handles.as_ptr() as usize);
    lane::hand_over(unusual)
}
