//! Each answer tells the callers of a wrapper apart, on synthetic traces.

use serde_json::{Value, json};
use trace_analysis::advise::{Problem, advise};
use trace_analysis::info::info;
use trace_analysis::profile::{Key, profile};
use trace_analysis::waits::{analyse, pattern_lines};
use trace_check::{Kind, Options, check};
use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;
use trace_load::{Filter, Run, synthetic};
use trace_render::text::paths::folded;
use trace_render::words::advice::Advice;

const MS: u64 = 1_000_000;

/// A stack written as `main:9 solve:4 sum:2`, outermost first. A function named `lib_*` is a package's.
fn stack(text: &str) -> Site {
    let frame = |word: &str| {
        let (function, line) = word.split_once(':').unwrap();
        let file = if function.starts_with("lib_") { "/v/site-packages/pkg/io.py" } else { "app.py" };
        Frame::Source { function: function.into(), file: file.into(), line: line.parse().unwrap() }
    };
    Site { frames: text.split(' ').rev().map(frame).collect(), ..Site::default() }
}

fn from<'a>(rank: &'a mut RankBuilder, text: &str) -> &'a mut RankBuilder {
    rank.site(stack(text))
}

fn json_of(answer: &impl serde::Serialize) -> Value {
    serde_json::to_value(answer).unwrap()
}

fn advice(run: &Run) -> Value {
    json_of(&Advice::new(advise(run, &Filter::default()).unwrap()))
}

/// Rank 0 is late for the sums of `pressure`, by two paths, and on time for that of `velocity`.
fn late_pressure() -> Run {
    synthetic(TraceBuilder::ranks(2).each(|rank, r| {
        let late = if rank == 0 { 8 * MS } else { 0 };
        r.at(0..0).init();
        from(r, "main:1 pressure:5 sum:2").at(late..9 * MS).allreduce(8);
        from(r, "main:2 pressure:5 sum:2").at(10 * MS + late / 2..15 * MS).allreduce(8);
        from(r, "main:3 velocity:6 sum:2").at(15 * MS..16 * MS).allreduce(8);
        from(r, "main:4 heat:7 sum:2").at(16 * MS..17 * MS).allreduce(8).at(17 * MS..17 * MS).finalize()
    }))
}

#[test]
fn a_profile_by_site_has_one_row_for_a_wrapper_with_its_heaviest_path() {
    let rows = &json_of(&profile(&late_pressure(), &Filter::default(), &[Key::Site]))["rows"];
    assert_eq!((&rows[0]["caller"], &rows[0]["calls"]), (&json!("sum"), &json!(8)));
    assert_eq!(rows[0]["path"], json!(["main", "pressure", "sum", "MPI_Allreduce"]));
    assert_eq!(rows[0]["called_from"]["line"], 5);
}

#[test]
fn waits_has_a_row_for_each_path_and_its_table_a_line_for_each_use() {
    let waits = analyse(&late_pressure(), &Filter::default()).unwrap();
    assert_eq!(Vec::from_iter(waits.patterns.iter().map(|row| row.time_ns.0)), [8 * MS, 4 * MS]);
    let [line] = &pattern_lines(&waits.patterns)[..] else { panic!("{waits:?}") };
    assert_eq!(line.ranks, [(WorldRank(1), Nanos(12 * MS))]);
    assert_eq!(advice(&late_pressure())["advice"][0]["path"][1], "pressure");
}

#[test]
fn a_barrier_is_needless_by_all_its_paths_or_not_at_all() {
    let saved = |is_needed_once: bool| {
        let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
            r.at(0..0).init();
            for step in 0..6 {
                let start = u64::from(step) * 10 * MS;
                from(r, &format!("main:{} sync:2", step + 10 * rank + 1)).at(start..start + 5 * MS).barrier();
            }
            if is_needed_once {
                let r = r.line(99).at(56 * MS..57 * MS);
                _ = if rank == 0 { r.send(1, 8) } else { r.recv(builder::ReceiveFrom::Any(0), 8) };
            }
            r.at(60 * MS..60 * MS).finalize()
        }));
        let items = advise(&run, &Filter::default()).unwrap().items;
        items
            .iter()
            .find(|item| matches!(item.problem, Problem::NeedlessBarrier(_)))
            .map(|item| item.saves_ns)
    };
    assert_eq!((saved(false), saved(true)), (Some(Nanos(30 * MS)), None));
}

#[test]
fn tiny_messages_add_up_over_the_callers_of_a_wrapper() {
    let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
        r.at(0..0).init();
        for message in 0..400 {
            let (start, line) = (message * 10_000, message % 20 + 1);
            let r = from(r, &format!("main:{line} pass:2")).at(start..start + 9_000);
            _ = if rank == 0 { r.send(1, 8) } else { r.recv(0, 8) };
        }
        r.at(4 * MS..4 * MS).finalize()
    }));
    let advice = advice(&run).to_string();
    assert!(advice.contains("sends 400 where 1"), "{advice}");
}

#[test]
fn a_leak_is_one_finding_for_each_of_the_programs_lines() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        let stacks = ["main:1 grid:5", "main:2 grid:5", "main:3 lib_dup:1", "main:4 lib_dup:1"];
        for (id, text) in (2..).zip(stacks) {
            from(r, text).at(1..1).split(CommId(id), [0]);
        }
        r.at(2..2).finalize()
    }));
    let findings = check(&run, &Options::default()).findings;
    assert!(findings.iter().all(|finding| finding.kind == Kind::CommunicatorLeak));
    let mut shapes = Vec::from_iter(findings.iter().map(|finding| (finding.count, finding.calls.len())));
    shapes.sort_unstable();
    assert_eq!(shapes, [(1, 1), (1, 1), (2, 2)]);
}

#[test]
fn cut_paths_are_marked_and_info_says_why() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        r.site(Site { cut: Some(Cut::TooManyPaths), ..stack("sort:3 sort:2") }).at(0..5).barrier();
        r.site(Site { cut: Some(Cut::Depth), ..stack("main:1") }).at(5..6).barrier()
    }));
    let info = json_of(&info(&run));
    assert_eq!(info["cut_paths"], json!([{ "reason": "too_many_paths", "paths": 1, "ranks": [[0, 0]] }]));
    assert_eq!(info["cache"], Value::Null);
    let tree = profile(&run, &Filter::default(), &[Key::Path]);
    assert_eq!(folded(&tree), ["[cut];sort;sort;MPI_Barrier 5", "main;MPI_Barrier 1"]);
}

#[test]
fn the_caches_hits_are_the_calls_that_were_no_misses() {
    let mut run = late_pressure();
    run.ranks.iter_mut().for_each(|rank| rank.trace.state.misses = Misses { calls: 4, paths: 3 });
    assert_eq!(json_of(&info(&run))["cache"], json!({ "hits": 4, "misses": 8, "stack_walks": 6 }));
}
