//! The advice for people: a numbered list.

use std::io;

use trace_analysis::advise::LEAST_PERCENT;
use trace_base::units;

use super::efficiency::{NO_TIME, diagnosis, sentence};
use super::{Csv, Render, Screen, or_empty};
use crate::words::advice::{Advice, Item, is_notable};
use crate::words::problems::Words;

/// The efficiency, and the message, saving and place of the first few items, as `run` ends with them.
pub fn briefly(advice: &Advice, screen: &mut Screen<'_>, items: usize) {
    screen.line(sentence(&advice.efficiency));
    if advice.advice.is_empty() {
        screen.line(without_items(advice));
    }
    for (number, item) in (1..).zip(advice.advice.iter().take(items)) {
        let place = if item.place.is_empty() { String::new() } else { format!(" Where: {}.", item.place) };
        screen.hanging(
            &format!("{number}. "),
            &format!("{} Saves: {}.{place}", item.words.message, stake(advice, item)),
        );
    }
}

fn without_items(advice: &Advice) -> String {
    match is_notable(advice.lost_ns, advice.wall_ns) {
        false if advice.wall_ns.0 == 0 => NO_TIME.into(),
        true => {
            format!("No known mend would save {LEAST_PERCENT}% of the run. {}", diagnosis(&advice.efficiency))
        }
        false => {
            format!("There is nothing worth fixing: no known problem costs {LEAST_PERCENT}% of the run.")
        }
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
        screen.line(format!("{}, {ranks}, {wall}. {}", self.program, sentence(&self.efficiency)));
        if self.advice.is_empty() {
            screen.blank();
            screen.line(without_items(self));
        }
        let shown = screen.top(&self.advice, 5);
        for (number, item) in (1..).zip(shown) {
            screen.blank();
            screen.heading(format!("{number}. {}", item.words.message));
            let parts = [
                ("Saves", &stake(self, item)),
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
