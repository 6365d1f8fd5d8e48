//! From a rank's ticks to nanoseconds.

use serde::{Deserialize, Serialize};

use crate::{Nanos, Ticks};

/// The three clocks, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockReading {
    /// The counter that events are timed with, before the shift of [`Clock`].
    pub counter: u64,
    /// `CLOCK_MONOTONIC`.
    pub monotonic: Nanos,
    /// `CLOCK_REALTIME`: nanoseconds since 1970.
    pub realtime: Nanos,
}

/// What a rank's ticks are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// Whether the counter is the processor's own, and not `CLOCK_MONOTONIC`.
    pub cycles: bool,
    /// Ticks are the counter without this many low bits, which would be noise.
    pub shift: u8,
}

impl Clock {
    /// The ticks at a reading.
    pub fn ticks(self, reading: ClockReading) -> Ticks {
        Ticks(reading.counter >> (self.shift & 63))
    }

    /// The line through two readings of one process, on which `early` falls at `at`.
    pub fn timebase(self, early: ClockReading, late: ClockReading, at: Nanos) -> Timebase {
        let counted = late.counter.saturating_sub(early.counter).max(1);
        let per_count =
            if self.cycles { (late.monotonic - early.monotonic).0 as f64 / counted as f64 } else { 1.0 };
        Timebase::new(self.ticks(early), at, per_count * (1u64 << (self.shift & 63)) as f64)
    }
}

/// A straight line from ticks to nanoseconds. It never reverses the order of two times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timebase {
    ticks: Ticks,
    at: Nanos,
    /// Nanoseconds per tick, with `FRACTION` bits after the point.
    rate: i64,
}

const FRACTION: u32 = 48;

impl Timebase {
    /// One nanosecond per tick, from zero.
    pub const IDENTITY: Self = Self { ticks: Ticks(0), at: Nanos(0), rate: 1 << FRACTION };

    /// The line on which `ticks` falls at `at`.
    pub fn new(ticks: Ticks, at: Nanos, nanos_per_tick: f64) -> Self {
        Self { ticks, at, rate: (nanos_per_tick.max(0.0) * (1u64 << FRACTION) as f64) as i64 }
    }

    /// The length of a tick.
    pub fn nanos_per_tick(self) -> f64 {
        self.rate as f64 / (1u64 << FRACTION) as f64
    }

    /// This line with each time `t` moved to `t + offset + drift * t`, and no earlier than zero.
    pub fn corrected(self, offset: f64, drift: f64) -> Self {
        let rate = self.nanos_per_tick() * (1.0 + drift);
        let at = self.at.0 as f64 * (1.0 + drift) + offset;
        // An anchor that would fall before zero slides forwards along the line.
        let slide = (-at / rate).ceil().max(0.0);
        Self::new(self.ticks + Ticks(slide as u64), Nanos((at + slide * rate).round() as u64), rate)
    }

    /// A point in time.
    #[inline]
    pub fn time(self, ticks: Ticks) -> Nanos {
        let since = i128::from(ticks.0.wrapping_sub(self.ticks.0) as i64) * i128::from(self.rate);
        Nanos((self.at.0 as i64).wrapping_add((since >> FRACTION) as i64).max(0) as u64)
    }

    /// The ticks at `time`, rounded down, so that all before them are earlier.
    pub fn ticks_before(self, time: Nanos) -> Ticks {
        let since = (i128::from(time.0) - i128::from(self.at.0)) << FRACTION;
        let ticks = i128::from(self.ticks.0) + since.div_euclid(self.rate.max(1).into());
        Ticks(ticks.clamp(0, u64::MAX.into()) as u64)
    }

    /// A length of time.
    #[inline]
    pub fn duration(self, ticks: Ticks) -> Nanos {
        Nanos(((u128::from(ticks.0) * self.rate as u128) >> FRACTION) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ticks_before_a_time_end_just_short_of_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let timebase =
                Timebase::new(Ticks(1 << 40), Nanos(random.u64(..1 << 30)), 0.2 + 8.0 * random.f64());
            let time = Nanos(random.u64(1..1 << 40));
            let ticks = timebase.ticks_before(time).0;
            assert!(timebase.time(Ticks(ticks - 1)) < time && time <= timebase.time(Ticks(ticks + 1)));
        }
    }
}
