//! Maps the ranks onto nodes, packages, caches and cores, so that few bytes travel far.

mod graph;
mod hosts;
mod launchers;
mod layout;
mod topology;
mod traffic;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use trace_format::{Bytes, WorldRank};

use crate::analysis::matrix::{Flows, Kinds, Side};
use crate::load::{Filter, Run};
use crate::units;
pub use hosts::parse_hosts;
pub use launchers::{Launch, LauncherFiles};
use layout::{Cluster, Layout};
pub use topology::Topology;
use traffic::Selection;

/// The file in which a placement's folder has the whole answer.
pub const SUMMARY_FILE: &str = "placement.json";
/// A smaller saving at a level is not worth changing a job script for.
const WORTHWHILE: f64 = 0.05;

/// Where the ranks may go.
#[allow(missing_docs)]
pub struct Target {
    pub topology: Topology,
    pub nodes: Option<u32>,
    pub hosts: Vec<String>,
    pub cores_per_rank: u32,
    pub ranks_per_node: Option<u32>,
}

/// A place for each rank, and what it saves.
#[derive(Debug, Serialize)]
pub struct Placement {
    /// The file name of the program.
    pub program: String,
    /// How many nodes there are.
    pub nodes: u32,
    /// How many of them have a rank.
    pub nodes_used: u32,
    /// How many ranks fit on each.
    pub ranks_per_node: u32,
    /// The traffic that counts.
    pub traffic: Kinds,
    /// Its bytes between different ranks.
    pub total_bytes: Bytes,
    /// Those of the other kinds.
    pub other_bytes: Bytes,
    /// What `before` is: `traced` where the traced placement fits these nodes, else `block`.
    pub before_is: &'static str,
    /// What crosses now.
    pub before: Crossing,
    /// What crosses with this placement.
    pub after: Crossing,
    /// What crosses when one node after another is filled.
    pub block: Crossing,
    /// What crosses when the ranks are dealt out to the nodes in turn.
    pub round_robin: Crossing,
    /// The outermost level at which the change saves enough, if any.
    pub gain: Option<Gain>,
    /// Whether there is one.
    pub worthwhile: bool,
    /// By rank.
    pub placement: Vec<Slot>,
    /// How to start the job, if files were written.
    pub launch: Vec<Launch>,
}

/// The bytes that leave each level of the machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Crossing {
    /// Between nodes.
    pub inter_node_bytes: Bytes,
    /// Outermost first, from the node. What leaves a level also leaves those inside it.
    pub levels: Vec<LevelBytes>,
}

/// The bytes between different objects of one level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[allow(missing_docs)]
pub struct LevelBytes {
    pub level: String,
    pub bytes: Bytes,
}

/// The share of a level's crossing bytes that is saved.
#[derive(Debug, Serialize)]
#[allow(missing_docs)]
pub struct Gain {
    pub level: String,
    pub saved: f64,
}

/// One rank's place.
#[derive(Debug, Serialize)]
pub struct Slot {
    /// The rank.
    pub rank: WorldRank,
    /// Its node, from 0.
    pub node: u32,
    /// That node's name, where it is known.
    pub host: Option<String>,
    /// The first of its `cores`.
    pub core: u32,
    /// hwloc's logical numbers.
    pub cores: Vec<u32>,
    /// The operating system's numbers for their hardware threads.
    pub cpus: Vec<u32>,
}

/// The best placement that is found, which is never worse than the traced, block or round-robin one.
pub fn place(run: &Run, filter: &Filter, kinds: Kinds, target: Target) -> Result<Placement> {
    let Target { topology, nodes, mut hosts, cores_per_rank, ranks_per_node } = target;
    let nodes = nodes.or((!hosts.is_empty()).then_some(hosts.len() as u32));
    ensure!(
        hosts.is_empty() || nodes <= Some(hosts.len() as u32),
        "--hosts names only {}. Name more, or leave out --nodes",
        units::plural(hosts.len() as u64, "host")
    );
    let cluster = Cluster::new(topology, run.size, nodes, cores_per_rank, ranks_per_node)?;
    if hosts.is_empty() && cluster.nodes == 1 {
        hosts.push("localhost".into());
    }
    let flows = Flows::of(run, filter, Side::Send);
    let selection = Selection { flows: &flows, kinds: kinds.traffic() };

    let traced: Vec<_> =
        run.ranks.iter().map(|rank| (rank.host as u32, &rank.trace.header.affinity[..])).collect();
    let traced = cluster.as_traced(&traced).filter(|layout| layout.len() == run.size as usize);
    let (block, round_robin) = (cluster.block(run.size), cluster.round_robin(run.size));
    let before = traced.as_ref().unwrap_or(&block);
    let partitioned = cluster.partitioned(&selection.graph(), run.size, &[before, &block, &round_robin]);
    let scored = [before, &block, &round_robin, &partitioned]
        .map(|layout| (Crossing::of(&selection, &cluster, layout), layout));
    let (after, layout) = scored.iter().min_by_key(|(crossing, _)| crossing).expect("there are four").clone();
    let [before, block, round_robin, _] = scored.map(|(crossing, _)| crossing);

    let saved = |(old, new): (&LevelBytes, &LevelBytes)| Gain {
        level: old.level.clone(),
        saved: units::share((old.bytes - new.bytes).0, old.bytes.0),
    };
    let gain = before.levels.iter().zip(&after.levels).map(saved).find(|gain| gain.saved >= WORTHWHILE);
    let slot = |(rank, &(node, seat)): (u32, &(u32, usize))| {
        let (seat, host) = (&cluster.seats[seat], hosts.get(node as usize).cloned());
        Slot {
            rank: WorldRank(rank),
            node,
            host,
            core: seat.cores[0],
            cores: seat.cores.clone(),
            cpus: seat.cpus.clone(),
        }
    };
    let apart: Vec<_> = (0..run.size).map(|rank| (rank, 0)).collect();
    let all = Selection { flows: &flows, kinds: Kinds::All.traffic() };
    let total_bytes = selection.crossing(&apart);
    Ok(Placement {
        program: run.program().into(),
        nodes: nodes.unwrap_or(cluster.nodes),
        nodes_used: layout.iter().map(|place| place.0 + 1).max().unwrap_or(0),
        ranks_per_node: cluster.seats.len() as u32,
        traffic: kinds,
        total_bytes,
        other_bytes: all.crossing(&apart) - total_bytes,
        before_is: if traced.is_some() { "traced" } else { "block" },
        before,
        after,
        block,
        round_robin,
        worthwhile: gain.is_some(),
        gain,
        placement: (0..).zip(layout).map(slot).collect(),
        launch: Vec::new(),
    })
}

impl Crossing {
    fn of(selection: &Selection<'_>, cluster: &Cluster, layout: &Layout) -> Self {
        let level = |name: &str, depth: Option<usize>| {
            let part = |&(node, seat): &(u32, usize)| {
                (node, depth.map_or(0, |depth| cluster.seats[seat].path[depth]))
            };
            LevelBytes {
                level: name.into(),
                bytes: selection.crossing(&layout.iter().map(part).collect::<Vec<_>>()),
            }
        };
        let inner = cluster.levels.iter().enumerate().map(|(depth, name)| level(name, Some(depth)));
        let levels: Vec<_> = std::iter::once(level("node", None)).chain(inner).collect();
        Self { inter_node_bytes: levels[0].bytes, levels }
    }
}

/// The node of each rank, from the JSON of a placement or from its folder.
pub fn read_nodes(path: &Path) -> Result<Vec<u32>> {
    #[derive(Deserialize)]
    struct Saved {
        placement: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        rank: usize,
        node: u32,
    }
    let path = if path.is_dir() { path.join(SUMMARY_FILE) } else { path.to_owned() };
    let read = || anyhow::Ok(serde_json::from_reader(std::io::BufReader::new(std::fs::File::open(&path)?))?);
    let Saved { mut placement } = read().with_context(|| {
        format!("{} is no placement from `trace-tools place --output DIR` or `--format json`", path.display())
    })?;
    placement.sort_by_key(|entry| entry.rank);
    if let Some(rank) = (0..placement.len()).find(|&rank| placement[rank].rank != rank) {
        anyhow::bail!("{} must place each rank once, but goes wrong at rank {rank}", path.display());
    }
    Ok(placement.iter().map(|entry| entry.node).collect())
}

#[cfg(test)]
mod tests;
