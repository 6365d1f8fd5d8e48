//! The functions, places and kinds of call that a timeline's calls and waits refer to by number.

use trace_base::numbering::Numbering;
use trace_format::*;
use trace_load::{Rank, Run};

use crate::moved::Moved;
use crate::partners;
use crate::waits::Code;

/// Past so many kinds, new ones go without their arguments.
pub const MOST_KINDS: usize = 12_000;

/// Where a call is made, or where the work lies that a wait is blamed on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// A call's site, if it is known, and the regions around it, with `/` between them.
    Site(Option<String>, String),
    /// A stretch of code.
    Code(Code),
}

/// What calls that look alike have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kind {
    /// The number of their function.
    pub function: u32,
    /// The number of their place.
    pub place: u32,
    /// Their arguments, unless the timeline has too many kinds.
    pub detail: Option<Detail>,
    /// Whether they never returned.
    pub unfinished: bool,
}

/// The arguments of a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Detail {
    /// The bytes that it sends, receives, reads and writes, to three digits so that more calls look alike.
    pub bytes: [Bytes; 4],
    /// Its destination, source, root and tag.
    pub partners: [Option<i64>; 4],
    /// The name of its communicator, window or file.
    pub comm: Option<String>,
}

#[derive(Default)]
pub struct Names {
    pub functions: Numbering<Function>,
    pub places: Numbering<Place>,
    pub kinds: Numbering<Kind>,
}

impl Names {
    pub fn place(&mut self, run: &Run, rank: &Rank, site: SiteId) -> u32 {
        let path = run.path(rank, site);
        self.places
            .number(Place::Site(path.site.is_known().then(|| path.to_string()), rank.regions(site).join("/")))
    }

    pub fn kind(&mut self, run: &Run, rank: &Rank, shape: &Shape<'_>, place: u32, finished: bool) -> u32 {
        let detail = (self.kinds.values().len() < MOST_KINDS).then(|| detail(run, rank, shape));
        self.kinds.number(Kind {
            function: self.functions.number(shape.function),
            place,
            detail,
            unfinished: !finished,
        })
    }
}

fn detail(run: &Run, rank: &Rank, shape: &Shape<'_>) -> Detail {
    let Moved { sent, received, read, written } = Moved::by(shape);
    Detail {
        bytes: [sent, received, read, written].map(|bytes| Bytes(three_digits(bytes.max(0) as u64))),
        partners: partners::of(rank, shape),
        comm: shape.comm().and_then(|comm| rank.comm(comm)).map(|comm| run.comms[comm].name.clone()),
    }
}

fn three_digits(number: u64) -> u64 {
    let step = 10u64.pow(number.max(100).ilog10() - 2);
    (number + step / 2) / step * step
}
