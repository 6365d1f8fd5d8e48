//! A Perfetto trace: a track per rank and thread, a flow per message, and counters.
//!
//! It is written during a replay, in whatever order that takes. Perfetto sorts packets as it reads them.

mod packets;
mod proto;
mod slices;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use trace_format::*;
use trace_load::{Filter, Rank, Run};
use trace_replay::{Cargo, Client, Ended, Envelope, Partner, Place, Role, Start};

use crate::nesting::{Nesting, RankSlices, SliceFilter};
use crate::unfinished_calls;
use packets::Packets;
use slices::{Extra, Slices};

/// Writes the calls that `filter` keeps.
pub fn write(run: &Run, filter: &Filter, out: &mut (dyn Write + Send)) -> Result<()> {
    let slices = SliceFilter::new(filter);
    let mut export = Export { run, filter, slices: &slices, out: Packets::new(out, run.size), flows: 0 };
    trace_replay::replay(run, &mut export);
    Ok(export.out.finish()?)
}

struct Export<'a, W> {
    run: &'a Run,
    filter: &'a Filter,
    slices: &'a SliceFilter,
    out: Packets<W>,
    flows: u64,
}

struct RankState<'a> {
    rank: &'a Rank,
    kept: RankSlices<'a>,
    slices: Slices<'a>,
    threads: BTreeMap<ThreadId, Nesting<'a, Extra>>,
    /// The flows that begin in calls not yet left, each with its thread and event number.
    sent: Vec<((ThreadId, u64), u64)>,
}

impl RankState<'_> {
    fn add(
        &mut self,
        out: &mut Packets<impl Write>,
        event: &Event<'_>,
        received: Vec<u64>,
        unfinished: bool,
    ) {
        let own = self.sent.extract_if(.., |(call, _)| *call == (event.thread, event.number));
        let extra = Extra { sent: own.map(|(_, flow)| flow).collect(), received, unfinished };
        let nesting = self.threads.entry(event.thread).or_insert_with(|| Nesting::new(self.rank));
        nesting.add(event, extra, &mut |at, edge| self.slices.write(out, event.thread, at, edge));
        if event.shape.function.family() != Family::Marker || self.kept.keeps_marker(event) {
            self.slices.count(out, event);
        }
    }
}

impl<'a, W: Write> Client for Export<'a, W> {
    /// A send's flow.
    type Stamp = Option<u64>;
    /// Nothing for a rank that is left out.
    type State = Option<RankState<'a>>;

    fn begin(&mut self, rank: &Rank) -> Self::State {
        let rank = self.run.rank(rank.id()).filter(|rank| self.filter.keeps_rank(rank.id()))?;
        let kept = self.slices.on(self.run, rank);
        let slices = Slices::new(self.run, rank, &mut self.out);
        slices.draw_idling(&mut self.out, self.filter);
        Some(RankState { rank, kept, slices, threads: BTreeMap::new(), sent: Vec::new() })
    }

    fn stamp(&mut self, state: &mut Self::State, event: &Event<'_>, start: &Start<'_>) -> Self::Stamp {
        let Place::Envelope(Envelope { cargo: Cargo::Message, to, .. }) = start.place else { return None };
        let state = state.as_mut().filter(|state| start.role == Role::Send && state.kept.keeps(event))?;
        self.filter.keeps_rank(to).then(|| {
            self.flows += 1;
            state.sent.push(((event.thread, event.number), self.flows));
            self.flows
        })
    }

    fn leave(&mut self, state: &mut Self::State, event: &Event<'_>, ended: Ended<'_, Self::Stamp>) {
        if let Some(state) = state.as_mut().filter(|state| state.kept.keeps(event)) {
            let received = ended.filter_map(|operation| match &operation.partner {
                Partner::Found(send) if operation.role == Role::Receive => send.stamp,
                _ => None,
            });
            state.add(&mut self.out, event, received.collect(), false);
        }
    }

    fn finish(&mut self, rank: &Rank, state: Self::State, _open: Ended<'_, Self::Stamp>) {
        let Some(mut state) = state else { return };
        for event in unfinished_calls(rank) {
            if state.kept.keeps(&event) {
                state.add(&mut self.out, &event, Vec::new(), true);
            }
        }
        for (&thread, nesting) in &mut state.threads {
            nesting.finish(&mut |at, edge| state.slices.write(&mut self.out, thread, at, edge));
        }
    }
}
