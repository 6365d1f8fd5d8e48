//! The records of one thread that go around and between its calls: regions, counters, samples and idle threads.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use trace_analysis::samples;
use trace_format::*;
use trace_load::symbols::Location;
use trace_load::{Filter, Rank, Run};

use super::call;
use super::codes::{Attribute, TYPE_DOUBLE, TYPE_UINT64};
use super::contexts::{Context, unwind_distance};
use super::definitions::Metric;
use super::library::Handle;
use super::records::{Records, record};

/// What a thread has besides its events.
pub enum Aside {
    /// Its stack, outermost first, and the time that it stands for.
    Sample(Rc<[Location]>, Nanos),
    /// The share of the rank's threads that idle from now on, in percent.
    Idle(f64),
}

/// Those of each of a rank's threads, in the order of time.
pub fn asides(run: &Run, rank: &Rank, filter: &Filter) -> BTreeMap<ThreadId, VecDeque<(Nanos, Aside)>> {
    let mut threads = BTreeMap::<_, VecDeque<_>>::new();
    let lines = |stack: &samples::Stack<'_>| Rc::<[Location]>::from(stack.lines());
    samples::for_each_kept(run, rank, filter, false, lines, |sample, _, lines| {
        threads
            .entry(sample.thread)
            .or_default()
            .push_back((sample.at, Aside::Sample(lines.clone(), sample.weight)));
    });
    let first = threads.entry(ThreadId(0)).or_default();
    first.extend(crate::idle::curve(rank, filter).into_iter().map(|(at, share)| (at, Aside::Idle(share))));
    first.make_contiguous().sort_by_key(|(at, _)| *at);
    threads
}

/// Where the writing of one thread stands.
pub struct Track {
    pub writer: Handle,
    /// The time of its last record.
    now: Nanos,
    asides: VecDeque<(Nanos, Aside)>,
    /// The running total of each counter.
    totals: BTreeMap<CounterId, u64>,
    /// In an archive with samples: the contexts that it has entered, and that of its last record.
    entered: Vec<u32>,
    context: Option<u32>,
    /// How many calls it is in.
    pub calls: u32,
}

impl Track {
    pub fn new(writer: Handle, asides: VecDeque<(Nanos, Aside)>) -> Self {
        let (now, totals, entered) = Default::default();
        Self { writer, now, asides, totals, entered, context: None, calls: 0 }
    }

    /// Adds the chosen part of an event's readings to the totals.
    pub fn count(&mut self, event: &Event<'_>, part: impl Fn(u64, u64) -> u64) {
        for action in event.shape.actions.iter().rev() {
            let &Action::Counted { counter, before, inside } = action else { break };
            let total = self.totals.entry(counter).or_default();
            *total = total.saturating_add(part(before, inside));
        }
    }
}

impl Records<'_> {
    /// Writes a thread's asides up to a moment, and makes that the time of the next records.
    pub fn advance(&mut self, track: &mut Track, to: Nanos) {
        self.writer = track.writer;
        // A fold of polls is drawn shorter than its span, and the samples within that span follow it.
        let is_due = |(at, aside): &mut (Nanos, Aside)| {
            *at <= to && (track.calls == 0 || matches!(aside, Aside::Idle(_)))
        };
        while let Some((at, aside)) = track.asides.pop_front_if(is_due) {
            track.now = track.now.max(at);
            self.now = track.now;
            match aside {
                Aside::Sample(lines, weight) => {
                    let Some(context) = self.registry.context(track.entered.last().copied(), lines.iter())
                    else {
                        continue;
                    };
                    let distance =
                        unwind_distance(&self.registry.contexts, track.context.replace(context), context);
                    self.registry.sampled = (self.registry.sampled.0 + 1, self.registry.sampled.1 + weight);
                    self.add_attribute(Attribute::Time, weight.0);
                    record!(self, EvtWriter_CallingContextSample(context, distance, 0));
                }
                Aside::Idle(share) => self.write_metric(Metric::Idle, TYPE_DOUBLE, share.to_bits()),
            }
        }
        self.registry.end = self.registry.end.max(track.now);
        track.now = track.now.max(to);
        self.now = track.now;
    }

    fn write_metric(&mut self, metric: Metric, kind: u8, value: u64) {
        let id = self.registry.metrics.number(metric);
        record!(self, EvtWriter_Metric(id, 1, &raw const kind, &raw const value));
    }

    /// Readings go right before the record that enters or leaves a region.
    pub fn write_counters(&mut self, track: &Track) {
        for (counter, &total) in &track.totals {
            let name = self.rank.trace.definitions.counters.get(counter).map_or("counter", String::as_str);
            self.write_metric(Metric::Counter(name.into()), TYPE_UINT64, total);
        }
    }

    /// Enters a region from a site. OTF2 lets an archive with samples enter only calling contexts, so there the
    /// site's path is part of the record. In any other it is an attribute.
    pub fn enter(&mut self, track: &mut Track, region: u32, site: SiteId) {
        let around = track.entered.last().copied();
        let callers = *self.callers.entry((around, site)).or_insert_with(|| {
            let frames = &self.run.path(self.rank, site).frames;
            self.registry.context(around, frames.iter().rev().map(|frame| &**frame))
        });
        if self.has_samples {
            let context = self.registry.contexts.number(Context { region, source: None, parent: callers });
            let distance = unwind_distance(&self.registry.contexts, track.context.replace(context), context);
            track.entered.push(context);
            record!(self, EvtWriter_CallingContextEnter(context, distance.max(2)));
        } else {
            if let Some(callers) = callers {
                let (archive, path) = (self.archive, Attribute::Path as u32);
                call!(archive, AttributeList_AddCallingContextRef(archive.attributes, path, callers));
            }
            record!(self, EvtWriter_Enter(region));
        }
    }

    pub fn leave(&mut self, track: &mut Track, region: u32) {
        match track.entered.pop() {
            Some(context) => {
                track.context = self.registry.contexts.values()[context as usize].parent;
                record!(self, EvtWriter_CallingContextLeave(context));
            }
            None => record!(self, EvtWriter_Leave(region)),
        }
    }
}
