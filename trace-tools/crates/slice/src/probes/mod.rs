//! Builds copies of the program that have probes in them, runs them, and reads what each rank reports.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use trace_launch::Launch;
use trace_predict::CLOCK_REGION;

use crate::rewrite::Edit;
use crate::text::Source;
use crate::trial::Trial;
use crate::workspace::Workspace;

/// The folder within a build's that has the edited sources.
pub const SOURCES: &str = "sources";

/// The tables that a copy needs.
#[derive(Default)]
pub struct Tables {
    pub terms: usize,
    pub blocks: usize,
    pub sizes: usize,
    pub clock: Clock,
}

/// What tells the time of each part, from part 0.
pub enum Clock {
    /// For each, whether it goes by the wall clock, and not by the thread's processor time.
    Real(Vec<bool>),
    /// For each, its cost at one size or more, from the smallest.
    Virtual(Vec<Vec<Cost>>),
}

/// What an operation of a part costs at one size.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// The most operations in a visit of this size.
    pub most_work: f64,
    /// The nanoseconds of an operation.
    pub steady: f64,
    /// In so many first visits, an operation takes `cold_extra` nanoseconds more.
    pub cold_visits: f64,
    pub cold_extra: f64,
}

/// The C for a part's costs, which end with an empty one.
fn cost_list(costs: &[Cost]) -> String {
    let entry = |it: &Cost| {
        format!("{{{:e}, {:e}, {:e}, {:e}}}, ", it.most_work, it.steady, it.cold_visits, it.cold_extra)
    };
    format!("{{{}{{0}}}}", costs.iter().map(entry).collect::<String>())
}

impl Default for Clock {
    fn default() -> Self {
        Self::Real(vec![false])
    }
}

impl Tables {
    fn definitions(&self) -> String {
        let Self { terms, blocks, sizes, .. } = self;
        let (table, entries): (_, Vec<_>) = match &self.clock {
            Clock::Real(by_wall) => (
                "int by_wall_clock[]".to_owned(),
                by_wall.iter().map(|&it| u8::from(it).to_string()).collect(),
            ),
            Clock::Virtual(costs) => {
                let sizes = costs.iter().map(Vec::len).max().unwrap_or(0) + 1;
                let fields = "double most_work, steady, cold_visits, cold_extra;";
                (
                    format!("struct cost {{ {fields} }} costs[][{sizes}]"),
                    costs.iter().map(|it| cost_list(it)).collect(),
                )
            }
        };
        let is_skeleton = matches!(self.clock, Clock::Virtual(_));
        format!(
            "enum {{ TERMS = {terms}, BLOCKS = {blocks}, SIZES = {sizes}, PARTS = {} }};\n\
             #define IS_SKELETON {}\n#define CLOCK_REGION \"{CLOCK_REGION}\"\nstatic const {table} = {{{}}};\n",
            entries.len(),
            u8::from(is_skeleton),
            entries.join(", ")
        )
    }
}

/// Some visits in a row to one part.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub visits: f64,
    /// In elementary operations.
    pub work: f64,
    /// In nanoseconds.
    pub time: f64,
}

impl Stretch {
    pub fn sum(stretches: &[Self]) -> Self {
        let sum = |of: fn(&Self) -> f64| stretches.iter().map(of).sum();
        Self { visits: sum(|it| it.visits), work: sum(|it| it.work), time: sum(|it| it.time) }
    }
}

/// What the probes of one rank saw.
#[derive(Default)]
pub struct Report {
    /// For each term of a test, the lengths of its streaks of equal outcomes. Those of false ones are negative.
    pub outcomes: BTreeMap<usize, Vec<i64>>,
    /// How often each block ran.
    pub counts: FxHashMap<usize, f64>,
    /// The sum of each size.
    pub sizes: FxHashMap<usize, f64>,
    pub parts: FxHashMap<usize, Vec<Stretch>>,
    /// The nanoseconds in all parts, from the first call of MPI to the last.
    pub computation: f64,
    /// The most memory that it had.
    pub peak_bytes: u64,
    pub host: String,
}

/// Writes the edited sources and the probes into `folder`, and builds them. Gives the program.
pub fn build(
    workspace: &Workspace,
    mut edits: Vec<Vec<Edit>>,
    tables: &Tables,
    folder: &Path,
) -> Result<PathBuf> {
    for (source, edits) in workspace.program.files.iter().zip(&mut edits) {
        edits.insert(0, own_name(source));
    }
    let files = workspace.write(&folder.join(SOURCES), edits)?;
    let folder = folder.canonicalize()?;
    let (header, runtime) = (folder.join("probes.h"), folder.join("probes.c"));
    fs::write(folder.join("mpitrace.h"), include_str!("../../../../../include/mpitrace.h"))?;
    fs::write(&header, include_str!("probes.h"))?;
    fs::write(&runtime, tables.definitions() + include_str!("probes.c"))?;
    fs::create_dir_all(folder.join("bin"))?;
    let program = folder.join("bin").join(workspace.program_name());
    workspace.compiler.build(&workspace.inputs, &files, Some((&header, &runtime)), &program)?;
    Ok(program)
}

/// Makes the sites of a copy those of the user's own file.
fn own_name(source: &Source) -> Edit {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = source.path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    Edit::insert(source.start(), format!("#line 1 \"{name}\"\n"))
}

/// Runs a program that has probes, in the new folder `folder`. Gives the report of each rank, in no order.
pub fn run(
    trial: &Trial,
    program: &Path,
    folder: &Path,
    output: &Path,
    prepare: impl Fn(Launch) -> Result<Launch>,
) -> Result<Vec<Report>> {
    let reports = folder.join("reports");
    fs::create_dir_all(&reports)?;
    trial.run(program, folder, output, |launch| prepare(launch.env("TRACE_TOOLS_REPORTS", &reports)))?;
    let read = |entry: fs::DirEntry| fs::read_to_string(entry.path())?.parse();
    let reports: Vec<Report> = fs::read_dir(&reports)?.flatten().map(read).collect::<Result<_>>()?;
    ensure!(
        !reports.is_empty(),
        "no rank has reported. The command must start the program, which must end by `exit` or by returning from \
         `main`, and all nodes must see {}",
        output.display()
    );
    Ok(reports)
}

impl FromStr for Report {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lines = text.strip_suffix("end\n").context("a rank's report is cut short. Is the disk full?")?;
        let mut report = Self::default();
        for line in lines.lines() {
            match &line.split(' ').collect::<Vec<_>>()[..] {
                ["outcomes", term, streaks @ ..] => {
                    let streaks = streaks.iter().map(|streak| streak.parse()).collect::<Result<_, _>>()?;
                    report.outcomes.insert(term.parse()?, streaks);
                }
                ["count", block, count] => _ = report.counts.insert(block.parse()?, count.parse()?),
                ["size", number, sum] => _ = report.sizes.insert(number.parse()?, sum.parse()?),
                ["part", part, visits, work, time] => {
                    let stretch =
                        Stretch { visits: visits.parse()?, work: work.parse()?, time: time.parse()? };
                    report.parts.entry(part.parse()?).or_default().push(stretch);
                }
                ["process", computation, kibibytes, host @ ..] => {
                    report.computation = computation.parse()?;
                    (report.peak_bytes, report.host) = (kibibytes.parse::<u64>()? << 10, host.join(" "));
                }
                _ => bail!("a rank's report is damaged: {line}"),
            }
        }
        Ok(report)
    }
}
