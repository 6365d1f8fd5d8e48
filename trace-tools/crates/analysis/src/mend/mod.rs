//! How long a run would take with something mended.
//!
//! The replay keeps each measured time that a mend does not touch: the computation, and what a call takes once its
//! last partner has begun. Only the waiting is worked out anew. So with nothing mended it gives the measured run,
//! less the tracer's own cost, and a saving has no error of a network's model in it.

mod client;
mod lanes;

use anyhow::Result;
use rustc_hash::FxHashMap;
use trace_format::{Nanos, WorldRank};
use trace_load::exchange::InMemory;
use trace_load::symbols::Call;
use trace_load::{Filter, Run};
use trace_replay::Plan;

use crate::balance::Balance;
use crate::waits::{CallSite, Places, within_kept_events};
use client::{Mender, Outcome};
use lanes::{LANES, Lanes};

/// A function at one rank's site.
pub(crate) type RankSite = (WorldRank, CallSite);

/// A change to the program or its machine.
#[derive(Clone, Debug)]
pub(crate) enum Mend {
    /// The operations begun at each site keep only this share of their time, at both ends of a message.
    Shorten(Vec<(RankSite, f64)>),
    /// The calls at these sites are gone.
    Remove(Vec<RankSite>),
    /// The calls at these sites change places with the next that has a partner.
    Postpone(Vec<RankSite>),
    /// Transfers go on while their ranks are outside MPI.
    Progress,
    /// The polls that are made between pieces of work take no time.
    SkipPolls,
    /// All computation keeps only this share of its time.
    Compute(f64),
    /// All that each of these ranks does keeps only this share of its time.
    Hasten(Vec<(WorldRank, f64)>),
    /// The ranks compute equally long between the collectives that hold them all.
    Balance,
    /// No call waits for another rank.
    Overlap,
    /// Calls take no time but that of waiting.
    IdealNetwork,
}

/// The part of a run that a filter keeps, as measured and under each trial of mends.
#[derive(Debug)]
pub(crate) struct Mended {
    /// The longest run time of a rank, without the tracer's cost.
    pub wall: Nanos,
    /// What the tracer has added to that.
    pub tracer: Nanos,
    /// The same under each trial.
    pub walls: Vec<Nanos>,
    /// Each rank's computation.
    pub computed: Vec<Nanos>,
    /// The time that plain files take from that.
    pub in_files: Vec<Nanos>,
    /// The time that a rank still spends in each call under the last trial, in the mean.
    pub remaining: FxHashMap<Call, Nanos>,
}

/// Replays a run whose clocks have been corrected. Each trial is some mends that are made together.
pub(crate) fn replay(run: &Run, filter: &Filter, trials: &[Vec<&Mend>]) -> Result<Mended> {
    let filter = &within_kept_events(run, filter);
    let balances = trials.iter().flatten().any(|mend| matches!(mend, Mend::Balance));
    let balance = balances.then(|| Balance::of(run));
    let (mut walls, mut outcomes) = (Vec::new(), Vec::new());
    let unmended_first = [&[Vec::new()], trials].concat();
    for together in unmended_first.chunks(LANES) {
        outcomes = replay_together(run, filter, &Lanes::of(together, balance.as_ref()))?;
        let wall =
            |lane: usize| outcomes.iter().map(|own| own.time.0 as f64 - own.saved[lane]).fold(0.0, f64::max);
        walls.extend((0..together.len()).map(|lane| Nanos(wall(lane).round() as u64)));
    }
    let mut remaining = FxHashMap::<Call, f64>::default();
    for own in &outcomes {
        for &(site, time) in &own.remaining {
            *remaining.entry(Places::new(run).call(own.rank, site)).or_default() += time;
        }
    }
    let mean = |(call, time): (Call, f64)| (call, Nanos((time / outcomes.len() as f64).round() as u64));
    let wall = walls.remove(0);
    Ok(Mended {
        wall,
        tracer: outcomes.iter().map(|own| own.time).max().unwrap_or_default() - wall,
        walls,
        computed: outcomes.iter().map(|own| own.computed).collect(),
        in_files: outcomes.iter().map(|own| own.in_files).collect(),
        remaining: remaining.into_iter().map(mean).collect(),
    })
}

/// The outcomes of the ranks that the filter keeps.
fn replay_together(run: &Run, filter: &Filter, lanes: &Lanes<'_>) -> Result<Vec<Outcome>> {
    // The other ranks are mended too.
    let calls = Filter { ranks: None, ..filter.clone() };
    let regions = Filter { region: filter.region.clone(), ..Filter::default() };
    let shares = InMemory::spread(InMemory::workers_for(run.ranks.len()), |exchange| -> Result<_> {
        let mut plan = Plan::shared(run, exchange)?;
        plan.follow_locks(exchange)?;
        if filter.stops {
            plan.horizon = filter.window().end;
        }
        let mut mender = Mender { run, calls: &calls, regions: &regions, lanes, outcomes: Vec::new() };
        plan.replay_shared(&mut mender, exchange)?;
        Ok(mender.outcomes)
    });
    let all = shares.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().filter(|own| filter.keeps_rank(own.rank)).collect())
}
