//! A model's folder: the skeleton's sources and program, and what it was learnt from.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use trace_base::atomic_file::OutputFile;

use super::answer::Model;
use super::costs::Fitted;
use super::plan::Plan;
use super::timing::{self, Crowding, Timed};
use crate::folder::MARKER;
use crate::probes::{self, Clock, Tables};
use crate::rewrite::Edit;
use crate::summary::{Line, NoteKind};
use crate::workspace::Workspace;

const DESCRIPTION: &str = "model.json";
const FOLDER: &str = "skeleton";
const VERSION: u32 = 3;

/// A skeleton that has been built.
#[derive(Serialize, Deserialize)]
pub struct Skeleton {
    version: u32,
    /// The program, within the model's folder.
    pub(super) program: PathBuf,
    /// The ranks of each run that it was learnt from.
    pub(super) runs: Vec<u32>,
    pub(super) fit_error: f64,
    /// The probes number them from 1.
    pub(super) parts: Vec<LearntPart>,
    pub(super) notes: Vec<(NoteKind, Line)>,
    /// Whether the unedited program ran again, and gave no time.
    pub(super) disturbed: bool,
    pub(super) crowding: Option<Crowding>,
    /// The nanoseconds that the same stretches of work took, each time that they were timed.
    pub(super) timings: Vec<Vec<u64>>,
}

#[derive(Serialize, Deserialize)]
pub struct LearntPart {
    pub at: Line,
    pub guess: bool,
    pub uses_arrays: bool,
    /// The least and the most operations in one visit. None if it never ran.
    pub work_of_visit: Option<(f64, f64)>,
}

impl Skeleton {
    /// Refuses a folder in which anything but an earlier model would be replaced.
    pub(super) fn check_folder(output: &Path) -> Result<()> {
        ensure!(
            !output.exists() || output.is_dir(),
            "{} is a file. Give --output a folder",
            output.display()
        );
        let is_model = output.join(FOLDER).join(probes::SOURCES).join(MARKER).exists();
        for path in [DESCRIPTION, FOLDER].map(|name| output.join(name)) {
            ensure!(
                is_model || !path.exists(),
                "{} exists and is not a model's. Give --output another folder",
                path.display()
            );
        }
        Ok(())
    }

    pub(super) fn write(
        output: &Path,
        workspace: &Workspace,
        edits: Vec<Vec<Edit>>,
        plan: &Plan,
        fitted: &[Fitted],
        timed: &[Timed],
        model: &Model,
    ) -> Result<()> {
        // An earlier description must not stay with a new program, should the build fail.
        _ = fs::remove_file(output.join(DESCRIPTION));
        let tables = Tables {
            clock: Clock::Virtual(fitted.iter().map(|part| part.by_size.clone()).collect()),
            ..Tables::default()
        };
        let program = probes::build(workspace, edits, &tables, &output.join(FOLDER))
            .context("cannot build the skeleton")?;
        let learnt = |(part, fitted): (&super::plan::Part, &Fitted)| LearntPart {
            at: workspace.line(part.at),
            guess: fitted.is_guess,
            uses_arrays: part.uses_arrays,
            work_of_visit: fitted.work_of_visit,
        };
        let skeleton = Self {
            version: VERSION,
            program: program.strip_prefix(output.canonicalize()?).unwrap_or(&program).to_owned(),
            runs: model.runs.clone(),
            fit_error: model.fit_error.unwrap_or_default(),
            parts: plan.parts.iter().zip(&fitted[1..]).map(learnt).collect(),
            notes: model.notes.iter().filter_map(|note| Some((note.kind, note.at.clone()?))).collect(),
            disturbed: model.disturbed,
            crowding: Crowding::of(timed),
            timings: timing::timings_of_same_work(timed),
        };
        let text = serde_json::to_vec_pretty(&skeleton)?;
        OutputFile::create(&output.join(DESCRIPTION), true)?.write(|out| Ok(out.write_all(&text)?))
    }

    pub(super) fn open(folder: &Path) -> Result<Self> {
        let (path, name) = (folder.join(DESCRIPTION), folder.display());
        let text = fs::read(&path).with_context(|| {
            format!("{name} holds no model. Make one with `trace-tools model FILE.c --output {name} -- mpirun -n 2 {{}}`")
        })?;
        let again = || {
            format!("{} is damaged, or from another release. Run `trace-tools model` again", path.display())
        };
        let skeleton: Self = serde_json::from_slice(&text).with_context(again)?;
        ensure!(skeleton.version == VERSION && folder.join(&skeleton.program).is_file(), again());
        Ok(skeleton)
    }
}
