//! Times the unedited program under the tracer: several times, and as several copies at once.
//!
//! The copy with probes tells the parts apart, but its loops lie elsewhere and other calls are inlined, so it is faster
//! or slower than the program. A core's speed also changes from moment to moment, and ranks that fill a node share its
//! caches and its memory, which a small run has to itself.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use trace_analysis::own_cost::Compensation;
use trace_base::progress::Task;
use trace_format::kernel::files::text_of;
use trace_format::kernel::memory_limit::Limits;
use trace_launch::Launch;
use trace_load::{Choice, Item, Rank, Run};

use crate::probes::Report;
use crate::trial::Trial;
use crate::workspace::scratch_in;

/// There are as many rounds of runs as fit into so many nanoseconds of computation, and at least one.
const REPEATING: f64 = 3e9;
const MOST_ROUNDS: usize = 3;
/// A run that computes for fewer nanoseconds is mostly warming up, and its copies would hardly overlap.
const TOO_SHORT: f64 = 1e8;
/// Each copy takes a launcher and a working folder.
const MOST_COPIES: usize = 16;
/// How many timings of the same work a model keeps, and in how many stretches.
const MOST_TIMINGS: usize = 8;
const MOST_STRETCHES: u64 = 2048;
/// A trace has only the wall clock, so a run says nothing if a rank had no core for over this share of it.
const DISTURBED: f64 = 0.1;

/// Launchers that run side by side would all bind their ranks to the same cores.
const UNBOUND: [(&str, &str); 5] = [
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("I_MPI_PIN", "0"),
    ("MV2_ENABLE_AFFINITY", "0"),
    ("SLURM_CPU_BIND", "none"),
];

/// The computation of one rank in one run.
#[derive(Default)]
pub struct Timing {
    calls: u64,
    /// In nanoseconds, each for an equal number of calls.
    stretches: Vec<u64>,
}

impl Timing {
    /// None if the rank may have been disturbed, or polled: the time between polls may be work or waiting.
    fn of(rank: &Rank) -> Option<Self> {
        let (span, delay) = (rank.run_time(), rank.trace.state.run_delay?);
        if delay.0 as f64 > rank.duration().0 as f64 * DISTURBED {
            return None;
        }
        let calls_in_stretch = rank.event_count().div_ceil(MOST_STRETCHES).max(1);
        let (mut timing, mut tracer, mut last_end) = (Self::default(), Compensation::of(rank), span.start);
        let mut stream = rank.thread_stream(rank.callers().next()?);
        while let Some(item) = stream.next() {
            let Item::Event(event) = item else { continue };
            let function = event.shape.function;
            if event.shape.failed_poll {
                return None;
            }
            // A model takes MPI-IO for computation.
            if !function.is_mpi() || function.name().starts_with("MPI_File_") || event.start > span.end {
                continue;
            }
            if timing.calls % calls_in_stretch == 0 {
                timing.stretches.push(0);
            }
            let burst = event.start.max(last_end) - last_end;
            *timing.stretches.last_mut()? += (burst - tracer.within(burst, false)).0;
            (timing.calls, last_end) = (timing.calls + 1, last_end.max(event.end));
        }
        Some(timing)
    }
}

/// Runs so many copies of a job at once. Gives a timing for each of their ranks, or none at all.
pub fn run_copies(trial: &Trial, program: &Path, copies: usize, output: &Path) -> Result<Vec<Timing>> {
    let scratch = scratch_in(output)?;
    let folders: Vec<_> = (0..copies).map(|copy| scratch.path().join(copy.to_string())).collect();
    let temporary = tempfile::tempdir()?;
    let prepare = |mut launch: Launch, folder: &Path| {
        if copies > 1 {
            // Open MPI's launchers race for the same folder there.
            let own = tempfile::tempdir_in(&temporary)?.keep();
            launch = UNBOUND.iter().fold(launch.env("TMPDIR", own), |it, (name, value)| it.env(name, value));
        }
        launch.traced(&folder.join("traces"))
    };
    trial.run_at_once(program, &folders, output, prepare)?;
    let mut timings = Vec::new();
    for folder in folders {
        let run = Run::open(&folder.join("traces"), &Choice::default())?;
        let is_whole = |rank: &Rank| run.is_complete() && !rank.is_partial();
        timings.extend(run.ranks.iter().map(|rank| Timing::of(rank).filter(|_| is_whole(rank))));
    }
    Ok(timings.into_iter().collect::<Option<_>>().unwrap_or_default())
}

/// How many copies of a run the cores and half the free memory of this machine hold. One, if it ran elsewhere.
pub fn copies_that_fit(ranks: &[Report]) -> usize {
    let host = text_of("/proc/sys/kernel/hostname").unwrap_or_default();
    if ranks.iter().any(|rank| rank.host != host.trim()) {
        return 1;
    }
    let siblings = text_of("/sys/devices/system/cpu/cpu0/topology/thread_siblings").unwrap_or_default();
    let threads_of_core: u32 = siblings.chars().filter_map(|it| it.to_digit(16)).map(u32::count_ones).sum();
    let cores = std::thread::available_parallelism().map_or(1, usize::from) / threads_of_core.max(1) as usize;
    let room = Limits::find(Path::new("/")).tightest().map_or(0, |level| level.room().0);
    let memory: u64 = ranks.iter().map(|rank| rank.peak_bytes).sum();
    (cores / ranks.len()).min((room / 2 / memory.max(1)) as usize).clamp(1, MOST_COPIES)
}

/// The runs of the unedited program with one command.
pub struct Timed {
    ranks: usize,
    /// The mean computation of a rank in the copy with probes.
    probed: f64,
    rounds: usize,
    /// Of all ranks in the runs that had the machine to themselves.
    alone: Vec<Timing>,
    /// How many copies ran at once in the other runs.
    copies: usize,
    crowded: Vec<Timing>,
}

fn mean(timings: &[Timing]) -> Option<f64> {
    let sum: u64 = timings.iter().flat_map(|timing| &timing.stretches).sum();
    (sum > 0).then(|| sum as f64 / timings.len() as f64)
}

impl Timed {
    /// `probed` is the same command's run with probes, and `run` runs a number of copies.
    pub fn measure(
        probed: &[Report],
        copies: usize,
        run: impl Fn(usize) -> Result<Vec<Timing>>,
    ) -> Result<Self> {
        let (ranks, times) = (probed.len(), probed.iter().map(|rank| rank.computation));
        let (probed, longest) = (times.clone().sum::<f64>() / ranks as f64, times.fold(0.0, f64::max));
        let rounds =
            if longest < TOO_SHORT { 0 } else { ((REPEATING / longest) as usize).clamp(1, MOST_ROUNDS) };
        let what = if copies > 1 {
            "Timing the unedited program, as copies and alone"
        } else {
            "Timing the unedited program"
        };
        let (_task, runs) = Task::with_own_count(what, 2 * rounds as u64);
        let try_run = |copies| {
            let outcome = run(copies);
            runs.advance(1);
            match outcome {
                // Not every program can run beside itself. The simulation then says what it does not know.
                Err(_) if trace_launch::interrupted().is_none() => Ok(Vec::new()),
                outcome => outcome,
            }
        };
        let mut timed = Self { ranks, probed, rounds, alone: Vec::new(), copies, crowded: Vec::new() };
        for _ in 0..rounds {
            // With no room for copies, a second lone run takes their place.
            if copies > 1 { &mut timed.crowded } else { &mut timed.alone }.extend(try_run(copies)?);
            // A lone run comes last, so that no file outside the working folder stays as several wrote it.
            timed.alone.extend(try_run(1)?);
        }
        Ok(timed)
    }

    /// Whether the program ran alone, and no such run counts.
    pub fn is_disturbed(&self) -> bool {
        self.rounds > 0 && self.alone.is_empty()
    }

    /// Makes the times of the copy with probes add up to the program's own.
    pub fn correct(&self, probed: &mut [Report]) {
        let factor = mean(&self.alone).map_or(1.0, |own| own / self.probed);
        let stretches = probed.iter_mut().flat_map(|rank| rank.parts.values_mut().flatten());
        stretches.for_each(|stretch| stretch.time *= factor);
    }
}

/// How ranks on one node slow each other down.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Crowding {
    /// The ranks of the run that was learnt from, and of all its copies.
    few: u32,
    many: u32,
    /// How many times as long computation took with the many.
    slowdown: f64,
}

impl Crowding {
    /// What the copies of the command with the most ranks showed, if any ran.
    pub fn of(commands: &[Timed]) -> Option<Self> {
        let timed = commands.iter().max_by_key(|timed| (timed.ranks, timed.probed as u64))?;
        let slowdown = mean(&timed.crowded)? / mean(&timed.alone).unwrap_or(timed.probed);
        Some(Self { few: timed.ranks as u32, many: (timed.ranks * timed.copies) as u32, slowdown })
    }

    /// The slowdown with so many ranks on a node. Nothing is known beyond the numbers that were measured.
    pub fn slowdown(&self, ranks: u32) -> f64 {
        let (few, many) = (f64::from(self.few), f64::from(self.many));
        1.0 + (self.slowdown - 1.0) * ((f64::from(ranks) - few) / (many - few)).clamp(0.0, 1.0)
    }
}

/// The stretches of one rank in several copies or runs, which had the same work. It is the rank that computed the most.
pub fn timings_of_same_work(commands: &[Timed]) -> Vec<Vec<u64>> {
    let mut groups: BTreeMap<_, Vec<Vec<u64>>> = BTreeMap::new();
    for (command, timed) in commands.iter().enumerate() {
        let alike = if timed.crowded.is_empty() { &timed.alone } else { &timed.crowded };
        for (index, Timing { calls, stretches }) in alike.iter().enumerate() {
            groups.entry((command, index % timed.ranks, calls)).or_default().push(stretches.clone());
        }
    }
    let comparable = groups.into_values().filter(|group| group.len() > 1);
    let longest = comparable.max_by_key(|group| group.iter().flatten().sum::<u64>()).unwrap_or_default();
    let step = longest.len().div_ceil(MOST_TIMINGS).max(1);
    longest.into_iter().step_by(step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probes::Stretch;

    const SECOND: u64 = 1_000_000_000;

    fn probed(ranks: usize, computation: f64) -> Vec<Report> {
        let parts =
            || [(1, vec![Stretch { visits: 1.0, work: 1.0, time: computation }])].into_iter().collect();
        (0..ranks).map(|_| Report { computation, parts: parts(), ..Report::default() }).collect()
    }

    fn timings(times: &[u64]) -> Result<Vec<Timing>> {
        Ok(times.iter().map(|&time| Timing { calls: 1, stretches: vec![time] }).collect())
    }

    #[test]
    fn longer_runs_are_repeated_less_often() {
        let runs = |time| Timed::measure(&probed(1, time), 1, |_| timings(&[1])).unwrap().alone.len();
        assert_eq!([0.0, 1e7, 2e8, 1.5e9, 60e9].map(runs), [0, 0, 6, 4, 2]);
    }

    #[test]
    fn runs_that_give_no_time_are_disturbed() {
        let is_disturbed = |time, times: &[u64]| {
            Timed::measure(&probed(1, time), 1, |_| timings(times)).unwrap().is_disturbed()
        };
        assert!(is_disturbed(1e9, &[]) && !is_disturbed(1e9, &[1]) && !is_disturbed(1e6, &[]));
    }

    #[test]
    fn costs_are_those_of_lone_runs_and_the_slowdown_grows_up_to_the_ranks_of_all_copies() {
        let run = |copies| timings(&vec![if copies > 1 { 3 * SECOND } else { SECOND }; 2 * copies]);
        let mut probed = probed(2, 0.5e9);
        let timed = Timed::measure(&probed, 5, run).unwrap();
        timed.correct(&mut probed);
        assert_eq!(probed[1].parts[&1][0].time, 1e9);
        let crowding = Crowding::of(&[timed]).unwrap();
        assert_eq!([1, 2, 6, 10, 64].map(|ranks| crowding.slowdown(ranks)), [1.0, 1.0, 2.0, 3.0, 3.0]);
    }

    #[test]
    fn a_program_that_fails_beside_itself_is_learnt_alone_and_a_rank_is_compared_only_with_itself() {
        let run = |copies| if copies > 1 { anyhow::bail!("locked") } else { timings(&[5, 9, 7]) };
        let timed = [Timed::measure(&probed(3, 1e9), 2, run).unwrap()];
        assert!(Crowding::of(&timed).is_none());
        assert_eq!(timings_of_same_work(&timed), [[9]; 3]);
    }

    #[test]
    fn a_run_that_was_elsewhere_or_is_too_large_gets_no_copies() {
        let host = text_of("/proc/sys/kernel/hostname").unwrap().trim().to_owned();
        assert_eq!(copies_that_fit(&[Report { host: format!("not {host}"), ..Report::default() }]), 1);
        assert_eq!(copies_that_fit(&[Report { host, peak_bytes: 1 << 50, ..Report::default() }]), 1);
    }
}
