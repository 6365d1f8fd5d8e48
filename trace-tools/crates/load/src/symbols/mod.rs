//! From the addresses in a trace to functions, files, lines and call paths.
//!
//! Nothing is read until a site is asked for, and each binary and address is looked at once for all ranks.

mod binary;
mod call_path;
mod fortran;
mod location;
mod ownership;
mod path_table;
mod path_weights;
mod search;
mod start_up;
#[cfg(test)]
mod tests;
mod through;
mod wrappers;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use trace_format::{Module, Site};

use binary::Binary;
pub use call_path::{Call, CallPath, cut_name};
pub use location::Location;
use path_table::PathTable;
pub use path_table::Stacks;
pub use path_weights::PathWeights;
pub use search::Elf;
pub use start_up::start_up_frames;
pub use through::Through;

/// The function at a return address, after those that are inlined into it there.
pub type Frames = Arc<[Arc<Location>]>;

/// Resolves the sites of one run.
#[derive(Default)]
pub struct Symbols {
    /// Folders that stand for `/` of the traced machine, or that hold its binaries directly.
    roots: Vec<PathBuf>,
    through: Through,
    binaries: Mutex<FxHashMap<Module, Binary>>,
    paths: OnceLock<PathTable>,
}

impl Symbols {
    /// Looks for binaries under `roots` first, and then where they were.
    pub fn new(roots: Vec<PathBuf>, through: Through) -> Self {
        Self { roots, through, ..Self::default() }
    }

    /// The call path of a site. What is a wrapper shows only among all the run's `stacks`, which are
    /// asked for once.
    pub fn path(&self, site: Option<&Site>, stacks: impl FnOnce() -> Vec<Stacks>) -> &Arc<CallPath> {
        self.paths.get_or_init(|| PathTable::new(self, &stacks())).get(site)
    }

    /// What lies at a return address in a module.
    pub fn frames(&self, module: &Module, address: u64) -> Frames {
        let mut binaries = self.binaries.lock().expect("no reader panics");
        if let Some(binary) = binaries.get_mut(module) {
            return binary.frames(address);
        }
        binaries.entry(module.clone()).or_insert(Binary::open(module, &self.roots)).frames(address)
    }

    /// The binaries that were asked for and are missing or have changed.
    pub fn warnings(&self) -> Vec<String> {
        let binaries = self.binaries.lock().expect("no reader panics");
        let mut warnings: Vec<_> = binaries.values().filter_map(|binary| binary.warning.clone()).collect();
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }
}
