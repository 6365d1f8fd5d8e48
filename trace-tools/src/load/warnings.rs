//! What a user must know before trusting an answer: what is missing, damaged or unfinished.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::file::{self, Ending, Loss};
use trace_format::{Nanos, WorldRank};

use super::{Rank, Run};
use crate::units::{self, RankSet};

/// How many damaged files are named one by one.
const NAMED: usize = 8;

/// What is wrong with one rank's trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    rank: WorldRank,
    /// How it ended, if not well, in words that follow "ranks 0-3".
    ending: Option<String>,
    last_heard: Nanos,
    damage: Option<String>,
}

impl Condition {
    pub(super) fn of(rank: &Rank) -> Self {
        let trace = &rank.trace;
        let ending = match (&trace.ending, trace.tail_unknown) {
            (Ending::Finished, _) => None,
            (Ending::Running, _) => Some("still running; this is the trace up to {}".into()),
            (Ending::Aborted, _) => Some("called MPI_Abort at {}".into()),
            (Ending::Exited, _) => Some("exited without MPI_Finalize at {}".into()),
            (Ending::Died, false) => Some("killed or crashed, last heard of at {}".into()),
            (Ending::Died, true) => Some(
                "killed, crashed or cut short, last heard of at {}; the last second's events may be missing"
                    .into(),
            ),
            (Ending::Stopped(why), _) => {
                Some(format!("events are missing from {{}} on, when recording stopped: {why}"))
            }
        };
        let at = |ticks| units::time(rank.timebase.time(ticks));
        let problems = rank.problems();
        let mut losses: Vec<_> = (problems.iter())
            .map(|problem| match problem.loss {
                Loss::Events { since, until, .. } => {
                    format!("{} (from {} to {})", problem.loss, at(since), at(until))
                }
                _ => problem.loss.to_string(),
            })
            .collect();
        losses.sort_unstable();
        if losses.len() > 3 {
            losses.splice(3.., ["and more".into()]);
        }
        let damage = (!losses.is_empty())
            .then(|| format!("{} (rank {}): {}", trace.path.display(), rank.id(), losses.join("; ")));
        Self { rank: rank.id(), ending, last_heard: rank.last_heard(), damage }
    }
}

impl Run {
    /// Adds a warning of an analysis' own, once.
    pub fn warn(&self, warning: String) {
        let mut remarks = self.remarks.lock().expect("no reader panics");
        if !remarks.contains(&warning) {
            remarks.push(warning);
        }
    }

    /// Says which run this is, if the user did not pick it and there are others.
    pub fn note(&self) -> Option<String> {
        let (folder, runs, run) = (self.folder.display(), self.runs.len(), self.index + 1);
        let which = if run == runs { "the newest".into() } else { format!("run {run}") };
        (self.by_default).then(|| {
            format!("{folder} holds {runs} runs, and this is {which}. `info` lists them; --run N picks one")
        })
    }

    /// Everything that is missing or damaged, as far as the trace has been read. Ask after the analysis.
    pub fn warnings(&self) -> Vec<String> {
        let troubled = self.ranks.iter().filter(|rank| !rank.is_complete());
        let mut warnings =
            self.describe(&self.missing_ranks(), &troubled.map(Condition::of).collect::<Vec<_>>());
        warnings.extend(self.partial());
        warnings.extend(self.symbols.warnings());
        warnings.extend(self.remarks.lock().expect("no reader panics").iter().cloned());
        warnings
    }

    /// Says what the user had the tracer leave out.
    fn partial(&self) -> Option<String> {
        let paused =
            || self.ranks.iter().filter(|rank| rank.trace.definitions.recording.pauses().next().is_some());
        let pauses = paused().map(Rank::paused).max().map(|longest| {
            format!(
                "recording was paused for up to {} on {}",
                units::time(longest),
                units::ranks(paused().map(Rank::id))
            )
        });
        let excluded = self
            .ranks
            .iter()
            .map(|rank| &rank.trace.definitions.recording.excluded)
            .max_by_key(|it| it.len());
        let excluded = excluded.filter(|functions| !functions.is_empty()).map(|functions| {
            let named = Vec::from_iter(functions.iter().take(3).map(|function| function.name())).join(", ");
            let more = if functions.len() > 3 {
                format!(" and {} more", functions.len() - 3)
            } else {
                String::new()
            };
            format!("MPITRACE_EXCLUDE left out {named}{more}, whose time shows as computation")
        });
        let reasons = Vec::from_iter(pauses.into_iter().chain(excluded));
        (!reasons.is_empty()).then(|| format!("the trace is partial: {}", reasons.join("; ")))
    }

    pub(super) fn describe(&self, missing: &RankSet, conditions: &[Condition]) -> Vec<String> {
        let mut warnings = Vec::new();
        for (path, why) in self.unreadable.iter().take(NAMED) {
            let whose = file::parse_name(path).map(|(_, rank)| format!(" (rank {rank})"));
            warnings.push(format!("{}{} {why}", path.display(), whose.unwrap_or_default()));
        }
        if let Some(more @ 1..) = self.unreadable.len().checked_sub(NAMED) {
            warnings.push(format!("{} cannot be read", units::plural(more as u64, "more file")));
        }
        if !missing.is_empty() {
            let (missing, size) = (missing.phrase(), units::count(self.size.into()));
            warnings.push(format!("{missing} of {size}: no trace, so the answer is for the others only"));
        }
        let damaged = || conditions.iter().filter(|condition| condition.damage.is_some());
        warnings.extend(damaged().take(NAMED).filter_map(|condition| condition.damage.clone()));
        if damaged().count() > NAMED {
            let ranks = units::ranks(damaged().skip(NAMED).map(|condition| condition.rank));
            warnings.push(format!("{ranks}: damaged too. `info --format json` names each file"));
        }
        let mut endings = BTreeMap::<&str, Vec<&Condition>>::new();
        for condition in conditions {
            condition.ending.iter().for_each(|ending| endings.entry(ending).or_default().push(condition));
        }
        for (ending, ranks) in endings {
            let earliest = ranks.iter().map(|condition| condition.last_heard).min().unwrap_or_default();
            let ranks = units::ranks(ranks.iter().map(|condition| condition.rank));
            warnings.push(format!("{ranks}: {}", ending.replacen("{}", &units::time(earliest), 1)));
        }
        warnings
    }
}
