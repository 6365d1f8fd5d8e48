//! Perfect balance: between two collectives that hold up all the ranks, each computes for their mean time.

use std::sync::Arc;

use rayon::prelude::*;
use trace_format::{Action, CollectiveKind, CommId, Event, Nanos, WorldRank};
use trace_load::{Rank, Run};

use super::pace::{Pace, PerThread};

/// Beyond this many phases of all the ranks together, neighbouring ones are balanced as one.
const MAX_PHASES: usize = 1 << 22;

/// One rank's computation in one phase, and the calls that it lies between.
#[derive(Clone, Copy, Default)]
struct Work {
    time: f32,
    bursts: f32,
}

/// One rank's phases, each of which has `stride` meetings.
#[derive(Default)]
struct Phases {
    /// The communicators that have all the ranks.
    whole: Vec<CommId>,
    stride: usize,
    work: Vec<Work>,
}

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
        matches!(event.shape.actions.first(), Some(Action::Collective(entered))
            if matches!(entered.kind, CollectiveKind::Barrier | CollectiveKind::AllToAll)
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
        let mut threads = PerThread::new(rank.trace.header.thread_multiple, Pace::new(run_time.start));
        // Sums of many short bursts need more digits than a phase keeps.
        let (mut meetings, mut time, mut bursts) = (0, 0, 0u64);
        rank.for_each_event(|event| {
            if !event.shape.function.is_mpi() || !run_time.contains(&event.start) {
                return;
            }
            let pace = threads.leaving(event);
            if event.shape.failed_poll {
                return pace.poll(event);
            }
            (time, bursts) = (time + pace.call(event).computation.0, bursts + 1);
            pace.leave(event);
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
        });
        let tail = (run_time.end - threads.latest().last).0;
        phases.work.push(Work { time: (time + tail) as f32, bursts: (bursts + 1) as f32 });
        phases
    }
}

impl Balance {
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

    pub fn scaler(&self, rank: WorldRank) -> Scaler {
        let phases = self.ranks[rank.0 as usize].clone();
        Scaler { balanced: phases.map(|phases| (phases, self.means.clone())), meetings: 0 }
    }
}

impl Scaler {
    /// A burst of computation in the current phase.
    #[inline]
    pub fn scale(&self, measured: Nanos) -> f64 {
        let measured = measured.0 as f64;
        let Some((phases, means)) = &self.balanced else { return measured };
        let phase = (self.meetings / phases.stride).min(phases.work.len() - 1);
        let (own, mean) = (f64::from(phases.work[phase].time), f64::from(means[phase]));
        // The bursts of a rank that hardly computes are noise, which must not be blown up.
        if own > mean / 4.0 {
            measured * mean / own
        } else {
            measured + (mean - own) / f64::from(phases.work[phase].bursts)
        }
    }

    /// The burst before a call.
    #[inline]
    pub fn before(&mut self, event: &Event<'_>, measured: Nanos) -> f64 {
        let time = self.scale(measured);
        self.meetings +=
            usize::from(self.balanced.as_ref().is_some_and(|(phases, _)| phases.is_meeting(event)));
        time
    }
}
