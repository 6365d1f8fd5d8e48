//! Tells the application's code from MPI's, its bindings' and other tools'.

use std::os::unix::ffi::OsStrExt;

use crate::abi::library;
use crate::sys::loader::{Loaded, Scope};

/// What a module is to us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    Application,
    /// MPI's Fortran, C++ or Java layer. Only the application calls into it.
    Binding,
    /// mpi4py or the interpreter, whose callers are lines of Python.
    Python,
    /// Another PMPI tool.
    Tool,
    /// The MPI library or one of its plug-ins.
    Mpi,
    /// This library: one of our trampolines.
    Tracer,
}

impl ModuleKind {
    pub fn of(module: &Loaded) -> Self {
        let name = module.file_name();
        let languages = ["fort", "mpifh", "usempi", "f77", "f90", "cxx", "java", "ilp64"];
        if module.is_ours() {
            Self::Tracer
        } else if library::find().is_some_and(|mpi| mpi.module.bias() == module.bias())
            || ["mca_", "libmca_", "libmpi.so", "libopen_mpi"].iter().any(|start| name.starts_with(start))
        {
            Self::Mpi
        } else if name.starts_with("libmpi") && languages.iter().any(|language| name.contains(language)) {
            Self::Binding
        } else if module.name.to_string_lossy().contains("/mpi4py/") || is_interpreter(module) {
            Self::Python
        } else if [c"MPI_Init", c"MPI_Finalize", c"MPI_Send"]
            .iter()
            .any(|name| module.is_permanent() && module.defines(name).is_some())
        {
            Self::Tool
        } else {
            Self::Application
        }
    }
}

/// Whether a module is MPI, or a library that MPI moves data with.
pub fn serves_mpi(module: &Loaded) -> bool {
    let transports = ["libopen-pal", "libfabric", "libucp", "libuct", "libucs", "libpsm", "libpmix"];
    let name = module.file_name();
    transports.iter().any(|start| name.starts_with(start)) || ModuleKind::of(module) == ModuleKind::Mpi
}

/// Whether a module is CPython and nothing else. A program that has it linked in is still the application.
fn is_interpreter(module: &Loaded) -> bool {
    let is_python = |program: std::path::PathBuf| {
        program.file_name().is_some_and(|it| it.as_bytes().starts_with(b"python"))
    };
    // The loader is asked last: a constructor that holds its lock may be waiting for this thread.
    let may_be = match module.name.is_empty() {
        true => std::env::current_exe().is_ok_and(is_python),
        false => module.defines(c"Py_IsInitialized").is_some(),
    };
    may_be && Scope::GLOBAL.symbol(c"Py_IsInitialized").is_some_and(|address| module.holds(address))
}
