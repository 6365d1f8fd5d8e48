//! Sums of counters, and the figures that follow from them.

mod breakdown;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::{Counter, Nanos};

pub use breakdown::{Breakdown, Cause, Part, Rating};

/// What each counter counted, by the name that it was asked for. One that is absent has `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(pub BTreeMap<String, Option<u64>>);

/// Each derived figure: its name, its title in a table, and the counters that it is the quotient of.
pub const RATIOS: &[(&str, &str, &str, &str)] = &[
    ("instructions_per_cycle", "IPC", "instructions", "cycles"),
    ("branch_miss_rate", "Branch miss", "branch-misses", "branches"),
    ("l1_data_miss_rate", "L1 miss", "L1-dcache-load-misses", "L1-dcache-loads"),
    ("l1_instruction_miss_rate", "L1i miss", "L1-icache-load-misses", "L1-icache-loads"),
    ("cache_miss_rate", "Cache miss", "cache-misses", "cache-references"),
    ("last_level_miss_rate", "LLC miss", "LLC-load-misses", "LLC-loads"),
    ("data_tlb_miss_rate", "TLB miss", "dTLB-load-misses", "L1-dcache-loads"),
];

impl Counts {
    /// Adds to one counter. `None` only notes that it was asked for.
    pub fn count(&mut self, name: &str, count: Option<u64>) {
        match self.0.get_mut(name) {
            Some(sum) => *sum = count.map(|count| count.saturating_add(sum.unwrap_or(0))).or(*sum),
            None => _ = self.0.insert(name.into(), count),
        }
    }

    /// Adds others.
    pub fn add(&mut self, more: &Self) {
        for (name, count) in &more.0 {
            self.count(name, *count);
        }
    }

    /// Whether no counter was asked for.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is left without `part`.
    pub fn less(&self, part: &Self) -> Self {
        let less = |name, count: u64| count.saturating_sub(part.0.get(name).copied().flatten().unwrap_or(0));
        Self(
            self.0.iter().map(|(name, count)| (name.clone(), count.map(|count| less(name, count)))).collect(),
        )
    }

    /// The count of an event, under whichever of its names it was asked for. A preset that holds only on some
    /// processors goes by its own name alone, since the tracer has then checked the processor.
    pub fn of(&self, event: &str) -> Option<f64> {
        let (counter, is_particular) = (Counter::named(event)?, Counter::is_misleading(event, None));
        let is_it = |name: &str| match is_particular {
            true => name.eq_ignore_ascii_case(event),
            false => Counter::named(name) == Some(counter),
        };
        self.0.iter().filter(|(name, _)| is_it(name)).find_map(|(_, count)| Some((*count)? as f64))
    }

    /// The figures that these counts give, over so much time.
    pub fn derived(&self, time: Nanos) -> BTreeMap<&'static str, f64> {
        let quotient =
            |above, below: Option<f64>| Some(self.of(above)? / below.filter(|&below| below > 0.0)?);
        let ratios = RATIOS.iter().map(|&(name, _, above, below)| (name, quotient(above, self.of(below))));
        let speed = ("instructions_per_second", quotient("instructions", Some(time.0 as f64 / 1e9)));
        ratios.chain([speed]).filter_map(|(name, figure)| Some((name, figure?))).collect()
    }
}
