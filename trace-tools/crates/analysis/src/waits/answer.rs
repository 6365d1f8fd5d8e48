//! The answer of `waits`, with the ranks' sites resolved to places in the program.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use trace_base::order::Order;
use trace_format::{Nanos, WorldRank};
use trace_load::Run;
use trace_load::symbols::Call;
use trace_replay::Tally;
use trace_replay::clocks::Clocks;

use super::sums::Sums;
use super::timeline::END_OF_TRACE;
use super::{CallSite, Pattern, Stretch};

/// Who waits, and whose fault it is. Lists are sorted by time, the longest first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waits {
    /// The program's name.
    pub program: String,
    /// How many ranks the answer is about.
    pub ranks: u32,
    /// The longest run time of one of them, without pauses, gaps and what the filter's window leaves out.
    pub wall_ns: Nanos,
    /// How well they use that time.
    pub efficiency: Efficiency,
    /// The waiting by pattern, rank and site.
    pub patterns: Vec<PatternRow>,
    /// By rank: the time outside MPI and plain files.
    pub computing_ns: Vec<Nanos>,
    /// By rank: the time in plain files, where that is recorded.
    pub plain_files_ns: Vec<Nanos>,
    /// By rank: its own waiting.
    pub waiting_ns: Vec<Nanos>,
    /// By rank: the waiting that its own work caused.
    pub caused_ns: Vec<Nanos>,
    /// By rank: its part of the critical path.
    pub critical_path_ns: Vec<Nanos>,
    /// The waiting by the rank and stretch of code that caused it.
    pub causes: Vec<StretchRow>,
    /// The part of that which comes from ranks handing on to each other, and not from slower work.
    pub serial_causes: Vec<StretchRow>,
    /// The critical path by rank and stretch of code.
    pub critical_path: Vec<StretchRow>,
    /// The stretches in which some rank computes for longer than the mean, by the difference.
    pub imbalances: Vec<Imbalance>,
    /// The time in calls and idle loops of polls that never ended, summed over the ranks. It is in no pattern.
    pub unfinished_ns: Nanos,
    /// What could be matched.
    pub matching: Tally,
    /// The correction of the clocks, if the caller has filled it in.
    pub clocks: Option<Clocks>,
}

/// Shares from 0 to 1. The first is the product of the other two.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Efficiency {
    /// The mean computation, over the run time.
    pub parallel: f64,
    /// The mean computation, over the longest.
    pub load_balance: f64,
    /// The longest computation, over the run time.
    pub communication: f64,
}

impl Efficiency {
    /// Of ranks that have `computed` for so long each, within `wall`.
    pub(crate) fn of(computed: &[Nanos], wall: Nanos) -> Self {
        let mean = computed.iter().map(|time| u128::from(time.0)).sum::<u128>() as f64
            / computed.len().max(1) as f64;
        let most = computed.iter().max().map_or(0, |time| time.0);
        let load_balance = if most > 0 { mean / most as f64 } else { 1.0 };
        let communication = if wall > Nanos(0) { most as f64 / wall.0 as f64 } else { 1.0 };
        Self { parallel: load_balance * communication, load_balance, communication }
    }
}

/// A stretch of code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Code {
    /// The call before it; none for the time within `to` itself.
    pub from: Option<Call>,
    /// The call after it.
    pub to: Call,
}

/// The waits of one pattern, rank and site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PatternRow {
    /// The kind of waiting.
    pub pattern: Pattern,
    /// Who waits.
    pub rank: WorldRank,
    /// In which call.
    #[serde(flatten)]
    pub call: Call,
    /// How often.
    pub waits: u64,
    /// For how long in all.
    pub time_ns: Nanos,
}

/// Time that belongs to one rank's stretch of code.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StretchRow {
    /// Whose code it is.
    pub rank: WorldRank,
    /// The calls around it.
    #[serde(flatten)]
    pub code: Code,
    /// The waiting that it causes, or its own time, as the list says.
    pub time_ns: Nanos,
    /// For the longest rows of a sampled run: the function there that takes longer than on other ranks.
    pub sampled_function: Option<String>,
}

/// The computation in one stretch of code.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Imbalance {
    /// The rank that has the most, and how much.
    #[serde(flatten)]
    pub longest: StretchRow,
    /// The mean over all ranks.
    pub mean_ns: Nanos,
}

impl Waits {
    /// All the waiting of one pattern.
    pub fn total(&self, pattern: Pattern) -> Nanos {
        self.patterns.iter().filter(|row| row.pattern == pattern).map(|row| row.time_ns).sum()
    }

    pub(super) fn new(run: &Run, sums: Sums, matching: Tally) -> Self {
        let places = Places::new(run);
        let by_rank = |times: &mut dyn Iterator<Item = (WorldRank, Nanos)>| {
            let mut all = vec![Nanos(0); run.size as usize];
            times.for_each(|(rank, time)| all[rank.0 as usize] += time);
            all
        };
        let of_rows = |rows: &[StretchRow]| by_rank(&mut rows.iter().map(|row| (row.rank, row.time_ns)));

        let mut patterns = Vec::new();
        for own in &sums.ranks {
            let mut rows = BTreeMap::<_, (u64, Nanos)>::new();
            for &((pattern, call), (waits, time)) in &own.waits {
                let row = rows.entry((pattern, places.call(own.rank, call))).or_default();
                *row = (row.0 + waits, row.1 + time);
            }
            let row = |((pattern, call), (waits, time_ns))| PatternRow {
                pattern,
                rank: own.rank,
                call,
                waits,
                time_ns,
            };
            patterns.extend(rows.into_iter().map(row));
        }
        patterns.order_by_key(|row| (Reverse(row.time_ns), row.rank));
        let causes =
            places.rows(sums.causes.iter().map(|(&(rank, stretch), times)| (rank, stretch, times.0)));
        let serial_causes =
            places.rows(sums.causes.iter().map(|(&(rank, stretch), times)| (rank, stretch, times.1)));
        let critical_path = places.rows(sums.critical.into_iter());

        let ranks = sums.ranks.len().max(1) as u64;
        let mut work: Vec<_> =
            sums.work.into_values().map(|work| (work.most, Nanos(work.total.0 / ranks))).collect();
        work.retain(|((most, _), mean)| most > mean);
        work.order_by_key(|&((most, place), mean)| Reverse((most - mean, place)));
        let imbalance = |((time_ns, Reverse((rank, stretch))), mean_ns)| Imbalance {
            longest: StretchRow { rank, code: places.code(rank, stretch), time_ns, sampled_function: None },
            mean_ns,
        };
        let imbalances = work.into_iter().map(imbalance).collect();

        let wall_ns = sums.ranks.iter().map(|own| own.run_time).max().unwrap_or_default();
        let computed = Vec::from_iter(sums.ranks.iter().map(|own| own.computed));
        Self {
            program: run.program().into(),
            ranks: sums.ranks.len() as u32,
            wall_ns,
            efficiency: Efficiency::of(&computed, wall_ns),
            computing_ns: by_rank(&mut sums.ranks.iter().map(|own| (own.rank, own.computed))),
            plain_files_ns: by_rank(&mut sums.ranks.iter().map(|own| (own.rank, own.in_files))),
            waiting_ns: by_rank(&mut patterns.iter().map(|row| (row.rank, row.time_ns))),
            caused_ns: of_rows(&causes),
            critical_path_ns: of_rows(&critical_path),
            unfinished_ns: sums.ranks.iter().map(|own| own.unfinished).sum(),
            patterns,
            causes,
            serial_causes,
            critical_path,
            imbalances,
            matching,
            clocks: None,
        }
    }
}

/// Resolves sites. Those with the same lines on their paths become one call, whatever their regions.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    run: &'a Run,
}

impl<'a> Places<'a> {
    /// The places of a run.
    pub fn new(run: &'a Run) -> Self {
        Self { run }
    }

    /// One of a rank's calls.
    pub fn call(self, rank: WorldRank, (function, site): CallSite) -> Call {
        let call = self.run.call(self.run.rank(rank).unwrap_or(&self.run.ranks[0]), function, site);
        if (function, site) == END_OF_TRACE {
            Call { function: "the end of the trace", ..call }
        } else {
            call
        }
    }

    /// One of a rank's stretches.
    pub fn code(self, rank: WorldRank, Stretch { from, to }: Stretch) -> Code {
        Code { from: from.map(|from| self.call(rank, from)), to: self.call(rank, to) }
    }

    fn rows(self, times: impl Iterator<Item = (WorldRank, Stretch, Nanos)>) -> Vec<StretchRow> {
        let mut sums = BTreeMap::<_, Nanos>::new();
        for (rank, stretch, time) in times.filter(|(_, _, time)| *time > Nanos(0)) {
            *sums.entry((rank, self.code(rank, stretch))).or_default() += time;
        }
        let mut rows: Vec<_> = sums
            .into_iter()
            .map(|((rank, code), time_ns)| StretchRow { rank, code, time_ns, sampled_function: None })
            .collect();
        rows.order_by_key(|row| Reverse(row.time_ns));
        rows
    }
}

impl Code {
    /// What a table shows of it. Stretches that look alike there share a row.
    pub fn label(&self) -> impl std::hash::Hash + Eq {
        (self.from.as_ref().map(Call::label), self.to.label())
    }
}
