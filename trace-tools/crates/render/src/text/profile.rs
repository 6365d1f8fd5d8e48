//! The profile for people: how much of the run MPI took, and then the longest rows.

use std::collections::BTreeSet;
use std::io;

use serde_json::Value;
use trace_analysis::profile::{Key, Profile, RankTime, Row, RowKey, cover_computation, is_start_or_end};
use trace_base::order::Order;
use trace_base::units;
use trace_format::sums::totals::SizeClass;
use trace_format::{Bytes, Nanos};

use super::counters::counter_tables;
use super::paths::path_tables;
use super::resources::{nodes_table, usage_table};
use super::{Column, Csv, Render, Screen, Table, lines, or_empty};

/// `64-127 B`, or `4-8 KiB`: the classes are powers of two.
pub fn size_class(class: SizeClass) -> String {
    match class.bounds() {
        (least, most) if least == most => units::bytes(least),
        (least, most) if least.0 < 1024 => format!("{least}-{most} B"),
        (Bytes(least), _) => {
            let power = least.ilog2() / 10;
            let number = least >> (10 * power);
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
            format!("{number}-{} {unit}", 2 * number)
        }
    }
}

fn key_cell(key: Key, row: &RowKey) -> (Column, String) {
    let or_none = |text: Option<String>| text.unwrap_or("none".into());
    match key {
        Key::Function | Key::Site => {
            (Column::left("Function"), or_none(row.function.map(|f| f.name().into())))
        }
        Key::Rank => (Column::right("Rank"), or_none(row.rank.map(|rank| rank.to_string()))),
        Key::Host => (Column::name("Host"), or_none(row.host.clone())),
        Key::Thread => (Column::right("Thread"), or_none(row.thread.map(|thread| thread.to_string()))),
        Key::Comm => (Column::name("Communicator"), row.comm.clone().unwrap_or("none or several".into())),
        Key::Size => (Column::right("Size"), or_none(row.size.map(size_class))),
        Key::Region => (Column::name("Region"), or_none(row.region.clone())),
        Key::DataFile => (Column::name("File"), or_none(row.data_file.clone())),
        Key::Path => (Column::name("Path"), or_none(row.path.as_ref().map(|path| path.join(" > ")))),
        Key::Line | Key::Loop => (Column::name("Place"), or_empty(row.code.as_ref())),
    }
}

/// `MPI takes 18% (rank 2: 31%, rank 0: 6%).`
pub fn verdict(profile: &Profile) -> String {
    let subject = if profile.filtered { "The chosen calls take" } else { "MPI takes" };
    let by_share = |a: &&RankTime, b: &&RankTime| a.share().total_cmp(&b.share());
    let extremes = profile.ranks.iter().rev().max_by(by_share).zip(profile.ranks.iter().min_by(by_share));
    let extremes = extremes.filter(|(most, least)| most.rank != least.rank).map(|(most, least)| {
        let [most, least] =
            [most, least].map(|time| format!("rank {}: {}", time.rank, units::percent(time.share())));
        format!(" ({most}, {least})")
    });
    let share = units::percent(units::share(profile.mpi_time().0, profile.callers_time().0));
    let files = match profile.ranks.iter().map(|rank| rank.plain_files_ns).sum() {
        Nanos(0) => String::new(),
        time => format!(" Plain files take {}.", units::percent(units::share(time.0, profile.run_time().0))),
    };
    format!("{subject} {share}{}.{files}", extremes.unwrap_or_default())
}

/// The cells of a row's keys, but for its path, line or loop.
fn key_cells(profile: &Profile, row: &Row) -> Vec<(Column, String)> {
    let repeats = |key: Key| {
        key == Key::Path || key.is_sampled() || key == Key::Function && profile.keys.contains(&Key::Site)
    };
    profile.keys.iter().filter(|&&key| !repeats(key)).map(|&key| key_cell(key, &row.key)).collect()
}

/// Each column with this row's cell. Cells that say nothing are empty, and so whole columns go.
fn cells(profile: &Profile, row: &Row, whole: Nanos) -> Vec<(Column, String)> {
    let (Row { key, sums, spread, .. }, by_site) = (row, profile.keys.contains(&Key::Site));
    let mut cells = key_cells(profile, row);
    let own = key.rank.and_then(|rank| profile.ranks.binary_search_by_key(&rank, |time| time.rank).ok());
    let of_rank = |time: &RankTime| if key.thread.is_some() { time.run_ns } else { time.callers_ns };
    let whole = own.map_or(whole, |at| of_rank(&profile.ranks[at]));
    let bytes = |size: Bytes| if size.0 > 0 { units::bytes(size) } else { String::new() };
    let spreads = key.rank.is_none() && profile.ranks.len() > 1;
    let spread_time = |time| if spreads { units::time(time) } else { String::new() };
    let partial = spreads && spread.ranks as usize != profile.ranks.len();
    let (site, user) = row.busiest_places();
    let site = site.filter(|site| site.is_known());
    let of_run = (Column::right("Of run"), units::percent(units::share(sums.weight().0, whole.0)));
    if profile.keys.contains(&Key::Region) && cover_computation(&profile.keys) {
        cells.extend([
            (Column::right("Visits"), or_empty(key.region.as_ref().map(|_| units::count(sums.code.visits)))),
            (Column::right("Inclusive"), units::time(sums.code.inclusive_ns)),
            of_run,
            (Column::right("Exclusive"), units::time(sums.code.exclusive_ns)),
            (Column::right("In MPI"), units::time(sums.time_in_run())),
            (Column::right("Calls").minor(), units::count(sums.calls)),
        ]);
    } else {
        cells.extend([
            (Column::right("Calls"), units::count(sums.calls)),
            (Column::right("Time"), units::time(sums.time_in_run())),
            of_run,
        ]);
    }
    cells.extend([
        (Column::right("Min").minor_at(4), spread_time(spread.min.0)),
        (Column::right("Mean").minor_at(5), spread_time(row.mean())),
        (Column::right("Max").minor_at(2), spread_time(spread.max.0)),
        (Column::right("Max at").minor_at(7), if spreads { spread.max.1.to_string() } else { String::new() }),
        (
            Column::right("Ranks").minor_at(6),
            if partial { units::count(spread.ranks.into()) } else { String::new() },
        ),
        (Column::right("Sent").minor_at(1), bytes(sums.bytes_sent)),
        (Column::right("Received").minor_at(8), bytes(sums.bytes_received)),
        (Column::right("Written").minor_at(3), bytes(sums.bytes_written)),
        (Column::right("Read").minor_at(3), bytes(sums.bytes_read)),
        (Column::name(if by_site { "Site" } else { "Busiest site" }), or_empty(site)),
        (Column::name("Most from"), or_empty(user)),
    ]);
    cells
}

/// The table of the longest rows, about `usual` of them.
pub fn rows_table(profile: &Profile, screen: &mut Screen<'_>, usual: usize) {
    let in_run = |row: &&Row| match row.key.function {
        Some(function) => !is_start_or_end(function),
        None => row.sums.startup_ns.0 == 0 || row.sums.weight().0 > 0 || row.sums.used.is_some(),
    };
    let rows: Vec<&Row> = profile.rows.iter().filter(in_run).collect();
    let whole = if profile.keys.contains(&Key::Thread) { profile.run_time() } else { profile.callers_time() };
    let mut shown = screen.top(&rows, usual).to_vec();
    // Ranks and sizes read best in their own order.
    if matches!(profile.keys[..], [Key::Size, ..])
        || shown.len() == rows.len() && matches!(profile.keys[..], [Key::Rank, ..])
    {
        shown.order_by_key(|row| (row.key.rank.filter(|_| profile.keys[0] == Key::Rank), row.key.size));
    }
    if shown.is_empty() {
        return screen.more(rows.len());
    }
    screen.blank();
    screen.table(&Table::of(shown.iter().map(|row| cells(profile, row, whole))));
    screen.more(rows.len() - shown.len());
    usage_table(screen, &shown, |row| key_cells(profile, row));
    nodes_table(screen, &profile.nodes);
    let site = |row: &Row| (Column::name("Site"), or_empty(row.key.site.as_ref()));
    counter_tables(profile, screen, &shown, |row| [key_cells(profile, row), vec![site(row)]].concat());
}

impl Render for Profile {
    fn table(&self, screen: &mut Screen<'_>) {
        screen.heading(format!("{}. {}", self.headline, verdict(self)));
        if self.keys.iter().any(|key| key.is_sampled()) {
            return lines::table(self, screen, |row| key_cells(self, row));
        }
        match self.keys.contains(&Key::Path) {
            true => path_tables(self, screen, |row| key_cells(self, row)),
            false => rows_table(self, screen, 15),
        }
        let mut notes = Vec::new();
        let unfinished = self.ranks.iter().filter(|rank| rank.unfinished_ns.0 > 0);
        if let time @ Nanos(1..) = unfinished.clone().map(|rank| rank.unfinished_ns).sum() {
            let time = units::time(time);
            let ranks = units::ranks(unfinished.map(|rank| rank.rank));
            notes.push(format!(
                "In no row: {time} in calls that have not returned, on {ranks}. `info` names them."
            ));
        }
        if let Nanos(time @ 1..) = self.rows.iter().map(|row| row.sums.startup_ns).sum() {
            let each = units::time(Nanos(time / self.ranks.len() as u64));
            notes.push(format!("Outside the run time, MPI's start-up and shut-down take {each} a rank."));
        }
        if self.ranks.iter().any(|rank| rank.callers_ns > rank.run_ns) {
            notes.push(
                "Several threads of a rank call MPI, so its shares are of the time of them all.".into(),
            );
        }
        if self.rows.is_empty() && self.unfinished.is_empty() {
            notes.push("There are no such calls.".into());
        }
        if self.keys.contains(&Key::DataFile) && self.ranks.iter().all(|rank| rank.plain_files_ns.0 == 0) {
            notes.push("Access that does not go through MPI is recorded only under MPITRACE_IO=on.".into());
        }
        if !notes.is_empty() {
            screen.blank();
        }
        for note in &notes {
            screen.line(note);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let empty = Row {
            key: RowKey::default(),
            sums: Default::default(),
            spread: Default::default(),
            heaviest: None,
        };
        // Each counter gets a column, and a path's functions have `;` between them.
        let plain = |row: &Row| {
            row.fields(&self.keys)
                .into_iter()
                .filter(|(name, value)| !value.is_object() && !matches!(*name, "cpi" | "called_from"))
        };
        let counters = BTreeSet::from_iter(self.rows.iter().flat_map(|row| row.sums.code.counters.0.keys()));
        csv.cells(plain(&empty).map(|(name, _)| name).chain(counters.iter().map(|name| name.as_str())))?;
        self.rows.iter().try_for_each(|row| {
            let counts =
                counters.iter().map(|&name| or_empty(row.sums.code.counters.0.get(name).copied().flatten()));
            let cells = plain(row).map(|(_, value)| match value {
                Value::Array(names) => Vec::from_iter(names.iter().filter_map(Value::as_str)).join(";"),
                value => super::csv::plain(value),
            });
            csv.cells(cells.chain(counts))
        })
    }
}
