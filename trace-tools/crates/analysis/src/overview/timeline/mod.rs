//! The timeline: shares of time in bins, and every call, message and wait as far as they fit.
//!
//! A `Census` counts the calls, and from it a `Layout` has the rows and the windows of time with single calls.
//! A `Recorder` observes the analysis of waiting, and then reads the calls.

mod census;
mod focus;
mod forms;
mod layout;
mod longest;
mod names;
mod recorder;
mod rows;
mod sums;

use std::ops::Range;

use trace_format::Nanos;

pub(super) use census::Census;
pub use focus::{Highlight, Reason};
use forms::Forms;
pub use forms::{Flow, Form};
pub(super) use layout::Layout;
pub(super) use longest::Longest;
pub use names::{Kind, Names};
pub(super) use recorder::Recorder;
pub use rows::{Arrow, Call, Heading, Row, WaitMark};
pub use sums::{Cell, FULL, Scale};

/// What the ranks do over time.
pub struct Timeline {
    /// What it covers.
    pub span: Range<Nanos>,
    /// The run time, which the scales and the rows' idle threads cover.
    pub home: Range<Nanos>,
    /// The step of the rows' idle threads.
    pub idle_step: Nanos,
    /// By rank and thread.
    pub rows: Vec<Row>,
    /// The sums, the finest first.
    pub scales: Vec<Scale>,
    /// When the rows have single calls.
    pub windows: Vec<Range<Nanos>>,
    /// What the windows are for, unless there is one for all.
    pub highlights: Vec<Highlight>,
    /// The longest first, whether or not they are in a window.
    pub longest_waits: Vec<WaitMark>,
    /// What the numbers in all these stand for.
    pub names: Names,
    /// The forms of the calls, by number.
    pub forms: Vec<Form>,
    /// Whether some flows have been summed over their peers.
    pub lacks_peers: bool,
}

impl Recorder<'_> {
    /// The timeline, unless it has no call.
    pub(super) fn finish(mut self) -> Option<Timeline> {
        let (layout, mut names, mut forms) = (self.layout, Names::default(), Forms::default());
        let scales = self.scales(&mut names);
        let (recorded, longest) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.longest));
        let tracks = layout.tracks.iter().zip(recorded);
        let rows =
            tracks.map(|(track, recorded)| self.row(track, recorded, &mut names, &mut forms)).collect();
        let longest_waits = longest.finish().iter().filter_map(|wait| self.mark(wait, &mut names)).collect();
        (!names.functions.values().is_empty()).then(|| Timeline {
            span: layout.span.clone(),
            home: layout.home.clone(),
            idle_step: layout.idle_step(),
            rows,
            scales,
            windows: layout.windows.clone(),
            highlights: layout.highlights.clone(),
            longest_waits,
            names,
            lacks_peers: forms.lack_peers(),
            forms: forms.numbering.values().to_vec(),
        })
    }
}
