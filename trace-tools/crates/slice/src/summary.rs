//! The answer of `slice`: what went, what stayed and why, and what to be wary of.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

/// What a slicing did.
#[derive(Serialize, Default)]
pub struct Summary {
    /// One for each source.
    pub files: Vec<SlicedFile>,
    /// Whether a loop's count was fixed, so that the matrices may differ from the original's.
    pub approximate: bool,
    /// The loops that no longer run, nested ones included.
    pub removed_loops: Vec<Line>,
    /// The checks that are taken to pass, and no longer made.
    pub assumed_checks: Vec<Line>,
    /// The few statements that keep the most computation, the heaviest first.
    #[serde(skip)]
    pub keepers: Vec<Keeper>,
    /// The loops that still run: first those that compute, the heaviest leading.
    pub kept_loops: Vec<KeptLoop>,
    /// What the user should know before trusting the slice.
    #[serde(skip)]
    pub notes: Vec<Note>,
    /// The outcome of `--verify`.
    pub verification: Option<Verification>,
}

/// One source and its slice.
#[derive(Serialize)]
pub struct SlicedFile {
    /// The original.
    pub file: String,
    /// The slice.
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    /// Statements in the original.
    pub statements: usize,
    /// Those that no longer run.
    pub removed_statements: usize,
    /// The first and last line of each stretch of removed text.
    pub removed_lines: Vec<(u32, u32)>,
}

/// A path need not be UTF-8, but JSON must.
pub(crate) fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// A line of the original.
#[derive(Serialize, Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// Its file.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// Its text, without the indentation.
    pub text: String,
}

/// A statement to which loops owe their place in the slice.
#[derive(Serialize)]
pub struct Keeper {
    /// What it is.
    pub kind: KeeperKind,
    /// Where it is, unless it is outside the sources.
    #[serde(flatten)]
    pub at: Option<Line>,
    /// How many loops it keeps.
    pub loops: usize,
    /// Their part of the kept computation, as the nesting of loops suggests. Two keepers may keep the same loops.
    pub share: f64,
}

/// Why a statement needs the results of loops.
#[derive(Serialize, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum KeeperKind {
    /// It is a loop that runs until the computation converges.
    Convergence,
    /// It decides whether the program ends early.
    EarlyExit,
    /// It opens a file that has to be written.
    File,
    /// It calls code without source, which may use them.
    UnknownCode,
    /// They decide what MPI is told, or whether it is called.
    Communication,
}

/// A loop that the slice has to run.
#[derive(Serialize)]
pub struct KeptLoop {
    /// Where it starts.
    #[serde(flatten)]
    pub at: Line,
    /// Whether there is communication in it.
    pub communicates: bool,
    /// From a statement in the loop to the call that needs it.
    pub chain: Vec<Step>,
    /// Whether steps are left out before the last one, because the chain is very long.
    pub shortened: bool,
    /// Whether the chain ends, not at a call, but in something that code outside the sources can reach.
    pub reaches_unknown_code: bool,
}

/// One statement in a chain of dependences.
#[derive(Serialize)]
pub struct Step {
    /// How it depends on the step before.
    pub link: Link,
    /// The statement.
    #[serde(flatten)]
    pub at: Line,
}

/// A kind of dependence.
#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// It is the first step, in the loop.
    Start,
    /// It uses a value from the step before.
    Data,
    /// It receives what the step before sends.
    Message,
    /// The step before decides whether it runs.
    Control,
    /// The step before calls its function.
    Call,
}

/// A caveat.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    /// What it is about.
    pub kind: NoteKind,
    /// Where, unless it is about the whole program.
    #[serde(flatten)]
    pub at: Option<Line>,
    /// What else there is to say.
    #[serde(skip)]
    pub detail: Detail,
}

/// What a note names, beyond its kind and line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Nothing more.
    None,
    /// The function that the line calls.
    Function(String),
    /// How many loops the line keeps.
    Count(u64),
    /// The passes of a fixed loop, each time that it runs.
    Passes(Vec<u32>),
    /// How often a run made the test that has been replaced by its outcomes.
    Tests(u64),
    /// The error that stopped the slicing.
    Obstacle(String),
}

/// What a note is about, most important first.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// Nothing could be removed.
    Unsliced,
    /// A loop's count was fixed.
    Approximate,
    /// A loop runs until the computation converges.
    Convergence,
    /// A receive from any source steers the communication.
    Wildcard,
    /// A test for completion steers it.
    Poll,
    /// A clock steers it.
    Clock,
    /// A check that may end the program keeps loops.
    EarlyExit,
    /// A macro or a header has both MPI and loops, and a skeleton cannot charge for those.
    Untimed,
    /// An MPI-IO call is gone.
    MpiIo,
    /// The slice writes a file, as the original does.
    FileWritten,
    /// `main` is not among the sources.
    NoMain,
    /// A function without source or model is called.
    UnknownFunction,
}

/// Both versions, run once.
#[derive(Serialize)]
pub struct Verification {
    /// Whether all matrices agree.
    pub equal: bool,
    /// The ranks in the run.
    pub ranks: u32,
    /// The messages of the original, of all kinds.
    pub messages: u64,
    /// The original's run time.
    pub original_ns: u64,
    /// The slice's run time.
    pub slice_ns: u64,
    /// The cells that differ.
    pub differences: Vec<Difference>,
}

/// A cell that differs.
#[derive(Serialize)]
pub struct Difference {
    /// `p2p`, `collective` or `rma`.
    pub traffic: &'static str,
    /// The sender.
    pub from: u32,
    /// The receiver.
    pub to: u32,
    /// Messages and bytes in the original.
    pub original: (u64, u64),
    /// Messages and bytes in the slice.
    pub slice: (u64, u64),
}
