//! The timeline: every call where they fit, and otherwise shares of time in bins.
//!
//! A [`Layout`] gives its rows. A [`Recorder`] observes the analysis of waiting, and then reads the calls.

mod causes;
mod layout;
mod names;
mod recorder;
mod rows;

use serde::Serialize;
use trace_analysis::waits::{Pattern, Places, Wait};
use trace_base::units::{count, time};
use trace_format::{Nanos, WorldRank};

use super::LeftOut;
pub use layout::Layout;
use names::{FunctionName, Kind, Names};
pub use recorder::Recorder;
use recorder::{Arrow, Segment};
use rows::Row;

#[derive(Serialize)]
pub struct Timeline {
    start: Nanos,
    end: Nanos,
    home: [Nanos; 2],
    /// 0 where the rows have single calls.
    bin_ns: Nanos,
    /// Whether a smaller part of the run would show more.
    abridged: bool,
    rows: Vec<Row>,
    functions: Vec<FunctionName>,
    places: Vec<String>,
    kinds: Vec<Kind>,
    arrows: Vec<Arrow>,
    /// The longest first.
    waits: Vec<WaitMark>,
    critical_path: Vec<Segment>,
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
    pub fn finish(mut self, left_out: &mut LeftOut) -> Option<Timeline> {
        let mut names = Names::default();
        let rows = self.rows(&mut names);
        if names.functions.values().is_empty() {
            return None;
        }
        let waits = self.take_waits();
        let waits = self.marks(&waits, &mut names);
        let arrows = self.take_arrows();
        let omissions = self.omissions(&names, waits.len() as u64, arrows.len() as u64);
        let abridged = !omissions.is_empty();
        omissions
            .into_iter()
            .for_each(|text| left_out.add(text + " --since, --until and --ranks give a part in full."));
        Some(Timeline {
            start: self.layout.span.start,
            end: self.layout.span.end,
            home: [self.layout.home.start, self.layout.home.end],
            bin_ns: self.layout.bins.map_or(Nanos(0), |(length, _)| length),
            abridged,
            rows,
            functions: names.function_names(),
            places: names.places.values().to_vec(),
            kinds: names.kinds.values().to_vec(),
            critical_path: self.take_critical_path(),
            arrows,
            waits,
        })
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
                cause: (blamed, names.places.number(code.code(blamed, stretch).to_string()), segment),
            })
        };
        waits.iter().zip(causes::locate(run, layout, waits)).filter_map(mark).collect()
    }

    fn omissions(&self, names: &Names, waits: u64, arrows: u64) -> Vec<String> {
        let binned = |(length, _)| {
            let ranks = self.layout.tracks[0].ranks.len();
            let rows = if ranks > 1 { format!(" and rows of {ranks} ranks") } else { String::new() };
            format!("The timeline sums calls over steps of {}{rows}, and has no messages.", time(length))
        };
        let all = [
            self.layout.bins.map(binned),
            (waits < self.wait_count).then(|| {
                format!(
                    "The timeline marks the longest {} of {} waits.",
                    count(waits),
                    count(self.wait_count)
                )
            }),
            (arrows < self.messages).then(|| {
                format!("The timeline has the first {} of {} messages.", count(arrows), count(self.messages))
            }),
            (names.kinds.values().len() > names::MOST_KINDS)
                .then(|| "Some calls in the timeline lack their arguments.".into()),
        ];
        all.into_iter().flatten().collect()
    }
}
