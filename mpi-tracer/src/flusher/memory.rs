//! Notices memory that runs out, since the `SIGKILL` that follows leaves no time to say so.

use std::path::Path;
use std::time::{Duration, Instant};

use trace_format::kernel::memory_limit::{Level, Limits};
use trace_format::{Bytes, MemoryShortage};

use super::cadence::TICK;
use crate::sys::process::resident;

/// About the most that a process fills in a millisecond. Looks come so often that it cannot use up the room
/// between two, but no more often than the shortest pause allows.
const BYTES_PER_MILLISECOND: u64 = 4 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub struct MemoryWatch {
    limits: Limits,
    /// What was in use at the last look.
    used: Option<Bytes>,
    pub next_look: Instant,
    /// A shortage lasts for a tick beyond this, so that one that comes and goes is not written each time.
    last_short: Instant,
}

/// Whether nine tenths of a limit are used, or will be in two more looks, given the use at the last.
fn is_short(now: Level, before: Option<Bytes>) -> bool {
    let growth = before.map_or(0, |before| now.used.0.saturating_sub(before.0));
    now.used.0 > now.limit.0 / 2 && now.used.0 + 2 * growth >= now.limit.0 / 10 * 9
}

impl MemoryWatch {
    pub fn start() -> Self {
        Self {
            limits: Limits::find(Path::new("/")),
            used: None,
            next_look: Instant::now(),
            last_short: Instant::now(),
        }
    }

    /// Brings a state's `shortage` up to date if a look is due, and says whether one has begun.
    pub fn look(&mut self, shortage: &mut Option<MemoryShortage>) -> bool {
        if Instant::now() < self.next_look {
            return false;
        }
        let level = self.limits.tightest();
        let until_full =
            level.map_or(TICK, |level| Duration::from_millis(level.room().0 / BYTES_PER_MILLISECOND));
        self.next_look = Instant::now() + until_full.clamp(SHORTEST_PAUSE, TICK);
        let before = std::mem::replace(&mut self.used, level.map(|level| level.used));
        let Some(Level { used, limit, is_of_node }) = level.filter(|&level| is_short(level, before)) else {
            shortage.take_if(|_| self.last_short.elapsed() >= TICK);
            return false;
        };
        self.last_short = Instant::now();
        shortage.replace(MemoryShortage { used, limit, is_of_node, resident: resident() }).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_short_near_its_limit_or_on_a_quick_way_there() {
        let of_100 = |before, used| {
            is_short(Level { used: Bytes(used), limit: Bytes(100), is_of_node: true }, Some(Bytes(before)))
        };
        assert_eq!(
            [of_100(90, 90), of_100(89, 89), of_100(60, 70), of_100(0, 40)],
            [true, false, true, false]
        );
    }
}
