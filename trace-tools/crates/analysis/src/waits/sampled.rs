//! Names the function behind a delay, from the samples taken in the stretch of code that caused it.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rustc_hash::FxHashMap;
use trace_format::{Nanos, ThreadId, WorldRank};
use trace_load::exchange::Exchange;
use trace_load::symbols::Call;
use trace_load::{Filter, Rank, Run};

use super::{CallSite, Places, StretchRow, Waits};
use crate::samples;

/// How many rows of each list get a function's name. Each of their ranks has to be read again.
const NAMED_ROWS: usize = 12;

type Times = BTreeMap<String, Nanos>;

/// Where one rank's samples fall.
#[derive(Default)]
struct Sampled {
    /// By the calls after and before them.
    stretches: BTreeMap<(Call, Option<Call>), Times>,
    all: Times,
}

impl Sampled {
    fn of(run: &Run, rank: &Rank, filter: &Filter) -> Self {
        let mut threads = BTreeMap::<ThreadId, (Option<CallSite>, VecDeque<_>)>::new();
        samples::for_each(run, rank, filter.window(), |sample| {
            threads.entry(sample.thread).or_default().1.push_back((
                sample.at,
                sample.weight,
                sample.path.clone(),
            ));
        });
        let mut sums = FxHashMap::<_, Nanos>::default();
        rank.for_each_event(|event| {
            let Some((last, waiting)) = threads.get_mut(&event.thread) else { return };
            if event.shape.function.is_mpi() && !event.shape.failed_poll {
                let call = (event.shape.function, event.shape.site);
                while let Some((_, weight, path)) = waiting.pop_front_if(|sample| sample.0 < event.end) {
                    *sums.entry((call, *last, path)).or_default() += weight;
                }
                *last = Some(call);
            }
        });
        let (mut sampled, places) = (Self::default(), Places::new(run));
        for ((to, from, path), time) in sums {
            let stretch = (places.call(rank.id(), to), from.map(|from| places.call(rank.id(), from)));
            for times in [sampled.stretches.entry(stretch).or_default(), &mut sampled.all] {
                *times.entry(path.last().cloned().unwrap_or_default()).or_default() += time;
            }
        }
        sampled
    }

    /// The function of a stretch that takes the most time beyond what it takes on another rank.
    fn blame(&self, row: &StretchRow, other: &Times) -> Option<String> {
        let exact = self.stretches.get(&(row.code.to.clone(), row.code.from.clone()));
        // A stretch may begin at a poll, where samples do not.
        let ending_alike =
            || self.stretches.iter().find(|(stretch, _)| stretch.0 == row.code.to).map(|it| it.1);
        let excess = |name: &String| self.all[name] - other.get(name).copied().unwrap_or_default();
        let times = exact.or_else(ending_alike)?;
        times.iter().max_by_key(|&(name, &time)| (time.min(excess(name)), time)).map(|(name, _)| name.clone())
    }
}

/// Fills in `sampled_function` for the longest stretches of computation. A worker has only its own samples.
pub fn name_functions(
    run: &Run,
    filter: &Filter,
    waits: &mut Waits,
    exchange: &mut dyn Exchange,
) -> Result<()> {
    let computing = |rank: &Rank| waits.computing_ns[rank.id().0 as usize];
    let sampled = run.ranks.iter().filter(|rank| !rank.trace.samples.is_empty());
    let lightest = sampled.min_by_key(|rank| computing(rank));
    let lightest = lightest.map(|rank| (computing(rank), Sampled::of(run, rank, filter).all));
    let Some((_, usual)) = exchange.allgather(lightest)?.into_iter().flatten().min_by_key(|(time, _)| *time)
    else {
        return Ok(());
    };
    let lists = [&mut waits.causes, &mut waits.serial_causes, &mut waits.critical_path];
    let rows = lists.into_iter().flat_map(|rows| rows.iter_mut().take(NAMED_ROWS));
    let imbalances = waits.imbalances.iter_mut().take(NAMED_ROWS).map(|imbalance| &mut imbalance.longest);
    let rows: Vec<_> = rows.chain(imbalances).filter(|row| row.code.from.is_some()).collect();
    let mut ranks = BTreeMap::<WorldRank, Sampled>::new();
    let blame = |row: &&mut StretchRow| {
        let rank = run.rank(row.rank)?;
        ranks.entry(row.rank).or_insert_with(|| Sampled::of(run, rank, filter)).blame(row, &usual)
    };
    let mut names = exchange.allgather(Vec::from_iter(rows.iter().map(blame)))?;
    for (at, row) in rows.into_iter().enumerate() {
        row.sampled_function = names.iter_mut().find_map(|theirs| theirs[at].take());
    }
    Ok(())
}
