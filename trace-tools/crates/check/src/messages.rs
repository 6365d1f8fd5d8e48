//! Whether each message fits its receive.

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_replay::{Ended, Side};

use crate::arguments::Amount;
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::signature::Signatures;
use crate::stamp::Stamp;
use crate::{Fault, Kind, LinkKind};

/// The sends that a rank's matched probes have taken, until it names buffers for them.
pub(crate) type Probed = FxHashMap<RequestId, CallRef>;

/// The send that a matched probe has taken, if that is certain.
pub(crate) fn probed_send(ended: Ended<'_, Stamp>) -> Option<CallRef> {
    let probe = ended.last()?;
    let send = probe.partner.last()?;
    (!send.stamp.is_ambiguous && !probe.own.stamp.is_ambiguous).then(|| send.into())
}

/// Checks a pair of the replay. A matched probe has no buffer yet.
#[inline(always)]
pub(crate) fn check(
    signatures: &Signatures,
    send: &Side<Stamp>,
    receive: &Side<Stamp>,
    found: &mut Collector<'_>,
) {
    let sent = signatures.of(found.run, send.rank, send.datatype);
    let expected = signatures.of(found.run, receive.rank, receive.datatype);
    if (send.bytes > receive.bytes || sent != expected)
        && !(send.stamp.is_ambiguous || receive.stamp.is_ambiguous || receive.mode == Mode::Matched)
    {
        compare(signatures, send.into(), receive.into(), found);
    }
}

/// Reports a message that is too long for its buffer, or of another type signature.
pub(crate) fn compare(signatures: &Signatures, send: CallRef, receive: CallRef, found: &mut Collector<'_>) {
    let (Some(sent), Some(room)) = (send.message(), receive.message()) else { return };
    let type_of = |call: &CallRef, message: &Message| signatures.of(found.run, call.rank, message.datatype);
    // A call in progress may not know the size of a datatype that it is the first to use.
    let is_room_known = room.datatype != DatatypeId::NONE || room.bytes > Bytes(0);
    let kind = if sent.bytes > room.bytes && is_room_known {
        Kind::Truncation
    } else if !signatures.types.agree(type_of(&send, sent), type_of(&receive, room), sent.bytes) {
        Kind::TypeMismatch
    } else {
        return;
    };
    found.add(kind, (&[send, receive], &[]), 1, |run| {
        let amount =
            |call: &CallRef, message: &Message| Amount::of(call.owner(run), message.datatype, message.bytes);
        let fault = Fault::Misfit([amount(&send, sent), amount(&receive, room)]);
        Story::new(fault, [send, receive]).link(LinkKind::Matched, 0, 1)
    });
}
