//! The communication matrix for people: the totals, a heat map, and the heaviest pairs.

use std::io;

use trace_analysis::matrix::{By, Kinds, Matrix, Metric, Side, Volume};
use trace_base::units;
use trace_format::Bytes;

use super::{Column, Csv, Render, Screen, Table, heat_map};

fn phrase(volume: Volume) -> String {
    format!("{} in {}", units::bytes(Bytes(volume.bytes)), units::plural(volume.messages, "message"))
}

fn name(kinds: Kinds) -> (&'static str, &'static str) {
    match kinds {
        Kinds::P2p => ("Point-to-point", "p2p"),
        Kinds::Collective => ("Collective", "collective"),
        Kinds::Rma => ("One-sided", "rma"),
        Kinds::All => ("All", "all"),
    }
}

fn map(matrix: &Matrix, screen: &mut Screen<'_>) {
    let unit = if matrix.by == By::Rank { "rank" } else { "host" };
    let metric = if matrix.picture.metric == Metric::Bytes { "Bytes" } else { "Messages" };
    let verb = if matrix.side == Side::Send { "sent" } else { "received" };
    let [rows, columns] = matrix.picture.per_bin.map(|count| match count {
        1 => unit.to_owned(),
        _ => units::plural(count.into(), unit),
    });
    screen.blank();
    screen.line(format!("{metric} {verb}, from the row's {rows} to the column's {columns}:"));
    let numbers = heat_map::draw(&matrix.picture, screen);
    if !numbers && matrix.by == By::Rank {
        screen.line("To zoom in: --ranks 0-7 --peers 0-7");
    }
}

fn pairs(matrix: &Matrix, screen: &mut Screen<'_>) {
    let names = ["From", "To"].map(if matrix.by == By::Rank { Column::right } else { Column::name });
    let mut table =
        Table::new(names.into_iter().chain(["Bytes", "Share", "Messages", "Mean size"].map(Column::right)));
    let shown = screen.top(&matrix.picture.heaviest, 5);
    let metric = matrix.picture.metric;
    for (from, to, volume) in shown {
        table.row([
            from.clone(),
            to.clone(),
            units::bytes(Bytes(volume.bytes)),
            units::percent(units::share(metric.of(*volume), metric.of(matrix.total))),
            units::count(volume.messages),
            units::bytes(Bytes(volume.bytes / volume.messages.max(1))),
        ]);
    }
    screen.blank();
    screen.line("The heaviest pairs:");
    screen.table(&table);
    screen.more(matrix.picture.pairs - shown.len());
}

impl Render for Matrix {
    fn table(&self, screen: &mut Screen<'_>) {
        let total = if self.total.messages == 0 { "none".into() } else { phrase(self.total) };
        screen.heading(format!("{}. {} traffic: {total}.", self.headline, name(self.traffic).0));
        if self.total.messages > 0 {
            map(self, screen);
            pairs(self, screen);
        }
        let totals = &self.totals;
        let kinds =
            [(Kinds::P2p, totals.p2p), (Kinds::Collective, totals.collective), (Kinds::Rma, totals.rma)];
        let others = kinds.into_iter().filter(|(kinds, _)| *kinds != self.traffic).map(|(kinds, volume)| {
            let (title, flag) = name(kinds);
            let lead = if self.traffic == Kinds::All { "Of that," } else { "Not shown:" };
            (
                volume,
                format!("{lead} {} traffic of {} (--traffic {flag}).", title.to_lowercase(), phrase(volume)),
            )
        });
        let outside =
            [(self.external, "with other worlds (spawn, connect)"), (self.unknown, "with unknown ranks")]
                .map(|(volume, whom)| (volume, format!("Not shown: {} {whom}.", phrase(volume))));
        for (index, (_, line)) in others.chain(outside).filter(|(volume, _)| volume.messages > 0).enumerate()
        {
            if index == 0 {
                screen.blank();
            }
            screen.line(line);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["from", "to", "messages", "bytes"])?;
        self.cells.cells().try_for_each(|cell| {
            let Volume { messages, bytes } = &cell.volume;
            match self.by {
                By::Rank => csv.row(&[&cell.from, &cell.to, messages, bytes]),
                By::Host => csv.row(&[
                    &self.hosts[cell.from as usize],
                    &self.hosts[cell.to as usize],
                    messages,
                    bytes,
                ]),
            }
        })
    }
}
