//! What the tables of `scale` and `diff` have in common: call paths and counters.

use trace_base::units;
use trace_load::symbols::brief;
use trace_model::{Code, CounterRow, Path};

use super::counters::count_text;
use super::{Column, Screen, Table};

/// The name of a path among `all`: its label, and where others have that too, the function at which it parts from them.
pub fn path_name<'a>(path: &Path, all: impl Iterator<Item = &'a Path>) -> String {
    let shared = |other: &Path| path.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count();
    let parting = all.filter(|other| other.label == path.label && *other != path).map(shared).max();
    match parting.and_then(|depth| path.path.get(depth)) {
        Some(function) => format!("{}, under {}", path.label, brief(function)),
        None => path.label.clone(),
    }
}

/// Each counter's first and last count under these `titles`, and the code in which it changes most.
pub fn counters(screen: &mut Screen<'_>, counters: &[CounterRow], titles: [String; 2]) {
    let row = |CounterRow { counter, counts, parts }: &CounterRow| {
        let (first, last) = (counts[0], counts[counts.len() - 1]);
        let change =
            if first > 0 { units::signed_percent(last as f64 / first as f64 - 1.0) } else { "-".into() };
        let most = parts.first().map(|part| match &part.code {
            Code::Region(key) => format!("in {}", key.region),
            Code::Before(path) => format!("before {}", path.label),
        });
        vec![
            (Column::left("Counted outside MPI"), counter.clone()),
            (Column::right(titles[0].clone()), count_text(counter, first, units::count)),
            (Column::right(titles[1].clone()), count_text(counter, last, units::count)),
            (Column::right("Change"), change),
            (Column::name("Changes most"), most.unwrap_or_default()),
        ]
    };
    if !counters.is_empty() {
        screen.blank();
        screen.table(&Table::of(counters.iter().map(row)));
    }
}
