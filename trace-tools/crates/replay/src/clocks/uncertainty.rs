//! How far each clock could move against the reference before some effect came before its cause.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace_format::Nanos;

use super::bounds::Bounds;
use super::line::Line;

/// For each clock, the greater of its two leeways; none if one is unlimited.
pub(super) fn of(bounds: &Bounds, lines: &[Line], reference: usize) -> Vec<Option<Nanos>> {
    let (mut forwards, mut backwards) = (vec![Vec::new(); lines.len()], vec![Vec::new(); lines.len()]);
    for (from, cause, to, effect) in bounds.iter() {
        let slack = Nanos((lines[to].apply(effect) - lines[from].apply(cause)).round() as u64);
        forwards[from].push((to, slack));
        backwards[to].push((from, slack));
    }
    let (earlier, later) = (leeways(&forwards, reference), leeways(&backwards, reference));
    earlier.into_iter().zip(later).map(|(earlier, later)| Some(earlier?.max(later?))).collect()
}

/// Slack adds up along a chain of clocks, so a leeway is a shortest path.
fn leeways(slacks: &[Vec<(usize, Nanos)>], reference: usize) -> Vec<Option<Nanos>> {
    let mut leeways = vec![None; slacks.len()];
    let mut next = BinaryHeap::from([Reverse((Nanos(0), reference))]);
    while let Some(Reverse((leeway, clock))) = next.pop() {
        if leeways[clock].is_none() {
            leeways[clock] = Some(leeway);
            next.extend(slacks[clock].iter().map(|&(other, slack)| Reverse((leeway + slack, other))));
        }
    }
    leeways
}
