//! How much of their time the threads idle, step by step.

use std::ops::Range;

use trace_format::{Nanos, Ticks};
use trace_load::Rank;

use crate::waits::timeline::Counted;

/// For each `step` of `span`, the share of the time of these ranks' threads in which they idle, if there are teams.
/// A slice of the tracer's sums is taken to be the same throughout.
pub fn idle_shares(ranks: &[&Rank], span: &Range<Nanos>, step: Nanos) -> Option<Vec<f64>> {
    ranks.iter().find(|rank| !rank.trace.team_work.is_empty())?;
    let count = (span.end - span.start).0.div_ceil(step.0) as usize;
    let bounds = |index: usize| span.start + step * index as u64..span.start + step * (index as u64 + 1);
    let place = |time: Nanos| (((time - span.start).0 / step.0) as usize).min(count - 1);
    let (mut idle, mut whole) = (vec![0.0; count], vec![0.0; count]);
    for rank in ranks {
        let since = rank.events_since().unwrap_or_default();
        let (counted, mut threads) = (Counted::new(rank, &(span.start.max(since)..span.end)), 1);
        for batch in rank.team_work() {
            threads = batch.most_threads.max(threads);
            for slice in batch.slices {
                // The thread that opens a region is busy outside it, so only its work within it can be less.
                let nanos = |time: Ticks| rank.timebase.duration(time).0 as f64;
                let gained = slice.work.iter().map(|work| nanos(work.1)).sum::<f64>()
                    - slice.opened.iter().map(|opened| nanos(opened.time)).sum::<f64>();
                let [start, end] = [slice.start, slice.end].map(|at| rank.timebase.time(at));
                for (index, idle) in idle.iter_mut().enumerate().take(place(end) + 1).skip(place(start)) {
                    let shared = bounds(index).start.max(start)..bounds(index).end.min(end);
                    *idle -= gained * counted.within(&shared).0 as f64 / (end - start).0.max(1) as f64;
                }
            }
        }
        for (index, (idle, whole)) in idle.iter_mut().zip(&mut whole).enumerate() {
            let time = counted.within(&bounds(index)).0 as f64;
            *idle += time * f64::from(threads - 1);
            *whole += time * f64::from(threads);
        }
    }
    Some(idle.iter().zip(whole).map(|(idle, whole)| (idle / whole.max(1.0)).clamp(0.0, 1.0)).collect())
}
