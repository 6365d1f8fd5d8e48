//! Waiting that real MPIs do is found at its line, and followed to its cause. Exact numbers are for
//! the synthetic traces; here the planted wait only has to stand out.

use c_tests::{
    Job, RandomProgram, Value, json, line_of, list, number, on_each_mpi, on_open_mpi, seeds, source,
};

const LATE: &str = "waits/late.c";
const POLLS: &str = "waits/polls.c";
const HABITS: &str = "waits/habits.c";

/// The trace's calls of some functions.
fn events(job: &Job, functions: &str) -> Vec<Value> {
    let dump = job.tool(&["dump", "--format", "json", "--function", functions]).succeeded();
    dump.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

/// By the trace's own times: how long rank 1 polled before the send began, and how long it was inside polls.
fn polling(job: &Job) -> (u64, u64) {
    let calls = events(job, "MPI_Send,MPI_Test,MPI_Iprobe");
    let of = |rank: u64| calls.iter().filter(move |call| call["rank"] == rank);
    let start = |rank| number(&of(rank).next().unwrap()["start_ns"]);
    (start(0) - start(1), of(1).map(|call| number(&call["time_ns"])).sum())
}

fn check_cases(job: &mut Job, family: &str, cases: &[(&str, &str)]) {
    for &(case, pattern) in cases {
        job.run(LATE, 2, &[case, family]);
        let waits = job.ask("waits", &[]);
        let planted = |row: &&Value| {
            row["rank"] == 1 && row["line"] == line_of(LATE, case) && row["pattern"] == pattern
        };
        let time: u64 =
            list(&waits["patterns"]).iter().filter(planted).map(|row| row["time_ns"].as_u64().unwrap()).sum();
        assert!(time > 50_000_000, "{case}: {waits:#}");
        assert!(waits["caused_ns"][0].as_u64().unwrap() > 50_000_000, "{case}: {waits:#}");
        if ["test", "iprobe"].contains(&case) {
            let (until_sent, _) = polling(job);
            assert!((until_sent * 9 / 10..=until_sent).contains(&time), "{case}: {time} of {until_sent}");
        }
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
fn sleep_between_polls_is_waiting_and_work_is_not() {
    on_each_mpi(|job| {
        for between in ["sleep", "work"] {
            job.run(POLLS, 2, &[between]);
            let (waits, (until_sent, in_polls)) = (job.ask("waits", &[]), polling(job));
            let row = list(&waits["patterns"]).iter().find(|row| row["line"] == line_of(POLLS, "poll"));
            let time = number(&row.expect("a wait in the loop")["time_ns"]);
            match between {
                "sleep" => assert_eq!(time, until_sent, "{waits:#}"),
                _ => assert!(time <= in_polls, "{in_polls} in polls: {waits:#}"),
            }
        }
    });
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
            let sent: u64 = list(&cells["cells"]).iter().map(|cell| cell["messages"].as_u64().unwrap()).sum();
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
        // A rank that yields in each poll makes too few of them on a crowded machine.
        job.env("OMPI_MCA_mpi_yield_when_idle", "0");
        for kind in ["tiny_messages", "busy_polling", "small_io"] {
            job.run(HABITS, 1, &[kind]);
            // The quickest round is the one that other processes disturbed least.
            let marks = events(job, "MPI_Scan");
            let rounds =
                marks.chunks(2).map(|pair| (number(&pair[0]["end_ns"]), number(&pair[1]["start_ns"])));
            let (since, until) = rounds.min_by_key(|(since, until)| until - since).unwrap();
            let (since, until) = (format!("{since}ns"), format!("{until}ns"));
            let advice = job.ask("advise", &["--since", &since, "--until", &until]);
            let is_it = |item: &Value| item["kind"] == kind && item["line"] == line_of(HABITS, kind);
            assert!(list(&advice["advice"]).iter().any(is_it), "{kind}: {advice:#}");
        }
    });
}

#[test]
fn the_patch_takes_out_the_needless_barrier_and_no_other() {
    on_open_mpi(|job| {
        std::fs::copy(c_tests::source("waits/lock_step.c"), job.path("lock_step.c")).unwrap();
        let barriers = |job: &c_tests::Job| {
            job.mpi.compile(&job.path("lock_step.c"), &job.path("app"), &[]).unwrap();
            job.launch(&job.mpirun("./app", 2, &[])).succeeded();
            job.calls()["MPI_Barrier"]
        };
        assert_eq!(barriers(job), 2 * (6 + 4));
        std::fs::write(job.path("diff"), job.tool(&["advise", "--patch"]).succeeded().stdout).unwrap();
        job.launch(&["patch", "-p1", "-i", "diff"]).succeeded();
        assert_eq!(barriers(job), 2 * 4);
    });
}

#[test]
fn lines_that_meet_in_one_barrier_all_go_or_all_stay() {
    on_open_mpi(|job| {
        std::fs::copy(c_tests::source("waits/two_lines.c"), job.path("two_lines.c")).unwrap();
        job.mpi.compile(&job.path("two_lines.c"), &job.path("app"), &["-O0"]).unwrap();
        job.launch(&job.mpirun("./app", 2, &[])).succeeded();
        let outcome = job.tool(&["advise", "--patch"]).succeeded();
        let changed =
            Vec::from_iter(outcome.stdout.lines().filter(|line| line.starts_with("+ ")).map(str::trim));
        assert_eq!(changed, ["+        if (rank == 0) (void)0;", "+        if (rank == 1) (void)0;"]);
        assert!(
            outcome.stderr.contains("two_lines.c:16 is left: other ranks enter it"),
            "{}",
            outcome.stderr
        );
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
        assert!(list(&advice["advice"]).iter().any(|item| item["kind"] == "shared_cores"), "{advice:#}");
    });
}

#[test]
fn lammps_with_all_atoms_on_one_rank_is_blamed_on_that_rank() {
    on_open_mpi(|job| {
        let input = source("../docs/examples/half-empty.lammps");
        job.launch(&job.mpirun("lmp", 2, &["-in", input.to_str().unwrap(), "-var", "steps", "100"]))
            .succeeded();
        let waits = job.ask("waits", &[]);
        let is_computation = |row: &&Value| !row["from"].is_null();
        let cause = list(&waits["causes"]).iter().find(is_computation).unwrap();
        assert_eq!(cause["rank"], 0, "{waits:#}");
        assert!(cause["to"]["caller"].as_str().unwrap().ends_with("reverse_comm"), "{waits:#}");
    });
}
