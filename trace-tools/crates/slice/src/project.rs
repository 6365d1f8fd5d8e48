//! The sources to slice and how each is compiled, from the command line or `compile_commands.json`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

const DATABASE: &str = "compile_commands.json";
/// Programs that stand before the compiler in a command.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc"];

/// A program, as the user names it.
pub struct Sources<'a> {
    /// C files, compilation databases, or folders that hold one.
    pub paths: &'a [PathBuf],
    /// The flags with which the program is compiled.
    pub flags: &'a [String],
    /// MPI's compiler wrapper, if it is not `mpicc`. It replaces the compilers that a database names.
    pub mpicc: Option<&'a str>,
}

/// One source file.
pub struct Input {
    /// Absolute, with its folder resolved.
    pub path: PathBuf,
    /// As the user wrote it, for the compiler and for messages.
    pub given: PathBuf,
    pub name: String,
    /// Where the compiler runs.
    pub directory: PathBuf,
    /// The compiler, if it is not `mpicc`.
    pub compiler: Option<String>,
    pub flags: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Each path is a C file, a compilation database, or a folder that holds one.
pub fn inputs(paths: &[PathBuf], flags: &[String]) -> Result<Vec<Input>> {
    if let Some(word) =
        flags.first().filter(|word| !word.starts_with(['-', '@']) && !Path::new(word).is_file())
    {
        bail!("`{word}` is not a flag of the compiler. To run a command on both versions, add --verify");
    }
    let here = std::env::current_dir()?;
    let default = [PathBuf::from(DATABASE)];
    ensure!(!paths.is_empty() || default[0].exists(), "name the program's C files, or its {DATABASE}");
    let mut inputs: Vec<Input> = Vec::new();
    for path in if paths.is_empty() { &default[..] } else { paths } {
        let found = if path.is_dir() {
            let database = path.join(DATABASE);
            ensure!(
                database.exists(),
                "{} is a folder without a {DATABASE}. Name its C files",
                path.display()
            );
            read_database(&database, flags)?
        } else if path.extension().is_some_and(|extension| extension == "json") {
            read_database(path, flags)?
        } else {
            vec![input(path, &here, None, without_outputs(flags.iter().cloned()))?]
        };
        for input in found {
            if inputs.iter().all(|known| known.path != input.path) {
                inputs.push(input);
            }
        }
    }
    ensure!(!inputs.is_empty(), "the {DATABASE} lists no files");
    Ok(inputs)
}

fn input(file: &Path, directory: &Path, compiler: Option<String>, flags: Vec<String>) -> Result<Input> {
    let name = file.display().to_string();
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    match &*extension.to_ascii_lowercase() {
        "c" if extension == "c" => {}
        "c" | "cc" | "cpp" | "cxx" | "c++" | "cp" | "hpp" | "cu" => {
            bail!("{name} is C++, and slice reads only C")
        }
        "f" | "for" | "ftn" | "f77" | "f90" | "f95" | "f03" | "f08" => {
            bail!("{name} is Fortran, and slice reads only C")
        }
        "h" => bail!("{name} is a header. Name only the .c files; their headers are found and copied"),
        _ => bail!("{name} is not a C source (.c) or a {DATABASE}"),
    }
    let path = directory.join(file);
    fs::File::open(&path).with_context(|| format!("cannot read {name}"))?;
    Ok(Input {
        path: resolve_folder(&path)?,
        given: file.to_owned(),
        name,
        directory: directory.to_owned(),
        compiler,
        flags,
    })
}

/// The deepest folder that holds all sources.
pub fn root(inputs: &[Input]) -> &Path {
    let holds_all = |folder: &&Path| inputs.iter().all(|input| input.path.starts_with(folder));
    inputs[0].path.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/"))
}

/// Resolves all of a path but its last part: a link to a source includes from where the link is.
pub fn resolve_folder(path: &Path) -> Result<PathBuf> {
    let folder = path
        .parent()
        .unwrap_or(path)
        .canonicalize()
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

fn read_database(path: &Path, more_flags: &[String]) -> Result<Vec<Input>> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a compilation database", path.display()))?;
    let folder = resolve_folder(&std::path::absolute(path)?)?.with_file_name("");
    let read = |entry: Entry| {
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let mut words = words
            .with_context(|| format!("{} has no command for {}", path.display(), entry.file.display()))?
            .into_iter()
            .skip_while(|word| LAUNCHERS.iter().any(|launcher| Path::new(word).ends_with(launcher)));
        let (directory, compiler) = (folder.join(entry.directory), words.next());
        let is_source = |word: &String| !word.starts_with('-') && word.ends_with(".c");
        let flags = without_outputs(words.chain(more_flags.iter().cloned()))
            .into_iter()
            .filter(|word| !is_source(word));
        input(&entry.file, &directory, compiler, flags.collect())
    };
    entries.into_iter().map(read).collect()
}

/// Drops the flags that make the compiler write files.
fn without_outputs(mut words: impl Iterator<Item = String>) -> Vec<String> {
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        match &*word {
            "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" => _ = words.next(),
            "-c" | "-S" | "-E" => {}
            _ if ["-M", "-Wp,-M", "-save-temps", "-o"].iter().any(|start| word.starts_with(start)) => {}
            _ => flags.push(word),
        }
    }
    flags
}
