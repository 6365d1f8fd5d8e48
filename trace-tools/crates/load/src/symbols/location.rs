//! One place in a program, and how it is shown.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Where in the program a call is made: of MPI, or of the next function on a call path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The function that makes the call, or `binary+0xoffset` where it has no name.
    pub caller: String,
    /// Its source file, with the path that the compiler saw.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// `binary+0xoffset`, where there is no line to tell two calls in one function apart.
    pub address: Option<String>,
}

impl Location {
    /// The caller of a site that was not recorded.
    pub const UNKNOWN: &str = "unknown";

    pub(super) fn named(caller: String) -> Self {
        Self { caller, file: None, line: None, address: None }
    }

    /// A line that a trace has as text. An empty file and line 0 are unknown.
    pub fn in_source(function: &str, file: &str, line: u32) -> Self {
        let file = (!file.is_empty()).then(|| file.into());
        Self { file, line: (line > 0).then_some(line), ..Self::named(function.into()) }
    }

    /// Whether the trace has a site at all.
    pub fn is_known(&self) -> bool {
        self.caller != Self::UNKNOWN || self.file.is_some()
    }

    /// Whether the caller has a name, and not just an address.
    pub fn has_name(&self) -> bool {
        self.address.as_ref() != Some(&self.caller)
    }

    /// `solver.c:42`, without the folders; else the address, unless the caller already is that.
    pub fn position(&self) -> Option<String> {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => Some(format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))),
            _ => self.address.clone().filter(|address| *address != self.caller),
        }
    }
}

/// `Halo::exchange solver.cpp:42`, or as much of it as is known. With `{:#}` the name keeps its outer
/// scopes and template arguments, and an address stands in for a missing line.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caller = if f.alternate() { self.caller.clone() } else { brief(&self.caller) };
        match self.position().filter(|_| f.alternate() || self.line.is_some()) {
            Some(position) => f.pad(&format!("{caller} {position}")),
            None => f.pad(&caller),
        }
    }
}

/// A name with only its innermost scope, and without what is in its brackets.
pub fn brief(name: &str) -> String {
    // Operators, and Rust's `<Type as Trait>::method`, would not be recognised after that.
    if name.contains("operator") || name.starts_with('<') {
        return name.into();
    }
    let mut depth = 0;
    let outside = name.chars().filter(|c| {
        depth -= i32::from(matches!(c, '>' | ')'));
        let kept = depth == 0;
        depth += i32::from(matches!(c, '<' | '('));
        kept
    });
    let name: String = outside.collect();
    name[name.rmatch_indices("::").nth(1).map_or(0, |(at, _)| at + 2)..].into()
}

/// The function at a return address, after those that are inlined into it there.
pub type Frames = Arc<[Arc<Location>]>;
