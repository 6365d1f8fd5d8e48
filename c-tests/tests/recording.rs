//! The one way through a call: loops hit its caches, and no stack or number of requests is too much for it.

use c_tests::{Job, Value, cells, list, number, on_each_mpi, on_open_mpi, wait_until};

/// Fails the test unless the tracer has described few calls from their arguments, and walked few stacks.
#[track_caller]
fn assert_few_misses(job: &Job, fewest_hits: u64, most_misses: u64) {
    let cache = &job.ask("info", &[])["cache"];
    assert!(number(&cache["hits"]) >= fewest_hits && number(&cache["misses"]) <= most_misses, "{cache}");
    assert!(number(&cache["stack_walks"]) <= most_misses, "{cache}");
}

#[test]
fn loops_of_every_kind_of_call_hit_the_cache() {
    on_each_mpi(|job| {
        job.run("recording/loops.c", 1, &[]);
        assert_few_misses(job, 5400, 60);
        // Two messages a round have 1 to 8 integers, or 1 on the second path, and the persistent one has 1.
        let integers = 400 / 8 * 36 + 100;
        assert_eq!(job.messages(), cells([(0, 0, 1500, 4 * (2 * integers + 500))]));
        assert_eq!(job.matrix(&["--traffic", "rma"]), cells([(0, 0, 500, 4 * integers)]));
    });
}

#[test]
fn the_tracer_measures_its_own_cost_and_the_replays_leave_it_out() {
    on_each_mpi(|job| {
        job.run("recording/loops.c", 1, &[]);
        let (info, efficiency) = (job.ask("info", &[]), &job.ask("efficiency", &[])["runs"][0]);
        let (wall, cost) = (number(&info["wall_ns"]), number(&info["tracer"]["time_ns"]));
        assert!((1..=wall).contains(&cost), "{info}");
        for answer in [efficiency, &job.ask("predict", &[])] {
            assert!((1..=wall).contains(&number(&answer["tracer_ns"])), "{answer}");
        }
        assert_eq!(number(&efficiency["wall_ns"]) + number(&efficiency["tracer_ns"]), wall);
    });
}

#[test]
fn its_start_up_lies_within_mpi_init_and_before_the_run_time() {
    on_open_mpi(|job| {
        job.run("recording/loops.c", 1, &[]);
        let dump =
            job.tool(&["dump", "--format", "json", "--function", "Init,Init_thread,Finalize"]).succeeded();
        let calls = Vec::from_iter(dump.stdout.lines().map(|line| line.parse::<Value>().unwrap()));
        let between = number(&calls[1]["start_ns"]) - number(&calls[0]["end_ns"]);
        assert!(number(&job.ask("info", &[])["wall_ns"]) <= between + 1);
    });
}

#[test]
fn paused_calls_hit_it_too() {
    on_open_mpi(|job| {
        job.env("MPITRACE_START", "off").run("recording/loops.c", 1, &[]);
        assert_few_misses(job, 0, 60);
        assert!(!job.calls().contains_key("MPI_Isend"));
    });
}

#[test]
fn so_do_calls_through_fortran() {
    on_open_mpi(|job| {
        job.run("recording/loops.f90", 1, &[]);
        assert_few_misses(job, 1990, 10);
    });
}

#[test]
fn so_do_calls_from_python_and_each_keeps_its_path() {
    on_each_mpi(|job| {
        job.run_python("recording/loops.py", 1);
        assert_few_misses(job, 980, 30);
        let through = |name: &str| -> u64 {
            let is_below = |row: &Value| list(&row["path"]).contains(&name.into());
            job.rows("path").into_iter().filter(is_below).map(|row| number(&row["calls"])).sum()
        };
        assert_eq!([through("east"), through("west")], [750, 250]);
    });
}

#[test]
fn any_number_of_callbacks_have_their_calls() {
    on_each_mpi(|job| {
        job.run("recording/callbacks.c", 1, &[]);
        job.assert_calls(&[("MPI_Barrier", 1000)]);
    });
}

#[test]
fn sends_that_nobody_waits_for_take_no_memory() {
    on_open_mpi(|job| {
        let [few, many] = ["60000", "400000"].map(|count| {
            job.run("recording/many_sends.c", 1, &["never", count]).stdout.trim().parse::<u64>().unwrap()
        });
        assert!(many < few + 8000, "{few} kB and {many} kB");
        assert!(job.tool(&["check"]).stdout.contains("request_leak"));
    });
}

#[test]
fn a_late_wait_still_ends_each_of_them() {
    on_each_mpi(|job| {
        job.run("recording/many_sends.c", 1, &["late", "20000"]);
        assert!(list(&job.ask("check", &[])["findings"]).is_empty());
        let dump = job.tool(&["dump", "--function", "MPI_Waitall"]).succeeded().stdout;
        let tags = dump.split_whitespace().filter_map(|word| word.strip_prefix("tag=")?.parse::<u32>().ok());
        assert!(tags.eq(0..20_000));
    });
}

#[test]
fn a_hang_in_a_long_array_names_the_request() {
    on_each_mpi(|job| {
        let running = job.start("recording/long_wait.c", 1, &[]);
        let names_it = || job.tool(&["check"]).stdout.contains("tag 150");
        wait_until("the flusher has listed the requests", names_it);
        running.kill();
        assert!(names_it());
    });
}

#[test]
fn an_odd_stack_ends_the_walk_and_loses_no_call() {
    for (stack, reason) in
        [("coroutine", "unwalkable"), ("damaged", "unwalkable"), ("recursion", "too_many_paths")]
    {
        on_open_mpi(|job| {
            let program = job.mpi.build("recording/odd_stacks.c", &["-O0"]);
            job.launch(&job.mpirun(program, 1, &[stack])).succeeded();
            job.assert_calls(&[("MPI_Barrier", 50_000)]);
            let cut = &job.ask("info", &[])["cut_paths"];
            assert!(list(cut).iter().any(|paths| paths["reason"] == reason), "{stack}: {cut}");
            assert!(job.trace_bytes() < 1_000_000, "{stack}");
        });
    }
}

#[test]
fn untimed_polls_are_counted_at_their_own_site() {
    on_each_mpi(|job| {
        job.run("recording/two_pollers.c", 1, &[]);
        let rows = job.rows("site").into_iter().filter(|row| row["function"] == "MPI_Iprobe");
        let mut counts = Vec::from_iter(rows.map(|row| number(&row["calls"])));
        counts.sort_unstable();
        assert_eq!(counts, [2000, 80_000]);
    });
}

#[test]
fn an_excluded_wait_for_any_still_ends_the_recorded_requests() {
    on_each_mpi(|job| {
        job.env("MPITRACE_EXCLUDE", "MPI_Waitany").run("recording/any_of_two.c", 1, &[]);
        assert_eq!(job.messages(), cells([(0, 0, 10, 40)]));
        assert!(list(&job.ask("check", &[])["findings"]).is_empty());
    });
}

#[test]
fn frames_that_point_into_each_other_or_are_aligned_anew_are_all_on_the_path() {
    for flag in ["-fno-omit-frame-pointer", "-fomit-frame-pointer"] {
        on_open_mpi(|job| {
            job.run_built_with("recording/frames.c", 1, &["-O2", flag]);
            let paths = Vec::from_iter(job.rows("path").iter().map(|row| row["path"].clone()));
            for (function, depth) in [("chain", 9), ("aligned", 3)] {
                let path = [vec!["main"], vec![function; depth], vec!["MPI_Barrier"]].concat();
                assert!(paths.contains(&path.into()), "{flag}: {paths:?}");
            }
        });
    }
}

#[test]
fn a_python_thread_is_recorded_without_the_interpreters_lock_and_freed_code_keeps_its_lines() {
    on_open_mpi(|job| {
        let library = job.mpi.build_library("recording/held_lock.c", &[]);
        job.env("HELD_LOCK", library).run_python("recording/held_lock.py", 1);
        assert_eq!(job.site_of("MPI_Send")["path"].to_string().matches("produce").count(), 1);
        let rows = job.rows("site").into_iter().filter(|row| row["function"] == "MPI_Barrier");
        let mut lines = Vec::from_iter(rows.map(|row| (number(&row["line"]), number(&row["calls"]))));
        lines.sort_unstable();
        assert_eq!(lines, [(1, 500), (2, 500)]);
    });
}
