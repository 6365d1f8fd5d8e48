//! `iterations` finds the time-step loop of real programs, however they are compiled.

use std::fs;

use c_tests::{Job, Mpi, Value, line_of, list, number, on_open_mpi, source};
use serde_json::json;

const LOOPS: &str = "steps/loops.c";
/// In the order of the program.
const PHASES: [&str; 16] = [
    "periodic_output",
    "leading_output",
    "final_output",
    "fixed_sweeps",
    "even_and_odd",
    "peeled",
    "unrolled",
    "unrolled_inside",
    "split",
    "rotated",
    "jump_table",
    "no_return",
    "cold_part",
    "tail_calls",
    "neighbours",
    "script",
];
const STEPS: usize = 24;

fn count(answer: &Value) -> usize {
    list(&answer["iterations"]).len()
}

/// The level of the nest that was taken.
fn chosen(answer: &Value) -> &Value {
    answer["level"].as_u64().map_or(&Value::Null, |level| &answer["nest"][level as usize - 1])
}

/// Runs `loops.c`, and gives the options that select each of its phases.
fn phases(job: &Job, flags: &[&str]) -> Vec<(&'static str, [String; 2])> {
    let _ = fs::remove_dir_all(job.path("traces"));
    job.run_built_with(LOOPS, 1, flags);
    let barriers = job.tool(&["dump", "--function", "Barrier", "--format", "json"]).succeeded().stdout;
    let barriers: Vec<Value> = barriers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(barriers.len(), PHASES.len() + 1);
    let between = |pair: &[Value]| {
        [format!("--since={}ns", number(&pair[0]["end_ns"])), format!("--until={}ns", pair[1]["start_ns"])]
    };
    PHASES.into_iter().zip(barriers.windows(2).map(between)).collect()
}

#[test]
fn loops_keep_their_rounds_and_lines_under_each_optimiser() {
    let builds: [&[&str]; 4] = [
        &["-O0"],
        &["-O2", "-foptimize-sibling-calls"],
        &["-O3", "-funroll-loops", "-foptimize-sibling-calls"],
        &["-Os", "-fno-pie", "-no-pie"],
    ];
    // The MPI makes no difference, but its compiler may be one for another processor.
    let job = &Job::new(Mpi::under_test().into_iter().next().unwrap());
    let mut wrong = Vec::new();
    for flags in builds {
        for (phase, [since, until]) in phases(job, flags) {
            let answer = job.ask("iterations", &[&since, &until]);
            let (level, line) = (chosen(&answer), line_of(LOOPS, phase));
            if count(&answer) != STEPS || level["caller"] != phase || level["line"] != line {
                wrong.push(format!("{phase} with {flags:?}: {} steps in {}", count(&answer), answer["nest"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_stripped_program_has_its_loops_too() {
    on_open_mpi(|job| {
        // Only lines tell a compiler's copies of a call from different calls.
        let is_copied = |phase: &str| ["peeled", "unrolled"].contains(&phase);
        for (phase, [since, until]) in phases(job, &["-O2", "-s"]).into_iter().filter(|it| !is_copied(it.0)) {
            let answer = job.ask("iterations", &[&since, &until]);
            assert_eq!(count(&answer), STEPS, "{phase}: {}", answer["nest"]);
            assert_ne!(chosen(&answer)["evidence"], "paths", "{phase}");
        }
    });
}

#[test]
fn the_nest_is_shown_and_another_level_can_be_taken() {
    on_open_mpi(|job| {
        let phases = phases(job, &["-O0"]);
        let window = |name| &phases.iter().find(|(phase, _)| *phase == name).unwrap().1;
        let [since, until] = window("fixed_sweeps");
        let steps = job.ask("iterations", &[since, until]);
        let nest = list(&steps["nest"]).iter().map(|it| json!([it["line"], it["rounds"], it["evidence"]]));
        let [outer, inner] = ["fixed_sweeps", "sweeps"].map(|mark| line_of(LOOPS, mark));
        assert_eq!(Vec::from_iter(nest), [json!([outer, 24, "binary"]), json!([inner, 144, "binary"])]);
        assert_eq!(steps["doubts"], json!([]));
        assert_eq!(count(&job.ask("iterations", &[since, until, "--level", "2"])), 144);
        let table = job.tool(&["iterations", since, until]).succeeded().stdout;
        assert!(table.contains(&format!("loops.c:{inner}")) && !table.contains("Weak"), "{table}");
        let refused = job.tool(&["iterations", since, until, "--level", "3"]).failed().stderr;
        assert!(refused.contains("there is no level 3: the nest has 2 loops"), "{refused}");

        let [since, until] = window("neighbours");
        assert_eq!(job.ask("iterations", &[since, until])["doubts"], json!(["pauses_alone"]));
        assert!(job.tool(&["iterations", since, until]).succeeded().stdout.contains("Weak evidence"));

        // No one loop holds most of the whole program.
        assert_eq!(count(&job.ask("iterations", &[])), 0);
    });
}

#[test]
fn steps_are_found_in_cpp_and_fortran() {
    for program in ["steps/solver.cpp", "steps/solver.f90"] {
        for optimiser in ["-O0", "-O3"] {
            on_open_mpi(|job| {
                job.run_built_with(program, 1, &[optimiser]);
                let answer = job.ask("iterations", &[]);
                let found = (count(&answer), &chosen(&answer)["line"]);
                let expected = (STEPS, &json!(line_of(program, "steps")));
                assert_eq!(found, expected, "{program} with {optimiser}: {}", answer["nest"]);
            });
        }
    }
}

#[test]
fn python_goes_by_its_paths() {
    on_open_mpi(|job| {
        job.run_python("steps/solver.py", 2);
        let answer = job.ask("iterations", &[]);
        assert_eq!(
            (count(&answer), &answer["doubts"][0]),
            (STEPS, &json!("paths_alone")),
            "{}",
            answer["nest"]
        );
    });
}

#[test]
fn one_frame_a_call_or_a_missing_binary_still_gives_steps() {
    for (frames, keeps_binary) in [("1", true), ("128", false)] {
        on_open_mpi(|job| {
            let program = job.path("solver");
            job.mpi.compile(&source("attribution/steps.c"), &program, &["-O0"]).unwrap();
            job.env("MPITRACE_STACK", frames);
            job.launch(&job.mpirun(&program, 1, &[])).succeeded();
            if !keeps_binary {
                fs::remove_file(&program).unwrap();
            }
            let answer = job.ask("iterations", &[]);
            // With one frame, the set-up's exchange is like a step's.
            assert_eq!(count(&answer), if keeps_binary { 31 } else { 30 }, "{}", answer["nest"]);
            assert_eq!(answer["doubts"][0], "paths_alone");
        });
    }
}
