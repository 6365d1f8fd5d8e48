//! Builds copies of the program that have probes in them, runs them, and reads what each rank reports.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use trace_launch::Launch;

use crate::rewrite::Edit;
use crate::trial::Trial;
use crate::workspace::Workspace;

/// The tables that a copy needs.
#[derive(Default)]
pub struct Tables {
    pub terms: usize,
}

impl Tables {
    fn definitions(&self) -> String {
        format!("enum {{ TERMS = {} }};\n", self.terms)
    }
}

/// What the probes of one rank saw.
#[derive(Default)]
pub struct Report {
    /// For each term of a test, the lengths of its streaks of equal outcomes. Those of false ones are negative.
    pub outcomes: BTreeMap<usize, Vec<i64>>,
}

/// Writes the edited sources and the probes into `folder`, and builds them. Gives the program.
pub fn build(
    workspace: &Workspace,
    edits: Vec<Vec<Edit>>,
    tables: &Tables,
    folder: &Path,
) -> Result<PathBuf> {
    let files = workspace.write(&folder.join("sources"), edits)?;
    let folder = folder.canonicalize()?;
    let (header, runtime) = (folder.join("probes.h"), folder.join("probes.c"));
    fs::write(&header, include_str!("probes.h"))?;
    fs::write(&runtime, tables.definitions() + include_str!("probes.c"))?;
    fs::create_dir_all(folder.join("bin"))?;
    let program = folder.join("bin").join(workspace.program_name());
    workspace.compiler.build(&workspace.inputs, &files, Some((&header, &runtime)), &program)?;
    Ok(program)
}

/// Runs a program that has probes, in the new folder `folder`. Gives the report of each rank, in no order.
pub fn run(
    trial: &Trial,
    program: &Path,
    folder: &Path,
    output: &Path,
    prepare: impl FnOnce(Launch) -> Result<Launch>,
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
                _ => bail!("a rank's report is damaged: {line}"),
            }
        }
        Ok(report)
    }
}
