//! The answers for small synthetic traces, as a terminal shows them.

use insta::assert_snapshot;
use trace_analysis::advise::advise;
use trace_analysis::iterations::{Request, iterations};
use trace_analysis::matrix::Kinds;
use trace_analysis::profile::{Key, profile};
use trace_analysis::waits;
use trace_format::builder::TraceBuilder;
use trace_format::{Parameter, RegionId};
use trace_load::{Filter, Run, synthetic};
use trace_model::place::{Target, Topology, place};
use trace_model::{diff, scale};
use trace_predict::machine::Machine;
use trace_predict::{WhatIf, predict};
use trace_render::text::paths::folded;
use trace_render::text::{Format, Render, Style, Timed, write};
use trace_render::words::advice::Advice;
use trace_render::words::scale::Scaling;

const MS: u64 = 1_000_000;

fn shown(answer: &impl Render, format: Format) -> String {
    let mut bytes = Vec::new();
    write(answer, format, Style::plain(100), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn table(answer: &impl Render) -> String {
    shown(answer, Format::Table)
}

#[test]
fn waits_opens_with_the_answer() {
    let chain = TraceBuilder::ranks(3)
        .each(|_, r| r.line(1).at(0..0).init())
        .rank(0, |r| r.line(2).at(100..100).send(1, 8))
        .rank(1, |r| r.line(3).at(0..100).recv(0, 8).line(2).at(100..100).send(2, 8))
        .rank(2, |r| r.line(3).at(0..100).recv(1, 8).line(4).at(120..120).finalize());
    assert_snapshot!("waits", table(&waits::analyse(&synthetic(chain), &Filter::default()).unwrap()));
}

/// The advice on ten rounds of 10 ms, in each of which two ranks work so long and then meet.
fn advice_on_work(work: [u64; 2]) -> Advice {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        r.line(1).at(0..0).init();
        for start in (0..10).map(|round| round * 10 * MS) {
            r.line(2).at(start + work[rank as usize]..start + 10 * MS).allreduce(8);
        }
        r.line(9).at(100 * MS..100 * MS).finalize()
    });
    Advice::new(advise(&synthetic(trace), &Filter::default()).unwrap())
}

#[test]
fn advice_names_the_rank_and_the_code_or_says_that_all_is_well() {
    assert_snapshot!("advise", table(&advice_on_work([2 * MS, 10 * MS])));
    assert!(table(&advice_on_work([10 * MS, 10 * MS])).contains("nothing worth fixing"));
}

#[test]
fn iterations_says_that_straight_code_has_no_loop() {
    let run = synthetic(TraceBuilder::ranks(1).each(|_, r| r.at(0..10).barrier().at(20..20).finalize()));
    let found = iterations(&run, &Filter::default(), &Request::default()).unwrap();
    assert!(table(&found).contains("No loop was found"));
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
fn a_profile_rates_counters_and_shows_no_absent_one_as_zero() {
    let by = |key| profile(&nested(), &Filter::default(), &[key]);
    let ranks = table(&by(Key::Rank));
    assert!(ranks.contains("absent: cache-misses") && ranks.contains("dTLB-load-misses"), "{ranks}");
    assert!(shown(&by(Key::Rank), Format::Json).contains(r#""cache-misses":null"#));
    assert!(shown(&by(Key::Rank), Format::Csv).lines().nth(1).unwrap().ends_with(",107,3107,207,,1,1407"));
    assert!(table(&by(Key::Region)).contains("1.80 poor"));
}

#[test]
fn the_worst_cause_of_lost_cycles_gets_its_remedy() {
    let trace = TraceBuilder::ranks(1).rank(0, |r| {
        let solve = r.region(RegionId::NONE, "solve", None);
        r.within(solve, 0..150 * MS, |r| {
            let counts =
                [("cycles", 3000), ("instructions", 1000), ("branches", 200), ("branch-misses", 100)];
            counts
                .into_iter()
                .fold(r, |r, (name, count)| r.counted(name, count, 0))
                .at(150 * MS..150 * MS)
                .barrier()
        });
        r.at(150 * MS..150 * MS).finalize()
    });
    let advice = table(&Advice::new(advise(&synthetic(trace), &Filter::default()).unwrap()));
    for words in ["cycles are lost to branches", "Saves: 65.0 ms", "Where: region solve", "inner loops"] {
        assert!(advice.contains(words), "{advice}");
    }
}

#[test]
fn place_compares_the_bytes_that_cross_each_level() {
    let heavy = [(0, 7, 1000), (1, 6, 1000), (2, 5, 1000), (3, 4, 1000)];
    let lighter = [(0, 2, 100), (1, 3, 100), (0, 1, 1)];
    let trace = TraceBuilder::ranks(8).each(|rank, r| {
        let own = heavy.iter().chain(&lighter).filter(|(from, ..)| *from == rank);
        own.fold(r.at(0..1), |r, &(_, to, bytes)| r.send(to, bytes))
    });
    let topology = Topology::load(Some("package:2 core:2")).unwrap();
    let target =
        Target { topology, nodes: Some(2), hosts: Vec::new(), cores_per_rank: 1, ranks_per_node: None };
    assert_snapshot!(
        "place",
        table(&place(&synthetic(trace), &Filter::default(), Kinds::P2p, target).unwrap())
    );
}

#[test]
fn scale_gives_the_formula_and_the_best_count() {
    let sample = |ranks: u32| {
        let computation = 1600 * MS / u64::from(ranks);
        let end = computation + 4 * MS * u64::from(ranks);
        let trace = TraceBuilder::ranks(ranks)
            .each(|_, r| r.line(10).at(computation..end).barrier().line(20).at(end..end + 1).finalize());
        scale::Sample::of(&synthetic(trace))
    };
    let question = scale::Question { weak: false, at: vec![32], threshold: 0.5 };
    let scaling = scale::scale([1, 2, 4, 8, 16].map(sample).into(), &question).unwrap();
    assert_snapshot!("scale", table(&Scaling::new(scaling)));
}

#[test]
fn predict_gives_the_critical_path_as_a_formula() {
    let ping_pong = (0..20).fold(TraceBuilder::ranks(2), |trace, turn: u64| {
        let (from, to, start) = (turn as u32 % 2, 1 - turn as u32 % 2, turn * 500);
        trace
            .rank(from, |r| r.at(start + 100..start + 100).send(to, 500))
            .rank(to, |r| r.at(start.saturating_sub(400)..start + 500).recv(from, 500))
    });
    let machine = Machine::parse("latency = 1 us\nbandwidth = 1 GB/s\neager limit = 4000 B\n").unwrap();
    let what_if = WhatIf { machine: Some(machine), ..WhatIf::default() };
    assert_snapshot!("predict", table(&predict(&synthetic(ping_pong), &what_if, None).unwrap()));
}

#[test]
fn diff_lists_a_later_and_larger_message() {
    let sample = |late: u64, bytes: u64, first_line: u32| {
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| r.line(first_line).at(late..late + 10).send(1, bytes))
            .rank(1, |r| r.line(first_line + 2).at(0..late + 10).recv(0, bytes))
            .each(|_, r| r.line(first_line + 4).at(late + 10..late + 100).barrier());
        diff::Sample::of(&synthetic(trace)).unwrap()
    };
    assert_snapshot!("diff", table(&diff::diff(&[sample(900, 8, 10)], &[sample(1900, 808, 15)], Some(0.1))));
}

#[test]
fn folded_stacks_keep_a_name_with_a_semicolon_in_one_piece() {
    let trace =
        TraceBuilder::ranks(1).each(|_, r| r.stack(&["main", "a;b"], RegionId::NONE).at(0..80).barrier());
    assert_eq!(
        folded(&profile(&synthetic(trace), &Filter::default(), &[Key::Path])),
        ["main;a:b;MPI_Barrier 80"]
    );
}

#[test]
fn an_answer_from_sampled_clocks_opens_by_saying_so() {
    let timed = |clocks_sampled| Timed { clocks_sampled, answer: advice_on_work([MS, MS]) };
    assert!(table(&timed(true)).lines().next().unwrap().contains("from a sample"));
    assert!(shown(&timed(true), Format::Json).starts_with(r#"{"clocks_sampled":true,"program""#));
    assert!(!table(&timed(false)).contains("sample"));
}
