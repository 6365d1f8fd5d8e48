//! The factors of efficiency as a tree, with a column for each run.

use std::io;

use serde::Serialize;
use trace_analysis::efficiency::{Efficiencies, Factors, RunEfficiency};
use trace_base::units::{self, percent};

use super::{Column, Csv, Render, Screen, Table, threads};

/// From this share on, a factor is not worth a look.
const GOOD: f64 = 0.9;
const BAR_WIDTH: f64 = 40.0;

pub(super) const NO_TIME: &str =
    "There is nothing to judge: none of the run time is in what the filters keep.";

const LOAD_BALANCE: &str = "Load balance";
const COMMUNICATION: &str = "Communication";
const SERIALISATION: &str = "Serialisation";
const TRANSFER: &str = "Transfer";
const OPENMP: &str = "OpenMP";
const SCALING: &str = "Computation scaling";

/// The answer of `efficiency`.
#[derive(Serialize)]
pub struct Tree {
    /// The runs.
    #[serde(flatten)]
    pub facts: Efficiencies,
    /// Whether the table form also draws them.
    #[serde(skip)]
    pub plot: bool,
}

/// A factor's depth in the tree, its name, and its value.
type Branch = (usize, &'static str, fn(&RunEfficiency) -> f64);

/// Each is the product of its children. A single run has only those of parallel efficiency.
const BRANCHES: [Branch; 8] = [
    (0, "Global efficiency", |run| run.global),
    (1, "Parallel efficiency", |run| run.factors.measured.parallel),
    (2, LOAD_BALANCE, |run| run.factors.measured.load_balance),
    (2, COMMUNICATION, |run| run.factors.measured.communication),
    (3, SERIALISATION, |run| run.factors.serialisation),
    (3, TRANSFER, |run| run.factors.transfer),
    (2, OPENMP, |run| run.factors.openmp),
    (1, SCALING, |run| run.computation_scaling),
];

/// `Parallel efficiency is 48% (load balance 50%, serialisation 98%, transfer 98%).`
pub fn sentence(Factors { measured, serialisation, transfer, openmp, thread_time, .. }: &Factors) -> String {
    let [parallel, balance, serialisation, transfer] =
        [measured.parallel, measured.load_balance, *serialisation, *transfer].map(percent);
    let openmp = thread_time.map_or(String::new(), |_| format!(", OpenMP {}", percent(*openmp)));
    format!(
        "Parallel efficiency is {parallel} (load balance {balance}, serialisation {serialisation}, transfer {transfer}{openmp})."
    )
}

/// The lowest factor that has no children and what it means, unless the whole is good.
fn weakest(factors: &Factors, scaling: f64) -> Option<(&'static str, &'static str)> {
    let transfer = match factors.plain_files * 2.0 > 1.0 - factors.transfer {
        true => "the time goes into reading and writing plain files",
        false => "the time goes into moving data, or passes before a rank notices that it has come",
    };
    let leaves = [
        (
            factors.measured.load_balance,
            LOAD_BALANCE,
            "some ranks compute longer than the others, which wait for them",
        ),
        (
            factors.serialisation,
            SERIALISATION,
            "the ranks wait for each other in turn, which no faster network would mend",
        ),
        (factors.transfer, TRANSFER, transfer),
        (factors.openmp, OPENMP, "threads idle in serial code or within parallel regions"),
        (scaling, SCALING, "there is more computation than in the first run, or it runs slower"),
    ];
    let both =
        (factors.measured.communication, COMMUNICATION, "the archive does not tell waiting from moving data");
    let known = leaves.map(|leaf| match leaf.1 {
        SERIALISATION | TRANSFER if !factors.is_split_known => both,
        _ => leaf,
    });
    let (_, name, meaning) = known.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    (factors.measured.parallel * scaling.min(1.0) < GOOD).then_some((name, meaning))
}

fn verdict(weakest: Option<(&str, &str)>) -> String {
    match weakest {
        Some((name, meaning)) => format!("{name} is the weak factor: {meaning}."),
        None => "No factor is weak: the ranks compute nearly all the time.".into(),
    }
}

/// Which of one run's factors is weak, and what that means.
pub fn diagnosis(factors: &Factors) -> String {
    verdict(weakest(factors, 1.0))
}

impl Tree {
    fn branches(&self) -> Vec<Branch> {
        let runs = &self.facts.runs;
        let has_teams = runs.iter().any(|run| run.factors.thread_time.is_some());
        let branches = if runs.len() > 1 { &BRANCHES[..] } else { &BRANCHES[1..BRANCHES.len() - 1] };
        branches.iter().copied().filter(|(_, name, _)| has_teams || *name != OPENMP).collect()
    }

    fn draw(&self, screen: &mut Screen<'_>) {
        for (_, name, value) in self.branches() {
            screen.blank();
            screen.line(name);
            for run in &self.facts.runs {
                let bar = "#".repeat((value(run).min(1.0) * BAR_WIDTH).round() as usize);
                let (ranks, width) = (units::count(run.ranks.into()), BAR_WIDTH as usize);
                screen.raw(&format!("{ranks:>9} |{bar:<width$}| {}", percent(value(run))));
            }
        }
    }
}

impl Render for Tree {
    fn table(&self, screen: &mut Screen<'_>) {
        let runs = &self.facts.runs;
        let Some(last) = runs.last() else { return };
        if runs.iter().all(|run| run.wall_ns.0 == 0) {
            return screen.line(NO_TIME);
        }
        let weakest = weakest(&last.factors, last.computation_scaling);
        screen.heading(format!(
            "{}, {}, {}. {}",
            last.program,
            threads::size(last),
            units::time(last.wall_ns),
            verdict(weakest)
        ));
        screen.blank();

        let title = |run: &RunEfficiency| {
            let is_rival = |other: &RunEfficiency| {
                (other.ranks, other.threads) == (run.ranks, run.threads) && other.folder != run.folder
            };
            match run.folder.file_name().filter(|_| runs.iter().any(is_rival)) {
                Some(folder) => format!("{}, {}", folder.display(), threads::size(run)),
                None => threads::size(run),
            }
        };
        let columns = runs.iter().map(|run| Column::right(title(run)));
        let mut table =
            Table::new([Column::left("Factor")].into_iter().chain(columns).chain([Column::left("")]));
        let mut row = |name: String, cell: &dyn Fn(&RunEfficiency) -> String, mark: &str| {
            table.row([name].into_iter().chain(runs.iter().map(cell)).chain([mark.into()]));
        };
        for (depth, name, value) in self.branches() {
            let indent = "  ".repeat(depth - self.branches()[0].0);
            let mark = if weakest.is_some_and(|(weak, _)| weak == name) { "<- weak" } else { "" };
            row(format!("{indent}{name}"), &|run| percent(value(run)), mark);
        }
        row("Run time".into(), &|run| units::time(run.wall_ns), "");
        if runs.iter().any(|run| run.factors.plain_files > 0.0) {
            row("In plain files, at most".into(), &|run| percent(run.factors.plain_files), "");
            row("With ideal network and files".into(), &|run| units::time(run.ideal_ns), "");
        } else {
            row("On an ideal network".into(), &|run| units::time(run.ideal_ns), "");
        }
        if runs.iter().any(|run| run.tracer_ns.0 > 0) {
            row("Left out: the tracer's cost".into(), &|run| units::time(run.tracer_ns), "");
        }
        screen.table(&table);
        threads::tables(runs, screen);

        if self.plot {
            self.draw(screen);
        }
        if runs.iter().any(|run| run.has_other_threads) {
            screen.blank();
            let known = if last.threads > 1 { "OpenMP's threads and those" } else { "the threads" };
            screen.line(format!(
                "This is the efficiency of {known} that call MPI. The trace does not show whether the others idle."
            ));
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let factors = [
            "global",
            "parallel",
            "load_balance",
            "communication",
            "serialisation",
            "transfer",
            "computation_scaling",
            "openmp",
        ];
        csv.cells(["folder", "ranks", "threads", "wall_ns", "ideal_ns"].into_iter().chain(factors))?;
        self.facts.runs.iter().try_for_each(|run| {
            let [global, parallel, balance, communication, serialisation, transfer, openmp, scaling] =
                BRANCHES.map(|it| it.2(run));
            csv.row(&[
                &run.folder.display(),
                &run.ranks,
                &run.threads,
                &run.wall_ns,
                &run.ideal_ns,
                &global,
                &parallel,
                &balance,
                &communication,
                &serialisation,
                &transfer,
                &scaling,
                &openmp,
            ])
        })
    }
}
