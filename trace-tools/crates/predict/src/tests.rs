use c_tests::simulate;
use trace_analysis::matrix::{Flows, Side};
use trace_format::builder::TraceBuilder;
use trace_format::{Bytes, Function, Nanos, OwnCost, Ticks, Usage, Verb};
use trace_load::{Choice, Filter, synthetic};

use super::*;

/// A message of n bytes takes 1,000 + n nanoseconds.
const MACHINE: &str = "latency = 1 us\nbandwidth = 1 GB/s\neager limit = 4000 B\n";

fn on(machine: &str) -> WhatIf {
    WhatIf { machine: Some(Machine::parse(machine).unwrap()), ..WhatIf::default() }
}

fn ideal() -> WhatIf {
    WhatIf { ideal_network: true, ..WhatIf::default() }
}

fn predicted(trace: TraceBuilder, what_if: &WhatIf) -> Prediction {
    predict(&synthetic(trace), what_if, None).unwrap()
}

fn time(trace: TraceBuilder, what_if: &WhatIf) -> u64 {
    predicted(trace, what_if).predicted_ns.0
}

/// Ten round trips. Each message follows 100 ns of computation and takes 400 ns.
fn ping_pong(bytes: u64) -> TraceBuilder {
    (0..20).fold(TraceBuilder::ranks(2), |trace, turn: u64| {
        let (from, to, start) = (turn as u32 % 2, 1 - turn as u32 % 2, turn * 500);
        trace
            .rank(from, |r| r.at(start + 100..start + 100).send(to, bytes))
            .rank(to, |r| r.at(start.saturating_sub(400)..start + 500).recv(from, bytes))
    })
}

/// In each of two steps one rank computes for 900 ns and the other for 100, and then they meet.
fn uneven_steps() -> TraceBuilder {
    TraceBuilder::ranks(2)
        .rank(0, |r| r.line(7).at(900..900).barrier().at(1000..1800).barrier())
        .rank(1, |r| r.line(7).at(100..900).barrier().at(1800..1800).barrier())
}

#[test]
fn the_fitted_machine_gives_the_measured_time() {
    let prediction = predicted(ping_pong(8), &WhatIf::default());
    assert_eq!((prediction.measured_ns, prediction.predicted_ns), (Nanos(10_000), Nanos(10_000)));
    assert_eq!(prediction.network.latency_ns, Nanos(400));
}

#[test]
fn a_faster_processor_does_not_shorten_plain_files() {
    let trace = TraceBuilder::ranks(1).rank(0, |r| {
        r.at(0..0).init().at(0..400).plain_file(Function::write, "/out", 8).at(1000..1000).barrier();
        r.at(1000..1200).plain_file(Function::write, "/out", 8).at(2000..2000).finalize()
    });
    assert_eq!(time(trace, &on(&format!("processor speed = 2\n{MACHINE}"))), 600 + 1400 / 2);
}

#[test]
fn a_slow_networks_latency_comes_from_its_short_messages() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(0..0).send(1, 8).at(9000..9000).send(1, 10_000))
        .rank(1, |r| r.at(0..9000).recv(0, 8).at(9000..28_000).recv(0, 10_000));
    let Prediction { network, predicted_ns, .. } = predicted(trace, &WhatIf::default());
    assert_eq!((network.latency_ns, network.bytes_per_second), (Nanos(9000), Some(1_000_000_000)));
    assert_eq!(predicted_ns, Nanos(28_000));
}

#[test]
fn a_long_message_that_nobody_waits_for_still_limits_the_bandwidth() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(0..0).send(1, 10_000))
        .rank(1, |r| r.at(900_000..905_000).recv(0, 10_000));
    assert_eq!(predicted(trace, &WhatIf::default()).network.bytes_per_second, Some(2_000_000_000));
}

#[test]
fn a_run_that_the_model_misses_is_warned_of() {
    // Nothing tells whether the first send lost its core or waited for room in a buffer.
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| (0..9).fold(r.at(0..5_000_000).send(1, 8), |r, _| r.at(5_000_000..5_000_000).send(1, 8)))
        .rank(1, |r| r.at(0..1000).recv(0, 8));
    let run = synthetic(trace);
    predict(&run, &WhatIf::default(), None).unwrap();
    assert!(run.warnings().iter().any(|warning| warning.contains("do not rely on it")));
}

/// A hundred turns of 100 ns of computation and a message of 400 ns, of which one takes 4 ms longer.
fn stalling_ping_pong() -> TraceBuilder {
    let begin = |turn: u64| turn * 500 + if turn > 50 { 4_000_000 } else { 0 };
    (0..100).fold(TraceBuilder::ranks(2), |trace, turn: u64| {
        let (from, to, start) = (turn as u32 % 2, 1 - turn as u32 % 2, begin(turn));
        trace.rank(from, |r| r.at(start + 100..start + 100).send(to, 8)).rank(to, |r| {
            r.at(turn.checked_sub(1).map_or(0, |last| begin(last) + 100)..begin(turn + 1)).recv(from, 8)
        })
    })
}

#[test]
fn a_stall_is_replayed_once_and_is_no_part_of_the_latency() {
    let run = synthetic(stalling_ping_pong());
    let prediction = predict(&run, &WhatIf::default(), None).unwrap();
    assert_eq!((prediction.predicted_ns, prediction.network.latency_ns), (Nanos(4_050_000), Nanos(400)));
    assert_eq!(prediction.critical_path.stalls_ns, Nanos(4_000_000));
    assert!(run.warnings().iter().any(|warning| warning.contains("--remove-stalls")));

    let with = |what_if| time(stalling_ping_pong(), &what_if);
    assert_eq!(with(on(MACHINE)), 4_000_000 + 100 * (100 + 1008));
    assert_eq!(with(WhatIf { speed: Some(2.0), ..WhatIf::default() }), 2_000_000 + 100 * (50 + 400));
    assert_eq!(with(WhatIf { remove_stalls: true, ..WhatIf::default() }), 50_000);
    assert_eq!(with(ideal()), 10_000);
}

#[test]
fn calls_keep_their_scatter_since_the_ranks_wait_for_the_slowest() {
    // In each barrier one rank takes 200 ns and the other 1,000, and then both compute for 500.
    let trace = || {
        TraceBuilder::ranks(2).each(|rank, r| {
            let time = |step: u64| if step % 2 == u64::from(rank) { 200 } else { 1000 };
            let mut now = 0;
            for step in 0..10 {
                let end = step * 1500 + time(step);
                r.at(now..end).barrier();
                now = end + 500;
            }
            r
        })
    };
    let prediction = predicted(trace(), &WhatIf::default());
    assert_eq!((prediction.measured_ns, prediction.predicted_ns), (Nanos(14_500), Nanos(14_500)));
    assert_eq!(time(trace(), &WhatIf { remove_stalls: true, ..WhatIf::default() }), 10 * 600 + 9 * 500);
}

#[test]
fn a_collective_in_which_all_stall_is_late_once() {
    let end = |step: u64| step * 1000 + if step > 5 { 1_000_000 } else { 0 };
    let trace = || {
        TraceBuilder::ranks(2)
            .each(|_, r| (0..10).fold(r, |r, step| r.at(end(step) + 700..end(step + 1)).barrier()))
    };
    assert_eq!(time(trace(), &WhatIf::default()), 1_010_000);
    assert_eq!(time(trace(), &WhatIf { remove_stalls: true, ..WhatIf::default() }), 10_000);
    assert_eq!(time(trace(), &WhatIf { remove_barriers: true, ..WhatIf::default() }), 7000);
}

#[test]
fn waiting_for_a_late_receive_is_no_stall_where_the_send_would_be_eager() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(0..1_001_000).send(1, 3000))
        .rank(1, |r| r.at(1_000_000..1_001_000).recv(0, 3000));
    assert_eq!(predicted(trace, &on(MACHINE)).by_rank[0].predicted_ns, Nanos(0));
}

#[test]
fn the_critical_path_is_a_formula_that_predicts_the_what_ifs() {
    let prediction = predicted(ping_pong(500), &on(MACHINE));
    let path = &prediction.critical_path;
    assert_eq!((path.computation_ns, path.latencies, path.bytes), (Nanos(2000), 20, Bytes(10_000)));
    assert_eq!(prediction.predicted_ns, Nanos(2000 + 20 * 1000 + 10_000));
    assert_eq!(prediction.latency_tolerance[2].extra_latency_ns, Nanos(3200 / 20));

    let changed = WhatIf { latency: Some(3000.0), per_byte: Some(0.1), speed: Some(2.0), ..on(MACHINE) };
    assert_eq!(time(ping_pong(500), &changed), 2000 / 2 + 20 * 3000 + 10_000 / 10);
    assert_eq!(time(ping_pong(500), &ideal()), 2000);
}

#[test]
fn only_a_message_above_the_eager_limit_holds_its_sender() {
    let sender = |bytes| {
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| r.at(0..0).send(1, bytes))
            .rank(1, |r| r.at(50_000..50_010).recv(0, bytes));
        predicted(trace, &on(MACHINE)).by_rank[0].predicted_ns.0
    };
    assert_eq!((sender(4000), sender(4001)), (0, 50_000 + 2 * 1000 + 4001));
}

#[test]
fn computation_hides_the_latency_of_a_non_blocking_exchange() {
    let trace = || {
        TraceBuilder::ranks(2)
            .each(|rank, r| r.at(0..0).irecv(1 - rank, 0).isend(1 - rank, 0).at(5000..5010).waitall(0..2))
    };
    let at = |latency| time(trace(), &WhatIf { latency: Some(latency), ..on(MACHINE) });
    assert_eq!([at(1000.0), at(5000.0), at(7000.0)], [5000, 5000, 7000]);
}

#[test]
fn one_ranks_messages_leave_one_after_another() {
    let trace = TraceBuilder::ranks(4).each(|rank, r| match rank {
        0 => r.at(0..0).send(1, 2000).send(2, 2000).send(3, 2000),
        _ => r.at(0..10).recv(0, 2000),
    });
    assert_eq!(time(trace, &on(MACHINE)), 1000 + 3 * 2000);
}

#[test]
fn a_collective_takes_a_step_for_each_doubling_of_its_ranks() {
    let trace = |ranks| TraceBuilder::ranks(ranks).each(|rank, r| r.at(rank.into()..50).barrier());
    assert_eq!([2, 8].map(|ranks| time(trace(ranks), &on(MACHINE))), [1 + 1000, 7 + 3000]);
}

#[test]
fn a_loop_that_only_polls_is_a_wait() {
    let trace = TraceBuilder::ranks(2).rank(0, |r| r.at(90_000..90_000).send(1, 0)).rank(1, |r| {
        r.at(0..0).irecv(0, 0).line(5).at(0..90_000).polls(1000, 80_000).settle(
            Function::Test,
            Verb::Awaited,
            [0],
        );
        r.at(90_000..90_100).settle(Function::Test, Verb::Completed, [0])
    });
    assert_eq!(time(trace, &WhatIf { speed: Some(100.0), ..on(MACHINE) }), 900 + 1000);
}

#[test]
fn so_is_one_that_sleeps_between_its_polls_but_not_one_that_works() {
    const MS: u64 = 1_000_000;
    let trace = |voluntary_switches, cpu| {
        TraceBuilder::ranks(2).rank(0, |r| r.at(100 * MS..100 * MS).send(1, 0)).rank(1, |r| {
            r.state.usage = Usage { voluntary_switches, cpu: Nanos(cpu), ..Usage::default() };
            r.at(0..0).irecv(0, 0).line(5).at(0..99 * MS).polls(100, 10_000);
            r.settle(Function::Test, Verb::Awaited, [0]);
            r.at(100 * MS..100 * MS + 100).settle(Function::Test, Verb::Completed, [0])
        })
    };
    let computation = |trace| predicted(trace, &on(MACHINE)).by_rank[1].breakdown.computation_ns;
    assert_eq!(computation(trace(100, MS)), Nanos(0));
    assert_eq!(computation(trace(0, 100 * MS)), Nanos(100 * MS - 10_000));
}

#[test]
fn a_sleep_that_outlasts_the_wait_is_no_shorter_on_a_faster_machine() {
    const MS: u64 = 1_000_000;
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| r.at(0..0).send(1, 0).at(60 * MS..60 * MS).send(1, 0))
        .rank(1, |r| {
            r.state.usage = Usage { voluntary_switches: 2, cpu: Nanos(MS), ..Usage::default() };
            r.at(0..0).recv(0, 0).irecv(0, 0).line(5).at(0..50 * MS).polls(2, 0);
            r.settle(Function::Test, Verb::Awaited, [0]).at(100 * MS..100 * MS).settle(
                Function::Test,
                Verb::Completed,
                [0],
            )
        });
    assert_eq!(time(trace, &WhatIf { speed: Some(2.0), ..WhatIf::default() }), (30 + 40) * MS);
}

#[test]
fn the_tracers_own_cost_is_left_out_as_far_as_it_held_the_run_up() {
    let trace = uneven_steps().each(|_, r| {
        r.state.own_cost = OwnCost { calls: 2, in_calls: Ticks(2 * 60), ..OwnCost::default() };
        r
    });
    let Prediction { measured_ns, tracer_ns, predicted_ns, .. } = predicted(trace, &WhatIf::default());
    assert_eq!([measured_ns, tracer_ns, predicted_ns], [1800, 120, 1680].map(Nanos));
}

#[test]
fn a_placement_decides_which_link_a_message_takes() {
    let machine =
        on("bandwidth = unlimited\n[within nodes]\nlatency = 100 ns\n[between nodes]\nlatency = 2 us");
    let with = |nodes: &[u32]| WhatIf { nodes: Some(nodes.into()), ..machine.clone() };
    assert_eq!([[0, 0], [0, 1]].map(|nodes| time(ping_pong(8), &with(&nodes))), [4000, 42_000]);
    let error = predict(&synthetic(ping_pong(8)), &with(&[0]), None).unwrap_err();
    assert!(error.to_string().contains("the trace has 2"));
}

#[test]
fn the_nodes_of_a_predicted_run_share_a_clock() {
    let folder = tempfile::tempdir().unwrap();
    let what_if = WhatIf { nodes: Some(vec![0, 1]), ..on(MACHINE) };
    predict(&synthetic(ping_pong(8)), &what_if, Some(folder.path())).unwrap();
    let written = Run::open(folder.path(), &Choice::default()).unwrap();
    let [first, second] = &written.ranks[..] else { panic!("there are two ranks") };
    assert!(first.host != second.host && first.clock == second.clock);
}

#[test]
fn a_predicted_run_has_the_date_of_the_traced_one() {
    let (folder, date) = (tempfile::tempdir().unwrap(), Nanos(1_600_000_000_000_000_000));
    let traced = ping_pong(8).each(|_, r| {
        r.header.opened.realtime = date;
        r
    });
    predict(&synthetic(traced), &on(MACHINE), Some(folder.path())).unwrap();
    assert_eq!(Run::open(folder.path(), &Choice::default()).unwrap().header().opened.realtime, date);
}

#[test]
fn balance_and_removed_barriers_each_end_the_waiting() {
    assert_eq!(time(uneven_steps(), &ideal()), 1800);
    assert_eq!(time(uneven_steps(), &WhatIf { perfect_balance: true, ..ideal() }), 1000);
    let without = predicted(uneven_steps(), &WhatIf { remove_barriers: true, ..ideal() });
    assert_eq!((without.predicted_ns, without.removed_barriers.unwrap()[0].line), (Nanos(1000), Some(7)));
}

#[test]
fn a_barrier_before_a_wildcard_stays() {
    let trace = uneven_steps()
        .rank(0, |r| r.at(1800..1800).send(1, 8))
        .rank(1, |r| r.at(1800..1800).recv(trace_format::builder::ReceiveFrom::Any(0), 8));
    let prediction = predicted(trace, &WhatIf { remove_barriers: true, ..ideal() });
    assert_eq!((prediction.predicted_ns, prediction.removed_barriers), (Nanos(1800), Some(Vec::new())));
}

#[test]
fn a_program_that_needs_buffering_is_warned_of() {
    let run = synthetic(
        TraceBuilder::ranks(2)
            .each(|rank, r| r.at(0..10).send(1 - rank, 5000).at(10..20).recv(1 - rank, 5000)),
    );
    predict(&run, &on(MACHINE), None).unwrap();
    assert!(run.warnings().iter().any(|warning| warning.contains("would hang on this machine")));
}

#[test]
fn a_missing_rank_leaves_its_partners_their_measured_time() {
    let run = synthetic(TraceBuilder::ranks(2).rank(1, |r| r.at(100..700).recv(0, 8)));
    assert_eq!(predict(&run, &on(MACHINE), None).unwrap().predicted_ns, Nanos(700));
    assert!(run.warnings().iter().any(|warning| warning.contains("no partner for 1 operation")));
}

#[test]
fn any_run_adds_up_slows_with_latency_and_reads_back_as_a_trace() {
    for seed in 0..10 {
        let run = synthetic(simulate(seed, 2 + seed as u32 % 5, |_, time| time).0);
        let at = |latency| predict(&run, &WhatIf { latency: Some(latency), ..on(MACHINE) }, None).unwrap();
        let times = [0.0, 1e4, 1e6].map(|latency| at(latency).predicted_ns);
        assert!(times.is_sorted() && times[0] < times[2], "seed {seed}");

        let folder = tempfile::tempdir().unwrap();
        let prediction = predict(&run, &on(MACHINE), None).unwrap();
        for RankPrediction { predicted_ns, breakdown, .. } in &prediction.by_rank {
            assert!(
                breakdown.each().into_iter().sum::<Nanos>().0.abs_diff(predicted_ns.0) <= 3,
                "seed {seed}"
            );
        }
        let tolerance = &prediction.latency_tolerance[1];
        let slower = at(1000.0 + tolerance.extra_latency_ns.0 as f64).predicted_ns;
        assert!(slower.0 as f64 <= 1.0501 * prediction.predicted_ns.0 as f64, "seed {seed}");

        let on_mean_prices = WhatIf { remove_stalls: true, ..on(MACHINE) };
        let prediction = predict(&run, &on_mean_prices, Some(folder.path())).unwrap();
        let written = Run::open(folder.path(), &Choice::default()).unwrap();
        let bytes = |run| -> u64 {
            Flows::of(run, &Filter::default(), Side::Send)
                .entries
                .iter()
                .map(|entry| entry.volume.bytes)
                .sum()
        };
        assert_eq!((written.wall(), bytes(&written)), (prediction.predicted_ns, bytes(&run)), "seed {seed}");
        assert_eq!(
            predict(&written, &on_mean_prices, None).unwrap().predicted_ns,
            written.wall(),
            "seed {seed}"
        );
        assert_eq!(written.warnings(), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_sample_of_the_short_messages_fits_the_same_machine_and_keeps_a_rare_long_one() {
    let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
        let mut now = 0;
        for turn in 0..40_000 {
            let (bytes, time) = if turn == 20_001 { (1 << 20, 50_000) } else { (8, 400) };
            match rank == turn % 2 {
                true => r.at(now + 100..now + 100 + time).send(1 - rank, bytes),
                false => r.at(now..now + 100 + time).recv(1 - rank, bytes),
            };
            now += 100 + time;
        }
        r
    }));
    let [all, sampled] = [false, true].map(|samples| estimate::fit(&Plan::new(&run), samples));
    assert_eq!(sampled, all);
    let long = sampled.link(false).band(1 << 20).cost(crate::machine::Quantity::OneWay);
    assert_eq!(long.at(f64::from(1 << 20)).round(), 50_000.0);
}
