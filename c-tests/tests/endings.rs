//! However a job ends, the trace has every finished call and the call that each rank was in.

use std::fs;

use c_tests::{Job, cells, on_each_mpi, on_open_mpi, wait_until};

const ENDING: &str = "endings/ending.c";
const ENDINGS: [&str; 8] = ["MPI_Abort", "fatal", "abort", "segfault", "exit", "_exit", "SIGTERM", "SIGKILL"];

/// The call that a rank was in at the end of its trace, if any.
fn open_call(job: &Job, rank: usize) -> Option<String> {
    let info = job.ask("info", &[]);
    let progress = info["progress"].as_array().unwrap_or_else(|| panic!("{info}"));
    let entry = progress.iter().find(|entry| entry["rank"] == rank)?;
    entry["in_call"].as_str().map(str::to_owned)
}

#[track_caller]
fn assert_nothing_lost(job: &Job, ending: &str) {
    let all = cells([(1, 0, 20_000, 80_000)]);
    assert_eq!(job.matrix(&["--function", "MPI_Send"]), all, "{ending}");
    assert_eq!(job.matrix(&["--side", "recv"]), all, "{ending}");
    job.assert_calls(&[("MPI_Probe", 1), ("MPI_Iprobe", 1000)]);
    assert_eq!(job.ask("info", &[])["complete"], false, "{ending}");
    assert_eq!(open_call(job, 1).as_deref(), Some("MPI_Sendrecv"), "{ending}");
    let own = [("MPI_Abort", "MPI_Abort"), ("fatal", "MPI_Ssend"), ("hang", "MPI_Barrier")];
    let expected = own.into_iter().find(|&(name, _)| name == ending).map(|(_, call)| call);
    assert_eq!(open_call(job, 0).as_deref(), expected, "{ending}");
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
        }
        // The reader has collected them, so the trace is whole without that folder.
        assert_eq!(job.files_in("rings"), [] as [std::path::PathBuf; 0]);
        assert_nothing_lost(job, "SIGKILL");
    });
}

#[test]
fn mpi_abort_and_exit_write_out_a_ring_that_nobody_can_collect() {
    on_each_mpi(|job| {
        job.env("MPITRACE_RING_DIR", "rings");
        for ending in ["MPI_Abort", "exit"] {
            job.try_run(ENDING, 2, &[ending]).failed();
            fs::remove_dir_all(job.path("rings")).unwrap();
            assert_eq!(job.matrix(&["--side", "recv"]), cells([(1, 0, 20_000, 80_000)]), "{ending}");
            job.assert_calls(&[("MPI_Iprobe", 1000)]);
            assert_eq!(open_call(job, 0).as_deref(), (ending == "MPI_Abort").then_some("MPI_Abort"));
        }
    });
}

fn is_deadlocked(job: &Job) -> bool {
    job.tool(&["info"]).status == 0
        && [open_call(job, 0), open_call(job, 1)]
            == ["MPI_Barrier", "MPI_Sendrecv"].map(|call| Some(call.into()))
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
