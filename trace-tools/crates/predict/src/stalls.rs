//! Tells the ordinary cost of calls from stalls, in which a rank has lost its processor or waits
//! for its partner to call MPI again.
//!
//! A stall holds up every rank that depends on it. Spread over the prices of all messages it would
//! mostly hide behind waiting, so it is left out of prices and replayed where it happened.

/// A call has stalled if it takes this many times its usual time, and `SHORTEST` nanoseconds more.
/// `calibrate`'s benchmark has the same rule.
const FACTOR: f64 = 4.0;
const SHORTEST: f64 = 20_000.0;
/// Times with the same highest bit share a bin. The last holds all from 9 minutes up.
const BINS: usize = 41;

#[inline]
pub fn is_stall(time: f64, usual: f64) -> bool {
    time > FACTOR * usual + SHORTEST
}

#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    #[inline]
    pub fn add(&mut self, value: f64) {
        (self.sum, self.count) = (self.sum + value, self.count + 1.0);
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    #[inline]
    pub fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// The times of like calls.
#[derive(Clone, Default)]
pub struct Times {
    bins: Vec<Mean>,
    count: u64,
    so_far: Mean,
}

impl Times {
    #[inline]
    pub fn add(&mut self, time: f64) {
        self.bins.resize(BINS, Mean::default());
        let bin = (u64::BITS - (time as u64).leading_zeros()) as usize;
        self.bins[bin.min(BINS - 1)].add(time);
        self.count += 1;
        if self.count < 64 || self.count.is_multiple_of(64) {
            self.so_far = self.usual();
        }
    }

    /// As `usual`, but quick, and perhaps without the latest few.
    #[inline]
    pub fn so_far(&self) -> Mean {
        self.so_far
    }

    /// The mean of the times that are not stalls, taking the median for the usual time.
    pub fn usual(&self) -> Mean {
        let mut below = 0.0;
        let middle = self.bins.iter().find(|bin| {
            below += bin.count;
            2.0 * below >= self.count as f64
        });
        let median = middle.and_then(|bin| bin.get()).unwrap_or(0.0);
        let ordinary = |bin: &&Mean| bin.get().is_some_and(|time| !is_stall(time, median));
        self.bins.iter().filter(ordinary).fold(Mean::default(), |all, bin| all.and(*bin))
    }
}
