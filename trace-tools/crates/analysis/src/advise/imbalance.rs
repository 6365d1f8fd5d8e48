//! Load imbalance: always the same rank has the most work, or each time another.

use trace_base::units::{self, time};
use trace_format::Nanos;

use super::{Evidence, Item, serial};
use crate::waits::Imbalance;

/// Even equal work takes a few percent longer on one core than on another.
const NOISE_PERCENT: u64 = 5;

pub(super) fn steady(evidence: &Evidence<'_>) -> Option<Item> {
    let (waits, (rank, most, mean)) = (evidence.waits, evidence.computation()?);
    if (most - mean) * 100 < waits.wall_ns * NOISE_PERCENT {
        return None;
    }
    let message =
        format!("Load imbalance: rank {rank} computes for {}, and the mean is {}.", time(most), time(mean));
    let mut item = Item::new("load_imbalance", rank, most - mean, message);
    let mut facts = Vec::new();
    if let Some(Imbalance { longest, mean_ns }) = waits.imbalances.iter().find(|row| row.longest.rank == rank)
    {
        item = item.at(&longest.code.to, &longest.code);
        // A far greater excess than the rank's own means that others do this work between other calls.
        let comparable = (longest.time_ns - *mean_ns) * 2 <= (most - mean) * 3;
        let usual = if comparable { format!(", and the mean is {}", time(*mean_ns)) } else { String::new() };
        facts.push(format!("It spends {} there{usual}.", time(longest.time_ns)));
        item.message += &longest.culprit();
    }
    let (caused, all) = (waits.caused_ns[rank.0 as usize], waits.waiting_ns.iter().copied().sum::<Nanos>());
    if caused > Nanos(0) {
        let share = units::percent(units::share(caused.0, all.0));
        facts.push(format!("Its work causes {} of waiting, which is {share} of all.", time(caused)));
    }
    let nearly_as_slow = |other: &_| waits.computing_ns[*other as usize] * 2 > most + mean;
    let slow = units::ranks((0..evidence.run.size).filter(nearly_as_slow).map(trace_format::WorldRank));
    let remedy = format!(
        "Move work from {slow} to the others: change the decomposition, or balance it as the run goes."
    );
    Some(Item { evidence: facts.join(" "), remedy, ..item })
}

/// The critical path has more computation than any one rank, because it goes from rank to rank.
pub(super) fn handed_over(evidence: &Evidence<'_>) -> Option<(Nanos, Nanos)> {
    let path = evidence.waits.critical_path.iter().filter(|row| row.code.from.is_some());
    let (on_path, (_, most, _)) = (path.map(|row| row.time_ns).sum::<Nanos>(), evidence.computation()?);
    let worth =
        evidence.filter.ranks.is_none() && (on_path - most) * 100 >= evidence.waits.wall_ns * NOISE_PERCENT;
    worth.then_some((on_path, most))
}

pub(super) fn shifting(evidence: &Evidence<'_>) -> Option<Item> {
    let (on_path, most) = handed_over(evidence).filter(|_| !serial::prevails(evidence.waits))?;
    let cause = evidence.waits.causes.iter().find(|row| row.code.from.is_some())?;
    let message = format!(
        "Shifting load imbalance: from step to step, a different rank is the slowest.{}",
        cause.culprit()
    );
    Some(Item {
        evidence: format!(
            "The critical path has {} of computation, though no rank has more than {}.",
            time(on_path),
            time(most)
        ),
        remedy: "If the work moves between ranks, balance it more often, or synchronise less often so that it evens \
                 out. If it does not, other jobs or the system are disturbing the ranks."
            .into(),
        ..Item::new("shifting_imbalance", cause.rank, on_path - most, message).at(&cause.code.to, &cause.code)
    })
}
