//! Tells the application's code from MPI's, its bindings' and other tools'.

use crate::abi::library;
use crate::loader::Loaded;

/// What a module is to us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Application,
    /// MPI's Fortran, C++ or Java layer. Only the application calls into it.
    Binding,
    /// mpi4py, whose callers are lines of Python.
    Python,
    /// Another PMPI tool.
    Tool,
    /// The MPI library or one of its plug-ins.
    Mpi,
    /// This library: one of our trampolines.
    Tracer,
}

impl Role {
    pub fn of(module: &Loaded) -> Self {
        let name = module.file_name();
        let languages = ["fort", "mpifh", "usempi", "f77", "f90", "cxx", "java", "ilp64"];
        if module.holds(Self::of as fn(_) -> _ as usize) {
            Self::Tracer
        } else if library::find().is_some_and(|mpi| mpi.module.bias == module.bias)
            || ["mca_", "libmca_", "libmpi.so"].iter().any(|start| name.starts_with(start))
        {
            Self::Mpi
        } else if name.starts_with("libmpi") && languages.iter().any(|language| name.contains(language)) {
            Self::Binding
        } else if module.name.to_string_lossy().contains("/mpi4py/") {
            Self::Python
        } else if [c"MPI_Init", c"MPI_Finalize", c"MPI_Send"]
            .iter()
            .any(|name| module.permanent && module.defines(name).is_some())
        {
            Self::Tool
        } else {
            Self::Application
        }
    }

    /// Whether a call's site is further up the stack than this code.
    pub fn is_passed_over(self) -> bool {
        matches!(self, Self::Binding | Self::Tool)
    }
}
