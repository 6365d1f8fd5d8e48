//! What happens within each iteration of one rank.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::sums::traffic::{Traffic, flows};
use trace_format::{Action, Bytes, Direction, Event, Function, Nanos, SiteId, ThreadId};
use trace_load::{Filter, Rank, Run};

use super::Split;
use crate::counters::Counts;
use crate::profile::is_start_or_end;
use crate::regions::{Timeline, path_at};
use crate::spans::part_within;
use crate::{samples, waits};

/// The figures of an iteration, or of one function or region within it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    /// Its length, without pauses of the recording.
    pub time_ns: Nanos,
    /// The part outside MPI and plain files.
    pub computation_ns: Nanos,
    /// The part inside MPI.
    pub mpi_ns: Nanos,
    /// The part of that in which a rank waits for another.
    pub waiting_ns: Nanos,
    /// The part in plain files, where those are recorded.
    pub plain_files_ns: Nanos,
    /// The MPI calls.
    pub calls: u64,
    /// The bytes that they send.
    pub bytes_sent: Bytes,
    /// The bytes that they receive.
    pub bytes_received: Bytes,
    /// What the counters count.
    #[serde(skip_serializing_if = "Counts::is_empty")]
    pub counters: Counts,
}

impl Figures {
    pub(super) fn add(&mut self, more: &Self) {
        self.time_ns += more.time_ns;
        self.computation_ns += more.computation_ns;
        self.mpi_ns += more.mpi_ns;
        self.waiting_ns += more.waiting_ns;
        self.plain_files_ns += more.plain_files_ns;
        self.calls = self.calls.saturating_add(more.calls);
        self.bytes_sent += more.bytes_sent;
        self.bytes_received += more.bytes_received;
        self.counters.add(&more.counters);
    }

    /// Turns the times from sums over ranks into means.
    pub(super) fn average(&mut self, ranks: u64) {
        for time in [&mut self.time_ns, &mut self.mpi_ns, &mut self.waiting_ns, &mut self.plain_files_ns] {
            time.0 /= ranks;
        }
        self.computation_ns = self.time_ns - self.mpi_ns - self.plain_files_ns;
    }
}

/// An iteration's figures in all, and by the names of its parts.
#[derive(Clone, Debug, Default)]
pub struct Parted {
    pub whole: Figures,
    pub parts: BTreeMap<String, Figures>,
}

impl Parted {
    pub fn add(&mut self, more: &Self) {
        self.whole.add(&more.whole);
        more.parts.iter().for_each(|(name, part)| self.part(name).add(part));
    }

    /// Changes the whole, and the part if there is one.
    pub fn change(&mut self, part: Option<&str>, change: impl Fn(&mut Figures)) {
        change(&mut self.whole);
        part.inspect(|part| change(self.part(part)));
    }

    fn part(&mut self, name: &str) -> &mut Figures {
        if !self.parts.contains_key(name) {
            self.parts.insert(name.into(), Figures::default());
        }
        self.parts.get_mut(name).expect("it was just put in")
    }
}

/// The iteration that a moment lies in.
pub fn index_at(times: &[Range<Nanos>], moment: Nanos) -> Option<usize> {
    let index = times.partition_point(|time| time.end <= moment);
    times.get(index).filter(|time| time.start <= moment).map(|_| index)
}

/// Shares `amount` out over the iterations, as `span` overlaps them.
pub fn share_out(
    times: &[Range<Nanos>],
    span: Range<Nanos>,
    amount: Nanos,
) -> impl Iterator<Item = (usize, Nanos)> {
    let first = times.partition_point(|time| time.end <= span.start);
    let overlapped = times.iter().enumerate().skip(first).take_while(move |(_, time)| time.start < span.end);
    overlapped.map(move |(index, time)| (index, part_within(time, &span, amount)))
}

/// Names the part that a call belongs to.
pub struct Namer<'a> {
    rank: &'a Rank,
    split: Option<Split>,
    regions: FxHashMap<SiteId, String>,
}

impl<'a> Namer<'a> {
    pub fn new(rank: &'a Rank, split: Option<Split>) -> Self {
        Self { rank, split, regions: FxHashMap::default() }
    }

    pub fn name(&mut self, function: Function, site: SiteId) -> Option<&str> {
        match self.split? {
            Split::Function => (function.is_mpi() || function.is_plain_file()).then(|| function.name()),
            Split::Region => Some(
                self.regions.entry(site).or_insert_with(|| path_at(self.rank, site).unwrap_or("none".into())),
            ),
        }
    }
}

/// Measures a rank's iterations. The times are those of `thread`, and the rest is of all threads.
pub fn measure(
    run: &Run,
    rank: &Rank,
    (thread, times): (ThreadId, &[Range<Nanos>]),
    filter: &Filter,
    split: Option<Split>,
) -> Vec<Parted> {
    let names = &rank.trace.definitions.counters;
    let mut sums = vec![Parted::default(); times.len()];
    for (sum, time) in sums.iter_mut().zip(times) {
        sum.whole.time_ns = time.end - time.start;
        for name in names.values() {
            sum.whole.counters.count(name, None);
        }
    }
    for pause in rank.pauses() {
        for (index, time) in share_out(times, pause.clone(), pause.end - pause.start) {
            sums[index].whole.time_ns = sums[index].whole.time_ns - time;
        }
    }
    let timeline = if split == Some(Split::Region) { Timeline::of(rank) } else { Timeline::default() };
    let (kept, mut namer) = (filter.on(run, rank), Namer::new(rank, split));
    let mut pieces = waits::timeline::Timeline::new(rank);
    rank.for_each_event(|event| {
        let shape = &event.shape;
        if event.thread == thread && shape.depth == 0 {
            pieces.enter(event);
            // The tracer writes its sums of accesses after them.
            if shape.function.is_plain_file()
                && kept.keeps_shape(shape)
                && let Some(index) = index_at(times, event.start - Nanos(1))
            {
                sums[index]
                    .change(namer.name(shape.function, shape.site), |sum| sum.plain_files_ns += event.time);
            }
            // The time between the polls of an idle loop is no computation, and goes to the call that ends it.
            let idle = pieces.leave(event).map(|piece| piece.span.start..event.start);
            if let Some(idle) = idle.filter(|idle| !idle.is_empty() && kept.keeps_shape(shape)) {
                let between =
                    Nanos(((idle.end - idle.start).0 as f64 * (1.0 - pieces.polled_share())) as u64);
                for (index, time) in share_out(times, idle, between) {
                    sums[index].change(namer.name(shape.function, shape.site), |sum| sum.mpi_ns += time);
                }
            }
        }
        for action in shape.actions.iter().rev() {
            let &Action::Counted { counter, before, inside } = action else { break };
            let (Some(name), moment) = (names.get(&counter), event.start - Nanos(1)) else { continue };
            if let Some(index) = index_at(times, moment) {
                let part = namer.name(Function::Region_begin, timeline.at(event.thread, moment));
                sums[index].change(part, |sum| sum.counters.count(name, Some(before)));
            }
            if let Some(index) = index_at(times, event.start).filter(|_| shape.function.is_mpi()) {
                sums[index].change(namer.name(shape.function, shape.site), |sum| {
                    sum.counters.count(name, Some(inside))
                });
            }
        }
        if shape.function.is_mpi() && !is_start_or_end(shape.function) && kept.keeps_shape(shape) {
            add_call(&mut sums, times, event, event.thread == thread, &mut namer);
        }
    });
    let span =
        times.first().zip(times.last()).map_or(Nanos(0)..Nanos(0), |(first, last)| first.start..last.end);
    match split {
        Some(Split::Region) => {
            for (stretch, site) in timeline.stretches(thread) {
                let name = namer.name(Function::Region_begin, site).unwrap_or_default();
                for (index, time) in share_out(times, stretch.clone(), stretch.end - stretch.start) {
                    sums[index].part(name).time_ns += time;
                }
            }
        }
        Some(Split::Function) => {
            for part in sums.iter_mut().flat_map(|sum| sum.parts.values_mut()) {
                part.time_ns = part.mpi_ns + part.plain_files_ns;
            }
            samples::for_each(run, rank, span, |sample| {
                let index = index_at(times, sample.at).filter(|_| sample.thread == thread);
                index.inspect(|&index| sums[index].part(sample.function()).time_ns += sample.weight);
            });
        }
        None => {}
    }
    for sum in &mut sums {
        sum.whole.computation_ns = sum.whole.time_ns - sum.whole.mpi_ns - sum.whole.plain_files_ns;
    }
    sums
}

fn add_call(
    sums: &mut [Parted],
    times: &[Range<Nanos>],
    event: &Event<'_>,
    is_timed: bool,
    namer: &mut Namer<'_>,
) {
    let part = namer.name(event.shape.function, event.shape.site);
    if is_timed && event.shape.depth == 0 {
        for (index, time) in share_out(times, event.start..event.end, event.time) {
            sums[index].change(part, |sum| sum.mpi_ns += time);
        }
    }
    let Some(sum) = index_at(times, event.start).map(|index| &mut sums[index]) else { return };
    sum.change(part, |sum| sum.calls = sum.calls.saturating_add(event.calls));
    flows(&event.shape, |flow| {
        let bytes = flow.bytes * flow.peers.count.max(1).into();
        sum.change(namer.name(flow.function, flow.site), |sum| match (flow.traffic, flow.direction) {
            (Traffic::File, _) => {}
            (_, Direction::Out) if flow.undone => sum.bytes_sent = sum.bytes_sent - bytes,
            (_, Direction::Out) => sum.bytes_sent += bytes,
            (_, Direction::In) => sum.bytes_received += bytes,
        });
    });
}
