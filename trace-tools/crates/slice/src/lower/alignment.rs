//! Finds the collectives that can match only themselves: all ranks make them at the same site.
//!
//! The calls of one operation on one communicator match in their order, and every rank makes equally
//! many. So they can be counted off from the start, and from the end, up to a call that some ranks
//! might make more often than others.

use crate::graph::SiteId;

/// The first and last position at which something may happen.
pub type Span = (u32, u32);

/// How often each rank makes a call on `MPI_COMM_WORLD`.
#[derive(Clone, Copy, PartialEq)]
pub enum Frequency {
    Once,
    /// Once in each pass through this loop, which starts once.
    EachPass(SiteId),
    /// Also for other communicators.
    Unknown,
}

/// For each call of one operation, whether it matches only itself. A rank may finish at any of `endings`.
pub fn aligned(calls: &[(Frequency, Span)], endings: &[Span]) -> Vec<bool> {
    let doubtful = || calls.iter().filter(|(frequency, _)| *frequency != Frequency::Once);
    let first_doubt = doubtful().map(|&(_, (first, _))| first).min().unwrap_or(u32::MAX);
    let last_doubt = doubtful().map(|&(_, (_, last))| last).max().unwrap_or(0);
    let last_call = calls.iter().map(|&(_, (_, last))| last).max().unwrap_or(0);
    let some_end_early = endings.iter().any(|&(first, last)| first <= last_call && first_doubt <= last);
    let is_counted_off = |&(frequency, (first, last)): &(Frequency, Span)| {
        frequency == Frequency::Once && (last < first_doubt || last_doubt < first && !some_end_early)
    };
    // What is left repeats in the same order on all ranks if it is all in one loop.
    let mut rest = calls.iter().filter(|call| !is_counted_off(call)).map(|&(frequency, _)| frequency);
    let is_periodic = match rest.next() {
        Some(first @ Frequency::EachPass(_)) => rest.all(|frequency| frequency == first),
        _ => false,
    };
    calls.iter().map(|call| is_periodic || is_counted_off(call)).collect()
}

#[cfg(test)]
mod tests {
    use super::Frequency::*;
    use super::*;

    #[test]
    fn calls_are_counted_off_from_both_ends_unless_a_rank_may_finish_between() {
        let calls = [(Once, (1, 1)), (Unknown, (3, 3)), (Once, (4, 4)), (Unknown, (5, 5)), (Once, (7, 7))];
        assert_eq!(aligned(&calls, &[(2, 2), (9, 9)]), [true, false, false, false, true]);
        assert_eq!(aligned(&calls, &[(6, 6), (9, 9)]), [true, false, false, false, false]);
    }

    #[test]
    fn the_calls_of_one_loop_are_aligned_but_not_those_of_two() {
        let one = (EachPass(SiteId::new(1)), (1, 3));
        let other = (EachPass(SiteId::new(4)), (4, 6));
        assert_eq!(aligned(&[one, one], &[(1, 3)]), [true; 2]);
        assert_eq!(aligned(&[one, one, other], &[]), [false; 3]);
        assert_eq!(aligned(&[one, one, (Once, (4, 4))], &[(1, 3)]), [false; 3]);
    }
}
