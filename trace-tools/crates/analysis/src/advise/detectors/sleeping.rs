//! Loops that sleep between their polls, and so sleep on when what they wait for has come.

use rustc_hash::FxHashMap;
use trace_base::units;
use trace_format::Nanos;
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::{CallSite, Idling};

/// The loop whose last sleeps take longest.
#[derive(Clone, Debug, PartialEq)]
pub struct SleepyPolling {
    /// How often it ends after a sleep.
    pub times: u64,
    /// The time of those last sleeps.
    pub asleep: Nanos,
}

/// The ends of one loop.
#[derive(Clone, Copy, Default)]
struct Ends {
    times: u64,
    /// The time before the calls that end it, and within them.
    before: Nanos,
    inside: Nanos,
}

/// A loop's first poll, the call that ends it, and the call that has begun what it waits for.
type Loop = (CallSite, CallSite, CallSite);

#[derive(Default)]
pub(super) struct Finder {
    first_poll: Option<CallSite>,
    loops: FxHashMap<Loop, Ends>,
}

impl Detector for Finder {
    type Problem = SleepyPolling;

    fn see(&mut self, call: &Seen<'_>) {
        if call.event.shape.failed_poll {
            self.first_poll.get_or_insert(call.call);
        } else if let Some(first_poll) = self.first_poll.take() {
            for done in call.ended {
                let ends = self.loops.entry((first_poll, call.call, done.site)).or_default();
                (ends.times, ends.before) = (ends.times + 1, ends.before + call.before);
                ends.inside += call.event.time;
            }
        }
    }

    fn overhear(&mut self, _: &Seen<'_>) {
        self.first_poll = None;
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let mut sleepers = Vec::new();
        for &(rank, own) in ranks {
            // Telling sleep from work takes a pass over the rank.
            if evidence.is_worth(own.loops.values().map(|ends| ends.before).sum()) {
                let idling = Idling::new(rank);
                let sleeps = |((first, last, _), _): &(&Loop, &Ends)| idling.sleeps(*first, Some(last.0));
                sleepers.extend(own.loops.iter().filter(sleeps).map(|(&sites, &ends)| (rank, sites, ends)));
            }
        }
        let shown = sleepers.iter().filter(|(rank, ..)| evidence.filter.keeps_rank(rank.id()));
        let &(rank, ((function, site), ..), ends) = shown.max_by_key(|(.., ends)| ends.before)?;
        let item = Item {
            problem: SleepyPolling { times: ends.times, asleep: ends.before },
            rank: rank.id(),
            place: Place::Call(evidence.run.call(rank, function, site)),
            saves_ns: sleepers.iter().map(|(.., ends)| ends.before).sum(),
        };
        let awake = |&(rank, (.., begun), Ends { before, inside, .. }): &(&Rank, Loop, Ends)| {
            ((rank.id(), begun), units::share(inside.0, (before + inside).0))
        };
        Some(item.mended_by(Mend::Shorten(sleepers.iter().map(awake).collect())))
    }
}
