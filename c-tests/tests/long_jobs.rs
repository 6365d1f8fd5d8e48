//! `MPITRACE_MODE=summary` and `MPITRACE_KEEP`: exact totals in a trace that does not grow.

use c_tests::{Job, on_open_mpi, ring, wait_until};

const PROGRAM: &str = "long_jobs/steps.c";

fn trace_bytes(job: &Job) -> u64 {
    job.ask("info", &[])["trace_bytes"].as_u64().unwrap()
}

fn assert_totals(job: &Job, steps: u64) {
    let bytes = (0..steps).map(|step| step % 100 * 4).sum::<u64>() + 4;
    assert_eq!(job.messages(), ring(2, steps + 1, bytes));
    assert_eq!(job.matrix(&["--traffic", "collective"]), ring(2, steps, 4 * steps));
    job.assert_calls(&[("MPI_Sendrecv", 2 * steps), ("MPI_Comm_free", 2 * steps), ("MPI_Finalize", 2)]);
    job.assert_site("MPI_Irecv", PROGRAM, "open");
    assert_eq!(job.ask("info", &[])["complete"], true);
    assert!(job.files_in("traces").iter().all(|file| file.extension().unwrap() == "mpit"));
}

#[test]
fn a_summary_is_exact_and_no_larger_for_ten_times_the_steps() {
    on_open_mpi(|job| {
        let sizes = [1000, 10_000].map(|steps| {
            job.env("MPITRACE_MODE", "summary").run(PROGRAM, 2, &[&steps.to_string()]);
            assert_totals(job, steps);
            trace_bytes(job)
        });
        assert!(sizes[1] < sizes[0] + sizes[0] / 4, "{sizes:?}");
    });
}

#[test]
fn recent_events_come_with_totals_for_the_whole_run() {
    on_open_mpi(|job| {
        job.env("MPITRACE_BUFFER", "16K").run(PROGRAM, 2, &["10000"]);
        let whole = trace_bytes(job);
        job.env("MPITRACE_KEEP", "1ms").run(PROGRAM, 2, &["10000"]);
        assert_totals(job, 10_000);
        assert!(trace_bytes(job) < whole / 4, "{} of {whole} bytes", trace_bytes(job));
        let events = job.tool(&["dump", "--ranks", "0"]).succeeded().stdout;
        assert!(events.contains("MPI_Wait") && !events.contains("MPI_Init"), "{events}");
    });
}

#[test]
fn a_run_shorter_than_the_kept_time_is_whole() {
    on_open_mpi(|job| {
        job.env("MPITRACE_KEEP", "1h").run(PROGRAM, 2, &["10"]);
        assert_totals(job, 10);
        let dump = job.tool(&["dump"]).succeeded();
        assert!(dump.stdout.contains("MPI_Init") && dump.stderr.is_empty(), "{}", dump.stderr);
    });
}

#[test]
fn a_hang_is_traced_to_a_request_whose_start_is_long_dropped() {
    on_open_mpi(|job| {
        job.env("MPITRACE_KEEP", "1ms").env("MPITRACE_BUFFER", "16K");
        let mut running = job.start(PROGRAM, 2, &["2000", "hang"]);
        running.wait_for_output("hanging", 2);
        wait_until("a deadlock is found", || {
            job.tool(&["check", "--format", "json"]).json()["findings"][0]["kind"] == "deadlock"
        });
    });
}
