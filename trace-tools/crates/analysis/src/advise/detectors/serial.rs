//! Work that is spread evenly, and yet not done at the same time: a serial chain, or an imbalance that shifts.

use trace_base::units::RankSet;
use trace_format::Nanos;
use trace_load::Rank;

use super::imbalance::NOISE_PERCENT;
use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::StretchRow;

/// A critical path that has more computation than any one rank.
#[derive(Clone, Debug, PartialEq)]
pub struct HandedOver {
    /// The computation on the critical path.
    pub on_path: Nanos,
    /// The most on any one rank.
    pub most: Nanos,
    /// Why the path changes ranks.
    pub how: Handover,
}

/// Why the critical path goes from rank to rank.
#[derive(Clone, Debug, PartialEq)]
pub enum Handover {
    /// Each rank starts its work only when another has finished.
    SerialChain {
        /// The ranks that take turns.
        ranks: RankSet,
        /// How long they wait for their turns.
        waiting: Nanos,
        /// Whether they mostly work at once, and wait only while that pipeline fills and drains.
        is_pipeline: bool,
    },
    /// From step to step, a different rank is the slowest.
    ShiftingImbalance {
        /// The function that the samples point to.
        sampled_function: Option<String>,
    },
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = HandedOver;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let (waits, (_, most)) = (evidence.waits, evidence.busiest()?);
        let is_computation = |row: &&StretchRow| row.code.from.is_some();
        let on_path: Nanos = waits.critical_path.iter().filter(is_computation).map(|row| row.time_ns).sum();
        if evidence.filter.ranks.is_some() || (on_path - most) * 100 < waits.wall_ns * NOISE_PERCENT {
            return None;
        }
        let in_turn: Nanos = waits.serial_causes.iter().map(|row| row.time_ns).sum();
        // Where a collective ends each round, half of a chain's waiting is in that collective.
        let (cause, how) = if in_turn * 3 >= waits.waiting_ns.iter().copied().sum() {
            let notable = waits.critical_path.iter().filter(|row| row.time_ns * 1_000_000 > on_path);
            let ranks = notable.map(|row| row.rank).collect();
            let is_pipeline = waits.computing_ns.iter().copied().sum::<Nanos>() * 2 > on_path * 3;
            (waits.serial_causes.first()?, Handover::SerialChain { ranks, waiting: in_turn, is_pipeline })
        } else {
            let cause = waits.causes.iter().find(is_computation)?;
            (cause, Handover::ShiftingImbalance { sampled_function: cause.sampled_function.clone() })
        };
        let (problem, place) = (HandedOver { on_path, most, how }, Place::Code(cause.code.clone()));
        Some(Item { problem, rank: cause.rank, place, saves_ns: on_path - most }.mended_by(Mend::Overlap))
    }
}
