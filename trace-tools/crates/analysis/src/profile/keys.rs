//! What the rows of a profile are told apart by.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trace_format::sums::totals::{CallKey, SizeClass};
use trace_format::{CommId, Cut, Function, HandleKind, ThreadId, WorldRank};
use trace_load::symbols::Location;
use trace_load::{Rank, Run};

use crate::regions;

/// One thing to tell rows apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// The MPI function.
    Function,
    /// The rank in the world.
    Rank,
    /// The rank's host.
    Host,
    /// The rank's thread.
    Thread,
    /// The communicator, window or file.
    Comm,
    /// The class of message size.
    Size,
    /// The regions around the call.
    Region,
    /// The MPI function with the line that calls it.
    Site,
    /// The whole call path.
    Path,
    /// The line of a sample.
    Line,
    /// The innermost loop around a sample.
    Loop,
    /// The file that is read or written, through MPI or not. It leaves out all other calls.
    DataFile,
}

impl Key {
    /// Every key.
    pub const ALL: [Self; 12] = [
        Self::Function,
        Self::Rank,
        Self::Host,
        Self::Thread,
        Self::Comm,
        Self::Size,
        Self::Region,
        Self::Site,
        Self::Path,
        Self::Line,
        Self::Loop,
        Self::DataFile,
    ];

    /// Whether only samples have it, so that calls are in no row.
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Line | Self::Loop)
    }

    /// Whether it says whose time a row is, and so applies to computation as it does to calls.
    pub fn divides_all_time(self) -> bool {
        matches!(self, Self::Rank | Self::Host | Self::Thread | Self::Region)
    }

    /// Its name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Rank => "rank",
            Self::Host => "host",
            Self::Thread => "thread",
            Self::Comm => "comm",
            Self::Size => "size",
            Self::Region => "region",
            Self::Site => "site",
            Self::Path => "path",
            Self::Line => "line",
            Self::Loop => "loop",
            Self::DataFile => "data_file",
        }
    }
}

/// The values of a row's keys. What is no key is `None`, and so is what a call does not have.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey {
    /// The rank in the world.
    pub rank: Option<WorldRank>,
    /// The name of the rank's host.
    pub host: Option<String>,
    /// The thread within its rank.
    pub thread: Option<ThreadId>,
    /// The MPI function.
    pub function: Option<Function>,
    /// Communicators of one name share a row.
    pub comm: Option<String>,
    /// The class of message size.
    pub size: Option<SizeClass>,
    /// The path of regions, outermost first, with `/` between them.
    pub region: Option<String>,
    /// The line that makes the call.
    pub site: Option<Arc<Location>>,
    /// The functions on the stack, outermost first, and then any MPI function.
    pub path: Option<Vec<String>>,
    /// Why that path lacks its outer frames.
    pub cut: Option<Cut>,
    /// The line of the samples, or the head of their loop.
    pub code: Option<Arc<Location>>,
    /// The path of a file. That of one of MPI's is as the program gave it.
    pub data_file: Option<String>,
}

impl RowKey {
    /// The row that a rank's calls belong to.
    pub fn new(keys: &[Key], run: &Run, rank: &Rank, call: &CallKey) -> Self {
        let mut row = Self::default();
        for key in keys {
            match key {
                Key::Function => row.function = Some(call.function),
                Key::Rank => row.rank = Some(rank.id()),
                Key::Host => row.host = Some(run.hosts[rank.host].clone()),
                Key::Thread => row.thread = Some(call.thread),
                Key::Comm => {
                    row.comm = call.comm.and_then(|id| rank.comm(id)).map(|comm| run.comms[comm].name.clone())
                }
                Key::Size => row.size = call.size,
                Key::Line | Key::Loop => {}
                Key::DataFile => row.data_file = data_file(rank, call).map(String::from),
                Key::Region => row.region = regions::path_at(rank, call.site),
                Key::Path => {
                    let path = run.path(rank, call.site);
                    row.path = Some(path.functions(call.function.name()).map(String::from).collect());
                    row.cut = path.cut;
                }
                Key::Site => {
                    row.function = Some(call.function);
                    row.site = Some(run.location(rank, call.site));
                }
            }
        }
        row
    }

    /// The names and values of the keys' fields in JSON and CSV.
    pub fn fields(&self, keys: &[Key]) -> Vec<(&'static str, serde_json::Value)> {
        use serde_json::json;
        let location = |place: Option<&Arc<Location>>| {
            [
                ("caller", json!(place.map(|place| &place.caller))),
                ("file", json!(place.map(|place| &place.file))),
                ("line", json!(place.map(|place| place.line))),
                ("address", json!(place.map(|place| &place.address))),
            ]
        };
        let mut fields = Vec::new();
        let function = ("function", json!(self.function.map(Function::name)));
        for key in keys {
            match key {
                Key::Function if keys.contains(&Key::Site) => {}
                Key::Function => fields.push(function.clone()),
                Key::Rank => fields.push(("rank", json!(self.rank))),
                Key::Host => fields.push(("host", json!(self.host))),
                Key::Thread => fields.push(("thread", json!(self.thread))),
                Key::Comm => fields.push(("comm", json!(self.comm))),
                Key::Size => {
                    let (least, most) = self.size.map(SizeClass::bounds).unzip();
                    fields.extend([("size", json!(least)), ("size_max", json!(most))]);
                }
                Key::Region => fields.push(("region", json!(self.region))),
                Key::DataFile => fields.push(("data_file", json!(self.data_file))),
                Key::Path => fields.push(("path", json!(self.path))),
                Key::Site => {
                    fields.extend([function.clone()].into_iter().chain(location(self.site.as_ref())))
                }
                Key::Line | Key::Loop => fields.extend(location(self.code.as_ref())),
            }
        }
        fields
    }
}

/// The file that some calls work on.
pub(super) fn data_file<'a>(rank: &'a Rank, call: &CallKey) -> Option<&'a str> {
    let definitions = &rank.trace.definitions;
    let is_a_file = |id: &CommId| definitions.comms.get(id).is_some_and(|comm| comm.kind == HandleKind::File);
    let of_mpi = || definitions.comm_names.get(&call.comm.filter(is_a_file)?).map(String::as_str);
    rank.data_file(call.site).or_else(of_mpi)
}

/// Whether each row of these keys stands for whole processes.
pub fn describe_processes(keys: &[Key]) -> bool {
    !keys.is_empty() && keys.iter().all(|key| matches!(key, Key::Rank | Key::Host))
}

/// Whether a function's time lies outside the run time.
pub fn is_start_or_end(function: Function) -> bool {
    use Function as F;
    matches!(function, F::Init | F::Init_thread | F::Finalize | F::Session_init | F::Session_finalize)
}
