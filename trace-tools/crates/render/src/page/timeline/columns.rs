//! Named columns of whole numbers, packed into text. `page/js/timeline/columns.js` unpacks them.
//!
//! The text is Base64 of a zlib stream, which every browser can inflate. Each column in the stream is:
//!
//! ```text
//! name's length: u8 | name | count: u32, little-endian | width: u8 | `width` planes of `count` bytes
//! ```
//!
//! A plane has one byte of each number, and the lowest comes first. Noise and order then lie apart.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::Engine;
use flate2::Compression;
use flate2::write::ZlibEncoder;

/// A plane of at least so many bytes gets a Huffman code of its own.
const LONG_PLANE: usize = 512;
/// Higher levels take several times as long for a hundredth of the size.
const LEVEL: u32 = 4;

#[derive(Default)]
pub struct Columns(BTreeMap<String, Vec<u64>>);

impl Columns {
    pub fn add<T: Into<u64>>(&mut self, name: &str, values: impl IntoIterator<Item = T>) {
        self.0.entry(name.into()).or_default().extend(values.into_iter().map(Into::into));
    }

    /// Adds magnitudes, with their signs in a second column.
    pub fn add_signed(&mut self, name: &str, values: impl IntoIterator<Item = i64>) {
        let (sizes, signs): (Vec<u64>, Vec<bool>) =
            values.into_iter().map(|value| (value.unsigned_abs(), value < 0)).unzip();
        self.add(name, sizes);
        self.add(&format!("{name}.sign"), signs);
    }

    /// Adds each value plus one, and 0 for none.
    pub fn add_optional(&mut self, name: &str, values: impl IntoIterator<Item = Option<u64>>) {
        self.add(name, values.into_iter().map(|value| value.map_or(0, |value| value.saturating_add(1))));
    }

    /// Adds times by their distances from the nearest of some `known` ones, which are ascending and not empty.
    pub fn add_near(&mut self, name: &str, known: &[i64], times: impl IntoIterator<Item = i64>) {
        let mut previous = 0;
        let locate = |time: i64| {
            let next = known.partition_point(|&other| other < time).min(known.len() - 1);
            let place =
                std::cmp::min_by_key(next, next.saturating_sub(1), |&place| known[place].abs_diff(time));
            (place as i64 - std::mem::replace(&mut previous, place as i64), time - known[place])
        };
        let (steps, distances): (Vec<_>, Vec<_>) = times.into_iter().map(locate).unzip();
        self.add_signed(&format!("{name}.step"), steps);
        self.add_signed(name, distances);
    }

    pub fn pack(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(self.deflate().expect("memory takes any write"))
    }

    fn deflate(&self) -> io::Result<Vec<u8>> {
        let mut out = ZlibEncoder::new(Vec::new(), Compression::new(LEVEL));
        for (name, values) in &self.0 {
            let width = (u64::BITS - values.iter().max().unwrap_or(&0).leading_zeros()).div_ceil(8) as u8;
            let count = (values.len() as u32).to_le_bytes();
            out.write_all(&[&[name.len() as u8], name.as_bytes(), &count, &[width]].concat())?;
            for plane in 0..width {
                out.write_all(&Vec::from_iter(values.iter().map(|value| (value >> (8 * plane)) as u8)))?;
                if values.len() >= LONG_PLANE {
                    out.flush()?;
                }
            }
        }
        out.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_near_others_come_back_and_known_ones_cost_nothing() {
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..100 {
            let mut known = Vec::from_iter((0..random.usize(1..30)).map(|_| random.i64(0..1000)));
            known.sort_unstable();
            let times = Vec::from_iter((0..30).map(|_| random.i64(0..1200)));
            let mut columns = Columns::default();
            columns.add_near("time", &known, times.iter().copied());
            let signed = |name: &str, at: usize| {
                columns.0[name][at] as i64 * (1 - 2 * columns.0[&format!("{name}.sign")][at] as i64)
            };
            let mut place = 0;
            for (at, time) in times.iter().enumerate() {
                place += signed("time.step", at);
                assert_eq!(known[place as usize] + signed("time", at), *time);
                assert_eq!(signed("time", at) == 0, known.contains(time));
            }
        }
    }
}
