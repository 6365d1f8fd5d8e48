//! The call path of every distinct stack of a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_format::{Cut, Definitions, Frame, Module, ModuleId, Site};

use super::ownership::Ownership;
use super::start_up::{start_up_frames, start_up_frames_by_module};
use super::through::file_name;
use super::wrappers::{CallerTree, Step, Use};
use super::{Binaries, CallPath, Frames, Location, Through};

/// Stands for a site's stack. Opening a run makes equal stacks one allocation, whose address this has.
type StackKey = (usize, Option<Cut>);

fn key(site: &Site) -> StackKey {
    (site.frames.as_ptr().addr(), site.cut)
}

/// The distinct stacks of ranks that were opened together, and so number their modules alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stacks {
    modules: BTreeMap<ModuleId, Module>,
    sites: Vec<Site>,
}

impl Stacks {
    /// The stacks of the ranks with these definitions.
    pub fn of<'a>(ranks: impl Iterator<Item = &'a Definitions>) -> Self {
        let (mut stacks, mut seen) = (Self::default(), FxHashSet::default());
        for Definitions { modules, sites, .. } in ranks {
            for (&id, module) in modules.iter() {
                stacks.modules.entry(id).or_insert_with(|| module.clone());
            }
            stacks.sites.extend(sites.values().filter(|site| seen.insert(key(site))).cloned());
        }
        stacks
    }
}

pub(super) struct PathTable {
    paths: FxHashMap<StackKey, Arc<CallPath>>,
    /// The path of a site that was not recorded.
    unknown: Arc<CallPath>,
}

/// A stack with names for its addresses, innermost first.
struct NamedStack {
    key: StackKey,
    steps: Vec<Step>,
    /// The place of the site among `steps`.
    site: usize,
    cut: Option<Cut>,
}

impl PathTable {
    pub fn new(binaries: &Binaries, through: &Through, all: &[Stacks]) -> Self {
        let modules = all.iter().flat_map(|stacks| stacks.modules.values());
        let module_paths: FxHashMap<&Module, String> =
            modules.map(|module| (module, String::from_utf8_lossy(&module.path).into_owned())).collect();
        let ownership = Ownership::new(module_paths.values().map(String::as_str));
        let (mut numbers, mut named) = (FxHashMap::default(), Vec::new());
        for Stacks { modules, sites } in all {
            let modules =
                modules.iter().map(|(&id, module)| (id, (module, &*module_paths[module]))).collect();
            let known = FxHashMap::default();
            let mut namer =
                Namer { binaries, through, ownership: &ownership, modules, numbers: &mut numbers, known };
            named.extend(sites.iter().map(|site| namer.stack(site)));
        }

        let mut tree = CallerTree::default();
        named.iter().for_each(|stack| tree.add(&stack.steps[stack.site..]));
        let path = |NamedStack { key, steps, site, cut }| {
            let used = tree.use_of(&steps[site..]);
            let frames = steps.into_iter().map(|step| step.location).collect();
            (key, Arc::new(CallPath::new(frames, site, used, cut)))
        };
        let unknown = Arc::new(CallPath::new(Vec::new(), 0, Use::default(), None));
        Self { paths: named.into_iter().map(path).collect(), unknown }
    }

    pub fn get(&self, site: Option<&Site>) -> &Arc<CallPath> {
        site.and_then(|site| self.paths.get(&key(site))).unwrap_or(&self.unknown)
    }
}

/// Names the frames of one [`Stacks`], each distinct frame once.
struct Namer<'a> {
    binaries: &'a Binaries,
    through: &'a Through,
    ownership: &'a Ownership<'a>,
    /// Each with its path as text.
    modules: FxHashMap<ModuleId, (&'a Module, &'a str)>,
    numbers: &'a mut FxHashMap<Arc<Location>, u32>,
    known: FxHashMap<&'a Frame, Vec<Step>>,
}

impl<'a> Namer<'a> {
    fn stack(&mut self, site: &'a Site) -> NamedStack {
        let module_name = |frame| self.module(frame).map_or("", |(_, path)| file_name(path));
        let modules: Vec<&str> = site.frames.iter().rev().map(module_name).collect();
        let start_up = if site.cut.is_none() { start_up_frames_by_module(&modules) } else { 0 };
        let mut steps = Vec::new();
        for frame in &site.frames[..site.frames.len() - start_up] {
            if !self.known.contains_key(frame) {
                let inlined = self.steps(frame);
                self.known.insert(frame, inlined);
            }
            steps.extend_from_slice(&self.known[frame]);
        }
        // MPI's C++ bindings are inlined into the application, whose line is the one of interest.
        steps.drain(..steps.iter().position(|step| !step.location.caller.starts_with("MPI::")).unwrap_or(0));
        let functions: Vec<&str> = steps.iter().rev().map(|step| &*step.location.caller).collect();
        let start_up = start_up_frames(&functions);
        // A cut that takes only frames of the start-up takes nothing that a path shows.
        let is_whole = start_up > 0 || matches!(functions.first(), Some(&("main" | "MAIN")));
        steps.truncate(steps.len() - start_up);
        NamedStack {
            key: key(site),
            site: steps.iter().position(|step| !step.is_passed).unwrap_or(0),
            steps,
            cut: site.cut.filter(|_| !is_whole),
        }
    }

    fn module(&self, frame: &Frame) -> Option<(&'a Module, &'a str)> {
        let Frame::Native { module, .. } = frame else { return None };
        self.modules.get(module).copied()
    }

    /// The function of a frame, after those that are inlined into it there.
    fn steps(&mut self, frame: &Frame) -> Vec<Step> {
        let (module, module_path) = self.module(frame).unzip();
        let alone = |location| Frames::from([Arc::new(location)]);
        let locations = match (frame.clone(), module) {
            (Frame::Native { address, .. }, Some(module)) => self.binaries.frames(module, address),
            (Frame::Native { address, .. }, None) => alone(Location::named(format!("{address:#x}"))),
            (Frame::Source { function, file, line }, _) => alone(Location::in_source(&function, &file, line)),
        };
        let step = |location: &Arc<Location>| {
            let next = self.numbers.len() as u32;
            Step {
                location: location.clone(),
                number: *self.numbers.entry(location.clone()).or_insert(next),
                owner: self.ownership.of(location, module_path),
                is_passed: self.through.names(location, module_path),
            }
        };
        locations.iter().map(step).collect()
    }
}
