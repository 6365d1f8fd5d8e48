use trace_format::builder::TraceBuilder;
use trace_format::{Function, Nanos, Phase, RegionId, Usage, Verb};
use trace_load::synthetic;

use super::*;
use crate::Code;

const MS: u64 = 1_000_000;

fn study(traces: impl IntoIterator<Item = TraceBuilder>, weak: bool) -> Result<Scaling> {
    let samples = traces.into_iter().map(|trace| Sample::of(&synthetic(trace))).collect();
    scale(samples, &Question { weak, at: vec![32], threshold: 0.5 })
}

/// Each rank computes, and then spends some time in a barrier.
fn run(ranks: u32, computation: u64, barrier: u64) -> TraceBuilder {
    let end = computation + barrier;
    TraceBuilder::ranks(ranks)
        .each(|_, r| r.line(10).at(computation..end).barrier().line(20).at(end..end + 1).finalize())
}

fn percentages(losses: Losses) -> [i64; 4] {
    losses.each().map(|share| (share * 100.0).round() as i64)
}

#[test]
fn a_cost_that_grows_with_the_ranks_gives_a_best_count() {
    let runs =
        [1, 2, 4, 8, 16].map(|ranks| run(ranks, 1600 * MS / u64::from(ranks), 4 * MS * u64::from(ranks)));
    let scaling = study(runs, false).unwrap();
    assert_eq!(scaling.formula.as_deref(), Some("1.60 s / p + 4.00 ms × p"));
    // The least time is 160 ms on 20 ranks, and 18 come within 1% of it.
    assert_eq!((scaling.best_ranks, scaling.still_falling, scaling.threshold_ranks), (18, false, Some(21)));
    assert_eq!(scaling.predictions[0].time_ns, Nanos(178 * MS));
}

#[test]
fn weak_scaling_expects_the_same_time() {
    let scaling = study([run(2, 100 * MS, 0), run(8, 100 * MS, 25 * MS)], true).unwrap();
    let last = &scaling.runs[1];
    assert_eq!((last.efficiency, last.speedup, percentages(last.losses)), (0.8, 3.2, [0, 0, 20, 0]));
}

#[test]
fn repeats_count_by_their_median() {
    let runs = [run(1, 100, 0), run(2, 900, 0), run(2, 50, 0), run(2, 40, 0)];
    let last = &study(runs, false).unwrap().runs[1];
    assert_eq!(
        (last.min_ns, last.time_ns, last.max_ns, last.speedup),
        (Nanos(40), Nanos(50), Nanos(900), 2.0)
    );
}

#[test]
fn two_runs_give_no_formula_but_every_kind_of_loss_at_its_site() {
    let loses = |two: TraceBuilder, site: &str| {
        let two = two.each(|_, r| r.line(20).at(100..101).finalize());
        let scaling = study([run(1, 100, 0), two], false).unwrap();
        assert!(scaling.predictions.is_empty() && scaling.formula.is_none());
        assert_eq!(scaling.runs[1].efficiency, 0.5);
        assert!(scaling.sites.iter().any(|part| part.key.function.name() == site && part.lost > 0.2));
        percentages(scaling.runs[1].losses)
    };
    let uneven = TraceBuilder::ranks(2).each(|rank, r| r.line(10).at(100 * u64::from(rank)..100).barrier());
    assert_eq!(loses(uneven, "MPI_Barrier"), [50, 0, 0, 0]);
    let in_turn = TraceBuilder::ranks(2)
        .rank(0, |r| r.line(11).at(50..50).send(1, 8).line(10).at(50..100).barrier())
        .rank(1, |r| r.line(12).at(0..50).recv(0, 8).line(10).at(100..100).barrier());
    assert_eq!(loses(in_turn, "MPI_Recv"), [0, 50, 0, 0]);
    let slow_network = TraceBuilder::ranks(2).each(|_, r| r.line(10).at(50..100).barrier());
    assert_eq!(loses(slow_network, "MPI_Barrier"), [0, 0, 50, 0]);
    let repeated_work = TraceBuilder::ranks(2).each(|_, r| r.line(10).at(100..100).barrier());
    assert_eq!(loses(repeated_work, "MPI_Barrier"), [0, 0, 0, 50]);
}

#[test]
fn the_region_that_does_not_scale_comes_first() {
    let run = |ranks: u32| {
        TraceBuilder::ranks(ranks).each(|_, r| {
            let [solve, output] = ["solve", "output"].map(|name| r.region(RegionId::NONE, name, None));
            let solved = 400 / u64::from(ranks);
            r.within(solve, 0..solved, |r| r).within(output, solved..solved + 100, |r| r)
        })
    };
    let regions = study([run(1), run(4)], false).unwrap().regions;
    let found: Vec<_> =
        regions.iter().map(|part| (part.key.region.as_str(), part.speedup[1], part.lost)).collect();
    assert_eq!(found, [("output", Some(1.0), 0.375), ("solve", Some(4.0), 0.0)]);
}

#[test]
fn the_caller_of_a_wrapper_that_does_not_scale_comes_first_by_time_and_by_counts() {
    let run = |ranks: u32| {
        TraceBuilder::ranks(ranks).each(|_, r| {
            let solved = 400 / u64::from(ranks);
            for (caller, end, counts) in [("solve", solved, 10 * solved), ("output", solved + 100, 1000)] {
                r.stack(&["main", caller, "meet"], RegionId::NONE);
                r.counted("instructions", counts, 7).at(end..end).barrier();
            }
            r
        })
    };
    let scaling = study([run(1), run(4)], false).unwrap();
    let found: Vec<_> = scaling.paths.iter().map(|part| (part.key.path[1].as_str(), part.lost)).collect();
    assert_eq!(found, [("output", 0.375), ("solve", 0.0)]);

    let [counter] = &scaling.counters[..] else { panic!("{:?}", scaling.counters) };
    assert_eq!((&counter.counts[..], &counter.parts[0].counts[..]), (&[5000, 8000][..], &[1000, 4000][..]));
    assert!(matches!(&counter.parts[0].code, Code::Before(path) if path.path[1] == "output"));
}

#[test]
fn sleeping_between_polls_is_waiting_and_no_extra_computation() {
    let end = 100 * MS;
    let two = TraceBuilder::ranks(2).rank(0, |r| r.at(end..end).send(1, 0)).rank(1, |r| {
        r.state.usage = Usage { voluntary_switches: 100, cpu: Nanos(MS), ..Usage::default() };
        r.at(0..0).irecv(0, 0).line(5).at(0..99 * MS).polls(100, 10_000);
        r.settle(Function::Test, Verb::Awaited, [0]).at(end..end).settle(Function::Test, Verb::Completed, [0])
    });
    let two = two.each(|_, r| r.line(20).at(end..end + 1).finalize());
    assert_eq!(percentages(study([run(1, end, 0), two], false).unwrap().runs[1].losses), [50, 0, 0, 0]);
}

#[test]
fn a_run_that_died_gives_no_formula() {
    let whole = [1, 2, 4].map(|ranks| run(ranks, 800 * MS / u64::from(ranks), 0));
    let died = TraceBuilder::ranks(8).each(|_, r| r.at(0..100 * MS).barrier().ending(Phase::Running));
    let scaling = study(whole.into_iter().chain([died]), false).unwrap();
    assert_eq!((scaling.refusal, scaling.predictions.len()), (Some(Refusal::Incomplete), 0));
}

#[test]
fn one_rank_count_is_no_study() {
    let error = study([run(2, 10, 0), run(2, 20, 0)], false).unwrap_err();
    assert!(error.to_string().contains("every run has 2 ranks"));
}
