//! Finds where each step begins, given one call within each.
//!
//! The sequence shows the loop's first and last call only at its two ends, and likewise whether a
//! step computes before its first call or after its last.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sequence::{Call, median, rounds_by_kind};

/// The times of the steps, one for each mark. `run` is the thread's run time.
pub fn steps(calls: &[Call], marks: &[usize], run: Range<u64>) -> Vec<Range<u64>> {
    if marks.len() < 2 {
        return marks.iter().map(|&mark| calls[mark].start..calls[mark].end).collect();
    }
    let places = first_calls(calls, marks);
    // The computation before the call at a place.
    let gap = |place: usize| {
        let end = calls.get(place).map_or(run.end, |call| call.start);
        place.checked_sub(1).map_or(run.start, |before| calls[before].end).min(end)..end
    };
    let length = |gap: &Range<u64>| gap.end - gap.start;
    let gaps: Vec<Range<u64>> = places.iter().map(|&place| gap(place)).collect();
    let (before, after) = (&gaps[0], &gaps[gaps.len() - 1]);
    let usual = median(gaps[1..gaps.len() - 1].iter().map(length));
    // The set-up may add to a step's computation, but nothing makes it much shorter.
    let unlike = |gap| match (length(gap) + 1) as f64 / (usual + 1) as f64 {
        ratio @ ..0.4 => 1e12 / ratio,
        ratio => ratio.max(1.0 / ratio),
    };
    let computes_first = unlike(before) <= unlike(after);
    let mut cuts: Vec<u64> =
        gaps.iter().map(|gap| if computes_first { gap.start } else { gap.end }).collect();
    let longest = usual.saturating_mul(2);
    if computes_first && length(before) > longest {
        cuts[0] = before.end - usual;
    } else if !computes_first && length(after) > longest {
        cuts[marks.len()] = after.start + usual;
    }
    cuts.windows(2).map(|pair| pair[0]..pair[1].max(pair[0])).collect()
}

/// The place of each step's first call, and the place after the loop.
fn first_calls(calls: &[Call], marks: &[usize]) -> Vec<usize> {
    let (first, last) = (marks[0], marks[marks.len() - 1]);
    let rounds = rounds_by_kind(calls, marks);
    let is_body =
        |call: &Call| rounds.get(&call.kind).is_some_and(|with| with.len() * 3 >= (marks.len() - 1) * 2);
    let is_extra = |call: &Call| rounds.contains_key(&call.kind) && !is_body(call);

    // The calls after the last mark and those before the first make one step together.
    let mut allowance = counts_per_round(calls, marks);
    let mut fits = |call: &&Call| {
        let left = allowance.get_mut(&call.kind).filter(|left| **left > 0 && is_body(call));
        left.map(|left| *left -= 1).is_some()
    };
    let mut end = last;
    for (place, call) in calls.iter().enumerate().skip(last) {
        if fits(&call) {
            end = place + 1;
        } else if !is_extra(call) {
            break;
        }
    }
    let end = end.max(last + 1);
    let body_start = first - calls[..first].iter().rev().take_while(&mut fits).count();
    let start = body_start - calls[..body_start].iter().rev().take_while(|call| is_extra(call)).count();

    // Extra work between two steps ends the earlier, unless the loop begins with it.
    let leading: FxHashSet<u32> = calls[start..body_start].iter().map(|call| call.kind).collect();
    let past_extras = |place: usize, limit: usize| {
        let trails = |call: &&Call| is_extra(call) && !leading.contains(&call.kind);
        place + calls[place..limit].iter().take_while(trails).count()
    };
    let closing = calls[end - 1].kind;
    let in_next_step = calls[start..first].iter().filter(|call| call.kind == closing).count();
    let inner = marks.windows(2).map(|ends| {
        let closes = (ends[0]..ends[1]).rev().filter(|&place| calls[place].kind == closing);
        past_extras(closes.take(in_next_step + 1).last().map_or(ends[1], |place| place + 1), ends[1])
    });
    let periodic = |call: &&Call| is_extra(call) && rounds[&call.kind].len() > 1;
    let after = end + calls[end..].iter().take_while(periodic).count();
    [start].into_iter().chain(inner).chain([past_extras(end, after)]).collect()
}

/// How many calls of each kind a round has, if it has any; no limit where that varies.
fn counts_per_round(calls: &[Call], marks: &[usize]) -> FxHashMap<u32, usize> {
    let mut most = FxHashMap::<u32, usize>::default();
    let mut counts = FxHashMap::<u32, usize>::default();
    for ends in marks.windows(2) {
        for call in &calls[ends[0]..ends[1]] {
            *counts.entry(call.kind).or_default() += 1;
        }
        for (kind, count) in counts.drain() {
            most.entry(kind)
                .and_modify(|most| *most = if *most == count { count } else { usize::MAX })
                .or_insert(count);
        }
    }
    most
}
