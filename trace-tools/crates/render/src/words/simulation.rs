//! The answer of `simulate` in words.

use serde::Serialize;
use trace_base::units;
use trace_slice::{Doubt, NoteKind};

use super::slice::place;

/// What to do about data of a size that the model has not seen.
pub(crate) const SECOND_SIZE: &str =
    "give `model` a second command, in which a rank has about as much data as here";

/// The warning about a model whose program could not be timed without probes.
pub const DISTURBED: &str = "the unedited program could not be timed: its ranks had to share their cores, or it polls, \
    or it failed when run again. So the costs are those of a copy with probes, and may be much too high. Learn on an \
    idle machine, with no more ranks than cores";

/// A [`trace_slice::Simulation`] as people and programs get it.
#[derive(Serialize)]
pub struct Simulation<'a> {
    #[serde(flatten)]
    pub(crate) facts: &'a trace_slice::Simulation,
    /// Why this prediction may be off.
    pub warnings: Vec<String>,
}

impl<'a> Simulation<'a> {
    /// Puts the doubts into words.
    pub fn new(facts: &'a trace_slice::Simulation) -> Self {
        let mut warnings: Vec<_> = facts.doubts.iter().filter_map(|doubt| warning(facts, doubt)).collect();
        if facts.run.unbuffered_sends > 0 {
            warnings.push(format!(
                "the program would hang on this network: it needs {} above the eager limit to be buffered",
                units::plural(facts.run.unbuffered_sends, "send")
            ));
        }
        Self { facts, warnings }
    }
}

fn warning(facts: &trace_slice::Simulation, doubt: &Doubt) -> Option<String> {
    Some(match doubt {
        Doubt::FarRanks => {
            let learnt: Vec<_> = facts.learnt_ranks.iter().map(u32::to_string).collect();
            format!(
                "{} are far from the {} that the model was learnt on",
                units::plural(facts.run.ranks.into(), "rank"),
                learnt.join(" and ")
            )
        }
        Doubt::FarSize(at, ratio) => format!(
            "{} does {} the work at a time, far from the sizes that were learnt, so the caches may behave \
             otherwise. To learn this size, {SECOND_SIZE}",
            place(Some(at)),
            if *ratio > 1.0 { format!("{ratio:.0} times") } else { format!("1/{:.0} of", 1.0 / ratio) }
        ),
        Doubt::GrownData(at, ratio) => format!(
            "{} does {ratio:.1} times as much at a time as in any run that was learnt from. If its data have \
             outgrown a cache, the real run is slower. To learn this larger size, {SECOND_SIZE}",
            place(Some(at))
        ),
        Doubt::Disturbed => DISTURBED.to_owned(),
        Doubt::Guessed(share) => format!(
            "{} of the computation is a guess: its counts or branches stay as they were learnt, or it never ran \
             then, or its times were uneven",
            units::percent(*share)
        ),
        Doubt::Skeleton(kind, at) => format!("{}: {}", place(Some(at)), caveat(*kind)?),
    })
}

fn caveat(kind: NoteKind) -> Option<&'static str> {
    Some(match kind {
        NoteKind::Approximate => {
            "this loop's count is fixed or learnt, though a real run of this size may need another"
        }
        NoteKind::Wildcard => {
            "the order of this wildcard's messages steers the run, and is the skeleton's own"
        }
        NoteKind::Poll => "this poll steers the run, and found what it did under the skeleton's timing",
        NoteKind::Clock => "this gives another value in each run, and that steers the communication",
        NoteKind::Untimed => "the loops in this macro or header take no time in the simulation",
        NoteKind::MpiIo => {
            "this MPI-IO call takes the time that it took when learnt, and is not in the trace"
        }
        _ => return None,
    })
}
