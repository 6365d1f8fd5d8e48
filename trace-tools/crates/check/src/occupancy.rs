//! The buffers that MPI is using in one process, and which of them a new one overlaps.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_format::*;

use crate::call_ref::CallRef;

/// A new buffer is compared with so many of each class at most, from its own end downwards.
const NEIGHBOURS: usize = 128;
/// Of a buffer with more runs of bytes than this, the further ones are not looked at.
const MOST_RUNS: usize = 1 << 20;
const MOST_REMEMBERED: usize = 1 << 16;

/// Buffers that go the same way, and whose hulls are shorter than 2 to this power. Within one class, a range
/// of starts holds all that can reach a given byte.
type Class = (Direction, u32);

/// The key of a buffer: its class, the start of its hull, and a number of its own.
#[derive(Clone, Copy)]
pub(crate) struct Place(Class, (i128, u64));

struct Occupant {
    buffer: LocalBuffer,
    /// The end of its hull.
    end: i128,
    call: CallRef,
}

/// Two buffers, by their types and sizes, and the distance between them.
type Constellation = ([(DatatypeId, Bytes); 2], u64);

#[derive(Default)]
pub(crate) struct Occupancy {
    classes: BTreeMap<Class, BTreeMap<(i128, u64), Occupant>>,
    count: u64,
    /// Whether buffers whose hulls overlap share a byte. A loop asks the same again and again.
    known: FxHashMap<Constellation, bool>,
}

impl Occupancy {
    /// Adds the buffer of a `call`, unless its layout is not known. Also gives the call of another that
    /// shares a byte with it, if MPI writes one of the two.
    pub fn add(
        &mut self,
        definitions: &Definitions,
        buffer: LocalBuffer,
        call: CallRef,
    ) -> Option<(Place, Option<CallRef>)> {
        let (layout, count) = elements(definitions, &buffer)?;
        let hull = at(&buffer, layout.hull(count)?);
        if self.known.len() > MOST_REMEMBERED {
            self.known.clear();
        }
        let rivals = self
            .classes
            .iter()
            .filter(|((direction, _), _)| [*direction, buffer.direction].contains(&Direction::In));
        let near = rivals.flat_map(|(&(_, bits), class)| {
            let starts = (hull.start.saturating_sub(1 << bits), 0)..(hull.end, 0);
            class.range(starts).rev().take(NEIGHBOURS).map(|(_, occupant)| occupant)
        });
        let overlap = near.filter(|other| other.end > hull.start).find(|other| {
            let pair = [buffer, other.buffer];
            let key =
                (pair.map(|it| (it.datatype, it.bytes)), buffer.address.wrapping_sub(other.buffer.address));
            *self.known.entry(key).or_insert_with(|| share_a_byte(definitions, pair))
        });
        let overlap = overlap.map(|other| other.call);

        self.count += 1;
        let length = u64::try_from(hull.end.saturating_sub(hull.start)).unwrap_or(u64::MAX);
        let place = Place((buffer.direction, u64::BITS - length.leading_zeros()), (hull.start, self.count));
        self.classes.entry(place.0).or_default().insert(place.1, Occupant { buffer, end: hull.end, call });
        Some((place, overlap))
    }

    pub fn remove(&mut self, Place(class, key): Place) {
        self.classes.entry(class).or_default().remove(&key);
    }
}

fn elements<'a>(definitions: &'a Definitions, buffer: &LocalBuffer) -> Option<(&'a Layout, u64)> {
    definitions.datatypes.get(&buffer.datatype)?.elements(buffer.bytes)
}

/// The addresses of some `offsets` in a buffer.
fn at(buffer: &LocalBuffer, offsets: Offsets) -> Offsets {
    offsets.start.saturating_add(buffer.address.into())..offsets.end.saturating_add(buffer.address.into())
}

fn share_a_byte(definitions: &Definitions, buffers: [LocalBuffer; 2]) -> bool {
    let mut runs = Vec::new();
    for (side, buffer) in buffers.iter().enumerate() {
        let own = elements(definitions, buffer).into_iter().flat_map(|(layout, count)| layout.runs(count));
        runs.extend(own.take(MOST_RUNS).map(|run| (at(buffer, run), side)));
    }
    runs.sort_by_key(|(run, _)| run.start);
    let mut reach = [i128::MIN; 2];
    runs.into_iter().any(|(run, side)| {
        reach[side] = reach[side].max(run.end);
        run.start < reach[1 - side]
    })
}
