//! The energy, temperatures and network traffic of whole nodes.

use serde::{Deserialize, Serialize};
use trace_base::order::Order;
use trace_format::{Bytes, Nanos, NodeQuantity, NodeReading};
use trace_load::{Rank, Run};

/// What has been measured of one node, with all else that ran on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Its name.
    pub host: String,
    /// For how long.
    pub measured_ns: Nanos,
    /// The energy of all its parts, if any has a meter.
    pub energy_joules: Option<f64>,
    /// Its processors, memories, ports and interfaces.
    pub parts: Vec<NodePart>,
}

/// One part of a node, with those figures that it has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct NodePart {
    pub name: String,
    pub energy_joules: Option<f64>,
    pub max_celsius: Option<f64>,
    pub received_bytes: Option<Bytes>,
    pub sent_bytes: Option<Bytes>,
}

impl Node {
    /// A rank's node, if the rank has measured that.
    pub fn of(run: &Run, rank: &Rank) -> Option<Self> {
        let node = rank.trace.state.node.as_ref()?;
        let parts = Vec::from_iter(node.readings.chunk_by(|a, b| a.source == b.source).map(NodePart::of));
        Some(Self {
            host: run.hosts[rank.host].clone(),
            measured_ns: node.measured,
            energy_joules: parts.iter().filter_map(|part| part.energy_joules).reduce(|a, b| a + b),
            parts,
        })
    }

    /// Keeps the longest measurement of each host. Where the launcher does not number a node's ranks, all measure.
    pub fn once_each(mut nodes: Vec<Self>) -> Vec<Self> {
        nodes.order_by(|a, b| (&a.host, b.measured_ns).cmp(&(&b.host, a.measured_ns)));
        nodes.dedup_by(|a, b| a.host == b.host);
        nodes
    }

    /// The energy of all those `nodes` that have meters, if any has.
    pub fn energy(nodes: &[Self]) -> Option<f64> {
        nodes.iter().filter_map(|node| node.energy_joules).reduce(|a, b| a + b)
    }
}

impl NodePart {
    fn of(readings: &[NodeReading]) -> Self {
        let value = |quantity| readings.iter().find(|it| it.quantity == quantity).map(|it| it.value);
        Self {
            name: readings[0].source.clone(),
            energy_joules: value(NodeQuantity::Energy).map(|microjoules| microjoules as f64 / 1e6),
            max_celsius: value(NodeQuantity::Temperature).map(|thousandths| thousandths as f64 / 1e3),
            received_bytes: value(NodeQuantity::Received).map(Bytes),
            sent_bytes: value(NodeQuantity::Sent).map(Bytes),
        }
    }
}
