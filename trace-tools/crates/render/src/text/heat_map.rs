//! Draws a matrix: with its numbers where they fit, and otherwise in shades.

use trace_analysis::matrix::{Metric, Picture, Volume};
use trace_base::text::safe;
use trace_base::units;
use trace_format::Bytes;

use super::{Screen, shorten, width};

/// From light to heavy. The marks tell the levels apart where there is no colour.
const SHADES: [(&str, &str); 5] =
    [("··", "38;5;31"), ("░░", "38;5;37"), ("▒▒", "38;5;142"), ("▓▓", "38;5;208"), ("██", "38;5;196")];
const LABEL: usize = 13;

/// How many rows and columns fit a screen of this width.
pub fn bins(width: usize) -> u32 {
    (width.saturating_sub(LABEL + 3) / 2).clamp(8, 64) as u32
}

/// The upper end of each shade: in equal steps, or in equal ratios where the values lie far apart.
struct Scale([u64; SHADES.len()]);

impl Scale {
    fn new(values: impl Iterator<Item = u64> + Clone) -> Self {
        let least = values.clone().min().unwrap_or(0).max(1) as f64;
        let most = values.max().unwrap_or(0);
        Self(std::array::from_fn(|level| match (level + 1) as f64 / SHADES.len() as f64 {
            1.0.. => most,
            share if most as f64 > 20.0 * least => (least * (most as f64 / least).powf(share)) as u64,
            share => (most as f64 * share) as u64,
        }))
    }

    fn level(&self, value: u64) -> usize {
        self.0.partition_point(|&end| end < value)
    }
}

fn amount(metric: Metric, value: u64) -> String {
    match metric {
        Metric::Bytes => units::bytes(Bytes(value)),
        Metric::Messages if value < 1_000_000 => units::count(value),
        Metric::Messages => units::short_count(value),
    }
}

fn right(text: &str, columns: usize) -> String {
    " ".repeat(columns.saturating_sub(width(text))) + text
}

/// Draws the picture, and says whether it has the numbers.
pub fn draw(picture: &Picture, screen: &mut Screen<'_>) -> bool {
    let Picture { metric, cells, .. } = picture;
    let value = |cell: &Volume| (cell.messages > 0).then(|| metric.of(*cell));
    let values = cells.iter().flatten().filter_map(value);
    let scale = Scale::new(values.clone());
    let [rows, columns] = (picture.labels.each_ref()).map(|labels| {
        labels.iter().map(|label| shorten(&safe(label), LABEL).into_owned()).collect::<Vec<_>>()
    });
    let margin = rows.iter().map(|label| width(label)).max().unwrap_or(0);
    let widths = values
        .clone()
        .map(|value| width(&amount(*metric, value)))
        .chain(columns.iter().map(|label| width(label)));
    let cell_width = widths.max().unwrap_or(0) + 2;
    let numbers = margin + cell_width * columns.len() <= screen.width() && columns.len() <= 24;

    let titles = if numbers {
        columns.iter().map(|label| right(label, cell_width)).collect()
    } else {
        ruler(&columns)
    };
    screen.raw(&screen.paint("1", &(" ".repeat(margin) + &titles)));
    for (label, row) in rows.iter().zip(cells) {
        let cell = |cell| match value(cell).map(|value| (value, SHADES[scale.level(value)])) {
            Some((value, (_, colour))) if numbers => {
                screen.paint(colour, &right(&amount(*metric, value), cell_width))
            }
            Some((_, (mark, colour))) => screen.paint(colour, mark),
            None if numbers => right(".", cell_width),
            None => "  ".into(),
        };
        let label = screen.paint("1", &right(label, margin));
        let row = row.iter().map(cell).collect::<String>();
        screen.raw(&if numbers { label + &row } else { format!("{label} │{row}│") });
    }
    if !numbers {
        let used = (0..SHADES.len()).filter(|&level| values.clone().any(|value| scale.level(value) == level));
        let entry = |level: usize| {
            format!("{} {}", screen.paint(SHADES[level].1, SHADES[level].0), amount(*metric, scale.0[level]))
        };
        screen.raw(&format!(
            "{}  up to  {}",
            " ".repeat(margin),
            used.map(entry).collect::<Vec<_>>().join("  ")
        ));
    }
    numbers
}

/// Where each of some columns begins, as many as there is room to name.
fn ruler(labels: &[String]) -> String {
    let is_range = |label: &str| label.chars().all(|c| c.is_ascii_digit() || c == '-');
    let first = |label: &'_ String| match is_range(label) {
        true => label.split('-').next().unwrap_or(label).to_owned(),
        false => label.split("..").find(|part| !part.is_empty()).unwrap_or(label).to_owned(),
    };
    let firsts: Vec<String> = labels.iter().map(first).collect();
    let step =
        (firsts.iter().map(|label| width(label)).max().unwrap_or(0) + 2).div_ceil(2).next_power_of_two();
    let ticks = firsts.iter().step_by(step).map(|label| label.clone() + &" ".repeat(2 * step - width(label)));
    format!("  {}", ticks.collect::<String>().trim_end())
}
