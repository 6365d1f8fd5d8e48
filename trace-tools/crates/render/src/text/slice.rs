//! What `slice` removed, what it kept and why.

use std::cmp::Reverse;
use std::io;

use trace_base::units;
use trace_format::Nanos;
use trace_slice::{KeptLoop, Line, Link, NoteKind, Step, Verification};

use super::{Csv, Render, Screen};
use crate::words::slice::{Keeper, Note, Summary};

/// The steps of a chain that are shown at each of its ends, without `--top`.
const ENDS: usize = 4;

fn place(at: &Line) -> String {
    format!("{}:{}", at.file, at.line)
}

impl Render for Summary<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        let removed: usize = self.facts.files.iter().map(|file| file.removed_statements).sum();
        let statements: usize = self.facts.files.iter().map(|file| file.statements).sum();
        let loops = self.facts.removed_loops.len() + self.facts.kept_loops.len();
        screen.heading(match self.notes.iter().any(|note| note.facts.kind == NoteKind::Unsliced) {
            true => "Copied the program unchanged.".to_owned(),
            false => format!(
                "Removed {} of {} and {} of {}.{}",
                units::count(removed as u64),
                units::plural(statements as u64, "statement"),
                units::count(self.facts.removed_loops.len() as u64),
                units::plural(loops as u64, "loop"),
                if self.facts.approximate { " The slice is APPROXIMATE." } else { "" }
            ),
        });
        let mut files: Vec<_> = self.facts.files.iter().collect();
        files.sort_by_key(|file| Reverse(file.removed_statements));
        let files = screen.top(&files, 10);
        for file in files {
            let shown = screen.top(&file.removed_lines, 12);
            let lines = shown.iter().map(units::range).collect::<Vec<_>>().join(", ");
            let change = match file.removed_lines.len() - shown.len() {
                0 if shown.is_empty() => "nothing cut".to_owned(),
                0 => format!("cut in lines {lines}"),
                more => format!("cut in lines {lines} and {more} more places"),
            };
            screen.line(format!("  {}: {change}", file.output.display()));
        }
        screen.more(self.facts.files.len() - files.len());

        keepers(screen, &self.keepers);
        // The keepers have told of the others.
        let is_told = |note: &&Note| matches!(note.facts.kind, NoteKind::Convergence | NoteKind::EarlyExit);
        notes(screen, &self.notes.iter().filter(|note| !is_told(note)).collect::<Vec<_>>());
        assumed_checks(screen, &self.facts.assumed_checks);

        let (talking, computing): (Vec<_>, Vec<_>) =
            self.facts.kept_loops.iter().partition(|kept| kept.communicates);
        if !computing.is_empty() {
            screen.blank();
            screen.heading("Loops kept for what they compute:");
            let shown = screen.top(&computing, 5);
            for kept in shown {
                chain(screen, kept);
            }
            screen.more(computing.len() - shown.len());
        }
        if !talking.is_empty() {
            screen.blank();
            screen.heading("Loops kept for the calls in them:");
            let shown = screen.top(&talking, 10);
            for kept in shown {
                let call =
                    kept.chain.last().map_or(String::new(), |step| format!("  for {}", quote(&step.at)));
                screen.line(format!("  {}{call}", place(&kept.at)));
            }
            screen.more(talking.len() - shown.len());
        }
        if let Some(outcome) = &self.facts.verification {
            verification(screen, outcome);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["file", "line", "loop", "chain"])?;
        for kept in &self.facts.kept_loops {
            let chain: Vec<_> = kept.chain.iter().map(|step| place(&step.at)).collect();
            let fate = if kept.communicates { "communicates" } else { "kept" };
            csv.row(&[&kept.at.file, &kept.at.line, &fate, &chain.join(" ")])?;
        }
        self.facts.removed_loops.iter().try_for_each(|at| csv.row(&[&at.file, &at.line, &"removed", &""]))
    }
}

pub(super) fn quote(at: &Line) -> String {
    let text = at.text.replace('\t', " ");
    let end = if text.chars().count() > 56 { "..." } else { "" };
    format!("{}  {}{end}", place(at), text.chars().take(56).collect::<String>())
}

fn keepers(screen: &mut Screen<'_>, keepers: &[Keeper]) {
    if keepers.is_empty() {
        return;
    }
    screen.blank();
    screen.heading("What keeps the most computation, judged by how deep the loops lie:");
    for Keeper { facts, remedy } in keepers {
        screen
            .line(format!("  {}", facts.at.as_ref().map_or("Code outside these sources".to_owned(), quote)));
        let loops = units::plural(facts.loops as u64, "loop");
        screen.line(format!("    keeps {loops}, {} of what is left. {remedy}.", units::percent(facts.share)));
    }
}

pub(super) fn notes(screen: &mut Screen<'_>, notes: &[&Note]) {
    if !notes.is_empty() {
        screen.blank();
    }
    let shown = screen.top(notes, 20);
    for note in shown {
        let lead = note.facts.at.as_ref().map_or(String::new(), |at| format!("{}: ", place(at)));
        for line in format!("{lead}{}.", note.message).lines() {
            screen.painted("33", line);
        }
    }
    screen.more(notes.len() - shown.len());
}

pub(super) fn assumed_checks(screen: &mut Screen<'_>, checks: &[Line]) {
    if checks.is_empty() {
        return;
    }
    screen.blank();
    screen.heading("Checks that are taken to pass, unless you add --keep-checks:");
    let shown = screen.top(checks, 10);
    for check in shown {
        screen.line(format!("  {}", quote(check)));
    }
    screen.more(checks.len() - shown.len());
}

fn chain(screen: &mut Screen<'_>, kept: &KeptLoop) {
    screen.line(format!("  {}", quote(&kept.at)));
    let steps = &kept.chain;
    let hidden = if screen.style.top.is_none() && steps.len() > 2 * ENDS + 1 {
        ENDS..steps.len() - ENDS
    } else {
        0..0
    };
    for (index, Step { link, at }) in steps.iter().enumerate() {
        let link = match link {
            Link::Start => "runs",
            Link::Data => "used by",
            Link::Message => "received by",
            Link::Call => "which calls",
            Link::Control => "which steers",
        };
        if kept.shortened && hidden.is_empty() && index + 1 == steps.len() {
            screen.line("    ...");
        }
        if !hidden.contains(&index) {
            screen.line(format!("    {link:<12}  {}", quote(at)));
        } else if index == hidden.start {
            screen.line(format!("    {} more steps: --top all", hidden.len()));
        }
    }
    if kept.reaches_unknown_code {
        screen.line("    which code outside these sources may use");
    }
}

fn verification(screen: &mut Screen<'_>, outcome: &Verification) {
    screen.blank();
    screen.heading(format!(
        "{} on {}: {} in the original, which took {}; the slice took {}.",
        if outcome.equal { "The matrices are equal" } else { "The matrices DIFFER" },
        units::plural(outcome.ranks.into(), "rank"),
        units::plural(outcome.messages, "message"),
        units::time(Nanos(outcome.original_ns)),
        units::time(Nanos(outcome.slice_ns)),
    ));
    let shown = screen.top(&outcome.differences, 10);
    for cell in shown {
        let amount =
            |(messages, bytes)| format!("{}, {} B", units::plural(messages, "message"), units::count(bytes));
        let (original, slice) = (amount(cell.original), amount(cell.slice));
        screen.line(format!(
            "  {} {} to {}: {original}; in the slice {slice}",
            cell.traffic, cell.from, cell.to
        ));
    }
    screen.more(outcome.differences.len() - shown.len());
}
