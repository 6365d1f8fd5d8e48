//! Sends and receives in standard mode.

use std::ffi::c_int;

use trace_format::Direction::{In, Out};
use trace_format::ring::{Numbered, Template};
use trace_format::{Bytes, CommId, Direction, Head, Message, Packed, Peer, Ticks};

use crate::abi::{Arg, Flavour};
use crate::handles::{FreshRequests, Origin};
use crate::intercept::export::Forward;
use crate::intercept::known::{self, Transfers};
use crate::intercept::lane::{self, Entry, Lane, Unusual, arg, lane};
use crate::intercept::memo;
use crate::intercept::shortcut::Shortcut;

pub struct Send;
pub struct Receive;
pub struct Start<const RECEIVES: bool>;
pub type StartSend = Start<false>;
pub type StartReceive = Start<true>;

impl Shortcut<6> for Send {
    #[inline(always)]
    fn attempt(flavour: Flavour) -> Option<c_int> {
        describe(Out, false)?;
        Some(lane::make::<6>(1).map_or_else(lane::hand_over, |end| {
            if let Some(shape) = lane::record(lane().ring.actions(1), 0, end) {
                teach(Transfers::Send, flavour, shape, 1);
            }
            0
        }))
    }

    #[inline(always)]
    fn again(flavour: Flavour, args: [Arg; 6], entry: Entry) -> Option<c_int> {
        let known = recognise(Transfers::Send, flavour, args, entry)?;
        Some(match make_known(known, entry, args) {
            // SAFETY: `recognise` has asked the ring, and the call was not disturbed.
            Ok(end) => unsafe { lane::record_variant(known.template, &[lane().ring.envelope(0)], 0, end) },
            Err(unusual) => hand_over(known, Arg(0), unusual),
        })
    }
}

impl Shortcut<7> for Receive {
    #[inline(always)]
    fn attempt(flavour: Flavour) -> Option<c_int> {
        if arg(3).int() == lane().abi.constants.proc_null {
            return None;
        }
        describe(In, false)?;
        lane::want_statuses(flavour, 6);
        Some(lane::make::<7>(1).map_or_else(lane::hand_over, |end| {
            if let Some(shape) = conclude_receive(flavour, arg(6), end)
                && let Some(known) = teach(Transfers::Receive, flavour, shape, 2)
            {
                known.source = lane().abi.status_of(flavour, arg(6), 0).source();
            }
            0
        }))
    }

    #[inline(always)]
    fn again(flavour: Flavour, mut args: [Arg; 7], entry: Entry) -> Option<c_int> {
        let known = recognise(Transfers::Receive, flavour, args, entry)?;
        args[6] = lane::statuses_for(flavour, args[6]);
        let status = || lane().abi.status_of(flavour, args[6], 0);
        Some(match make_known(known, entry, args) {
            Ok(end) if status().source() == known.source => {
                let envelopes = [lane().ring.envelope(0), status().envelope()];
                // SAFETY: as for a send.
                unsafe { lane::record_variant(known.template, &envelopes, 0, end) }
            }
            Ok(end) => conclude_other_sender(args[6], end),
            Err(unusual) => hand_over(known, args[6], unusual),
        })
    }
}

#[inline(always)]
fn conclude_receive(flavour: Flavour, status: Arg, end: Ticks) -> Option<Numbered> {
    let (posted, came) = (lane().ring.actions(1)[0], lane().abi.status_of(flavour, status, 0));
    (lane().outcome[0], lane().outcome[1]) = (posted, posted.received(&came.received(CommId::NONE)));
    lane::record(&lane().outcome[..2], 0, end)
}

#[inline(never)]
fn conclude_other_sender(status: Arg, end: Ticks) -> c_int {
    lane().ring.spell_out();
    conclude_receive(lane().flavour, status, end);
    0
}

impl<const RECEIVES: bool> Start<RECEIVES> {
    const DIRECTION: Direction = if RECEIVES { In } else { Out };
    const TABLE: Transfers = if RECEIVES { Transfers::StartReceive } else { Transfers::StartSend };
}

impl<const RECEIVES: bool> Shortcut<7> for Start<RECEIVES> {
    #[inline(always)]
    fn attempt(flavour: Flavour) -> Option<c_int> {
        describe(Self::DIRECTION, true)?;
        let slot = || FreshRequests::slot(arg(6).0, flavour.handle_bytes());
        if lane().fresh().get(slot()).is_taken() {
            lane::evict(slot());
        }
        Some(lane::make::<7>(1).map_or_else(lane::hand_over, |end| {
            let (ring, started) = (lane().ring, lane().ring.actions(1)[0]);
            let origin = Origin {
                id: known::new_origin(),
                awaited: started.awaited(Self::DIRECTION, Head(ring.head())),
                receives: RECEIVES && started.peer() != Peer::Null,
            };
            let handle = flavour.handle_result(arg(6), 0);
            lane().fresh().put(slot(), (arg(6).0, handle), ring.next_request(), started.envelope(), &origin);
            if let Some(shape) = lane::record(ring.actions(1), 1, end)
                && let Some(known) = teach(Self::TABLE, flavour, shape, 1)
            {
                known.origin = origin;
            }
            0
        }))
    }

    #[inline(always)]
    fn again(flavour: Flavour, args: [Arg; 7], entry: Entry) -> Option<c_int> {
        let (known, request) = (recognise(Self::TABLE, flavour, args, entry)?, args[6]);
        let slot = FreshRequests::slot(request.0, flavour.handle_bytes());
        if lane().fresh().get(slot).is_taken() {
            return None;
        }
        Some(match make_known(known, entry, args) {
            Ok(end) => {
                let (ring, handle) = (lane().ring, flavour.handle_result(request, 0));
                let envelope = ring.envelope(0);
                lane().fresh().put(slot, (request.0, handle), ring.next_request(), envelope, &known.origin);
                // SAFETY: as for a send.
                unsafe { lane::record_variant(known.template, &[envelope], 1, end) }
            }
            Err(unusual) => hand_over(known, request, unusual),
        })
    }
}

/// Gives the ring the shape of the admitted call, from its first six arguments.
#[inline(always)]
fn describe(direction: Direction, pending: bool) -> Option<()> {
    let memo = memo::find(Some(5), Some(2))?;
    let Lane { abi, ring, .. } = *lane();
    let bytes = Bytes(memo.size.checked_mul(arg(1).int().try_into().ok()?)?.into());
    let (peer, tag) = (abi.peer(arg(3).int()), abi.tag(arg(4).int()));
    let (bytes, datatype) = if peer == Peer::Null { Default::default() } else { (bytes, memo.datatype) };
    let message = Message { comm: memo.comm, peer, tag, bytes, datatype };
    ring.set_action(0, Packed::transfer(direction, pending, &message));
    ring.set_head(memo.head);
    Some(())
}

/// Makes the admitted call, which was recorded with `shape`, the template for the next from its site.
#[inline(always)]
fn teach(
    table: Transfers,
    flavour: Flavour,
    shape: Numbered,
    actions: usize,
) -> Option<&'static mut known::Transfer> {
    let (address, peer, ring) = (memo::settled()?, arg(3).int(), lane().ring);
    let known = table.place(address, peer);
    (known.address, known.era, known.peer) = (address, ring.era(), peer);
    (known.datatype, known.comm) = (flavour.handle(arg(2)), flavour.handle(arg(5)));
    known.size = if peer == lane().abi.constants.proc_null { 0 } else { memo::latest().size };
    known.most = (u32::MAX / known.size.max(1)).min(c_int::MAX as u32);
    (known.template, known.entered) = (Template::new(shape, actions), ring.refer(shape, 1));
    Some(known)
}

/// The template for a call with these arguments, if it has one. The ring is then given its envelope.
#[inline(always)]
fn recognise<const N: usize>(
    table: Transfers,
    flavour: Flavour,
    args: [Arg; N],
    entry: Entry,
) -> Option<&'static known::Transfer> {
    let (count, peer) = (args[1].int() as u32, args[3].int());
    let (known, ring) = (&*table.place(entry.address, peer), lane().ring);
    let holds = known.address == entry.address
        && known.peer == peer
        && known.datatype == flavour.handle(args[2])
        && known.comm == flavour.handle(args[5])
        && count <= known.most
        && ring.takes_variant(known.era);
    holds.then(|| {
        ring.set_envelope(0, flavour.envelope(args[4].int(), count.wrapping_mul(known.size)));
        known
    })
}

#[inline(always)]
fn make_known(known: &'static known::Transfer, entry: Entry, args: impl Forward) -> Result<Ticks, Unusual> {
    let admit = || entry.at(known.address).admit();
    lane::timed(entry.export, |ring, start| ring.enter_variant(known.entered, start), || args, admit)
        .inspect_err(|_| admit())
}

/// Has the general way conclude a known call, whose `last` argument is its request or status.
#[cold]
#[inline(never)]
fn hand_over(known: &known::Transfer, last: Arg, unusual: Unusual) -> c_int {
    let envelope = lane().ring.envelope(0);
    let count = envelope.bytes().checked_div(known.size).unwrap_or(0) as c_int;
    let (datatype, comm) = (Arg(known.datatype.0), Arg(known.comm.0));
    // The tracer never looks at a buffer.
    lane().args = [Arg(0), count.into(), datatype, known.peer.into(), envelope.tag().0.into(), comm, last];
    lane::hand_over(unusual)
}
