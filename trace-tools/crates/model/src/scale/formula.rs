//! Simple formulae for the time on p ranks, chosen by cross-validation.

use serde::Serialize;
use trace_base::order::Order;
use trace_base::units;
use trace_base::units::nanos;

use crate::fit::{Fit, Observation, median};

/// With fewer rank counts, nothing is left to test a formula of two terms on.
pub const FEWEST_COUNTS: usize = 3;
/// A longer or less likely formula must lower the error of cross-validation by this factor, and by this much.
const PARSIMONY: (f64, f64) = (0.5, 0.01);
/// A few runs may lie on a formula by chance, but repeats of real ones seldom agree better than this.
const LEAST_SCATTER: f64 = 0.01;
/// A formula is refused if it misses a rank count that is left out by more than this in the mean.
const WORST_ERROR: f64 = 0.1;
/// Or the largest by more than this, since a prediction goes on from there.
const WORST_AT_LARGEST: f64 = 0.2;

/// Why the runs support no formula.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Refusal {
    /// They have fewer than [`FEWEST_COUNTS`] rank counts.
    TooFewCounts,
    /// One did not finish.
    Incomplete,
    /// None predicts each rank count from the others.
    Misfit {
        /// The best one's mean relative error.
        error: f64,
    },
    /// The best does not predict the largest run from the smaller ones.
    MissesLargest {
        /// Its relative error.
        error: f64,
    },
}

/// One way for time to depend on the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Term {
    /// Work that is shared out.
    #[serde(rename = "1/p")]
    Shared,
    /// Work that every rank repeats.
    #[serde(rename = "1")]
    Serial,
    /// Trees of messages.
    #[serde(rename = "log2(p)")]
    Tree,
    /// A message to every rank.
    #[serde(rename = "p")]
    Linear,
    /// The faces of a three-dimensional block.
    #[serde(rename = "1/p^(2/3)")]
    Faces,
    /// The edges of a two-dimensional block.
    #[serde(rename = "1/sqrt(p)")]
    Edges,
    /// Cost that grows with the square root of the ranks.
    #[serde(rename = "sqrt(p)")]
    Root,
    /// A message between every pair.
    #[serde(rename = "p^2")]
    Square,
}

impl Term {
    fn at(self, p: f64) -> f64 {
        match self {
            Self::Shared => 1.0 / p,
            Self::Serial => 1.0,
            Self::Tree => p.log2(),
            Self::Linear => p,
            Self::Faces => p.powf(-2.0 / 3.0),
            Self::Edges => 1.0 / p.sqrt(),
            Self::Root => p.sqrt(),
            Self::Square => p * p,
        }
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Shared => " / p",
            Self::Serial => "",
            Self::Tree => " × log2(p)",
            Self::Linear => " × p",
            Self::Faces => " / p^(2/3)",
            Self::Edges => " / sqrt(p)",
            Self::Root => " × sqrt(p)",
            Self::Square => " × p^2",
        }
    }
}

/// Terms with their coefficients in nanoseconds.
#[derive(Clone, Debug)]
pub struct Formula(pub Vec<(Term, f64)>);

impl Formula {
    fn fit<'a>(terms: &[Term], times: impl Iterator<Item = &'a (u32, f64)>) -> Option<Self> {
        let seen = |&(ranks, time): &(u32, f64)| Observation {
            terms: terms.iter().map(|term| term.at(ranks.into())).collect(),
            time,
        };
        let fit = Fit::of(&times.map(seen).collect::<Vec<_>>())?;
        Some(Self(terms.iter().copied().zip(fit.coefficients).filter(|term| term.1 > 0.0).collect()))
    }

    /// The same terms, fitted as if the smaller runs had all erred one way by `scatter` and the larger
    /// ones the other way. Such noise moves a far prediction the most.
    fn tilted(&self, times: &[(u32, f64)], scatter: f64) -> Vec<Self> {
        let terms: Vec<Term> = self.0.iter().map(|term| term.0).collect();
        let refit = |pivot: u32, factor: f64| {
            let moved = |&(ranks, time): &(u32, f64)| {
                (ranks, if ranks < pivot { time * factor } else { time / factor })
            };
            Self::fit(&terms, times.iter().map(moved).collect::<Vec<_>>().iter())
        };
        let both_ways = |&(pivot, _): &(u32, f64)| {
            [1.0 + scatter, 1.0 / (1.0 + scatter)].map(|factor| refit(pivot, factor))
        };
        times[1..].iter().flat_map(both_ways).flatten().collect()
    }

    /// The time on so many ranks.
    pub fn at(&self, ranks: u32) -> f64 {
        self.0.iter().map(|(term, coefficient)| coefficient * term.at(ranks.into())).sum()
    }

    /// Its relative error on a run.
    fn error(&self, &(ranks, time): &(u32, f64)) -> f64 {
        (self.at(ranks) / time - 1.0).abs()
    }

    /// As in `1.20 s / p + 100 ms`.
    pub fn text(&self) -> String {
        let term = |&(term, time): &(Term, f64)| match time {
            ..10.0 => format!("{time:.3} ns{}", term.suffix()),
            _ => format!("{}{}", units::time(nanos(time)), term.suffix()),
        };
        self.0.iter().map(term).collect::<Vec<_>>().join(" + ")
    }
}

/// The best formula, and those that the runs cannot tell from it.
pub struct Model {
    pub formula: Formula,
    /// The mean relative error in predicting each rank count from the others.
    pub error: f64,
    /// The largest relative distance of a run from the formula.
    scatter: f64,
    /// The largest rank count, and by what power of the ranks the formula drifted off on its way there from the others.
    largest: u32,
    drift: f64,
    rivals: Vec<Formula>,
}

struct Candidate {
    formula: Formula,
    error: f64,
    /// The error at the largest rank count.
    last_error: f64,
    /// The fits that each leave one rank count out.
    partial: Vec<Formula>,
}

/// Every list of up to three terms with at most one that is neither shared nor serial: the shortest
/// first, and among equals the likeliest.
fn shapes(weak: bool) -> Vec<Vec<Term>> {
    use Term::*;
    let bases: &[&[Term]] = if weak { &[&[Serial]] } else { &[&[Shared], &[Serial], &[Shared, Serial]] };
    let extras: &[Term] =
        if weak { &[Tree, Linear, Root, Square] } else { &[Tree, Linear, Faces, Edges, Root, Square] };
    let extended = extras.iter().flat_map(|extra| bases.iter().map(|base| [base, &[*extra][..]].concat()));
    let mut shapes: Vec<_> = bases.iter().map(|base| base.to_vec()).chain(extended).collect();
    shapes.order_by_key(Vec::len);
    shapes
}

impl Model {
    /// Fits the time of each run, given with its ranks and sorted by them.
    pub fn of(runs: &[(u32, f64)], weak: bool) -> Result<Self, Refusal> {
        let typical = |runs: &[(u32, f64)]| (runs[0].0, median(runs.iter().map(|run| run.1)));
        let times: Vec<_> =
            runs.chunk_by(|a, b| a.0 == b.0).map(typical).filter(|time| time.1 > 0.0).collect();
        if times.len() < FEWEST_COUNTS {
            return Err(Refusal::TooFewCounts);
        }
        let candidate = |terms: &Vec<Term>| {
            let without = |out: &(u32, f64)| Formula::fit(terms, times.iter().filter(|time| time.0 != out.0));
            let partial: Vec<Formula> = times.iter().map(without).collect::<Option<_>>()?;
            let errors = Vec::from_iter(partial.iter().zip(&times).map(|(fit, time)| fit.error(time)));
            let (error, last_error) = (errors.iter().sum::<f64>() / times.len() as f64, *errors.last()?);
            Some(Candidate { formula: Formula::fit(terms, times.iter())?, error, last_error, partial })
        };
        let candidates: Vec<_> =
            shapes(weak).iter().filter(|terms| terms.len() < times.len()).filter_map(candidate).collect();
        let best = candidates.iter().reduce(|best, next| {
            let (factor, margin) = PARSIMONY;
            if next.error < best.error * factor && next.error < best.error - margin { next } else { best }
        });
        let best = best.ok_or(Refusal::TooFewCounts)?;
        if best.error > WORST_ERROR {
            return Err(Refusal::Misfit { error: best.error });
        }
        if best.last_error > WORST_AT_LARGEST {
            return Err(Refusal::MissesLargest { error: best.last_error });
        }
        let plausible = candidates.iter().filter(|rival| rival.error <= 3.0 * best.error + LEAST_SCATTER);
        let distance = |&(ranks, time): &(u32, f64)| (time / best.formula.at(ranks) - 1.0).abs();
        let scatter = runs.iter().map(distance).fold(best.error.max(LEAST_SCATTER), f64::max);
        let mut rivals = best.partial.clone();
        for rival in plausible {
            rivals.push(rival.formula.clone());
            // If the rival is the truth, then its error is the noise of the runs.
            rivals.extend(rival.formula.tilted(&times, scatter.max(rival.error)));
        }
        // A cost that grows with the ranks may still hide in the scatter, where no run can test it.
        let untested = shapes(weak).into_iter().filter(|terms| terms.len() == times.len());
        for rival in untested.filter_map(|terms| Formula::fit(&terms, times.iter())) {
            if times.iter().all(|time| rival.error(time) <= scatter) {
                rivals.extend(rival.tilted(&times, scatter).into_iter().chain([rival]));
            }
        }
        let [before, largest] = [2, 1].map(|back| times[times.len() - back].0);
        // The error of a short last step is mostly noise, so none counts as less than a doubling.
        let drift = best.last_error.ln_1p() / (f64::from(largest) / f64::from(before)).max(2.0).ln();
        Ok(Self { formula: best.formula.clone(), error: best.error, scatter, largest, drift, rivals })
    }

    /// The least and the most time on so many ranks that the runs allow.
    pub fn range(&self, ranks: u32) -> (f64, f64) {
        let times = || self.rivals.iter().map(|rival| rival.at(ranks));
        let low = times().fold(f64::INFINITY, f64::min);
        let high = times().fold(0.0, f64::max);
        let beyond = (f64::from(ranks) / f64::from(self.largest)).max(1.0);
        let doubt = (1.0 + self.scatter) * beyond.powf(self.drift);
        (low / doubt, high * doubt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(counts: &[u32], weak: bool, mut time: impl FnMut(f64) -> f64) -> Result<Model, Refusal> {
        Model::of(&counts.iter().map(|&ranks| (ranks, time(ranks.into()))).collect::<Vec<_>>(), weak)
    }

    #[test]
    fn exact_times_give_their_formula() {
        let text =
            |weak, time: fn(f64) -> f64| model(&[1, 2, 4, 8, 16, 64], weak, time).unwrap().formula.text();
        assert_eq!(text(false, |p| 1e9 / p), "1.00 s / p");
        assert_eq!(text(false, |p| 1e8 + 12e8 / p), "1.20 s / p + 100 ms");
        assert_eq!(text(false, |p| 1e9 / p + 1e7 * p), "1.00 s / p + 10.0 ms × p");
        assert_eq!(
            text(false, |p| 1e9 / p + 2e8 + 5e7 * p.log2()),
            "1.00 s / p + 200 ms + 50.0 ms × log2(p)"
        );
        assert_eq!(text(true, |p| 1e9 + 5e7 * p.log2()), "1.00 s + 50.0 ms × log2(p)");
    }

    #[test]
    fn noise_adds_no_term_and_stays_within_the_range() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20 {
            let noisy = |p| (1e8 + 12e8 / p) * (0.995 + 0.01 * random.f64());
            let model = model(&[1, 2, 3, 4, 6], false, noisy).unwrap();
            let (low, high) = model.range(24);
            assert!((model.formula.at(24) / 15e7 - 1.0).abs() < 0.05, "{}", model.formula.text());
            assert!(low < 15e7 && 15e7 < high, "{low}..{high}");
        }
    }

    #[test]
    fn a_disturbed_run_that_suggests_another_formula_leaves_the_truth_in_the_range() {
        // Measured on a busy machine, where 12 ranks took 199 ms and 2 should have taken about 490.
        let runs = [(2, 550e6), (3, 385e6), (4, 314e6), (5, 277e6), (6, 253e6)];
        let (low, high) = Model::of(&runs, false).unwrap().range(12);
        assert!(low < 199e6 && 199e6 < high, "{low}..{high}");
    }

    #[test]
    fn repeats_are_no_substitute_for_rank_counts() {
        assert_eq!(model(&[2, 2, 2, 4, 4, 4], false, |p| 1e9 / p).err(), Some(Refusal::TooFewCounts));
    }

    #[test]
    fn runs_that_follow_no_formula_get_none() {
        let erratic = model(&[1, 2, 3, 4, 6], false, |p| if p % 2.0 == 0.0 { 1e9 / p } else { 2e9 / p });
        assert!(matches!(erratic, Err(Refusal::Misfit { .. })));
        // The largest run is the first whose problem fits the cache.
        let jump = model(&[1, 2, 4, 8, 16], false, |p| if p < 16.0 { 1e9 / p } else { 0.75e9 / p });
        assert!(matches!(jump, Err(Refusal::MissesLargest { .. })));
    }

    #[test]
    fn the_range_holds_the_truth_of_nearly_every_noisy_study() {
        let mut random = fastrand::Rng::with_seed(18);
        let (mut answered, mut held) = (0, 0);
        for _ in 0..40 {
            let [serial, tree, linear] = [1e8, 2e7, 4e6].map(|most| most * random.f64().powi(2));
            let truth = |p: f64| 1e9 / p + serial + tree * p.log2() + linear * p;
            let counts = &[1, 2, 4, 8, 16][..random.usize(3..=5)];
            if let Ok(model) = model(counts, false, |p| truth(p) * (0.98 + 0.04 * random.f64())) {
                let ranks = 4 * counts[counts.len() - 1];
                let (low, high) = model.range(ranks);
                answered += 1;
                held += u32::from((low..high).contains(&truth(ranks.into())));
            }
        }
        assert!(answered >= 35 && held * 100 >= answered * 95, "{held} of {answered}");
    }
}
