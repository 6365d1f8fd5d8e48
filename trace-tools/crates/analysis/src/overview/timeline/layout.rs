//! The timeline's rows and its span of time, and whether single calls fit.

use std::collections::BTreeSet;
use std::ops::Range;

use trace_format::codec::block;
use trace_format::*;
use trace_load::{Filter, Rank, RankFilter, Run};

/// With these, the page stays under 10 MB.
pub const MOST_CALLS: usize = 150_000;
const MOST_ROWS: usize = 4096;
const MOST_BINNED_ROWS: usize = 256;
const MOST_BINS: usize = 20_000;
const MOST_CELLS: usize = 250_000;
const MOST_IDLE_STEPS: usize = 2000;

/// One thread; or, where calls are summed, one or more whole ranks.
pub struct Track<'a> {
    pub ranks: Vec<&'a Rank>,
    pub thread: Option<ThreadId>,
}

pub struct Layout<'a> {
    pub tracks: Vec<Track<'a>>,
    /// What the timeline covers.
    pub span: Range<Nanos>,
    /// What it shows at first: the run time, without start-up and shut-down.
    pub home: Range<Nanos>,
    /// The length of a bin and their number, unless there are single calls.
    pub bins: Option<(Nanos, usize)>,
    /// By place in the run: the rank's first row, if it is shown.
    first_rows: Vec<Option<u32>>,
    run: &'a Run,
}

/// Visits the MPI calls that reach into `window`, thread by thread, while `visit` says so.
/// Those that never returned come last, with `false`.
pub fn visit_calls(
    rank: &Rank,
    window: &Range<Nanos>,
    mut visit: impl FnMut(&Event<'_>, bool) -> bool,
) -> bool {
    let reaches = |start: Nanos, end: Nanos| start < window.end && end >= window.start;
    let mut offer = |event: &Event<'_>, finished| {
        !(event.shape.function.is_mpi() && reaches(event.start, event.end)) || visit(event, finished)
    };
    let time = |ticks| rank.timebase.time(ticks);
    let blocks =
        rank.trace.blocks.iter().filter(|block| reaches(time(block.summary.start), time(block.summary.end)));
    for block in blocks.filter_map(|block| rank.read(block)) {
        let mut cursor = block::Cursor::default();
        while let Some(event) = block.next(&mut cursor, rank.timebase) {
            if !offer(&event, true) {
                return false;
            }
        }
    }
    rank.open_calls().all(|event| offer(&event, false))
}

/// Each thread with calls, unless they are too many to show singly.
fn single_tracks<'a>(run: &'a Run, filter: &Filter) -> Option<Vec<Track<'a>>> {
    let (mut tracks, mut calls) = (Vec::new(), 0);
    for rank in filter.kept_ranks(run) {
        let (kept, mut threads): (RankFilter<'_>, _) = (filter.on(run, rank), BTreeSet::from([ThreadId(0)]));
        let fits = visit_calls(rank, &filter.window(), |event, _| {
            if kept.keeps_shape(&event.shape) {
                threads.insert(event.thread);
                calls += 1;
            }
            calls <= MOST_CALLS
        });
        tracks.extend(threads.into_iter().map(|thread| Track { ranks: vec![rank], thread: Some(thread) }));
        if !fits || tracks.len() > MOST_ROWS {
            return None;
        }
    }
    Some(tracks)
}

impl<'a> Layout<'a> {
    pub fn new(run: &'a Run, filter: &Filter) -> Self {
        let (ranks, window) = (Vec::from_iter(filter.kept_ranks(run)), filter.window());
        let within_window = |of_rank: fn(&Rank) -> Range<Nanos>| {
            let start = ranks.iter().map(|rank| of_rank(rank).start).min().unwrap_or_default();
            let end = ranks.iter().map(|rank| of_rank(rank).end).max().unwrap_or_default();
            Some(start.max(window.start)..end.min(window.end)).filter(|span| !span.is_empty())
        };
        let whole = within_window(life).unwrap_or(window.start..window.start + Nanos(1));
        let home = within_window(|rank| rank.run_time().start.max(life(rank).start)..rank.run_time().end)
            .unwrap_or(whole.clone());
        let (tracks, span, bins) = match single_tracks(run, filter) {
            Some(tracks) => (tracks, whole.start.min(home.start)..whole.end.max(home.end), None),
            None => {
                let groups = ranks.chunks(ranks.len().div_ceil(MOST_BINNED_ROWS));
                let tracks =
                    Vec::from_iter(groups.map(|ranks| Track { ranks: ranks.to_vec(), thread: None }));
                let length = (home.end - home.start).0;
                let bin = length.div_ceil((MOST_CELLS / tracks.len()).min(MOST_BINS) as u64);
                (tracks, home.clone(), Some((Nanos(bin), length.div_ceil(bin) as usize)))
            }
        };
        let mut first_rows = vec![None; run.ranks.len()];
        for (row, track) in tracks.iter().enumerate().rev() {
            let places = track.ranks.iter().filter_map(|rank| run.position(rank.id()));
            places.for_each(|place| first_rows[place] = Some(row as u32));
        }
        Self { tracks, span, home, bins, first_rows, run }
    }

    /// The time over which the idling of OpenMP's threads is summed.
    pub fn idle_step(&self) -> Nanos {
        let steps = (MOST_CELLS / 2 / self.tracks.len().max(1)).min(MOST_IDLE_STEPS);
        Nanos((self.home.end - self.home.start).0.div_ceil(steps as u64))
    }

    /// The row that shows a thread, or else its rank.
    #[inline]
    pub fn row(&self, rank: WorldRank, thread: ThreadId) -> Option<u32> {
        let first = self.first_rows[self.run.position(rank)?]?;
        if self.bins.is_some() || thread == ThreadId(0) {
            return Some(first);
        }
        let key = |track: &Track<'_>| (track.ranks[0].id(), track.thread);
        Some(self.tracks.binary_search_by_key(&(rank, Some(thread)), key).map_or(first, |row| row as u32))
    }

    /// Whether any of an interval is covered.
    #[inline]
    pub fn touches(&self, span: &Range<Nanos>) -> bool {
        span.start < self.span.end && span.end >= self.span.start
    }

    /// Spreads `time` evenly over an interval, and gives each bin its part.
    #[inline]
    pub fn spread(&self, span: &Range<Nanos>, time: Nanos, mut add: impl FnMut(usize, f64)) {
        let Some((Nanos(bin), count)) = self.bins else { return };
        let [start, end] = [span.start, span.end].map(|at| (at.min(self.span.end) - self.span.start).0);
        let density = time.0 as f64 / (span.end - span.start).0.max(1) as f64;
        for index in (start / bin..end.div_ceil(bin)).take_while(|&index| index < count as u64) {
            add(index as usize, (end.min((index + 1) * bin) - start.max(index * bin)) as f64 * density);
        }
    }
}

/// From the first call that a rank's file still has to the last that is known of it.
pub fn life(rank: &Rank) -> Range<Nanos> {
    let header = &rank.trace.header;
    let opened = rank.timebase.time(header.clock.ticks(header.opened));
    rank.events_since().unwrap_or(opened)..rank.last_heard().max(rank.run_time().end)
}
