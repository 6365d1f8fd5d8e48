//! Reads a machine file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use trace_base::text::read_text;
use trace_base::units;

use super::*;

/// What a link without an `eager limit` gets.
const EAGER_LIMIT: u64 = 65_536;

/// Which link a line is about. Lines before the first heading are about both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Both,
    Within,
    Between,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Speed,
    EagerLimit,
    Latency,
    Bandwidth,
    Overhead,
    Cost(Quantity),
}

/// Each value by its band, place and key, which is the order in which they override each other.
type Entries = BTreeMap<(u64, Place, Key), (usize, Cost)>;

impl Machine {
    /// Reads a file. An error names the file, the line and the value.
    pub fn load(path: &Path) -> Result<Self> {
        let text = read_text(path, 1).with_context(|| {
            format!("cannot read the machine file {} (`trace-tools calibrate` writes one)", path.display())
        })?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    /// Reads the text of a file.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut entries, mut section) = (Entries::new(), (0, Place::Both));
        for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let mut read = || {
                if line.contains('\u{fffd}') {
                    return Err(
                        "this is not UTF-8. Save the file as UTF-8, or write us for microseconds".into()
                    );
                }
                if line.starts_with('[') {
                    section = heading(line)?;
                } else if !line.is_empty() && !line.starts_with(';') {
                    let (key, value) = entry(line)?;
                    let (from, place) = match key {
                        Key::Speed => (0, Place::Both),
                        Key::EagerLimit => (0, section.1),
                        _ => section,
                    };
                    if let Some((earlier, _)) = entries.insert((from, place, key), (number, value)) {
                        return Err(format!("line {earlier} has set this already. Remove one of them"));
                    }
                }
                Ok(())
            };
            let shown = || line.chars().take(80).collect::<String>();
            read().map_err(|why: String| anyhow!("line {number}, {:?}: {why}", shown()))?;
        }
        let speed = entries.remove(&(0, Place::Both, Key::Speed)).map_or(1.0, |(_, speed)| speed.fixed);
        let within = link(&entries, Place::Within)?;
        let between = link(&entries, Place::Between)?;
        ensure!(
            within.is_some() || between.is_some(),
            "it describes no network. It needs at least lines such as \"latency = 2 us\" and \"bandwidth = 10 GB/s\""
        );
        Ok(Self { speed, within, between })
    }
}

/// Names in lower case, with single spaces between their words.
fn words(text: &str) -> String {
    text.to_lowercase().replace(['_', '-'], " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn heading(line: &str) -> Result<(u64, Place), String> {
    let expected = || "expected a heading such as [within nodes] or [between nodes, from 64 KiB]".to_owned();
    let inside = line[1..].strip_suffix(']').ok_or_else(expected)?.to_lowercase();
    let (place, from) = inside.split_once("from").unwrap_or((&inside, "0"));
    let place = match words(place.trim().trim_end_matches(',')).trim_end_matches('s') {
        "" => Place::Both,
        "within" | "within node" => Place::Within,
        "between" | "between node" => Place::Between,
        _ => return Err(expected()),
    };
    Ok((units::parse_size(from)?.0, place))
}

fn entry(line: &str) -> Result<(Key, Cost), String> {
    let (name, value) = line.split_once(['=', ':']).ok_or("expected a line such as \"latency = 2 us\"")?;
    let value = value.trim().trim_matches(['"', '\'', '“', '”']);
    let fixed = |fixed| Cost { fixed, per_byte: 0.0 };
    Ok(match &*words(name) {
        "speed" | "processor speed" | "cpu speed" => (Key::Speed, fixed(parse_speed(value)?)),
        "eager limit" if words(value) == "unlimited" => (Key::EagerLimit, fixed(f64::INFINITY)),
        "eager limit" => (Key::EagerLimit, fixed(units::parse_size(value)?.0 as f64)),
        "latency" => (Key::Latency, fixed(parse_delay(value)?)),
        "bandwidth" => (Key::Bandwidth, Cost { fixed: 0.0, per_byte: parse_bandwidth(value)? }),
        "overhead" => (Key::Overhead, cost(value)?),
        name => {
            let others = &Quantity::ALL[1..];
            let quantity = others.iter().find(|quantity| quantity.name() == name).ok_or_else(|| {
                let known = others.iter().map(|quantity| quantity.name()).collect::<Vec<_>>().join(", ");
                format!(
                    "unknown name. Use latency, bandwidth, overhead, {known}, eager limit or processor speed"
                )
            })?;
            (Key::Cost(*quantity), cost(value)?)
        }
    })
}

/// `2 us`, `2 us + size / 10 GB/s` or `size / 10 GB/s`.
fn cost(text: &str) -> Result<Cost, String> {
    let Some(at) = text.to_ascii_lowercase().find("size") else {
        return Ok(Cost { fixed: parse_delay(text)?, per_byte: 0.0 });
    };
    let (fixed, rate) = (text[..at].trim(), text[at + "size".len()..].trim());
    match (fixed.strip_suffix('+').or(fixed.is_empty().then_some("0")), rate.strip_prefix('/')) {
        (Some(fixed), Some(rate)) => {
            Ok(Cost { fixed: parse_delay(fixed)?, per_byte: parse_bandwidth(rate)? })
        }
        _ => Err("expected a cost such as 2 us + size / 10 GB/s".into()),
    }
}

/// Each band starts from the values of the one below it.
fn link(entries: &Entries, place: Place) -> Result<Option<Link>> {
    let own = || entries.iter().filter(|(key, _)| key.1 == place || key.1 == Place::Both);
    let has = |wanted| own().any(|(&(from, _, key), _)| from == 0 && key == wanted);
    let complete = has(Key::Latency) && has(Key::Bandwidth);
    let sections = entries.keys().any(|key| key.1 != Place::Both);
    if own().next().is_none() || !complete && sections && own().all(|(key, _)| key.1 == Place::Both) {
        return Ok(None);
    }
    let name = match place {
        _ if !sections => "the file",
        Place::Within => "[within nodes]",
        _ => "[between nodes]",
    };
    ensure!(
        has(Key::Latency),
        "{name} gives no latency for the smallest messages. Add \"latency = 2 us\" or the like"
    );
    ensure!(
        complete,
        "{name} gives no bandwidth for the smallest messages. Add \"bandwidth = 10 GB/s\" or the like"
    );

    let mut link = Link { eager_limit: EAGER_LIMIT, bands: Vec::new() };
    let mut band = Band::new(0);
    for (&(from, _, key), &(_, value)) in own() {
        if from > band.from {
            link.bands.push(band.clone());
            band.from = from;
        }
        let one_way = band.cost(Quantity::OneWay);
        match key {
            Key::Speed => {}
            Key::EagerLimit => link.eager_limit = value.fixed as u64,
            Key::Latency => band.set(Quantity::OneWay, Cost { fixed: value.fixed, ..one_way }),
            Key::Bandwidth => band.set(Quantity::OneWay, Cost { per_byte: value.per_byte, ..one_way }),
            Key::Overhead => {
                [Quantity::Send, Quantity::Receive].into_iter().for_each(|side| band.set(side, value))
            }
            Key::Cost(quantity) => band.set(quantity, value),
        }
    }
    link.bands.push(band);
    Ok(Some(link))
}
