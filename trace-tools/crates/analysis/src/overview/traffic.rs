//! The matrices, and the sizes of the messages.

use std::collections::BTreeMap;

use serde::Serialize;
use trace_format::sums::totals::{SizeClass, Totals};
use trace_format::sums::traffic;
use trace_format::{Bytes, Direction};
use trace_load::{Filter, Rank, Run};

use crate::matrix::{Axis, By, Flows, Kinds, Metric, Picture, Room, Side, Volume};
use crate::totals::{self, Merge};

const RANK_ROOM: Room = Room { bins: 128, pairs: 10 };
const HOST_ROOM: Room = Room { bins: 64, pairs: 10 };
const KINDS: [Kinds; 3] = [Kinds::P2p, Kinds::Collective, Kinds::Rma];

/// The heat maps and the sizes of a run's messages.
#[derive(Serialize)]
pub struct Traffic {
    /// Whether the run has more ranks than a heat map has rows.
    #[serde(skip)]
    pub is_wide: bool,
    matrices: Vec<HeatMap>,
    sizes: Vec<SizeRow>,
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

/// The messages of one kind within one class of sizes.
#[derive(Serialize)]
struct SizeRow {
    traffic: Kinds,
    least: Bytes,
    most: Bytes,
    messages: i64,
    bytes: i64,
}

#[derive(Default)]
struct Sizes(BTreeMap<(traffic::Traffic, SizeClass), (i64, i64)>);

impl Sizes {
    fn put(&mut self, key: (traffic::Traffic, SizeClass), (messages, bytes): (i64, i64)) {
        let sums = self.0.entry(key).or_default();
        *sums = (sums.0.saturating_add(messages), sums.1.saturating_add(bytes));
    }

    /// Each message counts at its sender, but for a get, which only its origin records.
    fn add(&mut self, _: &Rank, totals: &Totals) {
        for (flow, sums) in &totals.flows {
            let counts = flow.direction == Direction::Out || flow.traffic == traffic::Traffic::OneSided;
            if let Some(size) = flow.call.size.filter(|_| counts) {
                let peers = i64::from(flow.peers.count.max(1));
                self.put(
                    (flow.traffic, size),
                    (sums.messages.saturating_mul(peers), sums.bytes.saturating_mul(peers)),
                );
            }
        }
    }

    fn rows(self) -> Vec<SizeRow> {
        let row = |((traffic, size), (messages, bytes)): ((_, SizeClass), _)| {
            let traffic = KINDS.into_iter().find(|kinds| kinds.traffic() == [traffic])?;
            let (least, most) = size.bounds();
            (messages > 0).then_some(SizeRow { traffic, least, most, messages, bytes })
        };
        self.0.into_iter().filter_map(row).collect()
    }
}

impl Merge for Sizes {
    fn merge(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(key, sums)| self.put(key, sums));
        self
    }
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

        let mut matrices = Vec::new();
        for (by, axes, room) in [(By::Rank, by_rank, RANK_ROOM), (By::Host, by_host, HOST_ROOM)] {
            for &traffic in present.iter().filter(|_| by == By::Rank || run.hosts.len() > 1) {
                let picture = Picture::new(&flows, traffic.traffic(), &axes, Metric::Bytes, room);
                let Picture { labels: [senders, receivers], cells, heaviest, .. } = picture;
                let (messages, bytes) =
                    cells.iter().flatten().map(|cell| (cell.messages, cell.bytes)).unzip();
                matrices.push(HeatMap { traffic, by, senders, receivers, messages, bytes, heaviest });
            }
        }
        Self {
            is_wide: run.size > RANK_ROOM.bins,
            matrices,
            sizes: totals::fold(run, filter, Sizes::default, Sizes::add).rows(),
        }
    }
}
