//! What stands out in the times of the iterations: periodic steps, a trend, and outliers.

use serde::Serialize;
use trace_base::order::Order;

use super::median;

/// Iterations that come at a fixed distance and take longer than the others.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Periodic {
    /// The distance.
    pub period: usize,
    /// The index of the first.
    pub first: usize,
    /// Their median time.
    pub median_ns: u64,
    /// That time over the median of the others.
    pub ratio: f64,
}

/// A steady change from the first iterations to the last.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trend {
    /// The median time in the first part of the loop.
    pub from_ns: u64,
    /// The median time in the last part.
    pub to_ns: u64,
}

/// An iteration that takes far longer than those like it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outlier {
    /// Its index.
    pub index: usize,
    /// Its time.
    pub time_ns: u64,
    /// The time of those like it.
    pub expected_ns: u64,
}

/// All that stands out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Patterns {
    /// Periodic steps, in the order of the time that they add.
    pub periodic: Vec<Periodic>,
    /// The trend, if there is one.
    pub trend: Option<Trend>,
    /// The outliers, worst first.
    pub outliers: Vec<Outlier>,
}

const MAX_PERIOD: usize = 1000;
/// Periods are looked for in so many iterations.
const PERIOD_SAMPLE: usize = 20_000;
/// The loop is cut into so many parts to follow its level.
const PARTS: usize = 8;

/// Looks at the time of each iteration.
pub fn find(times: &[u64]) -> Patterns {
    let parts = (times.len() / 5).clamp(1, PARTS);
    let part_of = |index: usize| index * parts / times.len();
    let levels = |plain: &dyn Fn(usize) -> bool| -> Vec<u64> {
        let part = |part| (0..times.len()).filter(move |&index| part_of(index) == part);
        (0..parts)
            .map(|at| median(part(at).filter(|&index| plain(index)).map(|index| times[index])))
            .collect()
    };
    let rough = levels(&|_| true);
    let relative: Vec<f64> = times
        .iter()
        .enumerate()
        .map(|(index, &time)| time as f64 / rough[part_of(index)].max(1) as f64)
        .collect();
    let periodic = periodic_steps(times, &relative);
    let class = |index: usize| periodic.iter().find(|steps| index % steps.period == steps.first);
    let levels = levels(&|index| class(index).is_none());

    let expected = |index: usize| {
        let level = levels[part_of(index)];
        let classes = periodic.iter().filter(|steps| index % steps.period == steps.first);
        level + classes.map(|steps| (level as f64 * (steps.ratio - 1.0)) as u64).sum::<u64>()
    };
    let noise = median((0..times.len()).map(|index| times[index].abs_diff(expected(index))));
    let mut outliers: Vec<Outlier> = (0..times.len())
        .map(|index| Outlier { index, time_ns: times[index], expected_ns: expected(index) })
        .filter(|it| {
            it.time_ns.saturating_sub(it.expected_ns) > (it.expected_ns / 2).max(noise.saturating_mul(8))
        })
        .collect();
    outliers.order_by_key(|outlier| std::cmp::Reverse(outlier.time_ns - outlier.expected_ns));
    Patterns { trend: trend(&levels), periodic, outliers }
}

/// A change of a fifth or more, in which nearly every part of the loop goes the same way.
fn trend(levels: &[u64]) -> Option<Trend> {
    let (&from_ns, &to_ns) = (levels.first()?, levels.last()?);
    let onwards = levels.windows(2).filter(|pair| pair[0].cmp(&pair[1]) == from_ns.cmp(&to_ns)).count();
    let steady = levels.len() >= 3 && onwards * 6 >= (levels.len() - 1) * 5;
    (steady && from_ns.abs_diff(to_ns) > from_ns.min(to_ns) / 5).then_some(Trend { from_ns, to_ns })
}

/// `relative` has each time over the level of its part of the loop.
fn periodic_steps(times: &[u64], relative: &[f64]) -> Vec<Periodic> {
    let mut relative = relative[..relative.len().min(PERIOD_SAMPLE)].to_vec();
    let mut sorted = relative.clone();
    sorted.sort_by(f64::total_cmp);
    // The lower third is plain steps, even where every second step is a long one.
    let quantile = |share: f64| sorted.get((sorted.len() as f64 * share) as usize).copied().unwrap_or(0.0);
    let threshold = (quantile(0.3) * 1.25).max(quantile(0.3) + 6.0 * (quantile(0.3) - quantile(0.1)));
    let mut found = Vec::new();
    while found.len() < 3 {
        let Some((period, first)) = best_period(&relative, threshold) else { break };
        for time in relative.iter_mut().skip(first).step_by(period) {
            *time = f64::NAN;
        }
        found.push((period, first));
    }
    let is_plain = |index: &usize| found.iter().all(|(period, first)| index % period != *first);
    let plain = median((0..times.len()).filter(is_plain).map(|index| times[index])).max(1);
    let describe = |&(period, first): &(usize, usize)| {
        let median_ns = median(times.iter().copied().skip(first).step_by(period));
        Periodic { period, first, median_ns, ratio: median_ns as f64 / plain as f64 }
    };
    found.iter().map(describe).filter(|steps| steps.ratio > 1.0).collect()
}

/// The period and phase with the most long steps, among those that chance does not explain.
/// Steps that are accounted for are NaN.
fn best_period(relative: &[f64], threshold: f64) -> Option<(usize, usize)> {
    let long = relative.iter().filter(|&&time| time > threshold).count();
    let chance = long as f64 / relative.iter().filter(|time| !time.is_nan()).count() as f64;
    let mut best = None;
    for period in 2..=MAX_PERIOD.min(relative.len() / 3) {
        for first in 0..period {
            let steps = || relative.iter().skip(first).step_by(period).filter(|time| !time.is_nan());
            let all = steps().count();
            let long = steps().filter(|&&time| time > threshold).count();
            // A pattern could turn up by chance at any phase of any period up to the one in question.
            let tries = (period * period) as f64 * (all as f64).powi((all - long).min(8) as i32);
            let convincing = long >= 3 && long * 20 >= all * 17 && chance.powi(long as i32) * tries < 0.2;
            if convincing && best.is_none_or(|(most, _, _)| long > most) {
                best = Some((long, period, first));
            }
        }
    }
    best.map(|(_, period, first)| (period, first))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times of about a millisecond times `factor`, with 5% of noise.
    fn times(count: usize, factor: impl Fn(usize) -> f64) -> Vec<u64> {
        let mut random = fastrand::Rng::with_seed(count as u64);
        (0..count).map(|index| (factor(index) * (0.95e6 + 1e5 * random.f64())) as u64).collect()
    }

    #[test]
    fn noise_is_no_pattern() {
        for count in [0, 1, 3, 10, 40, 250, 5000] {
            assert_eq!(find(&times(count, |_| 1.0)), Patterns::default(), "{count} iterations");
        }
    }

    #[test]
    fn periodic_steps_are_no_outliers() {
        let factor = |index| {
            if index == 33 {
                9.0
            } else if index % 20 == 19 {
                3.0
            } else {
                1.0
            }
        };
        let found = find(&times(250, factor));
        assert_eq!(
            found.periodic.iter().map(|steps| (steps.period, steps.first)).collect::<Vec<_>>(),
            [(20, 19)]
        );
        assert_eq!(found.outliers.iter().map(|outlier| outlier.index).collect::<Vec<_>>(), [33]);
        assert_eq!(found.trend, None);
    }

    #[test]
    fn two_periods_are_both_found() {
        let factor = |index| 1.0 + f64::from(u8::from(index % 7 == 0)) + f64::from(u8::from(index % 50 == 3));
        let found = find(&times(500, factor));
        let periods: Vec<_> = found.periodic.iter().map(|steps| (steps.period, steps.first)).collect();
        assert_eq!((periods, found.outliers), (vec![(7, 0), (50, 3)], vec![]));
    }

    #[test]
    fn steps_that_slow_down_make_a_trend_only() {
        let found = find(&times(200, |index| 1.0 + index as f64 / 100.0));
        let trend = found.trend.unwrap();
        assert!(trend.to_ns > 2 * trend.from_ns, "{trend:?}");
        assert_eq!((found.periodic, found.outliers), (vec![], vec![]));
    }
}
