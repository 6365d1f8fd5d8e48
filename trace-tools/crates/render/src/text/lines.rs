//! The sampled computation by line or by loop.

use trace_analysis::profile::{Key, Profile, Row};
use trace_base::units;

use super::{Column, Screen, Table};

/// The table of the longest rows. `keys` gives a row's other keys.
pub(super) fn table(
    profile: &Profile,
    screen: &mut Screen<'_>,
    keys: impl Fn(&Row) -> Vec<(Column, String)>,
) {
    screen.blank();
    if profile.rows.is_empty() {
        return screen.line("There are no samples. Run with MPITRACE_SAMPLE=1000 to take some.");
    }
    let sampled: u64 = profile.rows.iter().map(|row| row.sums.code.exclusive_ns.0).sum();
    let spreads = profile.ranks.len() > 1 && !profile.keys.contains(&Key::Rank);
    let spread = |text: String| if spreads { text } else { String::new() };
    let title = if profile.keys.contains(&Key::Loop) { "Loop" } else { "Line" };
    let shown = screen.top(&profile.rows, 15);
    screen.table(&Table::of(shown.iter().map(|row| {
        let place =
            row.key.code.as_ref().map_or("outside any known loop".into(), |place| match &place.address {
                Some(address) if place.has_name() => format!("{place} {address}"),
                _ => place.to_string(),
            });
        let time = row.sums.code.exclusive_ns;
        let mut cells = keys(row);
        cells.extend([
            (Column::name(title), place),
            (Column::right("Time"), units::time(time)),
            (Column::right("Of computation"), units::percent(units::share(time.0, sampled))),
            (Column::right("Samples").minor_at(1), units::count(row.sums.code.samples)),
            (Column::right("Max").minor_at(2), spread(units::time(row.spread.max.0))),
            (Column::right("Max at").minor_at(3), spread(row.spread.max.1.to_string())),
        ]);
        cells
    })));
    screen.more(profile.rows.len() - shown.len());
}
