//! `explore`, and the schedules that it writes.

use std::fs;

use c_tests::{Job, Value, line_of, on_each_mpi, on_open_mpi, seeds};

use crate::{list, model, text};

const SCRIPT: &str = "check/script.c";

fn explore(job: &Job, options: &[&str], script: &[&str]) -> Value {
    let command = job.mpirun(job.mpi.build(SCRIPT, &[]), script.len(), script);
    let command: Vec<_> = command.iter().map(String::as_str).collect();
    job.ask("explore", &[options, &["--"], &command].concat())
}

fn failures(answer: &Value) -> Vec<&str> {
    crate::kinds(list(&answer["failures"]))
}

#[track_caller]
fn assert_orders(job: &Job, script: &[&str], orders: usize, expected: &[&str]) -> Value {
    let answer = explore(job, &[], script);
    assert!(answer["interleavings"] == orders && answer["exhaustive"] == true, "{script:?}: {answer:#}");
    assert_eq!(failures(&answer), expected, "{script:?}");
    answer
}

#[test]
fn a_failure_comes_with_its_differences_and_a_schedule_that_replays_it() {
    let script = ["r*0 =1 r*0", "s00", "s00"];
    on_each_mpi(|job| {
        let failure = &assert_orders(job, &script, 2, &["exit"])["failures"][0];
        let difference = &failure["differences"][0];
        assert!(difference["from"] == 2 && difference["good_from"] == 1, "{failure}");
        assert_eq!(difference["call"]["line"], line_of(SCRIPT, "receive"));
        let replay = job.env("MPITRACE_SCHEDULE", text(failure, "schedule")).try_run(SCRIPT, 3, &script);
        assert!(replay.failed().stderr.contains("expected status.MPI_SOURCE"));
    });
}

#[test]
fn a_posted_wildcard_can_take_the_message_that_a_later_receive_needs() {
    on_open_mpi(|job| {
        let answer = assert_orders(job, &["i*0 b r20 w", "s00 b", "b s00"], 2, &["deadlock"]);
        assert_eq!(answer["failures"][0]["findings"][0]["kind"], "deadlock");
    });
}

#[test]
fn a_posted_wildcard_can_take_the_message_that_a_later_wildcard_needs() {
    on_open_mpi(|job| {
        assert_orders(job, &["i** r*1 w", "s00", "s01"], 2, &["deadlock"]);
        assert_orders(job, &["i** r*1 w", "s01", "s01"], 2, &[]);
    });
}

#[test]
fn a_probe_may_see_one_message_and_the_receive_take_another() {
    on_open_mpi(|job| _ = assert_orders(job, &["p*0 r*0 r*0", "s00", "s00"], 4, &[]));
}

#[test]
fn polls_and_matched_probes_are_steered_and_a_cancelled_wildcard_is_counted() {
    on_open_mpi(|job| {
        assert_orders(job, &["q*0 r10 r20", "s00", "s00"], 2, &[]);
        assert_orders(job, &["i*0 c w b m*0 r*0", "b s00", "b s00"], 2, &[]);
    });
}

#[test]
fn random_scripts_get_exactly_the_matchings_of_a_model_of_mpi() {
    for seed in seeds(1) {
        let (script, endings) = model::random_script(seed);
        let deadlocks = vec!["deadlock"; endings.values().filter(|&&finished| !finished).count()];
        let script: Vec<_> = script.iter().map(String::as_str).collect();
        on_open_mpi(|job| _ = assert_orders(job, &script, endings.len(), &deadlocks));
    }
}

#[test]
fn synchronous_sends_turn_a_hidden_deadlock_into_a_real_one() {
    on_each_mpi(|job| {
        assert!(failures(&explore(job, &["--synchronous"], &["s10 r10", "r00 s00"])).is_empty());
        assert!(!job.path("explored").exists(), "a search without failures leaves nothing");
        assert_eq!(failures(&explore(job, &["--synchronous"], &["s10 r10", "s00 r00"])), ["deadlock"]);
    });
}

#[test]
fn a_search_that_meets_a_limit_is_not_exhaustive() {
    on_open_mpi(|job| {
        let answer = explore(job, &["--max-runs", "1"], &["r*0 r*0", "s00", "s00"]);
        assert!(answer["interleavings"] == 1 && answer["exhaustive"] == false, "{answer}");
        let outcome = job.tool(&["explore", "--", "true"]);
        assert!(outcome.status == 2 && outcome.stderr.contains("nothing was traced"), "{outcome:?}");
    });
}

#[test]
fn a_schedule_that_does_not_fit_gets_a_message_and_no_hang() {
    let cases = [
        ("ranks 7", "it is for 7 ranks", true),
        ("nonsense", "line 2 is not like", true),
        ("rank 0 receive 1 comm 1 tag 0 from 9", "its communicator does not have", true),
        ("rank 0 receive 5 comm 1 tag 0 from 1", "ended without", true),
        ("patience 1\nrank 0 receive 1 comm 1 tag 0 from 0", "does not fit the program", false),
    ];
    on_open_mpi(|job| {
        for (lines, message, succeeds) in cases {
            fs::write(job.path("schedule"), format!("mpitrace schedule 1\n{lines}")).unwrap();
            let outcome = job.env("MPITRACE_SCHEDULE", "schedule").try_run(SCRIPT, 2, &["r*0", "s00"]);
            assert!(outcome.stderr.contains(message) && (outcome.status == 0) == succeeds, "{outcome:?}");
        }
    });
}
