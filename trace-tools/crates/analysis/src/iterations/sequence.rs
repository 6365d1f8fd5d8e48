//! One thread's sequence of calls, and the marks that cut it into rounds.

use rustc_hash::FxHashMap;

/// One call of the sequence.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The same for calls from the same site. Small numbers, from 0.
    pub kind: u32,
    /// The rank that it sends to or receives from, if there is exactly one.
    pub peer: Option<u16>,
    /// Whether it is a collective.
    pub collective: bool,
    /// Whether it gathers results on one rank or works on a file, as a program's output does.
    pub output: bool,
    /// When it began, in nanoseconds.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

/// A loop, as the place in the sequence of one call of each round. They are all of one kind.
pub type Marks = Vec<usize>;

/// Fewer rounds than this are no loop.
pub const MIN_ROUNDS: usize = 3;

/// How many sites a search starts from, and how many it tries as the mark of an outer loop.
pub const TRIES: usize = 8;

/// For each kind of call, the rounds that have it. Round `i` goes from mark `i` to mark `i + 1`.
pub fn rounds_by_kind(calls: &[Call], marks: &[usize]) -> FxHashMap<u32, Vec<u32>> {
    let mut rounds = FxHashMap::<u32, Vec<u32>>::default();
    for (round, ends) in (0..).zip(marks.windows(2)) {
        for call in &calls[ends[0]..ends[1]] {
            let seen = rounds.entry(call.kind).or_default();
            if seen.last() != Some(&round) {
                seen.push(round);
            }
        }
    }
    rounds
}

/// The middle value, or the upper of the two.
pub fn median<T: Ord + Copy + Default>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    let middle = values.len() / 2;
    if values.is_empty() { T::default() } else { *values.select_nth_unstable(middle).1 }
}

/// Where the calls of one kind are.
pub fn places(calls: &[Call], kind: u32) -> Marks {
    (0..calls.len()).filter(|&place| calls[place].kind == kind).collect()
}
