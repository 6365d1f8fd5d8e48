//! The slices and counters of one rank.

use std::io::Write;

use rustc_hash::FxHashMap;
use trace_analysis::moved::Moved;
use trace_format::*;
use trace_load::{Filter, Rank, Run};

use super::packets::{Packets, Text, Track};
use super::proto::*;
use crate::idle;
use crate::nesting::Edge;
use crate::sites::PerSite;

/// What a slice has besides its event.
#[derive(Default)]
pub struct Extra {
    /// The flows of the messages that it sends.
    pub sent: Vec<u64>,
    /// The flows of the messages that it completes.
    pub received: Vec<u64>,
    pub unfinished: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counter {
    Sent,
    Received,
    Read,
    Written,
    Hardware(ThreadId, CounterId),
}

pub struct Slices<'a> {
    run: &'a Run,
    rank: &'a Rank,
    track: Track,
    threads: FxHashMap<ThreadId, Track>,
    /// Each counter's track, its total and the time of that.
    counters: FxHashMap<Counter, (Track, i64, Nanos)>,
    sites: PerSite<'a, u64>,
}

impl<'a> Slices<'a> {
    pub fn new(run: &'a Run, rank: &'a Rank, out: &mut Packets<impl Write>) -> Self {
        let track = out.rank_track(rank.id(), &run.hosts[rank.host]);
        let (threads, counters) = Default::default();
        Self { run, rank, track, threads, counters, sites: PerSite::new(run, rank) }
    }

    fn thread(&mut self, out: &mut Packets<impl Write>, thread: ThreadId) -> Track {
        *self.threads.entry(thread).or_insert_with(|| out.thread_track(self.track, thread))
    }

    pub fn write(
        &mut self,
        out: &mut Packets<impl Write>,
        thread: ThreadId,
        at: Nanos,
        edge: Edge<'_, Extra>,
    ) {
        let track = self.thread(out, thread);
        let [begin, end] =
            [SLICE_BEGIN, SLICE_END].map(|r#type| TrackEvent { r#type, ..TrackEvent::default() });
        let event = match edge {
            Edge::Open(id) => {
                let name = self.rank.trace.definitions.regions[&id].to_string();
                TrackEvent { name_iid: out.text(Text::Name, &name), ..begin }
            }
            Edge::Close(_) => end,
            Edge::Enter(event, extra) => TrackEvent {
                name_iid: out.text(Text::Name, event.shape.function.name()),
                source_location_iid: *self.sites.get(event.shape.site, |location| out.location(location)),
                debug_annotations: self.arguments(out, event, extra),
                flow_ids: extra.sent.clone(),
                ..begin
            },
            // Perfetto follows a flow in the order of time, and a receive may begin before its send.
            Edge::Leave(_, extra) => TrackEvent { terminating_flow_ids: extra.received.clone(), ..end },
        };
        out.event(at, track, event);
    }

    fn arguments(
        &self,
        out: &mut Packets<impl Write>,
        event: &Event<'_>,
        extra: &Extra,
    ) -> Vec<DebugAnnotation> {
        let [to, from, root, tag] = trace_analysis::partners::of(self.rank, &event.shape);
        let (moved, is_fold) = (Moved::in_all(event), event.shape.failed_poll);
        let is_plain_file = event.shape.function.is_plain_file();
        let some = |bytes| (bytes != 0).then_some(bytes);
        let numbers = [
            ("to_rank", to),
            ("from_rank", from),
            ("root", root),
            ("tag", tag),
            ("bytes_sent", some(moved.sent)),
            ("bytes_received", some(moved.received)),
            ("bytes_read", some(moved.read)),
            ("bytes_written", some(moved.written)),
            ("calls", (is_fold || is_plain_file).then_some(event.calls as i64)),
            ("time_ns", is_plain_file.then_some(event.time.0 as i64)),
            ("span_ns", is_fold.then_some((event.end - event.start).0 as i64)),
            ("unfinished", extra.unfinished.then_some(1)),
        ];
        let known = numbers.into_iter().filter(|(_, value)| value.is_some());
        let mut arguments = Vec::from_iter(known.map(|(key, int_value)| DebugAnnotation {
            name_iid: out.text(Text::Key, key),
            int_value,
            string_value_iid: 0,
        }));
        let comm =
            event.shape.comm().and_then(|comm| self.rank.comm(comm)).map(|comm| &*self.run.comms[comm].name);
        let data_file = is_plain_file.then(|| self.rank.data_file(event.shape.site)).flatten();
        for (key, text) in [("comm", comm), ("data_file", data_file)] {
            arguments.extend(text.map(|text| DebugAnnotation {
                name_iid: out.text(Text::Key, key),
                int_value: None,
                string_value_iid: out.text(Text::Value, text),
            }));
        }
        arguments
    }

    /// Adds what an event moved and counted to the running totals.
    pub fn count(&mut self, out: &mut Packets<impl Write>, event: &Event<'_>) {
        let Moved { sent, received, read, written } = Moved::in_all(event);
        for (counter, bytes) in [
            (Counter::Sent, sent),
            (Counter::Received, received),
            (Counter::Read, read),
            (Counter::Written, written),
        ] {
            self.add(out, counter, event.end, bytes);
        }
        for action in event.shape.actions {
            if let Action::Counted { counter, before, inside } = *action {
                let counter = Counter::Hardware(event.thread, counter);
                self.add(out, counter, event.start, before as i64);
                // A region's end repeats what was counted within it.
                if event.shape.function != Function::Region_end {
                    self.add(out, counter, event.end, inside as i64);
                }
            }
        }
    }

    /// Draws the share of the rank's threads that idle, if it has OpenMP's teams.
    pub fn draw_idling(&self, out: &mut Packets<impl Write>, filter: &Filter) {
        let mut track = None;
        for (at, share) in idle::curve(self.rank, filter) {
            let track = *track.get_or_insert_with(|| {
                out.counter_track(self.track, &format!("{} (%)", idle::NAME), UNIT_COUNT)
            });
            out.event(
                at,
                track,
                TrackEvent { r#type: COUNTER, counter_value: Some(share as i64), ..TrackEvent::default() },
            );
        }
    }

    fn add(&mut self, out: &mut Packets<impl Write>, counter: Counter, at: Nanos, more: i64) {
        if more == 0 {
            return;
        }
        let (track, total, last) = self.counters.entry(counter).or_insert_with(|| {
            let (name, unit) = match counter {
                Counter::Sent => ("bytes sent".into(), UNIT_SIZE_BYTES),
                Counter::Received => ("bytes received".into(), UNIT_SIZE_BYTES),
                Counter::Read => ("bytes read".into(), UNIT_SIZE_BYTES),
                Counter::Written => ("bytes written".into(), UNIT_SIZE_BYTES),
                Counter::Hardware(thread, id) => {
                    let name =
                        self.rank.trace.definitions.counters.get(&id).map_or("counter", String::as_str);
                    (format!("{name}, thread {thread}"), UNIT_COUNT)
                }
            };
            (out.counter_track(self.track, &name, unit), 0, at)
        });
        (*total, *last) = (total.saturating_add(more), at.max(*last));
        out.event(
            *last,
            *track,
            TrackEvent { r#type: COUNTER, counter_value: Some(*total), ..TrackEvent::default() },
        );
    }
}
