//! The advice for people: a numbered list.

use std::io;

use trace_analysis::advise::LEAST_PERCENT;
use trace_base::units;

use super::waits::efficiency_sentence;
use super::{Csv, Render, Screen, or_empty};
use crate::words::advice::{Advice, Item};
use crate::words::problems::Words;

/// The message, stake and place of the first few items, as `run` ends with them.
pub fn briefly(advice: &Advice, screen: &mut Screen<'_>, items: usize) {
    if advice.advice.is_empty() {
        screen.line("There is nothing worth fixing.");
    }
    for (number, item) in (1..).zip(advice.advice.iter().take(items)) {
        let place = if item.place.is_empty() { String::new() } else { format!(" Where: {}.", item.place) };
        screen.hanging(
            &format!("{number}. "),
            &format!("{} At stake: {}.{place}", item.words.message, stake(advice, item)),
        );
    }
}

fn stake(advice: &Advice, item: &Item) -> String {
    let share = units::percent(units::share(item.saves_ns.0, advice.wall_ns.0));
    format!("{}, {share} of the run", units::time(item.saves_ns))
}

impl Render for Advice {
    fn table(&self, screen: &mut Screen<'_>) {
        let ranks = units::plural(self.ranks.into(), "rank");
        let wall = units::time(self.wall_ns);
        screen.line(format!("{}, {ranks}, {wall}. {}", self.program, efficiency_sentence(&self.efficiency)));
        if self.advice.is_empty() {
            screen.blank();
            screen.line(format!(
                "There is nothing worth fixing: no known problem costs {LEAST_PERCENT}% of the run."
            ));
        }
        let shown = screen.top(&self.advice, 5);
        for (number, item) in (1..).zip(shown) {
            screen.blank();
            screen.heading(format!("{number}. {}", item.words.message));
            let parts = [
                ("At stake", &stake(self, item)),
                ("Where", &item.place),
                ("Evidence", &item.words.evidence),
                ("Try", &item.words.remedy),
            ];
            for (label, text) in parts.into_iter().filter(|(_, text)| !text.is_empty()) {
                screen.line(format!("   {label}: {text}"));
            }
        }
        screen.more(self.advice.len() - shown.len());
        for note in &self.notes {
            screen.blank();
            screen.line(note);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["kind", "saves_ns", "rank", "file", "line", "message", "place", "evidence", "remedy"])?;
        self.advice.iter().try_for_each(|item| {
            let Item { words: Words { kind, message, evidence, remedy }, saves_ns, rank, place, .. } = item;
            let (file, line) = (or_empty(item.file.as_ref()), or_empty(item.line));
            csv.row(&[kind, saves_ns, rank, &file, &line, message, place, evidence, remedy])
        })
    }
}
