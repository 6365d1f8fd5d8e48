//! Runs a build of the program with the user's command, in a copy of the working folder.

use std::collections::VecDeque;
use std::fmt;
use std::fs::{self, File};
use std::io::Seek;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, bail, ensure};
use trace_launch::{Launch, exit_code, last_lines};

/// How much of the working folder is copied for a run, besides what the command names.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: u64 = 256_000_000;

/// A launcher's command line, with a gap for the program.
pub struct Trial {
    words: Vec<String>,
    program: usize,
}

impl Trial {
    /// The program is the word `{}`, or is named as a source is, or starts with `./`. If the line ends
    /// with the launcher's options, it comes last.
    pub fn new(mut words: Vec<String>, sources: &[PathBuf]) -> Result<Self> {
        ensure!(!words.is_empty(), "give a command after `--`, such as: -- mpirun -n 4 {{}} small.in");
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

    /// Runs `program` in a copy of the working folder, so that it cannot touch the user's results. The copy is made
    /// in `folder`, and leaves out `output`.
    pub(crate) fn run(
        &self,
        program: &Path,
        folder: &Path,
        output: &Path,
        prepare: impl Fn(Launch) -> Result<Launch>,
    ) -> Result<()> {
        self.run_at_once(program, &[folder.to_owned()], output, |launch, _| prepare(launch))
    }

    /// As [`run`](Self::run), with one job in each folder.
    pub(crate) fn run_at_once(
        &self,
        program: &Path,
        folders: &[PathBuf],
        output: &Path,
        prepare: impl Fn(Launch, &Path) -> Result<Launch>,
    ) -> Result<()> {
        for folder in folders {
            fs::create_dir_all(folder.join("work"))?;
            self.copy_inputs(&folder.join("work"), &output.canonicalize()?)?;
        }
        let word = |(index, word): (usize, &String)| match Path::new(word) {
            _ if index == self.program => program.to_owned(),
            path if !is_inside(path) => {
                path.canonicalize().ok().filter(|_| path.is_relative()).unwrap_or(path.to_owned())
            }
            path => path.to_owned(),
        };
        // The tracer's closing line would send the user to a folder that is gone by then.
        let launch = Launch::new(self.words.iter().enumerate().map(word)).env("MPITRACE_QUIET", "on");
        let mut jobs = Vec::new();
        for folder in folders {
            let launch = prepare(launch.clone(), folder)?;
            let launch = if jobs.is_empty() { launch } else { launch.beside_another() };
            let (work, log, input) = (folder.join("work"), folder.join("log"), input()?);
            jobs.push((launch.spawn_logged(&log, |command| command.current_dir(work).stdin(input))?, log));
        }
        // A signal ends the first, and its failure ends the others.
        for (mut job, log) in jobs {
            let status = job.wait(None)?.map_or(1, exit_code);
            // A launcher may report success after a signal.
            ensure!(trace_launch::interrupted().is_none(), "interrupted");
            ensure!(status == 0, "its run ended with status {status}:\n{}", last_lines(&log, 20).join("\n"));
        }
        Ok(())
    }
}

/// Input from a file can be given to each run; input from a pipe or a terminal cannot.
fn input() -> Result<Stdio> {
    let mut stdin = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    if !stdin.metadata()?.is_file() || stdin.rewind().is_err() {
        return Ok(Stdio::null());
    }
    // Copies that run at once each need their own position in it.
    Ok(File::open("/proc/self/fd/0").unwrap_or(stdin).into())
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words.join(" ").trim_end())
    }
}

fn is_inside(path: &Path) -> bool {
    path.is_relative() && path.components().all(|part| part != std::path::Component::ParentDir)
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
