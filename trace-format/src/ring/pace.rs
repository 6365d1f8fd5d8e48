//! Decides which polls of a long run are timed, and estimates the times of the others.
//!
//! Clock reads are most of what a failed poll costs. So while polls follow each other closely, each
//! timed one stands for a random number of untimed ones after it.

use crate::{Span, Ticks};

/// So many polls in a row must come closely before any goes untimed.
const STEADY: u64 = 16;
const MOST_UNTIMED: u64 = 255;
/// Untimed polls hide whether a delay among them was inside MPI or outside. Each delay must be made up for
/// by so many times its length without doubt, and until then all polls are timed.
const CAUTION: u64 = 10;
/// A poll that finds something may go on to move a large message, so there a long delay is likelier MPI's.
const CAUTION_AFTER_TRANSFER: u64 = 100;
/// Such a delay is at least so many times the longest close round: about what a megabyte takes.
const TRANSFER: u64 = 10;

/// Of the time before a delay, so many times the longest close round counts towards that: a second, as a rule.
const MOST_CREDIT: u64 = 100_000;

/// The pace of one loop of polls.
#[derive(Default)]
pub struct Pace {
    /// The end of the last timed poll, and how long that took.
    end: Ticks,
    time: Ticks,
    /// The mean time from one poll to the next, up to that one.
    period: Ticks,
    /// How many polls in a row have come closely.
    steady: u64,
    /// The longest period that counts as close.
    close: Ticks,
    cautious_until: Ticks,
    random: u64,
}

/// The time inside some untimed polls, and the end of the last.
#[derive(Debug, PartialEq)]
pub struct Estimate {
    pub time: Ticks,
    pub end: Ticks,
}

impl Pace {
    /// Notes that the next poll begins a new run.
    pub fn restart(&mut self) {
        (self.steady, self.end) = (0, Ticks(0));
    }

    /// The estimate for so many polls since the last timed one, which ended before `next`.
    pub fn estimate(&self, untimed: u64, next: Ticks) -> Estimate {
        let elapsed = next - self.end;
        let time = (self.time * untimed).min(elapsed);
        Estimate { time, end: self.end + (self.period * untimed).clamp(time, elapsed) }
    }

    /// Notes a timed poll that followed so many `untimed` ones. Gives the number that may follow it.
    pub fn timed(&mut self, untimed: u64, poll: Span, close: Ticks) -> u64 {
        if self.cautious_until == Ticks(0) {
            self.cautious_until = poll.start;
        }
        self.close = close;
        let elapsed = poll.end - std::mem::replace(&mut self.end, poll.end);
        // Rounding up keeps the period from being zero on a coarse clock.
        (self.time, self.period) = (poll.time, Ticks(elapsed.0.div_ceil(untimed + 1)));
        if self.period <= close {
            self.steady += untimed + 1;
        } else {
            self.steady = 0;
            if untimed > 0 {
                self.doubt(elapsed, poll.end);
            }
        }
        if self.steady < STEADY || poll.end < self.cautious_until {
            return 0;
        }
        // Knuth's linear congruential generator, whose upper bits are the good ones.
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((self.random >> 32) * (self.steady.min(MOST_UNTIMED) + 1)) >> 32
    }

    /// Notes that after so many `untimed` polls, one more found something at `end`. Gives its start.
    pub fn interrupted(&mut self, untimed: u64, end: Ticks) -> Ticks {
        let unexplained = end - self.end - self.period * (untimed + 1);
        self.steady = 0;
        if unexplained <= self.close {
            // A poll that finds something takes a little longer than those that do not.
            return (end - self.time - unexplained).max(self.end);
        }
        if unexplained > self.close * TRANSFER {
            self.cautious_until = self.cautious_until.max(end + unexplained * CAUTION_AFTER_TRANSFER);
        } else {
            self.doubt(unexplained, end);
        }
        (end - self.time).max(self.end)
    }

    /// Notes a `delay` among untimed polls that has ended by `now`.
    fn doubt(&mut self, delay: Ticks, now: Ticks) {
        self.cautious_until = self.cautious_until.max(now - self.close * MOST_CREDIT) + delay * CAUTION;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOSE: Ticks = Ticks(1000);

    /// Polls for `time` in every `period`. Gives how many were timed, and the time that all are given.
    fn spin(pace: &mut Pace, from: u64, polls: u64, (time, period): (u64, u64)) -> (u64, u64) {
        let (mut timed, mut sum, mut untimed, mut granted) = (0, 0, 0, 0);
        for start in (0..polls).map(|poll| Ticks(from + poll * period)) {
            if untimed < granted {
                untimed += 1;
                continue;
            }
            sum += pace.estimate(untimed, start).time.0 + time;
            granted = pace.timed(untimed, Span::call(start, start + Ticks(time)), CLOSE);
            (timed, untimed) = (timed + 1, 0);
        }
        (timed, sum + pace.estimate(untimed, Ticks(u64::MAX)).time.0)
    }

    #[test]
    fn few_polls_of_a_tight_loop_are_timed_and_they_stand_for_all() {
        let (timed, time) = spin(&mut Pace::default(), 5000, 100_000, (3, 10));
        assert!(timed < 1000, "{timed}");
        assert_eq!(time, 300_000);
    }

    #[test]
    fn polls_with_work_between_them_are_all_timed() {
        assert_eq!(spin(&mut Pace::default(), 5000, 1000, (3, 1001)), (1000, 3000));
    }

    #[test]
    fn an_estimate_ends_before_the_next_call() {
        let pace = Pace { end: Ticks(100), time: Ticks(4), period: Ticks(10), ..Pace::default() };
        assert_eq!(pace.estimate(5, Ticks(900)), Estimate { time: Ticks(20), end: Ticks(150) });
        assert_eq!(pace.estimate(5, Ticks(110)), Estimate { time: Ticks(10), end: Ticks(110) });
    }

    #[test]
    fn a_moment_more_is_the_time_of_the_poll_that_finds_something() {
        let mut pace =
            Pace { end: Ticks(100), time: Ticks(4), period: Ticks(10), close: CLOSE, ..Pace::default() };
        assert_eq!((pace.interrupted(5, Ticks(900)), pace.cautious_until), (Ticks(156), Ticks(0)));
    }

    #[test]
    fn short_delays_have_polls_timed_only_once_they_are_a_tenth_of_the_time() {
        for (polls, is_mostly_timed) in [(4000, false), (200, true)] {
            let (mut pace, mut timed) = (Pace::default(), 0);
            for from in (0..100).map(|round| 5000 + round * (polls * 10 + 1800)) {
                let own = spin(&mut pace, from, polls, (3, 10)).0;
                if own < polls {
                    pace.interrupted(0, pace.end + Ticks(1800));
                }
                pace.restart();
                timed += own;
            }
            assert_eq!(timed > 100 * polls / 2, is_mostly_timed, "{timed}");
        }
    }

    #[test]
    fn after_a_delay_in_doubt_polls_are_timed_for_a_while() {
        let mut pace = Pace::default();
        spin(&mut pace, 0, 1000, (3, 10));
        assert_eq!(pace.interrupted(0, Ticks(50_000)), Ticks(49_997));
        assert_eq!(spin(&mut pace, 60_000, 1000, (3, 10)).0, 1000);
        assert!(spin(&mut pace, 9_000_000, 1000, (3, 10)).0 < 100);
    }
}
