//! Loops of known shapes, written as strings: a letter is a call from its own line, upper case for
//! a collective, `O` for one that gathers output, and each `.` is computation.

use trace_format::builder::TraceBuilder;
use trace_format::{Bytes, Function, Nanos, Parameter, RegionId};
use trace_load::synthetic;

use super::*;

const WORK: u64 = 1000;
const CALL: u64 = 10;

fn run_of(program: &str) -> Run {
    synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        let mut now = 0;
        for letter in program.chars() {
            let length = if letter == '.' { WORK } else { CALL };
            r.at(now..now + length).line(letter.into());
            match letter {
                '.' => {}
                'O' => _ = r.call(Function::Gather, &[]),
                'A'..='Z' => _ = r.allreduce(8),
                _ => _ = r.sendrecv(0, 0, 8),
            }
            now += length;
        }
        r.at(now..now).finalize()
    }))
}

fn answer(run: &Run) -> Iterations {
    iterations(run, &Filter::default(), &Request::default()).unwrap()
}

fn length(text: &str) -> u64 {
    text.chars().map(|letter| if letter == '.' { WORK } else { CALL }).sum()
}

/// Each step must come out with exactly its own time.
#[track_caller]
fn assert_steps(before: &str, count: usize, step: impl FnMut(usize) -> String, after: &str) {
    let steps: Vec<String> = (0..count).map(step).collect();
    let found = answer(&run_of(&format!("{before}{}{after}", steps.concat())));
    let times: Vec<u64> = found.iterations.iter().map(|it| it.figures.time_ns.0).collect();
    assert_eq!(times, Vec::from_iter(steps.iter().map(|step| length(step))));
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

#[test]
fn a_call_that_repeats_within_a_step_is_no_loop_of_its_own() {
    assert_steps("B", 40, |step| format!("h.{}hhA", when(step == 25, "....")), "R");
    assert_steps("B", 30, |_| ".abc.abc.abc.A".into(), "R");
    assert_steps("B", 30, |_| "abababababab.A".into(), "R");
}

#[test]
fn computation_belongs_to_the_step_that_does_it() {
    assert_steps("B", 20, |step| format!(".{}hA", when(step == 7, "...")), "R");
    assert_steps("B", 20, |step| format!("hA.{}", when(step == 7, "...")), "R");
}

#[test]
fn extra_work_in_some_steps_does_not_make_an_outer_loop() {
    for period in [3, 4, 5, 7, 10, 20] {
        assert_steps("B", 100, |step| format!(".hA{}", when(step % period == 0, "G")), "R");
        assert_steps("B", 100, |step| format!(".hA{}", when(step % period == period - 1, "..G")), "R");
    }
    assert_steps("B", 200, |step| format!(".h{}", when(step % 10 == 9, "A")), "R");
    assert_steps("B", 60, |step| format!(".hA{}", when(step % 10 == 9, &"o".repeat(500))), "R");
    assert_steps("B", 90, |step| format!(".hA{}", when([11, 19, 40, 47, 62, 75].contains(&step), ".G")), "R");
}

#[test]
fn solvers_with_varying_rounds_lie_within_a_step() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, most) = (random.usize(8..60), random.usize(8..50));
        let mut rounds = |text: &str| text.repeat(random.usize(2..most));
        assert_steps("B", count, |_| format!(".x{}", rounds(".hDD")), "R");
        assert_steps("B", count, |_| format!("{}.T", rounds(".hD")), "R");
        assert_steps(
            "B",
            count,
            |step| format!(".x{}{}.T{}", rounds(".hD"), rounds(".vE"), when(step % 5 == 0, "G")),
            "R",
        );
    }
}

#[test]
fn a_rebuild_in_place_of_the_usual_exchange_is_still_a_step() {
    let step = |step: usize| {
        let exchange = if step.is_multiple_of(20) { ".eebb.." } else { ".fgfg" };
        format!("{exchange}.rsrs{}", when(step.is_multiple_of(50), "TU"))
    };
    assert_steps(&"B".repeat(100), 251, step, "R");
}

#[track_caller]
fn assert_count(before: &str, count: usize, step: impl FnMut(usize) -> String) {
    let program = format!("{before}{}R", String::from_iter((0..count).map(step)));
    let run = run_of(&program);
    assert_eq!(
        steps::of(&run, &run.ranks[0], &Filter::default(), &Request::default()).times.len(),
        count,
        "{program}"
    );
}

#[test]
fn rebuilds_when_needed_do_not_make_an_outer_loop() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut next = 0;
        let mut is_due = |step: usize| {
            let due = step == 0 || step == next;
            next = if due { step + random.usize(5..12) } else { next };
            due
        };
        assert_count("B", 200, |step| format!("A{}.rsrs", if is_due(step) { ".eebb.." } else { ".fgfg" }));
        assert_count("B", 200, |step| {
            format!(
                "{}{}.rsrs",
                when(step.is_multiple_of(2), "A"),
                if is_due(step) { ".eebb.." } else { ".fgfg" }
            )
        });
        // The exchange that rebuilds leave out is the one spread most finely.
        assert_count("B", 200, |step| format!("A{}rsrs", if is_due(step) { ".eebb.." } else { ".fg.fg." }));
        // With nothing left out, only the output at every 50th step tells.
        assert_count("B", 220, |step| {
            format!("{}.hA{}", when(is_due(step), "e.."), when(step.is_multiple_of(50), "T"))
        });
    }
}

#[test]
fn output_every_second_or_third_step_is_no_stage() {
    for (period, count) in [(2, 36), (2, 37), (3, 36), (3, 37), (4, 38)] {
        assert_steps("B", count, |step| format!(".hA{}", when(step % period == period - 1, "O")), "R");
        assert_steps("B", count, |step| format!(".h{}", when(step % period == 0, "O")), "R");
    }
    assert_steps("B", 30, |_| ".h.hO".into(), "R");
}

#[test]
fn a_solver_that_nearly_always_takes_the_same_rounds_lies_within_a_step() {
    let solve = |rounds: usize| format!("T.{}", "h.D".repeat(rounds));
    assert_steps("B", 37, |step| solve(8 + usize::from(step % 9 == 4)), "R");
    assert_steps("B", 37, |step| solve(30usize.saturating_sub(4 * step).max(6)), "R");
    assert_steps("B", 37, |step| solve(if step % 7 == 3 { 12 } else { 20 }), "R");
}

#[test]
fn a_step_and_its_solver_may_share_their_wrappers() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rounds = |text: &str| text.repeat(random.usize(3..18));
        assert_count("B", 37, |_| format!("h.S{}", rounds("h.S.S")));
        assert_count("B", 37, |_| format!("h..{}", rounds("h.S")));
        assert_count("B", 37, |step| format!("Sh.S{}{}", rounds("h.S.S"), when(step % 10 == 9, "O")));
    }
}

#[test]
fn the_set_up_may_make_the_loops_calls() {
    assert_steps("BhC", 50, |_| ".hA".into(), "R");
    assert_steps(&"B".repeat(1000), 40, |_| "....hA".into(), "R");
}

#[test]
fn a_loop_in_the_set_up_is_not_counted() {
    assert_count(&"h.".repeat(5), 37, |_| "h..A".into());
    assert_count(&"h.SS".repeat(60), 37, |_| "h.....A".into());
    assert_count(&".B".repeat(100), 37, |_| "h.....A".into());
    // Steps that begin to gather statistics half way are still the same loop.
    assert_count("B", 100, |step| format!("h.{}", when(step >= 45, "A")));
}

#[test]
fn extra_work_may_call_the_steps_own_wrappers() {
    assert_count("B", 37, |step| format!("h.{}A", when(step % 6 == 5, "h.")));
    assert_count("B", 37, |step| format!("h.S{}", when(step % 5 == 0, ".SS")));
    assert_count("B", 37, |step| format!("h.A{}", when([3, 9, 20, 24, 31].contains(&step), "X..hS")));
}

#[test]
fn output_after_the_first_and_the_last_step_makes_no_solver_of_the_steps() {
    assert_count("B", 37, |step| format!("h.A{}", when([0, 4, 11, 21, 28, 36].contains(&step), "O..")));
    assert_count("BhO", 8, |step| format!("{}O", "h.D".repeat(3 + step * step % 7)));
}

#[test]
fn a_thermostat_may_reduce_before_and_after_the_forces() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut next = 6;
        assert_count("B", 250, |step| {
            let is_due = step == next;
            next += if is_due { 2 * random.usize(2..5) } else { 0 };
            let check = when(step % 2 == 0, "L");
            let exchange = if is_due { "ebb..." } else { "ff" };
            format!("SA.{check}{exchange}...rr.SA{}", when(step % 50 == 49, "ESA"))
        });
    }
}

#[test]
fn straight_code_has_no_loop() {
    let work = ".".repeat(100);
    for program in [".S.hS.OS".into(), format!("BBBBBB{work}O"), format!("{work}hhhh")] {
        assert!(answer(&run_of(&program)).iterations.is_empty(), "{program}");
    }
    let found = answer(&run_of("B.h.A.h.R"));
    assert!(found.iterations.is_empty() && found.found.is_none());
}

#[test]
fn any_sequence_gives_ordered_steps() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let letters = random.usize(1..8);
        let program: String =
            (0..random.usize(..80)).map(|_| b"a.Ab.Bc"[random.usize(..letters)] as char).collect();
        let found = answer(&run_of(&program));
        assert!(found.total.time_ns.0 <= length(&program), "{program}");
        assert!(found.iterations.is_sorted_by_key(|it| it.start_ns), "{program}");
    }
}

#[test]
fn a_site_names_the_inner_loop() {
    let run = run_of(&[2, 5, 3, 7, 4, 6].map(|rounds| format!(".x{}", ".hD".repeat(rounds))).concat());
    let named =
        |site: &str| iterations(&run, &Filter::default(), &Request { site: Some(site.into()), by: None });
    assert_eq!(named(&format!("app.c:{}", b'D')).unwrap().iterations.len(), 27);
    assert_eq!(named("mpi_allreduce").unwrap().iterations.len(), 27);
    assert_eq!(named("Allreduce").unwrap().iterations.len(), 27);
    assert!(named("app.c:1").unwrap_err().to_string().contains("no MPI call is made at app.c:1"));
    assert_eq!(answer(&run).other_loops[0].rounds, 27);
}

#[test]
fn a_region_names_the_loop_and_splits_its_figures() {
    let run = synthetic(TraceBuilder::ranks(2).each(|rank, r| {
        for index in 0..3 {
            let (start, late) = (index * 100, if rank == 1 && index == 2 { 30 } else { 0 });
            let step = r.region(RegionId::NONE, "step", Some(Parameter::Integer(index as i64)));
            let sum = r.region(step, "sum", None);
            r.within(step, start..start + 90, |r| {
                r.within(sum, start + 20..start + 70, |r| {
                    r.stack(&["main"], sum)
                        .at(start + 30 + late..start + 70)
                        .counted("cycles", 5, 2)
                        .allreduce(8)
                })
            });
        }
        r
    }));
    let filter = Filter { region: vec!["step".parse().unwrap()], ..Filter::default() };
    let found = iterations(&run, &filter, &Request { site: None, by: Some(Split::Region) }).unwrap();
    let last = &found.iterations[2];
    let Figures { time_ns, computation_ns, mpi_ns, waiting_ns, bytes_sent, .. } = last.figures;
    assert_eq!([time_ns, computation_ns, mpi_ns, waiting_ns], [90, 65, 25, 15].map(Nanos));
    assert_eq!((bytes_sent, last.figures.counters.0["cycles"]), (Bytes(16), Some(14)));
    assert_eq!(
        (last.min_computation_ns, last.max_computation_ns, last.busiest_rank.0),
        (Nanos(50), Nanos(80), 1)
    );
    let parts: Vec<_> =
        last.parts.iter().map(|it| (&*it.name, it.figures.time_ns.0, it.figures.waiting_ns.0)).collect();
    assert_eq!(parts, [("step[2]/sum", 50, 15), ("step[2]", 40, 0)]);
}
