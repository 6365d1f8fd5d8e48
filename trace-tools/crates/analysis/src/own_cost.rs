//! What the tracer itself took of a run, and how a replay gives that back.

use serde::Serialize;
use trace_format::{Event, Nanos, OwnCost};
use trace_load::{Rank, Run};

/// The tracer's cost to a rank, in the mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TracerCost {
    /// All that it took.
    pub time_ns: Nanos,
    /// The same as a share of the rank's run time.
    pub share: f64,
    /// For each call but a failed poll.
    pub per_call_ns: f64,
}

/// One rank's cost.
struct Costs {
    in_calls: Nanos,
    calls: u64,
    in_polls: Nanos,
    polls: u64,
}

impl Costs {
    fn of(rank: &Rank) -> Self {
        let state = &rank.trace.state;
        let OwnCost { calls, in_calls, polls, in_polls, flusher } = state.own_cost;
        if calls == 0 {
            return Self { in_calls: Nanos(0), calls, in_polls: Nanos(0), polls };
        }
        // The flusher costs nothing while it has a core to itself.
        let displaced = flusher.min(state.run_delay.unwrap_or_default());
        Self {
            in_calls: rank.timebase.duration(in_calls) + state.stalled + displaced,
            calls,
            in_polls: rank.timebase.duration(in_polls),
            polls,
        }
    }
}

fn each(time: Nanos, count: u64) -> f64 {
    time.0 as f64 / count.max(1) as f64
}

impl TracerCost {
    /// Unless the trace has no measurement of it.
    pub fn of(run: &Run) -> Option<Self> {
        let sum = |part: fn(Costs) -> Nanos| run.ranks.iter().map(Costs::of).map(part).sum::<Nanos>();
        let (in_calls, in_polls) = (sum(|costs| costs.in_calls), sum(|costs| costs.in_polls));
        let calls = run.ranks.iter().map(|rank| Costs::of(rank).calls).fold(0, u64::saturating_add);
        let run_time: Nanos = run.ranks.iter().map(Rank::duration).sum();
        let all = (in_calls + in_polls).min(run_time);
        (calls > 0).then(|| Self {
            time_ns: Nanos(all.0 / run.ranks.len() as u64),
            share: each(all, run_time.0),
            per_call_ns: each(in_calls, calls),
        })
    }
}

/// Takes the tracer's cost out of one rank's computation, where nearly all of it lies. The default takes nothing.
#[derive(Clone, Debug, Default)]
pub struct Compensation {
    per_call: Fine,
    per_poll: Fine,
    /// The failed polls since the last call.
    polls: u64,
    /// What the bursts so far were too short to give.
    owed: Fine,
}

/// Nanoseconds, with [`FRACTION`] bits after the point.
type Fine = u64;
const FRACTION: u32 = 24;

fn fine(nanos: f64) -> Fine {
    (nanos * f64::from(1 << FRACTION)).ceil() as Fine
}

impl Compensation {
    /// By the rank's own measurement.
    pub fn of(rank: &Rank) -> Self {
        let Costs { in_calls, calls, in_polls, polls } = Costs::of(rank);
        Self {
            per_call: fine(each(in_calls, calls)),
            per_poll: fine(each(in_polls, polls)),
            ..Self::default()
        }
    }

    /// Notes a fold of failed polls.
    #[inline]
    pub fn poll(&mut self, fold: &Event<'_>) {
        self.polls = self.polls.saturating_add(fold.calls);
    }

    /// The tracer's part of the `work` before a call. The polls count only if they were made `amid_work`: in a
    /// loop that only waits they delay nobody.
    #[inline(always)]
    pub fn within(&mut self, work: Nanos, amid_work: bool) -> Nanos {
        let polls = std::mem::take(&mut self.polls);
        if amid_work {
            self.owed = self.owed.saturating_add(self.per_poll.saturating_mul(polls));
        }
        self.owed = self.owed.saturating_add(self.per_call);
        let taken = work.0.min(self.owed >> FRACTION);
        self.owed -= taken << FRACTION;
        Nanos(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_short_burst_cannot_give_comes_from_the_next() {
        let mut compensation = Compensation { per_call: fine(30.5), ..Compensation::default() };
        let taken = [100, 10, 0, 100].map(|work| compensation.within(Nanos(work), false).0);
        assert_eq!(taken, [30, 10, 0, 82]);
    }

    #[test]
    fn polls_cost_only_amid_work() {
        let taken = |amid_work| {
            Compensation { per_poll: fine(2.0), polls: 50, ..Compensation::default() }
                .within(Nanos(1000), amid_work)
        };
        assert_eq!([true, false].map(taken), [Nanos(100), Nanos(0)]);
    }
}
