//! The texts that a timeline's calls and waits refer to by number.

use serde::Serialize;
use trace_analysis::moved::Moved;
use trace_analysis::partners;
use trace_base::numbering::Numbering;
use trace_base::units;
use trace_format::*;
use trace_load::{Rank, Run};

/// Past so many kinds, new ones go without their arguments.
pub const MOST_KINDS: usize = 12_000;

/// What calls that look alike have in common.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Kind {
    function: u32,
    place: u32,
    detail: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
}

#[derive(Serialize)]
pub struct FunctionName {
    name: &'static str,
    /// Its place in `GROUPS` of `model.js`.
    group: u8,
}

#[derive(Default)]
pub struct Names {
    pub functions: Numbering<Function>,
    pub places: Numbering<String>,
    pub kinds: Numbering<Kind>,
}

impl Names {
    pub fn place(&mut self, run: &Run, rank: &Rank, site: SiteId) -> u32 {
        let (path, regions) = (run.path(rank, site), rank.regions(site).join("/"));
        let parts = [
            path.site.is_known().then(|| path.to_string()),
            (!regions.is_empty()).then(|| format!("region {regions}")),
        ];
        self.places.number(Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }

    pub fn kind(&mut self, run: &Run, rank: &Rank, shape: &Shape<'_>, place: u32, finished: bool) -> u32 {
        let detail =
            if self.kinds.values().len() < MOST_KINDS { detail(run, rank, shape) } else { String::new() };
        self.kinds.number(Kind {
            function: self.functions.number(shape.function),
            place,
            detail,
            unfinished: !finished,
        })
    }

    pub fn function_names(&self) -> Vec<FunctionName> {
        let group = |function: Function| match function.family() {
            Family::PointToPoint | Family::Request => 0,
            Family::Completion | Family::Probe => 1,
            Family::Collective => 2,
            Family::OneSided => 3,
            Family::File => 4,
            _ => 5,
        };
        self.functions
            .values()
            .iter()
            .map(|&function| FunctionName { name: function.name(), group: group(function) })
            .collect()
    }
}

/// `sends 8 B, to rank 1, tag 0, on halo`.
fn detail(run: &Run, rank: &Rank, shape: &Shape<'_>) -> String {
    let Moved { sent, received, read, written } = Moved::by(shape);
    let bytes = [("sends", sent), ("receives", received), ("reads", read), ("writes", written)];
    let bytes = bytes.into_iter().filter(|(_, bytes)| *bytes > 0);
    let numbers = ["to rank", "from rank", "root", "tag"].into_iter().zip(partners::of(rank, shape));
    let comm = shape.comm().and_then(|comm| rank.comm(comm));
    let parts = (bytes.map(|(verb, bytes)| format!("{verb} {}", units::bytes(Bytes(bytes as u64)))))
        .chain(numbers.filter_map(|(name, number)| Some(format!("{name} {}", number?))))
        .chain(comm.map(|comm| format!("on {}", run.comms[comm].name)));
    Vec::from_iter(parts).join(", ")
}
