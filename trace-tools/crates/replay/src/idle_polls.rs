//! Whether a loop of failed polls only waits, or works between the polls.

use trace_format::Nanos;

/// The nanoseconds between two polls that still count as no work. The more a mistake would cost, the fewer.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    /// For calling the loop's time waiting. It leaves room for an interpreter or a yield.
    Waiting = 5_000,
    /// For taking the loop to go on for ever, which can end in a deadlock being reported.
    Deadlock = 2_000,
    /// For dropping the loop's time from a prediction, which would lose any real work in it.
    Prediction = 60,
}

impl Tolerance {
    /// Whether a loop of so many `polls` spins: it spends more time `inside` them than `between` them, or
    /// little between. `slowdown` is how many times longer the rank took for want of a core.
    #[inline]
    pub fn spins(self, polls: u64, inside: Nanos, between: Nanos, slowdown: f64) -> bool {
        let per_poll = Nanos((self as u64 as f64 * slowdown) as u64);
        between <= inside.max(per_poll * polls)
    }
}
