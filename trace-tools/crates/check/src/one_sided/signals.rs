//! When ranks may have told each other something through windows. The trace has no values, so it cannot say that
//! a flag was seen or a lock of the program's own was taken: only that none can have been, for some time.

use trace_format::{Nanos, WorldRank};
use trace_load::Run;

use super::log::Log;

pub(super) struct Signals {
    /// Whether there is no time without any: ranks share memory, or their clocks do not compare.
    are_constant: bool,
    /// The start of each observation, ascending, with the latest end so far.
    observations: Vec<(Nanos, Nanos)>,
    writes: Vec<Write>,
}

/// A write under a lock, which its target may be polling for.
struct Write {
    time: Nanos,
    origin: WorldRank,
    /// The time of the next one from another origin.
    next_of_another: Option<Nanos>,
}

impl Signals {
    pub fn of(run: &Run, logs: &[Log], has_shared_window: bool) -> Self {
        let spans = logs.iter().flat_map(|log| &log.observations);
        let mut observations = Vec::from_iter(spans.map(|span| (span.start, span.end)));
        observations.sort_unstable();
        for index in 1..observations.len() {
            observations[index].1 = observations[index].1.max(observations[index - 1].1);
        }

        let mut writes = Vec::new();
        for log in logs {
            let own = log.accesses.iter().filter(|access| access.writes && access.epoch.is_passive());
            writes.extend(own.map(|it| Write {
                time: it.time.start,
                origin: log.rank,
                next_of_another: None,
            }));
        }
        writes.sort_unstable_by_key(|write| (write.time, write.origin));
        for index in (1..writes.len()).rev() {
            let Write { time, origin, next_of_another } = writes[index];
            let earlier = &mut writes[index - 1];
            earlier.next_of_another = if earlier.origin == origin { next_of_another } else { Some(time) };
        }

        // The two accesses of a conflict are not signals for each other.
        let has_signals = observations.len() + writes.len() > 2;
        let has_several_clocks = run.ranks.iter().any(|rank| rank.clock > 0);
        Self { are_constant: has_shared_window || has_several_clocks && has_signals, observations, writes }
    }

    /// Whether news from after `since` can have reached `learner` by `until`.
    pub fn may_reach(&self, learner: WorldRank, since: Nanos, until: Nanos) -> bool {
        let begun = &self.observations[..self.observations.partition_point(|(start, _)| *start <= until)];
        let is_observed = begun.last().is_some_and(|(_, end)| *end > since);
        let next = self.writes.get(self.writes.partition_point(|write| write.time <= since));
        let written = next
            .and_then(|write| if write.origin == learner { write.next_of_another } else { Some(write.time) });
        self.are_constant || since < until && (is_observed || written.is_some_and(|time| time <= until))
    }
}
