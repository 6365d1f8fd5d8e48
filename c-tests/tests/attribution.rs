//! Call paths, samples, regions, counters and iterations, in real runs.

use std::collections::BTreeMap;

use c_tests::{Family, Job, line_of, number, on_each_mpi, on_open_mpi, source};
use serde_json::{Value, json};

fn include(name: &str) -> String {
    source("../include").join(name).display().to_string()
}

/// One column of the profile by path, for the paths where it is not zero.
fn by_path(job: &Job, column: &str) -> BTreeMap<String, u64> {
    let name = |row: &Value| {
        Vec::from_iter(row["path"].as_array().unwrap().iter().flat_map(Value::as_str)).join(" ")
    };
    job.rows("path")
        .iter()
        .map(|row| (name(row), row[column].as_u64().unwrap()))
        .filter(|row| row.1 > 0)
        .collect()
}

fn by_region(job: &Job) -> BTreeMap<String, Value> {
    job.rows("region").into_iter().filter_map(|row| Some((row["region"].as_str()?.into(), row))).collect()
}

fn visits(job: &Job) -> Value {
    by_region(job).into_iter().map(|(name, row)| (name, row["visits"].clone())).collect()
}

#[test]
fn stacks_are_walked_without_frame_pointers() {
    on_each_mpi(|job| {
        job.env("MPITRACE_STACK", "6").run_built_with(
            "attribution/paths.c",
            1,
            &["-O2", "-fomit-frame-pointer"],
        );
        let mut calls = by_path(job, "calls");
        calls.retain(|path, _| path.ends_with("MPI_Barrier"));
        let expected = [
            ("main plain", 3),
            ("main large", 3),
            ("main around aligned", 3),
            ("main recurse recurse recurse", 1),
            ("recurse recurse recurse recurse recurse", 1),
            ("main destructor", 1),
        ];
        assert_eq!(calls, expected.map(|(path, calls)| (format!("{path} halo MPI_Barrier"), calls)).into());
    });
}

#[test]
fn stacks_of_the_same_depth_are_told_apart() {
    for flags in [&["-O0"][..], &["-O2", "-fomit-frame-pointer"], &["-O2", "-fno-omit-frame-pointer"]] {
        on_open_mpi(|job| {
            let outcome =
                job.env("MPITRACE_STACK", "16").run_built_with("attribution/same_depth.c", 1, flags);
            let mut taken = BTreeMap::<String, u64>::new();
            for path in outcome.stdout.lines() {
                for function in ["Irecv", "Send", "Wait", "Isend", "Barrier"] {
                    *taken.entry(format!("{path} MPI_{function}")).or_default() += 1;
                }
            }
            let mut calls = by_path(job, "calls");
            calls.retain(|path, _| path.contains("halo"));
            assert!(taken.len() > 500);
            assert_eq!(calls, taken);
        });
    }
}

#[test]
fn libraries_may_come_and_go_under_stacks_and_samples() {
    on_open_mpi(|job| {
        let [first, second] = ["-DNAME=first", "-DNAME=second"]
            .map(|name| job.mpi.build_library("attribution/plugin.c", &[name]).display().to_string());
        job.env("MPITRACE_STACK", "8").env("MPITRACE_SAMPLE", "5000");
        job.run("attribution/plugin_host.c", 1, &[&first, &second]);
        let calls = by_path(job, "calls");
        assert_eq!([calls["main enter first MPI_Barrier"], calls["main enter second MPI_Barrier"]], [20, 20]);
    });
}

#[test]
fn python_has_paths_and_regions() {
    on_open_mpi(|job| {
        job.env("MPITRACE_STACK", "8").env("PYTHONPATH", include("")).env("PYTHONDONTWRITEBYTECODE", "1");
        let script = source("attribution/paths.py").display().to_string();
        job.launch(&job.mpirun(c_tests::python(), 1, &[&script])).succeeded();
        let calls = by_path(job, "calls");
        assert_eq!(
            [calls["<module> inner solve halo MPI_Barrier"], calls["<module> halo MPI_Barrier"]],
            [2, 1]
        );
        assert_eq!(visits(job), json!({"solve": 1, "solve/level[3]": 1, "solve/level[naïve]": 1}));
        job.traced(false);
        job.launch(&job.mpirun(c_tests::python(), 1, &[&script])).succeeded();
    });
}

/// Runs a test with `perf_event_open` as the machine has it, and then with it forbidden.
fn with_and_without_perf(test: impl Fn(&mut Job, bool)) {
    on_open_mpi(|job| test(job, false));
    on_open_mpi(|job| test(job.env("FORBID_PERF", "1"), true));
}

#[test]
fn samples_add_up_to_the_computation() {
    with_and_without_perf(|job, forbidden| {
        job.env("MPITRACE_SAMPLE", "1000").run("attribution/sampled.c", 2, &[]);
        let times = by_path(job, "inclusive_ns");
        let sampling = &job.ask("info", &[])["sampling"];
        let measured = [times["main heavy"], times["main light"], sampling["sampled_ns"].as_u64().unwrap()];
        for (time, milliseconds) in measured.into_iter().zip([300.0, 200.0, 500.0]) {
            assert!((0.7..1.4).contains(&(time as f64 / 1e6 / milliseconds)), "{measured:?}");
        }
        assert!(!times.contains_key("main unseen"));
        assert!((20.0..1100.0).contains(&sampling["rate"].as_f64().unwrap()), "{sampling}");
        assert!(!forbidden || sampling["source"] == "timer");
    });
}

/// Fails the test unless the rows of the profile by `key` at these marks of a file have about these milliseconds.
#[track_caller]
fn assert_sampled(job: &Job, key: &str, file: &str, expected: &[(&str, f64)]) {
    let rows = job.rows(key);
    for &(mark, milliseconds) in expected {
        let is_there = |row: &&Value| {
            row["line"] == line_of(file, mark) && row["file"].as_str().is_some_and(|it| it.ends_with(file))
        };
        let time: u64 = rows.iter().filter(is_there).map(|row| number(&row["exclusive_ns"])).sum();
        assert!((0.7..1.4).contains(&(time as f64 / 1e6 / milliseconds)), "@{mark}: {rows:#?}");
    }
}

#[test]
fn samples_go_to_their_lines_and_loops_and_pass_large_frames() {
    const LINES: &str = "attribution/lines.c";
    with_and_without_perf(|job, _| {
        job.env("MPITRACE_SAMPLE", "1000").run(LINES, 1, &[]);
        assert_sampled(job, "line", LINES, &[("own_loop", 100.0), ("callee", 200.0)]);
        assert_sampled(job, "loop", LINES, &[("own_loop", 100.0), ("callers_loop", 200.0)]);
        let times = by_path(job, "inclusive_ns");
        assert!(times["main large_frame two_loops"] > 200_000_000, "{times:?}");
        assert!(times.contains_key("main large_frame MPI_Barrier"), "{times:?}");
        let refusal = job.tool(&["profile", "--by", "line,comm"]).failed().stderr;
        assert!(refusal.contains("not with comm"), "{refusal}");
    });
}

#[test]
fn samples_of_python_have_its_functions_and_lines() {
    const SCRIPT: &str = "attribution/sampled.py";
    on_open_mpi(|job| {
        job.env("MPITRACE_SAMPLE", "1000").run_python(SCRIPT, 1);
        assert_sampled(job, "line", SCRIPT, &[("interpreted", 300.0), ("native", 200.0), ("thread", 200.0)]);
        let times = by_path(job, "inclusive_ns");
        assert!(times.contains_key("<module> step MPI_Barrier"), "{times:?}");
        assert!(times.keys().any(|path| path.starts_with("<module> step native ")), "{times:?}");
    });
}

#[test]
fn threads_that_never_call_mpi_are_sampled_and_counted() {
    on_open_mpi(|job| {
        job.env("MPITRACE_SAMPLE", "1000").env("MPITRACE_COUNTERS", "page-faults,task-clock");
        job.run("attribution/pools.c", 1, &[]);
        if job.ask("info", &[])["sampling"]["source"] == "timer" {
            return c_tests::skip("perf_event_open is forbidden, so no thread can count for another");
        }
        let times = by_path(job, "inclusive_ns");
        assert!((140_000_000..280_000_000).contains(&times["short_lived compute"]), "{times:?}");
        let rank = &job.rows("rank")[0];
        assert!((12_000..15_000).contains(&number(&rank["counters"]["page-faults"])), "{rank}");
        let table = job.tool(&["profile", "--by", "rank"]).stdout;
        let clock = table.lines().skip_while(|line| !line.ends_with("task-clock")).nth(1).unwrap();
        assert!(clock.ends_with('s'), "{table}");
    });
}

#[test]
fn time_in_the_kernel_is_not_put_down_to_the_next_function() {
    on_open_mpi(|job| {
        job.env("MPITRACE_SAMPLE", "1000").run("attribution/unprivileged.c", 1, &[]);
        let times = by_path(job, "inclusive_ns");
        let reading = times.get("[kernel]").unwrap_or(&0) + times.get("main input").unwrap_or(&0);
        for (time, milliseconds) in [(times["main light"], 300.0), (reading, 300.0)] {
            assert!((0.7..1.35).contains(&(time as f64 / 1e6 / milliseconds)), "{times:?}");
        }
    });
}

#[test]
fn sampling_interrupts_nothing_and_takes_no_signal_that_is_in_use() {
    with_and_without_perf(|job, _| {
        job.env("MPITRACE_SAMPLE", "10kHz").run("attribution/undisturbed.c", 1, &[]);
        assert!(job.ask("info", &[])["sampling"]["samples"].as_u64().unwrap() > 0);
    });
}

#[test]
fn the_function_behind_a_delay_is_named() {
    on_open_mpi(|job| {
        job.env("MPITRACE_SAMPLE", "1000").run("attribution/sampled.c", 2, &[]);
        assert_eq!(job.ask("waits", &[])["causes"][0]["sampled_function"], "heavy");
        assert!(job.ask("advise", &[])["advice"].to_string().contains("heavy"));
        job.tool(&["profile", "--flamegraph", "flames.svg", "--folded", "stacks.txt"]).succeeded();
        let read = |name| std::fs::read_to_string(job.path(name)).unwrap();
        assert!(read("flames.svg").contains("<title>heavy (") && read("stacks.txt").contains("main;heavy "));
    });
}

#[test]
fn regions_nest_and_split_by_their_parameters() {
    on_each_mpi(|job| {
        let flags = ["-I", &include(""), "-std=gnu99", "-pedantic", "-no-pie", "-fno-pie"];
        job.run_built_with("attribution/regions.c", 2, &flags);
        let expected = json!({
            "all": 2, "all/step": 8, "all/step/level[0]": 4, "all/step/level[1]": 4, "all/step/field[pressure]": 8,
        });
        assert_eq!(visits(job), expected);
        let regions = by_region(job);
        assert_eq!(regions["all/step/level[1]"]["calls"], 4);
        assert!(regions["all/step/field[pressure]"]["exclusive_ns"].as_u64().unwrap() >= 40_000_000);
        assert_eq!(job.ask("profile", &["--region", "level"])["rows"][0]["calls"], 8);
        job.traced(false).run_built_with("attribution/regions.c", 1, &flags);
    });
}

#[test]
fn a_thread_is_measured_while_it_lives_whether_it_calls_mpi_or_not() {
    on_open_mpi(|job| {
        job.env("MPITRACE_QUIET", "1");
        let outcome = job.run_built_with("attribution/threads.c", 1, &["-I", &include(""), "-pthread"]);
        assert_eq!(outcome.tracer_lines(), [""; 0]);
        assert_eq!(visits(job), json!({"talk": 1, "alone": 2}));
        let rows = job.rows("thread,region");
        let whole = |thread: u32| {
            let row = rows.iter().find(|row| row["thread"] == thread && row["region"].is_null());
            row.unwrap()["inclusive_ns"].as_u64().unwrap()
        };
        assert!(whole(1) + 190_000_000 < whole(0), "{rows:?}");
    });
}

#[test]
fn requests_from_before_end_within_a_pause_or_a_region() {
    on_each_mpi(|job| {
        for (option, sends) in [("pause", 12), ("region", 20)] {
            let program = job.mpi.build("attribution/late_option.c", &["-I", &include("")]);
            job.launch(&job.mpirun(program, 1, &[option])).succeeded();
            job.assert_calls(&[("MPI_Isend", sends), ("MPI_Waitall", sends)]);
            assert_eq!(job.messages()[&(0, 0)], (sends, 4 * sends));
            assert_eq!(job.ask("check", &[])["findings"], json!([]));
        }
    });
}

#[test]
fn fortran_has_regions_and_stacks() {
    on_each_mpi(|job| {
        if job.mpi.family() == Family::Standard {
            return c_tests::skip("the standard ABI has no Fortran library");
        }
        // The module must be compiled before the program that uses it.
        let program = source("attribution/regions.f90").display().to_string();
        let flags = [&*program, "-finstrument-functions", "-fno-inline"];
        job.env("MPITRACE_STACK", "4").env("MPITRACE_EXCLUDE_REGIONS", "main");
        job.run_built_with(&include("mpitrace.f90"), 1, &flags);
        assert_eq!(by_region(job)["solve/level[2]/cell[5000000000]/field[pressure]/smooth"]["calls"], 1);
        assert!(
            by_path(job, "calls")
                .keys()
                .any(|path| path.starts_with("main ") && path.ends_with(" smooth MPI_Barrier"))
        );
        job.traced(false).run_built_with(&include("mpitrace.f90"), 1, &flags);
    });
}

#[test]
fn instrumented_functions_are_regions_and_the_hint_shrinks_the_trace() {
    on_open_mpi(|job| {
        let flags = ["-I", &include(""), "-finstrument-functions"];
        job.run_built_with("attribution/functions.cpp", 1, &flags);
        assert_eq!(visits(job)["main/app::Solver::step/level[0]/tiny"], 40_000);
        let info = job.ask("info", &[]);
        assert_eq!(info["largest"][0]["region"], "tiny");
        assert_eq!(info["shrink"]["settings"], json!({"MPITRACE_EXCLUDE_REGIONS": "tiny"}));

        job.env("MPITRACE_EXCLUDE_REGIONS", "tiny").run_built_with("attribution/functions.cpp", 1, &flags);
        assert!(
            job.ask("info", &[])["trace_bytes"].as_u64().unwrap() * 4 < info["trace_bytes"].as_u64().unwrap()
        );
        job.env("MPITRACE_REGIONS", "solver::s*, TINY").run_built_with(
            "attribution/functions.cpp",
            1,
            &flags,
        );
        assert_eq!(visits(job), json!({"app::Solver::step": 2}));
    });
}

#[test]
fn counters_go_to_their_regions_and_iterations_or_are_absent() {
    with_and_without_perf(|job, _| {
        job.env("MPITRACE_COUNTERS", "page-faults, context-switches, PAPI_FP_OPS").env("MPITRACE_QUIET", "1");
        let outcome = job.run_built_with("attribution/regions.c", 2, &["-I", &include("")]);
        assert!(matches!(outcome.tracer_lines()[..], [warning] if warning.contains("PAPI_FP_OPS")));
        let count = |row: &Value, name: &str| row["counters"][name].as_u64().unwrap();
        let regions = by_region(job);
        assert!((4000..4400).contains(&count(&regions["all/step/level[0]"], "page-faults")));
        assert!((8000..8400).contains(&count(&regions["all/step/level[1]"], "page-faults")));
        assert!(count(&regions["all/step/field[pressure]"], "context-switches") >= 40);
        for rank in job.rows("rank") {
            assert!((6000..6600).contains(&count(&rank, "page-faults")));
            assert_eq!(rank["counters"].get("PAPI_FP_OPS"), Some(&Value::Null));
        }
        let steps = job.ask("iterations", &["--region", "step"]);
        let faults =
            steps["iterations"].as_array().unwrap().iter().map(|step| count(step, "page-faults") / 1000);
        assert_eq!(Vec::from_iter(faults), [2, 2, 2, 6]);
    });
}

#[test]
fn steps_are_found_around_a_solver_of_varying_length() {
    on_each_mpi(|job| {
        job.run_built_with("attribution/steps.c", 2, &["-O3", "-funroll-loops"]);
        let answer = job.ask("iterations", &[]);
        assert_eq!(answer["iterations"].as_array().unwrap().len(), 30);
        assert_eq!(answer["outliers"][0]["index"], 17);
        let slow = &answer["iterations"][17];
        assert!(slow["busiest_rank"] == 1 && slow["waiting_ns"].as_u64().unwrap() > 300_000_000, "{slow}");
    });
}

#[test]
fn the_steps_of_lammps_are_found_between_rebuilds_that_come_when_needed() {
    on_open_mpi(|job| {
        let input = source("applications/liquid.lammps").display().to_string();
        job.launch(&job.mpirun("lmp", 2, &["-in", &input])).succeeded();
        let steps = job.ask("iterations", &[])["iterations"].as_array().unwrap().len();
        assert!(matches!(steps, 60 | 61), "{steps} steps");
    });
}
