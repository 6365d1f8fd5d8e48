//! What `check` finds in runs that have ended.

use c_tests::{RandomProgram, on_each_mpi, on_open_mpi, seeds};

use crate::{assert_findings, finding_at, findings, kinds, text};

#[test]
fn each_mistake_gives_one_finding_and_its_legal_twin_none() {
    let source = "check/mistakes.c";
    on_each_mpi(|job| {
        job.run(source, 2, &["right"]);
        assert_findings(&findings(job), source, &[]);
        assert_eq!(job.tool(&["check"]).status, 0);

        job.try_run(source, 2, &["wrong"]);
        let found = findings(job);
        let expected = [
            ("buffering_deadlock", "head_to_head"),
            ("buffering_deadlock", "overtaken"),
            ("buffering_deadlock", "before_barrier"),
            ("synchronisation_deadlock", "early_broadcast"),
            ("collective_mismatch", "roots"),
            ("collective_mismatch", "operations"),
            ("type_mismatch", "collective_types"),
            ("type_mismatch", "basic_types"),
            ("type_mismatch", "derived_types"),
            ("type_mismatch", "packed"),
            ("truncation", "truncation"),
            ("failed_call", "refused"),
            ("unmatched_send", "never_received"),
            ("unmatched_receive", "never_sent"),
            ("request_leak", "never_completed"),
        ];
        assert_findings(&found, source, &expected);
        let message = text(finding_at(&found, source, "basic_types"), "message");
        assert!(message.contains("4 x MPI_INT") && message.contains("32 x MPI_FLOAT"), "{message}");
        assert_eq!(job.tool(&["check"]).status, 1);
    });
}

#[test]
fn each_kind_of_handle_can_leak_and_leaks_are_no_errors() {
    let source = "check/leaks.c";
    let handles = [
        "communicator",
        "window",
        "file",
        "datatype",
        "persistent_request",
        "group",
        "op",
        "info",
        "errhandler",
        "keyval",
    ];
    let leaks = handles.map(|handle| format!("{handle}_leak"));
    on_each_mpi(|job| {
        job.run(source, 2, &["right"]);
        assert_findings(&findings(job), source, &[]);
        // MPICH fails in MPI_Finalize, after which no leak is certain, if a window is left.
        if job.try_run(source, 2, &["wrong"]).status == 0 || job.mpi.name() == "openmpi" {
            assert_findings(&findings(job), source, &leaks.each_ref().map(|kind| (&**kind, &**kind)));
            assert_eq!(job.tool(&["check"]).status, 0);
        }
    });
}

#[test]
fn a_mistake_that_ends_the_job_is_found_and_an_abort_is_a_failure_unless_its_code_is_0() {
    let cases: [(_, &[_]); 7] = [
        ("truncation", &[("truncation", "short")]),
        ("amounts", &[("collective_mismatch", "amounts")]),
        ("no_such_rank", &[("failed_call", "refused")]),
        ("return", &[("missing_finalize", "last")]),
        ("smashed", &[("invalid_argument", "smashed")]),
        ("abort", &[("aborted", "abort")]),
        ("quit", &[]),
    ];
    on_each_mpi(|job| {
        for (case, expected) in cases {
            job.try_run("check/fatal.c", 2, &[case]);
            assert_findings(&findings(job), "check/fatal.c", expected);
            assert_eq!(job.tool(&["check"]).status, i32::from(!expected.is_empty()), "{case}");
        }
    });
}

#[test]
fn a_session_that_outlives_the_world_has_leaked() {
    let source = "check/session.c";
    on_each_mpi(|job| {
        if job.run_if_supported(source, 1, &["right"]).is_some() {
            assert_findings(&findings(job), source, &[]);
            job.try_run(source, 1, &["wrong"]);
            assert_findings(&findings(job), source, &[("session_leak", "finalize")]);
        }
    });
}

#[test]
fn a_race_follows_from_the_order_of_matching_and_not_from_the_clock() {
    let cases = [
        (["r*0 r*0", "s00", "s00"], true),
        (["r*0 b r*0", "s00 b", "b s00"], false),
        (["i*0 b r*0 w", "s00 b", "b s00"], true),
        (["i*0 b r*0 w", "y00 b", "b s00"], false),
        (["r*1 r*2", "s01", "s02"], false),
        (["r*0 s20 r*0", "s00", "r00 s00"], false),
    ];
    on_open_mpi(|job| {
        for (script, races) in cases {
            job.run("check/script.c", 3, &script);
            assert_eq!(kinds(&findings(job)).contains(&"wildcard_race"), races, "{script:?}");
        }
    });
}

#[test]
fn random_legal_programs_get_no_error() {
    for seed in seeds(2) {
        on_open_mpi(|job| {
            RandomProgram::new(seed, 2 + seed as usize % 4, 200).run(job);
            let outcome = job.tool(&["check"]);
            assert_eq!(outcome.status, 0, "seed {seed}: {}", outcome.stdout);
        });
    }
}

#[test]
fn forgotten_sends_are_counted_with_and_without_their_events() {
    const SOURCE: &str = "check/forgotten_sends.c";
    for keep in ["1h", "1ms"] {
        on_open_mpi(|job| {
            job.env("MPITRACE_BUFFER", "16K").env("MPITRACE_KEEP", keep).run(SOURCE, 2, &[]);
            assert_eq!(job.ask("info", &[])["events_since_ns"].is_null(), keep == "1h");
            let found = findings(job);
            assert_findings(&found, SOURCE, &[("request_leak", "forgotten")]);
            assert_eq!(found[0]["count"], 20_000, "{keep}");
            job.run(SOURCE, 2, &["wait"]);
            assert_findings(&findings(job), SOURCE, &[]);
        });
    }
}

#[test]
fn what_a_runtime_leaves_as_it_shuts_down_is_a_note_and_the_programs_own_an_error() {
    let source = "check/runtime.c";
    on_each_mpi(|job| {
        let library = job.path("libruntime.so");
        std::fs::copy(job.mpi.build_library(source, &["-g0", "-DLIBRARY"]), &library).unwrap();
        job.mpi.compile(&c_tests::source(source), &job.path("app"), &[library.to_str().unwrap()]).unwrap();
        job.launch(&job.mpirun("./app", 2, &[])).succeeded();
        assert_eq!(kinds(&findings(job)), ["runtime_leftover"]);
        job.launch(&job.mpirun("./app", 2, &["wrong"])).succeeded();
        let found = findings(job);
        assert_eq!(kinds(&found), ["unmatched_send", "runtime_leftover"]);
        assert_eq!(finding_at(&found, source, "lost")["kind"], "unmatched_send");

        // The runtime is linked statically, and the program stripped.
        let object = job.path("runtime.o");
        job.mpi.compile(&c_tests::source(source), &object, &["-c", "-DLIBRARY"]).unwrap();
        job.mpi
            .compile(&c_tests::source(source), &job.path("bare"), &["-s", object.to_str().unwrap()])
            .unwrap();
        job.launch(&job.mpirun("./bare", 2, &["wrong"])).succeeded();
        assert_eq!(kinds(&findings(job)), ["unmatched_send", "runtime_leftover"]);
    });
}
