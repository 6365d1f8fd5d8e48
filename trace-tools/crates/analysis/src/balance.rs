//! Perfect balance: between two blocking collectives of all the ranks, each computes for their mean time.

use std::sync::Arc;

use rayon::prelude::*;
use trace_base::units::float;
use trace_format::{Action, CollectiveKind, CommId, Event, Nanos, WorldRank};
use trace_load::{Rank, Run};
use trace_replay::Walk;

use crate::waits::timeline::{Piece, Timeline};

/// Beyond this many phases of all the ranks together, neighbouring ones are balanced as one.
const MAX_PHASES: usize = 1 << 22;

/// One rank's computation in one phase, and the calls that it lies between.
#[derive(Clone, Copy, Default)]
struct Work {
    time: f32,
    bursts: f32,
}

impl Work {
    /// Whether the rank hardly computes, so that its bursts are noise, which must not be blown up.
    fn is_noise(self, mean: f64) -> bool {
        f64::from(self.time) <= mean / 4.0
    }
}

/// One rank's phases, each of which has `stride` meetings.
#[derive(Default)]
struct Phases {
    /// The communicators that have all the ranks.
    whole: Vec<CommId>,
    stride: usize,
    work: Vec<Work>,
}

/// The computation of each rank in each phase, and the mean over the ranks.
pub struct Balance {
    ranks: Vec<Option<Arc<Phases>>>,
    means: Arc<[f32]>,
}

/// Stretches one rank's computation. The default leaves it as it is.
#[derive(Default)]
pub struct Scaler {
    balanced: Option<(Arc<Phases>, Arc<[f32]>)>,
    meetings: usize,
}

impl Phases {
    fn is_meeting(&self, event: &Event<'_>) -> bool {
        use CollectiveKind::{AllToAll, AllToOne, Barrier, OneToAll};
        matches!(event.shape.actions.first(), Some(Action::Collective(entered))
            if matches!(entered.kind, Barrier | AllToAll | OneToAll | AllToOne)
                && !entered.pending && self.whole.contains(&entered.comm))
    }

    fn halve(&mut self) {
        let sum = |pair: &[Work]| Work {
            time: pair.iter().map(|work| work.time).sum(),
            bursts: pair.iter().map(|work| work.bursts).sum(),
        };
        (self.work, self.stride) = (self.work.chunks(2).map(sum).collect(), self.stride * 2);
    }

    fn of(run: &Run, rank: &Rank) -> Self {
        let whole = rank.comms().iter().filter(|(_, comm)| run.comms[*comm].size() == run.size);
        let mut phases = Self { whole: whole.map(|(id, _)| *id).collect(), stride: 1, work: Vec::new() };
        let (run_time, most) = (rank.run_time(), (MAX_PHASES / run.ranks.len()).max(16));
        let (mut walk, mut timeline) = (Walk::new(rank), Timeline::new(rank));
        let work = |piece: Piece| (piece.span.end - piece.span.start - piece.polled - piece.in_files).0;
        // Sums of many short bursts need more digits than a phase keeps.
        let (mut meetings, mut time, mut bursts) = (0, 0, 0u64);
        while let Some(step) = walk.step() {
            let event = &step.event;
            if step.enters && event.start <= run_time.end {
                time += timeline.enter(event).map_or(0, work);
            }
            if !step.leaves || timeline.leave(event).is_none() || !run_time.contains(&event.start) {
                continue;
            }
            bursts += 1;
            meetings += usize::from(phases.is_meeting(event));
            if meetings == (phases.work.len() + 1) * phases.stride {
                phases.work.push(Work {
                    time: std::mem::take(&mut time) as f32,
                    bursts: std::mem::take(&mut bursts) as f32,
                });
                if phases.work.len() == most / 2 * 2 {
                    phases.halve();
                }
            }
        }
        let tail: u64 = timeline.finish(rank).filter(|piece| piece.stretch.from.is_some()).map(work).sum();
        phases.work.push(Work { time: (time + tail) as f32, bursts: (bursts + 1) as f32 });
        phases
    }
}

impl Balance {
    /// Reads all the events of a run.
    pub fn of(run: &Run) -> Self {
        let mut all: Vec<Phases> = run.ranks.par_iter().map(|rank| Phases::of(run, rank)).collect();
        let stride = all.iter().map(|phases| phases.stride).max().unwrap_or(1);
        let (mut means, mut ranks) = (Vec::<f64>::new(), vec![None; run.size as usize]);
        for (rank, mut phases) in run.ranks.iter().zip(all.drain(..)) {
            while phases.stride < stride {
                phases.halve();
            }
            means.resize(means.len().max(phases.work.len()), 0.0);
            means
                .iter_mut()
                .zip(&phases.work)
                .for_each(|(mean, work)| *mean += f64::from(work.time) / run.ranks.len() as f64);
            ranks[rank.id().0 as usize] = Some(Arc::new(phases));
        }
        Self { ranks, means: means.into_iter().map(|mean| mean as f32).collect() }
    }

    /// What balances one rank.
    pub fn scaler(&self, rank: WorldRank) -> Scaler {
        let phases = self.ranks[rank.0 as usize].clone();
        Scaler { balanced: phases.map(|phases| (phases, self.means.clone())), meetings: 0 }
    }
}

impl Scaler {
    /// The rank's work in the current phase, and the mean time, if it is being balanced.
    #[inline]
    fn phase(&self) -> Option<(Work, f64)> {
        let (phases, means) = self.balanced.as_ref()?;
        let phase = (self.meetings / phases.stride).min(phases.work.len() - 1);
        Some((phases.work[phase], means[phase].into()))
    }

    /// A burst of computation in the current phase.
    #[inline(always)]
    pub fn scale(&self, measured: Nanos) -> f64 {
        match self.phase() {
            None => float(measured),
            Some((own, mean)) if own.is_noise(mean) => {
                measured.0 as f64 + (mean - f64::from(own.time)) / f64::from(own.bursts)
            }
            _ => measured.0 as f64 + self.added_to(measured),
        }
    }

    /// What a burst gains or loses. A rank that hardly computes is taken to do its new work while it used to wait.
    #[inline]
    pub fn added_to(&self, measured: Nanos) -> f64 {
        let working = self.phase().filter(|(own, mean)| !own.is_noise(*mean));
        working.map_or(0.0, |(own, mean)| measured.0 as f64 * (mean / f64::from(own.time) - 1.0))
    }

    /// Notes a call, which may end the phase.
    #[inline]
    pub fn pass(&mut self, event: &Event<'_>) {
        self.meetings +=
            usize::from(self.balanced.as_ref().is_some_and(|(phases, _)| phases.is_meeting(event)));
    }

    /// The burst before a call.
    #[inline]
    pub fn before(&mut self, event: &Event<'_>, measured: Nanos) -> f64 {
        let time = self.scale(measured);
        self.pass(event);
        time
    }
}
