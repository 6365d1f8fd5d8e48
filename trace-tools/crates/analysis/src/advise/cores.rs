//! Ranks or threads that share a core, or lose theirs to other processes.

use rustc_hash::FxHashMap;
use trace_base::units::{self, RankSet, time};
use trace_format::Nanos;
use trace_load::Rank;

use super::{Evidence, Item};
use crate::processors::{cores, lost, measured, threads};
use crate::waits::Waits;

/// The part of a rank's lost time in which it had something to do: it needs no core to wait.
fn at_stake(waits: &Waits, rank: &Rank) -> Nanos {
    let stuck = Nanos(waits.unfinished_ns.0 / u64::from(waits.ranks.max(1)));
    // The usage is of the whole run, and the answer may be about a part.
    let busy = waits.wall_ns.min(rank.duration()) - waits.waiting_ns[rank.id().0 as usize] - stuck;
    Nanos((lost(rank).0 as f64 * units::share(busy.0, measured(rank).0)).round() as u64)
}

pub(super) fn advise(evidence: &Evidence<'_>) -> Option<Item> {
    let rank =
        evidence.ranks().max_by_key(|rank| (at_stake(evidence.waits, rank), std::cmp::Reverse(rank.id())))?;
    let (usage, affinity, host) =
        (&rank.trace.state.usage, &rank.trace.header.affinity, &evidence.run.hosts[rank.host]);
    let saves = at_stake(evidence.waits, rank);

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
            time(measured(rank)),
            units::plural(usage.involuntary_switches, "time")
        ),
        remedy: remedy.into(),
        ..Item::new(kind, id, saves, message)
    })
}
