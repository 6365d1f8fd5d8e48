//! The way from a thread's first function to an MPI call.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize, Serializer};
use trace_format::Cut;

use super::Location;
use super::wrappers::Use;

/// A stack with names for its addresses. Paths through the same lines are equal.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallPath {
    /// The first frame that `--through` does not name.
    pub site: Arc<Location>,
    /// Where the site is a wrapper: the line of the user's code that best tells this use from the others.
    pub called_from: Option<Arc<Location>>,
    /// Whether the site is a library's, and `called_from` the program's call of that library.
    pub is_in_library: bool,
    /// Every line that tells it from another use, innermost first.
    pub callers: Vec<Arc<Location>>,
    /// All the frames with their inlined functions, innermost first, without the C library's start-up.
    pub frames: Vec<Arc<Location>>,
    /// Why its outer frames are missing, if they are.
    pub cut: Option<Cut>,
    /// How it is shown: `sum reduce.c:5 from pressure solver.c:42`, or just the site if that is no wrapper.
    pub label: String,
    /// A hash of `frames` and `cut`, which is the same in every process.
    pub fingerprint: u64,
}

impl CallPath {
    pub(super) fn new(frames: Vec<Arc<Location>>, site: usize, used: Use, cut: Option<Cut>) -> Self {
        let unknown = || Arc::new(Location::named(Location::UNKNOWN.into()));
        let site = frames.get(site).cloned().unwrap_or_else(unknown);
        let label =
            used.called_from.as_ref().map_or_else(|| site.to_string(), |user| format!("{site} from {user}"));
        Self {
            site,
            label,
            called_from: used.called_from,
            is_in_library: used.is_in_library,
            callers: used.callers,
            fingerprint: FxBuildHasher.hash_one((&frames, cut)),
            frames,
            cut,
        }
    }

    /// The names of its functions, outermost first, down to the MPI function that it calls, if that has a name.
    pub fn functions<'a>(&'a self, called: &'a str) -> impl Iterator<Item = &'a str> {
        let called = Some(called).filter(|name| !name.is_empty());
        self.frames.iter().rev().map(|frame| frame.caller.as_str()).chain(called)
    }
}

impl PartialEq for CallPath {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.site == other.site
    }
}

impl Eq for CallPath {}

impl Hash for CallPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl PartialOrd for CallPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for CallPath {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.site, self.fingerprint).cmp(&(&other.site, other.fingerprint))
    }
}

impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.label)
    }
}

/// A cut's name in JSON.
pub fn cut_name(cut: Cut) -> &'static str {
    match cut {
        Cut::Depth => "depth",
        Cut::TooManyPaths => "too_many_paths",
        Cut::Unwalkable => "unwalkable",
    }
}

/// A call of an MPI function by one path. In JSON it has the fields of its site and of its path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    /// The MPI function.
    pub function: &'static str,
    /// How the program got there.
    pub path: Arc<CallPath>,
}

/// The fields that JSON has beside any site.
#[derive(Default, Serialize)]
pub struct PathFields<'a> {
    path: Option<Vec<&'a str>>,
    path_cut: Option<&'static str>,
    called_from: Option<&'a Location>,
}

impl Call {
    /// The fields for the path of a call. Without a call, all are null.
    pub fn path_fields(call: Option<&Self>) -> PathFields<'_> {
        call.map_or_else(PathFields::default, |Self { function, path }| PathFields {
            path: Some(path.functions(function).collect()),
            path_cut: path.cut.map(cut_name),
            called_from: path.called_from.as_deref(),
        })
    }

    /// Writes only the [`path_fields`](Self::path_fields), for rows that name their site themselves.
    pub fn serialize_path<S: Serializer>(call: &Option<Self>, serializer: S) -> Result<S::Ok, S::Error> {
        Self::path_fields(call.as_ref()).serialize(serializer)
    }

    /// What a table shows of it. Calls that look alike there share a row.
    pub fn label(&self) -> (&'static str, &str) {
        (self.function, &self.path.label)
    }
}

impl Serialize for Call {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            function: &'static str,
            #[serde(flatten)]
            site: &'a Location,
            #[serde(flatten)]
            path: PathFields<'a>,
        }
        let path = Self::path_fields(Some(self));
        Fields { function: self.function, site: &self.path.site, path }.serialize(serializer)
    }
}

/// `MPI_Send in exchange solver.c:42`.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.site.is_known() {
            true => write!(f, "{} in {}", self.function, self.path),
            false => f.write_str(self.function),
        }
    }
}
