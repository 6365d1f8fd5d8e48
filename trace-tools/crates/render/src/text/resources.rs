//! Memory, storage and the nodes' own figures, for people.

use trace_analysis::profile::Row;
use trace_analysis::resources::{Node, NodePart};
use trace_base::units;

use super::{Column, Screen, Table, or_empty};

/// `812 J`, `3.40 kJ` or `1.20 MJ`.
pub(super) fn energy(joules: f64) -> String {
    match joules {
        ..1e3 => format!("{joules:.0} J"),
        ..1e6 => format!("{:.2} kJ", joules / 1e3),
        _ => format!("{:.2} MJ", joules / 1e6),
    }
}

/// A table of what the processes of `rows` have used, each of which opens with its `keys`.
pub(super) fn usage_table(
    screen: &mut Screen<'_>,
    rows: &[&Row],
    keys: impl Fn(&Row) -> Vec<(Column, String)>,
) {
    let cells = |row: &&Row| {
        let used = row.sums.used.as_deref()?;
        let figures = [
            (Column::right("Peak memory"), units::bytes(used.peak_memory)),
            (Column::right("Page faults"), units::count(used.page_faults)),
            (Column::right("Major"), units::count(used.major_page_faults)),
            (Column::right("From storage"), or_empty(used.read.map(units::bytes))),
            (Column::right("To storage"), or_empty(used.written.map(units::bytes))),
        ];
        Some(keys(row).into_iter().chain(figures).collect())
    };
    let rows: Vec<Vec<_>> = rows.iter().filter_map(cells).collect();
    if !rows.is_empty() {
        screen.blank();
        screen.table(&Table::of(rows));
    }
}

/// A table of the parts of the first nodes. Interfaces without traffic are left out.
pub(super) fn nodes_table(screen: &mut Screen<'_>, nodes: &[Node]) {
    if nodes.is_empty() {
        return;
    }
    let cells = |(node, part): (&Node, &NodePart)| {
        let watts = |joules: f64| format!("{:.0} W", joules * 1e9 / node.measured_ns.0.max(1) as f64);
        vec![
            (Column::name("Host"), node.host.clone()),
            (Column::name("Part"), part.name.clone()),
            (Column::right("Energy"), or_empty(part.energy_joules.map(energy))),
            (Column::right("Mean power"), or_empty(part.energy_joules.map(watts))),
            (Column::right("Hottest"), or_empty(part.max_celsius.map(|celsius| format!("{celsius:.0} °C")))),
            (Column::right("Received"), or_empty(part.received_bytes.map(units::bytes))),
            (Column::right("Sent"), or_empty(part.sent_bytes.map(units::bytes))),
        ]
    };
    let is_idle =
        |part: &NodePart| part.received_bytes.zip(part.sent_bytes).is_some_and(|(a, b)| (a + b).0 == 0);
    let shown = screen.top(nodes, 4);
    let parts = shown.iter().flat_map(|node| node.parts.iter().map(move |part| (node, part)));
    let rows = Vec::from_iter(parts.filter(|(_, part)| !is_idle(part)).map(cells));
    let total = Node::energy(nodes).map(|joules| format!(" They used {} in all.", energy(joules)));
    screen.blank();
    if rows.is_empty() {
        screen.line("No network interface had any traffic.");
    } else {
        screen.line(format!("Whole nodes, with all else that ran on them.{}", total.unwrap_or_default()));
        screen.table(&Table::of(rows));
    }
    screen.more(nodes.len() - shown.len());
}
