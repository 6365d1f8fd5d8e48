//! Ranks or threads that share a core, or lose theirs to other processes.

use rustc_hash::FxHashMap;
use trace_format::{Nanos, Usage};

use super::{Evidence, Item};
use crate::load::Rank;
use crate::units::{self, RankSet, time};

/// The longest that a rank is taken to be off its core each time it loses it.
const TIME_SLICE: Nanos = Nanos(20_000_000);
/// Fewer involuntary switches than this happen to any process.
const SWITCHES: u64 = 20;

fn cores(rank: &Rank) -> u64 {
    rank.trace.header.affinity.iter().map(|&(first, last)| u64::from(last.saturating_sub(first)) + 1).sum()
}

/// The threads that the program itself runs, without MPI's helpers.
fn threads(usage: &Usage) -> u64 {
    u64::from(usage.threads.saturating_sub(usage.threads_at_start)) + 1
}

/// The time that a rank wanted a core and had none. One that mostly gave its core up was asleep.
fn lost(rank: &Rank) -> Nanos {
    let usage @ &Usage { cpu, involuntary_switches: forced, voluntary_switches: willing, .. } =
        &rank.trace.state.usage;
    let (run, cores, threads) = (rank.duration(), cores(rank).max(1), threads(usage));
    let time = match threads > cores && cpu * 10 >= run * cores * 8 {
        _ if forced < SWITCHES || forced < willing => 0.0,
        true => run.0 as f64 * (1.0 - cores as f64 / threads as f64),
        false => (run - cpu).0 as f64 * forced as f64 / (forced as f64 + willing as f64),
    };
    Nanos(time as u64).min(TIME_SLICE * forced)
}

pub(super) fn advise(evidence: &Evidence<'_>) -> Option<Item> {
    let rank = evidence.ranks().max_by_key(|rank| (lost(rank), std::cmp::Reverse(rank.id())))?;
    let (usage, affinity, host) =
        (&rank.trace.state.usage, &rank.trace.header.affinity, &evidence.run.hosts[rank.host]);
    // The usage is of the whole run, and the answer may be about a part.
    let part = units::share(evidence.waits.wall_ns.0, evidence.run.wall().0);
    let saves = Nanos((lost(rank).0 as f64 * part) as u64);

    let mut by_affinity = FxHashMap::<_, Vec<_>>::default();
    for other in evidence.run.ranks.iter().filter(|other| other.host == rank.host) {
        by_affinity.entry(&other.trace.header.affinity).or_default().push(other.id());
    }
    let within = |&(first, last): &(u32, u32)| affinity.iter().any(|own| own.0 <= first && last <= own.1);
    let rivals =
        by_affinity.into_iter().filter(|(theirs, _)| !theirs.is_empty() && theirs.iter().all(within));
    let rivals: Vec<_> = rivals.flat_map(|(_, ranks)| ranks).collect();
    let (id, cores, threads) = (rank.id(), cores(rank), threads(usage));
    let room = units::plural(cores, "core");
    let (kind, message, remedy) = if rivals.len() as u64 > cores {
        let message = format!("Shared cores: {} have only {room} between them.", units::ranks(rivals));
        (
            "shared_cores",
            message,
            "Start no more ranks on a host than it has cores, and bind each to its own: mpirun --bind-to core.",
        )
    } else if threads > cores && cores > 0 {
        let message = format!("Shared cores: the {threads} threads of rank {id} are bound to {room}.");
        (
            "shared_cores",
            message,
            "Give each rank a core per thread: mpirun --map-by slot:PE=N in Open MPI, -bind-to core:N in MPICH, srun --cpus-per-task N.",
        )
    } else {
        let message = format!("Lost cores: rank {id} loses its core to other processes or threads.");
        (
            "lost_cores",
            message,
            "See with top what else runs on the host, ask for the whole node, and bind each rank to a core of its own.",
        )
    };
    let list = RankSet::of_ranges(affinity.iter().copied()).abridged(8);
    Some(Item {
        place: if cores > 0 { format!("host {host}, processors {list}") } else { format!("host {host}") },
        evidence: format!(
            "Rank {id} got {} of processor time in {}, and was made to give way {}.",
            time(usage.cpu),
            time(rank.duration()),
            units::plural(usage.involuntary_switches, "time")
        ),
        remedy: remedy.into(),
        ..Item::new(kind, id, saves, message)
    })
}
