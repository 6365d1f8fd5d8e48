//! The JSON answers of `trace-tools`, in forms that are easy to compare.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Job, line_of};

/// `(from, to)` to `(messages, bytes)`, without the empty cells.
pub type Matrix = BTreeMap<(u64, u64), (u64, u64)>;

/// A matrix from `(from, to, messages, bytes)`. Entries for one pair add up.
pub fn cells(entries: impl IntoIterator<Item = (u64, u64, u64, u64)>) -> Matrix {
    let mut matrix = Matrix::new();
    for (from, to, messages, bytes) in entries.into_iter().filter(|entry| entry.2 > 0) {
        let cell = matrix.entry((from, to)).or_default();
        *cell = (cell.0 + messages, cell.1 + bytes);
    }
    matrix
}

/// The matrix in which each rank sends the same to the next, and the last to the first.
pub fn ring(ranks: u64, messages: u64, bytes: u64) -> Matrix {
    cells((0..ranks).map(|rank| (rank, (rank + 1) % ranks, messages, bytes)))
}

/// A whole number of an answer. Anything else fails the test.
#[track_caller]
pub fn number(value: &Value) -> u64 {
    let Some(number) = value.as_u64() else { panic!("{value} is no whole number") };
    number
}

/// A list of an answer. Anything else fails the test.
#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    let Some(list) = value.as_array() else { panic!("{value} is no list") };
    list
}

impl Job {
    /// The answer of `trace-tools COMMAND --format json ARGS`, whose status must be 0, or 1 for a finding.
    #[track_caller]
    pub fn ask(&self, command: &str, args: &[&str]) -> Value {
        let outcome = self.tool(&[&[command, "--format", "json"], args].concat());
        if outcome.status == 1 { outcome } else { outcome.succeeded() }.json()
    }

    /// The cells of `trace-tools matrix ARGS`.
    #[track_caller]
    pub fn matrix(&self, args: &[&str]) -> Matrix {
        let entry =
            |c: &Value| (number(&c["from"]), number(&c["to"]), number(&c["messages"]), number(&c["bytes"]));
        cells(list(&self.ask("matrix", args)["cells"]).iter().map(entry))
    }

    /// The point-to-point matrix, on which senders and receivers must agree.
    #[track_caller]
    pub fn messages(&self) -> Matrix {
        let sent = self.matrix(&[]);
        assert_eq!(self.matrix(&["--side", "recv"]), sent, "what was received (left) and sent (right)");
        sent
    }

    /// The rows of `trace-tools profile --by KEYS`.
    #[track_caller]
    pub fn rows(&self, keys: &str) -> Vec<Value> {
        list(&self.ask("profile", &["--by", keys])["rows"]).to_vec()
    }

    /// The one row of the profile by site that is for this function or its large-count form.
    #[track_caller]
    pub fn site_of(&self, function: &str) -> Value {
        let wanted = |row: &Value| row["function"] == function || row["function"] == format!("{function}_c");
        let rows: Vec<_> = self.rows("site").into_iter().filter(wanted).collect();
        assert_eq!(rows.len(), 1, "sites of {function}: {rows:?}");
        rows[0].clone()
    }

    /// Fails the test unless the one site of this function is the line marked `@mark` in that file.
    #[track_caller]
    pub fn assert_site(&self, function: &str, source: &str, mark: &str) {
        let site = self.site_of(function);
        let in_file = site["file"].as_str().is_some_and(|file| file.ends_with(source));
        assert!(in_file && site["line"] == line_of(source, mark), "not @{mark} in {source}: {site}");
    }

    /// One column of the profile by function, without the functions for which it is zero.
    #[track_caller]
    pub fn by_function(&self, column: &str) -> BTreeMap<String, u64> {
        let entry =
            |row: &Value| (row["function"].as_str().expect("a name").to_owned(), number(&row[column]));
        self.rows("function").iter().map(entry).filter(|(_, value)| *value > 0).collect()
    }

    /// The number of calls of each function, over all ranks.
    #[track_caller]
    pub fn calls(&self) -> BTreeMap<String, u64> {
        self.by_function("calls")
    }

    /// Fails the test unless these functions were called so often. It says nothing about the others.
    #[track_caller]
    pub fn assert_calls(&self, expected: &[(&str, u64)]) {
        let calls = self.calls();
        let found: Vec<_> = expected.iter().map(|&(f, _)| (f, calls.get(f).copied().unwrap_or(0))).collect();
        assert_eq!(found, expected, "all calls: {calls:?}");
    }
}
