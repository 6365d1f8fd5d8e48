//! The profile by several keys, and as a tree.

use serde::Serialize;
use serde_json::{Map, Value};
use trace_analysis::profile::{PathNode, Profile, Row, RowKey};
use trace_analysis::resources::Node;
use trace_base::order::Order;
use trace_base::units;
use trace_format::Nanos;
use trace_load::symbols::Location;

use super::LeftOut;
use crate::text::profile::verdict;

const MOST_ROWS: usize = 500;
const MOST_NODES: usize = 10_000;

#[derive(Serialize)]
pub struct Profiles {
    /// The time of the threads that call MPI, summed, and the part of that in MPI.
    run_ns: Nanos,
    mpi_ns: Nanos,
    calls: u64,
    /// The sentence with which `profile` opens.
    verdict: String,
    /// For each key, the rows of `profile --format json`, and those of the calls that have not returned.
    tables: Map<String, Value>,
    unfinished: Map<String, Value>,
    /// What has been measured of whole nodes.
    nodes: Vec<Node>,
    tree: PathNode,
    /// Whether the tree has the time outside MPI.
    sampled: bool,
}

impl Profiles {
    /// The last of `all` is by path.
    pub fn of(mut all: Vec<Profile>, sampled: bool, left_out: &mut LeftOut) -> Self {
        let (run_ns, mpi_ns) = (all[0].callers_time(), all[0].mpi_time());
        let calls = all[0].rows.iter().map(|row| row.sums.calls).sum();
        let mut tree = all.pop().expect("there is a profile by path").tree();
        prune(&mut tree, left_out);
        let (mut tables, mut unfinished) = (Map::new(), Map::new());
        for profile in &mut all {
            let name = profile.keys[0].name();
            let (what, command) = (format!("rows of the profile by {name}"), format!("profile --by {name}"));
            left_out.cut(&mut profile.rows, MOST_ROWS, &what, &command);
            left_out.cut(&mut profile.unfinished, MOST_ROWS, &format!("unfinished {what}"), &command);
            tables.insert(name.into(), profile.rows.iter().map(|row| finished_row(profile, row)).collect());
            let open = profile.unfinished.iter().map(|row| {
                Value::from_iter(row.fields(&profile.keys).into_iter().chain(key_fields(profile, &row.key)))
            });
            unfinished.insert(name.into(), open.collect());
        }
        let nodes = all.iter().map(|profile| &profile.nodes).find(|nodes| !nodes.is_empty());
        let (verdict, nodes) =
            (verdict(&all[0]), nodes.into_iter().flatten().take(MOST_ROWS).cloned().collect());
        Self { run_ns, mpi_ns, calls, verdict, tables, unfinished, nodes, tree, sampled }
    }
}

/// How a row's own site or line is shown, and the time of which the row has a share if that is one rank's or thread's.
fn key_fields(profile: &Profile, key: &RowKey) -> [(&'static str, Value); 2] {
    let place = key.site.as_ref().or(key.code.as_ref()).map(ToString::to_string);
    let own = key.rank.and_then(|rank| profile.ranks.binary_search_by_key(&rank, |time| time.rank).ok());
    let whole = own.map(|at| profile.ranks[at].callers_ns).or(key.thread.map(|_| profile.run_time()));
    [("place", place.into()), ("run_ns", whole.map(|time| time.0).into())]
}

/// The fields of its JSON, and those that the terminal's table has beside them.
fn finished_row(profile: &Profile, row: &Row) -> Value {
    let (site, user) = row.busiest_places();
    let text =
        |place: Option<&Location>| Value::from(place.filter(|it| it.is_known()).map(ToString::to_string));
    let more =
        [("busiest", text(site)), ("most_from", text(user)), ("weight_ns", row.sums.weight().0.into())];
    Value::from_iter(row.fields(&profile.keys).into_iter().chain(key_fields(profile, &row.key)).chain(more))
}

/// Keeps the longest paths. The time of the others stays in their callers.
fn prune(tree: &mut PathNode, left_out: &mut LeftOut) {
    fn times(node: &PathNode, all: &mut Vec<Nanos>) {
        all.push(node.inclusive_ns);
        node.children.iter().for_each(|child| times(child, all));
    }
    fn keep_above(node: &mut PathNode, limit: Nanos) {
        node.children.retain(|child| child.inclusive_ns > limit);
        node.children.iter_mut().for_each(|child| keep_above(child, limit));
    }
    let mut all = Vec::new();
    times(tree, &mut all);
    all.order_by(|a, b| b.cmp(a));
    if let Some(&limit) = all.get(MOST_NODES) {
        keep_above(tree, limit);
        let limit = units::time(limit);
        left_out.add(format!(
            "The flame graph lacks paths of up to {limit}. `trace-tools profile --by path` has all."
        ));
    }
}
