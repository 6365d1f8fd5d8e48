//! The answer of `diff`.

use std::io;

use trace_base::units::{self, count, time};
use trace_format::{Bytes, Nanos};
use trace_model::diff::{Change, Diff, Flow, Row, Runs, SiteKey};

use super::{Column, Csv, Render, Screen, Table, compared};

fn signed(change: i64, unit: impl Fn(u64) -> String) -> String {
    format!("{}{}", ["-", "", "+"][(change.signum() + 1) as usize], unit(change.unsigned_abs()))
}

fn counts(old: u64, new: u64) -> String {
    if old == new { count(old) } else { format!("{} to {}", count(old), count(new)) }
}

fn times(change: &Change) -> [String; 3] {
    [time(change.old_ns), time(change.new_ns), signed(change.change_ns, |nanos| time(Nanos(nanos)))]
}

fn site_name(SiteKey { site, old_site, .. }: &SiteKey) -> String {
    let moved =
        old_site.as_ref().map(|old| old.location.position()).filter(|old| *old != site.location.position());
    format!(
        "{} {}{}",
        site.function,
        site.location,
        moved.flatten().map(|old| format!(" (was {old})")).unwrap_or_default()
    )
}

/// A site, with its old line if that has moved, and its user if it is a wrapper.
pub fn site_with_user(key: &SiteKey) -> String {
    match key.heaviest.as_ref().and_then(|call| call.path.called_from.as_ref()) {
        Some(user) => format!("{}, most from {user}", site_name(key)),
        None => site_name(key),
    }
}

fn rows<Key>(screen: &mut Screen<'_>, title: &str, rows: &[Row<Key>], name: impl Fn(&Key) -> String) {
    let counted = rows.iter().any(|row| row.old_calls + row.new_calls > 0);
    let columns = [Column::name(title), Column::right("Old"), Column::right("New"), Column::right("Change")];
    let mut table = Table::new(columns.into_iter().chain(counted.then(|| Column::right("Calls").minor())));
    let shown = screen.top(rows, 5);
    for row in shown {
        table.row(
            [name(&row.key)]
                .into_iter()
                .chain(times(&row.time))
                .chain(counted.then(|| counts(row.old_calls, row.new_calls))),
        );
    }
    if !rows.is_empty() {
        screen.blank();
        screen.table(&table);
        screen.more(rows.len() - shown.len());
    }
}

fn flow<Key>(name: String, flow: &Flow<Key>) -> [String; 5] {
    let bytes = |size| units::bytes(Bytes(size));
    [
        name,
        bytes(flow.old_bytes),
        bytes(flow.new_bytes),
        signed(flow.change_bytes, bytes),
        counts(flow.old_messages, flow.new_messages),
    ]
}

/// A sentence on the old or the new runs.
pub fn side(name: &str, runs: &Runs) -> String {
    let repeats = match runs.runs.len() {
        1 => String::new(),
        repeats => {
            format!(", the median of {repeats} runs from {} to {}", time(runs.min_ns), time(runs.max_ns))
        }
    };
    format!(
        "{name}: {}, {}, {}{repeats}.",
        runs.program,
        units::plural(runs.ranks.into(), "rank"),
        time(runs.wall_ns)
    )
}

/// `The wall time changed by +12% (+340 ms).`
pub fn heading(diff: &Diff) -> String {
    let noise =
        if diff.within_noise == Some(true) { ", which is within the spread of the repeats" } else { "" };
    let change = signed(diff.change_ns, |nanos| time(Nanos(nanos)));
    format!("The wall time changed by {} ({change}){noise}.", units::signed_percent(diff.change))
}

/// What became of `--fail-above`, if it was given.
pub fn gate(diff: &Diff) -> Option<String> {
    diff.fail_above.map(units::percent).map(|limit| match diff.failed {
        _ if !diff.new.complete => "FAILED: a new run is incomplete.".into(),
        true => format!("FAILED: the limit is +{limit}."),
        false => format!("Passed: the limit is +{limit}."),
    })
}

impl Render for Diff {
    fn table(&self, screen: &mut Screen<'_>) {
        screen.heading(heading(self));
        if let Some(sentence) = gate(self) {
            screen.painted(if self.failed { "31" } else { "32" }, sentence);
        }
        screen.line(side("Old", &self.old));
        screen.line(side("New", &self.new));
        let [old, new, change] = times(&self.computation);
        screen.line(format!(
            "Times below are a rank's mean. Outside MPI it went from {old} to {new} ({change})."
        ));
        rows(screen, "Function", &self.functions, |key| key.function.into());
        rows(screen, "Site", &self.sites, site_with_user);
        if self.paths.iter().any(|row| row.key.is_more_than_site) {
            let all = || self.paths.iter().map(|row| &row.key);
            rows(screen, "Call path", &self.paths, |path| compared::path_name(path, all()));
        }
        rows(screen, "Region", &self.regions, |key| key.region.clone());
        rows(screen, "Wait pattern", self.patterns.as_deref().unwrap_or_default(), |key| key.pattern.into());
        compared::counters(screen, &self.counters, ["Old", "New"].map(String::from));
        screen.blank();
        if self.patterns.is_none() {
            screen.line("Wait patterns are not compared, since a trace has totals only.");
        }
        if self.matrix.is_empty()
            && self
                .traffic
                .iter()
                .all(|kind| (kind.old_bytes, kind.old_messages) == (kind.new_bytes, kind.new_messages))
        {
            return screen.line("The traffic is the same.");
        }
        let mut table = Table::new(
            [Column::left("Traffic")]
                .into_iter()
                .chain(["Old", "New", "Change", "Messages"].map(Column::right)),
        );
        let shown = screen.top(&self.matrix, 5);
        for kind in &self.traffic {
            table.row(flow(format!("all {}", kind.key.traffic), kind));
        }
        for cell in shown {
            table.row(flow(format!("rank {} to {}", cell.key.from, cell.key.to), cell));
        }
        screen.table(&table);
        screen.more(self.matrix.len() - shown.len());
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["kind", "name", "unit", "old", "new", "change"])?;
        let wall = Change { old_ns: self.old.wall_ns, new_ns: self.new.wall_ns, change_ns: self.change_ns };
        let times =
            [("run", "wall".to_owned(), &wall), ("run", "computation".into(), &self.computation)].into_iter();
        let times = (times
            .chain(self.functions.iter().map(|row| ("function", row.key.function.into(), &row.time))))
        .chain(self.sites.iter().map(|row| ("site", site_name(&row.key), &row.time)))
        .chain(self.paths.iter().map(|row| ("path", row.key.path.join(";"), &row.time)))
        .chain(self.regions.iter().map(|row| ("region", row.key.region.clone(), &row.time)))
        .chain(self.patterns.iter().flatten().map(|row| ("pattern", row.key.pattern.into(), &row.time)));
        for (kind, name, time) in times {
            csv.row(&[&kind, &name, &"ns", &time.old_ns, &time.new_ns, &time.change_ns])?;
        }
        for row in &self.counters {
            let (old, new) = (row.counts[0], row.counts[1]);
            csv.row(&[&"counter", &row.counter, &"count", &old, &new, &(i128::from(new) - i128::from(old))])?;
        }
        for kind in &self.traffic {
            csv.row(&[
                &"traffic",
                &kind.key.traffic,
                &"bytes",
                &kind.old_bytes,
                &kind.new_bytes,
                &kind.change_bytes,
            ])?;
        }
        self.matrix.iter().try_for_each(|cell| {
            let name = format!("{} to {}", cell.key.from, cell.key.to);
            csv.row(&[&"cell", &name, &"bytes", &cell.old_bytes, &cell.new_bytes, &cell.change_bytes])
        })
    }
}
