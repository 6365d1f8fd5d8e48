//! Which bytes of a buffer a datatype covers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Offsets from the start of a buffer. They are wide enough for any count of any extent.
pub type Offsets = Range<i128>;

/// Where one element of a datatype lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// The distance from one element to the next.
    pub extent: i64,
    /// From its first byte to the end of its last: MPI's true bounds.
    pub bounds: Range<i64>,
    /// The bytes between those that it covers, in no particular order. `None` if the tracer could not tell.
    pub pieces: Option<Vec<Piece>>,
}

/// Consecutive bytes, repeated at regular distances in any number of dimensions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Piece {
    /// Where the first ones begin.
    pub offset: i64,
    /// How many are consecutive.
    pub bytes: i64,
    /// The dimensions, innermost first.
    pub repeats: Vec<Repeat>,
}

/// One dimension of a [`Piece`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Repeat {
    /// How many copies there are.
    pub count: u64,
    /// The distance from one to the next.
    pub stride: i64,
}

impl Piece {
    /// The bytes of `range`, once.
    pub fn dense(range: &Range<i64>) -> Self {
        Self { offset: range.start, bytes: range.end.saturating_sub(range.start), repeats: Vec::new() }
    }

    /// So many copies of this piece. Copies that continue its outermost dimension only lengthen that.
    pub fn repeated(mut self, Repeat { count, stride }: Repeat) -> Self {
        let times = |value: i64, count: u64| value.checked_mul(count.try_into().ok()?);
        match (self.repeats.last_mut(), times(self.bytes, count)) {
            _ if count == 1 => {}
            (None, Some(bytes)) if stride == self.bytes => self.bytes = bytes,
            (Some(outer), _) if times(outer.stride, outer.count) == Some(stride) => {
                outer.count = outer.count.saturating_mul(count);
            }
            _ => self.repeats.push(Repeat { count, stride }),
        }
        self
    }

    /// Each run of consecutive bytes.
    fn runs(self) -> impl Iterator<Item = Offsets> {
        let each = if self.bytes > 0 { 1u64 } else { 0 };
        let runs = self.repeats.iter().fold(each, |runs, repeat| runs.saturating_mul(repeat.count));
        (0..runs).map(move |mut number| {
            let mut start = i128::from(self.offset);
            for Repeat { count, stride } in &self.repeats {
                start = start.saturating_add(i128::from(number % count) * i128::from(*stride));
                number /= count;
            }
            start..start.saturating_add(self.bytes.into())
        })
    }
}

impl Layout {
    /// That of a type of `size` bytes without a hole.
    pub fn dense(size: i64) -> Self {
        Self { extent: size, bounds: 0..size, pieces: Some(vec![Piece::dense(&(0..size))]) }
    }

    /// From the first byte of `count` elements to the end of their last, unless they have none.
    pub fn hull(&self, count: u64) -> Option<Offsets> {
        let last = i128::from(count.checked_sub(1)?) * i128::from(self.extent);
        let (start, end) = (i128::from(self.bounds.start), i128::from(self.bounds.end));
        (start < end).then(|| start.saturating_add(last.min(0))..end.saturating_add(last.max(0)))
    }

    /// Each run of consecutive bytes in `count` elements, as far as they are known.
    pub fn runs(&self, count: u64) -> impl Iterator<Item = Offsets> {
        let elements = Repeat { count, stride: self.extent };
        self.pieces.iter().flatten().flat_map(move |piece| piece.clone().repeated(elements).runs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_elements_are_one_run() {
        let runs = Vec::from_iter(Layout::dense(8).runs(1 << 40).map(|run| (run.start, run.end)));
        assert_eq!(runs, [(0, 8 << 40)]);
        assert_eq!((Layout::dense(8).runs(0).count(), Layout::dense(8).hull(0)), (0, None));
    }

    #[test]
    fn a_negative_extent_goes_downwards() {
        let layout = Layout { extent: -8, ..Layout::dense(4) };
        assert_eq!(Vec::from_iter(layout.runs(2)), [0..4, -8..-4]);
        assert_eq!(layout.hull(2), Some(-8..4));
    }

    #[test]
    fn a_repeated_piece_covers_the_bytes_of_its_copies() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut piece = Piece::dense(&(2..random.i64(3..6)));
            let mut expected = Vec::from_iter(piece.clone().runs().flatten());
            for _ in 0..3 {
                let (count, stride) = (random.u64(0..4), random.i64(-4..10));
                piece = piece.repeated(Repeat { count, stride });
                let shifts = (0..count).map(|copy| i128::from(copy) * i128::from(stride));
                expected = shifts.flat_map(|shift| expected.iter().map(move |byte| byte + shift)).collect();
            }
            assert_eq!(Vec::from_iter(piece.runs().flatten()), expected);
        }
    }
}
