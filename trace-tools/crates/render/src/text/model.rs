//! The formulae and the block profile of `model`.

use std::io;

use trace_base::units;
use trace_format::Nanos;
use trace_slice::Term;

use super::slice::{assumed_checks, notes, quote};
use super::{Column, Csv, Render, Screen, Table};
use crate::words::model::{Model, sum};

/// Without `--top`, a formula leaves out the terms that had less than this share of its time.
const SMALL: f64 = 0.005;

impl Render for Model<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        let facts = self.facts;
        match facts.computation_ns.zip(facts.fit_error) {
            Some((time, error)) => {
                let ranks: Vec<_> =
                    facts.runs.iter().map(|&ranks| units::plural(ranks.into(), "rank")).collect();
                screen.heading(format!(
                    "{}, learnt on {}: {} of computation, which the costs fit within {}.",
                    facts.program,
                    ranks.join(" and "),
                    units::time(Nanos(time)),
                    units::percent(error)
                ));
                if facts.optimised_by_default {
                    screen.line("It was built with -O2, since the flags give no level.");
                }
            }
            None => {
                screen.heading(format!("{}, without a run.", facts.program));
                screen.line(
                    "With a line's number, t is the cost of the block there, e that of an element, n the passes of the \
                     loop, and p the probability of the branch.",
                );
            }
        }
        screen.blank();
        screen.heading("Computation of one rank:");
        formula(screen, "  ", &facts.terms);
        screen.blank();
        screen.heading("Of one call:");
        let shown = screen.top(&self.formulae, 10);
        for row in shown {
            formula(screen, &format!("  {}: ", row.facts.function), &row.facts.terms);
        }
        screen.more(self.formulae.len() - shown.len());
        if shown.iter().flat_map(|row| &row.facts.terms).any(|term| term.guess) {
            screen.line("A term with ~ is a guess: a count or a probability in it is that of the run.");
        }
        blocks(screen, facts);
        branches(screen, facts);
        notes(screen, &self.notes.iter().collect::<Vec<_>>());
        assumed_checks(screen, &facts.assumed_checks);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        if self.facts.runs.is_empty() {
            csv.cells(["function", "file", "line", "formula"])?;
            let mut rows = self.formulae.iter();
            return rows.try_for_each(|it| {
                csv.row(&[&it.facts.function, &it.facts.file, &it.facts.line, &it.formula])
            });
        }
        csv.cells(["function", "file", "line", "count", "time_ns"])?;
        let mut blocks = self.facts.blocks.iter();
        blocks.try_for_each(|it| csv.row(&[&it.function, &it.at.file, &it.at.line, &it.count, &it.time_ns]))
    }
}

fn formula(screen: &mut Screen<'_>, lead: &str, terms: &[Term]) {
    let whole: f64 = terms.iter().filter_map(|term| term.in_run_ns).sum();
    let is_shown =
        |term: &&Term| screen.style.top.is_some() || term.in_run_ns.is_none_or(|it| it >= whole * SMALL);
    let count = terms.iter().take_while(is_shown).count();
    let rest = match terms.len() - count {
        0 => String::new(),
        rest => format!(" + {}", units::plural(rest as u64, "small term")),
    };
    screen.hanging(lead, &(sum(&terms[..count]) + &rest));
}

fn blocks(screen: &mut Screen<'_>, facts: &trace_slice::Model) {
    let Some(whole) = facts.computation_ns else { return };
    let titles = ["Time", "Share", "Count"].map(Column::right);
    let mut table = Table::new(titles.into_iter().chain([Column::left("Block")]));
    let shown = screen.top(&facts.blocks, 8);
    for block in shown {
        let share = units::percent(units::share(block.time_ns, whole));
        table.row([units::time(Nanos(block.time_ns)), share, units::count(block.count), quote(&block.at)]);
    }
    screen.blank();
    screen.table(&table);
    screen.more(facts.blocks.len() - shown.len());
}

fn branches(screen: &mut Screen<'_>, facts: &trace_slice::Model) {
    if facts.branches.is_empty() {
        return;
    }
    let mut branches: Vec<_> = facts.branches.iter().collect();
    branches.sort_by_key(|branch| std::cmp::Reverse(branch.count));
    let mut table = Table::new([Column::right("Taken"), Column::right("Count"), Column::left("Branch")]);
    let shown = screen.top(&branches, 5);
    for branch in shown {
        table.row([units::percent(branch.probability), units::count(branch.count), quote(&branch.at)]);
    }
    screen.blank();
    screen.table(&table);
    screen.more(branches.len() - shown.len());
}
