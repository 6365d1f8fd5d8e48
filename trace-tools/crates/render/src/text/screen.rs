//! Where the form for people is written: a terminal of some width, or a file.

use std::io::{self, IsTerminal, Write};
use std::str::FromStr;

use trace_base::text::safe;
use trace_base::units;

use super::Table;
use super::columns::wrap;

/// What the reader's device can show, and how much the reader wants.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// The columns to fit. Without a limit nothing is cut or wrapped.
    pub width: Option<usize>,
    /// Whether to use colour.
    pub colour: bool,
    /// Whether it is a terminal.
    pub terminal: bool,
    /// How many rows of a long list to show, if the user said.
    pub top: Option<Top>,
}

impl Style {
    /// A style of `width` columns, without colour.
    pub fn plain(width: usize) -> Self {
        Self { width: Some(width), colour: false, terminal: false, top: None }
    }

    /// The columns that a picture should fit.
    pub fn columns(&self) -> usize {
        self.width.unwrap_or(100)
    }

    /// The style of stdout or stderr. `COLUMNS` overrides the width.
    pub fn of(stream: impl IsTerminal + std::os::fd::AsFd) -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let terminal = stream.is_terminal();
        let measured = terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into());
        let width = variable("COLUMNS").parse().ok().filter(|&width| width > 0).or(measured);
        let colour = terminal && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb";
        Self { width: width.map(|width: usize| width.clamp(40, 1000)), colour, terminal, top: None }
    }
}

/// A number of rows, or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Top(pub usize);

impl FromStr for Top {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            all if all.eq_ignore_ascii_case("all") => Ok(Self(usize::MAX)),
            number => number.parse().map(Self).map_err(|_| "expected a number, or all".into()),
        }
    }
}

/// Writes lines. Text passes through [`safe`]; a failure to write is kept for the end.
pub struct Screen<'a> {
    /// What it can show.
    pub style: Style,
    out: &'a mut dyn Write,
    result: io::Result<()>,
}

impl<'a> Screen<'a> {
    /// Begins the output.
    pub fn new(out: &'a mut dyn Write, style: Style) -> Self {
        Self { style, out, result: Ok(()) }
    }

    /// The columns that a picture should fit.
    pub fn width(&self) -> usize {
        self.style.columns()
    }

    /// Writes a line as it is. It must hold no text from a trace that has not been made [`safe`].
    pub fn raw(&mut self, line: &str) {
        if self.result.is_ok() {
            self.result = writeln!(self.out, "{line}");
        }
    }

    /// `text` with an SGR code such as `1` (bold) or `31` (red), where there is colour.
    pub fn paint(&self, code: &str, text: &str) -> String {
        if self.style.colour && !code.is_empty() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    /// Writes a paragraph in a colour of [`paint`](Self::paint).
    pub fn painted(&mut self, code: &str, text: impl AsRef<str>) {
        for line in wrap(&safe(text.as_ref()), self.style.width.unwrap_or(usize::MAX)) {
            self.raw(&self.paint(code, &line));
        }
    }

    /// Writes a paragraph, wrapped to the width. Its lines keep the indentation of the first.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.painted("", text);
    }

    /// Writes a paragraph beside `lead`, with its further lines below its first.
    pub fn hanging(&mut self, lead: &str, text: &str) {
        let mut lead = safe(lead).into_owned();
        let room = self.style.width.unwrap_or(usize::MAX);
        for line in wrap(&safe(text), room.saturating_sub(super::width(&lead))) {
            self.raw(format!("{lead}{line}").trim_end());
            lead = " ".repeat(super::width(&lead));
        }
    }

    /// Writes a paragraph in bold.
    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.painted("1", text);
    }

    /// Writes an empty line.
    pub fn blank(&mut self) {
        self.raw("");
    }

    /// Writes a table, fitted to the width.
    pub fn table(&mut self, table: &Table) {
        for (index, line) in table.lines(self.style.width).enumerate() {
            self.raw(&self.paint(if index == 0 && table.has_titles() { "1" } else { "" }, &line));
        }
    }

    /// The first of `rows`: as many as `--top` says, or else about `usual`.
    pub fn top<'r, T>(&self, rows: &'r [T], usual: usize) -> &'r [T] {
        // "1 more" would take the line that the row itself could have.
        let usual = if rows.len() == usual.saturating_add(1) { rows.len() } else { usual };
        &rows[..rows.len().min(self.style.top.map_or(usual, |top| top.0))]
    }

    /// Says how to see the rows that [`top`](Self::top) left out, if there are any.
    pub fn more(&mut self, left_out: usize) {
        if left_out > 0 {
            self.line(format!("{} more: --top all", units::count(left_out as u64)));
        }
    }

    /// Whether everything was written.
    pub fn finish(self) -> io::Result<()> {
        self.result
    }
}
