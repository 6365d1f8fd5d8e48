//! Times, sizes, counts and shares, as people read and type them.

use trace_format::{Bytes, Nanos};

/// `2s`, `1h 30min`, or as batch systems write a time: `1:30:00`, `2-12:00:00`.
pub fn parse_duration(text: &str) -> Result<Nanos, String> {
    let (days, clock) = text.trim().split_once('-').unwrap_or(("0", text.trim()));
    let spelled = match clock.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes, seconds] => format!("{days}d {hours}h {minutes}min {seconds}s"),
        [first, second] if days == "0" => {
            return Err(format!("write {first}:{second}:00 for hours, or 0:{first}:{second} for minutes"));
        }
        _ => text.into(),
    };
    trace_format::settings::typed::parse_duration(&spelled)
}

/// A time that was computed in floating point, in whole nanoseconds.
#[inline]
pub fn nanos(time: f64) -> Nanos {
    Nanos(time.round() as u64)
}

/// Three significant digits of `value`, in the first of `units` (each 1,000 of the last) where they fit.
fn scaled(value: u64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$}{}", units[unit])
}

/// A length of time: `310 ms`, `1.21 s`, `17.5 min`, `3.2 h`.
pub fn time(time: Nanos) -> String {
    match time.0 as f64 / 1e9 {
        ..600.0 => scaled(time.0, &[" ns", " us", " ms", " s"]),
        seconds @ ..5997.0 => format!("{:.1} min", seconds / 60.0),
        seconds @ ..359_820.0 => format!("{:.1} h", seconds / 3600.0),
        seconds => format!("{} h", count((seconds / 3600.0).round() as u64)),
    }
}

/// A size in powers of 1,000: `11.0 kB`, `120 MB`.
pub fn bytes(size: Bytes) -> String {
    scaled(size.0, &[" B", " kB", " MB", " GB", " TB", " PB", " EB"])
}

/// `10.0 GB/s`, or `unlimited` for none.
pub fn bandwidth(bytes_per_second: Option<u64>) -> String {
    bytes_per_second.map_or("unlimited".into(), |rate| format!("{}/s", bytes(Bytes(rate))))
}

/// An exact count: `8,448`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A count in at most five characters: `8.45k`.
pub fn short_count(count: u64) -> String {
    scaled(count, &["", "k", "M", "G", "T", "P", "E"])
}

/// A share of 1 as `13.1%`. One that is small, yet not nothing, is `<0.1%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if !percent.is_finite() => "-".into(),
        0.0 => "0%".into(),
        0.0..0.05 => "<0.1%".into(),
        percent @ 99.95.. => format!("{percent:.0}%"),
        percent => format!("{percent:.1}%"),
    }
}

/// A change as `+13.1%` or `-2.0%`.
pub fn signed_percent(share: f64) -> String {
    if share.is_finite() { format!("{:+.1}%", (share * 1000.0).round() / 10.0 + 0.0) } else { "-".into() }
}

/// `part` as a share of `whole`, or 0 if that is nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// `1 rank`, `1,024 ranks`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_may_be_written_as_for_a_batch_system() {
        let seconds = ["1:30:00", "00:00:05", " 2-01:00:09 ", "90s", "1000e-3s"].map(parse_duration);
        assert_eq!(seconds, [5400, 5, 176_409, 90, 1].map(|seconds| Ok(Nanos(seconds * 1_000_000_000))));
        assert!(parse_duration("1:30").unwrap_err().contains("1:30:00 for hours, or 0:1:30 for"));
        assert!(["-1:00:00", "1::", "a:b:c", "1:2:3:4"].iter().all(|text| parse_duration(text).is_err()));
    }

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times =
            [0, 999, 1000, 9_996, 999_499, 999_500, 1_210_000_000, 630_000_000_000, 7_200_000_000_000];
        let shown =
            ["0 ns", "999 ns", "1.00 us", "10.0 us", "999 us", "1.00 ms", "1.21 s", "10.5 min", "2.0 h"];
        assert_eq!(times.map(|ns| time(Nanos(ns))), shown);
        assert_eq!([999, 11_000, u64::MAX].map(|size| bytes(Bytes(size))), ["999 B", "11.0 kB", "18.4 EB"]);
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 1e-5, 0.131, 0.9999, f64::NAN].map(percent), ["0%", "<0.1%", "13.1%", "100%", "-"]);
    }
}
