//! Traces that a release has written open whole in every later one. Never write these files anew:
//! a new format version adds a folder of its own under `saved/`.

use c_tests::{Job, on_open_mpi, ring, source};

/// Runs a test on a saved trace of each format. They are of two ranks of `long_jobs/steps.c`, unless a test says otherwise.
fn with_saved(name: &str, test: impl Fn(&Job)) {
    for format in 1..=trace_format::file::VERSION {
        on_open_mpi(|job| test(job.env("MPITRACE_DIR", source(format!("saved/format-{format}/{name}")))));
    }
}

fn assert_ten_steps(job: &Job, last_sends: u64) {
    assert_eq!(job.messages(), ring(2, 10 + last_sends, 180 + 4 * last_sends));
    assert_eq!(job.matrix(&["--traffic", "collective"]), ring(2, 10, 40));
    job.assert_calls(&[
        ("MPI_Comm_split", 20),
        ("MPI_Sendrecv", 20),
        ("MPI_Allreduce", 20),
        ("MPI_Irecv", 2),
    ]);
}

#[test]
fn a_saved_trace_that_finished() {
    with_saved("finished", |job| {
        assert_ten_steps(job, 1);
        let info = job.ask("info", &[]);
        assert_eq!((&info["complete"], &info["calls"]), (&true.into(), &90.into()));
        assert_eq!(job.ask("check", &[])["findings"].as_array().unwrap().len(), 0);
        assert!(job.tool(&["dump"]).succeeded().stdout.contains("tag=9 bytes=36 datatype=MPI_INT"));
    });
}

#[test]
fn a_saved_trace_of_totals() {
    with_saved("summary", |job| {
        assert_ten_steps(job, 1);
        assert_eq!(job.ask("info", &[])["complete"], true);
    });
}

/// From format 2 on, this one is a summary with its working files.
#[test]
fn a_saved_trace_killed_with_its_events_in_the_rings() {
    with_saved("killed", |job| {
        assert_ten_steps(job, 0);
        let info = job.tool(&["info"]).succeeded().stdout;
        assert!(info.contains("MPI_Wait"), "{info}");
    });
}

/// This one is of `saved/tags.c`.
#[test]
fn a_saved_trace_killed_with_variants_in_blocks_and_rings() {
    with_saved("variants", |job| {
        assert_eq!(job.matrix(&[]), ring(2, 401, 3200));
        let dump = job.tool(&["dump", "--ranks", "0"]).succeeded().stdout;
        for step in 0..=400 {
            assert!(dump.contains(&format!("tag={step} bytes={} ", step % 5 * 4)), "step {step}");
        }
        assert!(job.tool(&["check"]).stdout.contains("for MPI_Irecv from rank 1, tag 999"));
    });
}
