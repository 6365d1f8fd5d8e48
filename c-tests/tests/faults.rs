//! When the system fails the tracer, it says why, the job goes on, and what was written stays readable.

use std::fs;

use c_tests::{Job, Outcome, library, on_open_mpi, skip};

const BUSY: &str = "faults/busy.c";

/// The job ran to its end, and one warning has all these words.
#[track_caller]
fn assert_warned(outcome: &Outcome, words: &[&str]) {
    assert!(outcome.status == 0 && outcome.stdout.contains("finished"), "{outcome:?}");
    let warnings =
        outcome.tracer_lines().into_iter().filter(|line| words.iter().all(|word| line.contains(word)));
    assert_eq!(warnings.count(), 1, "warnings with {words:?} in {outcome:?}");
}

/// The trace has some of the messages, and the reader says that the rest is missing.
#[track_caller]
fn assert_partly_read(job: &Job, sent: u64) {
    let messages = job.matrix(&[])[&(0, 0)].0;
    assert!(0 < messages && messages < sent, "{messages} of {sent} messages");
    assert_eq!(job.ask("info", &[])["complete"], false);
    let warning = job.tool(&["profile"]).succeeded().stderr;
    assert!(warning.to_lowercase().contains("rank 0"), "{warning}");
    assert!(warning.contains("events are missing from "), "{warning}");
}

fn run_with_fault(job: &mut Job, fault: &str) -> Outcome {
    let injector = job.mpi.build_library("faults/inject.c", &[]);
    job.preload(&[&library(), &injector]).env("FAULT", fault).env("MPITRACE_BUFFER", "64K");
    let outcome = job.try_run(BUSY, 1, &["100000"]);
    job.unset("LD_PRELOAD");
    outcome
}

#[test]
fn a_folder_that_cannot_be_made() {
    on_open_mpi(|job| {
        fs::write(job.path("file"), "").unwrap();
        let outcome = job.env("MPITRACE_DIR", "file/traces").try_run(BUSY, 1, &["100"]);
        assert_warned(&outcome, &["file/traces", "Not a directory"]);
        assert_eq!(outcome.tracer_lines().len(), 1, "no closing line promises a trace");
    });
}

#[test]
fn only_the_first_four_ranks_warn() {
    on_open_mpi(|job| {
        let outcome = job.env("MPITRACE_DIR", "/dev/null/traces").run(BUSY, 6, &["10"]);
        assert_eq!(outcome.tracer_lines().len(), 4, "{outcome:?}");
    });
}

#[test]
fn a_ring_folder_that_cannot_be_made() {
    on_open_mpi(|job| {
        let outcome = job.env("MPITRACE_RING_DIR", "/dev/null/rings").try_run(BUSY, 1, &["100"]);
        assert_warned(&outcome, &["/dev/null/rings", "Not a directory"]);
        assert_eq!(job.messages()[&(0, 0)].0, 100);
    });
}

#[test]
fn a_folder_that_is_deleted_during_the_run() {
    on_open_mpi(|job| {
        let mut running = job.env("MPITRACE_BUFFER", "64K").start(BUSY, 1, &["40000", "pause"]);
        running.wait_for_output("half-way", 1);
        fs::remove_dir_all(job.path("traces")).unwrap();
        job.go();
        let outcome = running.wait();
        assert_warned(&outcome, &["traces", "deleted"]);
        assert!(!outcome.stderr.contains("trace-tools"), "no closing line promises a trace: {outcome:?}");
    });
}

/// Runs the job with a file system of this size on `traces`, where the system lets us mount one.
fn run_on_small_disk(job: &mut Job, size: &str) -> Option<Outcome> {
    fs::create_dir(job.path("traces")).unwrap();
    let in_namespace =
        |script: &str| ["unshare", "--map-root-user", "--mount", "sh", "-c", script].map(str::to_owned);
    let mount = format!("mount -t tmpfs -o size={size} none traces");
    if job.launch(&in_namespace(&mount)).status != 0 {
        skip("this system lets us mount nothing");
        return None;
    }
    let launch = job.mpirun(job.mpi.build(BUSY, &[]), 1, &["200000"]).join("' '");
    let outcome = job.launch(&in_namespace(&format!("{mount} && '{launch}' && cp -r traces kept")));
    fs::rename(job.path("kept"), job.path("traces")).unwrap_or_else(|_| panic!("{outcome:?}"));
    Some(outcome)
}

#[test]
fn a_disk_that_fills_up() {
    on_open_mpi(|job| {
        if let Some(outcome) = run_on_small_disk(job.env("MPITRACE_BUFFER", "64K"), "400k") {
            assert_warned(&outcome, &["traces", "No space left"]);
            assert_partly_read(job, 200_000);
        }
    });
}

#[test]
fn a_disk_without_room_for_the_ring() {
    on_open_mpi(|job| {
        if let Some(outcome) = run_on_small_disk(job, "12k") {
            assert_warned(&outcome, &["traces", "No space left"]);
        }
    });
}

#[test]
fn run_names_a_disk_that_is_full_from_the_start() {
    on_open_mpi(|job| {
        fs::create_dir(job.path("traces")).unwrap();
        let fill = "head -c 4096 /dev/zero >traces/ballast";
        let run = format!("'{}' run -- sh -c", c_tests::tool().display());
        // It is full before `run` starts, or becomes so before the job's first rank.
        for script in [format!("{fill}; {run} true"), format!("{run} '{fill}'")] {
            let script = format!("mount -t tmpfs -o size=4k none traces || exit 77; {script}");
            let outcome = job.launch(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script]);
            if outcome.status == c_tests::UNSUPPORTED || outcome.stderr.starts_with("unshare") {
                return skip("this system lets us mount nothing");
            }
            assert!(outcome.stderr.contains("No space left"), "{outcome:?}");
        }
    });
}

#[test]
fn a_disk_with_room_for_the_trace_alone() {
    on_open_mpi(|job| {
        if let Some(outcome) = run_on_small_disk(job.env("MPITRACE_BUFFER", "16M"), "8m") {
            assert_warned(&outcome, &["traces", "No space left"]);
            assert_eq!(job.messages()[&(0, 0)].0, 200_000);
        }
    });
}

#[test]
fn a_quota_that_runs_out() {
    on_open_mpi(|job| {
        assert_warned(&run_with_fault(job, "quota"), &["traces", "quota exceeded"]);
        assert_partly_read(job, 100_000);
    });
}

#[test]
fn a_disk_that_stalls() {
    on_open_mpi(|job| {
        assert_warned(&run_with_fault(job, "stall"), &["traces"]);
        assert_partly_read(job, 100_000);
    });
}

#[test]
fn a_thread_that_cannot_be_made() {
    on_open_mpi(|job| assert_warned(&run_with_fault(job, "threads"), &["Resource temporarily unavailable"]));
}

#[test]
fn a_file_size_limit_from_the_start() {
    on_open_mpi(|job| {
        let program = job.mpi.build(BUSY, &[]);
        let words = job.mpirun("prlimit", 1, &["--fsize=50000", program.to_str().unwrap(), "100000"]);
        assert_warned(&job.env("OMPI_MCA_btl", "self").launch(&words), &["traces", "File too large"]);
    });
}

#[test]
fn a_file_size_limit_that_the_program_lowers() {
    on_open_mpi(|job| {
        assert_warned(&job.try_run(BUSY, 1, &["50000", "limit"]), &["traces", "File too large"])
    });
}
