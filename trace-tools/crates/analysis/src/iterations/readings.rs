//! Chooses among the loops that searches from different calls have found. Each such reading is the
//! list of its marks.

use std::collections::BTreeSet;
use std::ops::Range;

use super::sequence::{Call, MIN_ROUNDS, median, rounds_by_kind};

/// The place of the best reading. The first is that of the most finely spread call.
pub fn best(calls: &[Call], readings: &[&[usize]]) -> Option<usize> {
    let is_beaten = |reading: &[usize]| readings.iter().any(|other| has_extra_marks(calls, reading, other));
    let left: Vec<usize> = (0..readings.len()).filter(|&place| !is_beaten(readings[place])).collect();
    // The reading with the fewest marks is never beaten.
    let first = readings[*left.first()?];
    let rivals = left.into_iter().filter(|&place| !are_apart(first, readings[place]));
    let rivals: Vec<usize> = rivals.filter(|&place| readings[place].len() < 2 * first.len()).collect();
    // A call that some steps leave out gives too few steps, and one that the set-up shares gives
    // one or two too many.
    let most = rivals.iter().map(|&place| readings[place].len()).max()?;
    let near_most = rivals.into_iter().filter(|&place| readings[place].len() + (most / 8).min(2) >= most);
    near_most.min_by_key(|&place| readings[place].len())
}

/// Whether one loop ends before the other begins.
pub fn are_apart(one: &[usize], other: &[usize]) -> bool {
    one.last() < other.first() || other.last() < one.first()
}

/// Whether a wrapper was merely called a few times, with something else between each two calls.
pub fn is_straight_code(calls: &[Call], marks: &[usize]) -> bool {
    let kinds = |ends: &[usize]| BTreeSet::from_iter(calls[ends[0] + 1..ends[1]].iter().map(|it| it.kind));
    let rounds = || marks.windows(2).map(kinds);
    marks.len() == MIN_ROUNDS
        && rounds().all(|round| !round.is_empty())
        && rounds().flatten().count() == rounds().flatten().collect::<BTreeSet<_>>().len()
}

/// Whether these are a few calls in a row that take next to none of the run, as when parameters are
/// broadcast or results collected.
pub fn is_a_burst(calls: &[Call], marks: &[usize], run: Range<u64>) -> bool {
    let (first, last) = (calls[marks[0]], calls[marks[marks.len() - 1]]);
    let in_mpi: u64 = calls.iter().map(|call| call.end.saturating_sub(call.start)).sum();
    let computing = run.end.saturating_sub(run.start).saturating_sub(in_mpi);
    marks.len() < 10 && last.start.saturating_sub(first.end) < computing / 100
}

/// A loop's time outside MPI. It goes by the median round, which one lost time slice does not change.
fn computation(calls: &[Call], marks: &[usize]) -> u64 {
    let gap = |pair: &[Call]| pair[1].start.saturating_sub(pair[0].end);
    let rounds = marks.windows(2).map(|ends| calls[ends[0]..=ends[1]].windows(2).map(gap).sum::<u64>());
    median(rounds).saturating_mul(marks.len() as u64)
}

/// Whether `more` counts a call that some of the steps of `fewer` make again. The other explanation is
/// that some steps leave out the call of `fewer`, but steps rarely leave out a usual collective, nor a
/// usual exchange with nothing in its place.
fn has_extra_marks(calls: &[Call], more: &[usize], fewer: &[usize]) -> bool {
    let mark = calls[fewer[0]];
    let is_usual = fewer.len() < more.len() && fewer.len() * 3 >= more.len() * 2;
    if !is_usual || mark.output || are_apart(more, fewer) {
        return false;
    }
    // Marks that climbed out of an inner loop are not all the calls of their kind.
    let rounds = rounds_by_kind(calls, more);
    let Some(with_mark) = rounds.get(&mark.kind).filter(|with| with.len() <= fewer.len()) else {
        return false;
    };
    let without = more.len() - 1 - with_mark.len();
    let is_in_its_place = |with: &Vec<u32>| {
        with.iter().filter(|round| with_mark.binary_search(round).is_err()).count() * 4 >= without * 3
            && with.len() * 2 < more.len()
    };
    // A call that only begins late, or ends early, says nothing about the steps without it.
    let is_throughout = (with_mark[with_mark.len() - 1] - with_mark[0]) as usize * 5 >= more.len() * 4;
    is_throughout && (mark.collective || !rounds.values().any(is_in_its_place))
}

/// Whether `reading` is, or begins with, another loop than `main` that computes less.
pub fn is_set_up(calls: &[Call], reading: &[usize], main: &[usize]) -> bool {
    let (before, within) = reading.split_at(reading.partition_point(|&mark| mark < main[0]));
    let is_the_same_later = within.is_empty() || within.len().abs_diff(main.len()) <= 1;
    if before.len() < MIN_ROUNDS || main.len() < MIN_ROUNDS || !is_the_same_later {
        return false;
    }
    let later = rounds_by_kind(calls, main);
    let is_its_own =
        |(kind, with): (&u32, &Vec<u32>)| with.len() * 2 >= before.len() && !later.contains_key(kind);
    rounds_by_kind(calls, before).iter().any(is_its_own)
        && computation(calls, before) < computation(calls, main)
}
