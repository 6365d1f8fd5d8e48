//! Finds the real MPI library, and the functions to forward to.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::{Abi, Constants, Queries, missing};
use crate::loader::{self, Loaded, Scope};

/// A function that every MPI has and that we do not export.
const WITNESS: &CStr = c"PMPI_Comm_rank";

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// The library that holds MPI's C functions.
pub struct Library {
    pub module: Loaded,
    scope: Scope,
    abi: OnceLock<Option<Abi>>,
}

/// Finds an MPI that the program is linked to, before the program tests any weak symbol.
pub fn find_if_linked() {
    Scope::NEXT.symbol(WITNESS).and_then(adopt);
}

/// The MPI, if one is loaded by now. Python loads it late, and out of the global scope.
pub fn find() -> Option<&'static Library> {
    LIBRARY.get().or_else(|| adopt(Scope::NEXT.symbol(WITNESS).or_else(|| defined_elsewhere(WITNESS))?))
}

fn adopt(witness: usize) -> Option<&'static Library> {
    let module = loader::module_at(witness)?;
    let scope = Scope::of(&module)?;
    // No lock is held while the loader's is taken, since a constructor may call MPI under that.
    if LIBRARY.set(Library { module, scope, abi: OnceLock::new() }).is_ok() {
        missing::hide(|name| scope.symbol(name).or_else(|| Scope::NEXT.symbol(name)).is_none());
    }
    LIBRARY.get()
}

fn defined_elsewhere(name: &CStr) -> Option<usize> {
    let ours = find as fn() -> _ as usize;
    loader::modules().iter().filter(|module| !module.holds(ours)).find_map(|module| module.defines(name))
}

/// What the application would have called without us: another tool's function, MPI's, or that of a
/// serial stand-in for MPI.
pub fn next(name: &CStr) -> Option<usize> {
    let library = find();
    Scope::NEXT
        .symbol(name)
        .or_else(|| library.map_or_else(|| defined_elsewhere(name), |library| library.scope.symbol(name)))
}

impl Library {
    /// Its ABI, if that is one we know.
    pub fn abi(&self) -> Option<&Abi> {
        if self.abi.get().is_none() {
            let _ = self.abi.set(self.recognise());
        }
        self.abi.get()?.as_ref()
    }

    fn recognise(&self) -> Option<Abi> {
        let has = |name| self.module.defines(name).is_some();
        let constants = if has(c"ompi_mpi_comm_world") && !self.module.file_name().contains("mpi_abi") {
            // The program may hold its own copy of a predefined object, which is then the one in use.
            Constants::open_mpi(|name| Scope::GLOBAL.symbol(name).or_else(|| self.scope.symbol(name)))?
        } else if has(c"MPIR_Dup_fn") {
            Constants::mpich()
        } else {
            has(c"PMPI_Abi_get_version").then(Constants::standard)?
        };
        Some(Abi { constants, ask: Queries::find(|name| self.scope.symbol(name))? })
    }
}
