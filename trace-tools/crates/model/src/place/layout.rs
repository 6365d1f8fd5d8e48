//! The places that ranks can take on some nodes, and ways to fill them.

use anyhow::{Result, ensure};
use trace_base::order::Order;

use super::graph::Graph;
use super::topology::Topology;

/// Nodes that are alike, each with the same seats.
pub struct Cluster {
    pub nodes: u32,
    pub seats: Vec<Seat>,
    pub levels: Vec<String>,
}

/// The cores of one rank.
pub struct Seat {
    /// hwloc's logical numbers.
    pub cores: Vec<u32>,
    /// The operating system's numbers for their hardware threads.
    pub cpus: Vec<u32>,
    /// As its first core's.
    pub path: Vec<u32>,
}

/// The node and the seat of each rank.
pub type Layout = Vec<(u32, usize)>;

impl Cluster {
    /// Without a number of `nodes`, takes as few as hold the ranks.
    pub fn new(
        topology: Topology,
        ranks: u32,
        nodes: Option<u32>,
        cores_per_rank: u32,
        ranks_per_node: Option<u32>,
    ) -> Result<Self> {
        let Topology { levels, cores } = topology;
        let most = cores.len() / cores_per_rank as usize;
        let wanted = ranks_per_node.map_or(most.max(1), |wanted| wanted as usize);
        ensure!(
            wanted <= most,
            "a node needs {} cores for {wanted} × {cores_per_rank}, but the topology has {}. Lower \
             --ranks-per-node or --cores-per-rank, or give the nodes' own --topology",
            wanted as u64 * u64::from(cores_per_rank),
            cores.len()
        );
        let needed = ranks.div_ceil(wanted as u32);
        let nodes = nodes.unwrap_or(needed);
        ensure!(
            needed <= nodes,
            "{ranks} ranks do not fit on {nodes} × {wanted} places. Take {needed} nodes, or give the nodes' \
             own --topology"
        );
        // People leave cores idle to gain memory bandwidth, so the seats are spread over the whole node.
        let seat = |index: usize| {
            let first = index * most / wanted * cores_per_rank as usize;
            let own = first..first + cores_per_rank as usize;
            let mut cpus: Vec<u32> = cores[own.clone()].iter().flat_map(|core| &core.cpus).copied().collect();
            cpus.order();
            Seat { cores: own.map(|core| core as u32).collect(), cpus, path: cores[first].path.clone() }
        };
        Ok(Self { nodes: nodes.min(ranks), seats: (0..wanted).map(seat).collect(), levels })
    }

    /// Fills one node after another.
    pub fn block(&self, ranks: u32) -> Layout {
        self.in_order((0..ranks).map(|rank| rank / self.seats.len() as u32))
    }

    /// Deals the ranks out to the nodes in turn.
    pub fn round_robin(&self, ranks: u32) -> Layout {
        self.in_order((0..ranks).map(|rank| rank % self.nodes))
    }

    /// Gives each rank the next seat of its node.
    fn in_order(&self, nodes: impl Iterator<Item = u32>) -> Layout {
        let mut taken = vec![0; self.nodes as usize];
        let seat = |node: u32| {
            taken[node as usize] += 1;
            (node, taken[node as usize] - 1)
        };
        nodes.map(seat).collect()
    }

    /// The layout of ranks with these hosts and processors, if they fit. Unless each was bound to a
    /// seat of its own, they take their node's seats in order.
    pub fn as_traced(&self, ranks: &[(u32, &[(u32, u32)])]) -> Option<Layout> {
        ranks.iter().all(|rank| rank.0 < self.nodes).then_some(())?;
        let in_order = self.in_order(ranks.iter().map(|rank| rank.0));
        in_order.iter().all(|place| place.1 < self.seats.len()).then_some(())?;
        let mut taken = std::collections::HashSet::new();
        let bound = |&(node, affinity): &(u32, &[(u32, u32)])| {
            let allowed = |cpu: &u32| affinity.iter().any(|(low, high)| (low..=high).contains(&cpu));
            let seat = self.seats.iter().position(|seat| seat.cpus.iter().any(allowed))?;
            taken.insert((node, seat)).then_some((node, seat))
        };
        Some(ranks.iter().map(bound).collect::<Option<_>>().unwrap_or(in_order))
    }

    /// Divides the ranks among the nodes, starting also from the `known` layouts, then within each node.
    pub fn partitioned(&self, graph: &Graph, ranks: u32, known: &[&Layout]) -> Layout {
        let count = ranks as usize;
        let room = self.seats.len();
        let nodes = self.nodes as usize;
        let full: Vec<usize> = (0..count.div_ceil(room)).map(|node| room.min(count - node * room)).collect();
        let even: Vec<usize> =
            (0..nodes).map(|node| count / nodes + usize::from(node < count % nodes)).collect();
        let mut sizes = vec![full, even];
        sizes.dedup();
        let divided = sizes.iter().map(|sizes| {
            let (mut order, mut node_of): (Vec<u32>, _) = ((0..ranks).collect(), vec![0; count]);
            graph.divide(&mut order, sizes);
            let nodes = (0..).zip(sizes).flat_map(|(node, &size)| std::iter::repeat_n(node, size));
            for (&rank, node) in order.iter().zip(nodes) {
                node_of[rank as usize] = node;
            }
            node_of
        });
        let known = known.iter().map(|layout| layout.iter().map(|place| place.0).collect());
        let best = known.chain(divided).min_by_key(|node_of: &Vec<u32>| graph.cut(|rank| node_of[rank]));
        let mut node_of = best.unwrap_or_default();
        graph.settle(&mut node_of, self.nodes, room);

        let mut members = vec![Vec::new(); nodes];
        for rank in 0..ranks {
            members[node_of[rank as usize] as usize].push(rank);
        }
        members.retain(|ranks| !ranks.is_empty());
        // Full nodes first, as launchers fill them.
        members.order_by_key(|ranks| (std::cmp::Reverse(ranks.len()), ranks[0]));
        let mut layout = vec![(0, 0); count];
        for (node, mut ranks) in (0..).zip(members) {
            let seats = &self.seats[..ranks.len()];
            self.arrange(graph, &mut ranks, seats, 0);
            for (seat, &rank) in ranks.iter().enumerate() {
                layout[rank as usize] = (node, seat);
            }
        }
        layout
    }

    fn arrange(&self, graph: &Graph, mut ranks: &mut [u32], seats: &[Seat], level: usize) {
        if level == self.levels.len() {
            return;
        }
        let groups: Vec<&[Seat]> = seats.chunk_by(|a, b| a.path[level] == b.path[level]).collect();
        graph.divide(ranks, &groups.iter().map(|group| group.len()).collect::<Vec<_>>());
        for group in groups {
            let (inside, rest) = ranks.split_at_mut(group.len());
            self.arrange(graph, inside, group, level + 1);
            ranks = rest;
        }
    }
}
