//! Cube's call tree: the program, then regions, then the recorded stack, then the MPI function.

use rustc_hash::FxHashMap;
use trace_analysis::waits::CallSite;
use trace_base::numbering::Numbering;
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

impl Tree {
    /// The node of a call.
    pub fn node(&mut self, run: &Run, rank: &Rank, (function, site): CallSite) -> usize {
        let (path, mut at) = (run.path(rank, site), ROOT);
        let mut descend = |name: &str, paradigm, own_file, (file, line)| {
            let callee = self.callees.number(Callee { name: name.into(), paradigm, file: own_file });
            at = self.nodes.number((at, Node { callee, file, line })) as usize + 1;
        };
        for region in &rank.regions(site) {
            descend(region, "user", None, (None, None));
        }
        let mut caller = (None, None);
        for frame in path.frames.iter().rev() {
            let here = (frame.file.clone(), frame.line);
            descend(&frame.caller, "compiler", frame.file.clone(), std::mem::replace(&mut caller, here));
        }
        descend(function.name(), "mpi", Some("MPI".into()), caller);
        at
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
