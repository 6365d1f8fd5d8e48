//! The answer of `scale` in words.

use serde::Serialize;
use trace_model::scale::{self, FEWEST_COUNTS};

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
        Self { no_formula: facts.formula.is_none().then(too_few_runs), facts }
    }
}

pub(crate) fn too_few_runs() -> String {
    format!(
        "Too few runs for a formula or predictions: that takes {FEWEST_COUNTS} rank counts, and better 5."
    )
}
