//! Fits the cost of an operation in each part to the times that were measured.

use rustc_hash::FxHashMap;
use trace_model::fit::{Fit, Observation};

use super::plan::{Evidence, Plan};
use crate::ir::{FunctionId, StatementId, Table};
use crate::probes::{Cost, Report, Stretch};

/// The nanoseconds for an operation, if no part has been measured at all.
const USUAL_COST: f64 = 0.3;
/// A run with less than this share of the largest one's work says little about the cost.
const NEGLIGIBLE: f64 = 0.05;
/// Runs are of one size unless a visit has so many times the work.
const OTHER_SIZE: f64 = 1.25;

/// A fit that is off by more than this share of a part's time does not explain it.
const UNEXPLAINED: f64 = 0.3;

/// What the runs say of one part.
#[derive(Clone, Default)]
pub struct Fitted {
    /// The nanoseconds for one operation, in the formulae.
    pub cost: f64,
    /// The skeleton's costs: one for each size that was learnt, since larger data may outgrow a cache.
    pub by_size: Vec<Cost>,
    /// The measured nanoseconds, in all ranks and runs.
    pub time: f64,
    /// Whether its work rests on the counts or branches of the runs, or does not explain the times.
    pub is_guess: bool,
    /// By how many of them the formula is off.
    pub deviation: f64,
    /// The least and the most work in one visit, as a run's mean. None if it never ran.
    pub work_of_visit: Option<(f64, f64)>,
}

/// One for each part of the probes. Part 0, and any that never ran, get the mean cost of the others.
pub fn fit(plan: &Plan, runs: &[Vec<Report>]) -> Vec<Fitted> {
    let of_part = |(index, part): (usize, &super::plan::Part)| {
        let visits = runs
            .iter()
            .map(|ranks| ranks.iter().filter_map(|rank| Some(&rank.parts.get(&(index + 1))?[..])).collect());
        let fitted = fit_sizes(visits.collect(), part.is_guess);
        Fitted { is_guess: fitted.is_guess || part.depends_on_branches, ..fitted }
    };
    let mut parts: Vec<_> =
        [Fitted::default()].into_iter().chain(plan.parts.iter().enumerate().map(of_part)).collect();
    let computing = parts.iter().filter(|part| part.cost > 0.0);
    let (time, work) =
        computing.fold((0.0, 0.0), |(time, work), it| (time + it.time, work + it.time / it.cost));
    let mean = if work > 0.0 { (time / work).min(10.0 * USUAL_COST) } else { USUAL_COST };
    for part in parts.iter_mut().filter(|part| part.work_of_visit.is_none()) {
        (part.cost, part.by_size) = (mean, vec![Cost { steady: mean, ..Cost::default() }]);
    }
    parts
}

fn sum_of(ranks: &[&[Stretch]]) -> Stretch {
    Stretch::sum(&ranks.concat())
}

/// Fits a part to all runs, and to those of each size. Takes the stretches of each rank in each run.
fn fit_sizes(mut runs: Vec<Vec<&[Stretch]>>, is_guess: bool) -> Fitted {
    let size = |ranks: &[&[Stretch]]| sum_of(ranks).work / sum_of(ranks).visits;
    runs.retain(|ranks| sum_of(ranks).work > 0.0);
    runs.sort_by(|a, b| size(a).total_cmp(&size(b)));
    let mut whole = Fitted { is_guess, ..fit_part(&runs, is_guess) };
    for alike in runs.chunk_by(|smaller, larger| size(larger) < size(smaller) * OTHER_SIZE) {
        let (fitted, ranks) = (fit_part(alike, is_guess), alike.concat());
        let (all, first) = (sum_of(&ranks), sum_of(&ranks.iter().map(|rank| &rank[..1]).collect::<Vec<_>>()));
        // The first visits pay for what the steady cost leaves of the measured time.
        let unpaid = (all.time - all.work * fitted.cost).min(first.time).max(0.0);
        whole.is_guess |= fitted.is_guess;
        whole.by_size.push(Cost {
            most_work: size(&alike[alike.len() - 1]) * OTHER_SIZE.sqrt(),
            steady: fitted.cost,
            cold_visits: (first.visits / ranks.len() as f64).round(),
            cold_extra: unpaid / first.work.max(1.0),
        });
    }
    whole
}

/// Leaves out the first stretch, which pays for fresh pages and cold caches, unless it has most of the work or is no
/// slower than the rest.
fn warmed_up(stretches: &[Stretch]) -> &[Stretch] {
    let [first, later @ ..] = stretches else { return stretches };
    let rest = Stretch::sum(later);
    if rest.work >= first.work && first.time * rest.work > rest.time * first.work { later } else { stretches }
}

/// Takes the stretches of each rank in each run. A run is one observation: slow visits are paid for, and no outliers.
fn fit_part(runs: &[Vec<&[Stretch]>], is_guess: bool) -> Fitted {
    let sums_of = |choose: fn(&[Stretch]) -> &[Stretch]| -> Vec<Stretch> {
        let chosen =
            runs.iter().map(|ranks| ranks.iter().flat_map(|rank| choose(rank)).copied().collect::<Vec<_>>());
        chosen.map(|stretches| Stretch::sum(&stretches)).filter(|sum| sum.work > 0.0).collect()
    };
    let sums = sums_of(|all| all);
    // The work of a guess is only right on average, so its long and its short visits must not be told apart.
    let observed = if is_guess { sums.clone() } else { sums_of(warmed_up) };
    let largest = observed.iter().map(|sum| sum.work).fold(0.0, f64::max);
    let telling = observed.iter().filter(|sum| sum.work >= largest * NEGLIGIBLE);
    let observations: Vec<_> =
        telling.map(|it| Observation { terms: vec![it.work], time: it.time }).collect();
    let cost = Fit::of(&observations).map_or(0.0, |fit| fit.coefficients[0]);
    let deviation = runs.iter().flatten().copied().flatten().map(|it| (it.work * cost - it.time).abs()).sum();
    let time = Stretch::sum(&sums).time.max(0.0);
    if !is_guess && deviation > time * UNEXPLAINED {
        return fit_part(runs, true);
    }
    let visits = sums.iter().map(|sum| sum.work / sum.visits);
    Fitted {
        cost,
        by_size: Vec::new(),
        time,
        is_guess,
        deviation,
        work_of_visit: visits.clone().reduce(f64::min).zip(visits.reduce(f64::max)),
    }
}

/// The cost of an operation in each statement: that of its part, or the mean of its function's callers.
pub fn of_statements(evidence: Evidence, plan: &Plan, parts: &[Fitted]) -> Table<f64> {
    let Evidence { program, effects, .. } = evidence;
    let mut callers: FxHashMap<FunctionId, Vec<StatementId>> = FxHashMap::default();
    for statement in program.statements() {
        effects.callees(statement).for_each(|callee| callers.entry(callee).or_default().push(statement));
    }
    // A loop's part gets little of its work if a part within takes over. Its time must not be counted again for that.
    let mut work = vec![0.0; parts.len()];
    for (id, index) in program.statements() {
        let mut around = [index].into_iter().chain(program.functions[id.index()].ancestors(index));
        if let Some(part) = around.find_map(|up| plan.part_at((id, up))) {
            work[part] += evidence.profile.own_work(program, (id, index));
        }
    }
    let capped = |(part, work): (&Fitted, f64)| {
        if work * part.cost > 2.0 * part.time { part.time / work } else { part.cost }
    };
    let parts: Vec<f64> = parts.iter().zip(work).map(capped).collect();
    let mut costs = Costs { evidence, plan, parts, callers, known: Table::new(program, |_| None) };
    Table::new(program, |statement| costs.of(statement))
}

struct Costs<'a> {
    evidence: Evidence<'a>,
    plan: &'a Plan,
    parts: Vec<f64>,
    callers: FxHashMap<FunctionId, Vec<StatementId>>,
    known: Table<Option<f64>>,
}

impl Costs<'_> {
    fn of(&mut self, statement: StatementId) -> f64 {
        if let Some(known) = self.known[statement] {
            return known;
        }
        let usual = self.parts[0];
        // A recursive function finds this.
        self.known[statement] = Some(usual);
        let cost = match (self.plan.part_at(statement), self.evidence.program.statement(statement).parent) {
            (Some(part), _) => self.parts[part],
            (None, Some(parent)) => self.of((statement.0, parent)),
            (None, None) => {
                let (mut time, mut calls) = (0.0, 0.0);
                let callers = self.callers.get(&statement.0).cloned().unwrap_or_default();
                for call in callers.into_iter().filter(|call| call.0 != statement.0) {
                    let count = self.evidence.profile.counts[call];
                    (time, calls) = (time + count * self.of(call), calls + count);
                }
                if calls > 0.0 { time / calls } else { usual }
            }
        };
        *self.known[statement].insert(cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit_to(times: &[f64], is_guess: bool) -> Fitted {
        let rank: Vec<_> = times.iter().map(|&time| Stretch { visits: 1.0, work: 100.0, time }).collect();
        fit_part(&[vec![&rank[..]]], is_guess)
    }

    #[test]
    fn later_slow_visits_are_paid_for() {
        let fitted = fit_to(&[200.0, 200.0, 200.0, 320.0, 200.0], false);
        assert!(!fitted.is_guess && (fitted.cost - 2.24).abs() < 1e-9 && fitted.time == 1120.0);
    }

    #[test]
    fn a_slow_first_visit_does_not_move_the_cost_but_shows_as_deviation() {
        let fitted = fit_to(&[400.0, 200.0, 200.0, 200.0], false);
        assert!((fitted.cost - 2.0).abs() < 1e-9 && (fitted.deviation - 200.0).abs() < 1e-6);
    }

    #[test]
    fn each_size_has_its_own_cost_and_the_first_visit_pays_for_warming_up() {
        let rank = |work, times: [f64; 4]| times.map(|time| Stretch { visits: 1.0, work, time });
        let (small, large) =
            (rank(100.0, [400.0, 200.0, 200.0, 200.0]), rank(200.0, [700.0, 900.0, 800.0, 800.0]));
        let fitted = fit_sizes(vec![vec![&large[..]], vec![], vec![&small[..]]], false);
        let costs =
            fitted.by_size.iter().map(|it| [it.steady, it.cold_visits, it.cold_extra].map(f64::round));
        assert_eq!(costs.collect::<Vec<_>>(), [[2.0, 1.0, 2.0], [4.0, 1.0, 0.0]]);
        assert!((100.0..200.0).contains(&fitted.by_size[0].most_work) && !fitted.is_guess);
    }

    #[test]
    fn times_that_the_work_does_not_explain_make_a_guess() {
        let fitted = fit_to(&[3400.0, 200.0, 200.0, 200.0], false);
        assert!(fitted.is_guess && (fitted.cost - 10.0).abs() < 1e-9);
    }

    #[test]
    fn a_guess_keeps_its_rare_long_visits() {
        assert!((fit_to(&[1000.0, 200.0, 200.0, 200.0], true).cost - 4.0).abs() < 1e-9);
    }
}
