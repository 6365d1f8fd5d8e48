//! The answer of `slice` in words.

use serde::Serialize;
use trace_base::units;
use trace_slice::{Detail, NoteKind};

/// A [`trace_slice::Summary`] as people and programs get it.
#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    pub(crate) facts: &'a trace_slice::Summary,
    pub(crate) notes: Vec<Note<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Note<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_slice::Note,
    /// What it means, and what to do.
    pub message: String,
}

impl<'a> Summary<'a> {
    /// Puts the notes into words.
    pub fn new(facts: &'a trace_slice::Summary) -> Self {
        Self {
            facts,
            notes: facts.notes.iter().map(|facts| Note { facts, message: message(facts) }).collect(),
        }
    }
}

fn message(note: &trace_slice::Note) -> String {
    const TIMING: &str = "and that steers the communication, so the matrices may differ from run to run. The \
                          slice's timing is not the original's";
    let (name, count) = match &note.detail {
        Detail::Function(text) | Detail::Obstacle(text) => (text.as_str(), 0),
        Detail::Count(count) => ("", *count),
        Detail::None => ("", 0),
    };
    let loops = units::plural(count, "loop");
    let line = note.at.as_ref().map_or(String::new(), |at| format!("{}:{}", at.file, at.line));
    match note.kind {
        NoteKind::Unsliced => format!("nothing is removed: {name}"),
        NoteKind::Approximate if note.detail == Detail::None => {
            "unknown functions now get approximate data. If they write results, run the slice in another folder".into()
        }
        NoteKind::Approximate => {
            format!("this loop now runs {count} times, whatever its test says, so the matrices are approximate")
        }
        NoteKind::Convergence => format!(
            "this loop ends by a convergence test, which keeps the solver ({loops}). If you know its count, \
             --fix-loop {line}=COUNT gives a faster, approximate slice"
        ),
        NoteKind::Wildcard => format!("{name} has the wildcard MPI_ANY_SOURCE: timing decides what it gets, {TIMING}"),
        NoteKind::Poll => format!("{name} polls: timing decides what it reports, {TIMING}"),
        NoteKind::Clock => format!("{name} gives another value in each run, as a clock does, {TIMING}"),
        NoteKind::EarlyExit => format!(
            "this may end the program early, and deciding whether keeps {loops}. Compile such checks out, as \
             -DNDEBUG does for assert"
        ),
        NoteKind::MpiIo => format!("the MPI-IO call {name} is dropped, so the slice's trace lacks it"),
        NoteKind::FileWritten => format!(
            "{name} stays, so the slice changes this file just as the original does, and keeps the work for it"
        ),
        NoteKind::NoMain => "main is not in these files, so all that other files could use of them stays. \
                             Give all of the program's sources"
            .into(),
        NoteKind::UnknownFunction => format!(
            "{name} is unknown, so it stays with everything that it can reach. If you have its source, add that"
        ),
    }
}
