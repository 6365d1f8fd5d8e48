//! A program's sources, how they are compiled, and what has been read from them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::compiler::Compiler;
use crate::folder::Folder;
use crate::ir::{Program, StatementId};
use crate::parse;
use crate::project::{self, Input, Sources};
use crate::rewrite::Edit;
use crate::summary::Line;
use crate::text::Source;

/// Syntax trees and chains of calls are walked recursively. Only the part that is used takes memory.
const STACK: usize = 512 << 20;

pub struct Workspace {
    pub inputs: Vec<Input>,
    pub compiler: Compiler,
    pub program: Program,
    /// The user's headers that the sources include.
    included: BTreeSet<PathBuf>,
    /// What the report calls each file.
    names: Vec<String>,
}

impl Workspace {
    /// Reads the sources, and hands them to `work` on a thread with a deep stack.
    pub fn with<T: Send>(sources: &Sources, work: impl FnOnce(Self) -> Result<T> + Send) -> Result<T> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK);
            let worker = thread.spawn_scoped(scope, || work(Self::read(sources)?))?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn read(sources: &Sources) -> Result<Self> {
        let (inputs, compiler) = Compiler::with_inputs(sources)?;
        parse::load_library()?;
        let (program, included) = parse::parse(&inputs, &compiler)?;
        let names = short_names(&program, &inputs);
        Ok(Self { inputs, compiler, program, included, names })
    }

    pub fn line(&self, (function, statement): StatementId) -> Line {
        let function = &self.program.functions[function.index()];
        let (file, line) = (function.file.index(), function.statements[statement].line);
        let text = self.program.files[file].line(line).chars().take(200).collect();
        Line { file: self.names[file].clone(), line, text }
    }

    /// That of the source which has `main`, without `.c`.
    pub fn program_name(&self) -> &Path {
        let file = self.program.main().map_or(0, |main| self.program.functions[main.index()].file.index());
        let path = &self.inputs.get(file).unwrap_or(&self.inputs[0]).path;
        Path::new(path.file_stem().unwrap_or("program".as_ref()))
    }

    /// Has builds made as a user would make them for a long run, and with lines. Returns whether `-O2` was added.
    pub fn optimise(&mut self) -> bool {
        let mut was_added = false;
        for input in &mut self.inputs {
            let has_level = input.flags.iter().any(|flag| flag.starts_with("-O"));
            input.flags.extend(["-g"].into_iter().chain((!has_level).then_some("-O2")).map(str::to_owned));
            was_added |= !has_level;
        }
        was_added
    }

    pub fn no_edits(&self) -> Vec<Vec<Edit>> {
        vec![Vec::new(); self.program.files.len()]
    }

    /// Writes the edited sources, with their headers. Gives where each input went.
    pub fn write(&self, output: &Path, edits: Vec<Vec<Edit>>) -> Result<Vec<PathBuf>> {
        let folder = Folder::new(output, &self.inputs, &self.included)?;
        folder.copy_headers()?;
        let write = |(source, edits): (&Source, _)| {
            folder.write(source, edits)?;
            Ok(output.join(folder.relative(&source.path)))
        };
        self.program.files.iter().zip(edits).take(self.inputs.len()).map(write).collect()
    }
}

/// A hidden folder for builds and runs. Other nodes can see the output folder, where they might not see /tmp.
pub fn scratch_in(output: &Path) -> Result<TempDir> {
    let make = || {
        std::fs::create_dir_all(output)?;
        tempfile::Builder::new().prefix(".run-").tempdir_in(output.canonicalize()?)
    };
    make().with_context(|| format!("cannot write to {}", output.display()))
}

/// Build systems give whole paths, which would fill the lines of a report.
fn short_names(program: &Program, inputs: &[Input]) -> Vec<String> {
    let root = project::root(inputs);
    let name = |(index, source): (usize, &Source)| match inputs.get(index) {
        Some(input) if input.given.is_relative() => input.name.clone(),
        _ => source.path.strip_prefix(root).unwrap_or(&source.path).display().to_string(),
    };
    program.files.iter().enumerate().map(name).collect()
}
