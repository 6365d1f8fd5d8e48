//! Each piece of advice with exact numbers, and a trace that looks like it and needs none.

use c_tests::{list, number};
use serde_json::{Value, json};
use trace_analysis::advise::advise;
use trace_analysis::efficiency::{Efficiencies, RunEfficiency};
use trace_format::builder::{RankBuilder, ReceiveFrom, TraceBuilder};
use trace_format::*;
use trace_load::{Filter, synthetic};
use trace_render::words::advice::Advice;

const US: u64 = 1_000;
const MS: u64 = 1_000_000;

/// The JSON of `advise`.
fn advice(trace: TraceBuilder) -> Value {
    serde_json::to_value(Advice::new(advise(&synthetic(trace), &Filter::default()).unwrap())).unwrap()
}

/// The kind, rank and microseconds saved of each item.
fn found(trace: TraceBuilder) -> Vec<(&'static str, u64, u64)> {
    let item = |item: &Value| {
        let kind = item["kind"].as_str().unwrap().to_owned().leak();
        (&*kind, number(&item["rank"]), number(&item["saves_ns"]) / US)
    };
    list(&advice(trace)["advice"]).iter().map(item).collect()
}

fn stake(trace: TraceBuilder, kind: &str) -> Option<u64> {
    found(trace).into_iter().find(|item| item.0 == kind).map(|item| item.2)
}

/// So many rounds of one length. `round` gets the rank, the round and its start.
fn rounds(
    ranks: u32,
    count: u64,
    length: u64,
    round: impl Fn(&mut RankBuilder, u64, u64, u64) -> &mut RankBuilder,
) -> TraceBuilder {
    TraceBuilder::ranks(ranks).each(|rank, r| {
        r.line(1).at(0..0).init();
        (0..count).for_each(|number| _ = round(r.line(2), rank.into(), number, number * length));
        r.line(9).at(count * length..count * length).finalize()
    })
}

/// Ten rounds of work and an `MPI_Allreduce`, in which the slow rank takes 10 ms and the other 2.
fn uneven(slow: fn(u64) -> u64) -> TraceBuilder {
    rounds(2, 10, 10 * MS, |r, rank, round, t| {
        r.at(t + if rank == slow(round) { 10 } else { 2 } * MS..t + 10 * MS).allreduce(8)
    })
}

fn healthy() -> TraceBuilder {
    rounds(2, 10, 10 * MS, |r, rank, _, t| r.at(t + 9_700 * US + rank * 200 * US..t + 10 * MS).allreduce(8))
}

#[test]
fn healthy_run_has_nothing_worth_fixing() {
    assert_eq!(found(healthy()), []);
}

#[test]
fn imbalance_names_the_rank_and_the_code() {
    assert_eq!(found(uneven(|_| 1)), [("load_imbalance", 1, 40_000)]);
}

#[test]
fn imbalance_that_moves_between_ranks_is_found_too() {
    assert_eq!(found(uneven(|round| round % 2)), [("shifting_imbalance", 1, 40_000)]);
}

#[test]
fn ranks_that_work_in_turn_are_a_chain_and_a_full_pipeline_is_not() {
    let stage = |r: &mut RankBuilder, rank: u64, waits_from: u64, start: u64| {
        if rank > 0 {
            r.line(3).at(waits_from..start).recv(rank as u32 - 1, 8);
        }
        r.line(4).at(start + MS..start + MS);
        _ = if rank < 3 { r.send(rank as u32 + 1, 8) } else { r.call(Function::Type_commit, &[]) };
    };
    let chain = rounds(4, 10, 4 * MS, |r, rank, _, t| {
        stage(r, rank, t, t + rank * MS);
        r.line(5).at(t + (rank + 1) * MS..t + 4 * MS).allreduce(8)
    });
    assert_eq!(
        found(chain).iter().map(|item| (item.0, item.2)).collect::<Vec<_>>(),
        [("serial_chain", 30_000)]
    );
    let pipeline = TraceBuilder::ranks(4).each(|rank, r| {
        let start = |round| (round + u64::from(rank)) * MS;
        (0..200)
            .for_each(|round| stage(r, rank.into(), if round == 0 { 0 } else { start(round) }, start(round)));
        r
    });
    assert_eq!(found(pipeline), []);
}

#[test]
fn same_work_between_different_calls_is_no_chain() {
    let trace = |slow: fn(u64) -> u64| {
        rounds(2, 10, 10 * MS, move |r, rank, round, t| {
            let (work, other) = (if rank == slow(round) { 10 * MS } else { 7 * MS }, 1 - rank as u32);
            r.line(3 + rank as u32).at(t + work..t + 10 * MS).sendrecv(other, other, 8)
        })
    };
    assert_eq!(stake(trace(|round| round % 2), "serial_chain"), None);
    assert_eq!(stake(trace(|round| round % 2), "shifting_imbalance"), Some(15_000));
    assert!(
        advice(trace(|_| 1))["advice"][0]["evidence"]
            .as_str()
            .unwrap()
            .starts_with("It spends 90.0 ms there. ")
    );
}

#[test]
fn a_wrong_order_costs_the_work_that_it_holds_up() {
    // Rank 0 sends at once and after 8 ms. Rank 1 works on each message, and then they meet.
    let trace = |work: u64| {
        rounds(2, 10, 8 * MS + 2 * work, move |r, rank, _, t| {
            let (late, end) = (t + 8 * MS, t + 8 * MS + 2 * work);
            match rank {
                0 => r.tag(1).at(t..t).send(1, 8).tag(2).at(late..late).send(1, 8).line(5).at(late..end),
                _ => r
                    .tag(2)
                    .at(t + 1..late)
                    .recv(0, 8)
                    .line(3)
                    .tag(1)
                    .at(late + work..late + work)
                    .recv(0, 8)
                    .line(5)
                    .at(end..end),
            }
            .allreduce(8)
        })
    };
    assert_eq!(stake(trace(4 * MS), "wrong_order"), Some(40_000));
    assert_eq!(stake(trace(0), "wrong_order"), None);
}

#[test]
fn tiny_messages_could_be_one_unless_large_or_answered() {
    let trace = |bytes, answered| {
        rounds(2, 2_001, 2 * US, move |r, rank, _, t| match rank {
            _ if answered => r.at(t..t + US).sendrecv(1 - rank as u32, 1 - rank as u32, bytes),
            0 => r.at(t..t + US).send(1, bytes),
            _ => r.at(t..t + US).recv(0, bytes),
        })
    };
    assert_eq!(found(trace(8, false)), [("tiny_messages", 0, 2_000)]);
    assert_eq!(found(trace(8, true)), [("latency", 0, 1_997)]);
    assert_eq!(found(trace(100_000, false)), [("bandwidth", 0, 2_001)]);
}

#[test]
fn reductions_that_follow_each_other_could_be_merged() {
    let trace = || {
        rounds(2, 500, 20 * US, |r, _, _, t| {
            (0..4).for_each(|call| _ = r.at(t + (12 + 2 * call) * US..t + (14 + 2 * call) * US).allreduce(8));
            r
        })
    };
    assert_eq!(found(trace()), [("latency", 0, 3_000)]);
    assert!(advice(trace())["advice"][0]["remedy"].as_str().unwrap().starts_with("Merge"));
}

#[test]
fn a_transfer_that_ends_only_when_its_sender_is_back_has_stood_still() {
    let trace = |arrives: u64| {
        rounds(2, 10, 10 * MS, move |r, rank, round, t| {
            match rank {
                0 => r
                    .at(t..t)
                    .isend(1, 100_000)
                    .line(3)
                    .at(t + 5 * MS..t + 5 * MS)
                    .settle(Function::Wait, Verb::Completed, [round as usize])
                    .line(4)
                    .at(t + 5 * MS..t + 10 * MS),
                _ => r.at(t..t + arrives).recv(0, 100_000).line(4).at(t + 10 * MS..t + 10 * MS),
            }
            .allreduce(8)
        })
    };
    assert_eq!(found(trace(5 * MS)), [("no_progress", 0, 50_000)]);
    assert_eq!(stake(trace(4 * MS), "no_progress"), None);
}

#[test]
fn receives_are_slow_for_a_long_queue_only_if_there_is_one() {
    let trace = |queued: u64| {
        rounds(2, 2_000 / queued, queued * 10 * US, move |r, rank, _, t| {
            for message in 0..queued {
                let (sent, posted) = (t + message, t + US + message * 9 * US);
                _ = if rank == 0 {
                    r.at(sent..sent).send(1, 8)
                } else {
                    r.at(posted..posted + 5 * US).recv(0, 8)
                };
            }
            r.line(3).at(t + if rank == 0 { US } else { queued * 10 * US }..t + queued * 10 * US).allreduce(8)
        })
    };
    assert_eq!(stake(trace(500), "unexpected_messages"), Some(9_000));
    assert_eq!(stake(trace(20), "unexpected_messages"), None);
}

#[test]
fn time_that_no_item_explains_is_named_with_its_call() {
    let answer =
        advice(rounds(2, 10, 10 * MS, |r, _, _, t| r.at(t..t + 4 * MS).call(Function::Type_commit, &[])));
    assert_eq!(
        [&answer["lost_ns"], &answer["unexplained_ns"], &answer["unexplained"][0]["time_ns"]],
        [40 * MS; 3]
    );
    assert!(answer["notes"][0].as_str().unwrap().contains("40.0 ms in MPI_Type_commit"), "{answer}");
    assert_eq!(advice(uneven(|_| 1))["unexplained_ns"], 0);
}

#[test]
fn loop_of_sends_to_all_is_a_collective_and_one_to_some_is_not() {
    let trace = |last: u64| {
        rounds(8, 10, 7 * MS, move |r, rank, _, t| {
            for peer in (1..=last).filter(|&peer| rank == 0 || rank == peer) {
                r.at(if rank == 0 { t + (peer - 1) * MS } else { t }..t + peer * MS);
                _ = if rank == 0 { r.send(peer as u32, 1 << 20) } else { r.recv(0, 1 << 20) };
            }
            let done = if rank == 0 { last } else { rank.min(last) };
            r.line(3).at(t + done * MS..t + 7 * MS).allreduce(8)
        })
    };
    assert_eq!(stake(trace(7), "handwritten_collective"), Some(40_000));
    assert_eq!(stake(trace(6), "handwritten_collective"), None);
}

#[test]
fn barrier_orders_nothing_unless_a_wildcard_may_need_it() {
    let trace = |from: ReceiveFrom| {
        rounds(2, 10, 10 * MS, move |r, rank, _, t| {
            _ = if rank == 0 { r.at(t..t).send(1, 8) } else { r.at(t..t).recv(from, 8) };
            r.line(3).at(t + 9 * MS..t + 10 * MS).barrier()
        })
    };
    assert_eq!(found(trace(0.into())), [("needless_barrier", 0, 10_000)]);
    assert_eq!(found(trace(ReceiveFrom::Any(0))), []);
}

#[test]
fn a_barrier_at_which_one_rank_is_always_late_can_be_needless() {
    let trace = rounds(2, 10, 10 * MS, |r, rank, _, t| {
        r.line(3 + rank as u32).at(t + rank * 5 * MS..t + 5 * MS).barrier();
        r.line(5).at(t + (10 - rank * 5) * MS..t + 10 * MS).allreduce(8)
    });
    let advice = advice(trace);
    let [item] = list(&advice["advice"]) else { panic!("{advice}") };
    assert_eq!((&item["kind"], number(&item["saves_ns"])), (&json!("needless_barrier"), 50 * MS));
    assert!([".c:3", ".c:4"].iter().all(|line| item["evidence"].as_str().unwrap().contains(line)), "{item}");
}

#[test]
fn a_line_stays_if_it_meets_one_that_is_needed() {
    let trace = rounds(3, 10, 10 * MS, |r, rank, _, t| {
        match rank {
            1 => _ = r.at(t..t).send(2, 8),
            2 => _ = r.at(t..t).recv(ReceiveFrom::Any(1), 8),
            _ => {}
        }
        r.line(3 + rank as u32).at(t + 9 * MS..t + 10 * MS).barrier()
    });
    assert_eq!(stake(trace, "needless_barrier"), None);
}

#[test]
fn a_serial_section_before_a_broadcast_is_an_imbalance() {
    let trace = rounds(2, 10, 7 * MS, |r, rank, _, t| {
        r.at(t + (1 - rank) * 4 * MS..t + 4 * MS).bcast(0, 8).line(3).at(t + 7 * MS..t + 7 * MS).reduce(0, 8)
    });
    assert_eq!(found(trace), [("load_imbalance", 0, 20_000)]);
}

#[test]
fn a_loop_that_sleeps_on_after_its_message_has_come_loses_that_time() {
    let trace = |usage: Usage| {
        rounds(2, 10, 10 * MS, move |r, rank, round, t| {
            if rank == 0 {
                return r
                    .at(t + 6 * MS..t + 6 * MS)
                    .send(1, 8)
                    .line(3)
                    .at(t + 6 * MS..t + 10 * MS)
                    .allreduce(8);
            }
            r.state.usage = usage;
            let (request, end) = ([round as usize], t + 10 * MS);
            r.at(t..t).irecv(0, 8).at(t..t + 5 * MS).polls(2, 0).settle(
                Function::Test,
                Verb::Awaited,
                request,
            );
            r.at(end..end).settle(Function::Test, Verb::Completed, request).line(3).at(end..end).allreduce(8)
        })
    };
    let sleeps = Usage { cpu: Nanos(MS), voluntary_switches: 20, ..Usage::default() };
    assert_eq!(found(trace(sleeps))[0], ("sleepy_polling", 1, 40_000));
    assert_eq!(stake(trace(Usage { cpu: Nanos(100 * MS), ..Usage::default() }), "sleepy_polling"), None);
}

#[test]
fn exchanges_in_a_row_with_one_partner_can_be_merged() {
    let trace = rounds(2, 100, 100 * US, |r, rank, _, t| {
        let other = 1 - rank as u32;
        (5..10).fold(r, |r, tenth| {
            r.at(t + tenth * 10 * US..t + (tenth + 1) * 10 * US).sendrecv(other, other, 8)
        })
    });
    assert_eq!(stake(trace, "latency"), Some(4_000));
}

#[test]
fn savings_and_the_run_time_leave_out_the_tracers_cost() {
    let advice = advice(uneven(|_| 1).each(|_, r| {
        r.state.own_cost = OwnCost { calls: 10, in_calls: Ticks(10 * MS), ..OwnCost::default() };
        r
    }));
    let figures = [&advice["wall_ns"], &advice["tracer_ns"], &advice["advice"][0]["saves_ns"]].map(number);
    assert_eq!(figures.map(|time| (time + MS / 2) / MS), [90, 10, 36]);
}

#[test]
fn a_barrier_is_not_needless_for_what_a_filter_or_the_trace_leaves_out() {
    let trace = || {
        rounds(2, 10, 10 * MS, |r, rank, _, t| {
            _ = if rank == 0 { r.at(t..t).send(1, 8) } else { r.at(t..t).recv(ReceiveFrom::Any(0), 8) };
            r.line(3).at(t + 9 * MS..t + 10 * MS).barrier()
        })
    };
    let by_function = Filter { function: vec!["barrier".parse().unwrap()], ..Filter::default() };
    for filter in [by_function, Filter { ranks: Some("0".parse().unwrap()), ..Filter::default() }] {
        assert_eq!(advise(&synthetic(trace()), &filter).unwrap().items, []);
    }
    let mut without_the_receiver = synthetic(trace());
    without_the_receiver.ranks.pop();
    assert_eq!(advise(&without_the_receiver, &Filter::default()).unwrap().items, []);
}

#[test]
fn polls_cost_time_between_pieces_of_work_and_none_in_a_wait() {
    let trace = |polls, inside, sent: u64| {
        rounds(2, 10, 10 * MS, move |r, rank, round, t| {
            if rank == 0 {
                let worked = t + sent.max(8 * MS);
                return r.at(t + sent..t + sent).send(1, 8).line(3).at(worked..t + 10 * MS).allreduce(8);
            }
            let request = [round as usize];
            r.at(t..t).irecv(0, 8).at(t..t + 10 * MS).polls(polls, inside).settle(
                Function::Test,
                Verb::Awaited,
                request,
            );
            r.at(t + 10 * MS..t + 10 * MS)
                .settle(Function::Test, Verb::Completed, request)
                .line(3)
                .at(t + 10 * MS..t + 10 * MS)
                .allreduce(8)
        })
    };
    assert_eq!(stake(trace(1_000, 3 * MS, 0), "busy_polling"), Some(20_000));
    assert_eq!(stake(trace(100_000, 6 * MS, 10 * MS), "busy_polling"), None);
    assert_eq!(stake(trace(10, 3 * MS, 0), "busy_polling"), None);
}

#[test]
fn file_access_is_small_or_uncoordinated_or_fine() {
    let trace = |bytes, together: bool| {
        let file = CommId(3);
        rounds(2, 20, 2 * MS, move |r, _, round, t| {
            if round == 0 {
                r.at(0..0).make(Function::File_open, HandleKind::File, file, Members::world(2)).on(file);
            }
            let mut actions = r.collective_actions(Function::File_write_all, CollectiveKind::Io, None, 0);
            actions.truncate(together.into());
            actions.push(Action::Io { file, direction: Direction::Out, bytes: Bytes(bytes), pending: false });
            r.at(t..t + MS)
                .call(if together { Function::File_write_all } else { Function::File_write }, &actions)
        })
    };
    assert_eq!(found(trace(100, false)), [("small_io", 0, 19_996)]);
    assert_eq!(found(trace(200_000, false)), [("uncoordinated_io", 0, 12_000)]);
    assert_eq!(found(trace(100_000, false)), [("uncoordinated_io", 0, 13_333)]);
    // These pieces already move as fast as a stream would.
    assert_eq!(found(trace(1_000_000, false)), []);
    assert_eq!(found(trace(200_000, true)), []);
    assert_eq!(found(trace(8 << 20, false)), []);
}

#[test]
fn cores_are_shared_or_lost_but_sleep_loses_none() {
    let trace = |own_core: bool, usage: Usage| {
        healthy().each(|rank, r| {
            let core = if own_core { rank } else { 0 };
            (r.header.affinity, r.state.usage) = (vec![(core, core)], usage);
            r
        })
    };
    let half = Usage { cpu: Nanos(50 * MS), involuntary_switches: 25, ..Usage::default() };
    // Both lose as much, and rank 1 would have waited for none of it.
    assert_eq!(found(trace(false, half)), [("shared_cores", 1, 50_000)]);
    assert_eq!(found(trace(true, half)), [("lost_cores", 1, 50_000)]);
    let threads = Usage { cpu: Nanos(100 * MS), threads: 6, threads_at_start: 3, ..half };
    assert_eq!(found(trace(true, threads)), [("shared_cores", 1, 75_000)]);
    assert_eq!(found(trace(false, Usage { voluntary_switches: 100, ..half })), []);
    assert_eq!(found(trace(true, Usage { cpu: Nanos(99 * MS), ..half })), []);
    let by_the_kernel = |delay| {
        trace(true, half).each(|_, r| {
            r.state.run_delay = Some(Nanos(delay));
            r
        })
    };
    assert_eq!(found(by_the_kernel(MS)), []);
    assert_eq!(found(by_the_kernel(20 * MS)), [("lost_cores", 1, 20_000)]);
    let to_the_tracer = by_the_kernel(20 * MS).each(|_, r| {
        r.state.own_cost.flusher = Nanos(19 * MS);
        r
    });
    assert_eq!(found(to_the_tracer), []);
}

#[test]
fn core_that_a_rank_loses_while_it_waits_costs_nothing() {
    let trace = uneven(|_| 0).rank(1, |r| {
        r.state.usage = Usage { cpu: Nanos(50 * MS), involuntary_switches: 25, ..Usage::default() };
        r
    });
    assert_eq!(found(trace), [("load_imbalance", 0, 40_000)]);
}

#[test]
fn accelerators_are_said_to_be_unseen() {
    let trace = healthy().rank(1, |r| {
        r.state.accelerators = vec!["NCCL".into(), "CUDA".into()];
        r
    });
    assert!(advice(trace)["notes"][0].as_str().unwrap().starts_with("CUDA and NCCL are loaded."));
    assert_eq!(advice(healthy())["notes"], json!([]));
}

/// Load balance, serialisation and transfer, in percent.
fn factors(trace: TraceBuilder, filter: &Filter) -> [f64; 3] {
    let factors = RunEfficiency::of(&synthetic(trace), filter).unwrap().factors;
    [factors.measured.load_balance, factors.serialisation, factors.transfer].map(|it| (it * 100.0).round())
}

#[test]
fn each_kind_of_loss_lowers_one_factor() {
    let all = &Filter::default();
    assert_eq!(factors(uneven(|_| 1), all), [60.0, 100.0, 100.0]);
    assert_eq!(factors(uneven(|round| round % 2), all), [100.0, 60.0, 100.0]);
    let slow_network = rounds(2, 10, 10 * MS, |r, _, _, t| r.at(t + 3 * MS..t + 10 * MS).allreduce(8));
    assert_eq!(factors(slow_network, all), [100.0, 100.0, 30.0]);
    let second_half = Filter { since: Some(Nanos(50 * MS)), ..Filter::default() };
    assert_eq!(
        factors(uneven(|round| u64::from(round < 5 && round % 2 == 1)), &second_half),
        [60.0, 100.0, 100.0]
    );
}

#[test]
fn a_region_has_an_efficiency_of_its_own() {
    // Both ranks work for 6 ms, and then rank 1 alone for 4 ms in the region.
    let trace = || {
        rounds(2, 10, 10 * MS, |r, rank, _, t| {
            let region = r.region(RegionId::NONE, "solve", None);
            let (begins, end) = (t + 6 * MS, t + 10 * MS);
            r.within(region, begins..end, |r| r.at(begins + rank * 4 * MS..end).allreduce(8))
        })
    };
    let solve = Filter { region: vec!["solve".parse().unwrap()], ..Filter::default() };
    assert_eq!(
        [factors(trace(), &Filter::default()), factors(trace(), &solve)],
        [[80.0, 100.0, 100.0], [50.0, 100.0, 100.0]]
    );
}

#[test]
fn computation_scales_by_its_sum_or_weakly_by_each_ranks() {
    let run = |ranks| {
        let trace = rounds(ranks, 1, 10 * MS, |r, _, _, t| r.at(t + 10 * MS..t + 10 * MS).allreduce(8));
        RunEfficiency::of(&synthetic(trace), &Filter::default()).unwrap()
    };
    let scaling = |weak| Efficiencies::compare(vec![run(4), run(2)], weak).runs[1].global;
    assert_eq!([scaling(false), scaling(true)], [0.5, 1.0]);
}

/// Ten rounds of 10 ms on four ranks, of which 2 ms are work. `access` gets the rank and the start of the rest,
/// and says how long it takes.
fn with_files(access: impl Fn(&mut RankBuilder, u64, u64) -> u64) -> TraceBuilder {
    rounds(4, 10, 10 * MS, |r, rank, _, t| {
        let taken = access(r, rank, t + 2 * MS);
        r.line(3).at(t + 2 * MS + taken..t + 10 * MS).allreduce(8)
    })
}

/// Rank 0 alone writes, for 8 ms, in so many `pieces` of `bytes`.
fn one_writer(pieces: u64, bytes: u64) -> TraceBuilder {
    with_files(|r, rank, t| {
        let (pieces, each) = if rank == 0 { (pieces, 8 * MS / pieces) } else { (0, 0) };
        for start in (0..pieces).map(|piece| t + piece * each) {
            r.at(start..start + each).plain_file(Function::write, "/out", bytes);
        }
        pieces * each
    })
}

fn first_message(trace: TraceBuilder) -> String {
    advice(trace)["advice"][0]["message"].as_str().unwrap().into()
}

#[test]
fn a_rank_that_writes_while_the_others_wait_is_no_imbalance() {
    assert_eq!(found(one_writer(1, 1 << 20)), [("file_access", 0, 60_000)]);
    assert!(first_message(one_writer(1, 1 << 20)).contains("rank 0 writes /out while the others wait"));
    let waits =
        trace_analysis::waits::analyse(&synthetic(one_writer(1, 1 << 20)), &Filter::default()).unwrap();
    assert_eq!(waits.computing_ns, [Nanos(20 * MS); 4]);
    assert_eq!(waits.plain_files_ns, [80 * MS, 0, 0, 0].map(Nanos));
}

#[test]
fn small_writes_are_priced_as_whole_pages() {
    assert_eq!(found(one_writer(20, 64)), [("file_access", 0, 78_750)]);
    assert!(first_message(one_writer(20, 64)).contains("small pieces"));
}

#[test]
fn ranks_that_read_one_file_could_share_that_and_those_with_their_own_could_not() {
    let reading = |name: fn(u64) -> String| {
        with_files(|r, rank, t| {
            r.at(t..t + 8 * MS).plain_file(Function::fread, &name(rank), 1 << 20);
            8 * MS
        })
    };
    assert_eq!(found(reading(|_| "/mesh".into())), [("file_access", 0, 60_000)]);
    assert!(first_message(reading(|_| "/mesh".into())).contains("4 ranks each read /mesh"));
    let own = advice(reading(|rank| format!("/mesh.{rank}")));
    assert_eq!((&own["advice"], &own["unexplained"][0]["function"]), (&json!([]), &json!("fread")));
}

/// What `advise` says of two ranks that have so many megabytes at each second of a minute.
fn memory_concerns(megabytes: fn(u32, u64) -> u64) -> Value {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        let (mut history, size) =
            (MemoryHistory::default(), |second| Bytes(megabytes(rank, second) * 1_000_000));
        (0..60).for_each(|second| history.note(Nanos(second * 1000 * MS), size(second)));
        let peak = (0..60).map(size).max().unwrap();
        r.state.resources = Some(Resources { peak, history, major_faults: 0, storage: None });
        r.at(0..0).init().at(60_000 * MS..60_000 * MS).finalize()
    });
    let answer = advice(trace);
    assert_eq!(list(&answer["notes"]).len(), list(&answer["memory"]).len());
    answer["memory"].clone()
}

#[test]
fn memory_that_keeps_growing_is_noted_and_a_jump_is_not() {
    let growing = json!([{
        "kind": "growing_memory", "rank": 1, "ranks": 2,
        "from_bytes": 660_000_000, "to_bytes": 1_080_000_000, "within_ns": 42_000 * MS,
    }]);
    assert_eq!(memory_concerns(|rank, second| 500 + second * (9 + u64::from(rank))), growing);
    assert_eq!(memory_concerns(|_, second| if second < 30 { 500 } else { 2000 }), json!([]));
    assert_eq!(memory_concerns(|_, second| 500 + second), json!([]));
}

#[test]
fn a_rank_with_far_more_memory_is_noted() {
    let uneven =
        json!([{"kind": "uneven_memory", "rank": 1, "peak_bytes": 900_000_000, "usual_bytes": 300_000_000}]);
    assert_eq!(memory_concerns(|rank, _| if rank == 1 { 900 } else { 300 }), uneven);
    assert_eq!(memory_concerns(|rank, _| if rank == 1 { 90 } else { 30 }), json!([]));
}
