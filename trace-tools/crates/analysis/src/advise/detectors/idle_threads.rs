//! Threads that idle in serial code, or within parallel regions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_base::units;
use trace_format::{Nanos, SiteId};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::samples;
use crate::threads::{ParallelRegion, RankThreads, SerialCode};

/// One reason why the threads of a rank idle.
#[derive(Clone, Debug, PartialEq)]
pub struct IdleThreads {
    /// How many threads the rank has.
    pub threads: u32,
    /// Why they idle.
    pub reason: Reason,
}

/// Why threads idle.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// One thread computes alone.
    SerialCode {
        /// For how long.
        time: Nanos,
        /// The part of that at the item's place.
        there: Nanos,
        /// The function in which most of its samples fall.
        sampled_function: Option<String>,
    },
    /// They wait for each other within parallel regions.
    WithinRegions {
        /// For how long a thread does, in the mean.
        time: Nanos,
        /// The region with most of that.
        region: Box<ParallelRegion>,
    },
}

#[derive(Default)]
pub(super) struct Finder;

fn computed(evidence: &Evidence<'_>, own: &RankThreads<'_>) -> Nanos {
    evidence.waits.computing_ns[own.rank.id().0 as usize]
}

/// What a rank would gain if its threads shared the work during which they now `idle`, summed over them.
fn gain(own: &RankThreads<'_>, idle: Nanos) -> Nanos {
    Nanos(idle.0 / u64::from(own.threads))
}

/// The candidate for the rank that gains most, which `describe` gives the reason and the place for.
fn candidate(
    evidence: &Evidence<'_>,
    idle: impl Fn(&RankThreads<'_>) -> Nanos,
    describe: impl FnOnce(&RankThreads<'_>) -> Option<(Reason, Place)>,
) -> Option<Candidate<IdleThreads>> {
    let (ranks, gain) = (&evidence.threads.ranks, |own: &RankThreads<'_>| gain(own, idle(own)));
    let own = ranks.iter().max_by_key(|own| (gain(own), Reverse(own.rank.id())))?;
    let (reason, place) = evidence.is_worth(gain(own)).then(|| describe(own))??;
    let kept = |own: &RankThreads<'_>| {
        (own.rank.id(), 1.0 - units::share(gain(own).0, computed(evidence, own).0).min(1.0))
    };
    let problem = IdleThreads { threads: own.threads, reason };
    let item = Item { problem, rank: own.rank.id(), place, saves_ns: gain(own) };
    // The mend shortens the ranks' calls too.
    Some(Candidate {
        item,
        mend: Mend::Hasten(ranks.iter().map(kept).collect()),
        is_bound: true,
        saves_computation: true,
    })
}

/// The function with the most samples outside parallel regions, on the threads that call MPI.
fn sampled_function(evidence: &Evidence<'_>, rank: &Rank) -> Option<String> {
    let (callers, mut times) = (Vec::from_iter(rank.callers()), BTreeMap::<String, Nanos>::new());
    let serial_function =
        |stack: &samples::Stack<'_>| (stack.opener == SiteId::NONE).then(|| stack.function());
    samples::for_each_with(
        evidence.run,
        rank,
        evidence.filter.window(),
        serial_function,
        |sample, function| {
            if let Some(function) = function.as_ref().filter(|_| callers.contains(&sample.thread)) {
                *times.entry(function.clone()).or_default() += sample.weight;
            }
        },
    );
    times.into_iter().max_by_key(|(_, time)| *time).map(|(function, _)| function)
}

impl Detector for Finder {
    type Problem = IdleThreads;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<IdleThreads>> {
        let serial_time = |own: &RankThreads<'_>| own.serial_time(computed(evidence, own));
        let serial = candidate(
            evidence,
            |own| serial_time(own) * u64::from(own.threads - 1),
            |own| {
                let longest = own.serial_code(evidence.run, computed(evidence, own)).into_iter().next();
                let (place, there) = match longest {
                    Some((SerialCode::Before(call), time)) => (Place::Before(call), time),
                    Some((SerialCode::Between(code), time)) => (Place::Code(code), time),
                    None => (Place::Unknown, Nanos(0)),
                };
                let sampled_function = sampled_function(evidence, own.rank);
                Some((Reason::SerialCode { time: serial_time(own), there, sampled_function }, place))
            },
        );
        let within = candidate(
            evidence,
            |own| own.idle_in_regions(),
            |own| {
                let (region, time) = (own.regions.first()?, gain(own, own.idle_in_regions()));
                Some((
                    Reason::WithinRegions { time, region: region.clone().into() },
                    Place::Call(region.place.clone()),
                ))
            },
        );
        serial.into_iter().chain(within)
    }
}
