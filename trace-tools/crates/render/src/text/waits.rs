//! The waiting for people: how much, where, whose fault, and what the run's length hangs on.

use std::cmp::Reverse;
use std::io;

use trace_analysis::waits::{Efficiency, Line, StretchRow, Waits, pattern_lines, stretch_lines};
use trace_base::units::{self, RankSet};
use trace_format::Nanos;
use trace_load::symbols::{Call, CallPath};

use super::{Column, Csv, Render, Screen, Table, or_empty};
use crate::words::code::{culprit, stretch};

/// Rows with less than this share of their table, in thousandths, are shown only on request.
const NOTABLE: u64 = 5;

/// `Parallel efficiency is 48% (load balance 50%, communication 96%).`
pub fn efficiency_sentence(efficiency: &Efficiency) -> String {
    let [parallel, balance, communication] =
        [efficiency.parallel, efficiency.load_balance, efficiency.communication].map(units::percent);
    format!("Parallel efficiency is {parallel} (load balance {balance}, communication {communication}).")
}

/// The ranks with at least a tenth of what the first has.
fn main_ranks<Row>(line: &Line<'_, Row>) -> String {
    let main = line.ranks.iter().take_while(|(_, time)| *time * 10 >= line.ranks[0].1);
    RankSet::of_ranges(main.map(|(rank, _)| (rank.0, rank.0))).abridged(3)
}

/// A table of the first lines, each with its time, share and ranks before the cells that `rest` gives.
fn table<Row>(
    screen: &mut Screen<'_>,
    title: &str,
    lines: &[Line<'_, Row>],
    columns: Vec<Column>,
    rest: impl Fn(&Row) -> Vec<Vec<String>>,
) {
    let total: Nanos = lines.iter().map(|line| line.time).sum();
    let notable = lines.iter().take_while(|line| line.time * 1000 >= total * NOTABLE).count().max(1);
    let shown =
        screen.top(if screen.style.top.is_some() { lines } else { &lines[..notable.min(lines.len())] }, 5);
    if shown.is_empty() {
        return;
    }
    let mut table = Table::new(
        [Column::right("Time"), Column::right("Share"), Column::left("Ranks")].into_iter().chain(columns),
    );
    for line in shown {
        let mut lead =
            [units::time(line.time), units::percent(units::share(line.time.0, total.0)), main_ranks(line)];
        for cells in rest(line.row) {
            table.row(std::mem::take(&mut lead).into_iter().chain(cells));
        }
    }
    screen.blank();
    screen.heading(title);
    screen.table(&table);
    screen.more(lines.len() - shown.len());
}

/// The rows for a call: its site after `cells`, and beneath that the user's line if the site is a wrapper.
fn call_rows(mut cells: Vec<String>, call: &Call) -> Vec<Vec<String>> {
    let CallPath { site, called_from: user, .. } = &*call.path;
    let blanks = vec![String::new(); cells.len()];
    cells.push(or_empty(site.is_known().then_some(site)));
    let user = user.as_ref().map(|user| [blanks, vec![format!("from {user}")]].concat());
    [cells].into_iter().chain(user).collect()
}

fn stretches(screen: &mut Screen<'_>, title: &str, rows: &[StretchRow]) {
    let rows_of = |word: &str, call: &Call| call_rows(vec![format!("{word:6} {}", call.function)], call);
    let columns = vec![Column::left("Code"), Column::name("Site")];
    table(screen, title, &stretch_lines(rows), columns, |StretchRow { code, .. }| match &code.from {
        Some(from) => [rows_of("after", from), rows_of("until", &code.to)].concat(),
        None => rows_of("inside", &code.to),
    });
}

impl Render for Waits {
    fn table(&self, screen: &mut Screen<'_>) {
        let waited: Nanos = self.waiting_ns.iter().copied().sum();
        let (ranks, wall) = (units::plural(self.ranks.into(), "rank"), units::time(self.wall_ns));
        let verdict = match (0..).zip(&self.caused_ns).max_by_key(|&(rank, time)| (time, Reverse(rank))) {
            Some((rank, caused)) if waited > Nanos(0) => format!(
                "They wait for {} in all, {} of their time. Rank {rank} causes {} of that.",
                units::time(waited),
                units::percent(units::share(waited.0, (self.wall_ns * self.ranks.into()).0)),
                units::percent(units::share(caused.0, waited.0)),
            ),
            _ => "No rank is seen to wait for another.".into(),
        };
        screen.line(format!("{}, {ranks}, {wall}. {verdict}", self.program));
        screen.line(efficiency_sentence(&self.efficiency));
        let most_in_files = (0..).zip(&self.plain_files_ns).max_by_key(|&(rank, time)| (time, Reverse(rank)));
        if let Some((rank, &most @ Nanos(1..))) = most_in_files {
            let [all, most] = [self.plain_files_ns.iter().copied().sum(), most].map(units::time);
            screen.line(format!(
                "Plain files take {all}, {most} of it on rank {rank}. That is not computation."
            ));
        }

        let columns = vec![Column::left("Pattern"), Column::left("Function"), Column::name("Site")];
        table(screen, "Who waits", &pattern_lines(&self.patterns), columns, |row| {
            call_rows(vec![row.pattern.name().into(), row.call.function.into()], &row.call)
        });
        stretches(screen, "Whose work causes it", &self.causes);
        if let Some(row) = self.causes.iter().find(|row| row.sampled_function.is_some()) {
            screen.line(format!(
                "Rank {} causes {} {}.{}",
                row.rank,
                units::time(row.time_ns),
                stretch(&row.code),
                culprit(row.sampled_function.as_deref())
            ));
        }
        stretches(screen, "The critical path", &self.critical_path);

        let stuck = (self.unfinished_ns > Nanos(0)).then(|| {
            let time = units::time(self.unfinished_ns);
            format!("Another {time} went into calls that never returned. `trace-tools check` says why.")
        });
        let clocks = self.clocks.as_ref().filter(|clocks| !clocks.hosts.is_empty()).and_then(|clocks| {
            let within = units::time(clocks.uncertainty_ns?);
            Some(format!("The clocks of the {} hosts agree to within {within}.", clocks.hosts.len()))
        });
        for remark in stuck.into_iter().chain(clocks) {
            screen.blank();
            screen.line(remark);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["pattern", "rank", "function", "caller", "file", "line", "waits", "time_ns", "path"])?;
        self.patterns.iter().try_for_each(|row| {
            let (function, location) = (&row.call.function, &row.call.path.site);
            let (file, line) = (or_empty(location.file.as_ref()), or_empty(location.line));
            csv.row(&[
                &row.pattern.name(),
                &row.rank,
                function,
                &location.caller,
                &file,
                &line,
                &row.waits,
                &row.time_ns,
                &Vec::from_iter(row.call.path.functions(function)).join(";"),
            ])
        })
    }
}
