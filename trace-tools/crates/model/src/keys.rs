//! What `scale` and `diff` compare runs by: sites, call paths and regions.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use trace_format::{Function, SiteId};
use trace_load::symbols::{Location, brief};
use trace_load::{Rank, Run};

/// A function and the place that calls it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The MPI function.
    pub function: Function,
    /// The line that calls it.
    pub location: Arc<Location>,
}

impl Site {
    pub(crate) fn new(run: &Run, rank: &Rank, function: Function, site: SiteId) -> Self {
        Self { function, location: run.location(rank, site) }
    }
}

impl Serialize for Site {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Location { caller, file, line, .. } = &*self.location;
        serde_json::json!({ "function": self.function.name(), "caller": caller, "file": file, "line": line })
            .serialize(serializer)
    }
}

/// A call path by the names of its functions, which outlast a rebuild.
#[derive(Clone, Debug, Serialize)]
pub struct Path {
    /// Outermost first, down to the MPI function if there is one.
    pub path: Vec<String>,
    /// How a table shows it. It has no lines, since the calls from several can share it.
    #[serde(skip)]
    pub label: String,
    /// Whether its site does not say it all: that is a wrapper, or there is none.
    #[serde(skip)]
    pub is_more_than_site: bool,
}

impl Path {
    pub(crate) fn new(run: &Run, rank: &Rank, function: Function, site: SiteId) -> Self {
        let path = run.path(rank, site);
        let from =
            path.called_from.as_ref().map_or(String::new(), |user| format!(" from {}", brief(&user.caller)));
        Self {
            path: path.functions(function.name()).map(String::from).collect(),
            label: format!("{function} {}{from}", brief(&path.site.caller)),
            is_more_than_site: path.called_from.is_some(),
        }
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for Path {}

impl PartialOrd for Path {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Path {
    fn cmp(&self, other: &Self) -> Ordering {
        self.path.cmp(&other.path)
    }
}

/// A path of regions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Region {
    /// Their names, outermost first, with `/` between them.
    pub region: String,
}
