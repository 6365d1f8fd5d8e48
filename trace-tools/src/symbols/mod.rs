//! From the addresses in a trace to functions, files and lines.
//!
//! Nothing is read until a site is asked for, and each binary and address is looked at once for all ranks.

mod binary;
mod search;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::{Definitions, Frame, Module, ModuleId, SiteId};

use binary::Binary;
pub(crate) use search::Elf;

/// Where in the program a call is made.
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
    /// The recorded stack with its inlined functions, innermost first. The first is the caller.
    #[serde(skip)]
    pub frames: Vec<SourceFrame>,
}

/// One function on a stack, and the line at which it calls the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct SourceFrame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub address: Option<String>,
}

impl Location {
    /// The caller of a site that was not recorded.
    pub const UNKNOWN: &str = "unknown";

    fn new(frames: Vec<SourceFrame>) -> Self {
        let SourceFrame { function: caller, file, line, address } =
            frames.first().cloned().unwrap_or_else(|| SourceFrame::named(Self::UNKNOWN.into()));
        Self { caller, file, line, address, frames }
    }

    /// Whether the trace has a site at all.
    pub fn is_known(&self) -> bool {
        self.caller != Self::UNKNOWN || self.file.is_some()
    }

    /// This place, whichever stack led to it.
    pub fn without_stack(&self) -> Self {
        let Self { caller, file, line, address, .. } = self;
        Self {
            caller: caller.clone(),
            file: file.clone(),
            line: *line,
            address: address.clone(),
            frames: Vec::new(),
        }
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
fn brief(name: &str) -> String {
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

impl SourceFrame {
    fn named(function: String) -> Self {
        Self { function, file: None, line: None, address: None }
    }
}

/// Resolves the sites of one run.
#[derive(Default)]
pub struct Symbols {
    /// Folders that stand for `/` of the traced machine, or that hold its binaries directly.
    roots: Vec<PathBuf>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The same ids for all ranks, which index `binaries`.
    modules: FxHashMap<Module, ModuleId>,
    binaries: Vec<Binary>,
    locations: FxHashMap<Vec<Frame>, Arc<Location>>,
}

const UNDEFINED: ModuleId = ModuleId(u32::MAX);

impl Symbols {
    /// Looks for binaries under `roots` first, and then where they were.
    pub fn new<'a>(roots: impl IntoIterator<Item = &'a Path>) -> Self {
        Self { roots: roots.into_iter().map(Into::into).collect(), cache: Mutex::default() }
    }

    /// The location of a site of the rank with these definitions.
    pub fn locate(&self, definitions: &Definitions, site: SiteId) -> Arc<Location> {
        self.resolve(definitions, definitions.sites.get(&site).map_or(&[], |site| &site.frames))
    }

    /// The location of any stack of that rank, innermost first.
    pub fn resolve(&self, definitions: &Definitions, frames: &[Frame]) -> Arc<Location> {
        let Cache { modules, binaries, locations } = &mut *self.cache.lock().expect("no reader panics");
        let mut shared = |module: &Module| {
            modules.get(module).copied().unwrap_or_else(|| {
                let id = ModuleId(binaries.len() as u32);
                binaries.push(Binary::open(module, &self.roots));
                modules.insert(module.clone(), id);
                id
            })
        };
        let unified = frames.iter().map(|frame| match *frame {
            Frame::Native { module, address } => Frame::Native {
                module: definitions.modules.get(&module).map_or(UNDEFINED, &mut shared),
                address,
            },
            Frame::Source { .. } => frame.clone(),
        });
        let location = locations.entry(unified.collect()).or_insert_with_key(|frames| {
            let expand = |frame: &Frame| match frame.clone() {
                Frame::Native { module, address } => match binaries.get(module.0 as usize) {
                    Some(binary) => binary.frames(address),
                    None => vec![SourceFrame::named(format!("{address:#x}"))],
                },
                Frame::Source { function, file, line } => {
                    vec![SourceFrame { function, file: Some(file), line: Some(line), address: None }]
                }
            };
            let mut frames: Vec<_> = frames.iter().flat_map(expand).collect();
            // MPI's C++ bindings are inlined into the application, whose line is the one of interest.
            frames.drain(..frames.iter().position(|frame| !frame.function.starts_with("MPI::")).unwrap_or(0));
            Arc::new(Location::new(frames))
        });
        location.clone()
    }

    /// The binaries that were asked for and are missing or have changed.
    pub fn warnings(&self) -> Vec<String> {
        let cache = self.cache.lock().expect("no reader panics");
        let mut warnings: Vec<_> =
            cache.binaries.iter().filter_map(|binary| binary.warning.clone()).collect();
        warnings.sort_unstable();
        warnings.dedup();
        warnings
    }
}
