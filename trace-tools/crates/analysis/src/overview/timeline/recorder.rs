//! Keeps of a replay what the layout has room for: sums everywhere, and single messages and waits in its windows.

use std::ops::Range;

use trace_format::*;
use trace_load::{Filter, Run};
use trace_replay::{Envelope, Side};

use super::Arrow;
use super::layout::Layout;
use super::longest::Longest;
use crate::totals::Merge;
use crate::waits::{Observer, Stamp, Wait};

pub struct Recorder<'a> {
    pub(super) run: &'a Run,
    pub(super) filter: &'a Filter,
    pub(super) layout: &'a Layout<'a>,
    pub(super) rows: Vec<Recorded>,
    pub(super) longest: Longest,
}

/// What the replay has shown of one row.
#[derive(Clone, Default)]
pub struct Recorded {
    /// The messages that arrive.
    pub arrows: Vec<Arrow>,
    pub waits: Vec<Wait>,
    pub critical_path: Vec<Range<Nanos>>,
    /// By bin: the waiting, and the time on the critical path.
    pub waited: Vec<u64>,
    pub critical: Vec<u64>,
}

impl<'a> Recorder<'a> {
    pub fn new(run: &'a Run, filter: &'a Filter, layout: &'a Layout<'a>) -> Self {
        let bins = vec![0; layout.bins()];
        let row = Recorded { waited: bins.clone(), critical: bins, ..Recorded::default() };
        Self { run, filter, layout, rows: vec![row; layout.tracks.len()], longest: Longest::default() }
    }
}

impl Merge for Recorder<'_> {
    fn merge(mut self, other: Self) -> Self {
        for (row, more) in self.rows.iter_mut().zip(other.rows) {
            row.arrows.extend(more.arrows);
            row.waits.extend(more.waits);
            row.critical_path.extend(more.critical_path);
            let bins = row.waited.iter_mut().chain(&mut row.critical);
            bins.zip(more.waited.iter().chain(&more.critical)).for_each(|(time, more)| *time += more);
        }
        Self { longest: self.longest.merge(other.longest), ..self }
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
        let (layout, filter) = (self.layout, self.filter);
        let Some(from) = layout.row(send.rank, send.thread) else { return };
        let Some(to) = layout.row(receive.rank, completion.thread) else { return };
        // A message that only passes over a window is not kept, since a backlog may have any number of those.
        let (sent, received) = (send.start, completion.end);
        let has_an_end = layout.has_detail(from, &(sent..send.end))
            || layout.has_detail(to, &(completion.start..received));
        if has_an_end
            && (filter.keeps_function(send.function) || filter.keeps_function(completion.shape.function))
            && filter.keeps_comm(&self.run.comms[envelope.comm])
        {
            let arrow = Arrow { from, sent, received, bytes: send.bytes, tag: envelope.tag };
            self.rows[to as usize].arrows.push(arrow);
        }
    }

    fn wait(&mut self, wait: &Wait) {
        let Some(index) = self.layout.row(wait.rank, wait.thread) else { return };
        let row = &mut self.rows[index as usize];
        self.layout.spread(&wait.span, wait.time, &mut row.waited);
        if self.layout.has_detail(index, &wait.span) {
            row.waits.push(wait.clone());
        }
        self.longest.wait(wait);
    }

    fn critical(&mut self, rank: WorldRank, span: Range<Nanos>) {
        let Some(index) = self.layout.row(rank, ThreadId(0)).filter(|_| !span.is_empty()) else { return };
        let row = &mut self.rows[index as usize];
        self.layout.spread(&span, span.end - span.start, &mut row.critical);
        if self.layout.has_detail(index, &span) {
            row.critical_path.push(span);
        }
    }
}
