//! Receives in the wrong order: a rank waits for one message while another is already there.

use trace_base::units::{self, time};
use trace_format::Nanos;

use super::{Evidence, Item};
use crate::waits::Pattern;

pub(super) fn advise(evidence: &Evidence<'_>) -> Option<Item> {
    let waits = evidence.waits;
    let rows = || waits.patterns.iter().filter(|row| row.pattern == Pattern::WrongOrder);
    let worst = rows().next()?;
    let own = || rows().filter(|row| row.rank == worst.rank);
    let (waited, count) = (own().map(|row| row.time_ns).sum::<Nanos>(), own().map(|row| row.waits).sum());
    let message = format!(
        "Receives in the wrong order: rank {} waits for one message while an earlier one has no receive yet.",
        worst.rank
    );
    // One rank's waiting, spread over all: another order saves time only if there is work to do meanwhile.
    let saves = Nanos(waits.total(Pattern::WrongOrder).0 / u64::from(waits.ranks.max(1)));
    Some(Item {
        evidence: format!("It has {} of this kind, for {} in all.", units::plural(count, "wait"), time(waited)),
        remedy: "Post all the receives first with MPI_Irecv and take them as they come with MPI_Waitany, or receive \
                 with MPI_ANY_SOURCE."
            .into(),
        ..Item::new("wrong_order", worst.rank, saves, message).at(&worst.call, &worst.call)
    })
}
