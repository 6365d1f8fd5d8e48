//! What the line table alone says of a call with a borrowed line.

use crate::symbols::instructions::{Effect, Instruction};

/// Consecutive instructions that have one line.
pub struct Row<'a> {
    pub file: &'a str,
    pub line: u32,
    pub instructions: Vec<Instruction>,
}

/// The row before a call's own, if that only works out the call's arguments and so has its true line.
/// The call is instruction `at` of row `row`, among the `rows` of its function.
pub fn row_of_arguments<'a>(rows: &'a [Row<'a>], (row, at): (usize, usize)) -> Option<&'a Row<'a>> {
    let ([earlier @ .., before], [own, later @ ..]) = rows.split_at(row) else { return None };
    let leaves = |it: &Instruction| it.effect.transfers_control();
    let has_effect = |it: &Instruction| it.effect != Effect::Compute;
    let is_same_line = |a: &Row<'_>, b: &Row<'_>| (a.file, a.line) == (b.file, b.line);

    // A statement stores, jumps or calls. Code that does none of these is the start of the next call,
    // unless it is a piece of a statement that the optimiser has spread over several rows.
    let is_unfinished = !before.instructions.iter().any(has_effect)
        && !earlier.iter().chain(later).any(|other| is_same_line(other, before));
    let leads_to_call = !own.instructions[..at].iter().any(leaves);
    // The call's line is borrowed from the procedure's head, or from a statement that is still to come.
    let is_to_come = later.iter().any(|other| is_same_line(other, own))
        || own.instructions[at + 1..].iter().any(has_effect);
    let is_borrowed = before.file == own.file && (own.line < before.line || is_to_come);
    (is_unfinished && leads_to_call && is_borrowed).then_some(before)
}
