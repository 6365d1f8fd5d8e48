//! The matrices.

use serde::Serialize;
use trace_base::units::RankSet;
use trace_format::WorldRank;
use trace_load::{Filter, Run};

use crate::matrix::{Axis, By, Flows, Kinds, Metric, Picture, Room, Side, Volume};

const RANK_ROOM: Room = Room { bins: 128, pairs: 10 };
const HOST_ROOM: Room = Room { bins: 64, pairs: 10 };
const KINDS: [Kinds; 3] = [Kinds::P2p, Kinds::Collective, Kinds::Rma];

/// The heat maps of a run's messages.
#[derive(Serialize)]
pub struct Traffic {
    /// Whether the run has more ranks than a heat map has rows.
    #[serde(skip)]
    pub is_wide: bool,
    axes: Vec<Axes>,
    matrices: Vec<HeatMap>,
}

/// The ranks of each row and each column, in the heat maps by rank or by host.
#[derive(Serialize)]
struct Axes {
    by: By,
    senders: Vec<RankSet>,
    receivers: Vec<RankSet>,
}

#[derive(Serialize)]
struct HeatMap {
    traffic: Kinds,
    by: By,
    senders: Vec<String>,
    receivers: Vec<String>,
    /// By sender, then receiver.
    messages: Vec<u64>,
    bytes: Vec<u64>,
    heaviest: Vec<(String, String, Volume)>,
}

fn ranks_by_bin(run: &Run, axis: &Axis) -> Vec<RankSet> {
    let mut bins = vec![Vec::new(); axis.labels().len()];
    for rank in (0..run.size).map(WorldRank) {
        axis.bin(rank).inspect(|&bin| bins[bin as usize].push(rank));
    }
    bins.into_iter().map(RankSet::from_iter).collect()
}

impl Traffic {
    pub(super) fn of(run: &Run, filter: &Filter) -> Self {
        let flows = Flows::of(run, filter, Side::Send);
        let is_there = |kinds: &Kinds| flows.entries.iter().any(|entry| kinds.traffic() == [entry.traffic]);
        let mut present = Vec::from_iter(KINDS.into_iter().filter(is_there));
        present.extend((present.len() > 1).then_some(Kinds::All));

        // A part of a wide run gets a close-up, so its axes have only the ranks that take part.
        let senders = |rank| filter.keeps_rank(rank);
        let receivers = |rank| run.size <= RANK_ROOM.bins || filter.keeps_rank(rank);
        let by_rank = [Axis::of_ranks(run.size, senders), Axis::of_ranks(run.size, receivers)];
        let by_host = [Axis::of_hosts(&flows, senders), Axis::of_hosts(&flows, |_| true)];

        let mut all = Self { is_wide: run.size > RANK_ROOM.bins, axes: Vec::new(), matrices: Vec::new() };
        let views = [(By::Rank, by_rank, RANK_ROOM), (By::Host, by_host, HOST_ROOM)];
        for (by, axes, room) in views.into_iter().filter(|view| view.0 == By::Rank || run.hosts.len() > 1) {
            for &traffic in &present {
                let picture = Picture::new(&flows, traffic.traffic(), &axes, Metric::Bytes, room);
                let Picture { labels: [senders, receivers], cells, heaviest, .. } = picture;
                let (messages, bytes) =
                    cells.iter().flatten().map(|cell| (cell.messages, cell.bytes)).unzip();
                all.matrices.push(HeatMap { traffic, by, senders, receivers, messages, bytes, heaviest });
            }
            let [senders, receivers] = axes.map(|axis| ranks_by_bin(run, &axis.binned(room.bins)));
            all.axes.push(Axes { by, senders, receivers });
        }
        all
    }
}
