//! Keeps a bounded part of what the analysis of waiting comes across.

use std::cmp::Reverse;
use std::ops::Range;

use trace_format::*;
use trace_load::{Filter, Run};
use trace_replay::{Envelope, Side};

use super::layout::Layout;
use crate::totals::Merge;
use crate::waits::{Observer, Stamp, Wait};

pub const MOST_ARROWS: usize = 60_000;
const MOST_WAITS: usize = 15_000;
/// Where calls are summed, only long waits can be told apart.
const MOST_BINNED_WAITS: usize = 1000;
const MOST_SEGMENTS: usize = 20_000;

/// The sender's row and time, the receiver's row and time, the size and the tag.
pub type Arrow = (u32, Nanos, u32, Nanos, Bytes, Tag);
/// A row, and from when to when.
pub type Segment = (u32, Nanos, Nanos);

pub struct Recorder<'a> {
    pub(super) run: &'a Run,
    pub(super) filter: &'a Filter,
    pub(super) layout: &'a Layout<'a>,
    arrows: Vec<Arrow>,
    pub(super) messages: u64,
    /// The longest waits, and some more.
    waits: Vec<Wait>,
    /// No wait as short as this is among the longest.
    too_short: Nanos,
    pub(super) wait_count: u64,
    /// The waiting by row and bin.
    pub(super) waited: Vec<Vec<f64>>,
    segments: Vec<Segment>,
    /// The critical path's time by row and bin.
    critical: Vec<Vec<f64>>,
}

impl<'a> Recorder<'a> {
    pub fn new(run: &'a Run, filter: &'a Filter, layout: &'a Layout<'a>) -> Self {
        let cells = vec![vec![0.0; layout.bins.map_or(0, |(_, count)| count)]; layout.tracks.len()];
        let (arrows, messages, waits, too_short, wait_count, segments) = Default::default();
        let (waited, critical) = (cells.clone(), cells);
        Self {
            run,
            filter,
            layout,
            arrows,
            messages,
            waits,
            too_short,
            wait_count,
            waited,
            segments,
            critical,
        }
    }

    fn most_waits(&self) -> usize {
        if self.layout.bins.is_some() { MOST_BINNED_WAITS } else { MOST_WAITS }
    }

    fn keep_longest_waits(&mut self) {
        self.waits.sort_unstable_by_key(|wait| (Reverse(wait.time), wait.span.start, wait.rank));
        if let Some(first_dropped) = self.waits.get(self.most_waits()) {
            self.too_short = first_dropped.time;
            self.waits.truncate(self.most_waits());
        }
    }

    /// The longest waits, longest first.
    pub(super) fn take_waits(&mut self) -> Vec<Wait> {
        self.keep_longest_waits();
        std::mem::take(&mut self.waits)
    }

    /// The first messages, in the order of their arrival.
    pub(super) fn take_arrows(&mut self) -> Vec<Arrow> {
        self.arrows.sort_by_key(|&(from, sent, to, arrived, ..)| (arrived, to, sent, from));
        self.arrows.truncate(MOST_ARROWS);
        std::mem::take(&mut self.arrows)
    }

    fn keep_longest_segments(&mut self) {
        self.segments.sort_unstable_by_key(|&(_, start, end)| (Reverse(end - start), start));
        self.segments.truncate(MOST_SEGMENTS);
    }

    /// The critical path. In each bin, it is on the row that has most of it.
    pub(super) fn take_critical_path(&mut self) -> Vec<Segment> {
        let Some((length, count)) = self.layout.bins else {
            self.keep_longest_segments();
            return std::mem::take(&mut self.segments);
        };
        let mut path: Vec<Segment> = Vec::new();
        for bin in 0..count {
            let times = self.critical.iter().map(|row| row[bin]).zip(0..).filter(|(time, _)| *time > 0.0);
            let Some((_, row)) = times.max_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
            let start = self.layout.span.start + length * bin as u64;
            match path.last_mut() {
                Some(last) if (last.0, last.2) == (row, start) => last.2 = start + length,
                _ => path.push((row, start, start + length)),
            }
        }
        path
    }
}

impl Merge for Recorder<'_> {
    fn merge(mut self, other: Self) -> Self {
        self.arrows.extend(other.arrows);
        self.messages += other.messages;
        self.waits.extend(other.waits);
        self.wait_count += other.wait_count;
        self.segments.extend(other.segments);
        let own = self.waited.iter_mut().chain(&mut self.critical).flatten();
        own.zip(other.waited.iter().chain(&other.critical).flatten()).for_each(|(time, more)| *time += more);
        self
    }
}

impl Observer for Recorder<'_> {
    fn message(
        &mut self,
        envelope: &Envelope,
        send: &Side<Stamp>,
        receive: &Side<Stamp>,
        completion: &Event<'_>,
    ) {
        let layout = self.layout;
        if layout.bins.is_some()
            || !layout.touches(&(send.start..completion.end))
            || !self.filter.keeps_function(send.function)
                && !self.filter.keeps_function(completion.shape.function)
            || !self.filter.keeps_comm(&self.run.comms[envelope.comm])
        {
            return;
        }
        if let Some((from, to)) =
            layout.row(send.rank, send.thread).zip(layout.row(receive.rank, completion.thread))
        {
            self.messages += 1;
            if self.arrows.len() < MOST_ARROWS {
                self.arrows.push((from, send.start, to, completion.end, send.bytes, envelope.tag));
            }
        }
    }

    fn wait(&mut self, wait: &Wait) {
        let Some(row) = self.layout.row(wait.rank, wait.thread) else { return };
        let bins = &mut self.waited[row as usize];
        self.layout.spread(&wait.span, wait.time, |bin, time| bins[bin] += time);
        self.wait_count += 1;
        if wait.time > self.too_short {
            self.waits.push(wait.clone());
            if self.waits.len() >= 2 * self.most_waits() {
                self.keep_longest_waits();
            }
        }
    }

    fn critical(&mut self, rank: WorldRank, span: Range<Nanos>) {
        let Some(row) = self.layout.row(rank, ThreadId(0)).filter(|_| self.layout.touches(&span)) else {
            return;
        };
        if self.layout.bins.is_some() {
            let bins = &mut self.critical[row as usize];
            self.layout.spread(&span, span.end - span.start, |bin, time| bins[bin] += time);
        } else {
            self.segments.push((row, span.start, span.end));
            if self.segments.len() >= 2 * MOST_SEGMENTS {
                self.keep_longest_segments();
            }
        }
    }
}
