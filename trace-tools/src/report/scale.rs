//! The answer of `scale`.

use std::io;

use super::{Column, Csv, Render, Screen, Table, or_empty};
use crate::planning::scale::{Part, Scaling};
use crate::units::{self, percent, time};

const LOSSES: [&str; 4] = ["Imbalance", "Serialisation", "Transfer", "Extra computation"];
const MARKS: [&str; 4] = ["i", "s", "t", "c"];
const BAR: f64 = 40.0;
const PLOT_ROWS: usize = 10;

/// A share that may be a gain.
fn loss(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

impl Scaling {
    fn verdict(&self, screen: &mut Screen<'_>) {
        match (&self.formula, self.formula_error) {
            (Some(formula), Some(error)) => {
                screen.line(format!(
                    "Time on p ranks: {formula}. It predicts each run from the others within {}.",
                    percent(error)
                ));
            }
            _ => screen.line(self.no_formula.as_deref().unwrap_or_default()),
        }
        let best = units::plural(self.best_ranks.into(), "rank");
        let speed = if self.still_falling {
            format!("It still gains at {best}.")
        } else {
            format!("It does best on {best}.")
        };
        let threshold = percent(self.threshold);
        screen.line(match self.threshold_ranks {
            Some(ranks) => format!(
                "{speed} Efficiency falls under {threshold} at {}.",
                units::plural(ranks.into(), "rank")
            ),
            None => format!("{speed} Efficiency stays above {threshold} that far."),
        });
    }

    fn steps(&self, screen: &mut Screen<'_>) {
        let titles = ["Ranks", "Runs", "Time", "Range", "Speed-up", "Efficiency"];
        let mut table = Table::new(titles.map(Column::right));
        for step in &self.runs {
            let range = if step.folders.len() > 1 {
                format!("{} to {}", time(step.min_ns), time(step.max_ns))
            } else {
                String::new()
            };
            let (ranks, runs) = (units::count(step.ranks.into()), step.folders.len().to_string());
            table.row([
                ranks,
                runs,
                time(step.time_ns),
                range,
                format!("{:.2}", step.speedup),
                percent(step.efficiency),
            ]);
        }
        for each in &self.predictions {
            let (ranks, range) =
                (units::count(each.ranks.into()), format!("{} to {}", time(each.low_ns), time(each.high_ns)));
            table.row([
                ranks,
                "predicted".into(),
                time(each.time_ns),
                range,
                format!("{:.2}", each.speedup),
                percent(each.efficiency),
            ]);
        }
        screen.table(&table);
    }

    /// Speed-up over ranks, both on logarithmic axes, so that perfect scaling is a straight line.
    fn plot(&self, screen: &mut Screen<'_>) {
        let predicted = self.predictions.iter().map(|each| (each.ranks, each.speedup, 'o'));
        let points: Vec<_> =
            predicted.chain(self.runs.iter().map(|step| (step.ranks, step.speedup, '*'))).collect();
        let counts = || points.iter().map(|point| point.0);
        let (fewest, most, first) =
            (counts().min().unwrap_or(1), counts().max().unwrap_or(1), f64::from(self.runs[0].ranks));
        let (left, right) = (f64::from(fewest).ln(), f64::from(most).ln());
        let heights = || points.iter().map(|point| point.1.max(1e-9).ln()).chain([right - first.ln()]);
        let (bottom, top) = (heights().fold(0.0, f64::min), heights().fold(1e-9, f64::max));
        let width = screen.width().saturating_sub(12).clamp(20, 60);
        let mut rows = vec![vec![' '; width + 1]; PLOT_ROWS + 1];
        let mut mark = |x: f64, y: f64, mark| {
            let row = ((top - y) / (top - bottom) * PLOT_ROWS as f64).round() as usize;
            rows[row.min(PLOT_ROWS)]
                [(((x - left) / (right - left) * width as f64).round() as usize).min(width)] = mark;
        };
        for x in (0..=PLOT_ROWS).map(|step| left + (right - left) * step as f64 / PLOT_ROWS as f64) {
            mark(x, x - first.ln(), '.');
        }
        points
            .iter()
            .for_each(|&(ranks, speedup, sign)| mark(f64::from(ranks).ln(), speedup.max(1e-9).ln(), sign));
        screen.line("Speed-up (* measured, o predicted, . perfect)");
        for (index, row) in rows.iter().enumerate() {
            let speedup = (top - (top - bottom) * index as f64 / PLOT_ROWS as f64).exp();
            let label = if index % 5 == 0 { format!("{speedup:.1}") } else { String::new() };
            screen.raw(format!("{label:>8} |{}", String::from_iter(row)).trim_end());
        }
        screen.raw(&format!("{:>8} +{}", "", "-".repeat(width + 1)));
        screen.raw(&format!("{:>8}  {fewest:<half$}{most:>half$}", "ranks", half = width / 2 + 1));
    }

    fn losses(&self, screen: &mut Screen<'_>) {
        let mut titles = LOSSES;
        if !self.replayed {
            titles[2] = "Other MPI time";
        }
        let shown = |index: &usize| self.replayed || *index != 1;
        let columns =
            (0..4).filter(shown).map(|index| Column::right(format!("{} ({})", titles[index], MARKS[index])));
        let mut table = Table::new(
            [Column::right("Ranks")]
                .into_iter()
                .chain(columns)
                .chain([Column::left("Efficiency (#) and losses").minor()]),
        );
        for step in &self.runs[1..] {
            let each = step.losses.each();
            let unit =
                BAR / (step.efficiency + each.iter().map(|share| share.max(0.0)).sum::<f64>()).max(1.0);
            let stretch = |(mark, share): (&str, f64)| mark.repeat((share * unit).round() as usize);
            let bar: String = std::iter::once(("#", step.efficiency))
                .chain(MARKS.into_iter().zip(each))
                .map(stretch)
                .collect();
            table.row(
                [units::count(step.ranks.into())]
                    .into_iter()
                    .chain((0..4).filter(shown).map(|index| loss(each[index])))
                    .chain([bar]),
            );
        }
        screen.line("Lost efficiency, as shares of the run's time:");
        screen.table(&table);
        if !self.replayed {
            screen.line("Some traces have totals only, so serialisation is among the other MPI time, and sites show only their time in MPI.");
        }
    }

    fn parts<Key>(
        &self,
        screen: &mut Screen<'_>,
        title: &str,
        parts: &[Part<Key>],
        name: impl Fn(&Key) -> String,
    ) {
        let (Some(first), last) = (parts.first(), self.runs.len() - 1) else { return };
        let on = |step: usize| Column::right(format!("On {}", units::count(self.runs[step].ranks.into())));
        let split = ["Imbal.", "Serial.", "Transfer", "Extra"]
            .map(Column::right)
            .into_iter()
            .filter(|_| first.losses.is_some());
        let columns = [
            Column::name(title),
            on(0).minor(),
            on(last),
            Column::right("Speed-up").minor(),
            Column::right("Efficiency").minor(),
            Column::right("Lost"),
        ];
        let (mut table, shown) = (Table::new(columns.into_iter().chain(split)), screen.top(parts, 6));
        for part in shown {
            let speedup = part.speedup[last].map_or("-".into(), |speedup| format!("{speedup:.2}"));
            let efficiency = part.efficiency[last].map_or("-".into(), percent);
            let cells = [
                name(&part.key),
                time(part.time_ns[0]),
                time(part.time_ns[last]),
                speedup,
                efficiency,
                loss(part.lost),
            ];
            table.row(cells.into_iter().chain(part.losses.iter().flat_map(|losses| losses.each().map(loss))));
        }
        screen.blank();
        screen.table(&table);
        screen.more(parts.len() - shown.len());
    }
}

impl Render for Scaling {
    fn table(&self, screen: &mut Screen<'_>) {
        let (first, last) = (&self.runs[0], &self.runs[self.runs.len() - 1]);
        screen.heading(format!(
            "{}, {} scaling: from {} to {} ranks the speed-up is {:.2} and the efficiency {}.",
            self.program,
            self.scaling,
            first.ranks,
            last.ranks,
            last.speedup,
            percent(last.efficiency)
        ));
        self.verdict(screen);
        for section in [Self::steps, Self::plot, Self::losses] {
            screen.blank();
            section(self, screen);
        }
        let title = if self.replayed { "Site, with the computation before it" } else { "Site" };
        self.parts(screen, title, &self.sites, |site| format!("{} {}", site.function, site.location));
        self.parts(screen, "Region", &self.regions, |key| key.region.clone());
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let losses = ["imbalance", "serialisation", "transfer", "extra_computation"];
        csv.cells(
            ["ranks", "runs", "time_ns", "low_ns", "high_ns", "speedup", "efficiency"]
                .into_iter()
                .chain(losses),
        )?;
        for step in &self.runs {
            let [imbalance, serialisation, transfer, extra] = step.losses.each();
            let (runs, serialisation) =
                (step.folders.len(), or_empty(self.replayed.then_some(serialisation)));
            csv.row(&[
                &step.ranks,
                &runs,
                &step.time_ns,
                &step.min_ns,
                &step.max_ns,
                &step.speedup,
                &step.efficiency,
                &imbalance,
                &serialisation,
                &transfer,
                &extra,
            ])?;
        }
        self.predictions.iter().try_for_each(|each| {
            csv.row(&[
                &each.ranks,
                &0,
                &each.time_ns,
                &each.low_ns,
                &each.high_ns,
                &each.speedup,
                &each.efficiency,
                &"",
                &"",
                &"",
                &"",
            ])
        })
    }
}
