//! Makes a skeleton's computation as uneven as it was when it was timed.
//!
//! The same work takes a different time on each core and at each moment, and ranks wait for the slowest. With mean
//! costs alone, a balanced program would never wait.

/// Several timings of the same work, each cut into the same stretches.
#[derive(Default)]
pub struct Variation {
    /// For each timing, the nanoseconds from its start to each boundary of a stretch.
    timings: Vec<Vec<f64>>,
    /// Their mean.
    mean: Vec<f64>,
}

impl Variation {
    /// From each timing's nanoseconds in each stretch. With fewer than two, computation is even.
    pub fn new(timings: &[Vec<u64>]) -> Self {
        let stretches = timings.iter().map(Vec::len).min().unwrap_or(0);
        let boundaries = |times: &Vec<u64>| {
            let mut sums = vec![0.0];
            times.iter().for_each(|&time| sums.push(sums[sums.len() - 1] + time as f64));
            sums
        };
        let timings: Vec<_> = timings.iter().map(boundaries).collect();
        let mean_at = |at: usize| timings.iter().map(|timing| timing[at]).sum::<f64>() / timings.len() as f64;
        let mean: Vec<_> = (0..=stretches).map(mean_at).collect();
        if timings.len() > 1 && mean[stretches] > 0.0 { Self { timings, mean } } else { Self::default() }
    }

    /// How long a rank takes for the first `done` of its computation, which takes `whole` at the mean costs.
    ///
    /// It goes at the pace of each timing in turn, for an equal share of the whole, and neighbours start with different
    /// ones. So ranks differ at any moment as the timings did, and yet each takes exactly `whole` in the end.
    pub fn time(&self, rank: usize, done: f64, whole: f64) -> f64 {
        let Some(&length) = self.mean.last().filter(|_| whole > 0.0) else { return done };
        let share = whole / self.timings.len() as f64;
        // The middle of a run is more typical than its start.
        let start = (length - share).max(0.0) / 2.0;
        let in_turn = |turn: usize| {
            let timing = &self.timings[(rank + turn) % self.timings.len()];
            let done_in_turn = (done - turn as f64 * share).clamp(0.0, share);
            self.reading(timing, start + done_in_turn) - self.reading(timing, start)
        };
        (0..self.timings.len()).map(in_turn).sum()
    }

    /// What a timing shows when the mean shows `mean`. Both repeat for ever.
    fn reading(&self, timing: &[f64], mean: f64) -> f64 {
        let last = self.mean.len() - 1;
        let rest = mean % self.mean[last];
        let rounds = ((mean - rest) / self.mean[last]).round();
        let next = self.mean.partition_point(|&boundary| boundary <= rest);
        let within = (rest - self.mean[next - 1]) / (self.mean[next] - self.mean[next - 1]);
        rounds * timing[last] + timing[next - 1] + within * (timing[next] - timing[next - 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_take_turns_at_being_slow() {
        let variation = Variation::new(&[vec![100, 100], vec![300, 300]]);
        let times =
            |rank| [0.0, 500.0, 1000.0, 1500.0, 2000.0].map(|done| variation.time(rank, done, 2000.0));
        assert_eq!(times(0), [0.0, 250.0, 500.0, 1250.0, 2000.0]);
        assert_eq!(times(1), [0.0, 750.0, 1500.0, 1750.0, 2000.0]);
    }

    #[test]
    fn what_is_slow_in_every_timing_is_no_variation() {
        for timings in [&[vec![900, 0, 100], vec![900, 0, 100]][..], &[vec![5]], &[vec![0], vec![0]], &[]] {
            assert!((Variation::new(timings).time(1, 700.0, 4000.0) - 700.0).abs() < 1e-6);
        }
    }

    #[test]
    fn time_goes_forward_and_ends_at_the_mean() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (stretches, rank, whole) = (rng.usize(1..9), rng.usize(..9), f64::from(rng.u32(1..9000)));
            let timings: Vec<Vec<_>> =
                (0..rng.usize(2..6)).map(|_| (0..stretches).map(|_| rng.u64(..3) * 70).collect()).collect();
            let variation = Variation::new(&timings);
            let times: Vec<_> =
                (0..=50).map(|step| variation.time(rank, whole * f64::from(step) / 50.0, whole)).collect();
            assert!(times.is_sorted_by(|a, b| *a <= b + 1e-6) && (times[50] - whole).abs() < 1e-6);
        }
    }
}
