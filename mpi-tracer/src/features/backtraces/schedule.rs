//! Decides at which ticks the stacks of a rank that makes no calls are taken.

/// However long its earlier pauses were, a rank's first stacks are taken after so many quiet ticks.
const LATEST_FIRST: u32 = 16;
/// The most ticks between two looks.
const LONGEST_INTERVAL: u32 = 64;

/// The intervals double, and pauses that are no longer than one that has ended are left alone.
#[derive(Default)]
pub struct Schedule {
    quiet_ticks: u32,
    longest_pause: u32,
}

impl Schedule {
    /// Takes in whether there has been no event since the last tick, and says whether a look is due.
    pub fn tick(&mut self, is_quiet: bool) -> bool {
        if !is_quiet {
            self.longest_pause = self.longest_pause.max(std::mem::take(&mut self.quiet_ticks));
            return false;
        }
        self.quiet_ticks += 1;
        self.quiet_ticks > self.longest_pause.min(LATEST_FIRST - 1)
            && (self.quiet_ticks.is_power_of_two() || self.quiet_ticks.is_multiple_of(LONGEST_INTERVAL))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks(is_quiet: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut schedule = Schedule::default();
        (1..=200).filter(|&tick| schedule.tick(is_quiet(tick))).collect()
    }

    #[test]
    fn a_long_computation_is_looked_at_ever_less_often() {
        assert_eq!(looks(|_| true), [1, 2, 4, 8, 16, 32, 64, 128, 192]);
    }

    #[test]
    fn a_pause_that_keeps_coming_back_is_looked_at_once() {
        assert_eq!(looks(|tick| tick % 6 != 0), [1, 2, 4]);
    }

    #[test]
    fn a_hang_after_a_long_pause_is_still_seen() {
        assert_eq!(looks(|tick| tick != 150)[8..], [166, 182]);
    }
}
