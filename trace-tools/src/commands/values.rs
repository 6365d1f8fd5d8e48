//! The words that options take for the analyses' enums.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use trace_analysis::matrix::Kinds;
use trace_render::text::Format;

pub const FORMATS: &[(&str, Format)] =
    &[("table", Format::Table), ("json", Format::Json), ("csv", Format::Csv)];
pub const TRAFFIC: &[(&str, Kinds)] =
    &[("p2p", Kinds::P2p), ("collective", Kinds::Collective), ("rma", Kinds::Rma), ("all", Kinds::All)];

/// Parses one of some words into its value.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(word, _)| word)).map(|typed| {
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&typed));
        chosen.expect("clap lets only these words through").1
    })
}
