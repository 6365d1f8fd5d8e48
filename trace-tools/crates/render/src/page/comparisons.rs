//! The pages of `scale` and `diff`: their JSON, with the sentences of their tables.

use serde::Serialize;
use trace_model::diff::Diff;
use trace_model::scale::{Forecast, Scaling};

use crate::text::{diff, scale};

/// The page of `scale`.
#[derive(Serialize)]
#[serde(tag = "kind", rename = "scale")]
pub struct ScalePage<'a> {
    sentences: Vec<String>,
    answer: &'a Scaling,
    fitted: &'a [Forecast],
    /// What a table calls each of the answer's sites.
    sites: Vec<String>,
}

impl<'a> ScalePage<'a> {
    /// The page of a study.
    pub fn new(answer: &'a Scaling) -> Self {
        let sites = answer.sites.iter().map(|part| format!("{} {}", part.key.function, part.key.location));
        Self {
            sentences: [vec![scale::heading(answer)], scale::verdict(answer)].concat(),
            answer,
            fitted: &answer.fitted,
            sites: sites.collect(),
        }
    }
}

/// The page of `diff`.
#[derive(Serialize)]
#[serde(tag = "kind", rename = "diff")]
pub struct DiffPage<'a> {
    sentences: Vec<String>,
    gate: Option<String>,
    answer: &'a Diff,
    /// What a table calls each of the answer's sites.
    sites: Vec<String>,
}

impl<'a> DiffPage<'a> {
    /// The page of a comparison.
    pub fn new(answer: &'a Diff) -> Self {
        Self {
            sentences: vec![
                diff::heading(answer),
                diff::side("Old", &answer.old),
                diff::side("New", &answer.new),
            ],
            gate: diff::gate(answer),
            answer,
            sites: answer.sites.iter().map(|row| diff::site_with_user(&row.key)).collect(),
        }
    }
}
