//! The harness itself, without the tracer.

use c_tests::{line_of, on_each_mpi};

#[test]
fn a_program_is_built_and_run() {
    on_each_mpi(|job| {
        let outcome = job.traced(false).run("patterns/ring.c", 2, &["2"]);
        assert_eq!(outcome.stdout.matches("is done").count(), 2);
        assert!(job.files_in(".").is_empty());
    });
}

#[test]
fn a_killed_job_leaves_no_process() {
    on_each_mpi(|job| {
        let words = job.mpirun("sh", 2, &["-c", "echo $$ started; exec sleep 600"]);
        let mut running = job.traced(false).spawn(&words);
        running.wait_for_output("started", 2);
        for line in running.kill().stdout.lines().filter_map(|line| line.strip_suffix(" started")) {
            assert!(std::fs::read_link(format!("/proc/{line}/exe")).is_err(), "process {line} lives");
        }
    });
}

#[test]
fn marks_give_line_numbers() {
    assert_eq!(line_of("patterns/ring.c", "send"), line_of("patterns/ring.c", "receive") + 1);
}
