//! What a kind of advice implements, and what it is given.

use std::cmp::Reverse;
use std::ops::Range;

use trace_format::{Bytes, Event, Nanos, WorldRank};
use trace_load::{Filter, Rank, Run};
use trace_replay::Role;

use super::item::Candidate;
use crate::mend::RankSite;
use crate::threads::Threads;
use crate::waits::{CallSite, Wait, Waits};

/// Less than this share of the run, in percent, is not worth anyone's time.
pub const LEAST_PERCENT: u64 = 3;
/// A saving of less than this is within the noise of any machine.
const LEAST: Nanos = Nanos(1_000_000);

/// Looks for one kind of problem. Each rank has a value of its own, which sees the rank's calls.
pub(super) trait Detector: Default {
    /// The figures that show the problem.
    type Problem;

    /// Sees the rank's next call. A detector that judges by the waiting alone need not.
    fn see(&mut self, _call: &Seen<'_>) {}

    /// Sees a call that the filter leaves out. It is evidence about the others, and never a problem itself.
    fn overhear(&mut self, _call: &Seen<'_>) {}

    /// Sees one of the rank's waits.
    fn waited(&mut self, _wait: &Wait) {}

    /// Judges the run, given what each rank's value has seen.
    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>>;
}

/// A call, as a detector sees it.
pub(super) struct Seen<'a> {
    pub rank: &'a Rank,
    pub event: &'a Event<'a>,
    pub call: CallSite,
    /// Its time without its waiting.
    pub busy: Nanos,
    /// The time since the rank's last call.
    pub before: Nanos,
    /// The operations that it ends.
    pub ended: &'a [Done],
}

/// An operation that a call ends.
pub(super) struct Done {
    pub role: Role,
    /// The call that began it, and that call's time.
    pub site: CallSite,
    pub begun_in: Nanos,
    /// Whether that was an earlier call.
    pub is_request: bool,
    /// The size of a message, or of a blocking collective's largest block, if its time is known to go into moving that.
    pub bytes: Option<Bytes>,
    /// From the end of its send to the start of its receive, if they came in that order.
    pub queued: Option<Range<Nanos>>,
}

impl Seen<'_> {
    /// The part of its time without waiting that goes to each of the operations that it ends.
    pub fn part(&self) -> Nanos {
        Nanos(self.busy.0 / self.ended.len().max(1) as u64)
    }

    /// The calls whose requests this one ends, each with its part of this one's time.
    pub fn completions(&self) -> impl Iterator<Item = (CallSite, Nanos)> {
        self.ended.iter().filter(|done| done.is_request).map(|done| (done.site, self.part()))
    }
}

/// What advice is drawn from.
pub(super) struct Evidence<'a> {
    pub run: &'a Run,
    pub filter: &'a Filter,
    pub waits: &'a Waits,
    /// About what the run time would be without the tracer.
    pub untraced: Nanos,
    pub threads: &'a Threads<'a>,
    /// The time without waiting of a site's calls, and of the ends of their requests.
    pub own_time: &'a dyn Fn(RankSite) -> Nanos,
}

impl Evidence<'_> {
    /// The ranks that the answer is about.
    pub fn ranks(&self) -> impl Iterator<Item = &Rank> {
        self.run.ranks.iter().filter(|rank| self.filter.keeps_rank(rank.id()))
    }

    /// Whether saving so much of the run time is worth anyone's effort.
    pub fn is_worth(&self, saves: Nanos) -> bool {
        saves >= LEAST && saves * 100 >= self.untraced * LEAST_PERCENT
    }

    /// A time that was summed over the ranks, as a mean.
    pub fn per_rank(&self, total: Nanos) -> Nanos {
        Nanos(total.0 / u64::from(self.waits.ranks.max(1)))
    }

    /// The rank that computes most, and for how long.
    pub fn busiest(&self) -> Option<(WorldRank, Nanos)> {
        let times = self.ranks().map(|rank| (rank.id(), self.waits.computing_ns[rank.id().0 as usize]));
        times.max_by_key(|&(rank, time)| (time, Reverse(rank)))
    }
}
