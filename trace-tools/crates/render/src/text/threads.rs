//! The threads' part of `efficiency`: how their time divides, and the parallel regions in which they idle.

use trace_analysis::efficiency::RunEfficiency;
use trace_base::units::{self, percent};

use super::{Column, Screen, Table};

/// The names of [`ThreadTime::parts`](trace_analysis::threads::ThreadTime::parts).
const PARTS: [&str; 7] = [
    "Useful work",
    "In MPI",
    "Idle during MPI calls",
    "Idle in serial code",
    "Idle within parallel regions",
    "In plain files",
    "Idle during serial file access",
];
/// So many of those are shown for runs without plain files.
const USUAL_PARTS: usize = 5;

/// `4 ranks`, or `4 ranks of 8 threads`.
pub(super) fn size(run: &RunEfficiency) -> String {
    let threads = if run.threads > 1 { format!(" of {} threads", run.threads) } else { String::new() };
    units::plural(run.ranks.into(), "rank") + &threads
}

/// The threads' time in each run and the regions of the last, if there are any teams.
pub(super) fn tables(runs: &[RunEfficiency], screen: &mut Screen<'_>) {
    if runs.iter().any(|run| run.factors.thread_time.is_some()) {
        screen.blank();
        let has_files = |run: &RunEfficiency| run.factors.thread_time.is_some_and(|time| time.in_files > 0.0);
        let parts = if runs.iter().any(has_files) { &PARTS[..] } else { &PARTS[..USUAL_PARTS] };
        screen.table(&Table::of(parts.iter().enumerate().map(|(part, name)| {
            let cell = |run: &RunEfficiency| {
                let share = run.factors.thread_time.map_or("-".into(), |time| percent(time.parts()[part]));
                (Column::right(size(run)), share)
            };
            [(Column::left("The threads' time"), name.to_string())]
                .into_iter()
                .chain(runs.iter().map(cell))
                .collect()
        })));
    }
    let Some(regions) = runs.last().map(|run| &run.parallel_regions).filter(|it| !it.is_empty()) else {
        return;
    };
    let shown = screen.top(regions, 5);
    screen.blank();
    screen.table(&Table::of(shown.iter().map(|region| {
        let (least, most) = (region.busy_ns.values().min(), region.busy_ns.values().max());
        let busy = |time: Option<&_>| time.copied().map_or(String::new(), units::time);
        vec![
            (Column::name("Parallel region"), region.place.path.to_string()),
            (Column::right("Visits").minor_at(1), units::count(region.visits)),
            (Column::right("Threads").minor_at(2), region.threads.to_string()),
            (Column::right("Time"), units::time(region.time_ns)),
            (Column::right("Idle"), percent(region.idle_share())),
            (Column::right("Least busy").minor_at(3), busy(least)),
            (Column::right("Most busy").minor_at(3), busy(most)),
        ]
    })));
    screen.more(regions.len() - shown.len());
}
