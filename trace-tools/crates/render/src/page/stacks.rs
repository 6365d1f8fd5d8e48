//! The merged stacks of a job that did not finish.

use std::sync::Arc;

use serde::Serialize;
use trace_base::units::{self, RankSet};
use trace_load::symbols::Location;

use super::LeftOut;
use crate::words::check::state;

const MOST_BRANCHES: usize = 100;

/// A [`trace_check::Branch`] in words.
#[derive(Serialize)]
pub struct Branch {
    ranks: RankSet,
    frames: Vec<Frame>,
    states: Vec<&'static str>,
    in_mpi: bool,
    branches: Vec<Branch>,
}

#[derive(Serialize)]
struct Frame {
    place: String,
    #[serde(flatten)]
    location: Arc<Location>,
}

impl Branch {
    /// Of a wide fork, the branches with the fewest ranks and the one with the most are kept.
    pub fn all(branches: &[trace_check::Branch], left_out: &mut LeftOut) -> Vec<Self> {
        let mut kept = Vec::from_iter(branches);
        if kept.len() > MOST_BRANCHES {
            let dropped = units::plural(kept.drain(MOST_BRANCHES - 1..kept.len() - 1).len() as u64, "stack");
            left_out.add(format!("One fork lacks {dropped}. `trace-tools check --top all` has all."));
        }
        let frame =
            |location: &Arc<Location>| Frame { place: location.to_string(), location: location.clone() };
        let branch = |branch: &trace_check::Branch| Self {
            ranks: branch.ranks.clone(),
            frames: branch.frames.iter().map(frame).collect(),
            states: branch.states.iter().copied().map(state).collect(),
            in_mpi: branch.in_mpi,
            branches: Self::all(&branch.branches, left_out),
        };
        kept.into_iter().map(branch).collect()
    }
}
