//! Finds the real MPI library, and the functions to forward to.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use super::{Abi, AbiKind, Constants, Predefined, Queries, TypeQueries};
use crate::sys::loader::{self, Loaded, Scope};

/// A function that every MPI has and that we do not export.
const WITNESS: &CStr = c"PMPI_Get_version";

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
        // Programs test weak symbols, or call `dlsym`, to see what their MPI offers.
        let is_mpi = |name: &CStr| [&b"MPI"[..], b"PMPI"].iter().any(|it| name.to_bytes().starts_with(it));
        let is_lacking = |name: &CStr| scope.symbol(name).or_else(|| Scope::NEXT.symbol(name)).is_none();
        loader::hide_exports(|name| is_mpi(name) && is_lacking(name));
    }
    LIBRARY.get()
}

/// The name of a library that has started MPI and that the loader looks at before ours, so that no call
/// has reached us.
pub fn started_ahead_of_us() -> Option<String> {
    let module = loader::module_at(Scope::GLOBAL.symbol(c"PMPI_Init")?).filter(|module| !module.is_ours())?;
    has_started(&module).then(|| module.file_name())
}

/// Whether `MPI_Init` of this MPI has been called, through us or not.
pub fn has_started(mpi: &Loaded) -> bool {
    let (Some(query), mut is_started) = (mpi.defines(c"PMPI_Initialized"), 0) else { return false };
    // SAFETY: it has this signature in the standard, and may be called at any time.
    unsafe { std::mem::transmute::<usize, extern "C" fn(&mut c_int) -> c_int>(query)(&mut is_started) };
    is_started != 0
}

fn defined_elsewhere(name: &CStr) -> Option<usize> {
    loader::modules().iter().filter(|module| !module.is_ours()).find_map(|module| module.defines(name))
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

    /// The major version of the standard ABI. A library that has the query and another ABI answers -1.
    fn standard_abi_version(&self) -> Option<c_int> {
        type Query = extern "C" fn(&mut c_int, &mut c_int) -> c_int;
        let (query, mut major, mut minor) = (self.module.defines(c"PMPI_Abi_get_version")?, -1, -1);
        // SAFETY: it has this signature in the standard, and may be called at any time.
        (unsafe { std::mem::transmute::<usize, Query>(query)(&mut major, &mut minor) } == 0).then_some(major)
    }

    fn recognise(&self) -> Option<Abi> {
        let object = |name: &CStr| Scope::GLOBAL.symbol(name).or_else(|| self.scope.symbol(name));
        let constants = match self.standard_abi_version() {
            Some(1) => Constants::standard(),
            Some(2..) => return None,
            // Open MPI 6 keeps its predefined objects in a library behind this one. The program may hold its
            // own copy of one, which is then the one in use.
            _ if self.scope.symbol(c"ompi_mpi_comm_world").is_some()
                && !self.module.file_name().contains("mpi_abi") =>
            {
                Constants::open_mpi(object)?
            }
            _ => self.module.defines(c"MPIR_Dup_fn").map(|_| Constants::mpich())?,
        };
        let predefined = match constants.kind {
            AbiKind::OpenMpi => Predefined::open_mpi(object),
            AbiKind::Mpich => Predefined::mpich(),
            AbiKind::Standard => Predefined::standard(),
        };
        let symbol = |name: &std::ffi::CStr| self.scope.symbol(name);
        Some(Abi::new(constants, predefined, Queries::find(symbol)?, TypeQueries::find(symbol)?))
    }
}
