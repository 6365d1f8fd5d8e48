//! Who sends how much to whom.
//!
//! [`Flows`] is the fold over the trace. A [`Grid`] turns it into cells for any [`Axis`], and a
//! [`Matrix`] is the answer of the command.

mod axis;
mod flows;
mod grid;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;
use trace_base::units::RankSet;
use trace_format::WorldRank;
use trace_format::sums::traffic::Traffic;

use crate::totals::Headline;
pub use axis::Axis;
pub use flows::{Entry, Flows, Partners, Side, Volume};
pub use grid::{Cell, Grid};

/// Past so many cells, the heaviest pairs are sought among the picture's bins.
const MOST_CELLS: u64 = 30_000_000;

/// Which traffic to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kinds {
    /// Point-to-point messages.
    #[default]
    P2p,
    /// The data of collectives.
    Collective,
    /// One-sided accesses.
    Rma,
    /// All three.
    All,
}

impl Kinds {
    /// The kinds of traffic that this stands for.
    pub fn traffic(self) -> &'static [Traffic] {
        match self {
            Self::P2p => &[Traffic::PointToPoint],
            Self::Collective => &[Traffic::Collective],
            Self::Rma => &[Traffic::OneSided],
            Self::All => &[Traffic::PointToPoint, Traffic::Collective, Traffic::OneSided],
        }
    }
}

/// What a row and a column are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// A rank of the world.
    #[default]
    Rank,
    /// All the ranks on a host.
    Host,
}

/// What makes a cell heavy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metric {
    /// Its payload.
    #[default]
    Bytes,
    /// Its number of messages.
    Messages,
}

impl Metric {
    /// This measure of a volume.
    pub fn of(self, volume: Volume) -> u64 {
        if self == Self::Bytes { volume.bytes } else { volume.messages }
    }
}

/// Which matrix is wanted.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Point-to-point messages, the data of collectives, one-sided access, or all three.
    pub traffic: Kinds,
    /// What a row and a column stand for.
    pub by: By,
    /// What the heat map shows, and what makes a pair heavy.
    pub metric: Metric,
    /// Only traffic whose other end is one of these ranks.
    pub peers: Option<RankSet>,
}

/// The answer of `matrix`.
#[derive(Serialize)]
pub struct Matrix {
    /// The run.
    #[serde(flatten)]
    pub headline: Headline,
    /// What the cells count.
    pub traffic: Kinds,
    /// Whose records they are.
    pub side: Side,
    /// What `from` and `to` are: ranks, or indices of `hosts`.
    pub by: By,
    /// The hosts' names, where the cells are by host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// The sum of the cells.
    pub total: Volume,
    /// Traffic with another world, which is in no cell.
    pub external: Volume,
    /// Traffic whose other end the trace does not tell, which is in no cell.
    pub unknown: Volume,
    /// The total of each kind, whichever the cells count.
    pub totals: KindTotals,
    /// The cells that are not empty.
    pub cells: Grid,
    /// The form for people.
    #[serde(skip)]
    pub picture: Picture,
}

/// How much there is of each kind of traffic.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct KindTotals {
    /// Point-to-point messages.
    pub p2p: Volume,
    /// The data of collectives.
    pub collective: Volume,
    /// One-sided accesses.
    pub rma: Volume,
}

/// A matrix that is small enough to draw.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// What it shows.
    pub metric: Metric,
    /// The names of the rows and of the columns.
    pub labels: [Vec<String>; 2],
    /// How many ranks or hosts a row has, and how many a column.
    pub per_bin: [u32; 2],
    /// By row, then column.
    pub cells: Vec<Vec<Volume>>,
    /// The heaviest pairs: sender, receiver and volume.
    pub heaviest: Vec<(String, String, Volume)>,
    /// How many pairs have any traffic.
    pub pairs: usize,
}

/// How much a [`Picture`] may hold.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Rows, and columns.
    pub bins: u32,
    /// Heavy pairs.
    pub pairs: usize,
}

impl Matrix {
    /// The matrix of flows that were recorded by `ranks`. It has a picture if there is `room`.
    pub fn new(flows: &Flows, options: &Options, ranks: Option<&RankSet>, room: Option<Room>) -> Self {
        let (size, kinds) = (flows.headline.ranks, options.traffic.traffic());
        // A get is the origin's call, yet the target's row.
        let reached = RankSet::from_iter(flows.entries.iter().map(|entry| entry.rank));
        let own = |rank| ranks.is_none_or(|ranks| ranks.contains(rank)) || reached.contains(rank);
        let other = |rank| options.peers.as_ref().is_none_or(|peers| peers.contains(rank));
        let shown: [&dyn Fn(WorldRank) -> bool; 2] =
            if flows.side == Side::Send { [&own, &other] } else { [&other, &own] };
        let axes = shown.map(|shown| match options.by {
            By::Rank => Axis::of_ranks(size, shown),
            By::Host => Axis::of_hosts(flows, shown),
        });
        let grid = |kinds, bin: &dyn Fn(&Axis, WorldRank) -> Option<u32>| {
            Grid::new(flows, kinds, &|rank| bin(&axes[0], rank), &|rank| bin(&axes[1], rank))
        };
        let sums = |kinds: Kinds| grid(kinds.traffic(), &|axis, rank| axis.bin(rank).and(Some(0))).sums();
        let [total, external, unknown] = sums(options.traffic);
        let [p2p, collective, rma] = [Kinds::P2p, Kinds::Collective, Kinds::Rma].map(|kinds| sums(kinds)[0]);
        let cells = match options.by {
            By::Rank => grid(kinds, &|axis, rank| axis.bin(rank).and(Some(rank.0))),
            By::Host => grid(kinds, &Axis::bin),
        };
        Self {
            headline: flows.headline.clone(),
            traffic: options.traffic,
            side: flows.side,
            by: options.by,
            hosts: if options.by == By::Host { axes[0].labels() } else { Vec::new() },
            total,
            external,
            unknown,
            totals: KindTotals { p2p, collective, rma },
            cells,
            picture: room
                .map(|room| Picture::new(flows, kinds, &axes, options.metric, room))
                .unwrap_or_default(),
        }
    }
}

impl Picture {
    /// Bins the senders and the receivers to fit.
    pub fn new(flows: &Flows, kinds: &[Traffic], axes: &[Axis; 2], metric: Metric, room: Room) -> Self {
        let grid =
            |[from, to]: &[Axis; 2]| Grid::new(flows, kinds, &|rank| from.bin(rank), &|rank| to.bin(rank));
        let binned = axes.clone().map(|axis| axis.binned(room.bins));
        let (fine, coarse) = (grid(axes), grid(&binned));
        let labels = binned.each_ref().map(Axis::labels);
        let mut cells = vec![vec![Volume::default(); labels[1].len()]; labels[0].len()];
        coarse.cells().for_each(|cell| cells[cell.from as usize][cell.to as usize] = cell.volume);

        let (grid, [senders, receivers]) =
            if fine.cost() <= MOST_CELLS { (fine, axes) } else { (coarse, &binned) };
        let (mut heaviest, mut pairs) = (BinaryHeap::new(), 0);
        for Cell { from, to, volume } in grid.cells() {
            let pair = (Reverse(metric.of(volume)), from, to, volume.messages, volume.bytes);
            if heaviest.len() < room.pairs {
                heaviest.push(pair);
            } else if let Some(mut lightest) = heaviest.peek_mut().filter(|lightest| pair < **lightest) {
                *lightest = pair;
            }
            pairs += 1;
        }
        let named = |(_, from, to, messages, bytes)| {
            (senders.label(from), receivers.label(to), Volume { messages, bytes })
        };
        let heaviest = heaviest.into_sorted_vec().into_iter().map(named).collect();
        Self { metric, labels, per_bin: binned.map(|axis| axis.per_bin), cells, heaviest, pairs }
    }
}
