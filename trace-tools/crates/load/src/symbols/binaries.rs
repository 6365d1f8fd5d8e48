//! The binaries of a run, each opened when it is first asked for.

use std::path::PathBuf;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use trace_format::Module;

use super::Frames;
use super::binary::Binary;

/// The executables and libraries that have been asked for so far.
#[derive(Default)]
pub struct Binaries {
    /// Folders that stand for `/` of the traced machine, or that hold its binaries directly.
    pub(super) roots: Vec<PathBuf>,
    pub(super) opened: Mutex<FxHashMap<Module, Binary>>,
}

impl Binaries {
    /// What lies at a return address in a module.
    pub fn frames(&self, module: &Module, address: u64) -> Frames {
        let mut binaries = self.opened.lock().expect("no reader panics");
        if let Some(binary) = binaries.get_mut(module) {
            return binary.frames(address);
        }
        binaries.entry(module.clone()).or_insert(Binary::open(module, &self.roots)).frames(address)
    }

    /// The binaries that were asked for and are missing or have changed.
    pub fn warnings(&self) -> Vec<String> {
        let binaries = self.opened.lock().expect("no reader panics");
        let mut warnings: Vec<_> = binaries.values().filter_map(|binary| binary.warning.clone()).collect();
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }
}
