//! Where the product under test and the test programs are.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The folder of the profile under test, such as `target/debug`.
fn profile_folder() -> PathBuf {
    let program = env::current_exe().expect("the path of this test");
    let folder = program.parent().expect("a program is in a folder");
    if folder.ends_with("deps") || folder.ends_with("examples") { folder.parent().unwrap() } else { folder }
        .to_owned()
}

/// Cargo's target folder.
pub(crate) fn target_folder() -> PathBuf {
    profile_folder().parent().expect("a profile is in the target folder").to_owned()
}

fn built(name: &str) -> PathBuf {
    // Cargo runs tests in their package's folder, but people give paths from the workspace's root.
    let folder = env::var_os("MPITRACE_BUILD").map_or_else(profile_folder, |path| source("..").join(path));
    let path = folder.join(name);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}. Run `cargo build` first", path.display()))
}

/// `libmpitrace.so`, from `MPITRACE_BUILD` or else the profile under test.
pub fn library() -> PathBuf {
    built("libmpitrace.so")
}

/// `trace-tools`, from `MPITRACE_BUILD` or else the profile under test.
pub fn tool() -> PathBuf {
    built("trace-tools")
}

/// The native part of the Python module, from there too. It takes `cargo build --workspace`.
pub fn python_extension() -> PathBuf {
    built("libmpitrace_python.so")
}

/// The Python that has `scripts/requirements.txt` installed: `C_TESTS_PYTHON`, or that of `target/venv`.
pub fn python() -> PathBuf {
    let path =
        env::var_os("C_TESTS_PYTHON").map_or_else(|| target_folder().join("venv/bin/python"), PathBuf::from);
    assert!(path.exists(), "{} is missing. Run scripts/test once, or set C_TESTS_PYTHON", path.display());
    path
}

/// The classes of Open MPI's Java bindings, if `scripts/test` has built them.
pub fn java_bindings() -> Option<PathBuf> {
    Some(target_folder().join("java/classes")).filter(|classes| classes.join("mpi/MPI.class").exists())
}

/// The full path of a file under `c-tests/`. An absolute path stays as it is.
pub fn source(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The number of the one line of a file under `c-tests/` that holds the word `@mark`.
#[track_caller]
pub fn line_of(name: impl AsRef<Path>, mark: &str) -> u64 {
    let path = source(name);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let is_marked = |line: &str| line.split_whitespace().any(|word| word.strip_prefix('@') == Some(mark));
    let lines: Vec<u64> =
        (1..).zip(text.lines()).filter(|(_, line)| is_marked(line)).map(|(n, _)| n).collect();
    assert_eq!(lines.len(), 1, "lines of {} marked @{mark}", path.display());
    lines[0]
}
