//! `trace-tools run` and `lib`: around a launcher and inside one, and when there is nothing to trace.

use std::fs;

use c_tests::{Job, Outcome, library, on_each_mpi, on_open_mpi, ring, source, tool};

const RING: &str = "patterns/ring.c";

/// The words of `trace-tools run OPTIONS -- mpirun -n 2 PROGRAM ARGS`, without the first.
fn around(job: &Job, options: &[&str], program: &str, args: &[&str]) -> Vec<String> {
    let own = [&["run"], options, &["--"]].concat().into_iter().map(String::from);
    own.chain(job.mpirun(job.mpi.build(program, &[]), 2, args)).collect()
}

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, text: &str) {
    assert!(outcome.status == status && outcome.stderr.contains(text), "no `{text}` in {outcome:?}");
}

#[test]
fn around_a_launcher_it_traces_and_sums_up_on_stderr() {
    on_each_mpi(|job| {
        let outcome = job.tool(&around(job, &["-o", "my runs"], RING, &[]));
        for text in ["ring, 2 ranks", "MPI takes", "MPI_Send", "trace-tools profile 'my runs'"] {
            assert_says(&outcome, 0, text);
        }
        assert!(outcome.stdout.lines().all(|line| line.ends_with("is done")), "{}", outcome.stdout);
        assert_eq!(job.matrix(&["my runs"]), ring(2, 20, 960));
    });
}

#[test]
fn inside_a_launcher_it_becomes_the_rank() {
    on_each_mpi(|job| {
        let program = job.mpi.build(RING, &[]);
        let words = job.mpirun(tool(), 2, &["run", "--", program.to_str().unwrap()]);
        let outcome = job.traced(false).launch(&words).succeeded();
        assert_eq!(outcome.tracer_lines().len(), 1, "{}", outcome.stderr);
        assert_eq!(job.messages(), ring(2, 20, 960));
    });
}

#[test]
fn a_launcher_may_be_inside_a_script_that_changes_directory() {
    on_open_mpi(|job| {
        let line = job.mpirun(job.mpi.build(RING, &[]), 2, &[]).join(" ");
        let outcome = job.tool(&["run", "-q", "sh", "-c", &format!("mkdir deep && cd deep && {line}")]);
        assert_eq!(outcome.succeeded().stderr, "");
        assert_eq!(job.messages(), ring(2, 20, 960));
    });
}

#[test]
fn an_existing_preload_is_kept() {
    on_open_mpi(|job| {
        let outcome = job.env("LD_PRELOAD", "libm.so.6").tool(&["run", "--", "printenv", "LD_PRELOAD"]);
        assert_eq!(outcome.stdout.trim(), format!("libm.so.6:{}", library().display()));
    });
}

#[test]
fn the_exit_status_is_the_commands() {
    on_open_mpi(|job| {
        let line = job.mpirun(job.mpi.build(RING, &[]), 2, &[]).join(" ");
        assert_says(&job.tool(&["run", "--", "sh", "-c", &format!("{line}; exit 7")]), 7, "ring, 2 ranks");
        assert_says(&job.tool(&["run", "--", "sh", "-c", "kill -9 $$"]), 137, "nothing was traced");
    });
}

#[test]
fn signals_reach_the_command() {
    on_open_mpi(|job| {
        let script =
            "trap 'echo checkpoint' USR1; trap 'exit 5' TERM; echo ready; while :; do sleep 0.02; done";
        let mut running = job.spawn_tool(&["run", "--", "sh", "-c", script]);
        running.wait_for_output("ready", 1);
        running.signal(libc::SIGUSR1);
        running.wait_for_output("checkpoint", 1);
        running.signal(libc::SIGTERM);
        assert_eq!(running.wait().status, 5);
    });
}

#[test]
fn a_job_that_is_ended_is_summed_up_with_where_its_ranks_were() {
    on_open_mpi(|job| {
        let mut running = job.spawn_tool(&around(job, &[], "faults/busy.c", &["10", "pause"]));
        running.wait_for_output("half-way", 2);
        running.signal(libc::SIGTERM);
        let outcome = running.wait().failed();
        for text in ["after MPI_Sendrecv_replace", "trace-tools check traces"] {
            assert!(outcome.stderr.contains(text), "{}", outcome.stderr);
        }
        job.assert_calls(&[("MPI_Sendrecv_replace", 10)]);
    });
}

#[test]
fn a_job_in_summary_mode_is_summed_up_from_its_totals() {
    on_open_mpi(|job| {
        let outcome = job.tool(&around(job, &["--mode", "summary"], RING, &[]));
        assert_says(&outcome, 0, "trace-tools matrix traces");
        assert!(outcome.stderr.contains("MPI_Send") && !outcome.stderr.contains("warning"), "{outcome:?}");
    });
}

#[test]
fn a_timeout_ends_the_command() {
    on_open_mpi(|job| {
        assert_says(&job.tool(&["run", "--timeout", "50ms", "sleep", "600"]), 124, "--timeout")
    });
}

#[test]
fn a_program_without_mpi_calls_is_no_success_even_beside_an_older_trace() {
    on_open_mpi(|job| {
        job.run(RING, 1, &[]);
        assert_says(&job.tool(&around(job, &[], "patterns/not_mpi.c", &[])), 2, "made no MPI call");
    });
}

#[test]
fn a_static_program_is_explained() {
    on_open_mpi(|job| {
        job.launch(&["cc", "-static", source("launch/plain.c").to_str().unwrap(), "-o", "app"]).succeeded();
        assert_says(&job.tool(&["run", "--", "./app"]), 2, "./app is statically linked");
        assert_says(&job.tool(&["run", "--", "app"]), 2, "Did you mean ./app?");
    });
}

#[test]
fn a_folder_that_cannot_be_made_is_refused_before_the_job_starts() {
    on_open_mpi(|job| {
        fs::write(job.path("file"), "").unwrap();
        assert_says(
            &job.tool(&["run", "-o", "file/traces", "touch", "ran"]),
            2,
            "cannot write traces to file/",
        );
        assert!(!job.path("ran").exists());
    });
}

#[test]
fn lib_prints_the_librarys_path() {
    on_open_mpi(|job| assert_eq!(job.tool(&["lib"]).succeeded().stdout.trim(), library().to_str().unwrap()));
}

#[test]
fn a_slip_that_would_keep_every_event_starts_no_job() {
    on_open_mpi(|job| {
        let slips =
            [("--mode=sumary", "trace or summary"), ("--keep=5", "give a unit"), ("--keep=0", "--mode")];
        for (slip, text) in slips {
            assert_says(&job.tool(&["run", slip, "--", "touch", "started"]), 2, text);
        }
        assert!(!job.path("started").exists());
        let outcome = job.tool(&["run", "--keep", "0:05:00", "--", "printenv", "MPITRACE_KEEP"]);
        assert_eq!(outcome.stdout.trim(), "5m");
    });
}

#[test]
fn a_command_meant_for_a_shell_gets_a_hint() {
    on_open_mpi(|job| {
        assert_says(&job.tool(&["run", "--", "mpirun -n 2 ./app"]), 2, "without quotes");
        assert_says(&job.tool(&["run", "--", "OMP_NUM_THREADS=2", "mpirun"]), 2, "Set variables before");
    });
}
