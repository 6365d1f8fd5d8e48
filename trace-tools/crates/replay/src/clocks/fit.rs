//! Finds a line for each clock under which no effect comes before its cause.
//!
//! The clocks are set one by one against those already set. That is exact for two, and close for
//! more. What it leaves violated is then mended over all the clocks together.

use std::collections::BinaryHeap;

use super::bounds::Bounds;
use super::line::Line;

/// The greatest drift that is tried, which is more than that of any quartz.
const MAX_DRIFT: f64 = 1e-3;
/// A clock that has to move goes this far past the least that it must, if there is room: about a latency.
const MARGIN: f64 = 5_000.0;
/// Keeps an effect after its cause when both are rounded to nanoseconds.
const ROUNDING: f64 = 4.0;
/// How many orders may be looked at in all, which takes a few seconds.
const EFFORT: usize = 400_000_000;

/// By how much the worst effect precedes its cause, or 0.
pub(super) fn violation(bounds: &Bounds, lines: &[Line]) -> f64 {
    bounds
        .iter()
        .map(|(from, cause, to, effect)| lines[from].apply(cause) - lines[to].apply(effect))
        .fold(0.0, f64::max)
}

/// The line of each of `count` clocks. That of `reference` changes nothing.
pub(super) fn lines(bounds: &Bounds, count: usize, reference: usize) -> Vec<Line> {
    let mut lines = one_by_one(bounds, count, reference);
    let orders: Vec<_> = bounds.iter().collect();
    let mut best = (violation(bounds, &lines), lines.clone());
    let sweeps = (count + 1).min(200);
    for _ in 0..(EFFORT / (2 * sweeps * orders.len()).max(1)).clamp(1, 2_000) {
        if best.0 <= 0.0 {
            break;
        }
        let mut raised = lines.clone();
        if (0..sweeps).any(|_| !raise(&orders, &mut raised)) {
            lines = raised;
        } else {
            (0..sweeps).for_each(|_| relax(&orders, &mut lines));
        }
        let now = violation(bounds, &lines);
        if now < best.0 {
            best = (now, lines.clone());
        }
    }
    let base = best.1[reference];
    let relative = |line: &Line| Line {
        offset: (line.offset - base.offset) / (1.0 + base.drift),
        drift: (line.drift - base.drift) / (1.0 + base.drift),
    };
    best.1.iter().map(relative).collect()
}

/// What a clock's correction must be at least, and at most, at some of its times.
#[derive(Clone, Default)]
struct Corridor {
    floor: Vec<(f64, f64)>,
    ceiling: Vec<(f64, f64)>,
}

fn one_by_one(bounds: &Bounds, count: usize, reference: usize) -> Vec<Line> {
    let mut links = vec![Vec::new(); count];
    for (&(from, to), orders) in &bounds.0 {
        links[from].push((to, true, orders));
        links[to].push((from, false, orders));
    }
    let (mut lines, mut corridors) = (vec![None; count], vec![Corridor::default(); count]);
    // Clocks with bounds on both sides are set first. Among equals, the clock that was reached first is.
    let (mut next, mut age) = (BinaryHeap::new(), 0i64);
    for seed in std::iter::once(reference).chain(0..count) {
        next.push((false, 0, seed));
        while let Some((_, _, clock)) = next.pop() {
            if lines[clock].is_some() {
                continue;
            }
            let line = *lines[clock].insert(std::mem::take(&mut corridors[clock]).line());
            for &(other, causes, orders) in links[clock].iter().filter(|link| lines[link.0].is_none()) {
                let Corridor { floor, ceiling } = &mut corridors[other];
                for (cause, effect) in orders.iter().map(|(cause, effect)| (cause.0 as f64, effect.0 as f64))
                {
                    if causes {
                        floor.push((effect, line.apply(cause) - effect));
                    } else {
                        ceiling.push((cause, line.apply(effect) - cause));
                    }
                }
                age -= 1;
                next.push((!floor.is_empty() && !ceiling.is_empty(), age, other));
            }
        }
    }
    lines.into_iter().map(Option::unwrap_or_default).collect()
}

impl Corridor {
    /// The least and greatest offset that go with a drift.
    fn offsets(&self, drift: f64) -> (f64, f64) {
        let offset = |&(time, correction): &(f64, f64)| correction - drift * time;
        let least = self.floor.iter().map(offset).fold(f64::NEG_INFINITY, f64::max);
        (least, self.ceiling.iter().map(offset).fold(f64::INFINITY, f64::min))
    }

    /// The line through the corridor that is nearest to no correction.
    fn line(&self) -> Line {
        let room = |drift| {
            let (least, most) = self.offsets(drift);
            (most - least).min(2.0 * MARGIN)
        };
        let mut drift = 0.0;
        if room(0.0) < 0.0 {
            // The room is concave in the drift. Where two drifts leave the same room, the search keeps the smaller.
            let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
            for _ in 0..80 {
                let (a, b) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
                if (room(a), -a.abs()) < (room(b), -b.abs()) { low = a } else { high = b }
            }
            drift = (low + high) / 2.0;
        }
        let (least, most) = self.offsets(drift);
        if drift == 0.0 && (least..=most).contains(&0.0) {
            return Line::default();
        }
        let margin = room(drift) / 2.0;
        Line { offset: 0f64.max(least + margin).min(most - margin), drift }
    }
}

type Orders = [(usize, f64, usize, f64)];

/// Puts clocks forward until their effects follow their causes, as in Bellman and Ford's method.
/// It comes to rest if the drifts are good enough. Gives whether anything moved.
fn raise(orders: &Orders, lines: &mut [Line]) -> bool {
    let mut moved = false;
    for &(from, cause, to, effect) in orders {
        let early = lines[from].apply(cause) - lines[to].apply(effect);
        if early > 0.0 {
            (lines[to].offset, moved) = (lines[to].offset + early + ROUNDING, true);
        }
    }
    moved
}

/// Moves and turns both clocks of each violated order a little more than mends it. Such relaxation
/// approaches a solution of linear inequalities wherever they have one.
fn relax(orders: &Orders, lines: &mut [Line]) {
    let (first, last) =
        orders.iter().fold((f64::INFINITY, 0.0), |(a, b), order| (order.1.min(a), order.1.max(b)));
    let (middle, half) = ((first + last) / 2.0, ((last - first) / 2.0).max(1e6));
    for &(from, cause, to, effect) in orders {
        let early = lines[from].apply(cause) - lines[to].apply(effect);
        if early > 0.0 {
            let lever = (cause - middle) / half;
            let step = 1.7 * (early + ROUNDING) / (2.0 * (1.0 + lever * lever));
            for (clock, step, time) in [(to, step, effect), (from, -step, cause)] {
                let turn = step * lever / half;
                lines[clock].drift += turn;
                lines[clock].offset += step - turn * (middle + time - cause);
            }
        }
    }
}
