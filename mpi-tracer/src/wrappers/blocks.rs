//! The blocks into which a collective's arguments divide a buffer.

use trace_format::{Action, Blocks, Bytes, Direction, Peers};

use crate::abi::{Array, Handle, Role};
use crate::call::{Amount, Call, Payload};

/// One side of a collective, by the roles of its count and its datatype. Either may be an array.
#[derive(Clone, Copy)]
pub struct Side {
    count: Role,
    datatype: Role,
    /// Whether this rank's own block stands for every peer's.
    is_own: bool,
}

/// A side whose arrays have been read.
pub struct Buffer<'a> {
    side: Side,
    counts: Option<Array<'a>>,
    datatypes: Option<Array<'a>>,
    /// They are read only if buffers are being checked.
    displacements: Option<Array<'a>>,
}

impl Side {
    /// The side that a call sends, or its only one.
    pub fn sent(call: &Call) -> Self {
        use Role::*;
        let side = Self::among(
            call,
            &[Count, FixedCount, Counts, OutCounts, LocalCounts],
            &[Datatype, Datatypes, OutTypes],
        );
        side.expect("a collective with data has a count and a datatype")
    }

    /// The side that a call receives, or its only one.
    pub fn received(call: &Call) -> Self {
        use Role::*;
        let counts = [ReceiveCount, FixedReceiveCount, ReceiveCounts, InCounts];
        Self::among(call, &counts, &[ReceiveType, ReceiveTypes, InTypes]).unwrap_or_else(|| Self::sent(call))
    }

    fn among(call: &Call, counts: &[Role], datatypes: &[Role]) -> Option<Self> {
        let first = |roles: &[Role]| roles.iter().copied().find(|&role| call.has(role));
        Some(Self { count: first(counts)?, datatype: first(datatypes)?, is_own: false })
    }

    /// The side in which every peer has this rank's own block.
    pub fn own_block(self) -> Self {
        Self { is_own: true, ..self }
    }

    fn is_uniform(self) -> bool {
        self.is_own || !self.count.is_array()
    }

    /// Whether the trace lists this block. Of the blocks that an array gives, it leaves out the empty ones.
    pub fn lists(self, block: Payload) -> bool {
        self.is_uniform() || block.bytes > Bytes(0)
    }

    /// Reads the side's arrays, which must be significant on this rank.
    pub fn read<'a>(self, call: &mut Call<'a>) -> Buffer<'a> {
        let [counts, datatypes] =
            [self.count, self.datatype].map(|role| role.is_array().then(|| call.array(role)));
        let has_displacements = counts.is_some() && self.count != Role::LocalCounts;
        let displacements =
            (has_displacements && call.checks_buffers()).then(|| call.args().displacements(self.count));
        Buffer { side: self, counts, datatypes, displacements }
    }

    /// Pushes the blocks for `peers`, with neighbouring equal ones as one.
    pub fn push(self, call: &mut Call, direction: Direction, peers: Peers) {
        let buffer = self.read(call);
        if self.is_uniform() {
            let block = buffer.block(call, call.draft.comm.rank.0 as usize);
            return push_blocks(call, direction, peers, block);
        }
        let blocks: Vec<Payload> = peers.iter().map(|peer| buffer.block(call, peer.0 as usize)).collect();
        let mut first = peers.first.0;
        for run in blocks.chunk_by(PartialEq::eq) {
            let end = first + run.len() as u32;
            if self.lists(run[0]) {
                push_blocks(call, direction, Peers::range(first, end), run[0]);
            }
            first = end;
        }
    }
}

impl Buffer<'_> {
    /// The block at `index`.
    pub fn block(&self, call: &mut Call, index: usize) -> Payload {
        let amount = match self.counts {
            Some(counts) => Amount::Exactly(counts.number(index).unwrap_or(0)),
            None => Amount::Of(self.side.count),
        };
        let datatype = self.datatype(call, index);
        call.payload(amount, datatype)
    }

    /// The type of that block's elements.
    pub fn datatype(&self, call: &mut Call, index: usize) -> Handle {
        self.datatypes.map_or_else(|| call.handle(self.side.datatype), |types| types.handle(index))
    }

    /// How many they are.
    pub fn count(&self, call: &mut Call, index: usize) -> u64 {
        self.counts.map_or_else(|| call.count(self.side.count), |counts| counts.number(index).unwrap_or(0))
    }

    /// How many bytes into the buffer that block begins, unless it is empty or its type is not yet known.
    pub fn offset(&self, call: &mut Call, index: usize) -> Option<i64> {
        let (count, datatype) = (self.count(call, index), self.datatype(call, index));
        (call.payload(Amount::Exactly(count), datatype).bytes > Bytes(0)).then_some(())?;
        let displacement = match self.displacements {
            Some(displacements) => displacements.signed(index)?,
            None => (count as i64).checked_mul(index as i64)?,
        };
        // With a type for each block, the displacements are in bytes.
        displacement.checked_mul(if self.datatypes.is_some() { 1 } else { call.abi().types.extent(datatype) })
    }
}

/// Pushes one `block` for each of `peers`.
pub fn push_blocks(call: &mut Call, direction: Direction, peers: Peers, block: Payload) {
    let blocks = Blocks { peers, bytes: block.bytes, datatype: block.datatype };
    call.push_with(
        if direction == Direction::Out { Action::Give(blocks) } else { Action::Take(blocks) },
        block,
    );
}
