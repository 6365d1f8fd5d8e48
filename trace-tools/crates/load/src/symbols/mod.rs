//! From the addresses in a trace to functions, files, lines and call paths.
//!
//! Nothing is read until a site is asked for, and each binary and address is looked at once for all ranks.

mod binaries;
mod binary;
mod call_path;
mod fortran;
mod instructions;
mod location;
pub mod loops;
mod machine_code;
mod ownership;
mod path_table;
mod path_weights;
mod search;
mod start_up;
#[cfg(test)]
mod tests;
mod through;
mod variables;
mod wrappers;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use trace_format::Site;

pub use binaries::Binaries;
pub use call_path::{Call, CallPath, cut_name};
pub use location::{Frames, Location, brief};
pub use ownership::is_packaged;
use path_table::PathTable;
pub use path_table::Stacks;
pub use path_weights::PathWeights;
pub use search::Elf;
pub use start_up::{start_up_frames, start_up_frames_by_module};
pub use through::Through;
pub use variables::{Sought, Variable};

/// Resolves the sites of one run.
#[derive(Default)]
pub struct Symbols {
    /// What lies at each address.
    pub binaries: Binaries,
    through: Through,
    paths: OnceLock<PathTable>,
}

impl Symbols {
    /// Looks for binaries under `roots` first, and then where they were.
    pub fn new(roots: Vec<PathBuf>, through: Through) -> Self {
        Self { binaries: Binaries { roots, ..Binaries::default() }, through, ..Self::default() }
    }

    /// The call path of a site. What is a wrapper shows only among all the run's `stacks`, which are
    /// asked for once.
    pub fn path(&self, site: Option<&Site>, stacks: impl FnOnce() -> Vec<Stacks>) -> &Arc<CallPath> {
        self.paths.get_or_init(|| PathTable::new(&self.binaries, &self.through, &stacks())).get(site)
    }
}
