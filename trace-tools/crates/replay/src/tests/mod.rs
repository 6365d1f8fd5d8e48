//! A client that lists the pairs, and the tests that use it.

mod broken;
mod random;
mod rules;
mod skims;

use trace_format::builder::TraceBuilder;
use trace_format::*;
use trace_load::{Rank, synthetic};

use super::*;

/// An operation by its rank and the start of its call.
type Name = (u32, u64);

/// Each receive, probe or collective that ended, and its (last) partner.
type Pairs = Vec<(Name, Result<Name, Reason>)>;

#[derive(Default)]
struct Lister {
    pairs: Pairs,
    most_in_flight: usize,
}

fn name<S>(side: &Side<S>) -> Name {
    (side.rank.0, side.start.0)
}

impl Client for Lister {
    type Stamp = ();
    type State = ();
    const ANSWERS: bool = true;

    fn begin(&mut self, _: &Rank) {}

    fn stamp(&mut self, (): &mut (), _: &Event<'_>, _: &Start<'_>) {}

    fn leave(&mut self, (): &mut (), _: &Event<'_>, ended: Ended<'_, ()>) {
        self.most_in_flight = self.most_in_flight.max(ended.all.len());
        for operation in ended.filter(|operation| operation.role != Role::Send) {
            let partner = match &operation.partner {
                Partner::Unknown(Reason::NotNeeded) => continue,
                Partner::Unknown(reason) => Err(*reason),
                partner => Ok(name(partner.last().expect("an ended operation is not pending"))),
            };
            self.pairs.push((name(&operation.own), partner));
        }
    }
}

fn pairs_of(plan: &Plan<'_>) -> Pairs {
    let mut lister = Lister::default();
    plan.replay(&mut lister);
    lister.pairs.sort();
    lister.pairs
}

fn pairs(trace: TraceBuilder) -> Pairs {
    pairs_of(&Plan::new(&synthetic(trace)))
}
