//! Why a command cannot be traced, as far as the programs on its command line tell.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;

use object::{Object, ObjectSymbol};
use trace_load::symbols::Elf;

use crate::programs::{executable, is_launcher};

/// What keeps the library out of one of the command's programs, and what to do.
pub fn obstacle(words: &[OsString]) -> Option<String> {
    words.iter().filter(|word| !is_launcher(word)).rev().find_map(|word| {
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
