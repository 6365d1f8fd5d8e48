//! The profile by several keys, and as a tree.

use serde::Serialize;
use serde_json::{Map, Value};
use trace_analysis::profile::{PathNode, Profile, Row};
use trace_base::units;
use trace_format::Nanos;
use trace_load::symbols::Location;

use super::LeftOut;

const MOST_ROWS: usize = 500;
const MOST_NODES: usize = 3000;

#[derive(Serialize)]
pub struct Profiles {
    /// The ranks' run times, summed, and the part of that in MPI.
    run_ns: Nanos,
    mpi_ns: Nanos,
    calls: u64,
    /// For each key, the rows of `profile --format json`.
    tables: Map<String, Value>,
    tree: PathNode,
    /// Whether the tree has the time outside MPI.
    sampled: bool,
}

impl Profiles {
    /// The last of `all` is by path.
    pub fn of(mut all: Vec<Profile>, sampled: bool, left_out: &mut LeftOut) -> Self {
        let (run_ns, mpi_ns) = (all[0].run_time(), all[0].mpi_time());
        let calls = all[0].rows.iter().map(|row| row.sums.calls).sum();
        let mut tree = all.pop().expect("there is a profile by path").tree();
        prune(&mut tree, left_out);
        let table = |Profile { rows, keys, .. }: &mut Profile| {
            let name = keys[0].name();
            left_out.cut(
                rows,
                MOST_ROWS,
                &format!("rows of the profile by {name}"),
                &format!("profile --by {name}"),
            );
            let object = |row: &Row| {
                let (site, user) = row.busiest_places();
                let text = |place: Option<&Location>| Value::from(place.map(ToString::to_string));
                let places = [("place", text(site)), ("most_from", text(user))];
                Value::from_iter(row.fields(keys).into_iter().chain(places))
            };
            (name.to_string(), Value::from_iter(rows.iter().map(object)))
        };
        let tables = all.iter_mut().map(table).collect();
        Self { run_ns, mpi_ns, calls, tables, tree, sampled }
    }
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
    all.sort_unstable_by(|a, b| b.cmp(a));
    if let Some(&limit) = all.get(MOST_NODES) {
        keep_above(tree, limit);
        let limit = units::time(limit);
        left_out.add(format!(
            "The flame graph lacks paths of up to {limit}. `trace-tools profile --by path` has all."
        ));
    }
}
