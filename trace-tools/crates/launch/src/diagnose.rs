//! Why a command cannot be traced, as far as the programs on its command line tell.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use object::{Object, ObjectSymbol};
use trace_load::symbols::Elf;

/// The file that a word would start, by the rules of `mpirun`: on the `PATH`, or here.
pub(crate) fn executable(word: &OsStr) -> Option<PathBuf> {
    executable_on(&std::env::var_os("PATH").unwrap_or_default(), word)
}

/// The same for another list of folders.
pub(crate) fn executable_on(path: &OsStr, word: &OsStr) -> Option<PathBuf> {
    let folders = std::env::split_paths(path).filter(|_| !word.as_encoded_bytes().contains(&b'/'));
    let mut candidates = folders.map(|folder| folder.join(word)).chain([word.into()]);
    candidates.find(|path| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0))
}

/// What keeps the library out of one of the command's programs, and what to do.
pub fn obstacle(words: &[OsString]) -> Option<String> {
    words.iter().filter(|word| !crate::is_launcher(word)).rev().find_map(|word| {
        let elf = Elf::open(executable(word)?)?;
        let (file, name) = (elf.parse()?, word.display());
        let starts_mpi = |name: &str| matches!(name, "PMPI_Init" | "PMPI_Init_thread");
        let mut symbols = file.symbols().chain(file.dynamic_symbols());
        if file.section_by_name(".interp").is_none() && file.section_by_name(".text").is_some() {
            Some(format!("{name} is statically linked, so no library can be loaded into it. Link it without -static"))
        } else if symbols.any(|symbol| symbol.is_definition() && symbol.name().is_ok_and(starts_mpi)) {
            Some(format!("{name} has MPI statically linked into it, out of the tracer's reach. Link it to the shared MPI library"))
        } else {
            (elf.path.metadata().ok()?.mode() & 0o6000 != 0)
                .then(|| format!("{name} is set-user-ID or set-group-ID, for which the loader ignores LD_PRELOAD"))
        }
    })
}
