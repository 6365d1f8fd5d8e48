//! The contents of the timeline's rows: single calls, or shares of time.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::*;

use super::layout::{Track, life, visit_calls};
use super::names::Names;
use super::recorder::Recorder;
use crate::threads::idle_shares;

#[derive(Serialize)]
pub struct Row {
    first: WorldRank,
    last: WorldRank,
    /// Absent unless the rank has several rows.
    thread: Option<ThreadId>,
    /// Absent if the ranks are on several.
    host: Option<String>,
    start: Nanos,
    end: Nanos,
    calls: Option<Calls>,
    bins: Option<Bins>,
    /// In a rank's first row, the thousandths of its threads' time in which they idle, if there are teams.
    idle: Option<Vec<u16>>,
}

/// A call's thread, start, depth, end and kind, and a fold's polls and time.
type SortedCall = (ThreadId, Nanos, u8, Nanos, u32, Option<(u64, Nanos)>);

/// Calls in the order of their starts.
#[derive(Default, Serialize)]
struct Calls {
    /// From one start to the next.
    steps: Vec<Nanos>,
    lengths: Vec<Nanos>,
    kinds: Vec<u32>,
    /// For folds, by index: the polls, and the time inside them.
    folds: BTreeMap<usize, (u64, Nanos)>,
}

#[derive(Serialize)]
struct Bins {
    /// The function with the most time.
    functions: Vec<u32>,
    /// Shares in thousandths.
    mpi: Vec<u16>,
    waiting: Vec<u16>,
}

impl Recorder<'_> {
    pub(super) fn rows(&self, names: &mut Names) -> Vec<Row> {
        let tracks = &self.layout.tracks;
        if self.layout.bins.is_some() {
            let sums: Vec<_> = tracks.par_iter().map(|track| self.sum(track)).collect();
            let each = tracks.iter().zip(sums).zip(&self.waited);
            let row = |((track, sums), waited): ((_, _), &Vec<f64>)| Row {
                bins: Some(self.bins(track, sums, waited, names)),
                ..self.row(track)
            };
            return each.map(row).collect();
        }
        let mut rows = Vec::new();
        for threads in tracks.chunk_by(|a, b| a.ranks[0].id() == b.ranks[0].id()) {
            let mut calls = self.calls(&threads[0], names);
            rows.extend(threads.iter().map(|track| Row {
                thread: track.thread.filter(|_| threads.len() > 1),
                calls: Some(calls.remove(&track.thread).unwrap_or_default()),
                ..self.row(track)
            }));
        }
        rows
    }

    fn row(&self, Track { ranks, thread }: &Track<'_>) -> Row {
        let idle = || idle_shares(ranks, &self.layout.home, self.layout.idle_step());
        let idle = thread.is_none_or(|thread| thread == ThreadId(0)).then(idle).flatten();
        let (first, last) = (ranks[0], ranks[ranks.len() - 1]);
        Row {
            first: first.id(),
            last: last.id(),
            thread: None,
            host: ranks
                .iter()
                .all(|rank| rank.host == first.host)
                .then(|| self.run.hosts[first.host].clone()),
            start: ranks.iter().map(|rank| life(rank).start).min().unwrap_or_default(),
            end: ranks.iter().map(|rank| life(rank).end).max().unwrap_or_default(),
            calls: None,
            bins: None,
            idle: idle.map(|shares| shares.iter().map(|share| (share * 1000.0).round() as u16).collect()),
        }
    }

    /// The calls of a track's rank, by thread.
    fn calls(&self, track: &Track<'_>, names: &mut Names) -> BTreeMap<Option<ThreadId>, Calls> {
        let (run, rank) = (self.run, track.ranks[0]);
        let (kept, mut places, mut all) = (self.filter.on(run, rank), FxHashMap::default(), Vec::new());
        visit_calls(rank, &self.filter.window(), |event @ Event { shape, .. }, finished| {
            if kept.keeps_shape(shape) {
                let place = *places.entry(shape.site).or_insert_with(|| names.place(run, rank, shape.site));
                let kind = names.kind(run, rank, shape, place, finished);
                let fold = shape.failed_poll.then_some((event.calls, event.time));
                all.push((event.thread, event.start, shape.depth, event.end, kind, fold));
            }
            true
        });
        all.sort_unstable();
        let thread = |events: &[SortedCall]| {
            let (mut calls, mut previous) = (Calls::default(), Nanos(0));
            for (index, &(_, start, _, end, kind, fold)) in events.iter().enumerate() {
                calls.steps.push(start - std::mem::replace(&mut previous, start));
                calls.lengths.push(end - start);
                calls.kinds.push(kind);
                calls.folds.extend(fold.map(|fold| (index, fold)));
            }
            (Some(events[0].0), calls)
        };
        all.chunk_by(|a, b| a.0 == b.0).map(thread).collect()
    }

    /// For each bin, the time in MPI and the function that has most of it.
    fn sum(&self, track: &Track<'_>) -> Vec<(f64, Function)> {
        let count = self.layout.bins.map_or(0, |(_, count)| count);
        let mut times = FxHashMap::<Function, Vec<f64>>::default();
        for rank in &track.ranks {
            let kept = self.filter.on(self.run, rank);
            visit_calls(rank, &self.layout.span, |event, _| {
                if event.shape.depth == 0 && kept.keeps_shape(&event.shape) {
                    let bins = times.entry(event.shape.function).or_insert_with(|| vec![0.0; count]);
                    self.layout.spread(&(event.start..event.end), event.time, |bin, time| bins[bin] += time);
                }
                true
            });
        }
        let bin = |bin: usize| {
            let longest = times.iter().max_by(|a, b| a.1[bin].total_cmp(&b.1[bin]));
            (
                times.values().map(|bins| bins[bin]).sum(),
                longest.map_or(Function::Init, |(function, _)| *function),
            )
        };
        (0..count).map(bin).collect()
    }

    fn bins(&self, track: &Track<'_>, sums: Vec<(f64, Function)>, waited: &[f64], names: &mut Names) -> Bins {
        let whole = self.layout.bins.map_or(1, |(length, _)| length.0) as f64 * track.ranks.len() as f64;
        // Whatever is not nothing stays visible.
        let share = |time: f64| {
            if time > 0.0 { (time / whole * 1000.0).round().clamp(1.0, 1000.0) as u16 } else { 0 }
        };
        Bins {
            functions: sums
                .iter()
                .map(|&(time, most)| if time > 0.0 { names.functions.number(most) } else { 0 })
                .collect(),
            mpi: sums.iter().map(|&(time, _)| share(time)).collect(),
            waiting: waited.iter().copied().map(share).collect(),
        }
    }
}
