//! The answer of `advise` in words.

use serde::Serialize;
use trace_analysis::advise::{self, Place, Problem};
use trace_analysis::efficiency::Factors;
use trace_analysis::resources::MemoryConcern;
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
    tracer_ns: Nanos,
    pub(crate) efficiency: Factors,
    pub(crate) advice: Vec<Item>,
    pub(crate) lost_ns: Nanos,
    pub(crate) unexplained_ns: Nanos,
    unexplained: Vec<Unexplained>,
    memory: Vec<MemoryConcern>,
    /// What no item explains, what is wrong with memory, and what the trace cannot show.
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

#[derive(Debug, Serialize)]
struct Unexplained {
    #[serde(flatten)]
    call: Call,
    time_ns: Nanos,
}

impl Advice {
    /// Puts the advice into words.
    pub fn new(advice: advise::Advice) -> Self {
        Self {
            advice: advice.items.iter().map(Item::new).collect(),
            notes: unexplained(&advice).into_iter().chain(notes(&advice)).collect(),
            lost_ns: advice.lost_ns,
            unexplained_ns: advice.unexplained_ns,
            unexplained: advice
                .unexplained
                .into_iter()
                .map(|(call, time_ns)| Unexplained { call, time_ns })
                .collect(),
            memory: advice.memory,
            program: advice.program,
            ranks: advice.ranks,
            wall_ns: advice.wall_ns,
            tracer_ns: advice.tracer_ns,
            efficiency: advice.efficiency,
        }
    }
}

impl Item {
    fn new(item: &advise::Item<Problem>) -> Self {
        let call = item.place.call();
        let site = item.place.line();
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
        Place::Before(call) => format!("just before {call}"),
        Place::Loop(head) => format!("the loop in {head}, which has most of the samples"),
        Place::Region(Some(name)) => format!("region {name}"),
        Place::Region(None) => "outside MPI and any region".into(),
        Place::Host(host, processors) if processors.is_empty() => format!("host {host}"),
        Place::Host(host, processors) => {
            format!("host {host}, processors {}", RankSet::of_ranges(processors.iter().copied()).abridged(8))
        }
    }
}

/// Whether so much of a run is lost that it is wrong to call it healthy.
pub(crate) fn is_notable(lost: Nanos, wall: Nanos) -> bool {
    lost > Nanos(0) && lost * 10 >= wall
}

fn unexplained(advice: &advise::Advice) -> Option<String> {
    let time = Some(advice.unexplained_ns).filter(|&time| is_notable(time, advice.wall_ns))?;
    let share = units::percent(units::share(time.0, advice.wall_ns.0));
    let calls = advice.unexplained.iter().take(3).filter(|(_, own)| *own * 10 >= advice.unexplained[0].1);
    let calls = Vec::from_iter(calls.map(|(call, time)| format!("{} in {call}", units::time(*time))));
    let places =
        if calls.is_empty() { String::new() } else { format!(" A rank spends {}.", calls.join("; ")) };
    Some(format!("{}, {share} of the run, is lost in ways that no item explains.{places}", units::time(time)))
}

fn notes(advice: &advise::Advice) -> Vec<String> {
    let mut notes = Vec::from_iter(advice.memory.iter().map(super::resources::memory));
    if advice.tracer_ns * 4 > advice.wall_ns.max(Nanos(40_000_000)) {
        notes.push(format!(
            "The tracer has added {} to this run. The times here leave that out, but so large a cost can make \
             the ranks look uneven. Counters and samples cost most, and `trace-tools info` says what is recorded.",
            units::time(advice.tracer_ns)
        ));
    }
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
