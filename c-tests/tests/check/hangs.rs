//! What `check`, `watch` and the hang timeout say of jobs that stand still.

use c_tests::{Value, line_of, on_each_mpi, on_open_mpi, wait_until};

use crate::{assert_findings, finding_at, findings, kinds, list, text, watch_until};

const HANGS: &str = "check/hangs.c";
const LONG: &str = "check/long_then_stuck.c";
const PAIRS: [(&str, &str); 9] = [
    ("deadlock", "both_receive"),
    ("deadlock", "another_tag"),
    ("deadlock", "another_communicator"),
    ("deadlock", "large_sends"),
    ("deadlock", "skipped_barrier"),
    ("deadlock", "wildcard"),
    ("deadlock", "all_or_any"),
    ("deadlock", "polls"),
    ("collective_mismatch", "another_collective"),
];

const HELD_UP: &str = "check/held_up.c";
const HELD_UP_PAIRS: [(&str, &str); 6] = [
    ("deadlock", "many_requests"),
    ("deadlock", "lock_across_barrier"),
    ("deadlock", "start_before_post"),
    ("deadlock", "leaders_tags"),
    ("deadlock", "members_tags"),
    ("collective_mismatch", "drift"),
];

/// How many groups of ranks have waited in MPI for longer than it takes to be sure of a deadlock.
fn long_waits(answer: &Value) -> usize {
    let waits = |group: &&Value| group["inside"] == true && group["quiet_ns"].as_u64() > Some(2_500_000_000);
    list(&answer["states"]).iter().filter(waits).count()
}

#[test]
fn each_way_to_hang_gives_one_finding_while_it_hangs_and_afterwards() {
    on_open_mpi(|job| {
        let running = job.start(HANGS, 2 * PAIRS.len(), &["wrong"]);
        let answer =
            watch_until(job, "all pairs hang", |answer| list(&answer["findings"]).len() >= PAIRS.len());
        assert_eq!(answer["hangs"], true);
        let found = findings(job);
        let while_running = |(kind, mark)| (if mark == "polls" { "polling_standstill" } else { kind }, mark);
        assert_findings(&found, HANGS, &PAIRS.map(while_running));
        for (mark, words) in
            [("another_tag", "another tag"), ("another_communicator", "another communicator")]
        {
            let finding = finding_at(&found, HANGS, mark);
            assert!(
                text(finding, "message").contains(words) && list(&finding["near_misses"]).len() == 1,
                "{finding}"
            );
        }
        watch_until(job, "all have waited long", |answer| {
            long_waits(answer) == list(&answer["states"]).len()
        });
        running.kill();
        assert_findings(&findings(job), HANGS, &PAIRS);
    });
}

#[test]
fn waiting_for_a_slow_rank_is_no_deadlock() {
    on_open_mpi(|job| {
        let running = job.start(HANGS, 2 * PAIRS.len(), &["right"]);
        let answer = watch_until(job, "all pairs wait", |answer| long_waits(answer) == PAIRS.len());
        assert!(text(&answer, "verdict").starts_with("No deadlock"), "{answer}");
        let away =
            list(&answer["states"]).iter().find(|group| group["inside"] == false).expect("the slow ranks");
        assert_eq!(away["call"]["function"], "MPI_Comm_dup");
        assert_findings(&findings(job), HANGS, &[]);
        job.go();
        running.wait().succeeded();
        assert_findings(&findings(job), HANGS, &[]);
    });
}

#[test]
fn hangs_on_many_requests_windows_new_communicators_and_drifted_collectives_are_found() {
    on_each_mpi(|job| {
        job.go();
        for (number, (kind, mark)) in HELD_UP_PAIRS.into_iter().enumerate() {
            job.run(HELD_UP, 2, &["right", &number.to_string()]);
            assert_findings(&findings(job), HELD_UP, &[]);
            let running = job.start(HELD_UP, 2, &["wrong", &number.to_string()]);
            // MPI may notice the mismatch, and end the job.
            watch_until(job, mark, |answer| !list(&answer["findings"]).is_empty());
            running.kill();
            let found = findings(job);
            assert_findings(&found, HELD_UP, &[(kind, mark)]);
            assert_eq!(
                text(&found[0], "message").contains("another tag"),
                mark.ends_with("_tags"),
                "{found:#?}"
            );
            if mark == "drift" {
                let mut first = [0, 1].map(|at| found[0]["calls"][at]["line"].as_u64().unwrap());
                first.sort_unstable();
                assert_eq!(first, ["drift", "in_its_place"].map(|mark| line_of(HELD_UP, mark)));
            }
        }
    });
}

#[test]
fn waiting_in_those_calls_for_a_slow_rank_is_no_deadlock() {
    on_open_mpi(|job| {
        let running = job.start(HELD_UP, 2 * HELD_UP_PAIRS.len(), &["right"]);
        watch_until(job, "all pairs wait", |answer| long_waits(answer) == HELD_UP_PAIRS.len());
        assert_findings(&findings(job), HELD_UP, &[]);
        job.go();
        running.wait().succeeded();
    });
}

#[test]
fn a_thread_that_could_still_send_is_no_deadlock() {
    on_open_mpi(|job| {
        let running = job.start("check/other_thread.c", 2, &[]);
        let answer = watch_until(job, "both wait", |answer| long_waits(answer) == 1);
        assert!(answer["hangs"] == false && text(&answer, "verdict").contains("another thread"), "{answer}");
        job.go();
        running.wait().succeeded();
        assert!(findings(job).is_empty());
    });
}

#[test]
fn a_pool_of_sleeping_threads_hides_no_deadlock() {
    const POOL: &str = "check/pool.c";
    on_open_mpi(|job| {
        let running = job.start(POOL, 2, &["wrong"]);
        watch_until(job, "it hangs", |answer| answer["hangs"] == true);
        running.kill();
        assert_findings(&findings(job), POOL, &[("deadlock", "stuck")]);
    });
    on_open_mpi(|job| {
        let running = job.start(POOL, 2, &["right"]);
        let answer = watch_until(job, "both wait", |answer| long_waits(answer) == 1);
        assert_eq!(answer["hangs"], false, "{answer}");
        job.go();
        running.wait().succeeded();
    });
}

#[test]
fn an_open_wildcard_has_not_taken_the_message_of_a_rank_that_is_stuck_sending() {
    on_open_mpi(|job| {
        std::fs::write(job.path("schedule"), "mpitrace schedule 1\nsynchronous").unwrap();
        let script = ["i*0 r15 r16", "r20 s05 s00", "s00 s10"];
        let _running = job.env("MPITRACE_SCHEDULE", "schedule").start("check/script.c", 3, &script);
        let answer = watch_until(job, "it hangs", |answer| answer["hangs"] == true);
        assert_eq!(kinds(list(&answer["findings"])), ["deadlock"]);
    });
}

#[test]
fn a_rank_that_computes_is_shown_with_its_process_last_call_and_stack() {
    on_open_mpi(|job| {
        let _running = job.env("MPITRACE_SAMPLE", "100").start(LONG, 2, &["0", "compute"]);
        let has_stack = |group: &Value| group["stack"].to_string().contains("crunch");
        let is_seen = |group: &&Value| group["state"] == "computing" && has_stack(group);
        let answer = watch_until(job, "rank 1 computes", |answer| {
            list(&answer["states"]).iter().any(|group| is_seen(&group))
        });
        let group = list(&answer["states"]).iter().find(is_seen).unwrap();
        assert_eq!(group["call"]["line"], line_of(LONG, "last"));
        let command = std::fs::read_to_string(format!("/proc/{}/cmdline", group["pid"])).unwrap();
        assert!(command.contains("long_then_stuck") && answer["hangs"] == false, "{answer}");
    });
}

#[test]
fn a_hang_is_diagnosed_however_little_of_the_past_is_kept() {
    let settings = [("MPITRACE_KEEP", "1s"), ("MPITRACE_MODE", "summary"), ("MPITRACE_START", "off")];
    for (name, value) in settings {
        on_open_mpi(|job| {
            let _running = job.env(name, value).start(LONG, 2, &["3000"]);
            watch_until(job, "it hangs", |answer| answer["hangs"] == true);
            let found = findings(job);
            assert_eq!(kinds(&found), ["deadlock"], "with {name}");
            assert_eq!(list(&found[0]["calls"]).len(), 2, "with {name}");
        });
    }
}

#[test]
fn a_hang_is_seen_from_a_node_that_has_the_files_and_not_the_rings() {
    on_open_mpi(|job| {
        let _running = job.env("MPITRACE_DIR", "node").start(LONG, 2, &["0"]);
        std::fs::create_dir(job.unset("MPITRACE_DIR").path("traces")).unwrap();
        let mut seen = Value::Null;
        wait_until("the copies show the hang", || {
            for file in job.files_in("node").iter().filter(|file| file.extension() == Some("mpit".as_ref())) {
                std::fs::copy(file, job.path("traces").join(file.file_name().unwrap())).unwrap();
            }
            seen = serde_json::from_str(&job.tool(&["watch", "--format", "json"]).stdout).unwrap_or_default();
            seen["hangs"] == true
        });
        assert_findings(list(&seen["findings"]), LONG, &[("deadlock", "stuck")]);
        assert_eq!(seen["findings"][0]["near_misses"][0]["line"], line_of(LONG, "last"));
    });
}

#[test]
fn the_hang_timeout_speaks_once_and_ends_nothing() {
    on_each_mpi(|job| {
        let mut running = job.env("MPITRACE_HANG_TIMEOUT", "1s").start(HANGS, 2, &["right"]);
        running.wait_for_output(
            "mpitrace: rank 0 has been in MPI_Recv (from rank 1 of its communicator, tag 0)",
            1,
        );
        job.go();
        let stderr = running.wait().succeeded().stderr;
        assert_eq!(stderr.matches("rank 0 has been").count(), 1, "{stderr}");
        assert!(stderr.contains("trace-tools check traces"), "{stderr}");
    });
}

#[test]
fn run_prints_the_diagnosis_and_ends_only_a_job_that_hangs() {
    on_each_mpi(|job| {
        let start = |how| {
            let options = ["run", "--hang-timeout", "1s", "--end-on-hang", "--"].map(String::from);
            job.spawn_tool(&[&options[..], &job.mpirun(job.mpi.build(HANGS, &[]), 2, &[how])].concat())
        };
        let mut slow = start("right");
        slow.wait_for_output("No deadlock", 1);
        slow.wait_for_output("await_go", 1);
        job.go();
        slow.wait().succeeded();
        let outcome = start("wrong").wait();
        assert!(
            outcome.status == 124 && outcome.stderr.contains("error: deadlock on ranks 0-1"),
            "{outcome:?}"
        );
    });
}

#[test]
fn watch_on_a_terminal_follows_the_job_to_its_end() {
    on_open_mpi(|job| {
        let running = job.start(HANGS, 2, &["right"]);
        let watch = format!("{} watch --interval 200ms", c_tests::tool().display());
        let mut terminal = job.traced(false).spawn(&[
            "sh",
            "-c",
            "sleep 600 | (script -qec \"$0\" /dev/null; echo left $?)",
            &watch,
        ]);
        terminal.wait_for_output("in MPI_Recv", 2);
        job.go();
        running.wait().succeeded();
        terminal.wait_for_output("left 0", 1);
    });
}
