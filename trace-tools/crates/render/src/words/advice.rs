//! The answer of `advise` in words.

use serde::Serialize;
use trace_analysis::advise::{self, Place, Problem};
use trace_analysis::waits::Efficiency;
use trace_base::units::{self, RankSet};
use trace_format::{Nanos, WorldRank};
use trace_load::symbols::Call;

use super::code::stretch;
use super::problems::{self, Words};

/// An [`advise::Advice`] as people and programs get it.
#[derive(Debug, Serialize)]
pub struct Advice {
    pub(crate) program: String,
    pub(crate) ranks: u32,
    pub(crate) wall_ns: Nanos,
    pub(crate) efficiency: Efficiency,
    pub(crate) advice: Vec<Item>,
    /// What the trace cannot show.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Item {
    #[serde(flatten)]
    pub words: Words,
    pub place: String,
    pub rank: WorldRank,
    function: Option<&'static str>,
    caller: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(flatten, serialize_with = "Call::serialize_path")]
    call: Option<Call>,
    pub saves_ns: Nanos,
}

impl Advice {
    /// Puts the advice into words.
    pub fn new(advice: advise::Advice) -> Self {
        Self {
            advice: advice.items.iter().map(Item::new).collect(),
            notes: notes(&advice),
            program: advice.program,
            ranks: advice.ranks,
            wall_ns: advice.wall_ns,
            efficiency: advice.efficiency,
        }
    }
}

impl Item {
    fn new(item: &advise::Item<Problem>) -> Self {
        let call = item.place.call();
        let site = call.map(|call| &call.path.site);
        Self {
            words: problems::words(item),
            place: place(&item.place),
            rank: item.rank,
            function: call.map(|call| call.function),
            caller: site.map(|site| site.caller.clone()),
            file: site.and_then(|site| site.file.clone()),
            line: site.and_then(|site| site.line),
            call: call.cloned(),
            saves_ns: item.saves_ns,
        }
    }
}

fn place(place: &Place) -> String {
    match place {
        Place::Unknown => String::new(),
        Place::Call(call) => call.to_string(),
        Place::Code(code) => stretch(code),
        Place::Region(Some(name)) => format!("region {name}"),
        Place::Region(None) => "outside MPI and any region".into(),
        Place::Host(host, processors) if processors.is_empty() => format!("host {host}"),
        Place::Host(host, processors) => {
            format!("host {host}, processors {}", RankSet::of_ranges(processors.iter().copied()).abridged(8))
        }
    }
}

fn notes(advice: &advise::Advice) -> Vec<String> {
    let mut notes = Vec::new();
    if !advice.accelerators.is_empty() {
        let names = Vec::from_iter(advice.accelerators.iter().map(String::as_str)).join(" and ");
        let are = if advice.accelerators.len() == 1 { "is" } else { "are" };
        notes.push(format!(
            "{names} {are} loaded. Work on accelerators and traffic between them is not in the trace: the time \
             that a rank waits for them shows as computation."
        ));
    }
    if let Some(time) = advice.unfinished_ns.map(units::time) {
        notes.push(format!(
            "The ranks spent {time} in calls that never returned. `trace-tools check` says why."
        ));
    }
    notes
}
