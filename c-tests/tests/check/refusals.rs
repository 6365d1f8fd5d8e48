//! Calls that MPI refuses, or should.

use std::collections::BTreeMap;

use c_tests::{Family, Value, line_of, list, number, on_each_mpi};

use crate::{assert_findings, findings, kinds, text};

const WRONG: &str = "check/wrong_arguments.c";
const REFUSALS: &str = "check/refusals.c";

/// The argument at fault on each line of the wrong calls that begins with `marker`, and that line's call.
fn planted(marker: &str) -> BTreeMap<u64, (&'static str, &'static str)> {
    let lines = (1..).zip(include_str!("../../check/wrong_arguments.c").lines());
    let case = |line: &'static str| line.trim().strip_prefix(marker)?.strip_prefix('(')?.split_once(", ");
    lines.filter_map(|(number, line)| Some((number, case(line)?))).collect()
}

fn errors(findings: &[Value]) -> Vec<&Value> {
    findings.iter().filter(|finding| finding["severity"] == "error").collect()
}

fn line(finding: &Value) -> u64 {
    number(&list(&finding["calls"])[0]["line"])
}

#[test]
fn each_wrong_argument_that_a_run_survives_is_named() {
    let expected: Vec<_> =
        planted("SURVIVED").into_iter().map(|(line, (argument, _))| (line, argument)).collect();
    assert!(expected.len() > 60);
    on_each_mpi(|job| {
        job.try_run(WRONG, 2, &[]);
        let found = findings(job);
        let mut named: Vec<_> =
            errors(&found).iter().map(|it| (line(it), it["argument"].as_str().unwrap_or(""))).collect();
        named.sort_unstable();
        assert_eq!(named, expected, "{:#}", Value::from(found.clone()));
        assert!(
            errors(&found).iter().all(|it| it["kind"] == "failed_call" || it["kind"] == "invalid_argument")
        );
    });
}

/// MPI refuses some of these, and crashes on others.
#[test]
fn a_wrong_argument_that_ends_the_job_is_its_one_cause() {
    let some = ["MPI_Bcast(NULL", "MPI_Gatherv(", "INT_MAX / 8", "MPI_Type_commit(NULL"];
    let mut cases = planted("FATAL");
    cases.retain(|_, (_, call)| some.iter().any(|part| call.contains(part)));
    assert_eq!(cases.len(), some.len());
    on_each_mpi(|job| {
        for (&number, &(argument, call)) in &cases {
            job.try_run(WRONG, 2, &[&number.to_string()]);
            let found = findings(job);
            let named = Vec::from_iter(errors(&found).iter().map(|it| (line(it), it["argument"].as_str())));
            assert_eq!(named, [(number, Some(argument))], "{call}: {:#}", Value::from(found.clone()));
        }
    });
}

#[test]
fn arguments_that_only_look_wrong_get_no_finding() {
    on_each_mpi(|job| {
        job.run("check/odd_arguments.c", 3, &[]);
        assert_eq!(findings(job), [] as [Value; 0]);
        job.run("traps/ignored_arguments.c", 3, &[]);
        assert_eq!(findings(job), [] as [Value; 0]);
        assert!(!job.calls().contains_key("MPI_Comm_rank"));
    });
}

#[test]
fn each_refusal_has_its_kind_and_its_legal_twin_none() {
    let cases = [
        ("late_tag", "failed_call", "recvtag is -4, and must not be negative"),
        ("one_root", "failed_call", "root is 2, and the ranks are 0 to 1"),
        ("local_call", "failed_call", "Rank 1 ended in MPI_Comm_rank"),
        ("own_block", "type_mismatch", "does not match recvtype: MPI_FLOAT against MPI_INT"),
        ("waited_twice", "request_misuse", "which an earlier call has completed or freed"),
        ("started_twice", "request_misuse", "still active"),
        ("characters", "unportable_argument", "op is MPI_MAX, which is not defined for MPI_CHAR"),
        ("absent_file", "returned_error", "returned an error"),
        ("second_init", "outside_mpi", "when MPI has been started already"),
        ("before_init", "outside_mpi", "before MPI_Init"),
        ("after_finalize", "outside_mpi", "after MPI_Finalize"),
        ("many_communicators", "handles_exhausted", "communicators from MPI_Comm_dup"),
    ];
    on_each_mpi(|job| {
        job.run(REFUSALS, 2, &["all", "right"]);
        assert_eq!(findings(job), [] as [Value; 0]);
        for (case, kind, words) in cases {
            // Open MPI takes long to run out of communicators, and its version 5 has 2^31 of them.
            if case == "many_communicators" && job.mpi.family() == Family::OpenMpi {
                continue;
            }
            job.try_run(REFUSALS, 2, &[case]);
            let found = findings(job);
            assert_eq!(kinds(&found), [kind], "{case}: {:#}", Value::from(found.clone()));
            assert_eq!(line(&found[0]), line_of(REFUSALS, case), "{case}");
            assert!(text(&found[0], "message").contains(words), "{case}: {}", found[0]["message"]);
        }
    });
}

/// Open MPI ends the process already where its binding converts the handle.
#[test]
fn fortran_calls_are_judged_too() {
    const SOURCE: &str = "check/refusals.f90";
    on_each_mpi(|job| {
        job.run(SOURCE, 2, &["right"]);
        assert_findings(&findings(job), SOURCE, &[]);
        for (case, kind) in [("operation", "failed_call"), ("early", "outside_mpi"), ("late", "outside_mpi")]
        {
            job.try_run(SOURCE, 2, &[case]);
            assert_findings(&findings(job), SOURCE, &[(kind, case)]);
        }
    });
}
