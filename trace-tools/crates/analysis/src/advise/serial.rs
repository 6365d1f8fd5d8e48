//! A serialised chain: each rank starts its work only when another has finished.

use trace_base::units::{self, time};
use trace_format::Nanos;

use super::{Evidence, Item, imbalance};
use crate::waits::Waits;

fn in_turn(waits: &Waits) -> Nanos {
    waits.serial_causes.iter().map(|row| row.time_ns).sum()
}

/// Whether ranks mostly wait for their turn. Where a collective ends each round, half of a chain's
/// waiting is in that collective.
pub(super) fn prevails(waits: &Waits) -> bool {
    in_turn(waits) * 3 >= waits.waiting_ns.iter().copied().sum()
}

pub(super) fn advise(evidence: &Evidence<'_>) -> Option<Item> {
    let waits = evidence.waits;
    let (on_path, most) = imbalance::handed_over(evidence).filter(|_| prevails(waits))?;
    let cause = waits.serial_causes.first()?;
    let ranks = units::ranks(
        waits.critical_path.iter().filter(|row| row.time_ns * 1_000_000 > on_path).map(|row| row.rank),
    );
    let message =
        format!("A serialised chain: {ranks} work in turn, each waiting for a message from the one before.");
    Some(Item {
        evidence: format!(
            "The critical path has {} of computation, though no rank has more than {}. They wait {} for their turns.",
            time(on_path),
            time(most),
            time(in_turn(waits))
        ),
        remedy: "Send what the next rank needs before doing the rest of the work, pass it on in smaller pieces so that \
                 the ranks overlap, or use MPI_Scan."
            .into(),
        ..Item::new("serial_chain", cause.rank, on_path - most, message).at(&cause.code.to, &cause.code)
    })
}
