//! The answer of `scale`.

use std::io;

use trace_base::units::{self, percent, time};
use trace_model::scale::{Losses, Part, Scaling, Step};

use super::{Column, Csv, Render, Screen, Table, compared, or_empty};
use crate::words;

const BAR_WIDTH: f64 = 30.0;
const PLOT_ROWS: usize = 10;

/// A share that may be a gain.
fn loss(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

/// The efficiency and each loss, side by side.
fn bar(step: &Step) -> String {
    let losses = ["i", "s", "t", "c"].into_iter().zip(step.losses.each().map(|share| share.max(0.0)));
    let parts: Vec<_> = std::iter::once(("#", step.efficiency)).chain(losses).collect();
    // A gain makes the rest add up to more than the whole.
    let unit = BAR_WIDTH / parts.iter().map(|part| part.1).sum::<f64>().max(1.0);
    parts.iter().map(|(mark, share)| mark.repeat((share * unit).round() as usize)).collect()
}

/// `lmp, strong scaling: from 1 to 8 ranks the speed-up is ...`
pub fn heading(scaling: &Scaling) -> String {
    let (first, last) = (&scaling.runs[0], &scaling.runs[scaling.runs.len() - 1]);
    format!(
        "{}, {} scaling: from {} to {} ranks the speed-up is {:.2} and the efficiency {}.",
        scaling.program,
        scaling.scaling,
        first.ranks,
        last.ranks,
        last.speedup,
        percent(last.efficiency)
    )
}

/// Sentences on the formula, and on how many ranks are worth it.
pub fn verdict(scaling: &Scaling) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some((formula, error)) = scaling.formula.as_ref().zip(scaling.formula_error) {
        sentences.push(format!(
            "Time on p ranks: {formula}. Its mean error on a run that is left out is {}.",
            percent(error)
        ));
    }
    sentences.extend(scaling.refusal.map(words::scale::refusal));
    let best = units::plural(scaling.best_ranks.into(), "rank");
    let speed = if scaling.still_falling {
        format!("It still gains at {best}.")
    } else {
        format!("It does best on {best}.")
    };
    let threshold = percent(scaling.threshold);
    sentences.push(match scaling.threshold_ranks {
        Some(ranks) => {
            format!("{speed} Efficiency falls under {threshold} at {}.", units::plural(ranks.into(), "rank"))
        }
        None => format!("{speed} Efficiency stays above {threshold} that far."),
    });
    sentences
}

fn steps(scaling: &Scaling, screen: &mut Screen<'_>) {
    let titles = ["Ranks", "Runs", "Time", "Range", "Speed-up", "Efficiency"];
    let mut table = Table::new(titles.map(Column::right));
    for step in &scaling.runs {
        let range = if step.folders.len() > 1 {
            format!("{} to {}", time(step.min_ns), time(step.max_ns))
        } else {
            String::new()
        };
        let ranks = units::count(step.ranks.into());
        let runs = step.folders.len().to_string();
        table.row([
            ranks,
            runs,
            time(step.time_ns),
            range,
            format!("{:.2}", step.speedup),
            percent(step.efficiency),
        ]);
    }
    for each in &scaling.predictions {
        let ranks = units::count(each.ranks.into());
        let range = format!("{} to {}", time(each.low_ns), time(each.high_ns));
        table.row([
            ranks,
            if each.ranks <= scaling.supported_ranks { "predicted" } else { "guessed" }.into(),
            time(each.time_ns),
            range,
            format!("{:.2}", each.speedup),
            percent(each.efficiency),
        ]);
    }
    screen.table(&table);
    if scaling.predictions.iter().any(|each| each.ranks > scaling.supported_ranks) {
        screen.line(format!(
            "Beyond {} the runs do not settle the time within a factor of two. Add a larger run.",
            units::plural(scaling.supported_ranks.into(), "rank")
        ));
    }
}

/// Speed-up over ranks, both on logarithmic axes, so that perfect scaling is a straight line.
fn plot(scaling: &Scaling, screen: &mut Screen<'_>) {
    let predicted = scaling.predictions.iter().map(|each| (each.ranks, each.speedup, 'o'));
    let points: Vec<_> =
        predicted.chain(scaling.runs.iter().map(|step| (step.ranks, step.speedup, '*'))).collect();
    let counts = || points.iter().map(|point| point.0);
    let fewest = counts().min().unwrap_or(1);
    let most = counts().max().unwrap_or(1);
    let first = f64::from(scaling.runs[0].ranks);
    let (left, right) = (f64::from(fewest).ln(), f64::from(most).ln());
    let heights = || points.iter().map(|point| point.1.max(1e-9).ln()).chain([right - first.ln()]);
    let bottom = heights().fold(0.0, f64::min);
    let top = heights().fold(1e-9, f64::max);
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
    for &(ranks, speedup, sign) in &points {
        mark(f64::from(ranks).ln(), speedup.max(1e-9).ln(), sign);
    }
    screen.line("Speed-up (* measured, o predicted, . perfect)");
    for (index, row) in rows.iter().enumerate() {
        let speedup = (top - (top - bottom) * index as f64 / PLOT_ROWS as f64).exp();
        let label = if index % 5 == 0 { format!("{speedup:.1}") } else { String::new() };
        screen.raw(format!("{label:>8} |{}", String::from_iter(row)).trim_end());
    }
    screen.raw(&format!("{:>8} +{}", "", "-".repeat(width + 1)));
    screen.raw(&format!("{:>8}  {fewest:<half$}{most:>half$}", "ranks", half = width / 2 + 1));
}

fn losses(scaling: &Scaling, screen: &mut Screen<'_>) {
    let row = |step: &Step| {
        let Losses { imbalance, serialisation, transfer, extra_computation } = step.losses;
        vec![
            (Column::right("Ranks"), units::count(step.ranks.into())),
            (Column::right("Imbalance"), loss(imbalance)),
            (
                Column::right("Serialisation"),
                if scaling.replayed { loss(serialisation) } else { String::new() },
            ),
            (Column::right(if scaling.replayed { "Transfer" } else { "Other MPI time" }), loss(transfer)),
            (Column::right("Extra computation"), loss(extra_computation)),
            (Column::left("# efficient, i s t c lost").minor(), bar(step)),
        ]
    };
    screen.line("Lost efficiency, as shares of the run's time:");
    screen.table(&Table::of(scaling.runs[1..].iter().map(row)));
    screen.line(match scaling.replayed {
        true => "Each site below has its calls and the computation before them.",
        false => "Some traces have totals only: serialisation is among the other MPI time, and a site has only its calls.",
    });
}

fn parts<Key>(
    scaling: &Scaling,
    screen: &mut Screen<'_>,
    title: &str,
    parts: &[Part<Key>],
    name: impl Fn(&Key) -> String,
) {
    if parts.is_empty() {
        return;
    }
    let last = scaling.runs.len() - 1;
    let on = |step: usize| Column::right(format!("On {}", units::count(scaling.runs[step].ranks.into())));
    let row = |part: &Part<Key>| {
        let speedup = part.speedup[last].map_or("-".into(), |speedup| format!("{speedup:.2}"));
        let mut row = vec![
            (Column::name(title), name(&part.key)),
            (on(0).minor_at(3), time(part.time_ns[0])),
            (on(last), time(part.time_ns[last])),
            (Column::right("Speed-up").minor_at(2), speedup),
            (Column::right("Efficiency").minor(), part.efficiency[last].map_or("-".into(), percent)),
            (Column::right("Lost"), loss(part.lost)),
        ];
        let kinds = ["Imbal.", "Serial.", "Transf.", "Extra"].map(Column::right);
        row.extend(kinds.into_iter().zip(part.losses.iter().flat_map(|losses| losses.each().map(loss))));
        row
    };
    let shown = screen.top(parts, 6);
    screen.blank();
    screen.table(&Table::of(shown.iter().map(row)));
    screen.more(parts.len() - shown.len());
}

impl Render for words::scale::Scaling {
    fn table(&self, screen: &mut Screen<'_>) {
        let scaling = &self.facts;
        let (first, last) = (&scaling.runs[0], &scaling.runs[scaling.runs.len() - 1]);
        screen.heading(heading(scaling));
        verdict(scaling).iter().for_each(|sentence| screen.line(sentence));
        for section in [steps, plot, losses] {
            screen.blank();
            section(scaling, screen);
        }
        parts(scaling, screen, "Site", &scaling.sites, |site| format!("{} {}", site.function, site.location));
        if scaling.paths.iter().any(|part| part.key.is_more_than_site) {
            let all = || scaling.paths.iter().map(|part| &part.key);
            parts(scaling, screen, "Call path", &scaling.paths, |path| compared::path_name(path, all()));
        }
        parts(scaling, screen, "Region", &scaling.regions, |key| key.region.clone());
        let titles = [first, last].map(|step| format!("On {}", units::count(step.ranks.into())));
        compared::counters(screen, &scaling.counters, titles);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let scaling = &self.facts;
        let losses = ["imbalance", "serialisation", "transfer", "extra_computation"];
        csv.cells(
            ["ranks", "runs", "time_ns", "low_ns", "high_ns", "speedup", "efficiency"]
                .into_iter()
                .chain(losses),
        )?;
        for step in &scaling.runs {
            let [imbalance, serialisation, transfer, extra] = step.losses.each();
            let runs = step.folders.len();
            let serialisation = or_empty(scaling.replayed.then_some(serialisation));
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
        scaling.predictions.iter().try_for_each(|each| {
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
