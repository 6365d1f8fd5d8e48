//! The timeline's rows, its span of time, and the parts of it that have single calls.

use std::collections::BTreeSet;
use std::ops::Range;

use trace_format::*;
use trace_load::{Filter, Rank, Run};

use super::census::{Census, reaches};
use super::focus::{Focus, Highlight};
use crate::iterations::Iterations;
use crate::waits::Wait;

const MOST_ROWS: usize = 4096;
/// A wider run has about so many rows of neighbouring ranks, and so many ranks with rows of their own.
const GROUPS: usize = 256;
const SINGLED_OUT: usize = 64;
const MOST_BINS: usize = 16_384;
const MOST_CELLS: usize = 262_144;
const MOST_IDLE_STEPS: usize = 2000;

/// One thread; or, in a wide run, some whole ranks.
pub struct Track<'a> {
    pub ranks: Vec<&'a Rank>,
    pub thread: Option<ThreadId>,
}

pub struct Layout<'a> {
    pub tracks: Vec<Track<'a>>,
    /// What the timeline covers.
    pub span: Range<Nanos>,
    /// What it shows at first, and has sums of: the run time, without start-up and shut-down.
    pub home: Range<Nanos>,
    /// The length of the shortest bins.
    pub bin: Nanos,
    /// When the tracks of single threads have single calls. Ascending and apart.
    pub windows: Vec<Range<Nanos>>,
    /// What the windows are for, unless there is one for all.
    pub highlights: Vec<Highlight>,
    /// By place in the run: the rank's first row, if it is shown.
    first_rows: Vec<Option<u32>>,
    run: &'a Run,
}

impl<'a> Layout<'a> {
    /// Every call of every thread, if there is `room` for so many calls.
    pub fn whole(run: &'a Run, filter: &Filter, census: &Census<'a>, room: u64) -> Option<Self> {
        let fits = census.calls() <= room && census.threads() <= MOST_ROWS;
        fits.then(|| Self::new(run, filter, census, |_| true))
    }

    /// Single calls around the `longest` waits, two of the `iterations`, and the end of a failed job.
    pub fn focused(
        run: &'a Run,
        filter: &Filter,
        census: &Census<'a>,
        room: u64,
        longest: &[Wait],
        iterations: &Iterations,
    ) -> Self {
        let notable = notable_ranks(census, longest);
        let is_narrow = census.threads() <= MOST_ROWS;
        let whole = Self::new(run, filter, census, |rank| is_narrow || notable.contains(&rank));
        let threads = whole.tracks.iter().filter(|track| track.thread.is_some()).count();
        let mut focus = Focus::new(census, threads.max(1), room);
        if focus.calls_in(&whole.span) <= room {
            return whole;
        }
        if !run.is_complete() {
            focus.keep_end(whole.span.end);
        }
        focus.keep_steps(iterations);
        focus.keep_waits(longest);
        let all = &whole.windows[0];
        let within = focus.windows.iter().map(|window| window.start.max(all.start)..window.end.min(all.end));
        let windows = within.filter(|window| !window.is_empty()).collect();
        Self { windows, highlights: focus.highlights, ..whole }
    }

    fn new(
        run: &'a Run,
        filter: &Filter,
        census: &Census<'a>,
        singled_out: impl Fn(WorldRank) -> bool,
    ) -> Self {
        let tracks = tracks(census, singled_out);
        let (ranks, window) = (Vec::from_iter(filter.kept_ranks(run)), filter.window());
        let within_window = |of_rank: fn(&Rank) -> Range<Nanos>| {
            let start = ranks.iter().map(|rank| of_rank(rank).start).min().unwrap_or_default();
            let end = ranks.iter().map(|rank| of_rank(rank).end).max().unwrap_or_default();
            Some(start.max(window.start)..end.min(window.end)).filter(|span| !span.is_empty())
        };
        let whole = within_window(life).unwrap_or(window.start..window.start + Nanos(1));
        let home = within_window(|rank| rank.run_time().start.max(life(rank).start)..rank.run_time().end)
            .unwrap_or(whole.clone());
        let span = whole.start.min(home.start)..whole.end.max(home.end);
        // Sums are no use where there are more of them than calls.
        let bins = (MOST_CELLS.min(census.calls() as usize) / tracks.len().max(1)).clamp(1, MOST_BINS);
        let mut first_rows = vec![None; run.ranks.len()];
        for (row, track) in tracks.iter().enumerate().rev() {
            let places = track.ranks.iter().filter_map(|rank| run.position(rank.id()));
            places.for_each(|place| first_rows[place] = Some(row as u32));
        }
        Self {
            bin: Nanos((home.end - home.start).0.div_ceil(bins as u64)),
            // A last call may begin at the very end.
            windows: vec![Range { start: window.start, end: (span.end + Nanos(1)).min(window.end) }],
            highlights: Vec::new(),
            tracks,
            span,
            home,
            first_rows,
            run,
        }
    }

    /// How many of the shortest bins there are.
    pub fn bins(&self) -> usize {
        (self.home.end - self.home.start).0.div_ceil(self.bin.0) as usize
    }

    /// The time over which the idling of OpenMP's threads is summed.
    pub fn idle_step(&self) -> Nanos {
        let steps = (MOST_CELLS / 2 / self.tracks.len().max(1)).clamp(1, MOST_IDLE_STEPS);
        Nanos((self.home.end - self.home.start).0.div_ceil(steps as u64))
    }

    /// The row that shows a thread, or else its rank.
    #[inline]
    pub fn row(&self, rank: WorldRank, thread: ThreadId) -> Option<u32> {
        let first = self.first_rows[self.run.position(rank)?]?;
        if thread == ThreadId(0) {
            return Some(first);
        }
        let key = |track: &Track<'_>| (track.ranks[0].id(), track.thread);
        Some(self.tracks.binary_search_by_key(&(rank, Some(thread)), key).map_or(first, |row| row as u32))
    }

    /// Whether a row has single calls at any time of an interval.
    #[inline]
    pub fn has_detail(&self, row: u32, span: &Range<Nanos>) -> bool {
        self.tracks[row as usize].thread.is_some() && reaches(&self.windows, span.start, span.end)
    }

    /// Spreads `time` evenly over an interval, and adds to each of the shortest `bins` its part.
    #[inline]
    pub fn spread(&self, span: &Range<Nanos>, time: Nanos, bins: &mut [u64]) {
        let [start, end] = [span.start, span.end].map(|at| (at.min(self.home.end) - self.home.start).0);
        let (bin, length) = (self.bin.0, (span.end - span.start).0);
        for index in start / bin..end.div_ceil(bin) {
            let part = end.min((index + 1) * bin) - start.max(index * bin);
            let share =
                if time.0 == length { part } else { (part as f64 * time.0 as f64 / length as f64) as u64 };
            bins[index as usize] += share;
        }
    }
}

/// A track for each thread of the ranks that are `singled_out`, and one for each few neighbours between them.
fn tracks<'a>(census: &Census<'a>, singled_out: impl Fn(WorldRank) -> bool) -> Vec<Track<'a>> {
    let (size, mut tracks) = (census.ranks.len().div_ceil(GROUPS), Vec::<Track<'a>>::new());
    for (rank, threads) in &census.ranks {
        let has_room = |last: &&mut Track<'a>| last.thread.is_none() && last.ranks.len() < size;
        if singled_out(rank.id()) {
            tracks.extend(threads.iter().map(|&thread| Track { ranks: vec![rank], thread: Some(thread) }));
        } else if let Some(group) = tracks.last_mut().filter(has_room) {
            group.ranks.push(rank);
        } else {
            tracks.push(Track { ranks: vec![rank], thread: None });
        }
    }
    tracks
}

/// Some ranks that stopped outside MPI, then those of the longest waits, and then the first.
fn notable_ranks(census: &Census<'_>, longest: &[Wait]) -> BTreeSet<WorldRank> {
    let ranks = || census.ranks.iter().map(|(rank, _)| rank);
    let stopped = ranks().filter(|rank| !rank.is_complete() && rank.open_calls().next().is_none());
    let stopped = stopped.map(|rank| rank.id()).take(SINGLED_OUT / 4);
    let waiting = longest.iter().flat_map(|wait| [wait.rank, wait.partner.0, wait.cause.0]);
    let (mut notable, mut rows) = (BTreeSet::new(), 0);
    for id in stopped.chain(waiting).chain(ranks().map(|rank| rank.id())) {
        let Ok(place) = census.ranks.binary_search_by_key(&id, |(rank, _)| rank.id()) else { continue };
        let threads = census.ranks[place].1.len();
        if notable.len() < SINGLED_OUT && rows + threads <= MOST_ROWS && notable.insert(id) {
            rows += threads;
        }
    }
    notable
}

/// From the first call that a rank's file still has to the last that is known of it.
pub fn life(rank: &Rank) -> Range<Nanos> {
    let header = &rank.trace.header;
    let opened = rank.timebase.time(header.clock.ticks(header.opened));
    rank.events_since().unwrap_or(opened)..rank.last_heard().max(rank.run_time().end)
}
