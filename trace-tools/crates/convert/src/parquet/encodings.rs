//! The contents of a column's pages, as Parquet's `Encodings.md` defines them.

use trace_base::numbering::Numbering;

use crate::tables::{Column, Kind, Values};
use crate::varint::{put_varint, put_zigzag};

/// Integers with more distinct values than this in a row group get no dictionary.
const MOST_DISTINCT: u32 = 1 << 15;
/// Differences are packed in blocks with one least value, and in miniblocks with one width.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// The numbers are those of `parquet.thrift`.
#[derive(Clone, Copy, Default)]
pub enum Encoding {
    #[default]
    Plain = 0,
    Rle = 3,
    DeltaBinaryPacked = 5,
    RleDictionary = 8,
}

/// One column of a row group, before compression.
#[derive(Default)]
pub struct Pages {
    /// The number of entries, and those.
    pub dictionary: Option<(usize, Vec<u8>)>,
    /// Which rows are not null, and then the values of those.
    pub data: Vec<u8>,
    pub encoding: Encoding,
    pub nulls: usize,
    /// The least and the greatest value, unless there is none.
    pub bounds: Option<[Vec<u8>; 2]>,
}

impl Pages {
    pub fn of(column: &Column, kind: Kind, rows: usize) -> Self {
        let mut cells = match &column.values {
            Values::Integers(numbers) => numbers.clone(),
            Values::Flags(flags) => (0..rows).map(|row| flags.get(row).into()).collect(),
            Values::Texts { indices, .. } => indices.iter().map(|&index| index.into()).collect(),
        };
        if let Some(validity) = &column.validity {
            let mut row_numbers = 0..;
            cells.retain(|_| row_numbers.next().is_some_and(|row| validity.get(row)));
        }
        let mut pages = Self { nulls: rows - cells.len(), ..Self::default() };
        pages.put_definition_levels(column, rows);
        let (Some(&least), Some(&greatest)) = (cells.iter().min(), cells.iter().max()) else { return pages };
        match &column.values {
            Values::Integers(_) => {
                pages.bounds = Some([least, greatest].map(|number| number.to_le_bytes().to_vec()));
                pages.put_integers(&cells, kind);
            }
            Values::Flags(_) => {
                pages.bounds = Some([least, greatest].map(|flag| vec![flag as u8]));
                put_packed(&mut pages.data, &cells, 1);
            }
            Values::Texts { dictionary, .. } => pages.put_texts(&Vec::from_iter(dictionary.iter()), cells),
        }
        pages
    }

    /// A bit for each row, which is set if it has a value: one packed run, or one run of ones.
    fn put_definition_levels(&mut self, column: &Column, rows: usize) {
        let (header, bits) = match &column.validity {
            Some(validity) => (validity.0.len() << 1 | 1, &validity.0[..]),
            None => (rows << 1, &[1][..]),
        };
        let mut run = Vec::new();
        put_varint(&mut run, header as u64);
        run.extend_from_slice(bits);
        put_with_length(&mut self.data, &run);
    }

    fn put_integers(&mut self, numbers: &[i64], kind: Kind) {
        let (mut distinct, mut indices) = (Numbering::default(), Vec::with_capacity(numbers.len()));
        for &number in numbers {
            let index = distinct.number(number);
            if kind == Kind::Time || index == MOST_DISTINCT {
                return self.put_differences(numbers);
            }
            indices.push(index.into());
        }
        let entries = distinct.values().iter().flat_map(|number| number.to_le_bytes()).collect();
        self.put_indices(distinct.values().len(), entries, indices);
    }

    fn put_texts(&mut self, texts: &[&str], indices: Vec<i64>) {
        let bounds = texts.iter().min().zip(texts.iter().max());
        self.bounds = bounds.map(|(least, greatest)| [least, greatest].map(|text| text.as_bytes().to_vec()));
        let mut entries = Vec::new();
        texts.iter().for_each(|text| put_with_length(&mut entries, text.as_bytes()));
        self.put_indices(texts.len(), entries, indices);
    }

    /// The indices make one packed run, in groups of eight. Repeats are left to the compression.
    fn put_indices(&mut self, entry_count: usize, entries: Vec<u8>, mut indices: Vec<i64>) {
        (self.dictionary, self.encoding) = (Some((entry_count, entries)), Encoding::RleDictionary);
        let (width, groups) = (width_of(entry_count as u64 - 1).max(1), indices.len().div_ceil(8));
        indices.resize(8 * groups, 0);
        self.data.push(width);
        put_varint(&mut self.data, (groups << 1 | 1) as u64);
        put_packed(&mut self.data, &indices, width);
    }

    fn put_differences(&mut self, numbers: &[i64]) {
        self.encoding = Encoding::DeltaBinaryPacked;
        let out = &mut self.data;
        for count in [BLOCK, BLOCK / MINIBLOCK, numbers.len()] {
            put_varint(out, count as u64);
        }
        put_zigzag(out, numbers[0]);
        let differences = Vec::from_iter(numbers.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
        for block in differences.chunks(BLOCK) {
            let least = block.iter().copied().fold(i64::MAX, i64::min);
            let mut excesses = [0; BLOCK];
            for (excess, difference) in excesses.iter_mut().zip(block) {
                *excess = difference.wrapping_sub(least);
            }
            let all_bits = |miniblock: &[i64]| miniblock.iter().fold(0, |bits, &excess| bits | excess as u64);
            let widths = Vec::from_iter(excesses.chunks(MINIBLOCK).map(all_bits).map(width_of));
            put_zigzag(out, least);
            out.extend_from_slice(&widths);
            for (miniblock, width) in excesses.chunks(MINIBLOCK).zip(widths) {
                put_packed(out, miniblock, width);
            }
        }
    }
}

/// How many bits a number takes.
fn width_of(number: u64) -> u8 {
    (u64::BITS - number.leading_zeros()) as u8
}

fn put_with_length(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Appends `width` bits for each number, from the lowest bit of a byte on, and fills up the last byte.
fn put_packed(out: &mut Vec<u8>, numbers: &[i64], width: u8) {
    let (mut waiting, mut bits) = (0u128, 0);
    for &number in numbers {
        waiting |= u128::from(number as u64) << bits;
        bits += width;
        if bits >= 64 {
            out.extend_from_slice(&(waiting as u64).to_le_bytes());
            (waiting, bits) = (waiting >> 64, bits - 64);
        }
    }
    out.extend_from_slice(&waiting.to_le_bytes()[..usize::from(bits.div_ceil(8))]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_width_are_packed_bit_after_bit() {
        for width in 1..=64 {
            let numbers = Vec::from_iter((1..20).map(|it| ((u64::MAX / 19 * it) >> (64 - width)) as i64));
            let mut out = Vec::new();
            put_packed(&mut out, &numbers, width as u8);
            assert_eq!(out.len(), (numbers.len() * width).div_ceil(8));
            for bit in 0..numbers.len() * width {
                let expected = (numbers[bit / width] >> (bit % width)) & 1;
                assert_eq!(i64::from((out[bit / 8] >> (bit % 8)) & 1), expected);
            }
        }
    }

    #[test]
    fn differences_are_packed_above_the_least_of_their_block() {
        let mut pages = Pages::default();
        pages.put_differences(&[10, 9, 11, 10, 10]);
        let (header, block) = ([0x80, 1, 4, 5, 20], [1, 2, 0, 0, 0]);
        assert_eq!(pages.data, [&header[..], &block, &[0b01_00_11_00, 0, 0, 0, 0, 0, 0, 0]].concat());
    }

    #[test]
    fn too_many_distinct_integers_get_no_dictionary() {
        for (distinct, has_dictionary) in [(MOST_DISTINCT, true), (MOST_DISTINCT + 1, false)] {
            let column = Column { values: Values::Integers((0..distinct.into()).collect()), validity: None };
            let pages = Pages::of(&column, Kind::Integer, distinct as usize);
            assert_eq!(pages.dictionary.is_some(), has_dictionary);
        }
    }
}
