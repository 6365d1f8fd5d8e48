//! What `slice` accepts, refuses and says.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use c_tests::{Job, Value, json, on_open_mpi};

fn write(job: &Job, name: &str, text: &str) {
    fs::create_dir_all(job.path(name).parent().unwrap()).unwrap();
    fs::write(job.path(name), text).unwrap();
}

/// A program whose fourth line is `body`.
fn program(body: &str) -> String {
    format!(
        "#include <mpi.h>\n#include <setjmp.h>\nint main(void) {{ int n = 0; MPI_Request r; MPI_Status s; MPI_Init(0, 0);\n\
         {body}\nreturn MPI_Finalize(); }}\n"
    )
}

#[track_caller]
fn refusal(job: &Job, args: &[&str], expected: &str) {
    let outcome = job.tool(&[&["slice"], args].concat());
    assert!(outcome.status == 2 && outcome.stderr.contains(expected), "{}", outcome.stderr);
}

fn kinds_of_notes(job: &Job, body: &str) -> Vec<Value> {
    write(job, "a.c", &program(body));
    let summary = job.ask("slice", &["a.c", "--output", "out"]);
    summary["notes"].as_array().unwrap().iter().map(|note| note["kind"].clone()).collect()
}

#[test]
fn bad_input_is_refused_and_nothing_is_written() {
    on_open_mpi(|job| {
        write(job, "a.c", &program("for (;;) break;"));
        write(job, "broken.c", &program("undeclared++;"));
        refusal(job, &["broken.c", "--output", "out"], "broken.c:4:1: error: 'undeclared' undeclared");
        refusal(job, &["a.cpp", "--output", "out"], "a.cpp is C++");
        refusal(job, &["a.F90", "--output", "out"], "a.F90 is Fortran");
        refusal(job, &["missing.c", "--output", "out"], "cannot read missing.c");
        refusal(job, &["a.c", "--output", "out", "--mpicc", "no-such-mpicc"], "cannot run no-such-mpicc");
        refusal(job, &["a.c", "--output", "out", "--fix-loop", "a.c:3=5"], "no loop starts at a.c:3");
        refusal(job, &["a.c", "--output", "out", "--", "mpirun", "-n", "2"], "add --verify");
        job.env("LIBCLANG_PATH", job.folder());
        refusal(job, &["a.c", "--output", "out"], "Install the package libclang1");
        assert!(!job.path("out").exists());
    });
}

#[test]
fn no_file_of_the_users_is_overwritten() {
    on_open_mpi(|job| {
        let text = program("n++;");
        write(job, "a.c", &text);
        write(job, "other/a.c", "mine");
        std::os::unix::fs::symlink(".", job.path("link")).unwrap();
        for folder in [".", "link", "other/.."] {
            refusal(job, &["a.c", "--output", folder], "would overwrite the original");
        }
        refusal(job, &["a.c", "--output", "other"], "is not a slice");
        assert_eq!(fs::read_to_string(job.path("a.c")).unwrap(), text);
        assert_eq!(fs::read_to_string(job.path("other/a.c")).unwrap(), "mine");
        for _ in 0..2 {
            _ = job.tool(&["slice", "a.c", "--output", "out"]).succeeded();
        }
    });
}

#[test]
fn timing_is_mentioned_only_where_it_steers() {
    on_open_mpi(|job| {
        let receive = "MPI_Recv(&n, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &s);";
        let answer = "MPI_Send(0, 0, MPI_INT, s.MPI_SOURCE, 0, MPI_COMM_WORLD);";
        assert_eq!(kinds_of_notes(job, &format!("{receive} {answer}")), ["wildcard"]);
        assert!(kinds_of_notes(job, &format!("double t = MPI_Wtime(); {receive}")).is_empty());
        let stored =
            format!("int from[] = {{MPI_ANY_SOURCE}}; {}", receive.replace("MPI_ANY_SOURCE", "*from"));
        assert_eq!(kinds_of_notes(job, &format!("{stored} {answer}")), ["wildcard"]);
        let poll = "MPI_Ibarrier(MPI_COMM_WORLD, &r); while (!n) MPI_Test(&r, &n, &s);";
        assert_eq!(kinds_of_notes(job, poll), ["poll"]);
        assert_eq!(kinds_of_notes(job, "while (MPI_Wtime() < 1) MPI_Barrier(MPI_COMM_SELF);"), ["clock"]);
    });
}

#[test]
fn what_cannot_be_followed_is_copied_unchanged() {
    on_open_mpi(|job| {
        for body in [
            "jmp_buf j; if (!setjmp(j)) longjmp(j, 1);",
            "void nested(void) { n++; } nested();",
            "n += __COUNTER__;",
            "return 0; } int other(void) __attribute__((alias(\"main\"))); int unused(void) {",
        ] {
            assert!(kinds_of_notes(job, body).iter().any(|kind| kind == "unsliced"));
            assert_eq!(fs::read_to_string(job.path("out/a.c")).unwrap(), program(body));
        }
    });
}

#[test]
fn a_compilation_database_gives_the_flags_and_the_slice_finds_its_headers() {
    on_open_mpi(|job| {
        write(job, "common.h", "int count(void);\n");
        write(job, "include/limit.h", "#define LIMIT (2 * HALF)\n");
        write(job, "src/own.h", "#include \"../common.h\"\n");
        write(
            job,
            "src/main.c",
            &format!("#include \"own.h\"\n{}", program("while (n++ < count()) MPI_Barrier(MPI_COMM_WORLD);")),
        );
        let windows = "\u{feff}#include <limit.h>\r\ndouble x;\r\nint count(void) {\r\n  x++;\r\n  return LIMIT;\r\n}\r\n";
        write(job, "src/my lib/count.c", windows);
        let database = json!([
            {"directory": job.path("build"), "file": "../src/main.c", "arguments": ["cc", "-c", "../src/main.c", "-o", "main.o"]},
            {"directory": job.path("build"), "file": "../src/my lib/count.c",
             "command": "ccache /not/here/mpicc -I../include \"-DHALF=(1 + 2)\" -MD -MF count.d -c '../src/my lib/count.c'"},
        ]);
        write(job, "build/compile_commands.json", &database.to_string());
        let summary = job.ask("slice", &["build", "--output", "deep/out"]);
        assert_eq!(
            (&summary["notes"], &summary["files"][1]["removed_lines"]),
            (&json!([]), &json!([[4, 4]]))
        );
        assert_eq!(job.files_in("build"), [job.path("build/compile_commands.json")]);
        let rest = ["-w", "-Iinclude", "-DHALF=3", "deep/out/my lib/count.c"];
        job.mpi.compile(&job.path("deep/out/main.c"), &job.path("app"), &rest).unwrap();
        job.launch(&job.mpirun(job.path("app"), 1, &[])).succeeded();
        job.assert_calls(&[("MPI_Barrier", 6)]);
    });
}

#[test]
fn odd_names_and_line_ends_give_the_same_slice() {
    on_open_mpi(|job| {
        let name = OsStr::from_bytes(b"caf\xe9 \"$x\".c");
        fs::write(job.path(name), program("n++; // work").replace('\n', "\r")).unwrap();
        let words = ["slice", "--output", "out", "--format", "json"].map(OsStr::new);
        let summary = job.tool(&[&words[..], &[name]].concat()).succeeded().json();
        assert_eq!(
            (&summary["notes"], &summary["files"][0]["removed_lines"]),
            (&json!([]), &json!([[4, 4]]))
        );
        assert!(job.path("out").join(name).exists());
    });
}

#[test]
fn a_loop_that_runs_until_nothing_changes_is_a_convergence_test() {
    on_open_mpi(|job| {
        let body = "int left = 9; do { n = 0;\nfor (int i = 0; i < 3; i++) n += left-- > 0;\n\
                    MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); } while (n);";
        assert_eq!(kinds_of_notes(job, body), ["convergence"]);
    });
}

#[test]
fn an_ending_that_may_succeed_or_communicates_is_no_check() {
    on_open_mpi(|job| {
        let work = "void exit(int); double x = 0; for (; n < 9; n++) x += n;";
        for ending in [
            "exit(0);",
            "exit(256);",
            "exit(n);",
            "{ MPI_Bcast(&n, 1, MPI_INT, 0, MPI_COMM_WORLD); exit(1); }",
        ] {
            write(job, "a.c", &program(&format!("{work} if (x > 1) {ending} MPI_Barrier(MPI_COMM_WORLD);")));
            let summary = job.ask("slice", &["a.c", "--output", "out"]);
            assert_eq!(
                (&summary["assumed_checks"], &summary["removed_loops"]),
                (&json!([]), &json!([])),
                "{ending}"
            );
        }
    });
}

#[test]
fn the_shortest_chain_is_given_and_each_cause_is_named() {
    on_open_mpi(|job| {
        let body = "int a = 0; for (int i = 0; i < 9; i++) a += i;\nint b = a;\nint c = b;\n\
                    MPI_Bcast(&s, c % 2, MPI_INT, 0, MPI_COMM_WORLD);\n\
                    MPI_Bcast(&s, (((a + 1) * 2 + 1) * 2) % 2, MPI_INT, 0, MPI_COMM_WORLD);";
        write(job, "a.c", &program(body));
        let summary = job.ask("slice", &["a.c", "--output", "out"]);
        let lines: Vec<_> =
            summary["kept_loops"][0]["chain"].as_array().unwrap().iter().map(|it| &it["line"]).collect();
        assert_eq!(lines, [4, 8]);
        let keeper = &summary["keepers"][0];
        assert_eq!(
            (&keeper["kind"], &keeper["line"], &keeper["share"]),
            (&json!("communication"), &json!(8), &json!(1.0))
        );
    });
}

#[test]
fn an_include_in_an_inactive_branch_does_not_matter() {
    on_open_mpi(|job| {
        write(job, "there.h", "#error never read\n");
        for header in ["absent.h", "../there.h", "other.c"] {
            write(
                job,
                "src/a.c",
                &program(&format!("for (; n < 9; n++) {{\n#if 0\n#include \"{header}\"\n#endif\n}}")),
            );
            write(job, "src/other.c", "int unused;\n");
            let summary = job.ask("slice", &["src/a.c", "src/other.c", "--output", "out"]);
            assert_eq!(
                (&summary["notes"], &summary["files"][0]["removed_lines"]),
                (&json!([]), &json!([[4, 8]]))
            );
        }
    });
}

#[test]
fn a_fixed_loop_may_not_feed_a_file_that_stays() {
    on_open_mpi(|job| {
        let body = "while (n < 9) n++;\nFILE *f = fopen(\"state\", \"r+\"); fputc(n, f); rewind(f);\n\
                    while (fgetc(f) > 0) MPI_Barrier(MPI_COMM_WORLD);";
        write(job, "a.c", &format!("#include <stdio.h>\n{}", program(body)));
        refusal(job, &["a.c", "--output", "out", "--fix-loop", "5=3"], "has to write the file at a.c:6");
        assert!(!job.path("out").exists());
    });
}

#[test]
fn a_loop_stays_for_unknown_code_but_not_for_the_blas() {
    on_open_mpi(|job| {
        let report = |function: &str| {
            let body = format!(
                "void {function}(double *); double x[9];\nfor (; n < 9; n++) x[n] = n;\n{function}(x);"
            );
            write(job, "a.c", &program(&body));
            job.tool(&["slice", "a.c", "--output", "out"]).succeeded().stdout
        };
        assert!(report("plot").contains("which code outside these sources may use"));
        assert!(report("cblas_dtrsm").contains("1 of 1 loop"));
    });
}

#[test]
fn a_missing_main_is_mentioned() {
    on_open_mpi(|job| {
        write(job, "a.c", "int count; void step(void) { count++; }\n");
        let summary = job.ask("slice", &["a.c", "--output", "out"]);
        assert_eq!(
            (&summary["notes"][0]["kind"], &summary["files"][0]["removed_lines"]),
            (&json!("no_main"), &json!([]))
        );
    });
}

#[test]
fn verify_runs_both_versions_away_from_the_users_results() {
    on_open_mpi(|job| {
        let body = "fscanf(fopen(\"count.txt\", \"r\"), \"%d\", &n); fputs(\"new\", fopen(\"result.txt\", \"w\"));\n\
                    while (n--) MPI_Bcast(&s, BYTES, MPI_BYTE, 0, MPI_COMM_WORLD);";
        write(job, "a.c", &format!("#include <stdio.h>\n{}", program(body)));
        write(job, "count.txt", "3");
        write(job, "result.txt", "old");
        let mpirun = job.mpi.program("mpirun");
        let verify = |options: &[&str]| {
            let rest = ["--verify", "--", "-DBYTES=4", "--", &mpirun, "-n", "2", "{}"];
            job.tool(&[&["slice", "a.c", "--output", "out", "--format", "json"], options, &rest].concat())
        };
        let equal = verify(&[]).succeeded().json();
        assert_eq!(
            (&equal["verification"]["equal"], &equal["verification"]["messages"]),
            (&json!(true), &json!(3))
        );
        let unequal = verify(&["--fix-loop", "6=5"]);
        let cell =
            json!({"traffic": "collective", "from": 0, "to": 1, "original": [3, 12], "slice": [5, 20]});
        assert_eq!((unequal.status, &unequal.json()["verification"]["differences"]), (1, &json!([cell])));
        assert_eq!(fs::read_to_string(job.path("result.txt")).unwrap(), "old");
        assert_eq!(job.files_in("out"), [job.path("out/.mpitrace-slice"), job.path("out/a.c")]);
    });
}
