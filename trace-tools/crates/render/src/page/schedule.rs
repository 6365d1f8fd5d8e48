//! The matches of a run's wildcards, to step through.

use serde::Serialize;
use trace_base::units;
use trace_check::{Match, Matches};
use trace_format::WorldRank;
use trace_launch::explore::Gap;

use super::LeftOut;
use crate::words::check::Call;
use crate::words::explore::gap;

#[derive(Serialize)]
pub struct Schedule<'a> {
    steps: Vec<Step<'a>>,
    /// Why there may be more choices.
    incomplete: Option<&'static str>,
}

#[derive(Serialize)]
struct Step<'a> {
    wildcard: &'a str,
    receive: Call<'a>,
    matched: Sender<'a>,
    rivals: Vec<Sender<'a>>,
    after: &'a [usize],
}

#[derive(Serialize)]
struct Sender<'a> {
    from: WorldRank,
    send: Option<Call<'a>>,
}

impl<'a> Schedule<'a> {
    /// Nothing if no wildcard has matched.
    pub fn of(matches: &'a Matches, left_out: &mut LeftOut) -> Option<Self> {
        if matches.steps.len() < matches.count {
            let [all, kept] = [matches.count, matches.steps.len()].map(|count| units::count(count as u64));
            left_out.add(format!("Of {all} matches of wildcards, the first {kept} are in the schedule."));
        }
        let sender = |from, send: &'a Option<_>| Sender { from, send: send.as_ref().map(Call::new) };
        let step = |step: &'a Match| Step {
            wildcard: &step.wildcard,
            receive: Call::new(&step.receive),
            matched: sender(step.from, &step.send),
            rivals: step.rivals.iter().map(|rival| sender(rival.from, &rival.send)).collect(),
            after: &step.after,
        };
        (matches.count > 0).then(|| Self {
            steps: matches.steps.iter().map(step).collect(),
            incomplete: matches.incomplete.map(|why| gap(Gap::Trace(why))),
        })
    }
}
