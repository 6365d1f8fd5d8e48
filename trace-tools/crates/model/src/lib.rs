//! Plans the next run: where its ranks go, how long it takes elsewhere, and how far it scales.

pub mod calibration;
mod counted;
pub mod diff;
pub mod fit;
mod keys;
pub mod machine;
pub mod place;
pub mod predict;
pub mod scale;
mod summary;

use std::fs::File;
use std::io::Read;

use anyhow::{Result, ensure};
use trace_format::Nanos;

pub use counted::{Code, CounterPart, CounterRow};
pub use keys::{Path, Region, Site};

/// The models compute in floating point, and answer in whole nanoseconds.
fn nanos(time: f64) -> Nanos {
    Nanos(time.round() as u64)
}

/// A small text file that a person may have written. A byte order mark is followed, and removed.
fn read_text(path: &std::path::Path, most_mebibytes: u64) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), most_mebibytes << 20);
    File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most, "it is over {most_mebibytes} MiB");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
