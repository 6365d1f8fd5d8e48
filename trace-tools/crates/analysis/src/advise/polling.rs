//! Busy polling: tests and probes that find nothing, again and again.

use trace_base::units;
use trace_format::Nanos;
use trace_load::Rank;

use super::habits::{Habit, Hotspot, Measure, Seen, Sites, hotspots};
use super::{Evidence, Item};

/// Fewer failed polls than this are no habit.
const LEAST_POLLS: u64 = 1_000;

#[derive(Default)]
pub(super) struct Polling(Sites);

impl Habit for Polling {
    fn see(&mut self, call: &Seen<'_>) {
        if call.event.shape.failed_poll {
            let measure = self.0.entry(call.call).or_default();
            measure.calls = measure.calls.saturating_add(call.event.calls);
            measure.time += call.event.time;
        }
    }

    fn advise<'h>(
        evidence: &Evidence<'_>,
        ranks: impl Iterator<Item = (&'h Rank, &'h Self)> + Clone,
    ) -> Vec<Item> {
        let busy = |measure: &Measure| u8::from(measure.calls >= LEAST_POLLS).into();
        let all = ranks.clone().flat_map(|(rank, own)| hotspots(evidence.run, rank, &own.0, busy));
        // The processor time that is burnt, spread over all ranks.
        let stake =
            Nanos(all.map(|spot| spot.stake).sum::<Nanos>().0 / u64::from(evidence.waits.ranks.max(1)));
        let item = |spot: Hotspot| {
            let Measure { calls, time, .. } = spot.measure;
            Hotspot { stake, call: spot.call.clone(), ..spot }.item(
                "busy_polling",
                format!("Busy polling: rank {} calls {} over and over, and finds nothing.", spot.rank, spot.call.function),
                format!("{} there take {}.", units::plural(calls, "failed poll"), units::time(time)),
                "If there is nothing else to do, block in MPI_Wait, MPI_Waitany or MPI_Probe. If there is, poll less often.",
            )
        };
        let sites = ranks.map(|(rank, own)| (rank, &own.0));
        Vec::from_iter(Hotspot::of(evidence, sites, busy).map(item))
    }
}
