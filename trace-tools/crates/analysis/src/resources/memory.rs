//! The ranks' memory over time, and what is wrong with it.

use std::cmp::Reverse;

use serde::Serialize;
use trace_base::order::Order;
use trace_format::{Bytes, MemoryHistory, Nanos, WorldRank};
use trace_load::{Filter, Rank, Run};

/// Less growth or excess than this troubles no node.
const NOTABLE: Bytes = Bytes(100_000_000);

/// A use of memory that may end a longer or larger run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum MemoryConcern {
    /// The rank that grows most, among the `ranks` that grow all through the run after its first quarter.
    GrowingMemory { rank: WorldRank, ranks: usize, from_bytes: Bytes, to_bytes: Bytes, within_ns: Nanos },
    /// The rank with the highest peak, and the median of the others' peaks.
    UnevenMemory { rank: WorldRank, peak_bytes: Bytes, usual_bytes: Bytes },
}

/// How a rank's memory has grown.
struct Growth {
    from: Bytes,
    to: Bytes,
    within: Nanos,
}

impl Growth {
    /// A program fills its arrays early, or in a few jumps. A leak shows in each third of the rest of the run.
    fn if_steady(history: &MemoryHistory) -> Option<Self> {
        let points = Vec::from_iter(history.points());
        let (last, third) = (points.len().checked_sub(1)?, points.len() / 4);
        let marks = [3, 2, 1, 0].map(|thirds| points[last - thirds * third]);
        let (from, to) = (marks[0], marks[3]);
        let is_steady = marks.windows(2).all(|pair| (pair[1] - pair[0]) * 6 >= to - from);
        let is_notable = to - from >= NOTABLE && (to - from) * 10 >= to;
        let within = history.interval() * (3 * third) as u64;
        (third >= 2 && is_steady && is_notable).then_some(Self { from, to, within })
    }
}

fn history(rank: &Rank) -> Option<&MemoryHistory> {
    rank.trace.state.resources.as_ref().map(|resources| &resources.history)
}

impl MemoryConcern {
    /// Those of the ranks that `filter` keeps.
    pub fn all(run: &Run, filter: &Filter) -> Vec<Self> {
        Self::growth(run, filter).into_iter().chain(Self::unevenness(run, filter)).collect()
    }

    fn growth(run: &Run, filter: &Filter) -> Option<Self> {
        let growth = |rank: &Rank| Some((rank.id(), Growth::if_steady(history(rank)?)?));
        let growing = Vec::from_iter(filter.kept_ranks(run).filter_map(growth));
        let &(rank, Growth { from, to, within }) =
            growing.iter().min_by_key(|(_, growth)| Reverse(growth.to - growth.from))?;
        Some(Self::GrowingMemory {
            rank,
            ranks: growing.len(),
            from_bytes: from,
            to_bytes: to,
            within_ns: within,
        })
    }

    fn unevenness(run: &Run, filter: &Filter) -> Option<Self> {
        let peak = |rank: &Rank| Some((rank.trace.state.resources.as_ref()?.peak, Reverse(rank.id())));
        let mut peaks = Vec::from_iter(filter.kept_ranks(run).filter_map(peak));
        peaks.order();
        let (peak_bytes, Reverse(rank)) = peaks.pop()?;
        let (usual_bytes, _) = *peaks.get(peaks.len() / 2)?;
        (peak_bytes >= usual_bytes * 2 && peak_bytes - usual_bytes >= NOTABLE).then_some(Self::UnevenMemory {
            rank,
            peak_bytes,
            usual_bytes,
        })
    }
}

/// The resident memory of a rank at some times since the end of `MPI_Init`, over the ranks that ran for so long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct MemoryOverTime {
    pub time_ns: Vec<Nanos>,
    pub min_bytes: Vec<Bytes>,
    pub mean_bytes: Vec<Bytes>,
    pub max_bytes: Vec<Bytes>,
}

impl MemoryOverTime {
    /// Of the ranks that `filter` keeps.
    pub fn of(run: &Run, filter: &Filter) -> Self {
        let histories = Vec::from_iter(filter.kept_ranks(run).filter_map(history));
        // Each interval is a multiple of all shorter ones.
        let interval = histories.iter().map(|history| history.interval()).max().unwrap_or_default();
        let mut points = Vec::<Vec<Bytes>>::new();
        for history in histories {
            for (at, size) in
                history.points().step_by((interval.0 / history.interval().0) as usize).enumerate()
            {
                points.resize_with(points.len().max(at + 1), Vec::new);
                points[at].push(size);
            }
        }
        let each =
            |figure: fn(&[Bytes]) -> Option<Bytes>| points.iter().filter_map(|it| figure(it)).collect();
        Self {
            time_ns: (0..points.len() as u64).map(|at| interval * at).collect(),
            min_bytes: each(|sizes| sizes.iter().copied().min()),
            mean_bytes: each(|sizes| {
                Some(Bytes(sizes.iter().copied().sum::<Bytes>().0 / sizes.len() as u64))
            }),
            max_bytes: each(|sizes| sizes.iter().copied().max()),
        }
    }
}
