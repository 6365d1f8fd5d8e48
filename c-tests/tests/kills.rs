//! Kills a job at random moments, and compares the trace with the program's own count.
//! `scripts/kills` runs the long form.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use c_tests::{Job, Mpi, ring, seeds};

/// One round of `counted.c`.
const ROUND: [&str; 7] =
    ["MPI_Irecv", "MPI_Iprobe", "MPI_Test", "MPI_Iprobe", "MPI_Test", "MPI_Send", "MPI_Wait"];

/// Runs the program with a small ring, kills it, and returns the number of calls that it saw return.
fn run_and_kill(job: &mut Job, seed: u64) -> u64 {
    let mut random = fastrand::Rng::with_seed(seed);
    let program = job.mpi.build("endings/counted.c", &[]);
    let level = if random.u8(..4) == 0 { "threaded" } else { "single" };
    // A launcher would only take time.
    let mut running = job.env("MPITRACE_BUFFER", "64K").spawn(&[program.to_str().unwrap(), level]);
    running.wait_for_output("counting", 1);
    sleep(Duration::from_micros(random.u64(..30_000)));
    running.signal(libc::SIGKILL);
    running.wait().failed();
    u64::from_ne_bytes(fs::read(job.path("count")).unwrap().try_into().unwrap())
}

/// Checks that the trace holds the program's first calls, each once, and returns how many those are.
/// Each function's count may be off by `slack`.
fn recorded_calls(job: &Job, seed: u64, slack: u64) -> u64 {
    let mut calls = job.calls();
    calls.retain(|function, _| !function.starts_with("MPI_Init"));
    let total: u64 = calls.values().sum();
    let among_first =
        |name| (0..7).filter(|&i| ROUND[i as usize] == name).map(|i| (total + 6 - i) / 7).sum::<u64>();
    for name in ROUND {
        let found = calls.get(name).copied().unwrap_or(0);
        assert!(found.abs_diff(among_first(name)) <= slack, "seed {seed}: {calls:?}");
    }
    for (side, function) in [("send", "MPI_Send"), ("recv", "MPI_Wait")] {
        let matrix = job.matrix(&["--side", side]);
        let messages = matrix.get(&(0, 0)).map_or(0, |cell| cell.0);
        // The call in progress may or may not have moved its message.
        assert!(messages.abs_diff(among_first(function)) <= 1, "seed {seed}: {matrix:?} with {calls:?}");
        assert_eq!(matrix, ring(1, messages, (0..messages).map(|round| round % 251).sum()), "seed {seed}");
    }
    total
}

/// Gives each seed a new folder, and the MPIs in turn.
fn for_each_seed(test: impl Fn(&mut Job, u64)) {
    let mpis = Mpi::under_test();
    for seed in seeds(8) {
        test(&mut Job::new(mpis[seed as usize % mpis.len()].clone()), seed);
    }
}

fn assert_exact(job: &mut Job, seed: u64) {
    let counted = run_and_kill(job, seed);
    let recorded = recorded_calls(job, seed, 0);
    // The tracer may also have the call that the program had not yet counted.
    assert!(recorded == counted || recorded == counted + 1, "seed {seed}: {recorded} of {counted} calls");

    let collected = job.tool(&["collect"]).succeeded().stdout;
    assert!(collected.contains("1 rank"), "seed {seed}: {collected}");
    assert_eq!(recorded_calls(job, seed, 0), recorded, "seed {seed}: after collect");
}

#[test]
fn no_event_is_lost_or_doubled() {
    for_each_seed(assert_exact);
}

#[test]
fn no_event_is_lost_or_doubled_with_the_rings_elsewhere() {
    for_each_seed(|job, seed| assert_exact(job.env("MPITRACE_RING_DIR", "rings"), seed));
}

#[test]
fn no_event_is_lost_or_doubled_while_old_ones_are_dropped() {
    for_each_seed(|job, seed| {
        let settings = [("MPITRACE_MODE", "summary"), ("MPITRACE_KEEP", "2ms"), ("MPITRACE_KEEP", "200kB")];
        let (name, value) = settings[seed as usize / 2 % settings.len()];
        assert_exact(job.env(name, value), seed);
    });
}

#[test]
fn only_the_last_events_are_lost_with_rings_out_of_reach() {
    for_each_seed(|job, seed| {
        let counted = run_and_kill(job.env("MPITRACE_RING_DIR", "rings"), seed);
        fs::remove_dir_all(job.path("rings")).unwrap();
        // What was written may end between the folds of two polls that took turns.
        let recorded = recorded_calls(job, seed, 1);
        // No call takes under 8 bytes of the ring, and the rest must have been written.
        assert!(
            recorded <= counted + 1 && counted < recorded + 8192,
            "seed {seed}: {recorded} of {counted} calls"
        );
    });
}
