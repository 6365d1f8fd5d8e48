//! The waiting for people: how much, where, whose fault, and what the run's length hangs on.

use std::cmp::Reverse;
use std::io;

use rustc_hash::FxHashMap;
use trace_format::{Nanos, WorldRank};

use super::{Column, Csv, Render, Screen, Table, or_empty};
use crate::analysis::waits::{Call, Efficiency, StretchRow, Waits};
use crate::units::{self, RankSet};

/// Rows with less than this share of their table, in thousandths, are shown only on request.
const NOTABLE: u64 = 5;

impl Efficiency {
    /// `Parallel efficiency is 48% (load balance 50%, communication 96%).`
    pub fn sentence(&self) -> String {
        let [parallel, balance, communication] =
            [self.parallel, self.load_balance, self.communication].map(units::percent);
        format!("Parallel efficiency is {parallel} (load balance {balance}, communication {communication}).")
    }
}

/// Rows that differ only in their rank, taken together.
struct Line<K> {
    key: K,
    time: Nanos,
    ranks: Vec<(WorldRank, Nanos)>,
}

impl<K: std::hash::Hash + Eq + Copy> Line<K> {
    /// The rows must be sorted by time.
    fn all(rows: impl Iterator<Item = (K, WorldRank, Nanos)>) -> Vec<Self> {
        let (mut lines, mut places) = (Vec::new(), FxHashMap::default());
        for (key, rank, time) in rows {
            let place = *places.entry(key).or_insert(lines.len());
            if place == lines.len() {
                lines.push(Self { key, time: Nanos(0), ranks: Vec::new() });
            }
            lines[place].time += time;
            lines[place].ranks.push((rank, time));
        }
        lines.sort_by_key(|line| Reverse(line.time));
        lines
    }

    /// The ranks with at least a tenth of what the first has.
    fn ranks(&self) -> String {
        let main = self.ranks.iter().take_while(|(_, time)| *time * 10 >= self.ranks[0].1);
        RankSet::of_ranges(main.map(|(rank, _)| (rank.0, rank.0))).abridged(3)
    }
}

/// A table of the first lines, each with its time, share and ranks before the cells that `rest` gives.
fn table<K: std::hash::Hash + Eq + Copy>(
    screen: &mut Screen<'_>,
    title: &str,
    lines: &[Line<K>],
    columns: Vec<Column>,
    rest: impl Fn(K) -> Vec<Vec<String>>,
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
            [units::time(line.time), units::percent(units::share(line.time.0, total.0)), line.ranks()];
        for cells in rest(line.key) {
            table.row(std::mem::take(&mut lead).into_iter().chain(cells));
        }
    }
    screen.blank();
    screen.heading(title);
    screen.table(&table);
    screen.more(lines.len() - shown.len());
}

fn site(call: &Call) -> String {
    or_empty(Some(&call.location).filter(|location| location.is_known()))
}

fn stretches(screen: &mut Screen<'_>, title: &str, rows: &[StretchRow]) {
    let lines = Line::all(rows.iter().map(|row| (&row.code, row.rank, row.time_ns)));
    let cells = |word: &str, call: &Call| vec![format!("{word:6} {}", call.function), site(call)];
    table(screen, title, &lines, vec![Column::left("Code"), Column::name("Site")], |code| match &code.from {
        Some(from) => vec![cells("after", from), cells("until", &code.to)],
        None => vec![cells("inside", &code.to)],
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
        screen.line(self.efficiency.sentence());

        let lines =
            Line::all(self.patterns.iter().map(|row| ((row.pattern, &row.call), row.rank, row.time_ns)));
        let columns = vec![Column::left("Pattern"), Column::left("Function"), Column::name("Site")];
        table(screen, "Who waits", &lines, columns, |(pattern, call)| {
            vec![vec![pattern.name().into(), call.function.into(), site(call)]]
        });
        stretches(screen, "Whose work causes it", &self.causes);
        if let Some(row) = self.causes.iter().find(|row| row.sampled_function.is_some()) {
            screen.line(format!(
                "Rank {} causes {} {}.{}",
                row.rank,
                units::time(row.time_ns),
                row.code,
                row.culprit()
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
        csv.cells(["pattern", "rank", "function", "caller", "file", "line", "waits", "time_ns"])?;
        self.patterns.iter().try_for_each(|row| {
            let Call { function, location } = &row.call;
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
            ])
        })
    }
}
