//! The critical path: from the rank that finishes last, back in time, and at each wait over to the
//! rank that was waited for.

use std::io;
use std::ops::Range;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_format::{Nanos, WorldRank};

use super::spill::{Spill, Stack};
use super::timeline::{Counted, Piece, Timeline};
use super::{Observer, Stretch};
use crate::load::Rank;
use crate::matching::{Exchange, Plan};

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

    /// The time that the path spends within `window` in each stretch of this worker's ranks.
    pub fn critical_path(
        mut self,
        plan: &Plan<'_>,
        window: &Range<Nanos>,
        observer: &mut impl Observer,
        exchange: &mut dyn Exchange,
    ) -> Result<Vec<(WorldRank, Stretch, Nanos)>> {
        let mut segments: Vec<_> = plan.ranks().iter().map(|_| Stack::default()).collect();
        let ends = plan.run.ranks.iter().enumerate().map(|(place, rank)| (place, rank.run_time().end));
        let mut token =
            ends.rev().max_by_key(|&(_, end)| end).map(|(place, end)| (place, end.min(window.end)));
        while let Some(at) = token {
            // A worker that cannot go on drops the token, so that the others do not wait for it.
            let next = if plan.share.contains(&at.0) && self.failure.is_none() {
                self.follow(plan, at, window.start, &mut segments, observer).unwrap_or_else(|error| {
                    self.failure = Some(error);
                    None
                })
            } else {
                None
            };
            token = exchange.gather(next)?.into_iter().flatten().next();
        }
        let _task = plan.run.pass("Following the critical path");
        let visited = plan.ranks().par_iter().zip(segments).filter(|(_, segments)| !segments.is_empty());
        let rows = visited.map(|(rank, segments)| stretches(rank, segments, &self.spill, window));
        let rows = self.failure.take().map_or_else(|| rows.collect::<io::Result<Vec<_>>>(), Err);
        let failures = exchange.gather(rows.as_ref().err().map(io::Error::to_string))?;
        failures
            .into_iter()
            .flatten()
            .next()
            .map_or(rows, |text| Err(io::Error::other(text)))
            .map(|rows| rows.concat())
            .with_context(|| {
                let folder = std::env::temp_dir();
                format!(
                    "cannot use a temporary file in {}; set TMPDIR to a folder with room",
                    folder.display()
                )
            })
    }

    /// Goes back until the path begins, or leads to another worker's rank.
    fn follow(
        &mut self,
        plan: &Plan<'_>,
        (mut place, mut time): (usize, Nanos),
        earliest: Nanos,
        segments: &mut [Stack],
        observer: &mut impl Observer,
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
                observer.critical(rank.id(), start..time);
                segments[index].push(&mut self.spill, [start.0, time.0])?;
            }
            let partner = jump.and_then(|[_, partner]| plan.run.position(WorldRank(partner as u32)));
            let Some(partner) = partner else { return Ok(None) };
            (place, time) = (partner, start);
        }
        Ok(Some((place, time)))
    }
}

/// Lays a rank's segments, the earliest on top, over its timeline.
fn stretches(
    rank: &Rank,
    mut segments: Stack,
    spill: &Spill,
    window: &Range<Nanos>,
) -> io::Result<Vec<(WorldRank, Stretch, Nanos)>> {
    let (counted, mut times) = (Counted::new(rank, window), FxHashMap::<Stretch, Nanos>::default());
    let mut segment = segments.pop(spill)?;
    let mut lay = |Piece { stretch, span, .. }: Piece| {
        while let Some([start, end]) =
            segment.map(|segment| segment.map(Nanos)).filter(|[start, _]| *start < span.end)
        {
            let time = counted.within(&(start.max(span.start)..end.min(span.end)));
            if time > Nanos(0) {
                *times.entry(stretch).or_default() += time;
            }
            if end > span.end {
                break;
            }
            segment = segments.pop(spill)?;
        }
        io::Result::Ok(segment.is_some())
    };
    let (mut walk, mut timeline, mut more) = (crate::matching::Walk::new(rank), Timeline::new(rank), true);
    while more && let Some(step) = walk.step() {
        if let Some(piece) = step.enters.then(|| timeline.enter(&step.event)).flatten() {
            lay(piece)?;
        }
        if let Some((piece, _)) = step.leaves.then(|| timeline.leave(&step.event)).flatten() {
            more = lay(piece)?;
        }
    }
    for piece in timeline.finish(rank) {
        lay(piece)?;
    }
    Ok(times.into_iter().map(|(stretch, time)| (rank.id(), stretch, time)).collect())
}
