//! What a user must know before trusting an answer: what is missing, damaged or unfinished.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_base::units::{self, RankSet};
use trace_format::file::{self, Ending, Loss};
use trace_format::{Function, Launcher, Nanos, WorldRank};

use crate::{Rank, Run};

/// How many damaged files are named one by one.
const NAMED: usize = 8;

/// What is wrong with some of the ranks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    present: RankSet,
    conditions: Vec<Condition>,
    /// The ranks that paused their recording, and for how long.
    paused: Vec<(WorldRank, Nanos)>,
    excluded: BTreeSet<Function>,
    remarks: Vec<String>,
}

/// What is wrong with one rank's trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Condition {
    rank: WorldRank,
    /// How it ended, if not well, in words that follow "ranks 0-3".
    ending: Option<String>,
    last_heard: Nanos,
    damage: Option<String>,
}

impl Condition {
    fn of(rank: &Rank) -> Self {
        let trace = &rank.trace;
        let ending = match (&trace.ending, trace.tail_unknown) {
            (Ending::Finished, _) => None,
            (Ending::Running, _) => Some("still running; this is the trace up to {}".into()),
            (Ending::Aborted, _) => Some("called MPI_Abort at {}".into()),
            (Ending::Exited, _) => Some("exited without MPI_Finalize at {}".into()),
            (Ending::Died, false) => Some("killed or crashed, last heard of {when}".into()),
            (Ending::Died, true) => {
                let last = match trace.header.write_interval {
                    Nanos(..=1_000_000_000) => "the last second's events".into(),
                    interval => format!("the events of the last {}", units::time(interval)),
                };
                Some(format!(
                    "killed, crashed or cut short, last heard of {{when}}; {last} may be missing, \
                     until `trace-tools collect` has run on their nodes"
                ))
            }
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
        losses.order();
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

    /// Whether `simulate` made it up.
    pub fn is_simulated(&self) -> bool {
        self.ranks.first().is_some_and(|rank| rank.trace.header.run_key == crate::SIMULATED_RUN)
    }

    /// Says so if the launcher started several processes, and each took itself for a whole job.
    pub fn wrong_launcher(&self) -> Option<String> {
        let Launcher { name, processes } = self.runs[self.index].wrong_launcher.as_ref()?;
        let mpi = self.ranks.first()?.trace.header.mpi.split(',').next()?.split_whitespace();
        let remedy = match name.as_str() {
            "srun" => "give srun the right --mpi (`srun --mpi=list` names them)",
            _ => "use the mpirun that belongs to that MPI",
        };
        Some(format!(
            "wrong launcher? {name} started {processes} processes, and each ran as a job of one rank. \
             The program uses {}. Unless that was meant, {remedy}",
            mpi.collect::<Vec<_>>().join(" ")
        ))
    }

    /// Everything that is missing or damaged, as far as the trace has been read. Ask after the analysis.
    pub fn warnings(&self) -> Vec<String> {
        self.describe(vec![self.trouble(0..self.size)])
    }

    /// What is wrong with a share of the ranks.
    pub(crate) fn trouble(&self, share: Range<u32>) -> Trouble {
        let ranks = self.ranks.iter().filter(|rank| share.contains(&rank.id().0));
        let mut remarks = self.symbols.binaries.warnings();
        remarks.extend(self.remarks.lock().expect("no reader panics").iter().cloned());
        if ranks.clone().any(Rank::was_overtaken) {
            remarks.push(
                "the running job dropped old events while they were read, so the answer lacks some calls"
                    .into(),
            );
        }
        Trouble {
            present: ranks.clone().map(Rank::id).collect(),
            paused: (ranks.clone().filter(|rank| rank.trace.definitions.recording.pauses().next().is_some()))
                .map(|rank| (rank.id(), rank.paused()))
                .collect(),
            excluded: ranks
                .clone()
                .flat_map(|rank| &rank.trace.definitions.recording.excluded)
                .copied()
                .collect(),
            conditions: ranks.filter(|rank| !rank.is_complete()).map(Condition::of).collect(),
            remarks,
        }
    }

    /// The warnings for the shares of all the ranks, in order.
    pub(crate) fn describe(&self, shares: Vec<Trouble>) -> Vec<String> {
        let present = shares.iter().flat_map(|share| share.present.ranges().iter().copied());
        let missing = RankSet::of_ranges(present).complement(self.size);
        let conditions: Vec<&Condition> = shares.iter().flat_map(|share| &share.conditions).collect();
        let mut warnings = Vec::from_iter(self.wrong_launcher());
        warnings.extend(
            self.is_simulated().then(|| "this run is simulated, so all its times are predictions".into()),
        );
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
        for &condition in &conditions {
            condition.ending.iter().for_each(|ending| endings.entry(ending).or_default().push(condition));
        }
        for (ending, ranks) in endings {
            let times = ranks.iter().map(|condition| condition.last_heard);
            let [earliest, latest] =
                [times.clone().min(), times.max()].map(|time| units::time(time.unwrap_or_default()));
            let when = if earliest == latest {
                format!("at {latest}")
            } else {
                format!("between {earliest} and {latest}")
            };
            let ranks = units::ranks(ranks.iter().map(|condition| condition.rank));
            warnings.push(format!(
                "{ranks}: {}",
                ending.replacen("{}", &earliest, 1).replacen("{when}", &when, 1)
            ));
        }
        warnings.extend(partial(&shares, self.is_imported()));
        warnings
            .extend(BTreeSet::from_iter(shares.iter().flat_map(|share| &share.remarks)).into_iter().cloned());
        warnings
    }
}

/// Says what the user had the tracer leave out, or what an imported archive lacks.
fn partial(shares: &[Trouble], is_imported: bool) -> Option<String> {
    let paused = || shares.iter().flat_map(|share| &share.paused);
    let pauses = paused().map(|(_, time)| *time).max().map(|longest| {
        let ranks = units::ranks(paused().map(|(rank, _)| *rank));
        format!("recording was paused for up to {} on {ranks}", units::time(longest))
    });
    let mut functions = BTreeSet::from_iter(shares.iter().flat_map(|share| &share.excluded));
    // An archive that begins after `MPI_Init` hides nothing that an answer covers.
    functions.remove(&Function::Init);
    let excluded = (!functions.is_empty()).then(|| {
        let named = Vec::from_iter(functions.iter().take(3).map(|function| function.name())).join(", ");
        let more =
            if functions.len() > 3 { format!(" and {} more", functions.len() - 3) } else { String::new() };
        match is_imported {
            true => {
                format!("the archive lacks records of {named}{more}, so some traffic and waiting are unknown")
            }
            false => format!("MPITRACE_EXCLUDE left out {named}{more}, whose time shows as computation"),
        }
    });
    let reasons = Vec::from_iter(pauses.into_iter().chain(excluded));
    (!reasons.is_empty()).then(|| format!("the trace is partial: {}", reasons.join("; ")))
}
