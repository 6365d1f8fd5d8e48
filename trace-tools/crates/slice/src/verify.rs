//! Builds the original and the slice, traces both on the same input, and compares their matrices.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::Seek;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use trace_analysis::matrix::{Flows, Grid, Kinds, Side};
use trace_format::WorldRank;
use trace_launch::{Launch, exit_code, last_lines};
use trace_load::{Choice, Filter, Run};

use crate::{Difference, Request, Summary, Verification};

/// How much of the working folder is copied for a run, besides what the command names.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: u64 = 256_000_000;

/// Messages and bytes, by kind of traffic, sender and receiver.
type Cells = BTreeMap<(&'static str, u32, u32), (u64, u64)>;

/// A launcher's command line, with a gap for the program.
pub struct Trial {
    words: Vec<String>,
    program: usize,
}

impl Trial {
    /// The program is the word `{}`, or is named as a source is, or starts with `./`. If the line ends
    /// with the launcher's options, it comes last.
    pub fn new(mut words: Vec<String>, sources: &[PathBuf]) -> Result<Self> {
        ensure!(
            !words.is_empty(),
            "--verify needs a command after `--`, such as: -- mpirun -n 4 {{}} small.in"
        );
        let is_program = |word: &str| {
            fs::metadata(word).map_or(true, |file| file.is_file() && file.permissions().mode() & 0o100 != 0)
        };
        let is_source = |word: &str| {
            sources
                .iter()
                .any(|source| source == Path::new(word) || source.file_stem() == Path::new(word).file_name())
        };
        let find = |test: &dyn Fn(&str) -> bool| (1..words.len()).find(|&index| test(&words[index]));
        let program = words.iter().position(|word| word == "{}");
        let program = program
            .or_else(|| find(&is_source))
            .or_else(|| find(&|word| word.starts_with("./") && is_program(word)));
        let program = match (program, &words[..]) {
            (Some(program), _) => program,
            (None, [_]) => 1,
            (None, [.., before, last]) if before.starts_with('-') || last.starts_with('-') => words.len(),
            _ => bail!(
                "cannot tell which word of `{}` is the program. Write {{}} in its place",
                words.join(" ")
            ),
        };
        words.resize(words.len().max(program + 1), String::new());
        Ok(Self { words, program })
    }

    /// Runs both versions, each in a copy of the working folder, so that neither touches the user's results.
    pub fn verify(&self, request: &Request, summary: &Summary) -> Result<Verification> {
        let (inputs, compiler) = request.sources()?;
        let output = request.output.canonicalize()?;
        // Other nodes can see the output folder, where they might not see /tmp.
        let scratch = tempfile::Builder::new().prefix(".verify-").tempdir_in(&output)?;
        let originals: Vec<_> = inputs.iter().map(|input| input.path.clone()).collect();
        let slices = summary
            .files
            .iter()
            .map(|file| std::path::absolute(&file.output))
            .collect::<Result<Vec<_>, _>>()?;
        let measure = |name: &str, files: &[PathBuf]| {
            let folder = scratch.path().join(name);
            fs::create_dir_all(folder.join("work"))?;
            compiler.build(&inputs, files, &folder.join("program"))?;
            self.copy_inputs(&folder.join("work"), &output)?;
            self.trace(&folder)
        };
        let original = measure("original", &originals).context("cannot verify: the original")?;
        let slice = measure("slice", &slices).context("cannot verify: the slice")?;

        let (before, after) = (cells(&original), cells(&slice));
        let keys: BTreeSet<_> =
            before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key)).collect();
        let difference = |key: &(&'static str, u32, u32)| {
            let [original, slice] =
                [&before, &after].map(|cells| cells.get(key).copied().unwrap_or_default());
            Difference { traffic: key.0, from: key.1, to: key.2, original, slice }
        };
        Ok(Verification {
            equal: keys.is_empty(),
            ranks: original.size,
            messages: before.values().map(|&(messages, _)| messages).sum(),
            original_ns: original.wall().0,
            slice_ns: slice.wall().0,
            differences: keys.into_iter().map(difference).collect(),
        })
    }

    /// Copies what the command names, then the rest of the working folder, nearest first.
    fn copy_inputs(&self, work: &Path, output: &Path) -> Result<()> {
        let copy = |file: &Path| {
            let target = work.join(file);
            fs::create_dir_all(target.parent().unwrap_or(work))?;
            // A file that cannot be read here could not be read by the program either.
            _ = fs::copy(file, target);
            anyhow::Ok(())
        };
        self.words
            .iter()
            .map(Path::new)
            .filter(|path| path.is_file() && is_inside(path))
            .try_for_each(copy)?;
        let (mut files, mut bytes) = (0, 0);
        let mut folders = VecDeque::from([PathBuf::from(".")]);
        while let Some(folder) = folders.pop_front() {
            for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                let Ok(about) = fs::metadata(&path) else { continue };
                files += 1;
                if files > MOST_FILES {
                    return Ok(());
                }
                let is_hidden =
                    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if about.is_dir() && !is_hidden && path.canonicalize()? != output {
                    fs::create_dir_all(work.join(&path))?;
                    folders.push_back(path);
                } else if about.is_file() && bytes + about.len() <= MOST_BYTES {
                    bytes += about.len();
                    copy(&path)?;
                }
            }
        }
        Ok(())
    }

    fn trace(&self, folder: &Path) -> Result<Run> {
        let word = |(index, word): (usize, &String)| match Path::new(word) {
            _ if index == self.program => folder.join("program"),
            path if !is_inside(path) => {
                path.canonicalize().ok().filter(|_| path.is_relative()).unwrap_or(path.to_owned())
            }
            path => path.to_owned(),
        };
        let (traces, log) = (folder.join("traces"), folder.join("log"));
        // Input from a file can be given to both runs; input from a pipe or a terminal cannot.
        let mut stdin = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        let stdin =
            if stdin.metadata()?.is_file() && stdin.rewind().is_ok() { stdin.into() } else { Stdio::null() };
        let launch = Launch::new(self.words.iter().enumerate().map(word)).traced(&traces)?;
        let mut job =
            launch.spawn_logged(&log, |command| command.current_dir(folder.join("work")).stdin(stdin))?;
        let status = job.wait(None)?.map_or(1, exit_code);
        ensure!(status == 0, "its run ended with status {status}:\n{}", last_lines(&log, 20).join("\n"));
        let run = Run::open(&traces, &Choice::default())?;
        ensure!(run.is_complete(), "its trace is incomplete");
        Ok(run)
    }
}

fn is_inside(path: &Path) -> bool {
    path.is_relative() && path.components().all(|part| part != std::path::Component::ParentDir)
}

fn cells(run: &Run) -> Cells {
    let flows = Flows::of(run, &Filter::default(), Side::Send);
    let own_bin = |rank: WorldRank| Some(rank.0);
    let mut cells = Cells::new();
    for &traffic in Kinds::All.traffic() {
        let grid = Grid::new(&flows, &[traffic], &own_bin, &own_bin);
        cells.extend(
            grid.cells().map(|cell| {
                ((traffic.name(), cell.from, cell.to), (cell.volume.messages, cell.volume.bytes))
            }),
        );
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_among_the_launchers_words() {
        let program = |line: &str| {
            Trial::new(line.split(' ').map(str::to_owned).collect(), &["src/heat.c".into()])
                .ok()
                .map(|t| t.program)
        };
        assert_eq!(program("mpirun -n 2 env A=1 {} ./x"), Some(5));
        assert_eq!(program("mpirun -n 2 bin/heat 7"), Some(3));
        assert_eq!(program("mpirun --hostfile ./Cargo.toml ./app 7"), Some(3));
        assert_eq!(program("mpirun -n 2"), Some(3));
        assert_eq!(program("mpirun -n 2 app 7"), None);
    }
}
