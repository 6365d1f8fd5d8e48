//! The stacks of all unfinished ranks, merged from their outermost frames on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use trace_analysis::profile::CUT;
use trace_base::order::Order;
use trace_base::units::RankSet;
use trace_format::{Function, WorldRank};
use trace_load::symbols::{CallPath, Location};

use super::Scene;
use super::states::{Doing, doing};

/// A stack keeps its innermost frames, up to so many.
const FRAMES: usize = 400;

/// Frames that some ranks share, up to where their stacks part.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Branch {
    /// The ranks with a thread that has these frames.
    pub ranks: RankSet,
    /// Outermost first. There are none where the ranks' stacks go no further than the branch above, or are
    /// not known.
    pub frames: Vec<Arc<Location>>,
    /// What its ranks are doing.
    pub states: BTreeSet<Doing>,
    /// Whether each of those stacks ends in a call of MPI.
    pub in_mpi: bool,
    /// How they go on: the fewest ranks first, and of as many, those outside MPI.
    pub branches: Vec<Branch>,
}

/// One distinct stack.
struct Stack {
    frames: Vec<Arc<Location>>,
    state: Doing,
    in_mpi: bool,
    ranks: Vec<WorldRank>,
}

/// A stack before its frames are listed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Outline {
    path: Option<Arc<CallPath>>,
    /// The functions beyond the path, of which only the names are known.
    called: Vec<String>,
    in_mpi: bool,
}

/// The roots of the tree. It is empty if no rank's stack is known.
pub(crate) fn stack_tree(scene: &Scene<'_>) -> Vec<Branch> {
    let mut distinct = BTreeMap::<(Outline, Doing), Vec<WorldRank>>::new();
    for (at, rank) in scene.run.ranks.iter().enumerate() {
        let (state, ..) = doing(scene, at);
        if state == Doing::Finished {
            continue;
        }
        let threads = scene.whereabouts(at);
        if threads.is_empty() {
            let outline = Outline { path: None, called: scene.last_sample(at), in_mpi: false };
            distinct.entry((outline, state)).or_default().push(rank.id());
        }
        for thread in threads {
            let (function, path) = (thread.call.function, scene.run.path(rank, thread.call.site));
            let in_mpi = function != Function::NONE;
            let called = if in_mpi { Some(function.to_string()) } else { thread.callee(scene.run) };
            let outline = Outline { path: Some(path.clone()), called: Vec::from_iter(called), in_mpi };
            distinct.entry((outline, state)).or_default().push(rank.id());
        }
    }
    let stacks = distinct.into_iter().map(|((outline, state), ranks)| Stack {
        in_mpi: outline.in_mpi,
        frames: frames(outline),
        state,
        ranks,
    });
    let stacks = Vec::from_iter(stacks);
    if stacks.iter().all(|stack| stack.frames.is_empty()) {
        return Vec::new();
    }
    branches(stacks.iter().collect(), 0)
}

fn frames(Outline { path, called, .. }: Outline) -> Vec<Arc<Location>> {
    let named = |caller: String| Arc::new(Location { caller, file: None, line: None, address: None });
    let mut frames = Vec::new();
    if let Some(path) = path {
        frames.extend((path.cut.is_some() || path.frames.len() > FRAMES).then(|| named(CUT.into())));
        frames.extend(path.frames.iter().take(FRAMES).rev().cloned());
    }
    // Without lines, each instruction of the running function would be a branch of its own.
    if let Some(last) = frames.last_mut().filter(|last| called.is_empty() && last.line.is_none()) {
        *last = named(last.caller.clone());
    }
    frames.extend(called.into_iter().take(FRAMES).map(named));
    frames
}

/// Divides `stacks`, which agree on their first `depth` frames, by the next.
fn branches(stacks: Vec<&Stack>, depth: usize) -> Vec<Branch> {
    let mut by_frame = BTreeMap::<_, Vec<&Stack>>::new();
    stacks.into_iter().for_each(|stack| by_frame.entry(stack.frames.get(depth)).or_default().push(stack));
    let mut branches = Vec::from_iter(by_frame.into_values().map(|stacks| branch(stacks, depth)));
    branches.order_by_key(|branch| (branch.ranks.len(), branch.in_mpi, branch.ranks.ranges()[0]));
    branches
}

fn branch(stacks: Vec<&Stack>, depth: usize) -> Branch {
    let first = &stacks[0].frames;
    let is_shared = |&at: &usize| stacks.iter().all(|stack| stack.frames.get(at) == first.get(at));
    let end = depth + (depth..first.len()).take_while(is_shared).count();
    Branch {
        ranks: stacks.iter().flat_map(|stack| &stack.ranks).copied().collect(),
        frames: first[depth..end].into(),
        in_mpi: stacks.iter().all(|stack| stack.in_mpi),
        states: stacks.iter().map(|stack| stack.state).collect(),
        branches: if stacks.iter().all(|stack| stack.frames.len() == end) {
            Vec::new()
        } else {
            branches(stacks, end)
        },
    }
}
