//! The timeline: every call where they fit, and otherwise shares of time in bins.
//!
//! A `Layout` gives its rows. A `Recorder` observes the analysis of waiting, and then reads the calls.

mod causes;
mod layout;
mod names;
mod recorder;
mod rows;

use serde::Serialize;
use trace_format::{Function, Nanos, WorldRank};

use crate::waits::{Pattern, Places, Wait};
pub(super) use layout::Layout;
use names::Names;
pub use names::{Detail, Kind, Place};
pub(super) use recorder::Recorder;
use recorder::{Arrow, Segment};
use rows::Row;

/// What the ranks do over time. Rows, waits and kinds name functions, places and kinds by their numbers.
#[derive(Serialize)]
pub struct Timeline {
    start: Nanos,
    end: Nanos,
    home: [Nanos; 2],
    /// 0 where the rows have single calls.
    bin_ns: Nanos,
    /// The step of the rows' idle threads, from the start of `home`.
    idle_step_ns: Nanos,
    rows: Vec<Row>,
    /// The functions, by number.
    #[serde(skip)]
    pub functions: Vec<Function>,
    /// The places, by number.
    #[serde(skip)]
    pub places: Vec<Place>,
    /// The kinds of call, by number.
    #[serde(skip)]
    pub kinds: Vec<Kind>,
    /// What a smaller part of the run would show in full.
    #[serde(skip)]
    pub omissions: Vec<Omission>,
    arrows: Vec<Arrow>,
    /// The longest first.
    waits: Vec<WaitMark>,
    critical_path: Vec<Segment>,
}

/// Something that a timeline has no room for.
#[derive(Clone, Copy)]
pub enum Omission {
    /// Single calls and messages: it sums over bins of this length, and rows of so many ranks.
    Calls(Nanos, usize),
    /// The shorter waits: it has so many, of so many.
    Waits(u64, u64),
    /// The later messages: it has so many, of so many.
    Messages(u64, u64),
    /// The arguments of some calls.
    Arguments,
}

#[derive(Serialize)]
struct WaitMark {
    row: u32,
    rank: WorldRank,
    start: Nanos,
    end: Nanos,
    time: Nanos,
    pattern: Pattern,
    function: u32,
    place: u32,
    partner: WorldRank,
    /// The rank to blame, its code as a place, and where that is in the timeline.
    cause: (WorldRank, u32, Option<Segment>),
}

impl Recorder<'_> {
    /// The timeline, unless the trace has no single calls.
    pub(super) fn finish(mut self) -> Option<Timeline> {
        let mut names = Names::default();
        let rows = self.rows(&mut names);
        if names.functions.values().is_empty() {
            return None;
        }
        let waits = self.take_waits();
        let waits = self.marks(&waits, &mut names);
        let arrows = self.take_arrows();
        let omissions = self.omissions(&names, waits.len() as u64, arrows.len() as u64);

        Some(Timeline {
            start: self.layout.span.start,
            end: self.layout.span.end,
            home: [self.layout.home.start, self.layout.home.end],
            bin_ns: self.layout.bins.map_or(Nanos(0), |(length, _)| length),
            idle_step_ns: self.layout.idle_step(),
            omissions,
            rows,
            functions: names.functions.values().to_vec(),
            places: names.places.values().to_vec(),
            kinds: names.kinds.values().to_vec(),
            critical_path: self.take_critical_path(),
            arrows,
            waits,
        })
    }

    fn omissions(&self, names: &Names, waits: u64, arrows: u64) -> Vec<Omission> {
        let all = [
            self.layout.bins.map(|(length, _)| Omission::Calls(length, self.layout.tracks[0].ranks.len())),
            (waits < self.wait_count).then_some(Omission::Waits(waits, self.wait_count)),
            (arrows < self.messages).then_some(Omission::Messages(arrows, self.messages)),
            (names.kinds.values().len() > names::MOST_KINDS).then_some(Omission::Arguments),
        ];
        all.into_iter().flatten().collect()
    }

    fn marks(&self, waits: &[Wait], names: &mut Names) -> Vec<WaitMark> {
        let (run, layout, code) = (self.run, self.layout, Places::new(self.run));
        let mark = |(wait, passage): (&Wait, Option<causes::Passage>)| {
            let (blamed, stretch) = wait.cause;
            let passage = passage.filter(|(_, span)| layout.touches(span));
            let segment =
                passage.and_then(|(thread, span)| Some((layout.row(blamed, thread)?, span.start, span.end)));
            Some(WaitMark {
                row: layout.row(wait.rank, wait.thread)?,
                rank: wait.rank,
                start: wait.span.start,
                end: wait.span.end,
                time: wait.time,
                pattern: wait.pattern,
                function: names.functions.number(wait.call.0),
                place: names.place(run, run.rank(wait.rank)?, wait.call.1),
                partner: wait.partner.0,
                cause: (blamed, names.places.number(Place::Code(code.code(blamed, stretch))), segment),
            })
        };
        waits.iter().zip(causes::locate(run, layout, waits)).filter_map(mark).collect()
    }
}
