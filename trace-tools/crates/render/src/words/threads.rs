//! What `advise` says about threads that idle.

use trace_analysis::advise::detectors::idle_threads::{IdleThreads, Reason};
use trace_analysis::threads::ParallelRegion;
use trace_base::units::{percent, plural, time};
use trace_format::{Nanos, WorldRank};

use super::code::culprit;
use super::problems::Words;

/// A visit that is shorter than this is mostly the runtime's own work of starting and joining the team.
const SHORT_VISIT: Nanos = Nanos(20_000);

pub(super) fn idle_threads(rank: WorldRank, IdleThreads { threads, reason }: &IdleThreads) -> Words {
    let (message, evidence, remedy) = match reason {
        Reason::SerialCode { time: serial, there, sampled_function } => (
            format!(
                "Idle threads: rank {rank} runs serial code for {}, on one of its {threads} threads.{}",
                time(*serial),
                culprit(sampled_function.as_deref())
            ),
            if there.0 > 0 { format!("{} of that is spent there.", time(*there)) } else { String::new() },
            "Put that code into a parallel region, or run more ranks with fewer threads each.",
        ),
        Reason::WithinRegions { time: idle, region } => (
            format!(
                "Idle threads: within parallel regions, each of rank {rank}'s {threads} threads idles for {} in the mean.",
                time(*idle)
            ),
            facts(region),
            remedy(region, *threads),
        ),
    };
    Words { kind: "idle_threads", message, evidence, remedy: remedy.into() }
}

fn facts(region: &ParallelRegion) -> String {
    let by_time = |(_, time): &(&u32, &Nanos)| **time;
    let extremes =
        region.busy_ns.iter().rev().max_by_key(by_time).zip(region.busy_ns.iter().min_by_key(by_time));
    let extremes =
        extremes.filter(|(most, least)| most.0 != least.0).map(|((most, long), (least, short))| {
            format!(" Thread {most} works for {}, and thread {least} for {}.", time(*long), time(*short))
        });
    format!(
        "This region takes {} in {}, and the threads idle for {} of it.{}",
        time(region.time_ns),
        plural(region.visits, "visit"),
        percent(region.idle_share()),
        extremes.unwrap_or_default()
    )
}

fn remedy(region: &ParallelRegion, threads: u32) -> &'static str {
    if region.threads < threads {
        "Let this region use all the threads, or run more ranks with fewer threads each."
    } else if region.time_ns < SHORT_VISIT * region.visits {
        "Its visits are too short to pay for starting the team. Open one region around several loops or an outer loop."
    } else {
        "Share its work more evenly, as with schedule(dynamic) or collapse. Take barriers out with nowait, and keep \
         single and critical parts short."
    }
}
