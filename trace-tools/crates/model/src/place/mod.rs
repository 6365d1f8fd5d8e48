//! Maps the ranks onto nodes, packages, caches and cores, so that few bytes travel far.

mod answer;
mod graph;
mod hosts;
mod launchers;
mod layout;
mod saved;
mod topology;
mod traffic;

use anyhow::{Result, ensure};
use trace_analysis::matrix::{Flows, Kinds, Side};
use trace_base::units;
use trace_format::WorldRank;
use trace_load::{Filter, Run};

pub use answer::{Crossing, Gain, Launch, LevelBytes, Placement, Slot};
pub use hosts::parse_hosts;
pub use launchers::LauncherFiles;
use layout::{Cluster, Layout};
pub use saved::{SUMMARY_FILE, is_placement, read_nodes};
pub use topology::Topology;
use traffic::Selection;

/// A smaller saving at a level is not worth changing a job script for.
const WORTHWHILE: f64 = 0.05;

/// Where the ranks may go.
pub struct Target {
    /// What each node has.
    pub topology: Topology,
    /// How many nodes there are. The default is as few as hold the ranks.
    pub nodes: Option<u32>,
    /// The nodes' names, if they are known.
    pub hosts: Vec<String>,
    /// The cores that each rank gets.
    pub cores_per_rank: u32,
    /// The most ranks on a node. The default is as many as fit.
    pub ranks_per_node: Option<u32>,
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
    let block = cluster.block(run.size);
    let round_robin = cluster.round_robin(run.size);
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

#[cfg(test)]
mod tests;
