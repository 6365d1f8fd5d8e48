//! Finds the lines that tell one use of a wrapper from the others.
//!
//! A site is a wrapper if it is a library's and a frame further out is the program's, or if several
//! callers share it. The paths of each site form a tree that grows outwards, and each fork of that
//! tree is a line that tells uses apart.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Location;
use super::ownership::Owner;

/// One function on a stack.
#[derive(Clone)]
pub(super) struct Step {
    pub location: Arc<Location>,
    /// The same for equal locations.
    pub number: u32,
    pub owner: Owner,
    /// Whether `--through` names it.
    pub is_passed: bool,
}

/// What tells a path from the others of its site.
#[derive(Default)]
pub(super) struct Use {
    /// Every line that does, innermost first.
    pub callers: Vec<Arc<Location>>,
    /// The one of them that says most.
    pub called_from: Option<Arc<Location>>,
    /// Whether that is the program's call of a library.
    pub is_in_library: bool,
}

/// How many different functions, and lines, call a frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct FanIn {
    functions: u32,
    lines: u32,
}

/// The paths of all sites, each from its site outwards.
#[derive(Default)]
pub(super) struct CallerTree {
    /// The node that a location leads to from a node, or from none if it is a site.
    nodes: FxHashMap<(Option<usize>, u32), usize>,
    /// By node.
    fan_in: Vec<FanIn>,
    /// Each node with each function that calls it. All instances of a template are one function.
    calling_functions: FxHashSet<(usize, String)>,
}

impl CallerTree {
    /// Takes in a path that begins with its site.
    pub fn add(&mut self, path: &[Step]) {
        let mut callee = None::<usize>;
        for step in path {
            let node = *self.nodes.entry((callee, step.number)).or_insert_with(|| {
                if let Some(callee) = callee {
                    let function = step.location.caller.split('<').next().unwrap_or_default();
                    let is_new = self.calling_functions.insert((callee, function.into()));
                    self.fan_in[callee].functions += u32::from(is_new);
                    self.fan_in[callee].lines += 1;
                }
                self.fan_in.push(FanIn::default());
                self.fan_in.len() - 1
            });
            callee = Some(node);
        }
    }

    /// The places on a path at which others of its site go another way, each with the number of ways.
    fn forks(&self, path: &[Step]) -> Vec<(usize, FanIn)> {
        let (mut forks, mut callee) = (Vec::new(), None::<usize>);
        for (at, step) in path.iter().enumerate() {
            forks.extend(callee.map(|callee| (at, self.fan_in[callee])).filter(|&(_, ways)| ways.lines > 1));
            callee = Some(self.nodes[&(callee, step.number)]);
        }
        forks
    }

    /// The use that a path is, once all paths are added.
    pub fn use_of(&self, path: &[Step]) -> Use {
        let Some(site) = path.first() else { return Use::default() };
        let best_owner = path.iter().map(|step| step.owner).fold(site.owner, Owner::max);
        // A recursion's own frames would make a use of each depth.
        let tells = |step: &&Step| {
            !step.is_passed
                && (best_owner != Owner::Source || step.owner == Owner::Source)
                && step.location.caller != site.location.caller
        };
        let into_library = path.iter().find(|step| step.owner == best_owner).filter(tells);
        let forks: Vec<(&Step, FanIn)> = (self.forks(path).into_iter())
            .filter_map(|(at, ways)| Some((path[at..].iter().find(tells)?, ways)))
            .collect();
        // A layer of wrappers ends where most callers meet, as they do at any interface.
        let widest = forks.iter().rev().min_by_key(|(step, ways)| (!step.location.has_name(), Reverse(ways)));

        let mut chosen: Vec<u32> = forks.iter().map(|(step, _)| step.number).collect();
        chosen.extend(into_library.map(|step| step.number));
        let mut callers = Vec::new();
        for step in path {
            if chosen.contains(&step.number) {
                chosen.retain(|&number| number != step.number);
                callers.push(step.location.clone());
            }
        }
        let called_from = into_library.or(widest.map(|(step, _)| *step));
        Use {
            callers,
            called_from: called_from.map(|step| step.location.clone()),
            is_in_library: into_library.is_some(),
        }
    }
}
