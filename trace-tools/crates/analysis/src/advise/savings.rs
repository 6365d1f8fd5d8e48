//! Replays the run with each candidate mended, and keeps those that save time.

use std::cmp::Reverse;

use anyhow::Result;
use trace_base::order::Order;
use trace_base::units::share;
use trace_format::Nanos;
use trace_load::Filter;
use trace_load::symbols::Call;

use super::Problem;
use super::detector::Evidence;
use super::item::{Candidate, Item};
use crate::efficiency::Factors;
use crate::mend::{self, Mend, Mended};

/// So many calls are named for the time that no item explains.
const UNEXPLAINED_CALLS: usize = 5;

/// How the lost time divides.
pub(super) struct Savings {
    pub items: Vec<Item<Problem>>,
    pub wall: Nanos,
    pub tracer: Nanos,
    pub efficiency: Factors,
    pub lost: Nanos,
    pub unexplained: Nanos,
    pub unexplained_calls: Vec<(Call, Nanos)>,
}

impl Savings {
    /// Judges `candidates`, of which the most specific come first. One that saves under half its share of the run once
    /// those before it are mended has the same cause, and is left out.
    pub fn of(evidence: &Evidence<'_>, mut candidates: Vec<Candidate<Problem>>) -> Result<Self> {
        candidates.retain(|candidate| evidence.is_worth(candidate.item.saves_ns));
        let mends = Vec::from_iter(candidates.iter().map(|candidate| &candidate.mend));
        let alone = mends.iter().map(|&mend| vec![mend]);
        let with_earlier = (1..=mends.len()).map(|count| mends[..count].to_vec());
        let mut trials =
            Vec::from_iter([vec![&Mend::IdealNetwork]].into_iter().chain(alone).chain(with_earlier));
        if mends.is_empty() {
            // The calls that remain are those of the last trial.
            trials.push(Vec::new());
        }
        // Whichever calls an answer shows, a saving is one of the whole run.
        let Filter { ranks, since, until, stops, .. } = evidence.filter.clone();
        let mended =
            mend::replay(evidence.run, &Filter { ranks, since, until, stops, ..Filter::default() }, &trials)?;

        let (alone, with_earlier) = mended.walls[1..].split_at(mends.len());
        let (mut items, mut explained, mut before) = (Vec::new(), Nanos(0), mended.wall);
        for ((Candidate { item, is_bound, saves_computation, .. }, &alone), &after) in
            candidates.into_iter().zip(alone).zip(with_earlier)
        {
            let most = if is_bound { item.saves_ns } else { mended.wall };
            let (saves_ns, adds) = ((mended.wall - alone).min(most), (before - after).min(most));
            if evidence.is_worth(saves_ns) && evidence.is_worth(adds) {
                explained += if saves_computation { Nanos(0) } else { adds };
                let has_own_cause = share(adds.0, before.0) * 2.0 >= share(saves_ns.0, mended.wall.0);
                items.extend(has_own_cause.then_some(Item { saves_ns, ..item }));
            }
            before = after;
        }
        items.order_by_key(|item| Reverse(item.saves_ns));

        let lost = mended.wall - evidence.per_rank(mended.computed.iter().copied().sum());
        let efficiency = Factors::of(evidence.run, &mended, evidence.threads);
        let mut unexplained_calls =
            Vec::from_iter(mended.remaining.into_iter().filter(|(_, time)| *time > Nanos(0)));
        unexplained_calls.order_by(|(a, shorter), (b, longer)| (longer, a).cmp(&(shorter, b)));
        unexplained_calls.truncate(UNEXPLAINED_CALLS);
        let Mended { wall, tracer, .. } = mended;
        Ok(Self { items, wall, tracer, efficiency, lost, unexplained: lost - explained, unexplained_calls })
    }
}
