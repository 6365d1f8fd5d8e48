//! How a program's time changes with its ranks, and why.

mod answer;
mod formula;
mod losses;
mod sample;
mod study;

use anyhow::{Result, ensure};
use trace_base::order::Order;
use trace_base::units;
use trace_format::MAX_RANKS;

pub use answer::{Forecast, FormulaTerm, Part, Scaling, Step};
use formula::Model;
pub use formula::{FEWEST_COUNTS, Refusal};
pub use losses::Losses;
pub use sample::Sample;
use study::Study;
use trace_base::units::nanos;

/// The best rank count is the smallest that comes this close to the shortest time.
const NEARLY_BEST: f64 = 0.01;
/// A formula is followed up to this many times the largest run.
const HORIZON: u32 = 64;
/// It is followed only while the ends of its range are within this factor of each other.
const WIDEST_RANGE: f64 = 2.0;

/// What to ask.
#[derive(Clone, Debug)]
pub struct Question {
    /// Whether the problem grows with the ranks, so that the time should stay the same.
    pub weak: bool,
    /// The rank counts to predict.
    pub at: Vec<u32>,
    /// The lowest efficiency that is worth the ranks.
    pub threshold: f64,
}

/// One point of the curve along which the best rank count is sought.
struct Point {
    ranks: u32,
    speedup: f64,
    efficiency: f64,
}

/// The formula as far as the runs support it, or without one the measured runs.
fn curve(study: &Study<'_>, model: Option<&Model>, asked: &[u32]) -> Vec<Point> {
    let point = |ranks, time| Point {
        ranks,
        speedup: study.speedup(ranks, time),
        efficiency: study.efficiency(ranks, time),
    };
    let Some(model) = model else {
        return study.counts.iter().map(|repeats| point(repeats.ranks(), repeats.wall())).collect();
    };
    let horizon = study.last().ranks().saturating_mul(HORIZON).min(MAX_RANKS);
    let horizon = asked.iter().copied().fold(horizon, u32::max);
    // Every count up to 2,000, and then steps of 0.05%.
    let counts = std::iter::successors(Some(study.first().ranks()), |ranks| Some(ranks + 1 + ranks / 2000));
    let counts = counts.take_while(|ranks| *ranks < horizon).chain([horizon]);
    let is_supported = |&ranks: &u32| {
        let (low, high) = model.range(ranks);
        ranks <= study.last().ranks() || high <= low * WIDEST_RANGE
    };
    counts.take_while(is_supported).map(|ranks| point(ranks, model.formula.at(ranks))).collect()
}

fn forecast(study: &Study<'_>, model: &Model, ranks: u32) -> Forecast {
    let (time, (low, high)) = (model.formula.at(ranks), model.range(ranks));
    Forecast {
        ranks,
        time_ns: nanos(time),
        low_ns: nanos(low),
        high_ns: nanos(high),
        speedup: study.speedup(ranks, time),
        efficiency: study.efficiency(ranks, time),
    }
}

/// The formula at rank counts in even ratios, from the fewest of the runs and of `asked` to the most.
fn fitted(study: &Study<'_>, model: &Model, asked: &[u32]) -> Vec<Forecast> {
    let fewest = asked.iter().copied().fold(study.first().ranks(), u32::min);
    let most = asked.iter().copied().fold(study.last().ranks(), u32::max);
    let counts = std::iter::successors(Some(fewest), |ranks| Some(ranks + 1 + ranks / 8));
    counts
        .take_while(|ranks| *ranks < most)
        .chain([most])
        .map(|ranks| forecast(study, model, ranks))
        .collect()
}

/// Compares runs on different numbers of ranks.
pub fn scale(mut samples: Vec<Sample>, question: &Question) -> Result<Scaling> {
    samples.order_by_key(|sample| (sample.summary.ranks, sample.summary.wall));
    let study = Study::new(&samples, question.weak);
    ensure!(
        study.counts.len() > 1,
        "every run has {}, and scaling takes at least two rank counts. Give more folders, or compare these with \
         `trace-tools diff`",
        units::plural(samples.first().map_or(0, |sample| sample.summary.ranks).into(), "rank")
    );
    let times: Vec<_> =
        samples.iter().map(|sample| (sample.summary.ranks, sample.summary.wall.0 as f64)).collect();
    let fit = match samples.iter().all(|sample| sample.summary.complete) {
        true => Model::of(&times, question.weak),
        false => Err(Refusal::Incomplete),
    };
    let (refusal, model) = (fit.as_ref().err().copied(), fit.ok());

    let curve = curve(&study, model.as_ref(), &question.at);
    let fastest = curve.iter().map(|point| point.speedup).fold(0.0, f64::max);
    let best = curve.iter().find(|point| point.speedup * (1.0 + NEARLY_BEST) >= fastest);
    let wasteful = curve.iter().find(|point| point.efficiency < question.threshold);
    let at = match question.at[..] {
        [] => [2, 4].map(|factor| study.last().ranks() * factor).into(),
        _ => question.at.clone(),
    };
    let terms = model.iter().flat_map(|model| &model.formula.0);

    Ok(Scaling {
        program: samples[0].summary.program.clone(),
        scaling: if question.weak { "weak" } else { "strong" },
        runs: study.steps(),
        formula: model.as_ref().map(|model| model.formula.text()),
        refusal,
        terms: terms.map(|&(term, coefficient_ns)| FormulaTerm { term, coefficient_ns }).collect(),
        formula_error: model.as_ref().map(|model| model.error),
        supported_ranks: curve.last().map_or(study.last().ranks(), |point| point.ranks),
        best_ranks: best.map_or(study.first().ranks(), |point| point.ranks),
        still_falling: fastest > 1.0 + NEARLY_BEST
            && curve.last().is_some_and(|point| point.speedup >= fastest),
        threshold: question.threshold,
        threshold_ranks: wasteful.map(|point| point.ranks),
        predictions: model
            .iter()
            .flat_map(|model| at.iter().map(|&ranks| forecast(&study, model, ranks)))
            .collect(),
        fitted: model.iter().flat_map(|model| fitted(&study, model, &at)).collect(),
        replayed: study.replayed,
        sites: study.sites(),
        paths: study.paths(),
        regions: study.regions(),
        counters: study.counters(),
    })
}

#[cfg(test)]
mod tests;
