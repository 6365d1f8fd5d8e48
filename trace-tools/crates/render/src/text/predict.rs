//! The answer of `predict`.

use std::io;

use trace_base::units::{self, bandwidth, percent, share, time};
use trace_format::Nanos;
use trace_predict::Prediction;

use super::calibrate::limit;
use super::{Column, Csv, Render, Screen, Table};

fn against(new: Nanos, old: Nanos) -> String {
    units::signed_percent(new.0 as f64 / old.0 as f64 - 1.0)
}

impl Render for Prediction {
    fn table(&self, screen: &mut Screen<'_>) {
        let predicted = self.predicted_ns;
        let measured = self.untraced();
        let network = &self.network;
        let ranks = units::plural(self.ranks.into(), "rank");
        screen.heading(format!(
            "{}, {ranks}: {} predicted, {} measured ({}).",
            self.program,
            time(predicted),
            time(measured),
            against(predicted, measured)
        ));
        match self.baseline_ns {
            Some(baseline) => screen.line(format!(
                "With nothing changed the model gives {} ({}).",
                time(baseline),
                against(baseline, measured)
            )),
            None => screen
                .line("Nothing is changed, so the difference is the model's own error. What-ifs: --help"),
        }
        if self.tracer_ns > Nanos(0) {
            screen.line(format!("All times are without the tracer's own {}.", time(self.tracer_ns)));
        }
        let place = if network.between_nodes { "between nodes" } else { "within the node" };
        screen.line(match network.source {
            "ideal" => "The network is ideal: messages and collectives take no time.".into(),
            source => format!(
                "Network {place}: latency {}, bandwidth {}, eager limit {}. What was not given is from the {source}.",
                time(network.latency_ns),
                bandwidth(network.bytes_per_second),
                limit(network.eager_limit_bytes)
            ),
        });
        match self.removed_barriers.as_deref() {
            Some([]) => screen.line("No barrier is needless."),
            Some(barriers) => {
                screen.line("These barriers order nothing in the trace. Check that they guard no plain I/O, output or timing:");
                let shown = screen.top(barriers, 5);
                for location in shown {
                    screen.line(format!("  {location}"));
                }
                screen.more(barriers.len() - shown.len());
            }
            None => {}
        }

        let path = &self.critical_path;
        let on_path = [
            path.computation_ns,
            path.overhead_ns,
            path.latency_ns + path.bandwidth_ns,
            Nanos(0),
            path.stalls_ns,
            path.unmodelled_ns,
        ];
        let names = [
            "Computation",
            "Overhead of MPI",
            "Latency and transfer",
            "Waiting for other ranks",
            "Stalls inside MPI",
            "As measured (I/O and other)",
        ];
        let titles = ["Mean rank", "Of run", "Critical path", "Of run"];
        let mut table =
            Table::new(std::iter::once(Column::left("Predicted time")).chain(titles.map(Column::right)));
        for ((name, mean), critical) in names.into_iter().zip(self.breakdown.each()).zip(on_path) {
            let of_run = |part: Nanos| percent(share(part.0, predicted.0));
            table.row([name.into(), time(mean), of_run(mean), time(critical), of_run(critical)]);
        }
        screen.blank();
        screen.table(&table);
        screen.blank();
        screen.line(format!("Critical path: {}", path.formula));
        let tolerances = self.latency_tolerance.iter().map(|tolerance| {
            let at_least = if tolerance.at_least { "over " } else { "" };
            format!("{:.0}% at {at_least}+{}", tolerance.slowdown * 100.0, time(tolerance.extra_latency_ns))
        });
        screen.line(format!("More latency slows it by {}.", tolerances.collect::<Vec<_>>().join(", ")));
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells([
            "rank",
            "predicted_ns",
            "computation_ns",
            "overhead_ns",
            "transfer_ns",
            "waiting_ns",
            "stalls_ns",
            "unmodelled_ns",
        ])?;
        self.by_rank.iter().try_for_each(|rank| {
            csv.cells(
                [rank.rank.0.into(), rank.predicted_ns.0]
                    .into_iter()
                    .chain(rank.breakdown.each().map(|part| part.0)),
            )
        })
    }
}
