//! Fits the cost of an operation in each part to the times that were measured.

use rustc_hash::FxHashMap;
use trace_model::fit::{Fit, Observation};

use super::plan::{Evidence, Plan};
use crate::ir::{FunctionId, StatementId, Table};
use crate::probes::{Report, Stretch};

/// The nanoseconds for an operation, if no part has been measured at all.
const USUAL_COST: f64 = 0.3;
/// A run with less than this share of the largest one's work says little about the cost.
const NEGLIGIBLE: f64 = 0.05;

/// A fit that is off by more than this share of a part's time does not explain it.
const UNEXPLAINED: f64 = 0.3;

/// What the runs say of one part.
#[derive(Clone, Default)]
pub struct Fitted {
    /// The nanoseconds for one operation.
    pub cost: f64,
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
        let fitted = fit_part(&visits.collect::<Vec<_>>(), part.is_guess);
        Fitted { is_guess: fitted.is_guess || part.depends_on_branches, ..fitted }
    };
    let mut parts: Vec<_> =
        [Fitted::default()].into_iter().chain(plan.parts.iter().enumerate().map(of_part)).collect();
    let computing = parts.iter().filter(|part| part.cost > 0.0);
    let (time, work) =
        computing.fold((0.0, 0.0), |(time, work), it| (time + it.time, work + it.time / it.cost));
    let mean = if work > 0.0 { (time / work).min(10.0 * USUAL_COST) } else { USUAL_COST };
    for part in parts.iter_mut().filter(|part| part.work_of_visit.is_none()) {
        part.cost = mean;
    }
    parts
}

/// Leaves out the first stretch, which pays for fresh pages and cold caches, unless it has most of the work.
fn warmed_up(stretches: &[Stretch]) -> &[Stretch] {
    match stretches {
        [first, later @ ..] if Stretch::sum(later).work >= first.work => later,
        all => all,
    }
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
        assert!(!fitted.is_guess && (fitted.cost - 2.3).abs() < 1e-9 && fitted.time == 1120.0);
    }

    #[test]
    fn a_slow_first_visit_does_not_move_the_cost_but_shows_as_deviation() {
        let fitted = fit_to(&[400.0, 200.0, 200.0, 200.0], false);
        assert!((fitted.cost - 2.0).abs() < 1e-9 && (fitted.deviation - 200.0).abs() < 1e-6);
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
