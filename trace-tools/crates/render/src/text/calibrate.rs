//! The answer of `calibrate`.

use std::io;

use trace_base::units::{self, bandwidth, percent, time};
use trace_format::Bytes;
use trace_model::calibration::Calibration;

use super::{Column, Csv, Render, Screen, Table, or_empty};

pub(super) fn limit(bytes: Option<Bytes>) -> String {
    bytes.map_or("none".into(), units::bytes)
}

impl Render for Calibration {
    fn table(&self, screen: &mut Screen<'_>) {
        screen.heading(&self.mpi);
        screen.blank();
        let titles = ["Ranks", "Latency", "Bandwidth", "Eager limit", "Size ranges", "Error of fit", "Noise"];
        let mut table = Table::new(std::iter::once(Column::left("Link")).chain(titles.map(Column::right)));
        for link in &self.links {
            let rate = bandwidth(Some(link.bytes_per_second));
            let eager = limit(link.eager_limit_bytes);
            let [ranks, ranges] = [link.ranks as usize, link.ranges].map(|count| count.to_string());
            table.row([
                link.link.into(),
                ranks,
                time(link.latency_ns),
                rate,
                eager,
                ranges,
                percent(link.error),
                percent(link.noise),
            ]);
        }
        screen.table(&table);
        if let [only] = &self.links[..] {
            screen.line(format!(
                "Only the link {} was measured. For both, launch on two nodes with two or more ranks each.",
                only.link
            ));
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells([
            "link",
            "ranks",
            "latency_ns",
            "bytes_per_second",
            "eager_limit_bytes",
            "error",
            "noise",
        ])?;
        self.links.iter().try_for_each(|link| {
            let eager = or_empty(link.eager_limit_bytes);
            csv.row(&[
                &link.link,
                &link.ranks,
                &link.latency_ns,
                &link.bytes_per_second,
                &eager,
                &link.error,
                &link.noise,
            ])
        })
    }
}
