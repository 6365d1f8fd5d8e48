//! Finds the few statements to which most of the kept computation owes its place.
//!
//! A loop may be needed for several reasons, and its chain shows one. So each statement that is found is taken to
//! need no values, and the marking is repeated, until the other reasons have come out too.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::explain::{Cause, Explainer};
use crate::graph::Graph;
use crate::ir::{Program, StatementId};
use crate::lower;
use crate::need::Marker;
use crate::pointers::Pointers;
use crate::summary::KeeperKind;

/// How often the marking is repeated, for a report and for the search for convergence tests.
const REPORTED: usize = 5;
const SEARCHED: usize = 20;

/// A cause, and the loops that it keeps.
pub struct Keeping {
    pub cause: Cause,
    pub loops: usize,
    /// Their part of the computation that the slice keeps, as estimated.
    pub share: f64,
}

/// The heaviest causes that `is_wanted`, in turn, and how many computing loops would go without them.
fn peel(
    program: &Program,
    graph: &Graph,
    pointers: &Pointers,
    rounds: usize,
    is_wanted: impl Fn(&Cause) -> bool,
) -> (Vec<Keeping>, usize) {
    let mut found: Vec<Keeping> = Vec::new();
    let mut freed = FxHashSet::default();
    // The loops that the pattern itself depends on. Nothing frees them, so their other causes do not matter.
    let mut settled = FxHashSet::default();
    let (mut at_first, mut left) = (None, 0);
    for _ in 0..rounds {
        let needs = Marker::new(program, graph, pointers, freed.clone()).finish();
        let explainer = Explainer::new(program, graph, &needs);
        let loops = explainer.computing_loops();
        left = loops.len();
        let (_, whole) = *at_first.get_or_insert((left, loops.iter().map(|(_, weight)| weight).sum::<f64>()));
        let mut causes: FxHashMap<Cause, (Vec<StatementId>, f64)> = FxHashMap::default();
        for (the_loop, weight) in loops.into_iter().filter(|(the_loop, _)| !settled.contains(the_loop)) {
            let (loops, share) = causes.entry(explainer.cause(the_loop)).or_default();
            loops.push(the_loop);
            *share += weight / whole;
        }
        let fresh = causes.into_iter().filter(|(cause, _)| is_wanted(cause) && !freed.contains(&cause.user));
        let heaviest = fresh.max_by(|a, b| a.1.1.total_cmp(&b.1.1).then(b.0.cmp(&a.0)));
        let Some((cause, (loops, share))) = heaviest else { break };
        freed.insert(cause.user);
        if found.iter().all(|known| (known.cause.kind, known.cause.at) != (cause.kind, cause.at)) {
            found.push(Keeping { cause, loops: loops.len(), share });
        }
        settled.extend(loops.into_iter().filter(|_| cause.kind == KeeperKind::Communication));
    }
    (found, at_first.map_or(0, |(loops, _)| loops.saturating_sub(left)))
}

/// Those that keep the most, the heaviest first.
pub fn heaviest(program: &Program, graph: &Graph, pointers: &Pointers) -> Vec<Keeping> {
    let mut found = peel(program, graph, pointers, REPORTED, |_| true).0;
    found.sort_by(|a, b| b.share.total_cmp(&a.share));
    found
}

/// The loops that end by a convergence test, unless their solvers would stay without those tests too.
pub fn converging_loops(program: &Program) -> Vec<StatementId> {
    let Some((graph, pointers)) = &lower::lower(program) else { return Vec::new() };
    let (found, freed) =
        peel(program, graph, pointers, SEARCHED, |cause| cause.kind == KeeperKind::Convergence);
    found.into_iter().filter(|_| freed > 0).filter_map(|keeping| keeping.cause.at).collect()
}
