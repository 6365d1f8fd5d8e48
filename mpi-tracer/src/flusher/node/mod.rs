//! Measures a whole node's energy, temperatures and network traffic, on the flusher's thread of one of its ranks.

mod sources;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use sources::Source;
use trace_format::{Nanos, NodeQuantity, NodeReading, NodeReadings};

use crate::settings::NodeCounter;
use trace_format::kernel::files::number_in;

pub struct NodeMeter {
    began: Instant,
    gauges: Vec<Gauge>,
}

struct Gauge {
    source: Source,
    /// The file's number at the last reading.
    last: u64,
    value: u64,
}

impl NodeMeter {
    /// Starts to read the `wanted` counters under `sys`, the root of sysfs. Gives a warning for each that it cannot.
    pub fn start(wanted: &[NodeCounter], sys: &Path) -> (Self, Vec<String>) {
        let (mut gauges, mut warnings) = (Vec::new(), Vec::new());
        for &counter in wanted {
            let candidates = sources::candidates(counter, sys);
            let reason = why_unreadable(candidates.iter().flatten());
            let open = |sources: Vec<Source>| Vec::from_iter(sources.into_iter().filter_map(Gauge::open));
            match candidates.into_iter().map(open).find(|opened| !opened.is_empty()) {
                Some(opened) => gauges.extend(opened),
                None => warnings.push(format!("MPITRACE_COUNTERS: no count of {}: {reason}", counter.name())),
            }
        }
        (Self { began: Instant::now(), gauges }, warnings)
    }

    /// What has been measured so far, if anything is. It must be called before any counter can go round twice.
    pub fn read(&mut self) -> Option<NodeReadings> {
        let readings = Vec::from_iter(self.gauges.iter_mut().map(Gauge::read));
        let measured = Nanos(self.began.elapsed().as_nanos() as u64);
        (!readings.is_empty()).then_some(NodeReadings { measured, readings })
    }
}

fn why_unreadable<'a>(mut sources: impl Iterator<Item = &'a Source>) -> String {
    let failure = |source: &Source| {
        let error = std::fs::read(&source.file).err().filter(|error| error.kind() != ErrorKind::NotFound)?;
        Some(format!("{} cannot be read: {error}", source.file.display()))
    };
    sources.find_map(failure).unwrap_or("this machine lacks it".into())
}

impl Gauge {
    fn open(source: Source) -> Option<Self> {
        let last = number_in(&source.file)?;
        let value = if source.quantity == NodeQuantity::Temperature { last } else { 0 };
        Some(Self { source, last, value })
    }

    fn read(&mut self) -> NodeReading {
        let Source { ref name, quantity, ref file, unit, range } = self.source;
        let now = number_in(file).unwrap_or(self.last);
        self.value = match quantity {
            NodeQuantity::Temperature => self.value.max(now),
            _ => self.value.saturating_add(growth(self.last, now, range).saturating_mul(unit)),
        };
        self.last = now;
        NodeReading { source: name.clone(), quantity, value: self.value }
    }
}

/// How far a counter has gone on. One that falls has come round, if it was near the end of its range or of
/// 32 bits, and has otherwise been reset.
fn growth(last: u64, now: u64, range: Option<u64>) -> u64 {
    let end = range.or(Some(1 << 32).filter(|&end| (end / 2..end).contains(&last)));
    now.checked_sub(last).unwrap_or_else(|| now.saturating_add(end.map_or(0, |end| end.saturating_sub(last))))
}
