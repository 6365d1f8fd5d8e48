//! The values of the settings, as people type them. An error says what was expected.

use std::time::Duration;

use crate::Retention;
use crate::ring::Geometry;
use crate::settings::typed::{parse_duration, parse_size};

/// `MPITRACE_MODE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Events are recorded.
    Trace,
    /// Only their totals are kept.
    Summary,
    /// Nothing is recorded.
    Off,
}

/// `on` or `off`, in any of the usual words.
pub fn switch(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "1" | "on" | "yes" | "true" | "y" => Some(true),
        "0" | "off" | "no" | "false" | "n" => Some(false),
        _ => None,
    }
}

/// `MPITRACE_MODE`.
pub fn mode(text: &str) -> Result<Mode, String> {
    match text.trim().to_lowercase().as_str() {
        "trace" => Ok(Mode::Trace),
        "summary" => Ok(Mode::Summary),
        word if word == "none" || switch(word) == Some(false) => Ok(Mode::Off),
        _ => Err("expected trace or summary, or off".into()),
    }
}

/// `MPITRACE_KEEP`: a time, a size that ends in `B`, or `everything`.
pub fn keep(text: &str) -> Result<Retention, String> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let (unit, number) = (&text[number.len()..], number.trim());
    let is_one_number = number.parse::<f64>().is_ok();
    let retention = match unit.to_lowercase().as_str() {
        "everything" | "all" if number.is_empty() => Retention::Everything,
        "m" if unit == "M" && is_one_number => {
            return Err(format!("write {number}MB for a size, or {number}min for a time"));
        }
        "k" | "g" | "t" => return Err(format!("a size ends in B, as in {text}B")),
        unit if unit.ends_with('b') || unit.starts_with("byte") => Retention::Newest(parse_size(text)?),
        _ => {
            Retention::Recent(parse_duration(text).map_err(|why| format!("{why}, or a size such as 500MB"))?)
        }
    };
    match retention {
        Retention::Recent(crate::Nanos(0)) | Retention::Newest(crate::Bytes(0)) => {
            Err("to keep no events, use MPITRACE_MODE=summary or --mode summary".into())
        }
        _ => Ok(retention),
    }
}

/// `MPITRACE_BUFFER`. As usual for memory, `K`, `KB` and `KiB` all mean 1,024 bytes.
pub fn buffer(text: &str) -> Result<Geometry, String> {
    let size = parse_size(text.strip_suffix(['b', 'B']).unwrap_or(text)).ok();
    size.and_then(|size| Geometry::new(size.0))
        .ok_or_else(|| "expected a size from 4K to 1G, such as 4M".into())
}

/// A length of time, or none for `off` and 0.
pub fn timeout(text: &str) -> Result<Option<Duration>, String> {
    if switch(text) == Some(false) {
        return Ok(None);
    }
    let time = Duration::from(parse_duration(text)?);
    Ok((!time.is_zero()).then_some(time))
}
