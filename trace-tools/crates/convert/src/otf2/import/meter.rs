//! Turns one thread's running totals of metrics into what was counted before and in each event.

use std::collections::BTreeMap;

use trace_format::{Action, CounterId};

use super::catalogue::Metric;

#[derive(Default)]
pub struct Meter(BTreeMap<CounterId, Dial>);

#[derive(Default)]
struct Dial {
    total: u64,
    /// The part of `total` that is in one of the next two, or in an earlier event.
    seen: u64,
    outside: u64,
    inside: u64,
}

/// The totals at one moment.
pub type Totals = Vec<(CounterId, u64)>;

impl Meter {
    pub fn read(&mut self, metric: Metric, bits: u64) {
        let value = if metric.is_float { f64::from_bits(bits) as u64 } else { bits };
        let total = &mut self.0.entry(metric.counter).or_default().total;
        *total = if metric.is_increment { total.saturating_add(value) } else { value.max(*total) };
    }

    /// Says where the thread has been since it last said so.
    pub fn lap(&mut self, was_in_mpi: bool) {
        for dial in self.0.values_mut() {
            let counted = dial.total - std::mem::replace(&mut dial.seen, dial.total);
            *if was_in_mpi { &mut dial.inside } else { &mut dial.outside } += counted;
        }
    }

    pub fn totals(&self) -> Totals {
        self.0.iter().map(|(&counter, dial)| (counter, dial.total)).collect()
    }

    /// The readings for an event. The end of a region has the totals at its beginning.
    pub fn take(&mut self, region_began: Option<&Totals>) -> impl Iterator<Item = Action> {
        self.0.iter_mut().map(move |(&counter, dial)| {
            let (before, in_mpi) = (std::mem::take(&mut dial.outside), std::mem::take(&mut dial.inside));
            let earlier = |totals: &Totals| totals.iter().find(|it| it.0 == counter).map_or(0, |it| it.1);
            let inside = region_began.map_or(in_mpi, |totals| dial.total - earlier(totals));
            Action::Counted { counter, before, inside }
        })
    }
}
