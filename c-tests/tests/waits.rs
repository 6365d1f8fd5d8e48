//! Waiting that real MPIs do is found at its line, and followed to its cause. Exact numbers are for
//! the synthetic traces; here the planted wait only has to stand out.

use c_tests::{Job, RandomProgram, Value, json, line_of, on_each_mpi, on_open_mpi, seeds, source};

const LATE: &str = "waits/late.c";
const HABITS: &str = "waits/habits.c";

fn list<'a>(answer: &'a Value, name: &str) -> &'a [Value] {
    answer[name].as_array().unwrap()
}

fn check_cases(job: &mut Job, family: &str, cases: &[(&str, &str)]) {
    for &(case, pattern) in cases {
        job.run(LATE, 2, &[case, family]);
        let waits = job.ask("waits", &[]);
        let planted = |row: &&Value| {
            row["rank"] == 1 && row["line"] == line_of(LATE, case) && row["pattern"] == pattern
        };
        let time: u64 =
            list(&waits, "patterns").iter().filter(planted).map(|row| row["time_ns"].as_u64().unwrap()).sum();
        // A rank that often loses its core seems to work between its polls, and then only they count.
        let least = if ["test", "iprobe"].contains(&case) { 0 } else { 50_000_000 };
        assert!(time > least, "{case}: {waits:#}");
        assert!(waits["caused_ns"][0].as_u64().unwrap() > least, "{case}: {waits:#}");
        assert_eq!(waits["matching"]["unknown"], json!({}), "{case}");
    }
}

#[test]
fn waits_for_messages() {
    let late_senders =
        ["recv", "wildcard", "persistent", "test", "iprobe", "mprobe"].map(|case| (case, "late_sender"));
    let others = [("order", "wrong_order"), ("large", "late_receiver")];
    on_each_mpi(|job| check_cases(job, "messages", &[&late_senders[..], &others].concat()));
}

#[test]
fn waits_in_collectives() {
    let cases = [
        ("barrier", "wait_at_barrier"),
        ("alltoall", "wait_at_nxn"),
        ("iallreduce", "wait_at_nxn"),
        ("scatter", "late_broadcast"),
        ("gather", "early_reduce"),
        ("exscan", "early_scan"),
        ("neighbour", "late_neighbour"),
        ("split", "wait_at_collective"),
    ];
    on_open_mpi(|job| check_cases(job, "collectives", &cases));
}

#[test]
fn waits_on_windows() {
    let cases = [
        ("fence", "wait_at_fence"),
        ("exposed", "early_wait"),
        ("access", "late_post"),
        ("lock", "lock_contention"),
    ];
    on_each_mpi(|job| check_cases(job, "windows", &cases));
}

#[test]
fn waits_at_the_end() {
    on_each_mpi(|job| check_cases(job, "end", &[("finalize", "wait_at_finalize")]));
}

#[test]
fn run_ends_with_advice_that_names_the_rank_and_the_line() {
    on_open_mpi(|job| {
        let mpirun = job.mpirun(job.mpi.build(LATE, &[]), 2, &["recv", "messages"]);
        let outcome = job.tool(&[vec!["run".into(), "--".into()], mpirun].concat()).succeeded();
        let words = Vec::from_iter(outcome.stderr.split_whitespace()).join(" ");
        assert!(words.contains(". Load imbalance: rank 0 computes"), "{words}");
        assert!(words.contains("Where: between MPI_Barrier in dawdle late.c:"), "{words}");
    });
}

#[test]
fn every_message_of_a_random_program_is_matched() {
    on_open_mpi(|job| {
        for seed in seeds(3) {
            RandomProgram::new(seed, 4, 60).run(job);
            let cells = job.ask("matrix", &[]);
            let sent: u64 = list(&cells, "cells").iter().map(|cell| cell["messages"].as_u64().unwrap()).sum();
            let matching = &job.ask("waits", &[])["matching"];
            assert_eq!(matching["messages"], sent, "seed {seed}: {matching}");
            assert_eq!(
                (&matching["unknown"], &matching["partial_collectives"]),
                (&json!({}), &0.into()),
                "seed {seed}"
            );
        }
    });
}

#[test]
fn bad_habits_get_their_advice() {
    on_open_mpi(|job| {
        for kind in ["tiny_messages", "busy_polling", "small_io"] {
            job.run(HABITS, 2, &[kind]);
            let advice = job.ask("advise", &[]);
            let is_it = |item: &Value| item["kind"] == kind && item["line"] == line_of(HABITS, kind);
            // On a crowded machine the habit is rightly a small part of the run.
            let is_starved = |item: &Value| {
                item["kind"] == "lost_cores"
                    && item["saves_ns"].as_u64() > advice["wall_ns"].as_u64().map(|wall| wall / 2)
            };
            let items = list(&advice, "advice");
            assert!(items.iter().any(is_it) || items.iter().any(is_starved), "{kind}: {advice:#}");
        }
    });
}

#[test]
fn ranks_on_one_core_are_told_so() {
    on_open_mpi(|job| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let (_, allowed) = status.split_once("Cpus_allowed_list:\t").unwrap();
        let first = allowed.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        let program = job.mpi.build(HABITS, &[]);
        job.launch(&job.mpirun("taskset", 2, &["-c", first, program.to_str().unwrap(), "shared_cores"]))
            .succeeded();
        let advice = job.ask("advise", &[]);
        assert!(list(&advice, "advice").iter().any(|item| item["kind"] == "shared_cores"), "{advice:#}");
    });
}

#[test]
fn lammps_with_all_atoms_on_one_rank_is_blamed_on_that_rank() {
    on_open_mpi(|job| {
        let input = source("applications/half-empty.lammps");
        job.launch(&job.mpirun("lmp", 2, &["-in", input.to_str().unwrap(), "-var", "steps", "100"]))
            .succeeded();
        let waits = job.ask("waits", &[]);
        let is_computation = |row: &&Value| !row["from"].is_null();
        let cause = list(&waits, "causes").iter().find(is_computation).unwrap();
        assert_eq!(cause["rank"], 0, "{waits:#}");
        assert!(cause["to"]["caller"].as_str().unwrap().ends_with("reverse_comm"), "{waits:#}");
    });
}
