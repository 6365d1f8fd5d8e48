//! The iterations for people: a chart, what stands out, the slowest, and the nest of loops.

use std::io;

use trace_analysis::iterations::{Doubt, Figures, Iteration, Iterations, Level, Split};
use trace_base::order::Order;
use trace_base::units;
use trace_format::{Bytes, Nanos};
use trace_load::symbols::Location;

use super::counters::{absent_line, count_cells};
use super::{Column, Csv, Render, Screen, Table, or_empty, width};

const HEIGHT: u64 = 10;

/// `250 iterations of 1.20 ms (median), 93.1% of the run.`
pub fn verdict(answer: &Iterations) -> String {
    if answer.iterations.is_empty() {
        return if answer.nest.is_empty() { "No loop was found." } else { "No time steps were found." }
            .into();
    }
    let count = units::plural(answer.iterations.len() as u64, "iteration");
    let median = units::time(answer.median_ns);
    let share = units::percent(units::share(answer.total.time_ns.0, answer.headline.wall_ns.0).min(1.0));
    format!("{count} of {median} (median) make up {share} of the run.")
}

/// A sentence for each reason why these may not be the time steps.
pub fn doubts(answer: &Iterations) -> Vec<String> {
    let level = answer.level.unwrap_or_default();
    let reason = |doubt: &Doubt| {
        match doubt {
        Doubt::PathsAlone => "the loop is known only by the order of its calls, and not from a binary.".into(),
        Doubt::PausesAlone => {
            "the loop shows only as pauses between the bursts of the loop within it.".into()
        }
        Doubt::UnseenRounds => {
            "the loop can go round with no MPI call that shows it, so an iteration may hold several steps.".into()
        }
        Doubt::UnseenOuterLoop => {
            "the loop around this one can go round with no MPI call that shows it, so these may be parts of steps.".into()
        }
        Doubt::PeriodicOrOuter => format!(
            "the calls that only some iterations make are taken for periodic work. If each step makes them, give --level {}.",
            level.saturating_sub(1)
        ),
        Doubt::OuterOrPeriodic => format!(
            "the inner loop is taken for a solver. If its rounds are the steps, give --level {}.",
            level + 1
        ),
        Doubt::SmallShare => "the loop makes most of the MPI calls, but holds less than half of the run.".to_owned(),
    }
    };
    answer.doubts.iter().map(|doubt| format!("Weak evidence: {}", reason(doubt))).collect()
}

/// A sentence for each thing that stands out.
pub fn remarks(answer: &Iterations) -> Vec<String> {
    let time = |time| units::time(Nanos(time));
    let mut remarks = Vec::new();
    for steps in &answer.patterns.periodic {
        let (first, period, ratio) = (steps.first, steps.period, steps.ratio);
        let list = format!("{first}, {}, {}, ...", first + period, first + 2 * period);
        remarks.push(format!(
            "One iteration in {period} ({list}) takes {}, {ratio:.1} times the others.",
            time(steps.median_ns)
        ));
    }
    if let Some(trend) = &answer.patterns.trend {
        let way = if trend.to_ns > trend.from_ns { "slower" } else { "faster" };
        remarks.push(format!(
            "They get steadily {way}: from {} to {}.",
            time(trend.from_ns),
            time(trend.to_ns)
        ));
    }
    let (named, others) = answer.patterns.outliers.split_at(answer.patterns.outliers.len().min(3));
    for outlier in named {
        let Iteration { index, max_computation_ns, busiest_rank, .. } = answer.iterations[outlier.index];
        let took = time(outlier.time_ns);
        let usual = time(outlier.expected_ns);
        let most = units::time(max_computation_ns);
        remarks.push(format!("Iteration {index} takes {took} instead of {usual}. Rank {busiest_rank} computes longest in it: {most}."));
    }
    if !others.is_empty() {
        remarks.push(format!(
            "{}: `iterations --format json` lists them.",
            units::plural(others.len() as u64, "more outlier")
        ));
    }
    if remarks.is_empty() {
        remarks.push("No outlier, trend or periodic step stands out.".into());
    }
    remarks
}

/// A bar for each iteration, or for the slowest of each few where they do not fit.
fn chart(answer: &Iterations, screen: &mut Screen<'_>) {
    let top = answer.iterations.iter().map(|it| it.figures.time_ns).max().unwrap_or_default().max(Nanos(1));
    let label = units::time(top);
    let (margin, count) = (width(&label), answer.iterations.len());
    let each = count.div_ceil(screen.width().saturating_sub(margin + 2).max(10));
    let bars: Vec<&Figures> = answer
        .iterations
        .chunks(each)
        .filter_map(|few| few.iter().map(|it| &it.figures).max_by_key(|it| it.time_ns))
        .collect();
    let height = |time: Nanos| (time.0 as f64 / top.0 as f64 * HEIGHT as f64).round() as u64;
    for level in (1..=HEIGHT).rev() {
        let cell = |bar: &&Figures| match level {
            _ if level <= height(bar.computation_ns) => '#',
            _ if level <= height(bar.time_ns) => '+',
            1 => '.',
            _ => ' ',
        };
        let label = if level == HEIGHT { &label } else { "" };
        screen.raw(format!("{label:>margin$} |{}", String::from_iter(bars.iter().map(cell))).trim_end());
    }
    screen.raw(&format!("{:>margin$} +{}", 0, "-".repeat(bars.len())));
    let ticks = (0..bars.len()).step_by(10).map(|bar| format!("{:<10}", bar * each));
    let ticks: String = ticks.take((screen.width().saturating_sub(margin + 2) / 10).max(1)).collect();
    screen.raw(format!("{:margin$}  {ticks}", "").trim_end());
    let grouped = if each > 1 { format!(" Each bar is the slowest of {each}.") } else { String::new() };
    let files = if answer.total.plain_files_ns > Nanos(0) { " and plain files" } else { "" };
    screen.line(format!("# computation, + MPI{files}, as means over the ranks.{grouped}"));
}

fn slowest_table(answer: &Iterations, screen: &mut Screen<'_>) {
    let mut slowest: Vec<&Iteration> = answer.iterations.iter().collect();
    slowest.order_by_key(|it| std::cmp::Reverse(it.figures.time_ns));
    let mut shown = screen.top(&slowest, 5).to_vec();
    if shown.len() == slowest.len() {
        shown.order_by_key(|it| it.index);
    }
    let spread = |text: String| if answer.headline.ranks > 1 { text } else { String::new() };
    let row = |it: &&Iteration| {
        let mut cells = vec![(Column::right("Iteration"), it.index.to_string())];
        cells.extend(figure_cells(&it.figures, &answer.total));
        cells.extend([
            (Column::right("Least comp.").minor_at(3), spread(units::time(it.min_computation_ns))),
            (Column::right("Most comp.").minor_at(2), spread(units::time(it.max_computation_ns))),
            (Column::right("At rank").minor_at(2), spread(it.busiest_rank.to_string())),
            (Column::name("Longest part"), or_empty(it.parts.first().map(|part| &part.name))),
        ]);
        cells
    };
    screen.table(&Table::of(shown.iter().map(row)));
    screen.more(slowest.len() - shown.len());
}

fn nest_table(answer: &Iterations, screen: &mut Screen<'_>) {
    let row = |level: &Level| {
        let head = &level.head;
        let function = Location { line: None, ..Location::clone(head) };
        vec![
            (Column::right("Level"), level.level.to_string()),
            (Column::name("Loop in"), function.to_string()),
            (Column::name("At"), or_empty(head.position())),
            (Column::right("Rounds"), units::count(level.rounds)),
            (Column::right("Of run"), units::percent(level.share)),
            (Column::left(""), or_empty((answer.level == Some(level.level)).then_some("the iterations"))),
        ]
    };
    screen.table(&Table::of(answer.nest.iter().map(row)));
}

/// The loops that are not part of the nest, with the option that takes each.
fn other_loop_lines(answer: &Iterations, screen: &mut Screen<'_>) {
    let other_levels = answer.nest.len() - usize::from(answer.level.is_some());
    for other in answer.other_loops.iter().skip(other_levels) {
        let rounds = units::plural(other.rounds as u64, "round");
        let path = &other.call.path;
        let place = path.called_from.as_ref().unwrap_or(&path.site);
        let site = place.position().or(place.address.clone());
        let site = site.map_or(String::new(), |site| format!(": --site {site}"));
        screen.line(format!("Another loop has {rounds} of {}{site}", other.call.function));
    }
}

fn parts_table(answer: &Iterations, screen: &mut Screen<'_>, split: Split) {
    let title = if split == Split::Function { "Function" } else { "Region" };
    let shown = screen.top(&answer.parts, 10);
    let row = |part: &trace_analysis::iterations::Part| {
        let own = |it: &Iteration| {
            it.parts.iter().find(|own| own.name == part.name).map_or(0, |own| own.figures.time_ns.0)
        };
        let mut cells = vec![(Column::name(title), part.name.clone())];
        cells.extend(figure_cells(&part.figures, &answer.total));
        cells.push((
            Column::left("Over the iterations").minor(),
            sparkline(&Vec::from_iter(answer.iterations.iter().map(own))),
        ));
        cells
    };
    screen.table(&Table::of(shown.iter().map(row)));
    screen.more(answer.parts.len() - shown.len());
}

/// The largest of each few values, from nothing (`_`) to the largest of all (`#`).
fn sparkline(values: &[u64]) -> String {
    let top = values.iter().copied().max().unwrap_or(0);
    let level =
        |few: &[u64]| (units::share(few.iter().copied().max().unwrap_or(0), top) * 4.0).round() as usize;
    values.chunks(values.len().div_ceil(30).max(1)).map(|few| ['_', '.', ':', '+', '#'][level(few)]).collect()
}

fn figure_cells(figures: &Figures, total: &Figures) -> Vec<(Column, String)> {
    let mut cells = vec![
        (Column::right("Time"), units::time(figures.time_ns)),
        (Column::right("Computation"), units::time(figures.computation_ns)),
        (Column::right("MPI"), units::time(figures.mpi_ns)),
        (Column::right("Waiting"), units::time(figures.waiting_ns)),
        (
            Column::right("Files"),
            or_empty((total.plain_files_ns > Nanos(0)).then(|| units::time(figures.plain_files_ns))),
        ),
        (Column::right("Calls").minor_at(5), units::count(figures.calls)),
        (
            Column::right("Sent").minor_at(4),
            or_empty((figures.bytes_sent > Bytes(0)).then(|| units::bytes(figures.bytes_sent))),
        ),
    ];
    cells
        .extend(count_cells(&figures.counters, &total.counters).map(|(column, cell)| (column.minor(), cell)));
    cells
}

impl Render for Iterations {
    fn table(&self, screen: &mut Screen<'_>) {
        screen.heading(format!("{}. {}", self.headline, verdict(self)));
        if self.iterations.is_empty() && self.nest.is_empty() {
            return screen
                .line("No rank makes an MPI call in a loop that repeats. --region names the steps.");
        }
        if self.iterations.is_empty() {
            screen.line("No loop with three or more like rounds holds most of the run. --level, --site or --region takes one.");
            screen.blank();
            nest_table(self, screen);
            return other_loop_lines(self, screen);
        }
        for remark in doubts(self).iter().chain(&remarks(self)) {
            screen.line(remark);
        }
        screen.blank();
        chart(self, screen);
        screen.blank();
        slowest_table(self, screen);
        if let Some(split) = self.by {
            screen.blank();
            parts_table(self, screen, split);
        }
        absent_line(screen, &self.total.counters);
        screen.blank();
        if !self.nest.is_empty() {
            nest_table(self, screen);
        }
        if let Some(found) = &self.found {
            screen.line(format!("Each iteration calls {}.", found.call));
        }
        other_loop_lines(self, screen);
        if !self.ranks_out_of_step.is_empty() {
            let ranks = units::ranks(self.ranks_out_of_step.iter().copied());
            screen
                .line(format!("The calls of {ranks} follow another loop, and are cut at the others' times."));
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let part = self.by.map(|split| if split == Split::Function { "function" } else { "region" });
        let figures = [
            "time_ns",
            "computation_ns",
            "mpi_ns",
            "waiting_ns",
            "calls",
            "bytes_sent",
            "bytes_received",
            "plain_files_ns",
        ];
        let spread = ["min_ns", "max_ns", "min_computation_ns", "max_computation_ns", "busiest_rank"];
        let counters = || self.total.counters.0.keys().map(String::as_str);
        let titles = ["index", "start_ns"].into_iter().chain(part).chain(figures).chain(counters());
        csv.cells(titles.chain(spread.into_iter().filter(|_| part.is_none())))?;
        for it in &self.iterations {
            let mut row = |name: Option<&String>, of: &Figures, spread: &[u64]| {
                let figures = [
                    of.time_ns.0,
                    of.computation_ns.0,
                    of.mpi_ns.0,
                    of.waiting_ns.0,
                    of.calls,
                    of.bytes_sent.0,
                    of.bytes_received.0,
                    of.plain_files_ns.0,
                ];
                let counts = counters().map(|name| or_empty(of.counters.0.get(name).copied().flatten()));
                let keys = [it.index.to_string(), it.start_ns.to_string()].into_iter().chain(name.cloned());
                csv.cells(
                    keys.chain(figures.map(|it| it.to_string()))
                        .chain(counts)
                        .chain(spread.iter().map(u64::to_string)),
                )
            };
            if part.is_none() {
                let spread = [
                    it.min_ns.0,
                    it.max_ns.0,
                    it.min_computation_ns.0,
                    it.max_computation_ns.0,
                    it.busiest_rank.0.into(),
                ];
                row(None, &it.figures, &spread)?;
            }
            it.parts.iter().try_for_each(|part| row(Some(&part.name), &part.figures, &[]))?;
        }
        Ok(())
    }
}
