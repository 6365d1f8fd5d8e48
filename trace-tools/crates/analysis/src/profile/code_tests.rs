//! Paths, regions and counters on synthetic traces.

use trace_format::builder::TraceBuilder;
use trace_format::{Nanos, Parameter, RegionId};
use trace_load::{Filter, Run, synthetic};

use super::{Key, Profile, profile};
use crate::counters::{Cause, Rating};

fn by(run: &Run, keys: &[Key]) -> Profile {
    profile(run, &Filter::default(), keys)
}

#[test]
fn a_caller_includes_what_it_calls_and_a_recursion_counts_once() {
    let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
        r.stack(&["main", "solve", "solve"], RegionId::NONE).at(0..10).barrier();
        r.stack(&["main", "a;b"], RegionId::NONE).at(10..30 + 40 * u64::from(rank)).allreduce(8)
    }));
    let (tree, paths) = (by(&run, &[Key::Path]).tree(), by(&run, &[Key::Path]));
    let main = &tree.children[0];
    let children: Vec<_> =
        main.children.iter().map(|it| (&*it.name, it.inclusive_ns.0, it.exclusive_ns.0)).collect();
    assert_eq!((main.inclusive_ns, children), (Nanos(100), vec![("a;b", 80, 0), ("solve", 20, 0)]));
    let stacks = [
        (vec!["main", "a;b", "MPI_Allreduce"], Nanos(80)),
        (vec!["main", "solve", "solve", "MPI_Barrier"], Nanos(20)),
    ];
    assert_eq!(paths.stacks(), stacks.into());
    let top = &paths.functions[0];
    assert_eq!((&*top.function, top.max_rank.0, top.imbalance), ("MPI_Allreduce", 1, 0.5));
    assert_eq!(paths.rows.iter().map(|row| row.sums.time_ns).sum::<Nanos>(), Nanos(100));
}

/// 1,000 ns, of which `solve` has 600, with `level[2]` for 200 of them and a barrier for 50 of those.
fn nested() -> Run {
    synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        let solve = r.region(RegionId::NONE, "solve", None);
        let level = r.region(solve, "level", Some(Parameter::Integer(2)));
        r.counted("PAPI_TOT_CYC", 100, 0).counted("instructions", 400, 0).within(solve, 100..700, |r| {
            r.within(level, 200..400, |r| {
                let counts =
                    [("PAPI_TOT_CYC", 3000), ("instructions", 1000), ("branches", 200), ("PAPI_BR_MSP", 100)];
                counts.into_iter().for_each(|(name, count)| _ = r.counted(name, count, 7));
                r.counted("dTLB-load-misses", 1, 0).stack(&["main"], level).at(350..400).barrier()
            })
        });
        r.define(trace_format::Definition::Counter(trace_format::CounterId(9), "cache-misses".into()));
        r.stack(&["main"], RegionId::NONE).at(1000..1001).finalize()
    }))
}

#[test]
fn a_regions_exclusive_time_leaves_out_those_within() {
    let regions = by(&nested(), &[Key::Region]);
    let times = regions.rows.iter().map(|row| {
        (
            row.key.region.as_deref(),
            row.sums.code.inclusive_ns.0,
            row.sums.code.exclusive_ns.0,
            row.sums.time_in_run().0,
        )
    });
    let expected =
        [(None, 1000, 400, 0), (Some("solve"), 600, 400, 0), (Some("solve/level[2]"), 200, 200, 50)];
    assert_eq!(Vec::from_iter(times), expected);
}

#[test]
fn counters_by_rank_cover_the_whole_run_and_an_absent_one_is_not_zero() {
    let ranks = by(&nested(), &[Key::Rank]);
    let code = &ranks.rows[0].sums.code;
    assert_eq!((code.counters.0["instructions"], code.counters.0["cache-misses"]), (Some(1407), None));
    let derived = code.derived(&ranks.keys, Nanos(0));
    assert_eq!(derived["instructions_per_second"].round(), 1.407e9);
    assert_eq!(derived["instructions_per_cycle"], 1407.0 / 3107.0);
    assert_eq!(derived["branch_miss_rate"], 107.0 / 207.0);
    assert!(!derived.contains_key("cache_miss_rate"));
}

#[test]
fn cycles_are_broken_down_and_the_worst_cause_gets_its_remedy() {
    let run = nested();
    let breakdown = by(&run, &[Key::Region]).rows[2].sums.code.breakdown().unwrap();
    let parts: Vec<_> = breakdown.parts.iter().map(|part| (part.cause, part.cpi, part.rating)).collect();
    assert_eq!((breakdown.cpi, breakdown.rating), (3.0, Rating::Bad));
    assert_eq!(parts, [(Cause::Branches, 1.8, Rating::Poor), (Cause::Tlb, 0.03, Rating::Good)]);
}

#[test]
fn threads_that_are_in_mpi_at_once_share_the_whole() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        r.header.thread_multiple = true;
        r.at(0..0).init().at(0..90).barrier().thread(1).at(20..40).barrier().at(50..80).barrier();
        r.thread(0).at(100..100).finalize()
    }));
    let time = by(&run, &[Key::Function]).ranks[0];
    assert_eq!([time.run_ns, time.callers_ns, time.mpi_ns], [100, 160, 140].map(Nanos));
    assert_eq!(time.share(), 0.875);
}
