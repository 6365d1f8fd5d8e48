//! `trace-tools-mpi` gives exactly the answer, the warnings and the status of `trace-tools`.

use std::fs;

use c_tests::{Job, Outcome, on_open_mpi};
use trace_format::CommId;
use trace_format::builder::TraceBuilder;

/// A ring with halves of its own, on three hosts. It has several blocks a rank, and uneven work.
fn write_trace(job: &Job, ranks: u32) {
    let trace = TraceBuilder::ranks(ranks).each(|rank, r| {
        let (next, previous, half) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks, CommId(3));
        let mut noise = fastrand::Rng::with_seed(rank.into());
        r.host(&format!("node{}", rank % 3)).at(0..100).init();
        r.at(200..300).split(half, (rank % 2..ranks).step_by(2));
        for start in (1..=30).map(|step| step * 10_000) {
            let (sent, request) = (start + noise.u64(..3000), r.requests());
            r.on(CommId::WORLD).line(1).at(sent..sent + 10).isend(next, start);
            r.line(2)
                .at(sent + 20..start + 4000)
                .recv(previous, start)
                .at(start + 4010..start + 4020)
                .wait(request);
            r.on(half).line(3).at(start + noise.u64(4100..8000)..start + 9000).allreduce(8).flush();
        }
        r.at(400_000..400_100).finalize()
    });
    job.write_trace(trace);
}

/// Runs a command line both ways, and gives the outcome.
#[track_caller]
fn assert_same(job: &mut Job, processes: &[usize], line: &str) -> Outcome {
    let words = Vec::from_iter(line.split(' '));
    let alone = job.traced(false).launch(&[&[env!("CARGO_BIN_EXE_trace-tools")], &words[..]].concat());
    for &count in processes {
        let spread = job.launch(&job.mpirun(env!("CARGO_BIN_EXE_trace-tools-mpi"), count, &words));
        // After a failure, mpirun adds words of its own.
        let own = spread.stderr.split("-----").next().unwrap_or_default();
        let found = (spread.status, &*spread.stdout, own);
        assert_eq!(found, (alone.status, &*alone.stdout, &*alone.stderr), "`{line}` on {count} processes");
    }
    alone
}

#[test]
fn one_two_and_five_processes_agree_with_the_tool() {
    on_open_mpi(|job| {
        write_trace(job, 7);
        for command in ["matrix --traffic all", "profile --by comm,site", "waits", "check"] {
            assert_same(job, &[1, 2, 5], &format!("{command} --format json")).succeeded();
        }
    });
}

#[test]
fn tables_and_filters_agree_too() {
    on_open_mpi(|job| {
        write_trace(job, 7);
        for line in
            ["matrix --by host --side recv", "profile --ranks 5-6 --since 50us", "waits --function recv"]
        {
            assert_same(job, &[3], line).succeeded();
        }
    });
}

#[test]
fn a_real_trace_agrees_with_more_processes_than_it_has_ranks() {
    on_open_mpi(|job| {
        job.run("patterns/communicators.c", 3, &[]);
        for command in ["matrix --traffic all", "profile --by comm,site", "waits", "check"] {
            assert_same(job, &[5], &format!("{command} --format json")).succeeded();
        }
    });
}

#[test]
fn findings_agree_in_a_run_that_finished_and_in_one_that_died() {
    on_open_mpi(|job| {
        for (source, case) in [("check/mistakes.c", "wrong"), ("check/fatal.c", "truncation")] {
            job.traced(true).try_run(source, 2, &[case]);
            assert_eq!(assert_same(job, &[2], "check --format json").status, 1);
        }
    });
}

#[test]
fn a_hang_and_the_mistakes_before_it_agree() {
    const SECOND: u64 = 1_000_000_000;
    on_open_mpi(|job| {
        job.write_trace(TraceBuilder::ranks(6).each(|rank, r| {
            let (next, previous) = ((rank + 1) % 6, (rank + 5) % 6);
            r.line(1).at(1..2).send(next, 8).line(2).at(3..4).recv(previous, 8);
            r.line(3).at(SECOND..11 * SECOND).stuck().recv(next, 8)
        }));
        let answer = assert_same(job, &[3], "check").stdout;
        assert!(answer.contains("app.c:1") && answer.contains("app.c:3"), "{answer}");
    });
}

#[test]
fn samples_of_another_process_name_the_function_behind_a_delay() {
    on_open_mpi(|job| {
        job.env("MPITRACE_SAMPLE", "1000").run("attribution/sampled.c", 2, &[]);
        let answer = assert_same(job, &[2], "waits --format json").succeeded().json();
        assert!(answer["causes"][0]["sampled_function"].is_string(), "{answer}");
    });
}

#[test]
fn damaged_files_are_named_and_hang_no_process() {
    on_open_mpi(|job| {
        write_trace(job, 7);
        let files = job.files_in("traces");
        let [mut flipped, cut] = [2, 6].map(|rank| fs::read(&files[rank]).unwrap());
        let middle = flipped.len() / 2;
        flipped[middle] ^= 1;
        // Rank 5 is all that one of five processes has.
        for (rank, bytes) in [(2, &flipped[..]), (5, &[]), (6, &cut[..middle])] {
            fs::write(&files[rank], bytes).unwrap();
        }
        for command in ["matrix", "profile", "waits", "check"] {
            let warnings = assert_same(job, &[2, 5], &format!("{command} --format json")).succeeded().stderr;
            assert!(
                ["(rank 2)", "(rank 5)", "(rank 6)"].iter().all(|rank| warnings.contains(rank)),
                "{warnings}"
            );
        }
    });
}

#[test]
fn a_refusal_is_made_once_and_ends_every_process() {
    on_open_mpi(|job| {
        write_trace(job, 7);
        for line in ["matrix nowhere", "waits --ranks 9"] {
            assert_eq!(assert_same(job, &[2], line).status, 2);
        }
    });
}
