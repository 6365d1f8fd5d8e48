//! Computation whose counters show what its cycles are lost to.

use super::{Evidence, Item};
use crate::counters::{Cause, Remedy, remedies};

/// For each cause, the region in which it costs most.
pub(super) fn advise(evidence: &Evidence<'_>) -> Vec<Item> {
    let Some((rank, ..)) = evidence.computation() else { return Vec::new() };
    let remedies = remedies(evidence.run, evidence.filter);
    let item = |remedy: &Remedy| {
        let kind = match remedy.part.cause {
            Cause::Data => "slow_data_accesses",
            Cause::InstructionFetch => "slow_instruction_fetch",
            Cause::Branches => "slow_branches",
            Cause::Tlb => "tlb_misses",
            Cause::FloatingPoint => "slow_floating_point",
        };
        let message = format!("Slow computation: cycles are lost to {}.", remedy.part.cause.name());
        Item {
            place: remedy
                .region
                .as_ref()
                .map_or("outside MPI and any region".into(), |name| format!("region {name}")),
            evidence: remedy.finding(),
            remedy: remedy.action().into(),
            ..Item::new(kind, rank, remedy.saves_ns, message)
        }
    };
    Cause::ALL
        .iter()
        .filter_map(|&cause| remedies.iter().find(|remedy| remedy.part.cause == cause))
        .map(item)
        .collect()
}
