//! The call tree: as a table, as folded stacks, and as a flame graph.

use std::collections::BTreeMap;
use std::io::{self, Write};

use trace_analysis::profile::{CUT, Key, Profile, Row, RowKey};
use trace_analysis::samples::KERNEL;
use trace_base::order::Order;
use trace_base::text::safe;
use trace_base::units;
use trace_format::Nanos;

use super::counters::counter_tables;
use super::{Column, Screen, Table, or_empty, shorten};

/// Deeper levels are not indented further, so that names keep their room.
const MAX_INDENT: usize = 16;

fn path(row: &Row) -> &[String] {
    row.key.path.as_deref().unwrap_or_default()
}

/// The longest rows with their callers, each caller before what it calls.
fn tree_order<'a>(profile: &Profile, chosen: &[&'a Row]) -> Vec<&'a Row> {
    let places: BTreeMap<&RowKey, usize> =
        profile.rows.iter().enumerate().map(|(place, row)| (&row.key, place)).collect();
    let order = |row: &&Row| {
        let caller =
            |depth| places.get(&RowKey { path: Some(path(row)[..depth].into()), ..row.key.clone() }).copied();
        (RowKey { path: None, ..row.key.clone() }, Vec::from_iter((1..=path(row).len()).map(caller)))
    };
    let mut rows = chosen.to_vec();
    rows.order_by_cached_key(order);
    rows
}

/// The tree, then the functions with the most time of their own. `keys` gives a row's other keys.
pub(super) fn path_tables(
    profile: &Profile,
    screen: &mut Screen<'_>,
    keys: impl Fn(&Row) -> Vec<(Column, String)>,
) {
    // A caller has at least the time of what it calls and sorts before it, so these are a tree.
    let timed: Vec<&Row> = profile.rows.iter().filter(|row| row.sums.code.inclusive_ns.0 > 0).collect();
    let (shown, whole) = (tree_order(profile, screen.top(&timed, 30)), profile.callers_time());
    let spreads = profile.ranks.len() > 1 && !profile.keys.contains(&Key::Rank);
    let time = |time: Nanos| or_empty((time.0 > 0).then(|| units::time(time)));
    let spread = |text: String| if spreads { text } else { String::new() };
    let room = screen.style.width.map_or(usize::MAX, |width| width.saturating_sub(40).max(30));
    let row = |row: &&Row| {
        let mut cells = keys(row);
        let code = &row.sums.code;
        let indent = path(row).len().saturating_sub(1).min(MAX_INDENT);
        let name = path(row).last().map_or("", String::as_str);
        let is_cut_here = row.key.cut.is_some() && path(row).len() == 1;
        let name = safe(&if is_cut_here { format!("{CUT} {name}") } else { name.into() }).into_owned();
        cells.extend([
            (Column::left("Path"), " ".repeat(indent) + &shorten(&name, room - indent)),
            (Column::right("Inclusive"), time(code.inclusive_ns)),
            (Column::right("Of run"), units::percent(units::share(code.inclusive_ns.0, whole.0))),
            (Column::right("Exclusive"), time(code.exclusive_ns)),
            (
                Column::right("Calls").minor(),
                or_empty((row.sums.calls > 0).then(|| units::count(row.sums.calls))),
            ),
            (Column::right("Max").minor_at(2), spread(time(row.spread.max.0))),
            (Column::right("Max at").minor_at(3), spread(row.spread.max.1.to_string())),
        ]);
        cells
    };
    screen.blank();
    screen.table(&Table::of(shown.iter().map(row)));
    screen.more(timed.len() - shown.len());

    let functions = screen.top(&profile.functions, 10);
    let spread = |text: String| if profile.ranks.len() > 1 { text } else { String::new() };
    screen.blank();
    screen.table(&Table::of(functions.iter().map(|it| {
        vec![
            (Column::name("Function"), it.function.clone()),
            (Column::right("Exclusive"), time(it.exclusive_ns)),
            (Column::right("Of run"), units::percent(units::share(it.exclusive_ns.0, whole.0))),
            (Column::right("Min").minor_at(2), spread(units::time(it.min_ns))),
            (Column::right("Mean").minor_at(3), spread(time(it.mean_ns))),
            (Column::right("Max").minor(), spread(time(it.max_ns))),
            (Column::right("Max at").minor(), spread(it.max_rank.to_string())),
            (Column::right("Imbalance"), spread(units::percent(it.imbalance))),
        ]
    })));
    screen.more(profile.functions.len() - functions.len());

    let most = |row: &&Row| row.sums.code.counters.0.values().flatten().max().copied().unwrap_or(0);
    let mut counted: Vec<&Row> = profile.rows.iter().filter(|row| most(row) > 0).collect();
    counted.order_by_key(|row| std::cmp::Reverse(most(row)));
    let shown = screen.top(&counted, 10);
    counter_tables(profile, screen, shown, |row| {
        [keys(row), vec![(Column::name("Path"), path(row).join(" > "))]].concat()
    });
    screen.more(counted.len() - shown.len());
    screen.blank();
    for hint in &path_hints(profile) {
        screen.line(hint);
    }
}

fn path_hints(profile: &Profile) -> Vec<String> {
    let sampled: Nanos = profile
        .rows
        .iter()
        .filter(|row| row.sums.code.samples > 0)
        .map(|row| row.sums.code.exclusive_ns)
        .sum();
    let share = units::time(sampled);
    let in_files: Nanos = profile.ranks.iter().map(|rank| rank.plain_files_ns).sum();
    let outside = units::time(profile.callers_time() - profile.mpi_time() - in_files);
    let files = if in_files > Nanos(0) { " and plain files" } else { "" };
    let computation = match sampled.0 {
        _ if profile.filtered => None,
        0 => {
            Some("The tree has MPI calls only. Run with MPITRACE_SAMPLE=1000 to add the computation.".into())
        }
        _ => Some(format!("The samples stand for {share} on a processor, of {outside} outside MPI{files}.")),
    };
    let stacks = (!profile.has_stacks)
        .then(|| "MPI calls have one frame each. Run without MPITRACE_STACK for their callers.".into());
    let cut = profile.rows.iter().any(|row| row.key.cut.is_some());
    let cut = cut.then(|| format!("{CUT} marks paths that lack their outer frames. `info` says why."));
    let kernel = profile.functions.iter().any(|it| it.function == KERNEL && it.exclusive_ns * 20 > sampled).then(|| {
        format!("{KERNEL} is system calls and page faults outside MPI. This system does not show whose they are.")
    });
    computation.into_iter().chain(kernel).chain(stacks.or(cut)).collect()
}

/// A line for each path: its functions with `;` between them, and its exclusive nanoseconds.
pub fn folded(profile: &Profile) -> Vec<String> {
    let line = |(path, time): (Vec<&str>, Nanos)| {
        format!("{} {time}", Vec::from_iter(path.iter().map(|name| safe(name).replace(';', ":"))).join(";"))
    };
    profile.stacks().into_iter().map(line).collect()
}

/// Writes a flame graph as SVG.
pub fn flame_graph(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut options = inferno::flamegraph::Options::default();
    (options.title, options.count_name) = (safe(&profile.headline.to_string()).into(), "ns".into());
    options.deterministic = true;
    inferno::flamegraph::from_lines(&mut options, folded(profile).iter().map(String::as_str), out)
        .map_err(io::Error::other)
}
