//! Whether an access fits its target's window, and its two sides each other (MPI 4.1, 12.3).

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::{GlobalComm, Rank, Run};

use super::{Limit, OneSided};
use crate::signature::Signatures;
use crate::{Amount, Kind};

/// Each rank's part of each window.
pub(super) struct Memories(FxHashMap<(GlobalComm, WorldRank), WindowMemory>);

/// Where an access is aimed.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    pub window: GlobalComm,
    pub target: WorldRank,
    pub memory: WindowMemory,
    /// The offset of the target buffer in the window, and the type of its elements.
    pub base: i128,
    pub datatype: &'a Datatype,
}

impl Memories {
    pub fn of(run: &Run) -> Self {
        let mut all = FxHashMap::default();
        for rank in &run.ranks {
            let own = rank.trace.definitions.windows.iter();
            all.extend(own.filter_map(|(&window, &memory)| Some(((rank.comm(window)?, rank.id()), memory))));
        }
        Self(all)
    }

    pub fn has_shared(&self) -> bool {
        self.0.values().any(|memory| memory.made_by == Function::Win_allocate_shared)
    }

    /// Where an access of `origin` is aimed, if the trace tells.
    pub fn aim<'a>(&self, origin: &'a Rank, buffer: &TargetBuffer) -> Option<Aim<'a>> {
        let (window, target) = (origin.comm(buffer.window)?, origin.peer(buffer.window, buffer.rank)?);
        let memory = *self.0.get(&(window, target))?;
        let base = i128::from(buffer.displacement).saturating_mul(memory.unit.into());
        Some(Aim {
            window,
            target,
            memory,
            base,
            datatype: origin.trace.definitions.datatypes.get(&buffer.datatype)?,
        })
    }
}

impl Aim<'_> {
    pub fn is_dynamic(&self) -> bool {
        self.memory.made_by == Function::Win_create_dynamic
    }

    fn shift(&self, offsets: Offsets) -> Offsets {
        offsets.start.saturating_add(self.base)..offsets.end.saturating_add(self.base)
    }

    /// The parts of the window that a payload of so many `bytes` covers.
    pub fn runs(&self, bytes: Bytes) -> impl Iterator<Item = Offsets> {
        let runs = self.datatype.elements(bytes).into_iter().flat_map(|(layout, count)| layout.runs(count));
        runs.map(|run| self.shift(run))
    }

    /// The fault of a `buffer` that is not within a window of fixed size. A negative displacement is a wrong
    /// argument, and not reported here.
    pub fn overrun(&self, buffer: &TargetBuffer) -> Option<OneSided> {
        let (layout, count) = self.datatype.elements(buffer.bytes)?;
        let (hull, WindowMemory { bytes, unit, .. }) = (self.shift(layout.hull(count)?), self.memory);
        let is_outside = hull.start < 0 || hull.end > bytes.0.into();
        (is_outside && self.base >= 0 && !self.is_dynamic()).then(|| OneSided::OutOfBounds {
            target: self.target,
            bytes: first_and_last(&hull),
            limit: Limit::Size(bytes, unit),
        })
    }
}

pub(super) fn first_and_last(offsets: &Offsets) -> [i128; 2] {
    [offsets.start, offsets.end.saturating_sub(1)]
}

/// The fault of an access whose sides would not fit as a send and a receive.
pub(super) fn misfit(
    rank: &Rank,
    (run, signatures): (&Run, &Signatures),
    (direction, origin): (Direction, &Message),
    target: &TargetBuffer,
) -> Option<(Kind, OneSided)> {
    let (here, there) = ((origin.datatype, origin.bytes), (target.datatype, target.bytes));
    let ((sent_type, sent), (room_type, room)) =
        if direction == Direction::Out { (here, there) } else { (there, here) };
    let of = |datatype| signatures.of(run, rank.id(), datatype);
    // A call in progress may not know a datatype that it is the first to use. A negative count gives no bytes.
    let kind = if room_type == DatatypeId::NONE || room == Bytes(0) {
        return None;
    } else if sent > room {
        Kind::Truncation
    } else if signatures.types.agree(of(sent_type), of(room_type), sent) {
        return None;
    } else {
        Kind::TypeMismatch
    };
    let [origin, target] = [here, there].map(|(datatype, bytes)| Amount::of(rank, datatype, bytes));
    Some((kind, OneSided::Misfit { direction, origin, target }))
}
