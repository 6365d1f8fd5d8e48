//! Loops that only the paths show, since a synthetic trace has no binary. Most are written as strings: a letter is a call from its own line, upper case for
//! a collective, `O` for one that gathers output, and each `.` is computation.

use trace_format::builder::TraceBuilder;
use trace_format::{Bytes, Frame, Function, Nanos, Parameter, RegionId, Site};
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
    }
    for period in [5, 7, 10, 20] {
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
    assert_count(&"B".repeat(100), 251, step);
}

#[track_caller]
fn assert_count(before: &str, count: usize, step: impl FnMut(usize) -> String) {
    let program = format!("{before}{}R", String::from_iter((0..count).map(step)));
    assert_eq!(answer(&run_of(&program)).iterations.len(), count, "{program}");
}

#[test]
fn a_solver_that_nearly_always_takes_the_same_rounds_lies_within_a_step() {
    let solve = |rounds: usize| format!("T.{}", "h.D".repeat(rounds));
    assert_steps("B", 37, |step| solve(8 + usize::from(step % 9 == 4)), "R");
    assert_steps("B", 37, |step| solve(30usize.saturating_sub(4 * step).max(6)), "R");
    assert_steps("B", 37, |step| solve(if step % 7 == 3 { 12 } else { 20 }), "R");
}

#[test]
fn a_burst_in_the_set_up_is_no_step() {
    assert_steps(&"B".repeat(1000), 40, |_| "....hA".into(), "R");
}

#[test]
fn a_loop_in_the_set_up_is_not_counted() {
    assert_count(&"h.".repeat(5), 37, |_| "h..A".into());
    assert_count(&".B".repeat(100), 37, |_| "h.....A".into());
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

/// Each word is a barrier from a stack such as `main:3/solve:7`, and follows some computation.
fn run_with_paths(program: &str) -> Run {
    let frame = |text: &str| {
        let (function, line) = text.split_once(':').unwrap();
        Frame::Source { function: function.into(), file: "app.py".into(), line: line.parse().unwrap() }
    };
    synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        let mut now = 0;
        for stack in program.split_whitespace() {
            r.site(Site { frames: stack.rsplit('/').map(frame).collect(), ..Site::default() });
            r.at(now + WORK..now + WORK + CALL).barrier();
            now += WORK + CALL;
        }
        r.at(now..now).finalize()
    }))
}

fn nest(found: &Iterations) -> Vec<(&str, u64)> {
    found.nest.iter().map(|level| (&*level.head.caller, level.rounds)).collect()
}

#[test]
fn one_solver_by_several_paths_is_one_level_within_the_steps() {
    let solve =
        |line: usize, rounds| format!("main:{line}/solve:7/sum:1 main:{line}/solve:8/sum:1 ").repeat(rounds);
    let run = run_with_paths(&String::from_iter((0..12).map(|step| solve(3, 5 + step % 3) + &solve(4, 9))));
    let found = answer(&run);
    assert_eq!((nest(&found), found.level), (vec![("main", 12), ("solve", 180)], Some(1)));
    assert_eq!((found.nest[0].evidence, found.doubts[0]), (Evidence::Paths, Doubt::PathsAlone));

    let at_level =
        |level| iterations(&run, &Filter::default(), &Request { level: Some(level), ..Request::default() });
    let rounds = at_level(2).unwrap().iterations;
    assert_eq!(Vec::from_iter(rounds.iter().map(|it| it.figures.time_ns.0)), [2 * (WORK + CALL); 180]);
    assert_eq!(at_level(3).unwrap_err().to_string(), "there is no level 3: the nest has 2 loops");
}

#[test]
fn a_loop_that_reads_commands_is_passed_over() {
    let set = "main:2/read:1 main:4/set:1 ";
    let run = |steps| format!("main:2/read:1 {}", "main:3/run:5/halo:1 main:3/run:6/sum:1 ".repeat(steps));
    let commands = [set.repeat(4), run(50), set.into(), run(70), set.repeat(2)];
    assert_eq!(answer(&run_with_paths(&commands.concat())).iterations.len(), 120);
}

#[test]
fn phases_of_which_none_holds_most_of_the_run_have_no_steps() {
    let found = answer(&run_of(&[".aA".repeat(30), ".bB".repeat(40), ".cC".repeat(35)].concat()));
    assert_eq!((found.iterations.len(), found.level, nest(&found)), (0, None, vec![("main", 40)]));
    assert_eq!(Vec::from_iter(found.other_loops.iter().map(|it| it.rounds)), [40, 35, 30]);
}

#[test]
fn a_choice_between_a_solver_and_periodic_work_is_marked_as_a_guess() {
    let sweeps = answer(&run_of(&format!("{}A", ".h".repeat(30)).repeat(12)));
    assert_eq!((nest(&sweeps), sweeps.level), (vec![("main", 12), ("main", 360)], Some(2)));
    assert_eq!(sweeps.doubts, [Doubt::PathsAlone, Doubt::PeriodicOrOuter]);
    let stages = answer(&run_of(&format!("{}A", ".h".repeat(3)).repeat(12)));
    assert_eq!((stages.level, stages.doubts), (Some(1), vec![Doubt::PathsAlone, Doubt::OuterOrPeriodic]));
}

#[test]
fn a_long_set_up_leaves_a_doubt() {
    let found = answer(&run_of(&format!("B{}{}", ".".repeat(60), ".hA".repeat(40))));
    assert_eq!((found.iterations.len(), found.doubts), (40, vec![Doubt::PathsAlone, Doubt::SmallShare]));
}

#[test]
fn pauses_tell_the_steps_where_all_calls_are_alike() {
    assert_steps("B", 30, |_| ".hhhhhh".into(), "R");
    assert_steps("B", 30, |step| format!(".hhhh{}", when(step % 10 == 9, "A")), "R");
    // Bursts of 3, 4, 5 and 6 are not bursts of 18.
    let uneven = String::from_iter((0..20).map(|step| format!(".{}", "h".repeat(3 + step % 4))));
    assert_eq!(nest(&answer(&run_of(&uneven))), [("main", 90)]);
}

#[test]
fn a_site_names_the_inner_loop() {
    let run = run_of(&[2, 5, 3, 7, 4, 6].map(|rounds| format!(".x{}", ".hD".repeat(rounds))).concat());
    let named = |site: &str| {
        iterations(&run, &Filter::default(), &Request { site: Some(site.into()), ..Request::default() })
    };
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
    let found =
        iterations(&run, &filter, &Request { by: Some(Split::Region), ..Request::default() }).unwrap();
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

#[test]
fn time_in_plain_files_is_no_computation() {
    let run = synthetic(TraceBuilder::ranks(1).rank(0, |r| {
        let step = r.region(RegionId::NONE, "step", None);
        [0, 100, 200].into_iter().fold(r, |r, start| {
            r.within(step, start..start + 90, |r| {
                r.at(start + 10..start + 40).plain_file(Function::write, "/out", 8);
                r.at(start + 70..start + 80).allreduce(8)
            })
        })
    }));
    let filter = Filter { region: vec!["step".parse().unwrap()], ..Filter::default() };
    let found = iterations(&run, &filter, &Request::default()).unwrap();
    let Figures { computation_ns, mpi_ns, plain_files_ns, .. } = found.iterations[1].figures;
    assert_eq!([computation_ns, mpi_ns, plain_files_ns], [50, 10, 30].map(Nanos));
}
