//! The timeline, with words for what its calls and waits refer to.

use serde::Serialize;
use trace_analysis::overview::timeline::{self, Detail, Omission, Place};
use trace_base::units::{self, count};
use trace_format::{Bytes, Family, Function};

use super::LeftOut;
use crate::words::code::stretch;

#[derive(Serialize)]
pub struct Timeline {
    #[serde(flatten)]
    facts: timeline::Timeline,
    /// Whether a smaller part of the run would show more.
    abridged: bool,
    functions: Vec<FunctionName>,
    places: Vec<String>,
    kinds: Vec<Kind>,
}

#[derive(Serialize)]
struct FunctionName {
    name: &'static str,
    /// Its place in `GROUPS` of `model.js`.
    group: u8,
}

#[derive(Serialize)]
struct Kind {
    function: u32,
    place: u32,
    detail: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
}

impl Timeline {
    pub fn of(facts: timeline::Timeline, left_out: &mut LeftOut) -> Self {
        for &omitted in &facts.omissions {
            left_out.add(omission(omitted) + " --since, --until and --ranks give a part in full.");
        }
        let kind = |kind: &timeline::Kind| Kind {
            function: kind.function,
            place: kind.place,
            detail: kind.detail.as_ref().map(detail).unwrap_or_default(),
            unfinished: kind.unfinished,
        };
        Self {
            abridged: !facts.omissions.is_empty(),
            functions: facts.functions.iter().copied().map(function_name).collect(),
            places: facts.places.iter().map(place).collect(),
            kinds: facts.kinds.iter().map(kind).collect(),
            facts,
        }
    }
}

fn function_name(function: Function) -> FunctionName {
    let group = match function.family() {
        Family::PointToPoint | Family::Request => 0,
        Family::Completion | Family::Probe => 1,
        Family::Collective => 2,
        Family::OneSided => 3,
        Family::File => 4,
        _ => 5,
    };
    FunctionName { name: function.name(), group }
}

fn place(place: &Place) -> String {
    match place {
        Place::Code(code) => stretch(code),
        Place::Site(site, regions) => {
            let regions = (!regions.is_empty()).then(|| format!("region {regions}"));
            Vec::from_iter(site.clone().into_iter().chain(regions)).join(", ")
        }
    }
}

/// `sends 8 B, to rank 1, tag 0, on halo`.
fn detail(Detail { bytes, partners, comm }: &Detail) -> String {
    let mut parts = Vec::new();
    for (verb, &bytes) in ["sends", "receives", "reads", "writes"].into_iter().zip(bytes) {
        parts.extend((bytes > Bytes(0)).then(|| format!("{verb} {}", units::bytes(bytes))));
    }
    for (name, number) in ["to rank", "from rank", "root", "tag"].into_iter().zip(partners) {
        parts.extend(number.map(|number| format!("{name} {number}")));
    }
    parts.extend(comm.as_ref().map(|name| format!("on {name}")));
    parts.join(", ")
}

fn omission(omitted: Omission) -> String {
    match omitted {
        Omission::Calls(step, ranks) => {
            let rows = if ranks > 1 { format!(" and rows of {ranks} ranks") } else { String::new() };
            format!("The timeline sums calls over steps of {}{rows}, and has no messages.", units::time(step))
        }
        Omission::Waits(shown, all) => {
            format!("The timeline marks the longest {} of {} waits.", count(shown), count(all))
        }
        Omission::Messages(shown, all) => {
            format!("The timeline has the first {} of {} messages.", count(shown), count(all))
        }
        Omission::Arguments => "Some calls in the timeline lack their arguments.".into(),
    }
}
