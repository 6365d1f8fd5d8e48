//! The answer of `model` in words.

use serde::Serialize;
use trace_base::units;
use trace_format::Nanos;
use trace_slice::Term;

use super::slice::Note;

/// A [`trace_slice::Model`] as people and programs get it.
#[derive(Serialize)]
pub struct Model<'a> {
    #[serde(flatten)]
    pub(crate) facts: &'a trace_slice::Model,
    /// That of the whole program.
    formula: String,
    terms: &'a [Term],
    pub(crate) formulae: Vec<Formula<'a>>,
    pub(crate) notes: Vec<Note<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Formula<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_slice::Formula,
    pub formula: String,
}

impl<'a> Model<'a> {
    /// Writes the formulae out, and puts the notes into words.
    pub fn new(facts: &'a trace_slice::Model) -> Self {
        Self {
            facts,
            formula: sum(&facts.terms),
            terms: &facts.terms,
            formulae: facts
                .formulae
                .iter()
                .map(|facts| Formula { facts, formula: sum(&facts.terms) })
                .collect(),
            notes: facts.notes.iter().map(Note::new).collect(),
        }
    }
}

/// A guess has a `~` before it.
pub(crate) fn sum(terms: &[Term]) -> String {
    if terms.is_empty() { "0".to_owned() } else { terms.iter().map(product).collect::<Vec<_>>().join(" + ") }
}

fn product(term: &Term) -> String {
    let cost = match (term.cost_ns, &term.unknown_costs[..]) {
        (Some(cost @ ..0.1), _) => format!("{cost:.2e} ns"),
        (Some(cost @ ..10.0), _) => format!("{cost:.2} ns"),
        (Some(cost @ ..100.0), _) => format!("{cost:.1} ns"),
        (Some(cost), _) => units::time(Nanos(cost.round() as u64)),
        (None, [only]) => only.clone(),
        (None, several) => format!("({})", several.join(" + ")),
    };
    let power =
        |(place, factor): (usize, &String)| match term.factors.iter().filter(|&it| it == factor).count() {
            _ if term.factors[..place].contains(factor) => None,
            1 => Some(factor.clone()),
            times => Some(format!("{factor}^{times}")),
        };
    let factors = std::iter::once(cost).chain(term.factors.iter().enumerate().filter_map(power));
    format!("{}{}", if term.guess { "~" } else { "" }, factors.collect::<Vec<_>>().join(" * "))
}
