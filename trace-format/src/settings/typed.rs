//! Durations, sizes and percentages as people type them, in a setting or on the command line.

use crate::{Bytes, Nanos};

/// A number that is not negative, and the unit after it in lower case.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    let value = number.trim().parse::<f64>().ok().filter(|value| value.is_finite() && *value >= 0.0)?;
    Some((value, text[number.len()..].to_lowercase()))
}

fn whole(value: f64) -> Option<u64> {
    (value < u64::MAX as f64).then_some(value.round() as u64)
}

/// `2s`, `1.5 min`, `250us`, `1h 30min`. A number other than 0 needs its unit.
pub fn parse_duration(text: &str) -> Result<Nanos, String> {
    let words = match number_and_unit(text) {
        Some((0.0, unit)) if unit.is_empty() => return Ok(Nanos(0)),
        Some((value, unit)) if unit.is_empty() => {
            return Err(format!("give a unit, as in {value}s or {value}ms"));
        }
        _ => text.trim().to_lowercase().replace(['µ', 'μ'], "u"),
    };
    // humantime refuses exponents, and fractions finer than it can keep.
    let single = number_and_unit(&words).and_then(|(value, unit)| {
        whole(value * humantime::parse_duration(&format!("1{unit}")).ok()?.as_nanos() as f64)
    });
    let nanos = single.or_else(|| humantime::parse_duration(&words).ok()?.as_nanos().try_into().ok());
    nanos.map(Nanos).ok_or_else(|| "expected a time such as 250us, 1.5s or 2min".into())
}

/// `512`, `64kB`, `1.5 GB`, `4MiB`. As in the tables, `kB` is 1,000 bytes; `KiB` and a bare `K` are 1,024.
pub fn parse_size(text: &str) -> Result<Bytes, String> {
    let size = number_and_unit(text).and_then(|(value, unit)| {
        if matches!(&*unit, "" | "b" | "byte" | "bytes") {
            return whole(value);
        }
        let power = "kmgtp".find(unit.chars().next()?)? as i32 + 1;
        match &unit[1..] {
            "b" => whole(value * 1000f64.powi(power)),
            "" | "i" | "ib" => whole(value * 1024f64.powi(power)),
            _ => None,
        }
    });
    size.map(Bytes).ok_or_else(|| "expected a size such as 512, 64kB or 4MiB".into())
}

/// `10%` or `10`, as the share 0.1.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    match number_and_unit(text) {
        Some((value, unit)) if unit.is_empty() && 0.0 < value && value < 1.0 => {
            Err(format!("this could be {value}% or {}%: add the % sign", (value * 1e6).round() / 1e4))
        }
        Some((value, unit)) if matches!(&*unit, "" | "%") => Ok(value / 100.0),
        _ => Err("expected a percentage such as 10%".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for text in ["90s", " 90 S ", "1.5min", "1min 30s", "1m30s", "9e4ms", "90000000µs", "1.5 Minutes"] {
            assert_eq!(parse_duration(text), Ok(Nanos(90_000_000_000)), "{text}");
        }
        assert_eq!(parse_duration("0"), Ok(Nanos(0)));
        assert!(parse_duration("2").unwrap_err().contains("2s"));
        for text in ["", "s", "-1s", "1,5s", "nan s", "1e30s", "3 parsecs"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_and_percentages_are_read_as_people_type_them() {
        let sizes = ["512", "64kB", "64 KiB", "64k", "1.5gb"].map(|text| parse_size(text).unwrap().0);
        assert_eq!(sizes, [512, 64_000, 65_536, 65_536, 1_500_000_000]);
        assert!(["", "4x", "-1", "4éB"].iter().all(|text| parse_size(text).is_err()));
        assert_eq!(["10%", "10", "10 %"].map(parse_percent), [Ok(0.1), Ok(0.1), Ok(0.1)]);
        assert!(parse_percent("0.1").unwrap_err().contains("0.1% or 10%"));
    }
}
