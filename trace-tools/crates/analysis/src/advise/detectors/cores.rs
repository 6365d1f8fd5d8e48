//! Ranks or threads that share a core, or lose theirs to other processes.

use std::cmp::Reverse;

use trace_base::units::{self, RankSet};
use trace_format::Nanos;
use trace_load::{Rank, Run};

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::processors::{cores, lost, measured, threads};

/// The rank that loses most for want of a core.
#[derive(Clone, Debug, PartialEq)]
pub struct LostCores {
    /// What takes its core.
    pub rival: Rival,
    /// How many cores it may run on, or 0 if that is unknown.
    pub cores: u64,
    /// The time for which it wanted one and had none.
    pub lost: Nanos,
    /// The time over which that was measured.
    pub measured: Nanos,
    /// How often it was made to give way.
    pub involuntary_switches: u64,
}

/// What competes for a rank's core.
#[derive(Clone, Debug, PartialEq)]
pub enum Rival {
    /// These ranks, which are more than the cores that they are bound to.
    Ranks(RankSet),
    /// So many threads of its own, which are more than its cores.
    OwnThreads(u64),
    /// Something that the trace does not show.
    Unknown,
}

/// The part of a rank's lost time in which it had something to do: it needs no core to wait.
fn at_stake(evidence: &Evidence<'_>, rank: &Rank) -> Nanos {
    let waits = evidence.waits;
    let idle = waits.waiting_ns[rank.id().0 as usize] + evidence.per_rank(waits.unfinished_ns);
    // The usage is of the whole run, and the answer may be about a part.
    let busy = waits.wall_ns.min(rank.duration()) - idle;
    Nanos((lost(rank).0 as f64 * units::share(busy.0, measured(rank).0)).round() as u64)
}

/// The ranks that may run only on processors of `rank`, itself included.
fn confined_with(run: &Run, rank: &Rank) -> RankSet {
    let own = &rank.trace.header.affinity;
    let is_within = |&(first, last): &(u32, u32)| own.iter().any(|&(low, high)| low <= first && last <= high);
    let is_confined = |other: &&Rank| {
        let theirs = &other.trace.header.affinity;
        other.host == rank.host && !theirs.is_empty() && theirs.iter().all(is_within)
    };
    run.ranks.iter().filter(is_confined).map(Rank::id).collect()
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = LostCores;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let rank = evidence.ranks().max_by_key(|rank| (at_stake(evidence, rank), Reverse(rank.id())))?;
        let usage = &rank.trace.state.usage;
        let cores = cores(rank);
        let confined = confined_with(evidence.run, rank);
        let rival = if confined.len() > cores {
            Rival::Ranks(confined)
        } else if threads(usage) > cores && cores > 0 {
            Rival::OwnThreads(threads(usage))
        } else {
            Rival::Unknown
        };
        let running = |rank: &Rank| (rank.id(), 1.0 - units::share(lost(rank).0, measured(rank).0).min(1.0));
        let item = Item {
            problem: LostCores {
                rival,
                cores,
                lost: lost(rank),
                measured: measured(rank),
                involuntary_switches: usage.involuntary_switches,
            },
            rank: rank.id(),
            place: Place::Host(evidence.run.hosts[rank.host].clone(), rank.trace.header.affinity.clone()),
            saves_ns: at_stake(evidence, rank),
        };
        Some(item.mended_by(Mend::Hasten(evidence.run.ranks.iter().map(running).collect())))
    }
}
