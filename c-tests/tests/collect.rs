//! Readers leave rings alone, and `collect` moves what is new in them into the trace.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use c_tests::{Job, cells, on_open_mpi};

/// Leaves a killed job's trace in `traces`, and its rings in `rings`.
fn kill_a_job(job: &mut Job) {
    job.env("MPITRACE_RING_DIR", "rings").try_run("endings/ending.c", 2, &["SIGKILL"]).failed();
    assert_eq!(job.files_in("rings").len(), 2);
}

fn contents(job: &Job) -> BTreeMap<PathBuf, Vec<u8>> {
    job.files_in(".").into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[track_caller]
fn assert_whole(job: &Job, folder: &str) {
    assert_eq!(job.matrix(&[folder, "--side", "recv"]), cells([(1, 0, 4000, 16_000)]));
    let second = &job.ask("info", &[folder])["progress"][1];
    assert!(second["in_call"] == "MPI_Sendrecv" && second["tail_unknown"] == false, "{second}");
    assert!(second["state"] == "died" && second["damage"] == c_tests::json!([]), "{second}");
}

#[test]
fn reading_changes_nothing_and_collecting_a_copy_serves_the_original_too() {
    on_open_mpi(|job| {
        kill_a_job(job);
        job.launch(&["cp", "-r", "traces", "copy"]).succeeded();
        let before = contents(job);
        assert_whole(job, "copy");
        assert_whole(job, "traces");
        assert!(contents(job) == before);

        assert!(job.tool(&["collect", "copy"]).succeeded().stdout.contains("2 ranks"));
        assert!(job.files_in("rings").is_empty() && job.trace_bytes() < 200_000, "{}", job.trace_bytes());
        assert_whole(job, "copy");
        assert_whole(job, "traces");
        assert!(job.tool(&["collect", "copy"]).succeeded().stdout.starts_with("No rings"));
    });
}

#[test]
fn the_rings_of_a_renamed_folder_wait_for_its_new_name() {
    on_open_mpi(|job| {
        kill_a_job(job);
        fs::rename(job.path("traces"), job.path("renamed")).unwrap();
        assert!(job.tool(&["collect"]).succeeded().stderr.contains("give its new name"));
        job.tool(&["collect", "renamed"]).succeeded();
        assert!(job.files_in("rings").is_empty());
        assert_whole(job, "renamed");
    });
}

#[test]
fn a_ring_without_a_trace_goes_after_a_day() {
    on_open_mpi(|job| {
        kill_a_job(job);
        fs::remove_dir_all(job.path("traces")).unwrap();
        let rings = job.files_in("rings");
        let yesterday = SystemTime::now() - Duration::from_secs(25 * 3600);
        fs::File::open(&rings[0]).unwrap().set_modified(yesterday).unwrap();
        job.tool(&["collect"]).succeeded();
        assert_eq!(job.files_in("rings"), rings[1..]);
    });
}

#[test]
fn a_write_that_the_kill_cut_short_is_made_good() {
    on_open_mpi(|job| {
        kill_a_job(job);
        for path in job.files_in("traces") {
            let file = fs::read(&path).unwrap();
            // A frame's head, with the first bytes of its body.
            fs::write(&path, [&file, &file[12..80]].concat()).unwrap();
        }
        job.tool(&["collect"]).succeeded();
        assert_whole(job, "traces");
    });
}

#[test]
fn no_link_is_followed() {
    on_open_mpi(|job| {
        kill_a_job(job);
        for (path, place) in [(&job.files_in("rings")[0], "ring"), (&job.files_in("traces")[1], "file")] {
            fs::rename(path, job.path(place)).unwrap();
            symlink(job.path(place), path).unwrap();
        }
        let before = contents(job);
        for words in [&["collect"][..], &["collect", "traces"]] {
            let outcome = job.tool(words);
            assert!(outcome.status == 2 && outcome.stderr.contains("it is a link"), "{outcome:?}");
        }
        assert!(contents(job) == before);
    });
}

#[test]
fn a_running_job_keeps_its_rings() {
    on_open_mpi(|job| {
        let mut running = job.start("faults/busy.c", 2, &["2000", "pause"]);
        running.wait_for_output("half-way", 2);
        assert!(job.tool(&["collect"]).succeeded().stderr.contains("2 ranks that may still be running"));
        job.go();
        running.wait().succeeded();
        job.assert_calls(&[("MPI_Sendrecv_replace", 4000)]);
    });
}
