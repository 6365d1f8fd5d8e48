//! However a job ends, the trace has every finished call and the call that each rank was in.

use std::fs;

use c_tests::{Job, Value, cells, on_each_mpi, on_open_mpi, wait_until};

const ENDING: &str = "endings/ending.c";
const ENDINGS: [&str; 8] = ["MPI_Abort", "fatal", "abort", "segfault", "exit", "_exit", "SIGTERM", "SIGKILL"];

/// The call that each rank was in at the end of its trace, or an empty name.
fn open_calls(info: &Value) -> Vec<&str> {
    let ranks = info["progress"].as_array().unwrap_or_else(|| panic!("{info}"));
    ranks.iter().map(|rank| rank["in_call"].as_str().unwrap_or("")).collect()
}

#[track_caller]
fn assert_nothing_lost(job: &Job, ending: &str) {
    let all = cells([(1, 0, 4000, 16_000)]);
    assert_eq!(job.matrix(&["--function", "MPI_Send"]), all, "{ending}");
    assert_eq!(job.matrix(&["--side", "recv"]), all, "{ending}");
    job.assert_calls(&[("MPI_Probe", 1), ("MPI_Iprobe", 1000)]);
    let info = job.ask("info", &[]);
    let own = match ending {
        "MPI_Abort" if info["progress"][0]["last_call"] != ending => ending,
        "fatal" => "MPI_Ssend",
        "hang" => "MPI_Barrier",
        _ => "",
    };
    assert_eq!(info["complete"], false, "{ending}");
    assert_eq!(open_calls(&info), [own, "MPI_Sendrecv"], "{ending}");
}

#[test]
fn every_ending_keeps_everything() {
    on_each_mpi(|job| {
        for ending in ENDINGS {
            job.try_run(ENDING, 2, &[ending]).failed();
            assert_nothing_lost(job, ending);
        }
    });
}

#[test]
fn every_ending_keeps_everything_with_the_rings_elsewhere() {
    on_open_mpi(|job| {
        job.env("MPITRACE_RING_DIR", "rings").env("MPITRACE_BUFFER", "64K");
        for ending in ENDINGS {
            job.try_run(ENDING, 2, &[ending]).failed();
            assert_nothing_lost(job, ending);
            assert_eq!(job.files_in("rings").len(), 2, "{ending}");
            job.tool(&["collect"]).succeeded();
            assert_eq!(job.files_in("rings"), [] as [std::path::PathBuf; 0]);
            assert_nothing_lost(job, ending);
        }
    });
}

#[test]
fn mpi_abort_exit_and_a_crash_write_out_a_ring_that_nobody_can_collect() {
    on_each_mpi(|job| {
        job.env("MPITRACE_RING_DIR", "rings");
        for (ending, state) in
            [("MPI_Abort", "aborted"), ("exit", "exited"), ("_exit", "died"), ("segfault", "died")]
        {
            job.try_run(ENDING, 2, &[ending]).failed();
            fs::remove_dir_all(job.path("rings")).unwrap();
            assert_eq!(job.matrix(&["--side", "recv"]), cells([(1, 0, 4000, 16_000)]), "{ending}");
            job.assert_calls(&[("MPI_Iprobe", 1000)]);
            assert_eq!(job.ask("info", &[])["progress"][0]["state"], state);
        }
    });
}

#[test]
fn sigkill_leaves_a_readable_start_when_the_rings_are_out_of_reach() {
    on_open_mpi(|job| {
        job.env("MPITRACE_RING_DIR", "rings").env("MPITRACE_BUFFER", "64K");
        job.try_run(ENDING, 2, &["SIGKILL"]).failed();
        fs::remove_dir_all(job.path("rings")).unwrap();
        // A receive with a new tag takes over 64 bytes, so the ring held under 1,000 of them.
        let (messages, bytes) = job.matrix(&["--side", "recv"])[&(1, 0)];
        assert!((3000..=4000).contains(&messages) && bytes == 4 * messages, "{messages}");
        let warnings = job.tool(&["info"]).succeeded().stderr;
        assert!(warnings.contains("the last second's events may be missing"), "{warnings}");
    });
}

fn is_deadlocked(job: &Job) -> bool {
    let info = job.tool(&["info", "--format", "json"]);
    info.status == 0 && open_calls(&info.json()) == ["MPI_Barrier", "MPI_Sendrecv"]
}

#[test]
fn a_hung_job_is_readable_while_it_runs_and_after_it_is_killed() {
    on_each_mpi(|job| {
        let running = job.start(ENDING, 2, &["hang"]);
        wait_until("the trace shows the deadlock", || is_deadlocked(job));
        assert_nothing_lost(job, "hang");
        running.kill();
        assert_nothing_lost(job, "hang");
    });
}

#[test]
fn a_hung_job_is_readable_from_a_node_without_its_rings() {
    on_open_mpi(|job| {
        let running = job.env("MPITRACE_RING_DIR", "rings").start(ENDING, 2, &["hang"]);
        wait_until("both ranks have their rings", || job.files_in("rings").len() >= 2);
        fs::rename(job.path("rings"), job.path("out-of-reach")).unwrap();
        wait_until("the trace shows the deadlock", || is_deadlocked(job));
        running.kill();
        assert_nothing_lost(job, "hang");
        let info = job.tool(&["info"]).succeeded();
        assert!((info.stdout + &info.stderr).contains("second"), "info says how much may be missing");
    });
}
