//! What the judge demands of buffers. It works out where they lie, and never reads them.

use std::ops::Range;

use trace_format::{Bytes, Direction, Flaw, Given, Gravity};

use super::Claim;
use super::handles::KnownType;
use super::judge::{Judge, Subject};
use crate::abi::{Parameter, TypeClass, is_null};
use crate::handles::Content;
use crate::sys::memory;

/// Only for a buffer of this size is it worth a system call to see whether all of it exists.
const LARGE: i128 = 1 << 16;

/// So many items of a datatype.
#[derive(Clone, Copy)]
pub(super) struct Items {
    pub count: u64,
    /// The argument that gives the count.
    pub counted_by: Subject,
    pub datatype: KnownType,
}

/// Where a block begins in its buffer.
#[derive(Clone, Copy)]
pub(super) enum Offset {
    Items(i64),
    Bytes(i64),
}

/// The memory from the first byte of some data to its last.
#[derive(Clone)]
pub(super) struct Span {
    buffer: Parameter,
    /// Where its block begins.
    origin: i128,
    addresses: Range<i128>,
    first_item: Range<i128>,
    /// Whether the data has no gaps.
    is_dense: bool,
}

impl Judge<'_> {
    pub(super) fn is_in_place(&self, buffer: Parameter) -> bool {
        self.args.word_of(buffer) == self.args.abi.constants.in_place
    }

    /// A count and its datatype. Some MPIs ignore the datatype of nothing.
    pub(super) fn items(&mut self, count: Parameter, datatype: Parameter) -> Option<Items> {
        let (counted_by, count) = (count.into(), self.count(count)?);
        Some(Items { count, counted_by, datatype: self.strictly_if(count > 0, |it| it.committed(datatype))? })
    }

    pub(super) fn bytes(&self, items: Items) -> Bytes {
        Bytes(self.args.abi.ask.type_size(items.datatype.handle).0.saturating_mul(items.count))
    }

    /// A buffer, its count and its datatype. The data leaves the buffer (`Out`) or comes into it (`In`).
    pub(super) fn data(&mut self, [buffer, count, datatype]: [Parameter; 3], way: Direction) -> Option<Span> {
        let items = self.items(count, datatype)?;
        self.block(buffer, items, Offset::Items(0), way)
    }

    /// The same for one side of a message, whose buffer and datatype some MPIs ignore unless the peer `is_process`.
    pub(super) fn message(&mut self, data: [Parameter; 3], way: Direction, is_process: bool) -> Option<Span> {
        if !is_process {
            self.count(data[1]);
        }
        self.strictly_if(is_process, |it| it.data(data, way)).filter(|_| is_process)
    }

    /// A buffer with a block of `items` for each of so many `peers`.
    pub(super) fn blocks(
        &mut self,
        buffer: Parameter,
        items: Items,
        peers: u32,
        way: Direction,
    ) -> Option<Span> {
        let span = self.span(
            buffer,
            Items { count: items.count.saturating_mul(peers.into()), ..items },
            Offset::Items(0),
            way,
        )?;
        self.exists(span, items)
    }

    /// One block of a buffer. Gives where it lies, unless it is empty.
    pub(super) fn block(
        &mut self,
        buffer: Parameter,
        items: Items,
        offset: Offset,
        way: Direction,
    ) -> Option<Span> {
        let span = self.span(buffer, items, offset, way)?;
        self.exists(span, items)
    }

    /// The same, without a look at whether the memory is there.
    pub(super) fn span(
        &mut self,
        buffer: Parameter,
        items: Items,
        offset: Offset,
        way: Direction,
    ) -> Option<Span> {
        let (types, datatype) = (&self.args.abi.types, items.datatype);
        let (base, bytes) = (self.args.word_of(buffer), i128::from(self.bytes(items).0));
        if self.is_in_place(buffer) {
            let value = Given::Named("MPI_IN_PLACE".into());
            return self.strictly_if(bytes > 0, |it| it.invalid(buffer, value, Flaw::MisplacedInPlace));
        } else if bytes == 0 {
            return None;
        }
        let (stride, bounds) = (types.extent(datatype.handle), types.true_bounds(datatype.handle));
        let offset = match offset {
            Offset::Items(items) => i128::from(items) * i128::from(stride),
            Offset::Bytes(bytes) => bytes.into(),
        };
        let origin = base as i128 + offset;
        let first = origin + i128::from(bounds.start);
        let to_last_item = i128::from(items.count - 1).saturating_mul(stride.into());
        let first_item = first..origin + i128::from(bounds.end);
        let addresses = first + to_last_item.min(0)..first_item.end + to_last_item.max(0);
        // With `MPI_BOTTOM`, the displacements are addresses.
        if is_null(base) && is_null(first.clamp(0, usize::MAX as i128) as usize) {
            return self.invalid(buffer, Given::Bits(base as u64), Flaw::NullPointer);
        }
        let length = addresses.end - addresses.start;
        if way == Direction::In && bytes > length {
            return self.invalid(datatype.subject, datatype.value(), Flaw::OverlapsItself);
        }
        Some(Span {
            buffer,
            origin,
            addresses,
            first_item,
            is_dense: bytes == length && datatype.traits.is_one_array,
        })
    }

    /// Demands that the memory of a span is there. An item with displacements may lie in several variables.
    pub(super) fn exists(&mut self, span: Span, items: Items) -> Option<Span> {
        let Span { buffer, origin, addresses, first_item, .. } = span.clone();
        let (counted_by, count, datatype) = (items.counted_by, items.count as i64, Some(items.datatype));
        let claim = Claim { buffer, origin, addresses, premise: None, counted_by, count, datatype };
        if items.datatype.traits.is_one_array {
            self.one_object(claim)?;
        } else {
            self.keep(Claim { premise: Some(first_item), ..claim });
        }
        Some(span)
    }

    /// Demands that one variable or allocation could hold the data. If not, its count is to blame.
    pub(super) fn one_object(&mut self, claim: Claim) -> Option<()> {
        let addresses = &claim.addresses;
        let (start, length) = (u64::try_from(addresses.start).ok()?, addresses.end - addresses.start);
        let needed = Bytes(length.try_into().unwrap_or(u64::MAX));
        let ends = self.frame_ends.iter().map(|word| word.address());
        let is_on_stack = start >= self.args.raw.caller().stack;
        let flaw = match ends.filter(|&end| is_on_stack && addresses.contains(&end.into())).min() {
            Some(end) => Flaw::PastStackFrame(needed, Bytes(end - start)),
            // A device's memory need not be mapped at all.
            None if length >= LARGE && !memory::is_mapped(start, needed.0) && memory::is_mapped(start, 1) => {
                Flaw::PastMemory(needed)
            }
            None => {
                self.keep(claim);
                return Some(());
            }
        };
        self.invalid(claim.counted_by, Given::Number(claim.count), flaw)
    }

    /// Of a buffer's blocks, keeps the claim of the one that reaches furthest.
    fn keep(&mut self, claim: Claim) {
        let Some(claims) = &mut self.claims else { return };
        match claims.iter_mut().find(|earlier| earlier.buffer.name == claim.buffer.name) {
            Some(earlier) if earlier.addresses.end < claim.addresses.end => *earlier = claim,
            Some(_) => {}
            None => claims.push(claim),
        }
    }

    /// Demands that two buffers of one call, of which it writes to the second, share no byte.
    pub(super) fn apart(&mut self, read: Option<Span>, written: Option<Span>) -> Option<()> {
        let (read, written) = (read?, written?);
        let overlap =
            read.addresses.start < written.addresses.end && written.addresses.start < read.addresses.end;
        if overlap && read.is_dense && written.is_dense || read.addresses.start == written.addresses.start {
            let value = Given::Bits(self.args.word_of(read.buffer) as u64);
            return self.invalid(read.buffer, value, Flaw::Aliases(written.buffer.name.into()));
        }
        Some(())
    }

    /// The same, where the second may be filled only in part.
    pub(super) fn begin_apart(&mut self, read: Option<Span>, written: Option<Span>) -> Option<()> {
        self.apart(read, written.map(|span| Span { is_dense: false, ..span }))
    }

    /// Demands that what one side of a call has fills the other's `room`. Too little of it has this `gravity`.
    pub(super) fn matching(&mut self, given: Items, room: Items, shortfall: Gravity) -> Option<()> {
        let (given_bytes, room_bytes) = (self.bytes(given), self.bytes(room));
        let contents = (given.datatype.traits.content, room.datatype.traits.content);
        if let (Content::Only(one), Content::Only(other)) = contents
            && one != other
            && given_bytes.0.min(room_bytes.0) > 0
        {
            let has = |class| one.class == class || other.class == class;
            let flaw =
                Flaw::OtherElements(one.name.into(), room.datatype.subject.name.into(), other.name.into());
            let gravity = match () {
                // A pair matches two of its parts, and packed data matches anything.
                () if has(TypeClass::Pair) || has(TypeClass::Packed) => Gravity::Suspect,
                () if has(TypeClass::Byte) => Gravity::Unportable,
                () => Gravity::Invalid,
            };
            self.note::<()>(given.datatype.subject.breach(gravity, given.datatype.value(), flaw));
        }
        if given_bytes == room_bytes {
            return Some(());
        }
        let gravity = if given_bytes > room_bytes { Gravity::Invalid } else { shortfall };
        let flaw = Flaw::OtherSize(given_bytes, room.counted_by.name.into(), room_bytes);
        self.note(given.counted_by.breach(gravity, Given::Number(given.count as i64), flaw))
    }
}
