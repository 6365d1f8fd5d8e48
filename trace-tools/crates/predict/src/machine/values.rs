//! Delays, bandwidths and speeds as people type them.

use trace_base::units;

/// No network is slower, and with these limits no sum overflows.
const LONGEST_DELAY: f64 = 3.6e12;
const SLOWEST_BYTE: f64 = 1e9;

fn refuse_comma(text: &str) -> Result<(), String> {
    if text.contains(',') {
        return Err("a comma could mark decimals or thousands: write 1.5 or 1500".into());
    }
    Ok(())
}

/// A number above zero and its unit, without spaces.
fn positive(text: &str) -> Option<(f64, String)> {
    let number = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let value = number.trim().parse::<f64>().ok().filter(|value| value.is_finite() && *value > 0.0)?;
    Some((value, text[number.len()..].split_whitespace().collect()))
}

/// `2us`, `2 µs` or `350 ns`, in nanoseconds.
pub fn parse_delay(text: &str) -> Result<f64, String> {
    refuse_comma(text)?;
    if let Some((value, unit)) = positive(text).filter(|(_, unit)| matches!(&*unit.to_lowercase(), "" | "m"))
    {
        return Err(format!("{value}{unit} of what? Give a unit, as in {value}us or {value}ms"));
    }
    let nanos =
        units::parse_duration(text).map_err(|_| "expected a time such as 2us, 350 ns or 1.5ms")?.0 as f64;
    if nanos > LONGEST_DELAY { Err("no message takes over an hour".into()) } else { Ok(nanos) }
}

/// `10GB/s`, `100 Gbit/s`, `1.5 GiB/s` or `unlimited`, in nanoseconds per byte.
pub fn parse_bandwidth(text: &str) -> Result<f64, String> {
    refuse_comma(text)?;
    if ["unlimited", "infinite", "infinity", "inf"].contains(&&*text.trim().to_lowercase()) {
        return Ok(0.0);
    }
    let expected = || "expected a bandwidth above zero, such as 10 GB/s or 100 Gbit/s".to_owned();
    let (value, unit) = positive(text).ok_or_else(expected)?;
    let lower = unit.to_lowercase();
    let per_second = ["/second", "/sec", "/s", "ps"].iter().find_map(|end| lower.strip_suffix(end));
    // People speak of "100 Gbit" networks, but "10 GB" is a size.
    let amount = per_second.or(lower.ends_with("bit").then_some(&lower)).ok_or_else(expected)?;
    let (prefix, noun) = amount.split_at(amount.find('b').filter(|_| unit.is_ascii()).ok_or_else(expected)?);
    let bits = match noun {
        "bit" | "bits" => true,
        "byte" | "bytes" => false,
        // Networks are sold in Gb/s and Gbps, which are bits. In other cases the letter tells nothing.
        "b" if unit[prefix.len()..].starts_with('b') && unit.starts_with(char::is_uppercase) => true,
        "b" if lower.ends_with("ps") && unit[prefix.len()..] != *"Bps" => true,
        "b" if unit[prefix.len()..].starts_with('B') => false,
        "b" => {
            let prefix = prefix.to_uppercase().replace('I', "i");
            return Err(format!(
                "this could be bytes or bits: write {value} {prefix}B/s or {value} {prefix}bit/s"
            ));
        }
        _ => return Err(expected()),
    };
    let scale = units::parse_size(&format!("1{prefix}b")).map_err(|_| expected())?.0 as f64;
    let per_byte = if bits { 8e9 } else { 1e9 } / (value * scale);
    if per_byte > SLOWEST_BYTE { Err("that is less than a byte a second".into()) } else { Ok(per_byte) }
}

/// `2`, `2x` or `200%`, as a factor.
pub fn parse_speed(text: &str) -> Result<f64, String> {
    refuse_comma(text)?;
    if text.trim().starts_with('+') {
        return Err("give the whole speed and not the gain: 20% faster is 1.2x".into());
    }
    let factor = positive(text).and_then(|(value, unit)| match &*unit.to_lowercase() {
        "" | "x" | "×" => Some(value),
        "%" => Some(value / 100.0),
        _ => None,
    });
    factor
        .filter(|factor| (1e-6..=1e6).contains(factor))
        .ok_or_else(|| "expected a factor from 0.000001 to 1000000, such as 2x for twice as fast".into())
}
