//! The answer of `profile`.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use trace_base::units;
use trace_format::{Bytes, Nanos, WorldRank};
use trace_load::symbols::{Call, Location, cut_name};

use super::code::Code;
use super::keys::{Key, RowKey, describe_processes};
use crate::resources::{Node, Used};
use crate::totals::Headline;

/// The answer of `profile`.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The run.
    pub headline: Headline,
    /// Whether a filter left calls out.
    pub filtered: bool,
    /// What tells the rows apart.
    pub keys: Vec<Key>,
    /// How much of each rank's time MPI took, by rank.
    pub ranks: Vec<RankTime>,
    /// The longest first, by their time within the run time.
    pub rows: Vec<Row>,
    /// The calls that have not returned, by the same keys, the longest first.
    pub unfinished: Vec<UnfinishedRow>,
    /// By path: each function's time, whichever path led to it.
    pub functions: Vec<FunctionRow>,
    /// Whether calls were recorded with more than one frame.
    pub has_stacks: bool,
    /// By rank or host: what has been measured of whole nodes.
    pub nodes: Vec<Node>,
}

/// One rank's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankTime {
    /// The rank.
    pub rank: WorldRank,
    /// Its run time within `--since` and `--until`, without the pauses of recording.
    pub run_ns: Nanos,
    /// The same, or where several threads may be in MPI at once, the time of all those that call it.
    pub callers_ns: Nanos,
    /// The time in finished calls, summed over threads. Start-up and shut-down are not in it, and a
    /// call inside another counts once.
    pub mpi_ns: Nanos,
    /// The time so far in calls that have not returned. It is in [`Profile::unfinished`], and in no other row.
    pub unfinished_ns: Nanos,
    /// The part of the time outside MPI that went into plain files, where that is recorded.
    pub plain_files_ns: Nanos,
}

impl RankTime {
    /// The share of its callers' time that is spent in MPI.
    pub fn share(&self) -> f64 {
        units::share((self.mpi_ns + self.unfinished_ns).0, self.callers_ns.0)
    }
}

/// The calls that have the same keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The values of the keys.
    pub key: RowKey,
    /// The sums over those calls.
    pub sums: Sums,
    /// How their time is spread over the ranks.
    pub spread: Spread,
    /// The heaviest path of the site with the most time. Rows by rank or path have none, unless by site too.
    pub heaviest: Option<Call>,
}

/// The calls that have the same keys and have not returned.
#[derive(Clone, Debug, PartialEq)]
pub struct UnfinishedRow {
    /// The values of the keys.
    pub key: RowKey,
    /// How many there are.
    pub calls: u64,
    /// The time in them so far.
    pub time_ns: Nanos,
}

impl UnfinishedRow {
    /// The names and values of its fields in JSON.
    pub fn fields(&self, keys: &[Key]) -> Vec<(&'static str, Value)> {
        [self.key.fields(keys), vec![("calls", json!(self.calls)), ("time_ns", json!(self.time_ns))]].concat()
    }
}

/// Sums over calls. Bytes belong to the call that started the transfer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sums {
    /// How many there are, or begin between `--since` and `--until`.
    pub calls: u64,
    /// The time inside them, as far as it lies between those.
    pub time_ns: Nanos,
    /// The part of `time_ns` in `MPI_Init` and `MPI_Finalize`, which is outside the run time.
    pub startup_ns: Nanos,
    /// To other ranks.
    pub bytes_sent: Bytes,
    /// From other ranks.
    pub bytes_received: Bytes,
    /// From files.
    pub bytes_read: Bytes,
    /// To files.
    pub bytes_written: Bytes,
    /// What is known of the program's own code in the same row.
    pub code: Code,
    /// By rank or host: what the row's processes have used.
    pub used: Option<Box<Used>>,
}

impl Sums {
    /// Adds others.
    pub fn add(&mut self, more: &Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.time_ns += more.time_ns;
        self.startup_ns += more.startup_ns;
        self.bytes_sent += more.bytes_sent;
        self.bytes_received += more.bytes_received;
        self.bytes_read += more.bytes_read;
        self.bytes_written += more.bytes_written;
        self.code.add(&more.code);
        if more.used.is_some() {
            self.used =
                Used::sum([&self.used, &more.used].map(|used| used.as_deref().copied())).map(Box::new);
        }
    }

    /// The time without start-up and shut-down.
    pub fn time_in_run(&self) -> Nanos {
        self.time_ns - self.startup_ns
    }

    /// What rows are sorted by: the whole time of a region or path, and else that in the calls.
    pub fn weight(&self) -> Nanos {
        self.time_in_run().max(self.code.inclusive_ns)
    }
}

/// A row's [weight](Sums::weight), over the ranks that make such calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    /// How many ranks do.
    pub ranks: u32,
    /// The least time, and the lowest rank that has it.
    pub min: (Nanos, WorldRank),
    /// The most time, and the lowest rank that has it.
    pub max: (Nanos, WorldRank),
}

impl Spread {
    pub(super) fn of(rank: WorldRank, time: Nanos) -> Self {
        Self { ranks: 1, min: (time, rank), max: (time, rank) }
    }

    pub(super) fn add(&mut self, more: Self) {
        let max = std::cmp::max_by_key(self.max, more.max, |&(time, rank)| (time, std::cmp::Reverse(rank)));
        *self = if self.ranks == 0 {
            more
        } else {
            Self { ranks: self.ranks + more.ranks, min: self.min.min(more.min), max }
        };
    }
}

impl Row {
    /// Its busiest site, and where that is a wrapper, the user's line that has most of the time.
    pub fn busiest_places(&self) -> (Option<&Location>, Option<&Location>) {
        let path = self.heaviest.as_ref().map(|call| &*call.path);
        (path.map(|path| &*path.site), path.and_then(|path| path.called_from.as_deref()))
    }

    /// The mean of the time that [`Spread`] is about.
    pub fn mean(&self) -> Nanos {
        Nanos(self.sums.weight().0 / u64::from(self.spread.ranks.max(1)))
    }

    /// The names and values of its fields in JSON and CSV.
    pub fn fields(&self, keys: &[Key]) -> Vec<(&'static str, Value)> {
        let (mut fields, Self { sums, spread, .. }) = (self.key.fields(keys), self);
        fields.extend([
            ("calls", json!(sums.calls)),
            ("time_ns", json!(sums.time_ns)),
            ("bytes_sent", json!(sums.bytes_sent)),
            ("bytes_received", json!(sums.bytes_received)),
            ("bytes_read", json!(sums.bytes_read)),
            ("bytes_written", json!(sums.bytes_written)),
            ("startup_ns", json!(sums.startup_ns)),
            ("ranks", json!(spread.ranks)),
            ("min_ns", json!(spread.min.0)),
            ("mean_ns", json!(self.mean())),
            ("max_ns", json!(spread.max.0)),
            ("min_rank", json!(spread.min.1)),
            ("max_rank", json!(spread.max.1)),
        ]);
        if describe_processes(keys) {
            fields.extend(Used::fields(sums.used.as_deref().copied()));
        }
        fields.extend(sums.code.fields(keys, sums.time_ns));
        if keys.contains(&Key::Path) {
            fields.push(("path_cut", json!(self.key.cut.map(cut_name))));
        } else if keys.contains(&Key::Site) {
            let path = json!(Call::path_fields(self.heaviest.as_ref()));
            fields.extend(["path", "path_cut", "called_from"].map(|name| (name, path[name].clone())));
        }
        fields
    }
}

impl Profile {
    /// The run times of the ranks, summed.
    pub fn run_time(&self) -> Nanos {
        self.ranks.iter().map(|rank| rank.run_ns).sum()
    }

    /// The time of which [`mpi_time`](Self::mpi_time) is a part.
    pub fn callers_time(&self) -> Nanos {
        self.ranks.iter().map(|rank| rank.callers_ns).sum()
    }

    /// The ranks' time in MPI, with the calls that have not returned.
    pub fn mpi_time(&self) -> Nanos {
        self.ranks.iter().map(|rank| rank.mpi_ns + rank.unfinished_ns).sum()
    }
}

impl Serialize for Profile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Fields<'a>(&'a Row, &'a [Key]);
        impl Serialize for Fields<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.fields(self.1))
            }
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("program", &self.headline.program)?;
        map.serialize_entry("ranks", &self.headline.ranks)?;
        map.serialize_entry("wall_ns", &self.headline.wall_ns)?;
        map.serialize_entry("run_ns", &self.run_time())?;
        map.serialize_entry("mpi_ns", &self.mpi_time())?;
        map.serialize_entry("by", &self.keys)?;
        map.serialize_entry("rows", &Vec::from_iter(self.rows.iter().map(|row| Fields(row, &self.keys))))?;
        let unfinished = self.unfinished.iter().map(|row| Value::from_iter(row.fields(&self.keys)));
        map.serialize_entry("unfinished", &Vec::from_iter(unfinished))?;
        if self.keys.contains(&Key::Path) {
            map.serialize_entry("functions", &self.functions)?;
        }
        if describe_processes(&self.keys) {
            map.serialize_entry("nodes", &self.nodes)?;
        }
        map.serialize_entry("rank_times", &self.ranks)?;
        map.end()
    }
}

/// A function's time and its imbalance.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionRow {
    /// Its name.
    pub function: String,
    /// Its time with that of the functions that it calls.
    pub inclusive_ns: Nanos,
    /// Its time without theirs.
    pub exclusive_ns: Nanos,
    /// The least exclusive time of a rank. One that never runs the function has none.
    pub min_ns: Nanos,
    /// The mean exclusive time of a rank.
    pub mean_ns: Nanos,
    /// The most exclusive time of a rank.
    pub max_ns: Nanos,
    /// The rank that has the most.
    pub max_rank: WorldRank,
    /// By how much of the mean the longest time passes it.
    pub imbalance: f64,
}
