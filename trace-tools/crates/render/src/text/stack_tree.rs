//! The merged tree of the ranks' stacks.

use trace_base::units;
use trace_check::Branch;

use super::{Column, Screen, Table};
use crate::words::check::state;

/// Of a longer run of frames, the outermost two and the innermost are shown.
const SHOWN_FRAMES: usize = 8;
/// Past so many rows, only the branch with the most ranks is followed at each fork.
const SHOWN_ROWS: usize = 50;

struct Drawing {
    table: Table,
    rows: usize,
    /// Whether the user has asked for more than the usual.
    shows_all: bool,
    has_left_out: bool,
}

pub(super) fn draw(screen: &mut Screen<'_>, roots: &[Branch]) {
    if roots.is_empty() {
        return;
    }
    let table = Table::new([Column::left("Ranks"), Column::left("Stack"), Column::left("State").minor()]);
    let shows_all = screen.style.top.is_some_and(|top| top.0 > SHOWN_ROWS);
    let mut drawing = Drawing { table, rows: 0, shows_all, has_left_out: false };
    match roots {
        [only] => drawing.branch(only, "", ""),
        _ => drawing.fork(roots, ""),
    }
    screen.blank();
    screen.table(&drawing.table);
    if drawing.has_left_out {
        screen.line("The whole tree: --top all");
    }
}

impl Drawing {
    fn row(&mut self, cells: [&str; 3]) {
        self.table.row(cells);
        self.rows += 1;
    }

    /// Draws the `branches` of one frame, each of whose rows begins with `margin`.
    fn fork(&mut self, branches: &[Branch], margin: &str) {
        let Some((last, others)) = branches.split_last() else { return };
        let lead = format!("{margin}+- ");
        for (at, branch) in others.iter().enumerate() {
            if self.rows >= SHOWN_ROWS && !self.shows_all {
                self.row(["", &format!("{lead}({} more)", units::count((others.len() - at) as u64)), ""]);
                self.has_left_out = true;
                break;
            }
            self.branch(branch, &lead, &format!("{margin}|  "));
        }
        self.branch(last, &lead, &format!("{margin}   "));
    }

    /// Draws a branch whose first row begins with `lead`, and the others with `margin`.
    fn branch(&mut self, branch: &Branch, lead: &str, margin: &str) {
        let mut lines = Vec::from_iter(branch.frames.iter().map(ToString::to_string));
        if lines.len() > SHOWN_FRAMES + 1 && !self.shows_all {
            let left_out = lines.len() - SHOWN_FRAMES;
            lines.splice(2..2 + left_out, [format!("({} more)", units::count(left_out as u64))]);
            self.has_left_out = true;
        }
        if lines.is_empty() {
            lines.push("(no further frame is known)".into());
        }
        let (ranks, states) =
            (branch.ranks.abridged(3), Vec::from_iter(branch.states.iter().copied().map(state)));
        for (at, line) in lines.iter().enumerate() {
            let is_leaf = at + 1 == lines.len() && branch.branches.is_empty();
            let (ranks, start) = if at == 0 { (&*ranks, lead) } else { ("", margin) };
            self.row([
                ranks,
                &format!("{start}{line}"),
                &if is_leaf { states.join(", ") } else { String::new() },
            ]);
        }
        self.fork(&branch.branches, margin);
    }
}
