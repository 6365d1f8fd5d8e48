//! Decides at which ticks a rank writes its state, and at which a summary goes to the trace folder.

use std::time::Duration;

use trace_format::{Activity, WorldRank};

/// How often the flusher looks at the rings, and writes their new events.
pub const TICK: Duration = Duration::from_secs(1);
/// A healthy rank in summary mode writes to the trace folder at every so many ticks.
pub const SUMMARY_TICKS: u32 = 30;
/// A rank that does nothing new says that it lives at every so many ticks. It also does so at the
/// first few, so that a reader on another host soon sees that it is stuck.
const HEARTBEAT: u32 = 10;
const EARLY_HEARTBEATS: [u32; 3] = [1, 2, 4];
/// After so many ticks without an event, a rank has stalled.
const STALL: u32 = 2;

/// What is due at a tick.
#[derive(Clone, Copy)]
pub struct Due {
    pub state: bool,
    pub summary: bool,
}

impl Due {
    pub const ALL: Self = Self { state: true, summary: true };
}

pub struct Cadence {
    /// What the threads were doing at the last tick.
    threads: Vec<Activity>,
    /// The ticks since that changed, and since there was an event.
    still: u32,
    eventless: u32,
    /// The ticks without an event that count as a stall in this job. It grows past each pause that has ended.
    stall: u32,
    until_summary: u32,
}

impl Cadence {
    /// The ranks of a job take turns over the interval.
    pub fn new(rank: WorldRank) -> Self {
        let until_summary = SUMMARY_TICKS - rank.0 % SUMMARY_TICKS;
        Self { threads: Vec::new(), still: 0, eventless: 0, stall: STALL, until_summary }
    }

    pub fn tick(&mut self, threads: &[Activity]) -> Due {
        let events =
            |threads: &[Activity]| Vec::from_iter(threads.iter().map(|it| (it.thread, it.next_event)));
        let mut has_recovered = false;
        if events(threads) == events(&self.threads) {
            self.eventless += 1;
        } else {
            has_recovered = self.eventless >= self.stall;
            self.stall = self.stall.max((self.eventless + 1).next_power_of_two());
            self.eventless = 0;
        }
        self.still = if threads == self.threads { self.still + 1 } else { 0 };
        self.threads = threads.into();

        self.until_summary -= 1;
        let is_its_turn = self.until_summary == 0;
        if is_its_turn {
            self.until_summary = SUMMARY_TICKS;
        }
        let has_stalled =
            (self.stall..SUMMARY_TICKS).contains(&self.eventless) && self.eventless.is_power_of_two();
        let state = self.still.is_multiple_of(HEARTBEAT) || EARLY_HEARTBEATS.contains(&self.still);
        Due { state, summary: is_its_turn || has_stalled || has_recovered }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks at which a summary is due, for a rank whose count of events at each tick is given.
    fn summaries(rank: u32, events: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut cadence = Cadence::new(WorldRank(rank));
        let is_due = |&tick: &u64| {
            cadence.tick(&[Activity { next_event: events(tick), ..Activity::default() }]).summary
        };
        (1..=70).filter(is_due).collect()
    }

    #[test]
    fn healthy_ranks_take_turns() {
        assert_eq!(summaries(0, |tick| tick), [30, 60]);
        assert_eq!(summaries(55, |tick| tick), [5, 35, 65]);
    }

    #[test]
    fn a_stall_is_written_at_once_and_then_ever_less_often() {
        assert_eq!(summaries(0, |tick| tick.min(10)), [12, 14, 18, 26, 30, 60]);
    }

    #[test]
    fn a_pause_that_keeps_coming_back_is_no_stall() {
        assert_eq!(summaries(0, |tick| tick / 6), [3, 5, 6, 30, 60]);
    }
}
