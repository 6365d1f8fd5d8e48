//! The answer of `slice` in words.

use serde::Serialize;
use trace_base::units;
use trace_slice::{Detail, KeeperKind, Line, NoteKind, Request};

/// A [`trace_slice::Summary`] as people and programs get it.
#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    pub(crate) facts: &'a trace_slice::Summary,
    pub(crate) keepers: Vec<Keeper<'a>>,
    pub(crate) notes: Vec<Note<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Keeper<'a> {
    #[serde(flatten)]
    pub facts: &'a trace_slice::Keeper,
    /// What would free its loops.
    pub remedy: String,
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
    pub fn new(facts: &'a trace_slice::Summary, request: &Request) -> Self {
        Self {
            facts,
            keepers: facts
                .keepers
                .iter()
                .map(|facts| Keeper { facts, remedy: remedy(facts, request) })
                .collect(),
            notes: facts.notes.iter().map(Note::new).collect(),
        }
    }
}

impl<'a> Note<'a> {
    pub fn new(facts: &'a trace_slice::Note) -> Self {
        Self { facts, message: message(facts) }
    }
}

pub(crate) fn place(at: Option<&Line>) -> String {
    at.map_or(String::new(), |at| format!("{}:{}", at.file, at.line))
}

fn remedy(keeper: &trace_slice::Keeper, request: &Request) -> String {
    let fix = format!("--fix-loop {}=COUNT", place(keeper.at.as_ref()));
    match keeper.kind {
        KeeperKind::Convergence if request.counts.is_some() => format!(
            "It ends by a convergence test, for which the run gave no count that holds for all ranks. {fix} would free them"
        ),
        KeeperKind::Convergence => format!(
            "It ends by a convergence test. --learn-loops, --loops-from TRACE or {fix} would free them, for an \
             approximate slice"
        ),
        KeeperKind::EarlyExit if request.keep_checks => {
            "It may end the program. If it can only fail, leaving out --keep-checks would free them".into()
        }
        KeeperKind::EarlyExit => {
            "It may end the program, and not only in failure. A failing exit status there would free them"
                .into()
        }
        KeeperKind::File => {
            "The program may read this file back. Compiling that output out would free them".into()
        }
        KeeperKind::UnknownCode => {
            "Code without source may use the results. If it is your own, adding its source may free them".into()
        }
        KeeperKind::Communication => "The pattern depends on these numbers, or on others that cannot be told from them. No option frees them".into(),
    }
}

fn message(note: &trace_slice::Note) -> String {
    const TIMING: &str = "and that steers the communication, so the matrices may differ from run to run. The \
                          slice's timing is not the original's";
    let (name, count) = match &note.detail {
        Detail::Function(text) | Detail::Obstacle(text) => (text.as_str(), 0),
        Detail::Count(count) => ("", *count),
        _ => ("", 0),
    };
    let loops = units::plural(count, "loop");
    let line = place(note.at.as_ref());
    match note.kind {
        NoteKind::Unsliced => format!("nothing is removed: {name}"),
        NoteKind::Approximate => match &note.detail {
            Detail::Passes(counts) => {
                let range = (*counts.iter().min().unwrap_or(&0), *counts.iter().max().unwrap_or(&0));
                let passes = units::range(&range);
                format!("this loop now runs {passes} times, whatever its test says, so the matrices are approximate")
            }
            Detail::Tests(count) => format!(
                "this loop's convergence test now repeats the {} that it had in the run, so on another input the \
                 matrices are approximate",
                units::plural(*count, "outcome")
            ),
            _ => "unknown functions now get approximate data. If they write results, run the slice in another folder".into(),
        },
        NoteKind::Convergence => format!(
            "this loop ends by a convergence test, which keeps the solver ({loops}). --learn-loops or \
             --fix-loop {line}=COUNT gives a faster, approximate slice"
        ),
        NoteKind::Wildcard => format!("{name} has the wildcard MPI_ANY_SOURCE: timing decides what it gets, {TIMING}"),
        NoteKind::Poll => format!("{name} polls: timing decides what it reports, {TIMING}"),
        NoteKind::Clock => format!("{name} gives another value in each run, as a clock does, {TIMING}"),
        NoteKind::EarlyExit => format!("this may end the program early, and deciding whether keeps {loops}"),
        NoteKind::Untimed => "this macro or header calls MPI and has loops too, which the skeleton takes to need no \
                              time. Move them into a function in a .c file"
            .into(),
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
