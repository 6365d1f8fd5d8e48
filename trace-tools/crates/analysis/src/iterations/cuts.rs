//! Where each iteration begins and ends.
//!
//! A loop goes round somewhere between two calls. Only its two ends show whether a round computes before its
//! first call or after its last.

use std::ops::Range;

use trace_format::Nanos;

use super::calls::{Calls, KindId};
use super::median;
use super::nest::Level;
use super::rounds::{LastTest, walk};
use super::structure::Structure;

/// An iteration, by the computation before its first call and after its last.
struct Bounds {
    before: Range<Nanos>,
    after: Range<Nanos>,
}

/// The iterations so far.
#[derive(Default)]
struct Cutter {
    done: Vec<Bounds>,
    /// The computation before the current one.
    open: Option<Range<Nanos>>,
}

impl Cutter {
    fn close(&mut self, gap: &Range<Nanos>) {
        self.done.extend(self.open.take().map(|before| Bounds { before, after: gap.clone() }));
    }

    fn cut(&mut self, gap: &Range<Nanos>) {
        self.close(gap);
        self.open = Some(gap.clone());
    }
}

/// The times of a level's rounds.
pub fn of_level(calls: &Calls<'_>, structure: &Structure, level: Level) -> Vec<Range<Nanos>> {
    let Level { counted, burst, extent, .. } = level;
    let within_extent =
        structure.ancestors(counted).filter(|&id| structure.loops[id].depth >= structure.loops[extent].depth);
    let outer_loops = Vec::from_iter(within_extent);
    let (mut cutter, mut last_test) = (Cutter::default(), LastTest::default());
    let (mut rounds, mut calls_in_round, mut has_round) = (0_u64, 0, false);
    walk(calls, structure, |passage| {
        if passage.ended().contains(&extent) {
            let is_only_test =
                extent == counted && burst == 1 && last_test.end(structure, counted, passage, calls_in_round);
            if is_only_test || !has_round {
                cutter.open = None;
            }
            cutter.close(&passage.gap);
        }
        let turned = passage.turned();
        if turned == Some(counted) {
            last_test.turn(calls_in_round);
            rounds += 1;
        }
        let begins_anew =
            passage.begun().contains(&extent) || turned.is_some_and(|id| outer_loops.contains(&id));
        if begins_anew || (turned == Some(counted) && rounds == burst) {
            // A round of an outer loop that does not run the counted one is no iteration.
            if !has_round {
                cutter.open = None;
            }
            cutter.cut(&passage.gap);
            (rounds, calls_in_round, has_round) = (0, 0, false);
        }
        calls_in_round += 1;
        has_round |= passage.to.is_some_and(|kind| structure.holds(counted, kind));
    });
    times(&cutter.done)
}

/// The times of iterations that each make one marked call. One ends where the loop around that call goes round,
/// and at the latest before the next such call.
pub fn at_marks(
    calls: &Calls<'_>,
    structure: &Structure,
    is_mark: impl Fn(KindId) -> bool,
) -> Vec<Range<Nanos>> {
    let loop_of = |kind: KindId| structure.around(kind).last().copied();
    let marked_loops =
        Vec::from_iter((0..calls.kinds.len()).filter(|&kind| is_mark(kind)).filter_map(loop_of));
    let (mut cutter, mut mark) = (Cutter::default(), None);
    walk(calls, structure, |passage| {
        let next_mark = passage.to.filter(|&kind| is_mark(kind));
        if let Some(own) = mark.map(loop_of) {
            if own.is_none_or(|id| passage.ended().contains(&id)) {
                cutter.close(&passage.gap);
                mark = None;
            } else if passage.turned() == own || next_mark.is_some() {
                cutter.cut(&passage.gap);
                mark = None;
            }
        }
        let begins_loop = passage.begun().iter().any(|id| marked_loops.contains(id));
        if mark.is_none()
            && (begins_loop || next_mark.is_some_and(|kind| loop_of(kind).is_none() || cutter.open.is_none()))
        {
            cutter.open = Some(passage.gap.clone());
        }
        mark = next_mark.or(mark);
    });
    times(&cutter.done)
}

/// Gives each iteration the computation on one side of its calls.
fn times(iterations: &[Bounds]) -> Vec<Range<Nanos>> {
    let length = |gap: &Range<Nanos>| (gap.end - gap.start).0;
    let follows_directly =
        |at: usize| at > 0 && iterations.get(at).is_some_and(|it| it.before == iterations[at - 1].after);
    let all = || 0..iterations.len();
    let usual = median(all().filter(|&at| follows_directly(at)).map(|at| length(&iterations[at].before)));
    let before_loop =
        median(all().filter(|&at| !follows_directly(at)).map(|at| length(&iterations[at].before)));
    let after_loop =
        median(all().filter(|&at| !follows_directly(at + 1)).map(|at| length(&iterations[at].after)));
    // The set-up may add to a step's computation, but nothing makes it much shorter.
    let unlike = |gap: u64| match (gap as f64 + 1.0) / (usual as f64 + 1.0) {
        ratio @ ..0.4 => 1e12 / ratio,
        ratio => ratio.max(1.0 / ratio),
    };
    let computes_first = unlike(before_loop) <= unlike(after_loop);
    // At a loop's end, computation far beyond the usual is not the iteration's.
    let own_part = |gap: &Range<Nanos>, is_inside: bool| match length(gap) {
        length if is_inside || length <= usual.saturating_mul(2) => Nanos(length),
        _ => Nanos(usual),
    };
    let mut previous_end = Nanos(0);
    let time = |(at, Bounds { before, after }): (usize, &Bounds)| {
        let (start, end) = match computes_first {
            true => (before.end - own_part(before, follows_directly(at)), after.start),
            false => (before.end, after.start + own_part(after, follows_directly(at + 1))),
        };
        let start = start.max(previous_end);
        previous_end = end.max(start);
        start..previous_end
    };
    iterations.iter().enumerate().map(time).collect()
}
