//! Results go to stdout, and everything else to stderr.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use trace_base::text::safe;
use trace_render::text::{self, Format, Render, Screen, Style, Top};

use super::listener::{self, Message};
use super::values::{FORMATS, one_of};

/// `--json` and `--csv`, which people type for `--format json` and `--format csv`.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[group(multiple = false, conflicts_with = "format")]
pub struct Shorthands {
    #[arg(long, hide = true)]
    json: bool,
    #[arg(long, hide = true)]
    csv: bool,
}

impl Shorthands {
    /// What each makes of `--format`.
    pub const FORMATS: [(&str, &str, &str); 2] = [("json", "true", "json"), ("csv", "true", "csv")];
}

/// The form of the answer.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// A table for people, or JSON or CSV with whole nanoseconds and bytes
    #[arg(long, value_parser = one_of(FORMATS), default_value = "table", ignore_case = true)]
    #[arg(default_value_ifs = Shorthands::FORMATS)]
    pub format: Format,
    /// Other ways to give the format.
    #[command(flatten)]
    pub shorthands: Shorthands,
    /// How many rows a table shows: a number, or all. JSON and CSV have all
    #[arg(long, value_name = "N")]
    pub top: Option<Top>,
    /// Whether a launcher passes stdout on. Open MPI's is a terminal even if the answer goes to a file.
    #[arg(skip)]
    pub relayed: bool,
}

impl Output {
    /// The style of stdout.
    pub fn style(&self) -> Style {
        if listener::is_present() {
            return Style { width: None, colour: false, terminal: false, top: self.top };
        }
        let style = Style { top: self.top, ..Style::of(io::stdout()) };
        if self.relayed { Style { colour: false, terminal: false, ..style } } else { style }
    }

    /// Prints the answer.
    pub fn print(&self, value: &impl Render) -> Result<()> {
        listener::tell_header(|out| text::write(value, Format::Csv, self.style(), out));
        to_stdout(|out| text::write(value, self.format, self.style(), out))
    }
}

/// Lets `write` use a buffered stdout. A reader that has gone, such as `head`, is no error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let stdout: &mut dyn Write =
        if listener::is_present() { &mut listener::Stdout } else { &mut io::stdout().lock() };
    let mut out = BufWriter::with_capacity(1 << 16, stdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the answer"),
    }
}

/// Writes a message to stderr. Only errors may have several lines.
fn say(colour: &str, kind: &str, lines: &[&str]) {
    let mut bytes = Vec::new();
    let mut screen = Screen::new(&mut bytes, Style { width: None, ..Style::of(io::stderr()) });
    for (index, line) in lines.iter().enumerate() {
        let lead = if index == 0 { screen.paint(colour, &format!("{kind}: ")) } else { String::new() };
        screen.raw(&(lead + &safe(line)));
    }
    _ = io::stderr().write_all(&bytes);
}

/// Tells the user something that does not affect the answer.
pub fn note(text: &str) {
    match listener::is_present() {
        true => _ = listener::tell(Message::Note(safe(text).into())),
        false => say("36", "note", &[text]),
    }
}

/// Tells the user why the answer may be partial.
pub fn warn(text: &str) {
    match listener::is_present() {
        true => _ = listener::tell(Message::Warning(safe(text).into())),
        false => say("33", "warning", &[text]),
    }
}

/// Tells the user why there is no answer.
pub fn complain(error: &anyhow::Error) {
    say("1;31", "trace-tools", &format!("{error:#}").lines().collect::<Vec<_>>());
}

/// The status of a command that has an answer: 1 if that is an error in the user's program.
pub(super) fn status(found_error: bool) -> ExitCode {
    u8::from(found_error).into()
}
