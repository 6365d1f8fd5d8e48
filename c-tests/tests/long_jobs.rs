//! `MPITRACE_MODE=summary` and `MPITRACE_KEEP`: exact totals in a trace that does not grow.

use c_tests::{Job, on_open_mpi, ring, wait_until};

const PROGRAM: &str = "long_jobs/steps.c";

fn trace_bytes(job: &Job) -> u64 {
    job.ask("info", &[])["trace_bytes"].as_u64().unwrap()
}

/// Runs the program on one or two ranks, and checks its totals.
fn run_exactly(job: &Job, ranks: u64, steps: u64) {
    job.run(PROGRAM, ranks as usize, &[&steps.to_string()]);
    let bytes = (0..steps).map(|step| step % 100 * 4).sum::<u64>() + 4;
    assert_eq!(job.messages(), ring(ranks, steps + 1, bytes));
    let reduced = if ranks == 2 { ring(2, steps, 4 * steps) } else { Default::default() };
    assert_eq!(job.matrix(&["--traffic", "collective"]), reduced);
    let calls = ranks * steps;
    job.assert_calls(&[("MPI_Sendrecv", calls), ("MPI_Comm_free", calls), ("MPI_Finalize", ranks)]);
    job.assert_site("MPI_Irecv", PROGRAM, "open");
    assert_eq!(job.ask("info", &[])["complete"], true);
    assert!(job.files_in("traces").iter().all(|file| file.extension().unwrap() == "mpit"));
}

#[test]
fn a_summary_is_exact_where_freed_communicators_are_merged() {
    on_open_mpi(|job| {
        run_exactly(job.env("MPITRACE_MODE", "summary"), 2, 400);
        assert!(job.rows("comm").iter().any(|row| row["comm"] == "(freed earlier)"));
    });
}

#[test]
fn a_summary_is_no_larger_for_ten_times_the_steps() {
    on_open_mpi(|job| {
        let sizes = [1000, 10_000].map(|steps| {
            run_exactly(job.env("MPITRACE_MODE", "summary"), 1, steps);
            trace_bytes(job)
        });
        assert!(sizes[1] < sizes[0] + sizes[0] / 4, "{sizes:?}");
    });
}

#[test]
fn recent_events_come_with_totals_for_the_whole_run() {
    on_open_mpi(|job| {
        run_exactly(job.env("MPITRACE_BUFFER", "16K").env("MPITRACE_KEEP", "1ms"), 1, 3000);
        let events = job.tool(&["dump"]).succeeded().stdout;
        assert!(events.contains("MPI_Finalize") && events.lines().count() < 3000, "{events}");
    });
}

#[test]
fn a_trace_of_a_given_size_has_the_newest_events_and_exact_totals() {
    on_open_mpi(|job| {
        run_exactly(job.env("MPITRACE_BUFFER", "16K").env("MPITRACE_KEEP", "200kB"), 1, 10_000);
        assert!((140_000..260_000).contains(&trace_bytes(job)), "{}", trace_bytes(job));
        let events = job.tool(&["dump"]).succeeded().stdout;
        assert!(events.contains("MPI_Finalize") && !events.contains("MPI_Init"));
    });
}

#[test]
fn a_trace_that_is_trimmed_while_it_is_read_is_not_damaged() {
    on_open_mpi(|job| {
        let _running =
            job.env("MPITRACE_BUFFER", "16K").env("MPITRACE_KEEP", "50kB").start(PROGRAM, 1, &["100000000"]);
        wait_until("events are dropped", || job.tool(&["dump"]).stderr.contains("MPITRACE_KEEP"));
        for command in ["info", "profile", "dump"].repeat(15) {
            let warnings = job.tool(&[command]).succeeded().stderr;
            assert!(!warnings.contains("damage") && !warnings.contains("cut short"), "{command}: {warnings}");
        }
    });
}

#[test]
fn a_run_shorter_than_the_kept_time_is_whole() {
    on_open_mpi(|job| {
        run_exactly(job.env("MPITRACE_KEEP", "1h"), 2, 10);
        let dump = job.tool(&["dump"]).succeeded();
        assert!(dump.stdout.contains("MPI_Init") && dump.stderr.is_empty(), "{}", dump.stderr);
    });
}

#[test]
fn a_hang_is_traced_to_a_request_whose_start_is_long_dropped() {
    on_open_mpi(|job| {
        job.env("MPITRACE_KEEP", "1ms").env("MPITRACE_BUFFER", "16K");
        let mut running = job.start(PROGRAM, 2, &["400", "hang"]);
        running.wait_for_output("hanging", 2);
        wait_until("a deadlock is found", || {
            job.tool(&["check", "--format", "json"]).json()["findings"][0]["kind"] == "deadlock"
        });
    });
}

#[test]
fn the_rings_of_a_killed_job_are_not_taken_for_its_events() {
    on_open_mpi(|job| {
        let mut running = job.start(PROGRAM, 1, &["3", "hang"]);
        running.wait_for_output("hanging", 1);
        running.kill();
        let files = job.files_in("traces");
        let file = files.iter().find(|file| file.extension().unwrap() == "mpit").unwrap();
        assert_eq!(job.ask("info", &[])["file_bytes"], file.metadata().unwrap().len());
        let info = job.tool(&["info"]).succeeded().stdout;
        assert!(info.contains("of rings") && !info.contains("MPITRACE_EXCLUDE"), "{info}");
    });
}

#[test]
fn a_summary_counts_samples_and_not_their_stacks() {
    on_open_mpi(|job| {
        job.env("MPITRACE_MODE", "summary").env("MPITRACE_SAMPLE", "1000").run("long_jobs/busy.c", 1, &[]);
        let sampling = &job.ask("info", &[])["sampling"];
        let [samples, time, kernel, rate] =
            ["samples", "sampled_ns", "kernel_ns", "rate"].map(|key| sampling[key].as_f64().unwrap());
        assert!(samples > 20.0 && (samples - (time - kernel) / 1e9 * rate).abs() <= 1.0, "{sampling}");
    });
}

#[test]
fn info_finds_damage_that_the_totals_do_not_touch() {
    on_open_mpi(|job| {
        job.env("MPITRACE_KEEP", "1h").env("MPITRACE_BUFFER", "4K").run(PROGRAM, 1, &["20"]);
        let file = &job.files_in("traces")[0];
        let whole = std::fs::read(file).unwrap();
        for twentieth in 6..20 {
            let (mut bytes, at) = (whole.clone(), whole.len() * twentieth / 20);
            bytes[at] ^= 1;
            std::fs::write(file, bytes).unwrap();
            let info = job.tool(&["info"]);
            assert!(info.stderr.contains(".mpit"), "byte {at}: {info:?}");
        }
    });
}
