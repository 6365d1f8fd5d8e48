//! Turns the benchmark's measurements into a machine.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use trace_base::units::nanos;
use trace_format::{Bytes, Nanos};
use trace_predict::machine::{Band, Cost, Link, Machine, Quantity};

use crate::fit::{Fit, Observation, median};

/// A range of sizes is split where that lowers its summed relative errors by this much.
const WORTH_A_BAND: f64 = 0.3;
const FEWEST_SIZES: usize = 3;
/// A sweep's time is left out if it is over this many times the median.
const DISTURBED: f64 = 2.0;

/// A measured machine.
#[derive(Debug, Serialize)]
pub struct Calibration {
    /// The MPI that ran the benchmark.
    pub mpi: String,
    /// The links that were measured.
    pub links: Vec<MeasuredLink>,
    /// All the costs.
    #[serde(skip)]
    pub machine: Machine,
}

/// The main figures of one link.
#[derive(Debug, Serialize)]
pub struct MeasuredLink {
    /// `within nodes` or `between nodes`.
    pub link: &'static str,
    /// How many ranks took part in its exchanges and collectives.
    pub ranks: u32,
    /// The one-way time of an empty message.
    pub latency_ns: Nanos,
    /// Of the longest messages.
    pub bytes_per_second: u64,
    /// The largest message that is sent without waiting for its receive, if any waits.
    pub eager_limit_bytes: Option<Bytes>,
    /// How many ranges of size it has.
    pub ranges: usize,
    /// The mean relative error of the fit.
    pub error: f64,
    /// The typical relative difference between repeats of one measurement.
    pub noise: f64,
}

/// The times measured for each quantity and size.
#[derive(Default)]
struct Measurements {
    ranks: u32,
    eager_limit: u64,
    times: BTreeMap<(Quantity, u64), Vec<f64>>,
}

/// Fits a machine to what the benchmark printed, which may have a launcher's prefixes and remarks.
pub fn calibrate(output: &str) -> Result<Calibration> {
    let mut measured = <[Measurements; 2]>::default();
    let mut mpi = String::new();
    let mut ends = 0;
    for (_, line) in output.lines().filter_map(|line| line.rsplit_once("calibrate ")) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["end"] => ends += 1,
            ["mpi", ref version @ ..] => mpi = version.join(" "),
            [link @ ("within" | "between"), name, size, value] => {
                measured[usize::from(link == "between")].add(name, size, value);
            }
            _ => {}
        }
    }
    ensure!(
        ends > 0,
        "the benchmark did not finish. Give a launcher without a program, as in `-- mpirun -n 2`"
    );
    ensure!(
        ends == 1,
        "the launcher started {ends} jobs of one rank each, so the compiler belongs to another MPI. Name \
         the right one with --mpicc"
    );
    let [within, between] = &measured;
    let [within, between] = [within.fit("within nodes"), between.fit("between nodes")];
    let (links, summaries): (Vec<_>, Vec<_>) = [within, between].into_iter().map(Option::unzip).unzip();
    ensure!(
        summaries.iter().any(Option::is_some),
        "the benchmark needs at least 2 ranks, as in `-- mpirun -n 2`"
    );
    let machine = Machine { speed: 1.0, within: links[0].clone(), between: links[1].clone() };
    Ok(Calibration { mpi, links: summaries.into_iter().flatten().collect(), machine })
}

/// The mean of the sweeps that were not disturbed. A machine's speed drifts, and a run takes the sum
/// of its slow and quick spells, which a median would put too low.
fn usual(times: &[f64]) -> f64 {
    let limit = DISTURBED * median(times.iter().copied());
    let kept: Vec<f64> = times.iter().copied().filter(|time| *time <= limit).collect();
    kept.iter().sum::<f64>() / kept.len() as f64
}

impl Measurements {
    fn add(&mut self, name: &str, size: &str, value: &str) -> Option<()> {
        let size = size.parse().ok()?;
        let value = value.parse::<f64>().ok().filter(|value| value.is_finite())?;
        let measured = |quantity: &Quantity| match quantity {
            Quantity::OneWay => name == "one-way",
            _ => quantity.name().split(' ').next() == Some(name),
        };
        match name {
            "ranks" => self.ranks = value as u32,
            "eager" => self.eager_limit = value as u64,
            _ => {
                let quantity = Quantity::ALL.into_iter().find(measured)?;
                self.times.entry((quantity, size)).or_default().push(value.max(1.0));
            }
        }
        Some(())
    }

    /// The line through the usual times at these sizes, and how many there are.
    fn line(&self, quantity: Quantity, sizes: &[u64]) -> Option<(Fit, usize)> {
        let (steps, blocks) = quantity.repeats(self.ranks);
        let seen = |&size: &u64| {
            let time = usual(self.times.get(&(quantity, size))?);
            Some(Observation { terms: vec![steps, blocks * size as f64], time })
        };
        let observations: Vec<_> = sizes.iter().filter_map(seen).collect();
        Some((Fit::of(&observations)?, observations.len()))
    }

    /// Cuts the sizes where point-to-point times change their line.
    fn split<'a>(&self, sizes: &'a [u64]) -> Vec<&'a [u64]> {
        let error = |sizes: &[u64]| -> f64 {
            let lines = [Quantity::OneWay, Quantity::Exchange].map(|quantity| self.line(quantity, sizes));
            lines.iter().flatten().map(|(fit, _)| fit.error).sum()
        };
        let cuts = (FEWEST_SIZES..=sizes.len().saturating_sub(FEWEST_SIZES)).map(|at| sizes.split_at(at));
        let best =
            cuts.map(|(low, high)| (error(low) + error(high), low, high)).min_by(|a, b| a.0.total_cmp(&b.0));
        match best {
            Some((after, low, high)) if error(sizes) - after > WORTH_A_BAND => {
                [self.split(low), self.split(high)].concat()
            }
            _ => vec![sizes],
        }
    }

    fn fit(&self, name: &'static str) -> Option<(Link, MeasuredLink)> {
        let sizes: Vec<u64> =
            self.times.keys().filter(|key| key.0 == Quantity::OneWay).map(|key| key.1).collect();
        let eager_limit = if self.eager_limit >= *sizes.last()? { u64::MAX } else { self.eager_limit };
        let protocols = sizes.chunk_by(|a, b| (*a <= eager_limit) == (*b <= eager_limit));
        let mut bands = Vec::<Band>::new();
        let mut error = 0.0;
        let mut points = 0;
        let mut below = None;
        for sizes in protocols.flat_map(|sizes| self.split(sizes)) {
            let mut band = bands.last().cloned().unwrap_or_default();
            band.from = match below.replace(sizes[sizes.len() - 1]) {
                Some(below) if (below..sizes[0]).contains(&eager_limit) => eager_limit + 1,
                Some(_) => sizes[0],
                None => 0,
            };
            for quantity in Quantity::ALL {
                let Some((fit, count)) = self.line(quantity, sizes) else { continue };
                band.set(quantity, Cost { fixed: fit.coefficients[0], per_byte: fit.coefficients[1] });
                (error, points) = (error + fit.error, points + count);
            }
            bands.push(band);
        }
        let link = Link { eager_limit, bands };
        let spread = |times: &Vec<f64>| {
            let middle = median(times.iter().copied());
            times.iter().map(|time| (time / middle - 1.0).abs()).sum::<f64>() / times.len() as f64
        };
        let summary = MeasuredLink {
            link: name,
            ranks: self.ranks,
            latency_ns: nanos(link.latency()),
            bytes_per_second: (1e9 / link.per_byte()).round() as u64,
            eager_limit_bytes: (eager_limit < u64::MAX).then_some(Bytes(eager_limit)),
            ranges: link.bands.len(),
            error: error / points as f64,
            noise: median(self.times.values().map(spread)),
        };
        Some((link, summary))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_costs_come_back_despite_a_disturbed_sweep() {
        let mut output =
            "[0] calibrate between ranks 0 8\ncalibrate between eager 0 4096\nremark\n".to_owned();
        for size in (3..=22).map(|power| 1u64 << power) {
            let (latency, per_byte) = match size {
                ..=4096 => (1000.0, 0.5),
                4097..200_000 => (4000.0, 0.1),
                _ => (4000.0, 0.4),
            };
            for disturbance in [1.0, 9.0, 1.0] {
                let time = (latency + per_byte * size as f64) * disturbance;
                output += &format!("calibrate between one-way {size} {time}\n");
                output += &format!("calibrate between allreduce {size} {}\n", 3 * 1500 + 2 * size);
            }
        }
        let calibration = calibrate(&(output + "calibrate end\n")).unwrap();
        let link = calibration.machine.between.unwrap();
        let line = |band: &Band, quantity| format!("{}: {}", band.from, band.cost(quantity));
        assert_eq!(
            link.bands.iter().map(|band| line(band, Quantity::OneWay)).collect::<Vec<_>>(),
            [
                "0: 1.00 us + size / 2.00 GB/s",
                "4097: 4.00 us + size / 10.0 GB/s",
                "262144: 4.00 us + size / 2.50 GB/s"
            ]
        );
        assert_eq!(line(&link.bands[0], Quantity::Allreduce), "0: 1.50 us + size / 1.00 GB/s");
        assert!(calibration.links[0].error < 1e-6);
    }

    #[test]
    fn slow_spells_count_but_a_disturbed_sweep_does_not() {
        assert_eq!(usual(&[100.0, 100.0, 100.0, 160.0, 900.0]), 115.0);
    }

    #[test]
    fn a_wrong_launch_is_explained() {
        let why = |output| calibrate(output).unwrap_err().to_string();
        assert!(why("").contains("did not finish"));
        assert!(why("calibrate end").contains("at least 2 ranks"));
        assert!(why("calibrate end\ncalibrate end").contains("--mpicc"));
    }
}
