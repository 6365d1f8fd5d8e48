//! Pairs a procedure's calls of one callee with the source's statements that make them.

use std::ops::RangeInclusive;

/// What the line table says of one call instruction.
#[derive(Clone, Copy)]
pub struct Compiled {
    /// Its line, which may be borrowed.
    pub line: u32,
    /// The line of the row before its own.
    pub line_before: Option<u32>,
}

/// The line of `calls[at]`, if the `statements` tell. Both lists are in ascending order.
pub fn line_of(calls: &[Compiled], at: usize, statements: &[RangeInclusive<u32>]) -> Option<u32> {
    let own = calls[at];
    let statement_of = |call: &Compiled| statements.iter().position(|lines| lines.contains(&call.line));
    // A call may borrow the line of a later one. Only code that was moved has that of an earlier one.
    let is_in_place = |(at, call)| statement_of(call).is_none_or(|statement| statement >= at);
    let is_free = |&it: &usize| calls.iter().all(|call| statement_of(call) != Some(it));

    // Calls in a row may share one row of the line table. The statements after the first's then have no call.
    let is_in_same_row = |call: &&Compiled| (call.line, call.line_before) == (own.line, own.line_before);
    let place_in_row = calls[..at].iter().rev().take_while(is_in_same_row).count();
    let along_row_from = |first: usize| {
        let later = first + place_in_row;
        if later < statements.len() && (first + 1..=later).all(|it| is_free(&it)) { later } else { first }
    };

    let chosen = if calls.len() == statements.len() && calls.iter().enumerate().all(is_in_place) {
        at
    } else if let Some(own) = statement_of(&own) {
        along_row_from(own)
    } else {
        // The optimiser has moved or copied calls. Of the statements whose line no call has, this one's
        // is the next after the code that leads to it.
        let mut free = (0..statements.len()).filter(is_free);
        let before = own.line_before.unwrap_or(own.line);
        along_row_from(free.clone().find(|&it| *statements[it].end() >= before).or_else(|| free.next_back())?)
    };
    let lines = &statements[chosen];
    Some(if lines.contains(&own.line) { own.line } else { *lines.start() })
}
