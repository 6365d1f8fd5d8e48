//! Removes from a C program the statements that its communication does not depend on.
//!
//! ```text
//! project -> parse -> lower -> need -> rewrite -> folder
//!            (ir)    (graph,     \---> explain -> summary
//!                     pointers, control)
//! ```
//!
//! A statement that stays has two levels of need. To *run* safely it needs its addresses, divisors and
//! conditions. Its *values* are needed only if something needed reads them; otherwise they may be rubbish.

mod compiler;
mod control;
mod explain;
mod fix;
mod folder;
mod graph;
mod ir;
mod lower;
mod need;
mod parse;
mod pointers;
mod project;
mod rewrite;
mod summary;
mod text;
mod verify;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use trace_base::units;

use self::compiler::Compiler;
use self::explain::Explainer;
pub use self::fix::FixedLoop;
use self::folder::Folder;
use self::ir::{FileId, Program};
use self::project::Input;
use self::rewrite::Edit;
pub use self::summary::*;
use self::text::Source;
pub use self::verify::Trial;

/// Syntax trees and chains of calls are walked recursively. Only the part that is used takes memory.
const STACK: usize = 512 << 20;

/// What to slice.
pub struct Request<'a> {
    /// C files, compilation databases, or folders that hold one.
    pub paths: &'a [PathBuf],
    /// The flags with which the program is compiled.
    pub flags: &'a [String],
    /// The folder to write to.
    pub output: &'a Path,
    /// MPI's compiler wrapper, if it is not `mpicc`. It replaces the compilers that a database names.
    pub mpicc: Option<&'a str>,
    /// The loops whose counts to fix.
    pub fixed_loops: &'a [FixedLoop],
}

impl Request<'_> {
    /// The sources, all of which compile.
    fn sources(&self) -> Result<(Vec<Input>, Compiler)> {
        let mut inputs = project::inputs(self.paths, self.flags)?;
        let compiler = Compiler::new(self.mpicc);
        if self.mpicc.is_some() {
            for input in &mut inputs {
                input.compiler = None;
            }
        }
        compiler.check(&mut inputs)?;
        Ok((inputs, compiler))
    }
}

/// Writes the slice.
pub fn slice(request: &Request) -> Result<Summary> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || run(request))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run(request: &Request) -> Result<Summary> {
    let (inputs, compiler) = request.sources()?;
    parse::load_library()?;
    let (mut program, included) = parse::parse(&inputs, &compiler)?;
    let analysed = analyse(&mut program, &inputs, request.fixed_loops)?;
    let folder = Folder::new(request.output, &inputs, &included)?;
    folder.copy_headers()?;
    let write = |(mut summary, edits): (Summary, Vec<Vec<Edit>>)| -> Result<Summary> {
        for ((file, source), edits) in summary.files.iter_mut().zip(&program.files).zip(edits) {
            file.output = request.output.join(folder.relative(&source.path));
            folder.write(source, edits)?;
        }
        Ok(summary)
    };
    let summary = write(analysed)?;
    let complaints = inputs.par_iter().map(|input| compiler.complaint(input, &folder.path_of(&input.path)));
    match complaints.collect::<Result<Vec<_>>>()?.into_iter().flatten().next() {
        Some(message) => write(unsliced(
            &inputs,
            &[format!("the slice did not compile, which is a bug in mpitrace:\n{message}")],
        )),
        None => Ok(summary),
    }
}

/// The summary, and the edits for each input.
fn analyse(
    program: &mut Program,
    inputs: &[Input],
    loops: &[FixedLoop],
) -> Result<(Summary, Vec<Vec<Edit>>)> {
    if !program.obstacles.is_empty() {
        return Ok(unsliced(inputs, &program.obstacles));
    }
    let fixed = loops.iter().map(|wanted| fix::fix(program, wanted)).collect::<Result<Vec<_>>>()?;
    for function in &mut program.functions {
        control::keep_ending(function, &program.symbols);
    }
    let Some((mut graph, pointers)) = lower::lower(program) else {
        return Ok(unsliced(inputs, &["too many pointers may point to too many objects".to_owned()]));
    };
    let needs = need::mark(program, &mut graph, &pointers);
    let mut edits = rewrite::edits(program, &graph, &needs);

    let names = short_names(program, inputs);
    let explainer = Explainer::new(program, &graph, &needs, &names);
    let mut summary = Summary::default();
    for (index, input) in inputs.iter().enumerate() {
        let runs: Vec<bool> = explainer.statements(FileId::new(index)).map(|(_, runs)| runs).collect();
        summary.files.push(SlicedFile {
            statements: runs.len(),
            removed_statements: runs.iter().filter(|&&runs| !runs).count(),
            removed_lines: removed_lines(&program.files[index], &edits[index]),
            ..unsliced_file(input)
        });
    }
    for fixed in
        fixed.into_iter().filter(|fixed| needs.has(graph.kept[fixed.function.index()][fixed.statement]))
    {
        let at = Some(explainer.line((fixed.function, fixed.statement)));
        summary.notes.push(Note {
            kind: NoteKind::Approximate,
            at,
            detail: Detail::Count(fixed.count.into()),
        });
        summary.approximate = true;
        edits[fixed.file.index()].extend(fixed.edits);
    }
    explainer.explain(&mut summary);
    summary.notes.sort();
    if summary.approximate {
        protect_results(&mut summary)?;
    }
    Ok((summary, edits))
}

/// What the report calls each file. Build systems give whole paths, which would fill its lines.
fn short_names(program: &Program, inputs: &[Input]) -> Vec<String> {
    let root = project::root(inputs);
    let name = |(index, source): (usize, &Source)| match inputs.get(index) {
        Some(input) if input.given.is_relative() => input.name.clone(),
        _ => source.path.strip_prefix(root).unwrap_or(&source.path).display().to_string(),
    };
    program.files.iter().enumerate().map(name).collect()
}

/// With a fixed count, the work that stays no longer gives the original's numbers.
fn protect_results(summary: &mut Summary) -> Result<()> {
    let place_of =
        |kind| summary.notes.iter().find(|note| note.kind == kind).and_then(|note| note.at.clone());
    if let Some(Line { file, line, .. }) = place_of(NoteKind::FileWritten) {
        bail!(
            "--fix-loop: the slice has to write the file at {file}:{line}, and would fill it with approximate \
             results. Compile that output out, or leave the loop as it is"
        );
    }
    if let Some(at) = place_of(NoteKind::UnknownFunction) {
        summary.notes.push(Note { kind: NoteKind::Approximate, at: Some(at), detail: Detail::None });
        summary.notes.sort();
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
