//! Who waits for whom, whose work is to blame, and which work the run's length hangs on.
//!
//! One replay finds the waits and their causes. A pass backwards over the waits gives the critical path.

pub(crate) mod absences;
mod answer;
pub(crate) mod awaiting;
mod critical;
mod delay_chain;
mod finder;
mod ledger;
mod lines;
mod observer;
mod pattern;
mod polls;
mod sampled;
mod shared_chain;
mod spill;
mod stretches;
mod sums;
pub(crate) mod timeline;

use std::ops::Range;

use anyhow::Result;
use trace_base::units;
use trace_format::Nanos;
use trace_load::exchange::{Alone, Exchange, InMemory};
use trace_load::{Filter, Rank, Run};
use trace_replay::{Plan, Reason, Tally};

use crate::totals::Merge;
pub use answer::{Code, Efficiency, Imbalance, PatternRow, Places, StretchRow, Waits};
use finder::Finder;
pub use lines::{Line, pattern_lines, stretch_lines};
use observer::Watcher;
pub use observer::{Observer, Wait};
pub use pattern::Pattern;
pub use polls::Idling;
pub use shared_chain::Stamp;
pub use stretches::{CallSite, Stretch};
use sums::Sums;

/// Analyses a run whose clocks have been [corrected](trace_replay::clocks::correct).
///
/// All ranks are replayed. The filter picks the waits that count, whoever caused them.
pub fn analyse(run: &Run, filter: &Filter) -> Result<Waits> {
    let threads = InMemory::workers_for(run.ranks.len());
    Ok(analyse_on_threads(run, filter, threads, |_| None::<()>)?.0)
}

/// [`analyse`], with an observer on each thread, which `make` gives for the thread's ranks. The observers are
/// merged in the order of the ranks.
pub fn observe<O: Observer + Merge>(
    run: &Run,
    filter: &Filter,
    make: impl Fn(Range<u32>) -> O + Sync,
) -> Result<(Waits, O)> {
    let threads = InMemory::workers_for(run.ranks.len());
    let (waits, observers) = analyse_on_threads(run, filter, threads, |ranks| Some(make(ranks)))?;
    Ok((waits, observers.into_iter().reduce(O::merge).expect("there is at least one thread")))
}

fn analyse_on_threads<O: Observer + Send>(
    run: &Run,
    filter: &Filter,
    threads: usize,
    make: impl Fn(Range<u32>) -> Option<O> + Sync,
) -> Result<(Waits, Vec<O>)> {
    let filter = &within_kept_events(run, filter);
    let shares = InMemory::spread(threads, |exchange| {
        let mut observer = make(exchange.share(run.size));
        let watcher = observer.as_mut().map(|observer| observer as &mut dyn Observer);
        find(run, filter, watcher, exchange).map(|found| (found, observer))
    });
    let (mut sums, mut tally, mut observers) = (Sums::default(), Tally::default(), Vec::new());
    for share in shares {
        let ((own, of_all), observer) = share?;
        (sums, tally) = (own.add(sums), of_all);
        observers.extend(observer);
    }
    Ok((conclude(run, filter, sums, tally, &mut Alone)?, observers))
}

/// [`analyse`] for one of several workers. Each gets the whole answer.
pub fn analyse_shared(run: &Run, filter: &Filter, exchange: &mut dyn Exchange) -> Result<Waits> {
    let filter = &within_kept_events(run, filter);
    let (sums, tally) = find(run, filter, None, exchange)?;
    let sums = exchange.allgather(sums)?.into_iter().reduce(Sums::add).unwrap_or_default();
    conclude(run, filter, sums, tally, exchange)
}

/// Tells an observer of the waits of one worker's ranks, and sums nothing up.
pub fn tell(
    run: &Run,
    filter: &Filter,
    observer: &mut dyn Observer,
    exchange: &mut dyn Exchange,
) -> Result<()> {
    let (_, tally) = find(run, &within_kept_events(run, filter), Some(observer), exchange)?;
    warn(run, &tally);
    Ok(())
}

/// Ranks drop their old events at different moments, and can be compared only after the latest.
pub fn within_kept_events(run: &Run, filter: &Filter) -> Filter {
    Filter { since: run.events_since().max(filter.since), ..filter.clone() }
}

/// The sums of this worker's ranks, and the tally of all.
fn find(
    run: &Run,
    filter: &Filter,
    observer: Watcher<'_>,
    exchange: &mut dyn Exchange,
) -> Result<(Sums, Tally)> {
    let mut plan = Plan::shared(run, exchange)?;
    plan.follow_locks(exchange)?;
    if filter.stops {
        plan.horizon = filter.window().end;
    }
    let mut finder = Finder::new(&plan, filter, observer.map(|observer| observer as _));
    let tally = plan.replay_shared(&mut finder, exchange)?;
    let Finder { mut sums, jumps, mut observer, .. } = finder;
    sums.critical = jumps.critical_path(&plan, &filter.window(), &mut observer, exchange)?;
    if let Some(observer) = observer {
        sums.causes.iter().for_each(|(&(rank, stretch), times)| observer.caused(rank, stretch, times.0));
        sums.critical
            .iter()
            .for_each(|&(rank, stretch, time)| observer.critical_stretch(rank, stretch, time));
    }
    Ok((sums, tally))
}

fn conclude(
    run: &Run,
    filter: &Filter,
    sums: Sums,
    tally: Tally,
    exchange: &mut dyn Exchange,
) -> Result<Waits> {
    warn(run, &tally);
    let mut waits = Waits::new(run, sums, tally);
    if waits.wall_ns == Nanos(0) && (filter.since.is_some() || filter.until.is_some()) {
        let start = run.ranks.iter().map(|rank| rank.run_time().start).min().unwrap_or_default();
        let end = run.ranks.iter().map(|rank| rank.run_time().end).max().unwrap_or_default();
        let (start, end) = (units::time(start), units::time(end));
        run.warn(format!("the time chosen has none of the run, which is recorded from {start} to {end}"));
    }
    sampled::name_functions(run, filter, &mut waits, exchange)?;
    Ok(waits)
}

fn warn(run: &Run, tally: &Tally) {
    // A partner that MPITRACE_KEEP dropped had begun before the time that the answer is about.
    let only_dropped =
        run.events_since().is_some() && run.is_complete() && !run.ranks.iter().any(Rank::is_partial);
    for (reason, &count) in tally.unknown.iter().filter(|it| !(only_dropped && *it.0 == Reason::Skipped)) {
        let (operations, why) = (units::plural(count, "operation"), reason.explanation().unwrap_or_default());
        run.warn(format!("any waiting in {operations} is not counted, because {why}"));
    }
    if tally.partial_collectives > 0 && !only_dropped {
        let collectives = units::plural(tally.partial_collectives, "collective");
        run.warn(format!(
            "the trace lacks members of {collectives}, so the waiting there may have been longer"
        ));
    }
}

#[cfg(test)]
mod tests;
