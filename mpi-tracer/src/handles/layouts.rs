//! Works out which bytes a datatype covers, from the constructors that made it (MPI 4.1, 5.1).

use trace_format::{Layout, Piece, Repeat};

use crate::abi::{Abi, Combiner, Contents, Handle};

/// Of a type that takes more pieces than this to build, or that is nested deeper, only the bounds are kept.
const MOST_PIECES: usize = 1 << 19;
const DEEPEST: u32 = 32;

/// The layout of a valid datatype.
pub fn layout(abi: &Abi, datatype: Handle) -> Layout {
    let pieces = Builder { abi, pieces_left: MOST_PIECES }.element(datatype, 0).map(|element| element.pieces);
    Layout { extent: abi.types.extent(datatype), bounds: abi.types.true_bounds(datatype), pieces }
}

/// One element of a type, or one slice of an array.
struct Element {
    pieces: Vec<Piece>,
    extent: i64,
}

/// The elements of a constructor's old type that begin at `offset`: `length` in a row, and that again at
/// each step of `repeat`.
#[derive(Clone, Copy)]
struct Block {
    offset: i64,
    length: i64,
    repeat: Repeat,
}

impl Block {
    fn at(offset: i64, length: i64) -> Self {
        Self { offset, length, repeat: Repeat { count: 1, stride: 0 } }
    }

    fn repeated(self, count: i64, stride: i64) -> Self {
        Self { repeat: Repeat { count: count.max(0) as u64, stride }, ..self }
    }
}

struct Builder<'a> {
    abi: &'a Abi,
    pieces_left: usize,
}

impl Builder<'_> {
    fn element(&mut self, datatype: Handle, depth: u32) -> Option<Element> {
        let pieces = match self.abi.contents(datatype) {
            _ if depth == DEEPEST => return None,
            Some(contents) => self.derived(&contents, depth + 1)?,
            None => vec![Piece::dense(&self.abi.types.true_bounds(datatype))],
        };
        Some(Element { pieces, extent: self.abi.types.extent(datatype) })
    }

    fn derived(&mut self, contents: &Contents<'_>, depth: u32) -> Option<Vec<Piece>> {
        use Combiner::*;
        let (combiner, numbers, mut pieces) = (contents.combiner, &contents.numbers[..], Vec::new());
        if let (Struct, [_, members @ ..]) = (combiner, numbers) {
            let (lengths, offsets) = members.split_at(members.len() / 2);
            for ((&length, &offset), &datatype) in lengths.iter().zip(offsets).zip(&contents.datatypes) {
                let member = self.element(datatype, depth)?;
                self.place(&member, Block::at(offset, length), &mut pieces)?;
            }
            return Some(pieces);
        }
        let old = self.element(*contents.datatypes.first()?, depth)?;
        let unit = if matches!(combiner, Vector | Indexed | IndexedBlock) { old.extent } else { 1 };
        let block = |offset: i64, length: i64| Some(Block::at(offset.checked_mul(unit)?, length));
        let blocks: Vec<Block> = match (combiner, numbers) {
            (Dup | Resized, _) => return Some(old.pieces),
            (Subarray, [_, dimensions @ .., order]) => return self.array(old, subarray(dimensions), *order),
            (Darray, [_, rank, _, dimensions @ .., order]) => {
                return self.array(old, darray(self.abi, *rank, dimensions)?, *order);
            }
            (Contiguous, &[count]) => vec![Block::at(0, count)],
            (Vector | Hvector, &[count, length, stride]) => {
                vec![Block::at(0, length).repeated(count, stride.checked_mul(unit)?)]
            }
            (Indexed | Hindexed, [_, blocks @ ..]) => {
                let (lengths, offsets) = blocks.split_at(blocks.len() / 2);
                offsets
                    .iter()
                    .zip(lengths)
                    .map(|(&offset, &length)| block(offset, length))
                    .collect::<Option<_>>()?
            }
            (IndexedBlock | HindexedBlock, [_, length, offsets @ ..]) => {
                offsets.iter().map(|&offset| block(offset, *length)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        blocks.into_iter().try_for_each(|block| self.place(&old, block, &mut pieces))?;
        Some(pieces)
    }

    /// The part of an array of `old` elements that its `axes` select.
    fn array(&mut self, old: Element, mut axes: Vec<Axis>, order: i64) -> Option<Vec<Piece>> {
        if order == self.abi.predefined.orders[0].into() {
            axes.reverse();
        }
        let mut slice = old;
        for Axis { size, blocks } in axes {
            let mut pieces = Vec::new();
            for Block { offset, length, repeat } in blocks {
                let repeat = Repeat { stride: repeat.stride.checked_mul(slice.extent)?, ..repeat };
                let block = Block { offset: offset.checked_mul(slice.extent)?, length, repeat };
                self.place(&slice, block, &mut pieces)?;
            }
            slice = Element { pieces, extent: slice.extent.checked_mul(size)? };
        }
        Some(slice.pieces)
    }

    /// Adds a `block` of `old` elements to `pieces`.
    fn place(&mut self, old: &Element, block: Block, pieces: &mut Vec<Piece>) -> Option<()> {
        self.pieces_left = self.pieces_left.checked_sub(old.pieces.len().max(1))?;
        let in_a_row = Repeat { count: block.length.max(0) as u64, stride: old.extent };
        for piece in old.pieces.iter().filter(|piece| piece.bytes > 0) {
            let moved = Piece { offset: piece.offset.checked_add(block.offset)?, ..piece.clone() };
            let new = moved.repeated(in_a_row).repeated(block.repeat);
            match pieces.last_mut() {
                _ if in_a_row.count == 0 || block.repeat.count == 0 => {}
                Some(last) if continues(last, &new) => last.bytes = last.bytes.checked_add(new.bytes)?,
                _ => pieces.push(new),
            }
        }
        Some(())
    }
}

fn continues(last: &Piece, new: &Piece) -> bool {
    last.repeats == new.repeats && last.offset.checked_add(last.bytes) == Some(new.offset)
}

/// One dimension of an array, and the indices that a type selects in it.
struct Axis {
    size: i64,
    blocks: Vec<Block>,
}

/// Splits a constructor's `N` arrays of equal length into a row for each dimension.
fn rows<const N: usize>(arrays: &[i64]) -> impl DoubleEndedIterator<Item = [i64; N]> {
    let dimensions = arrays.len() / N;
    (0..dimensions).map(move |row| std::array::from_fn(|array| arrays[array * dimensions + row]))
}

fn subarray(arrays: &[i64]) -> Vec<Axis> {
    let axis = |[size, length, start]: [i64; 3]| Axis { size, blocks: vec![Block::at(start, length)] };
    rows(arrays).map(axis).collect()
}

/// Every distribution deals out blocks in turn. The grid of processes is in C's order, whatever the array's is.
fn darray(abi: &Abi, mut rank: i64, arrays: &[i64]) -> Option<Vec<Axis>> {
    let [_, distribute_cyclic, distribute_none, distribute_default] = abi.predefined.distributions;
    let mut axes = Vec::new();
    for [size, distribution, argument, processes] in rows(arrays).rev() {
        let place = rank.checked_rem(processes)?;
        rank /= processes;
        let length = if distribution != distribute_none.into() && argument != distribute_default.into() {
            argument
        } else if distribution == distribute_cyclic.into() {
            1
        } else {
            (size + processes - 1) / processes
        };
        let (first, period) = (place.checked_mul(length)?, processes.checked_mul(length)?);
        let whole = (size - first - length).checked_add(period)?.checked_div(period)?.max(0);
        let rest = first + whole * period;
        let blocks = vec![Block::at(first, length).repeated(whole, period), Block::at(rest, size - rest)];
        axes.push(Axis { size, blocks });
    }
    axes.reverse();
    Some(axes)
}
