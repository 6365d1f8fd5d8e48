//! The steps of `slice`, from the sources to the folder and the summary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use trace_base::units;
use trace_load::Run;

use crate::assumptions::Assumptions;
use crate::explain::Explainer;
use crate::fix::{self, FixedLoop};
use crate::ir::FileId;
use crate::need::Marker;
use crate::probes::{self, Tables};
use crate::project::{Input, Sources};
use crate::rewrite::Edit;
use crate::summary::{Detail, Keeper, KeeperKind, Note, NoteKind, SlicedFile, Summary};
use crate::text::Source;
use crate::trial::Trial;
use crate::workspace::{Workspace, scratch_in};
use crate::{convergence, keepers, lower, traced};

/// What to slice.
pub struct Request<'a> {
    /// The program.
    pub sources: Sources<'a>,
    /// The folder to write to.
    pub output: &'a Path,
    /// Whether the checks that can only end the program in failure stay, whatever they cost.
    pub keep_checks: bool,
    /// The loops whose counts to fix.
    pub fixed_loops: &'a [FixedLoop],
    /// Where the counts of the loops that run until they converge come from.
    pub counts: Option<Counts<'a>>,
}

/// What tells how long a solver goes on.
#[derive(Clone, Copy)]
pub enum Counts<'a> {
    /// A run that is made for the purpose.
    Run(&'a Trial),
    /// The trace of an earlier one.
    Trace(&'a Run),
}

/// Writes the slice.
pub fn slice(request: &Request) -> Result<Summary> {
    Workspace::with(&request.sources, |mut workspace| {
        let analysed = analyse(&mut workspace, request)?;
        let write = |(mut summary, edits): (Summary, Vec<Vec<Edit>>)| -> Result<Summary> {
            for (file, path) in summary.files.iter_mut().zip(workspace.write(request.output, edits)?) {
                file.output = path;
            }
            Ok(summary)
        };
        let summary = write(analysed)?;
        let Workspace { inputs, compiler, .. } = &workspace;
        let complaint =
            |(input, file): (_, &SlicedFile)| compiler.complaint(input, &std::path::absolute(&file.output)?);
        let complaints = inputs.par_iter().zip(&summary.files).map(complaint).collect::<Result<Vec<_>>>()?;
        match complaints.into_iter().flatten().next() {
            Some(message) => write(unsliced(
                inputs,
                &[format!("the slice did not compile, which is a bug in mpitrace:\n{message}")],
            )),
            None => Ok(summary),
        }
    })
}

/// The summary, and the edits for each input.
fn analyse(workspace: &mut Workspace, request: &Request) -> Result<(Summary, Vec<Vec<Edit>>)> {
    if !workspace.program.obstacles.is_empty() {
        return Ok(unsliced(&workspace.inputs, &workspace.program.obstacles));
    }
    let mut assumptions =
        Assumptions::make(&mut workspace.program, request.keep_checks, request.fixed_loops)?;
    if let Some(counts) = request.counts {
        take_counts(workspace, counts, request.output, &mut assumptions)?;
    }
    let Workspace { program, inputs, .. } = &*workspace;
    let Some((graph, pointers)) = lower::lower(program) else {
        return Ok(unsliced(inputs, &[lower::TOO_ENTANGLED.to_owned()]));
    };
    let mut marker = Marker::new(program, &graph, &pointers, <_>::default());
    marker.keep_free_checks();
    marker.keep_free_messages();
    let needs = marker.finish();
    let edits = assumptions.edits(program, &graph, &needs);

    let explainer = Explainer::new(program, &graph, &needs);
    let mut summary = Summary {
        assumed_checks: assumptions.dropped_checks(workspace, &graph, &needs),
        notes: explainer.notes(workspace),
        ..Summary::default()
    };
    for (index, input) in inputs.iter().enumerate() {
        let runs: Vec<bool> = explainer.statements(FileId::new(index)).map(|(_, runs)| runs).collect();
        summary.files.push(SlicedFile {
            statements: runs.len(),
            removed_statements: runs.iter().filter(|&&runs| !runs).count(),
            removed_lines: removed_lines(&program.files[index], &edits[index]),
            ..unsliced_file(input)
        });
    }
    explainer.list_loops(workspace, &mut summary);
    for keepers::Keeping { cause, loops, share } in keepers::heaviest(program, &graph, &pointers) {
        let at = cause.at.map(|statement| workspace.line(statement));
        let kind = match cause.kind {
            KeeperKind::Convergence => Some(NoteKind::Convergence),
            KeeperKind::EarlyExit => Some(NoteKind::EarlyExit),
            _ => None,
        };
        summary.notes.extend(kind.map(|kind| Note {
            kind,
            at: at.clone(),
            detail: Detail::Count(loops as u64),
        }));
        summary.keepers.push(Keeper { kind: cause.kind, at, loops, share });
    }
    summary.approximate = assumptions.note(workspace, |it| needs.has(graph.kept(it)), &mut summary.notes)?;
    Ok((summary, edits))
}

/// Ends the loops that run until they converge as they ended in a run.
fn take_counts(
    workspace: &mut Workspace,
    counts: Counts,
    output: &Path,
    assumptions: &mut Assumptions,
) -> Result<()> {
    let loops = keepers::converging_loops(&workspace.program);
    match counts {
        _ if loops.is_empty() => {}
        Counts::Trace(run) => {
            for the_loop in loops {
                let passes = traced::passes(&workspace.program, the_loop, run);
                let fixed = passes.map(|passes| fix::give_counts(&mut workspace.program, the_loop, passes));
                // A loop that is left as it is shows among the keepers.
                assumptions.fixed.extend(fixed.and_then(Result::ok));
            }
        }
        Counts::Run(trial) => {
            let terms = convergence::terms(&workspace.program, &loops);
            let mut edits = workspace.no_edits();
            convergence::record(&terms, &mut edits);
            let scratch = scratch_in(output)?;
            let program = probes::build(
                workspace,
                edits,
                &Tables { terms: terms.len(), ..Tables::default() },
                scratch.path(),
            )?;
            let ranks = probes::run(trial, &program, scratch.path(), output, Ok);
            let ranks = ranks.context("cannot learn the loops from the original")?;
            assumptions.replaced = convergence::replace(&mut workspace.program, &terms, &ranks);
        }
    }
    Ok(())
}

fn removed_lines(source: &Source, edits: &[Edit]) -> Vec<(u32, u32)> {
    let removals = edits.iter().filter(|edit| !edit.range.is_empty());
    units::merged(removals.map(|edit| (source.line_of(edit.range.start), source.line_of(edit.range.end - 1))))
}

fn unsliced_file(input: &Input) -> SlicedFile {
    let file = input.name.clone();
    SlicedFile {
        file,
        output: PathBuf::new(),
        statements: 0,
        removed_statements: 0,
        removed_lines: Vec::new(),
    }
}

/// When in doubt, keep: the originals are a correct slice of themselves.
fn unsliced(inputs: &[Input], reasons: &[String]) -> (Summary, Vec<Vec<Edit>>) {
    let note = |reason: &String| Note {
        kind: NoteKind::Unsliced,
        at: None,
        detail: Detail::Obstacle(reason.clone()),
    };
    let files = inputs.iter().map(unsliced_file).collect();
    let notes = reasons.iter().map(note).collect();
    (Summary { files, notes, ..Summary::default() }, vec![Vec::new(); inputs.len()])
}
