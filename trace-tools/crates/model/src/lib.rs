//! Plans the next run: where its ranks go, how long it takes elsewhere, and how far it scales.

pub mod calibration;
pub mod diff;
mod fit;
pub mod machine;
pub mod place;
pub mod predict;
pub mod scale;
mod summary;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use trace_format::Nanos;

pub use summary::{Region, Site};

/// The models compute in floating point, and answer in whole nanoseconds.
fn nanos(time: f64) -> Nanos {
    Nanos(time.round() as u64)
}

/// A small text file that a person may have written. A byte order mark is followed, and removed.
fn read_text(path: &Path, most_mebibytes: u64) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), most_mebibytes << 20);
    File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most, "it is over {most_mebibytes} MiB");
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(text.as_chunks().0.iter().copied().map(unit)))
    };
    Ok(match &bytes[..] {
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => String::from_utf8_lossy(text).into_owned(),
    })
}
