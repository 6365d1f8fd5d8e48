//! The binaries of a run, each opened when it is first asked for.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use trace_base::order::Order;
use trace_format::{Module, Storage};

use super::binary::Binary;
use super::loops::{ControlFlow, LoopId};
use super::{Frames, Location, Sought, Variable, variables};

/// The executables and libraries that have been asked for so far.
#[derive(Default)]
pub struct Binaries {
    /// Folders that stand for `/` of the traced machine, or that hold its binaries directly.
    pub(super) roots: Vec<PathBuf>,
    pub(super) opened: Mutex<FxHashMap<Module, Binary>>,
}

impl Binaries {
    fn ask<T>(&self, module: &Module, question: impl FnOnce(&mut Binary) -> T) -> T {
        let mut binaries = self.opened.lock().expect("no reader panics");
        if let Some(binary) = binaries.get_mut(module) {
            return question(binary);
        }
        question(binaries.entry(module.clone()).or_insert(Binary::open(module, &self.roots)))
    }

    /// What lies at a return address in a module.
    pub fn frames(&self, module: &Module, address: u64) -> Frames {
        self.ask(module, |binary| binary.frames(address))
    }

    /// The control flow of the function that a return address lies in, if the binary is here. All the addresses
    /// of one function give the same allocation.
    pub fn control_flow(&self, module: &Module, address: u64) -> Option<Arc<ControlFlow>> {
        self.ask(module, |binary| binary.control_flow(address))
    }

    /// The function and line of a loop's head. `flow` is that of a function of the module.
    pub fn loop_head(&self, module: &Module, flow: &ControlFlow, id: LoopId) -> Arc<Location> {
        let (address, inlined) = flow.head(id);
        let frames = self.frames(module, address);
        frames[frames.len().saturating_sub(inlined + 1)].clone()
    }

    /// For each of the `sought`, the variables of a module that it may be. Without DWARF the list is empty.
    pub fn variables(&self, module: &Module, sought: &[&Sought]) -> Vec<Vec<Variable>> {
        let mut found =
            self.ask(module, |binary| variables::find(binary.debug_file()?, sought)).unwrap_or_default();
        for (variables, sought) in found.iter_mut().zip(sought).filter(|(variables, _)| !variables.is_empty())
        {
            let Storage::Stack { return_address, .. } = sought.storage else { continue };
            // Until a variable is declared, an optimiser may use its place for data without a name.
            let reached = self.frames(module, return_address).iter().filter_map(|frame| frame.line).max();
            if variables.iter().all(|variable| variable.line > reached.map(u64::from)) {
                variables.clear();
            }
        }
        found
    }

    /// The binaries that were asked for and are missing or have changed.
    pub fn warnings(&self) -> Vec<String> {
        let binaries = self.opened.lock().expect("no reader panics");
        let mut warnings: Vec<_> = binaries.values().filter_map(|binary| binary.warning.clone()).collect();
        warnings.order();
        warnings.dedup();
        warnings
    }
}
