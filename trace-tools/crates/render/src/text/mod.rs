//! Shows the values that the analyses return: as a table for people, as JSON, or as CSV.

pub mod advise;
mod calibrate;
mod check;
mod columns;
mod compared;
mod counters;
mod csv;
pub mod diff;
mod dump;
pub mod efficiency;
mod explore;
pub mod heat_map;
pub mod info;
pub mod iterations;
mod jobs;
mod json_layout;
mod lines;
mod matrix;
mod model;
pub mod patch;
pub mod paths;
mod place;
mod predict;
pub mod profile;
mod recorded;
mod resources;
pub mod scale;
mod screen;
mod simulation;
mod slice;
mod stack_tree;
mod table;
mod threads;
mod timed;
pub mod waits;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;

pub use check::Snapshot;
pub use columns::{shorten, width};
pub use csv::{Csv, or_empty};
pub use dump::DumpWriter;
use json_layout::JsonLayout;
pub use screen::{Screen, Style, Top};
pub use table::{Column, Table};
pub use timed::Timed;

/// A value that a command can print. Its JSON is its `Serialize`.
pub trait Render: Serialize {
    /// The form for people. It opens with the answer, and says what it leaves out.
    fn table(&self, screen: &mut Screen<'_>);

    /// A header, then the main list with whole nanoseconds and bytes.
    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()>;
}

/// The forms of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// For people.
    #[default]
    Table,
    /// The whole answer, with whole nanoseconds and bytes.
    Json,
    /// The main list, likewise.
    Csv,
}

/// Writes a value in one of the forms.
pub fn write(value: &impl Render, format: Format, style: Style, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Table => {
            let mut screen = Screen::new(out, style);
            value.table(&mut screen);
            screen.finish()
        }
        Format::Json => {
            let layout = JsonLayout(style.terminal.then(PrettyFormatter::new));
            value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, layout))?;
            writeln!(out)
        }
        Format::Csv => {
            let mut csv = Csv::new(out);
            value.csv(&mut csv)?;
            csv.finish()
        }
    }
}
