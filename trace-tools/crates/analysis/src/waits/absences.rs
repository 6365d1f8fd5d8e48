//! Transfers that stand still because a rank has begun one and left MPI.
//!
//! Most MPIs move a large message only while both of its ranks are inside some call. So an operation that goes
//! on after its call tells its partner of the rank's next long absence, which a second walk finds ahead of the replay.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_format::{Action, Bytes, Event, Function, Nanos, SiteId};
use trace_load::Rank;
use trace_replay::{Operation, Partner, Role, Side, Start, Walk};

use super::stretches::site_of;
use super::{CallSite, Stretch};

/// A message up to this size leaves with the call that begins it.
const ONE_PIECE: Bytes = Bytes(4096);
/// A shorter absence cannot be told from a slow transfer.
const LONG: Nanos = Nanos(100_000);

/// A time in which none of a rank's threads is in MPI or polls.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Absence {
    pub span: Range<Nanos>,
    pub stretch: Stretch,
}

/// Finds one rank's long absences, in order.
pub(crate) struct Absences<'a> {
    rank: &'a Rank,
    walk: Option<Box<Walk<'a>>>,
    /// The latest end of the calls that the walk has passed, and that call.
    last: (Nanos, CallSite),
    next: Option<Rc<Absence>>,
}

impl<'a> Absences<'a> {
    pub fn new(rank: &'a Rank) -> Self {
        Self { rank, walk: None, last: (Nanos(0), (Function::Init, SiteId::NONE)), next: None }
    }

    /// The first absence after the call `event`, if an operation that it begins may need the rank again.
    #[inline(always)]
    pub fn after(&mut self, event: &Event<'_>, start: &Start<'_>) -> Option<Rc<Absence>> {
        start.request?;
        let (Action::Send(transfer) | Action::Receive(transfer)) = start.action else { return None };
        if transfer.message.bytes > ONE_PIECE { self.first_from(event.end) } else { None }
    }

    #[inline(never)]
    fn first_from(&mut self, time: Nanos) -> Option<Rc<Absence>> {
        let walk = self.walk.get_or_insert_with(|| Box::new(Walk::new(self.rank)));
        while self.next.as_ref().is_none_or(|next| next.span.start < time) {
            let event = walk.step()?.event;
            let (end, from) = self.last;
            if event.shape.function.is_mpi() && event.end > end {
                self.last = (event.end, site_of(&event));
                if event.start - end >= LONG {
                    let stretch = Stretch { from: Some(from), to: site_of(&event) };
                    self.next = Some(Rc::new(Absence { span: end..event.start, stretch }));
                }
            }
        }
        self.next.clone()
    }
}

/// A part of a call in which a transfer has stood still.
pub(crate) struct Stall<'o, S> {
    pub span: Range<Nanos>,
    pub partner: &'o Side<S>,
    pub absence: &'o Absence,
}

/// The longest stall among the operations that a call ends. All their partners have begun by the start of
/// `transfer`, and the call returns at its end.
///
/// A call has stalled if it returns only after a partner is back, and soon after. A transfer that goes on by
/// itself could seem to, so the stall must also be longer than the message takes at a byte a nanosecond.
#[inline(never)]
pub(crate) fn stall<'o, S: 'o>(
    ended: impl Iterator<Item = &'o Operation<S>>,
    transfer: Range<Nanos>,
    absence_of: impl Fn(&S) -> Option<&Absence>,
) -> Option<Stall<'o, S>> {
    let of = |operation: &'o Operation<S>| {
        let Partner::Found(partner) = &operation.partner else { return None };
        let absence = absence_of(&partner.stamp).filter(|absence| absence.span.end <= transfer.end)?;
        let bytes = if operation.role == Role::Send { operation.own.bytes } else { partner.bytes };
        let span = absence.span.start.max(transfer.start)..absence.span.end;
        let least = LONG.max(Nanos(bytes.0)).max(transfer.end - span.end);
        (bytes > ONE_PIECE && span.end - span.start >= least).then_some(Stall { span, partner, absence })
    };
    ended.filter_map(of).max_by_key(|stall| stall.span.end - stall.span.start)
}

/// Whether a call, or a part of one, is long enough to have a stall.
#[inline(always)]
pub(crate) fn may_stall(span: &Range<Nanos>) -> bool {
    span.end - span.start >= LONG
}
