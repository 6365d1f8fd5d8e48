//! Writes a machine file.

use std::fmt;

use trace_base::units;
use trace_base::units::nanos;

use super::*;

fn delay(time: f64) -> String {
    units::time(nanos(time))
}

fn bandwidth(nanos_per_byte: f64) -> String {
    units::bandwidth((nanos_per_byte >= 1e-9).then(|| (1e9 / nanos_per_byte).round() as u64))
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&delay(self.fixed))?;
        if self.per_byte >= 1e-6 { write!(f, " + size / {}", bandwidth(self.per_byte)) } else { Ok(()) }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "processor speed = {}x  # as a multiple of the traced machine's", self.speed)?;
        for (name, link) in [("within nodes", &self.within), ("between nodes", &self.between)] {
            let Some(link) = link else { continue };
            for band in &link.bands {
                match (band.from, link.eager_limit) {
                    (0, u64::MAX) => writeln!(f, "\n[{name}]\neager limit = unlimited")?,
                    (0, limit) => writeln!(f, "\n[{name}]\neager limit = {limit} B")?,
                    (from, _) => writeln!(f, "\n[{name}, from {from} B]")?,
                }
                let Cost { fixed, per_byte } = band.cost(Quantity::OneWay);
                writeln!(f, "latency = {}\nbandwidth = {}", delay(fixed), bandwidth(per_byte))?;
                for (quantity, cost) in Quantity::ALL.iter().zip(&band.costs).skip(1) {
                    cost.map_or(Ok(()), |cost| writeln!(f, "{} = {cost}", quantity.name()))?;
                }
            }
        }
        Ok(())
    }
}
