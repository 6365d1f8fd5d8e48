//! What to fix first: one short list, ranked by the run time at stake.
//!
//! Each piece of advice is one file. It is either a function of the [`Evidence`], listed in
//! [`advise`], or a [`Habit`](habits::Habit) that watches each rank's calls.

mod barriers;
mod cores;
mod file_access;
mod habits;
mod imbalance;
mod loops;
mod polling;
mod serial;
mod slow_instructions;
mod tiny_messages;
mod wrong_order;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use trace_base::units;
use trace_format::{Nanos, WorldRank};
use trace_load::exchange::InMemory;
use trace_load::symbols::Call;
use trace_load::{Filter, Rank, Run};

use crate::totals::Merge;
use crate::waits::{self, Efficiency, Observer, Waits};
use habits::Habits;

/// Less than this share of the run, in percent, is not worth anyone's time.
pub const LEAST_PERCENT: u64 = 3;
/// Nor is less than this, which is within the noise of any machine.
const LEAST: Nanos = Nanos(1_000_000);

/// The answer of `advise`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    /// The program's name.
    pub program: String,
    /// How many ranks the answer is about.
    pub ranks: u32,
    /// Their longest run time.
    pub wall_ns: Nanos,
    /// How well they use it.
    pub efficiency: Efficiency,
    /// What to fix, the most rewarding first. The times overlap, and do not add up.
    pub advice: Vec<Item>,
    /// What the trace cannot show.
    pub notes: Vec<String>,
}

/// One thing to fix.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    /// Its kind, such as `load_imbalance`.
    pub kind: &'static str,
    /// What is wrong.
    pub message: String,
    /// Where, in words.
    pub place: String,
    /// What shows it.
    pub evidence: String,
    /// What to try.
    pub remedy: String,
    /// The rank that is most concerned.
    pub rank: WorldRank,
    /// The call at which to look, or at the end of the code at which to look.
    pub function: Option<&'static str>,
    /// The function that makes that call.
    pub caller: Option<String>,
    /// Its source file.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
    /// That call, with the path that has most of the stake.
    #[serde(flatten, serialize_with = "Call::serialize_path")]
    pub call: Option<Call>,
    /// The run time at stake: about the most that mending it can save.
    pub saves_ns: Nanos,
}

impl Item {
    /// An item without a place, evidence or remedy yet.
    fn new(kind: &'static str, rank: WorldRank, saves_ns: Nanos, message: String) -> Self {
        let (place, evidence, remedy) = Default::default();
        let (function, caller, file, line, call) = Default::default();
        Self { kind, message, place, evidence, remedy, rank, function, caller, file, line, call, saves_ns }
    }

    /// Sets the call at which to look, and the words for the place.
    fn at(self, call: &Call, place: &impl ToString) -> Self {
        let (function, location, call) = (call.function, &call.path.site, Some(call.clone()));
        let (caller, file, line) = (Some(location.caller.clone()), location.file.clone(), location.line);
        Self { place: place.to_string(), function: Some(function), caller, file, line, call, ..self }
    }
}

/// What advice is drawn from.
struct Evidence<'a> {
    run: &'a Run,
    filter: &'a Filter,
    waits: &'a Waits,
}

impl Evidence<'_> {
    /// The ranks that the answer is about.
    fn ranks(&self) -> impl Iterator<Item = &Rank> {
        self.run.ranks.iter().filter(|rank| self.filter.keeps_rank(rank.id()))
    }

    /// The rank that computes most, its time, and the mean.
    fn computation(&self) -> Option<(WorldRank, Nanos, Nanos)> {
        let times =
            || self.ranks().map(|rank| (self.waits.computing_ns[rank.id().0 as usize], Reverse(rank.id())));
        let (most, Reverse(rank)) = times().max()?;
        let total: u128 = times().map(|(time, _)| u128::from(time.0)).sum();
        Some((rank, most, Nanos((total / u128::from(self.waits.ranks.max(1))) as u64)))
    }
}

/// Analyses the waiting of a run whose clocks have been corrected, and advises on it, in one replay.
/// Each thread of the replay also has an observer from `observe`, and these are merged.
pub fn advise<O: Observer + Merge>(
    run: &Run,
    filter: &Filter,
    observe: impl Fn() -> O + Sync,
) -> Result<(Waits, Advice, O)> {
    let threads = InMemory::workers_for(run.ranks.len());
    let (waits, (habits, observer)) =
        waits::analyse_on_threads(run, filter, threads, |share| (Habits::new(run, share), observe()))?;
    let evidence = Evidence { run, filter, waits: &waits };
    let advisers =
        [imbalance::steady, imbalance::shifting, serial::advise, wrong_order::advise, cores::advise];
    let mut advice: Vec<_> = advisers.iter().filter_map(|advise| advise(&evidence)).collect();
    advice.extend(habits.advise(&evidence));
    advice.extend(slow_instructions::advise(&evidence));
    advice.retain(|item| item.saves_ns >= LEAST && item.saves_ns * 100 >= waits.wall_ns * LEAST_PERCENT);
    advice.sort_by_key(|item| Reverse(item.saves_ns));
    let (notes, Waits { program, ranks, wall_ns, efficiency, .. }) = (notes(&evidence), &waits);
    let advice = Advice {
        program: program.clone(),
        ranks: *ranks,
        wall_ns: *wall_ns,
        efficiency: *efficiency,
        advice,
        notes,
    };
    Ok((waits, advice, observer))
}

fn notes(evidence: &Evidence<'_>) -> Vec<String> {
    let loaded =
        BTreeSet::from_iter(evidence.ranks().flat_map(|rank| rank.trace.state.accelerators.iter().cloned()));
    let accelerators = (!loaded.is_empty()).then(|| {
        format!(
            "{} {} loaded. Work on accelerators and traffic between them is not in the trace: the time that a \
             rank waits for them shows as computation.",
            Vec::from_iter(loaded.iter().map(String::as_str)).join(" and "),
            if loaded.len() == 1 { "is" } else { "are" },
        )
    });
    let stuck = evidence.waits.unfinished_ns;
    let stuck = (stuck * 100 > evidence.waits.wall_ns * LEAST_PERCENT).then(|| {
        format!(
            "The ranks spent {} in calls that never returned. `trace-tools check` says why.",
            units::time(stuck)
        )
    });
    accelerators.into_iter().chain(stuck).collect()
}

#[cfg(test)]
mod tests;
