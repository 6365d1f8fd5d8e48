//! Linear fits by least absolute relative error, which a few wild measurements do not move.

use microlp::{ComparisonOp, OptimizationDirection, Problem};

/// The values of some terms, and the time that was measured with them.
#[derive(Clone, Debug)]
pub struct Observation {
    /// What each coefficient is multiplied by.
    pub terms: Vec<f64>,
    /// What their sum should be.
    pub time: f64,
}

/// A coefficient for each term. None is negative.
#[derive(Clone, Debug)]
pub struct Fit {
    /// In the order of the terms.
    pub coefficients: Vec<f64>,
    /// The sum of the relative errors.
    pub error: f64,
}

impl Fit {
    /// The best fit. An observation of no time at all has no relative error, and is left out.
    pub fn of(observations: &[Observation]) -> Option<Self> {
        let rows: Vec<Vec<f64>> = (observations.iter().filter(|seen| seen.time > 0.0))
            .map(|seen| seen.terms.iter().map(|term| term / seen.time).collect())
            .collect();
        // The solver's tolerances are absolute, so each column is scaled to at most 1.
        let scales: Vec<f64> = (0..rows.first()?.len())
            .map(|column| rows.iter().map(|row| row[column]).fold(0.0, f64::max))
            .map(|largest| if largest > 0.0 { largest } else { 1.0 })
            .collect();
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let mut unknown = |cost| problem.add_var(cost, (0.0, f64::INFINITY));
        let unknowns: Vec<_> = scales.iter().map(|_| unknown(0.0)).collect();
        let errors: Vec<_> = rows.iter().map(|_| [(unknown(1.0), 1.0), (unknown(1.0), -1.0)]).collect();
        for (row, error) in rows.iter().zip(errors) {
            let terms = unknowns.iter().zip(row).zip(&scales).map(|((x, term), scale)| (*x, term / scale));
            problem.add_constraint(terms.chain(error).collect::<Vec<_>>(), ComparisonOp::Eq, 1.0);
        }
        let solution = problem.solve().ok()?;
        let coefficients = unknowns.iter().zip(&scales).map(|(x, scale)| solution[*x].max(0.0) / scale);
        Some(Self { coefficients: coefficients.collect(), error: solution.objective().max(0.0) })
    }
}

/// The middle value, or the mean of the two middle ones; 0 of none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => (values[(count - 1) / 2] + values[count / 2]) / 2.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(points: &[(f64, f64)]) -> Fit {
        let seen: Vec<_> =
            points.iter().map(|&(x, time)| Observation { terms: vec![1.0, x], time }).collect();
        Fit::of(&seen).unwrap()
    }

    #[test]
    fn an_outlier_does_not_move_the_line() {
        let fit = line(&[(0.0, 500.0), (1e3, 600.0), (1e4, 9000.0), (1e5, 10_500.0), (1e7, 1_000_500.0)]);
        assert!((fit.coefficients[0] - 500.0).abs() < 1e-6 && (fit.coefficients[1] - 0.1).abs() < 1e-9);
        assert!((fit.error - 7500.0 / 9000.0).abs() < 1e-6);
    }

    #[test]
    fn no_coefficient_is_negative() {
        assert_eq!(line(&[(1.0, 30.0), (2.0, 20.0), (3.0, 10.0)]).coefficients[1], 0.0);
    }
}
