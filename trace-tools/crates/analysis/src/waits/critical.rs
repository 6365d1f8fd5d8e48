//! The critical path: from the rank that finishes last, back in time, and at each wait over to the
//! rank that was waited for.

use std::io;
use std::ops::Range;

use anyhow::{Result, bail};
use rayon::prelude::*;
use trace_base::units;
use trace_format::{Nanos, WorldRank};
use trace_load::Rank;
use trace_load::exchange::Exchange;
use trace_replay::{Plan, Walk};

use super::Stretch;
use super::observer::Watcher;
use super::spill::{Spill, Stack};
use super::stretches::ByStretch;
use super::timeline::{Counted, Piece, Timeline};

/// For each of a worker's ranks, when each of its waits ended and whom it was for.
pub(super) struct Jumps {
    spill: Spill,
    stacks: Vec<Stack>,
    failure: Option<io::Error>,
}

impl Jumps {
    pub fn new(ranks: usize) -> Self {
        Self {
            spill: Spill::new(ranks),
            stacks: (0..ranks).map(|_| Stack::default()).collect(),
            failure: None,
        }
    }

    #[inline]
    pub fn add(&mut self, index: usize, time: Nanos, partner: WorldRank) {
        if self.failure.is_none() {
            self.failure = self.stacks[index].push(&mut self.spill, [time.0, partner.0.into()]).err();
        }
    }

    pub fn prefetch(&self, index: usize) {
        self.stacks[index].prefetch();
    }

    /// The time that the path spends within `window` in each stretch of this worker's ranks.
    pub fn critical_path(
        mut self,
        plan: &Plan<'_>,
        window: &Range<Nanos>,
        observer: &mut Watcher<'_>,
        exchange: &mut dyn Exchange,
    ) -> Result<Vec<(WorldRank, Stretch, Nanos)>> {
        let mut segments: Vec<_> = plan.ranks().iter().map(|_| Stack::default()).collect();
        let ends = plan.run.ranks.iter().enumerate().map(|(place, rank)| (place, rank.run_time().end));
        let mut token =
            ends.rev().max_by_key(|&(_, end)| end).map(|(place, end)| (place, end.min(window.end)));
        while let Some(at) = token {
            // A worker that cannot go on ends the path here, so that the other workers do not wait.
            let next = if plan.share.contains(&at.0) && self.failure.is_none() {
                self.follow(plan, at, window.start, &mut segments, observer).unwrap_or_else(|error| {
                    self.failure = Some(error);
                    None
                })
            } else {
                None
            };
            token = exchange.allgather(next)?.into_iter().flatten().next();
        }
        let _task = plan.run.pass("Following the critical path");
        let visited = plan.ranks().par_iter().zip(segments).filter(|(_, segments)| !segments.is_empty());
        let rows = visited.map(|(rank, segments)| {
            let segment = Nanos(0)..Nanos(0);
            let counted = Counted::new(rank, window);
            let times = ByStretch::default();
            Overlay { segments, spill: &self.spill, segment, counted, times }.stretches(rank)
        });
        let rows = self.failure.take().map_or_else(|| rows.collect::<io::Result<Vec<_>>>(), Err);
        let failures = exchange.allgather(rows.as_ref().err().map(io::Error::to_string))?;
        if let Some(failure) = failures.iter().flatten().next() {
            let folder = std::env::temp_dir();
            bail!(
                "cannot use a temporary file in {}: {failure}. Set TMPDIR to a folder with room",
                folder.display()
            );
        }
        Ok(rows?.concat())
    }

    /// Goes back until the path begins, or leads to another worker's rank.
    fn follow(
        &mut self,
        plan: &Plan<'_>,
        (mut place, mut time): (usize, Nanos),
        earliest: Nanos,
        segments: &mut [Stack],
        observer: &mut Watcher<'_>,
    ) -> io::Result<Option<(usize, Nanos)>> {
        while plan.share.contains(&place) {
            let (rank, index) = (&plan.run.ranks[place], place - plan.share.start);
            let jump = loop {
                match self.stacks[index].pop(&self.spill)? {
                    Some([end, _]) if end > time.0 => {}
                    jump => break jump.filter(|[end, _]| *end > earliest.0),
                }
            };
            let start = jump.map_or_else(|| rank.run_time().start.max(earliest), |[end, _]| Nanos(end));
            if start < time {
                if let Some(observer) = observer {
                    observer.critical(rank.id(), start..time);
                }
                segments[index].push(&mut self.spill, [start.0, time.0])?;
            }
            let partner = jump.and_then(|[_, partner]| plan.run.position(WorldRank(partner as u32)));
            let Some(partner) = partner else { return Ok(None) };
            (place, time) = (partner, start);
        }
        Ok(Some((place, time)))
    }
}

/// Lays one rank's segments, the earliest on top, over its timeline.
struct Overlay<'a> {
    segments: Stack,
    spill: &'a Spill,
    segment: Range<Nanos>,
    counted: Counted,
    times: ByStretch<Nanos>,
}

impl Overlay<'_> {
    /// Past all of a rank's time.
    const NEVER: Nanos = Nanos(u64::MAX);

    #[inline(always)]
    fn lay(&mut self, Piece { stretch, span, polled, .. }: Piece) -> io::Result<()> {
        // Most pieces of the timeline lie wholly before the current segment of the path, or wholly within.
        if span.end <= self.segment.start {
            return Ok(());
        }
        if self.segment.start <= span.start && span.end < self.segment.end && polled == Nanos(0) {
            *self.times.at(stretch) += self.counted.within(&span);
            return Ok(());
        }
        self.lay_across(stretch, span, polled)
    }

    #[inline(never)]
    fn lay_across(&mut self, stretch: Stretch, span: Range<Nanos>, polled: Nanos) -> io::Result<()> {
        while self.segment.start < span.end {
            let both = self.segment.start.max(span.start)..self.segment.end.min(span.end);
            if !both.is_empty() {
                let mut time = self.counted.within(&both);
                // Polls between pieces of work are time in MPI, here as in the rank's computation.
                if polled > Nanos(0) {
                    let part = units::share(polled.0, (span.end - span.start).0).min(1.0);
                    let inside = Nanos((time.0 as f64 * part).round() as u64);
                    *self.times.at(Stretch { from: None, ..stretch }) += inside;
                    time = time - inside;
                }
                *self.times.at(stretch) += time;
            }
            if self.segment.end > span.end {
                break;
            }
            let [start, end] =
                self.segments.pop(self.spill)?.map_or([Self::NEVER; 2], |next| next.map(Nanos));
            self.segment = start..end;
        }
        Ok(())
    }

    fn stretches(mut self, rank: &Rank) -> io::Result<Vec<(WorldRank, Stretch, Nanos)>> {
        let (mut walk, mut timeline) = (Walk::new(rank), Timeline::new(rank));
        while self.segment.start < Self::NEVER
            && let Some(step) = &walk.step()
        {
            if step.enters
                && let Some(piece) = timeline.enter(&step.event)
            {
                self.lay(piece)?;
            }
            if step.leaves
                && let Some(piece) = timeline.leave(&step.event)
            {
                self.lay(piece)?;
            }
        }
        timeline.finish(rank).try_for_each(|piece| self.lay(piece))?;
        Ok(self.times.iter().map(|(stretch, time)| (rank.id(), stretch, time)).collect())
    }
}
