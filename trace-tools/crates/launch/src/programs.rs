//! The programs that the words of a command name.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The file that a word would start, by the rules of `mpirun`: on the `PATH`, or here.
pub(crate) fn executable(word: &OsStr) -> Option<PathBuf> {
    executable_on(&std::env::var_os("PATH").unwrap_or_default(), word)
}

/// The file that a word names, searched for in the folders of `path`.
pub(crate) fn executable_on(path: &OsStr, word: &OsStr) -> Option<PathBuf> {
    let folders = std::env::split_paths(path).filter(|_| !word.as_encoded_bytes().contains(&b'/'));
    let mut candidates = folders.map(|folder| folder.join(word)).chain([word.into()]);
    candidates.find(|path| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0))
}

pub(crate) fn is_launcher(word: &OsStr) -> bool {
    const LAUNCHERS: &[&str] =
        &["mpirun", "mpiexec", "orterun", "prterun", "prun", "srun", "aprun", "jsrun", "ibrun", "flux"];
    LAUNCHERS.iter().any(|name| Path::new(word).file_stem() == Some(name.as_ref()))
}
