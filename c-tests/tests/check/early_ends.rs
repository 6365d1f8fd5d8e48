//! A job that has not finished gets a cause, and one that was ended while it made progress gets none.

use c_tests::{Job, Value, line_of, list, on_each_mpi, on_open_mpi};

use crate::{assert_findings, findings, kinds, text, watch_until};

const CRASHES: &str = "check/crashes.c";
const ENDS: &str = "check/early_ends.c";

fn names(list_of_names: &Value) -> Vec<&str> {
    list(list_of_names).iter().map(|name| name.as_str().expect("a name")).collect()
}

/// The functions on each way through a tree of stacks, in its order.
fn stacks(branches: &Value) -> Vec<Vec<&str>> {
    let mut all = Vec::new();
    for branch in list(branches) {
        let own: Vec<_> = list(&branch["frames"]).iter().map(|frame| text(frame, "caller")).collect();
        let further = stacks(&branch["branches"]);
        all.extend(further.is_empty().then(|| own.clone()));
        all.extend(further.into_iter().map(|rest| [&own[..], &rest].concat()));
    }
    all
}

#[track_caller]
fn only_error(job: &Job, kind: &str) -> Value {
    let found = findings(job);
    assert_eq!(kinds(&found), [kind], "{found:#?}");
    assert_eq!(job.tool(&["check"]).status, 1);
    found[0].clone()
}

#[test]
fn a_crash_has_its_signal_line_and_stack() {
    let cases: [(_, _, _, &[_]); 11] = [
        ("store", "SIGSEGV in store", "store", &["main", "store"]),
        ("past_a_file", "SIGBUS", "past_a_file", &["main", "past_a_file"]),
        ("divide", "SIGFPE", "divide", &["main", "divide"]),
        ("trap", "SIGILL", "trap", &["main", "trap"]),
        ("assertion", "SIGABRT in assert_fail", "assertion", &["main", "assertion"]),
        ("recursion", "stack overflow", "recursion", &["descend", "descend"]),
        ("wild_call", "address 0x0", "wild_call", &["main", "wild_call"]),
        ("inside_mpi", "SIGSEGV in MPI_Sendrecv", "inside_mpi", &["main", "inside_mpi", "MPI_Sendrecv"]),
        ("in_a_callback", "SIGSEGV", "store", &["main", "in_a_callback", "forget", "store"]),
        ("in_a_thread", "SIGSEGV", "store", &["work", "store"]),
        ("passed_on", "SIGSEGV", "store", &["main", "passed_on", "store"]),
    ];
    on_each_mpi(|job| {
        job.run(CRASHES, 2, &["right"]);
        assert_findings(&findings(job), CRASHES, &[]);
        for (case, words, mark, path) in cases {
            job.try_run(CRASHES, 2, &[case]).failed();
            let crash = only_error(job, "crash");
            let [place] = list(&crash["calls"]) else { panic!("{crash:#}") };
            assert!(text(&crash, "message").contains(words), "{crash:#}");
            assert!(place["rank"] == 1 && place["line"] == line_of(CRASHES, mark), "{crash:#}");
            assert!(names(&place["path"]).ends_with(path), "{crash:#}");
        }
    });
}

#[test]
fn a_crash_ends_the_process_as_it_would_have() {
    on_each_mpi(|job| {
        let program = job.mpi.build(CRASHES, &[]);
        for case in ["store", "assertion", "recursion"] {
            let [plain, traced] = [false, true].map(|traced| {
                let outcome = job.traced(traced).launch(&[program.to_str().unwrap(), case]);
                let words = outcome.stderr.split(|it: char| !it.is_alphanumeric());
                let without_numbers = words.filter(|word| word.chars().all(char::is_alphabetic));
                (outcome.status, without_numbers.collect::<String>())
            });
            assert_eq!(traced, plain, "{case}");
        }
    });
}

#[test]
fn a_rank_that_stays_outside_mpi_has_its_stack_while_it_does_and_afterwards() {
    let waiting = ["main", "solve", "sum", "MPI_Allreduce"];
    for (how, odd) in
        [("iterate", &["main", "solve", "iterate"][..]), ("doze", &["main", "solve", "doze", "sleep"])]
    {
        on_each_mpi(|job| {
            let running = job.start(ENDS, 2, &[how]);
            let answer = watch_until(job, "the job has stood still", |answer| {
                stacks(&answer["stacks"]) == [odd, &waiting]
                    && answer["wall_ns"].as_u64() > Some(2_500_000_000)
            });
            assert_eq!(list(&answer["findings"]).len(), 0);
            assert_eq!(answer["stacks"][0]["branches"][0]["ranks"], answer["states"][0]["ranks"]);
            assert_eq!(names(&answer["states"][0]["path"]), odd[..3]);
            watch_until(job, "both have said so", |_| {
                list(&job.ask("info", &[])["progress"])
                    .iter()
                    .all(|it| it["run_ns"].as_u64() > Some(2_500_000_000))
            });
            running.kill();
            assert_eq!(only_error(job, "unexplained_end")["calls"][0]["line"], line_of(ENDS, how));
            assert_eq!(stacks(&job.ask("check", &[])["stacks"]), [odd, &waiting]);
        });
    }
}

#[test]
fn a_python_rank_has_its_own_lines_on_its_stack() {
    on_open_mpi(|job| {
        let _running = job.start_python("check/stuck.py", 2);
        let expected = [["<module>", "solve", "iterate"], ["<module>", "solve", "MPI_Barrier"]];
        let answer = watch_until(job, "both have a stack", |answer| stacks(&answer["stacks"]) == expected);
        let innermost = list(&answer["stacks"][0]["branches"][0]["frames"]).last().unwrap();
        assert_eq!(innermost["line"], line_of("check/stuck.py", "iterate"));
    });
}

#[test]
fn a_rank_that_ends_by_itself_is_an_error_and_a_job_that_is_ended_at_work_is_none() {
    on_each_mpi(|job| {
        job.try_run(ENDS, 2, &["_exit"]).failed();
        let end = only_error(job, "unexplained_end");
        assert!(text(&end, "message").starts_with("Rank 1 called _exit(7)"), "{end:#}");
        assert_eq!(end["calls"][0]["line"], line_of(ENDS, "exit"));

        job.try_run(ENDS, 2, &["killed"]).failed();
        only_error(job, "unexplained_end");

        for is_asked in [true, false] {
            let mut running = job.start(ENDS, 2, &["steady"]);
            watch_until(job, "it has run for a while", |answer| {
                answer["running"] == true && answer["wall_ns"].as_u64() > Some(1_100_000_000)
            });
            if is_asked {
                running.signal(libc::SIGTERM);
                running.wait();
            } else {
                running.kill();
            }
            let answer = watch_until(job, "it has ended", |answer| answer["running"] == false);
            assert!(text(&answer, "verdict").contains("from outside"), "{answer:#}");
            assert_findings(&findings(job), ENDS, &[]);
        }
    });
}

#[test]
fn a_kill_is_put_down_to_memory_only_where_that_is_short() {
    on_each_mpi(|job| {
        for (available, expected) in [(50_000, &["out_of_memory"][..]), (500_000, &[])] {
            let table = format!("MemTotal: 1000000 kB\nMemAvailable: {available} kB\n");
            std::fs::write(job.path("meminfo"), table).unwrap();
            let running = job.start(ENDS, 2, &["steady"]);
            watch_until(job, "it has run for a while", |answer| {
                answer["running"] == true && answer["wall_ns"].as_u64() > Some(1_100_000_000)
            });
            running.kill();
            assert_eq!(kinds(&findings(job)), expected);
        }
    });
}

#[test]
fn a_hang_in_mpi_init_shows_and_a_slow_start_leaves_no_mark() {
    on_each_mpi(|job| {
        let in_init =
            |answer: &Value| answer["running"] == true && stacks(&answer["stacks"]) == [["main", "MPI_Init"]];
        let running = job.start(ENDS, 2, &["late"]);
        let answer = watch_until(job, "rank 0 waits", in_init);
        assert!(text(&answer, "verdict").contains("no sign yet of rank 1"), "{answer:#}");
        running.kill();
        assert_eq!(only_error(job, "unexplained_end")["calls"][0]["line"], line_of(ENDS, "start"));

        std::fs::remove_dir_all(job.path("traces")).unwrap();
        let running = job.start(ENDS, 2, &["late"]);
        watch_until(job, "rank 0 waits", in_init);
        job.go();
        running.wait().succeeded();
        assert_findings(&findings(job), ENDS, &[]);
        assert_eq!(job.files_in("traces").len(), 2);
    });
}

#[test]
fn ranks_that_only_poll_are_a_warning_and_are_left_to_give_up() {
    on_each_mpi(|job| {
        let options = ["run", "--hang-timeout", "1s", "--end-on-hang", "--"].map(String::from);
        let running =
            job.spawn_tool(&[&options[..], &job.mpirun(job.mpi.build(ENDS, &[]), 2, &["polls"])].concat());
        watch_until(job, "`run` has had time to end it", |answer| {
            answer["states"][0]["quiet_ns"].as_u64() > Some(3_000_000_000)
                && !list(&answer["findings"]).is_empty()
        });
        assert_findings(&findings(job), ENDS, &[("polling_standstill", "polls")]);
        assert_eq!(job.tool(&["check"]).status, 0);
        job.go();
        running.wait().succeeded();
        assert_findings(&findings(job), ENDS, &[]);
    });
}
