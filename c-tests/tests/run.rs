//! `trace-tools run` and `lib`: around a launcher and inside one, and when there is nothing to trace.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use c_tests::{
    Job, Mpi, Outcome, Running, library, on_each_mpi, on_open_mpi, ring, source, tool, wait_until,
};
use trace_format::Process;
use trace_format::builder::TraceBuilder;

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
fn an_mpi_that_is_preloaded_is_traced() {
    on_each_mpi(|job| {
        let mpi = job.mpi.library();
        job.env("LD_PRELOAD", mpi);
        job.tool(&around(job, &[], RING, &[])).succeeded();
        assert_eq!(job.messages(), ring(2, 20, 960));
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
fn a_signal_to_the_whole_job_arrives_once() {
    on_open_mpi(|job| {
        let script = "trap 'echo checkpoint' USR1; trap 'echo end; exit' USR2; echo ready; while :; do sleep 0.02; done";
        let mut running = job.spawn_tool(&["run", "--", "sh", "-c", script]);
        running.wait_for_output("ready", 1);
        signal_all(&processes_of(&running), libc::SIGUSR1);
        running.wait_for_output("checkpoint", 1);
        // Signals are passed on in order, so a second SIGUSR1 would come before this one.
        running.signal(libc::SIGUSR2);
        assert_eq!(running.wait().stdout, "ready\ncheckpoint\nend\n");
    });
}

fn processes_of(running: &Running) -> Vec<i32> {
    Process::family_of(running.id() as u32).iter().map(|process| process.pid as i32).collect()
}

fn signal_all(processes: &[i32], signal: i32) {
    for &pid in processes {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(pid, signal) };
    }
}

/// Starts a healthy job that is to be ended if it hangs, and gives its ranks' process ids.
fn start_watched(job: &Job) -> (Running, Vec<i32>) {
    let options = ["--hang-timeout", "2s", "--end-on-hang"];
    let mut running = job.spawn_tool(&around(job, &options, "launch/steady.c", &[]));
    running.wait_for_output("running", 2);
    let ranks =
        running.stdout().lines().map(|line| line.split(' ').nth(1).unwrap().parse().unwrap()).collect();
    (running, ranks)
}

#[test]
fn a_suspended_job_is_no_hang() {
    on_open_mpi(|job| {
        let (running, ranks) = start_watched(job);
        for stopped in [&ranks[..1], &ranks, &processes_of(&running)] {
            signal_all(stopped, libc::SIGSTOP);
            sleep(Duration::from_secs(4));
            signal_all(stopped, libc::SIGCONT);
            sleep(Duration::from_secs(1));
        }
        job.go();
        let outcome = running.wait().succeeded();
        assert!(!outcome.stderr.contains("--hang-timeout"), "{}", outcome.stderr);
    });
}

#[test]
fn another_jobs_deadlock_is_not_ours() {
    on_open_mpi(|job| {
        let (running, _) = start_watched(job);
        let options = ["--hang-timeout", "4s", "--end-on-hang"];
        assert_says(&job.tool(&around(job, &options, "endings/ending.c", &["hang"])), 124, "deadlock");
        job.go();
        assert_says(&running.wait(), 0, "steady, 2 ranks");
    });
}

#[test]
fn ranks_that_were_seen_waiting_by_turns_are_no_hang() {
    const SECOND: u64 = 1_000_000_000;
    // With rings out of reach, each rank is known as of its own last write. Rank 0 has been sent its message.
    for (first_heard, ends) in [(10, false), (40, true)] {
        on_open_mpi(|job| {
            let script = "echo $MPITRACE_RUN_TOKEN; until [ -e go ]; do sleep 0.02; done";
            let mut running =
                job.spawn_tool(&["run", "--hang-timeout=1s", "--end-on-hang", "sh", "-c", script]);
            running.wait_for_output("\n", 1);
            let trace = TraceBuilder::ranks(2)
                .rank(0, |r| r.at(0..first_heard * SECOND).stuck().recv(1, 8))
                .rank(1, |r| {
                    r.at(20 * SECOND..21 * SECOND).send(0, 8).at(30 * SECOND..40 * SECOND).stuck().recv(0, 8)
                });
            job.write_trace(trace.each(|_, r| {
                r.header.token = running.stdout().trim().into();
                r.running(0)
            }));
            wait_until("the wait is noticed", || running.stderr().contains("(--hang-timeout)"));
            sleep(Duration::from_secs(1));
            job.go();
            assert_eq!(running.wait().status, if ends { 124 } else { 0 });
        });
    }
}

#[test]
fn the_wrong_launcher_is_named() {
    for (own, other, name) in [("openmpi", "mpich", "MPICH's"), ("mpich", "openmpi", "Open MPI's")] {
        let job = Job::new(Mpi::named(other));
        let words = job.mpirun(Mpi::named(own).build(RING, &[]), 2, &[]);
        let outcome = job.tool(&[&["run".into(), "-q".into(), "--".into()], &words[..]].concat());
        assert_says(&outcome, 0, &format!("wrong launcher? {name}"));
        assert_says(&job.tool(&["info"]), 0, "started 2 processes");
        job.run(RING, 1, &[]);
        assert_eq!(job.tool(&["info"]).stderr, "");
    }
}

#[test]
fn with_the_mode_off_the_command_just_runs() {
    on_open_mpi(|job| {
        assert_says(&job.tool(&around(job, &["--mode", "off"], RING, &[])), 0, "MPITRACE_MODE is off");
        assert!(!job.path("traces").exists());
    });
}

#[test]
fn placeholders_are_filled_in_once() {
    on_open_mpi(|job| {
        let home = job.path("100%j");
        job.env("HOME", &home).env("PBS_JOBID", "7.pbs").env("MPITRACE_DIR", "~/%j");
        job.tool(&around(job, &[], RING, &[])).succeeded();
        assert_eq!(job.files_in(home.join("7.pbs")).len(), 2);
        assert_eq!(job.messages(), ring(2, 20, 960));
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
        let slips = [
            ("--mode=sumary", "trace or summary"),
            ("--keep=5", "give a unit"),
            ("--keep=0", "--mode"),
            ("--keep=500M", "500MB"),
        ];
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
