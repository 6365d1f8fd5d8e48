//! Corrects the clocks of different hosts from the trace's own messages and collectives.
//!
//! No message arrives before it is sent, and no rank leaves a collective before those whose data it
//! needs have entered. Each clock gets the offset and drift that make this so. Where the traffic
//! leaves room, the hosts' wall clocks are believed.

mod bounds;
mod fit;
mod line;
mod sample;
#[cfg(test)]
mod tests;
mod uncertainty;

use anyhow::Result;
use serde::Serialize;
use trace_base::units;
use trace_format::Nanos;
use trace_load::exchange::{Exchange, InMemory};
use trace_load::{Rank, Run};

use crate::Plan;
use bounds::Bounds;
use line::Line;
use sample::Sample;

/// Which member entered a collective last shows only once the clocks are nearly right.
const ROUNDS: usize = 3;

/// What was done to a run's clocks, and how far they can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Clocks {
    /// Each clock, unless all ranks share one. The first is the lowest rank's, to which the others are set.
    pub hosts: Vec<HostClock>,
    /// The greatest of their uncertainties.
    pub uncertainty_ns: Option<Nanos>,
    /// By how much a message still arrives too early, because some clock does not run evenly.
    pub violation_ns: Nanos,
    /// Whether all this rests on a sample of the traffic, as it does for a huge run.
    pub sampled: bool,
}

/// The correction of one host's clock.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostClock {
    /// The host's name.
    pub host: String,
    /// What was added to its wall clock at the start of the run.
    pub offset_ns: i64,
    /// What was added to its rate, in parts per million.
    pub drift_ppm: f64,
    /// How far its offset could be moved without contradicting the trace; none if without limit.
    pub uncertainty_ns: Option<Nanos>,
}

/// Corrects each rank's timebase. On one host this costs nothing.
pub fn correct(run: &mut Run) -> Clocks {
    let on_threads = |run: &Run| {
        let workers = InMemory::workers_for(run.ranks.len());
        InMemory::spread(workers, |exchange| find_lines(run, exchange)).swap_remove(0)
    };
    correct_by(run, on_threads).expect("threads lose no messages")
}

/// [`correct`] for one of several workers, which all get the same result.
pub fn correct_shared(run: &mut Run, exchange: &mut dyn Exchange) -> Result<Clocks> {
    correct_by(run, |run| find_lines(run, exchange))
}

struct Fit {
    /// What the traffic demands of the clocks.
    bounds: Bounds,
    /// Each clock's correction.
    lines: Vec<Line>,
    sampled: bool,
}

fn find_lines(run: &Run, exchange: &mut dyn Exchange) -> Result<Fit> {
    let reference = run.ranks[0].clock;
    let count = run.ranks.iter().map(|rank| rank.clock + 1).max().unwrap_or(1);
    let (mut bounds, mut lines) = (Bounds::default(), vec![Line::default(); count]);
    let plan = Plan::shared(run, exchange)?;
    let events = exchange.allgather(plan.ranks().iter().map(Rank::event_count).sum::<u64>())?;
    let sample = run.is_huge(events.into_iter().sum()).then(|| Sample::of(&plan, count));
    for _ in 0..ROUNDS {
        let collectives = bounds.collect(&plan, &lines, sample.as_ref(), exchange)?;
        if fit::violation(&bounds, &lines) <= 0.0 {
            break;
        }
        lines = fit::lines(&bounds, count, reference);
        if !collectives {
            break;
        }
    }
    Ok(Fit { bounds, lines, sampled: sample.is_some() })
}

fn correct_by(run: &mut Run, find: impl FnOnce(&Run) -> Result<Fit>) -> Result<Clocks> {
    let reference = run.ranks[0].clock;
    if run.ranks.iter().all(|rank| rank.clock == reference) {
        return Ok(Clocks { uncertainty_ns: Some(Nanos(0)), ..Clocks::default() });
    }
    let Fit { bounds, lines, sampled } = find(run)?;
    let uncertainties = uncertainty::of(&bounds, &lines, reference);
    let mut hosts: Vec<_> =
        run.ranks.iter().map(|rank| (rank.clock != reference, rank.clock, rank.host)).collect();
    hosts.sort_unstable();
    hosts.dedup();
    let host = |(_, clock, host): (bool, usize, usize)| HostClock {
        host: run.hosts[host].clone(),
        offset_ns: lines[clock].offset.round() as i64,
        drift_ppm: lines[clock].drift * 1e6,
        uncertainty_ns: uncertainties[clock],
    };
    let hosts: Vec<_> = hosts.into_iter().map(host).collect();
    let clocks = Clocks {
        uncertainty_ns: hosts.iter().try_fold(Nanos(0), |most, host| Some(most.max(host.uncertainty_ns?))),
        violation_ns: Nanos(fit::violation(&bounds, &lines).ceil() as u64),
        hosts,
        sampled,
    };
    apply(run, &lines);
    if sampled {
        run.warn("this run is huge, so the hosts' clocks were aligned from a sample of its traffic".into());
    }
    clocks.warning(run.wall()).into_iter().for_each(|warning| run.warn(warning));
    Ok(clocks)
}

/// Moves each rank by its clock's line, and all alike so that the run still starts at zero.
fn apply(run: &mut Run, lines: &[Line]) {
    let opened = run.ranks.iter().map(|rank| {
        let header = &rank.trace.header;
        lines[rank.clock].apply(rank.timebase.time(header.clock.ticks(header.opened)).0 as f64)
    });
    let zero = opened.fold(f64::INFINITY, f64::min);
    for rank in &mut run.ranks {
        rank.timebase = rank.timebase.corrected(lines[rank.clock].offset - zero, lines[rank.clock].drift);
    }
}

impl Clocks {
    fn warning(&self, wall: Nanos) -> Option<String> {
        const REMEDY: &str = "An MPI_Barrier near the start and another near the end would settle them";
        if self.violation_ns > Nanos(1_000) {
            let by = units::time(self.violation_ns);
            return Some(format!(
                "the hosts' clocks do not run evenly, so times between hosts are off by up to {by}"
            ));
        }
        match self.uncertainty_ns {
            None => Some(format!(
                "too little traffic goes both ways between the hosts to check their clocks, so times between \
                 hosts rest on their wall clocks. {REMEDY}"
            )),
            Some(by) if by * 100 > wall => {
                Some(format!("the hosts' clocks are known only to within {}. {REMEDY}", units::time(by)))
            }
            Some(_) => None,
        }
    }
}
