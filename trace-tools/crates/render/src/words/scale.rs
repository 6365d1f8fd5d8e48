//! The answer of `scale` in words.

use serde::Serialize;
use trace_base::units::percent;
use trace_model::scale::{self, FEWEST_COUNTS, Refusal};

/// A [`scale::Scaling`] as people and programs get it.
#[derive(Serialize)]
pub struct Scaling {
    #[serde(flatten)]
    pub(crate) facts: scale::Scaling,
    /// Why there is no formula, if there is none.
    no_formula: Option<String>,
}

impl Scaling {
    /// Adds the words.
    pub fn new(facts: scale::Scaling) -> Self {
        Self { no_formula: facts.refusal.map(refusal), facts }
    }
}

pub(crate) fn refusal(refusal: Refusal) -> String {
    match refusal {
        Refusal::TooFewCounts => format!(
            "Too few runs for a formula or predictions: that takes {FEWEST_COUNTS} rank counts, and better 5."
        ),
        Refusal::Incomplete => {
            "No formula: a run did not finish, and would pass for a fast one. Leave it out.".into()
        }
        Refusal::Misfit { error } => format!(
            "No formula: even the best misses a run that is left out by {} in the mean. Repeat the runs, or add \
             rank counts.",
            percent(error)
        ),
        Refusal::MissesLargest { error } => format!(
            "No formula: even the best misses the largest run by {} when it is fitted to the others, so something \
             changes there. Add a larger run.",
            percent(error)
        ),
    }
}
