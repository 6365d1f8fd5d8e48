//! The answer of `simulate`.

use std::io;

use trace_base::units::{self, bandwidth, percent, share, time};
use trace_format::Nanos;

use super::calibrate::limit;
use super::slice::quote;
use super::{Column, Csv, Render, Screen, Table};
use crate::words::simulation::{SECOND_SIZE, Simulation};

impl Render for Simulation<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        let (run, network) = (&self.facts.run, &self.facts.run.network);
        screen.heading(format!(
            "{}, {} on {}: {} predicted.",
            run.program,
            units::plural(run.ranks.into(), "rank"),
            units::plural(run.nodes.into(), "node"),
            time(run.predicted_ns)
        ));
        let of_run = |time: Nanos| percent(share(time.0, run.predicted_ns.0));
        let spent = &run.breakdown;
        screen.line(format!(
            "A rank computes for {} of that, sends and receives for {}, and waits for others for {}.",
            of_run(spent.computation_ns),
            of_run(spent.overhead_ns + spent.transfer_ns),
            of_run(spent.waiting_ns)
        ));
        screen.line(format!(
            "The network is {}. {}: latency {}, bandwidth {}, eager limit {}.",
            match network.source {
                "file" => "the machine file's",
                _ => "a built-in, typical cluster's, since there is no --machine",
            },
            if network.between_nodes { "Between nodes" } else { "Within the node" },
            time(network.latency_ns),
            bandwidth(network.bytes_per_second),
            limit(network.eager_limit_bytes)
        ));

        let parts = &self.facts.parts;
        let titles = ["Time", "Share"].map(Column::right);
        let mut table = Table::new(titles.into_iter().chain([Column::left(""), Column::left("Computation")]));
        let shown = screen.top(parts, 5);
        for part in shown {
            let kind = if part.guess { "guess" } else { "" };
            table.row([time(Nanos(part.time_ns)), percent(part.share), kind.to_owned(), quote(&part.at)]);
        }
        screen.blank();
        screen.table(&table);
        screen.more(parts.len() - shown.len());
        screen.blank();
        if let Some(crowding) = self.facts.crowding {
            screen.line(format!(
                "Sharing a node makes computation take {crowding:.2} times as long, going by copies of the small run."
            ));
        } else if run.ranks > run.nodes {
            screen.line(
                "How ranks on a node slow each other down was not measured, and is left out. For that, `model` needs a \
                 run of 0.1 s or more, without OpenMP, that fits twice on the idle cores of its own machine.",
            );
        }
        screen.line(format!(
            "The model cannot know how the caches behave at a size that it has not learnt, how {} share their memory's bandwidth, or the \
             order of wildcards that depends on timing.",
            if self.facts.crowding.is_some() { "more ranks than those copies had" } else { "ranks" }
        ));
        screen.line(format!("If a rank's data have grown, {SECOND_SIZE}."));
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["ranks", "nodes", "predicted_ns", "computation_ns", "waiting_ns"])?;
        let run = &self.facts.run;
        csv.row(&[
            &run.ranks,
            &run.nodes,
            &run.predicted_ns.0,
            &run.breakdown.computation_ns.0,
            &run.breakdown.waiting_ns.0,
        ])
    }
}
