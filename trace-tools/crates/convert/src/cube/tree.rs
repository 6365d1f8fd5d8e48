//! Cube's call tree: the program, then regions, then the recorded stack, then the function that it calls.

use rustc_hash::FxHashMap;
use trace_analysis::threads::PARALLEL;
use trace_analysis::waits::CallSite;
use trace_base::numbering::Numbering;
use trace_format::RegionId;
use trace_load::symbols::{CallPath, Location};
use trace_load::{Rank, Run};

pub const ROOT: usize = 0;

/// What Cube calls a region: a function, or a part of the program that the user named.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Callee {
    pub name: String,
    pub paradigm: &'static str,
    pub file: Option<String>,
}

/// A callee, and the file and line that it is called from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Node {
    pub callee: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Default)]
pub struct Tree {
    pub callees: Numbering<Callee>,
    /// Each with its parent. A node's index is its number plus 1, since the root is not among them.
    nodes: Numbering<(usize, Node)>,
}

/// A step of a walk through the tree, depth first.
pub enum Step<'a> {
    Down(usize, &'a Node),
    Up,
}

/// A file and a line, as far as they are known.
type Source = (Option<String>, Option<u32>);

impl Tree {
    fn child(
        &mut self,
        parent: usize,
        name: &str,
        paradigm: &'static str,
        own_file: Option<String>,
        from: Source,
    ) -> usize {
        let callee = self.callees.number(Callee { name: name.into(), paradigm, file: own_file });
        self.nodes.number((parent, Node { callee, file: from.0, line: from.1 })) as usize + 1
    }

    /// The node of a region, within those around it.
    pub fn regions(&mut self, rank: &Rank, region: RegionId) -> usize {
        let path = Vec::from_iter(rank.trace.definitions.region_path(region));
        path.iter()
            .rfold(ROOT, |at, (_, region)| self.child(at, &region.to_string(), "user", None, (None, None)))
    }

    /// The node of a stack within a region, and the line that its innermost function is at. `lines` are outermost first.
    pub fn code<'l>(
        &mut self,
        rank: &Rank,
        region: RegionId,
        lines: impl Iterator<Item = &'l Location>,
    ) -> (usize, Source) {
        let mut open =
            Vec::from_iter(rank.trace.definitions.region_path(region).map(|(_, region)| &region.name));
        let (mut at, mut from) = (self.regions(rank, region), (None, None));
        for Location { caller, file, line, .. } in lines {
            let called_from = std::mem::replace(&mut from, (file.clone(), *line));
            // The functions of an imported trace are its regions too.
            if open.pop_if(|name| rank.is_imported() && *name == caller).is_none() {
                at = self.child(at, caller, "compiler", file.clone(), called_from);
            }
        }
        (at, from)
    }

    fn caller(&mut self, run: &Run, rank: &Rank, (_, site): CallSite) -> (usize, Source) {
        let region = rank.trace.definitions.sites.get(&site).map_or(RegionId::NONE, |site| site.region);
        self.code(rank, region, run.path(rank, site).frames.iter().rev().map(|frame| &**frame))
    }

    /// The node of a call.
    pub fn call(&mut self, run: &Run, rank: &Rank, call: CallSite) -> usize {
        let (caller, from) = self.caller(run, rank, call);
        let (paradigm, file) = if call.0.is_mpi() { ("mpi", "MPI") } else { ("io", "C library") };
        self.child(caller, call.0.name(), paradigm, Some(file.into()), from)
    }

    /// The leaf beside a call that stands for the computation that leads up to it.
    pub fn before(&mut self, run: &Run, rank: &Rank, call: CallSite) -> usize {
        let (caller, from) = self.caller(run, rank, call);
        self.child(caller, &format!("(before {})", call.0), "user", None, from)
    }

    /// The node of a parallel region, whose path ends in its body.
    pub fn parallel_region(&mut self, rank: &Rank, path: &CallPath) -> usize {
        let (body, from) = self.code(rank, RegionId::NONE, path.frames.iter().rev().map(|frame| &**frame));
        self.child(body, PARALLEL, "openmp", None, from)
    }

    /// The steps through all but the root.
    pub fn walk(&self) -> Vec<Step<'_>> {
        let mut children = FxHashMap::<usize, Vec<Step<'_>>>::default();
        for (index, (parent, node)) in self.nodes.values().iter().enumerate().rev() {
            children.entry(*parent).or_default().extend([Step::Up, Step::Down(index + 1, node)]);
        }
        let mut ahead = children.remove(&ROOT).unwrap_or_default();
        let mut steps = Vec::new();
        while let Some(step) = ahead.pop() {
            if let Step::Down(index, _) = step {
                ahead.extend(children.remove(&index).unwrap_or_default());
            }
            steps.push(step);
        }
        steps
    }

    /// By index, each node's place in the walk, which is how Cube's data files name it.
    pub fn ids(&self) -> Vec<usize> {
        let mut ids = vec![ROOT; self.nodes.values().len() + 1];
        let down = self
            .walk()
            .into_iter()
            .filter_map(|step| if let Step::Down(at, _) = step { Some(at) } else { None });
        for (index, id) in down.zip(1..) {
            ids[index] = id;
        }
        ids
    }
}
