//! Pauses and excluded functions: what is left out raises no false alarm, and the rest still matches.

use c_tests::{Job, RandomProgram, line_of, on_each_mpi, on_open_mpi, seeds};
use serde_json::json;

#[track_caller]
fn assert_no_alarm(job: &Job) {
    let outcome = job.tool(&["check", "--format", "json"]).succeeded();
    assert!(outcome.stderr.contains("the trace is partial"), "{}", outcome.stderr);
    assert_eq!(outcome.json()["findings"], json!([]));
}

#[test]
fn ranks_that_pause_at_different_times_match_afterwards() {
    on_each_mpi(|job| {
        job.env("MPITRACE_START", "off").run("attribution/pauses.c", 2, &[]);
        job.assert_calls(&[
            ("MPI_Send", 3),
            ("MPI_Recv", 4),
            ("MPI_Irecv", 0),
            ("MPI_Allreduce", 1),
            ("MPI_Barrier", 2),
        ]);
        assert_eq!(job.ask("profile", &["--comm", "copy", "--function", "barrier"])["rows"][0]["calls"], 2);
        assert_no_alarm(job);
        let waits = job.ask("waits", &[]);
        let late = waits["patterns"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["line"] == line_of("attribution/pauses.c", "late"));
        assert!(late.is_some_and(|row| row["time_ns"].as_u64().unwrap() > 100_000_000), "{waits}");
    });
}

#[test]
fn random_programs_stay_correct_whatever_is_excluded() {
    let lists =
        ["*send*", "*recv*,*probe", "wait*,test*", "MPI_I*,start*", "all*, bcast, comm_*, type_*", "*"];
    for (seed, list) in seeds(lists.len() as u64).zip(lists.into_iter().cycle()) {
        on_open_mpi(|job| {
            RandomProgram::new(seed, 3, 60).run(job.env("MPITRACE_EXCLUDE", list));
            assert_no_alarm(job);
            let unknown = &job.ask("waits", &[])["matching"]["unknown"];
            assert!(
                unknown.as_object().unwrap().keys().all(|reason| reason == "skipped"),
                "{list}: {unknown}"
            );
        });
    }
}

#[test]
fn a_run_that_is_never_switched_on_has_no_run_time() {
    on_open_mpi(|job| {
        job.env("MPITRACE_START", "off").run("patterns/ring.c", 2, &[]);
        assert_eq!(job.ask("profile", &[])["run_ns"], 0);
        assert_eq!(job.ask("advise", &[])["advice"], json!([]));
        assert_no_alarm(job);
    });
}
