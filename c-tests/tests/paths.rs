//! Answers name the user's own line: through wrappers, through libraries, and in Fortran.

use std::fs;

use c_tests::{Job, Value, line_of, list, on_open_mpi, source, wait_until};
use serde_json::json;

const WRAPPED: &str = "paths/wrapped.c";
const HANG: &str = "paths/hang_in_library.c";
const FORTRAN: &str = "paths/borrowed_lines.f90";

#[test]
fn a_wait_in_a_wrapper_names_its_user() {
    on_open_mpi(|job| {
        job.run_built_with(WRAPPED, 2, &["-O0"]);
        let path = json!(["main", "pressure", "wrapper_sum", "MPI_Allreduce"]);
        let user = format!("from pressure wrapped.c:{}", line_of(WRAPPED, "pressure"));
        assert_eq!(job.ask("waits", &[])["patterns"][0]["path"], path);
        assert!(job.tool(&["waits"]).succeeded().stdout.contains(&user));
        assert_eq!(job.site_of("MPI_Allreduce")["path"], path);
        assert_eq!(job.ask("diff", &["traces", "traces"])["sites"][0]["path"][0], "main");
        assert_eq!(job.ask("iterations", &["--site", "pressure"])["loop"]["path"], path);

        let rows = job.ask("profile", &["--by", "site", "--function", "Allreduce", "--through", "wrapper_*"]);
        let mut callers = Vec::from_iter(list(&rows["rows"]).iter().filter_map(|row| row["caller"].as_str()));
        callers.sort_unstable();
        assert_eq!(callers, ["pressure", "velocity"]);
        assert!(job.tool(&["profile", "--through", "[a"]).failed().stderr.contains("--through"));
    });
}

#[test]
fn a_hang_in_a_library_names_the_users_line() {
    on_open_mpi(|job| {
        let library = job.path("libstore.so");
        fs::copy(job.mpi.build_library("paths/library.c", &["-g0"]), &library).unwrap();
        job.mpi.compile(&source(HANG), &job.path("app"), &[library.to_str().unwrap()]).unwrap();
        let running = job.spawn(&job.mpirun("./app", 2, &[]));
        let mut answer = Value::Null;
        wait_until("the job hangs", || {
            answer =
                serde_json::from_str(&job.tool(&["watch", "--format", "json"]).stdout).unwrap_or_default();
            answer["hangs"] == true
        });
        let inside = list(&answer["states"]).iter().find(|state| state["call"]["rank"] == 0).unwrap();
        assert_eq!(inside["path"], json!(["main", "store_close", "agree", "MPI_Barrier"]));
        let line = line_of(HANG, "close");
        assert_eq!(inside["called_from"]["line"], line);
        assert!(job.tool(&["check"]).stdout.contains(&format!("(from hang_in_library.c:{line})")));
        let through = job.tool(&["check", "--through", "libstore"]).stdout;
        assert!(through.contains(&format!("MPI_Barrier at hang_in_library.c:{line}")), "{through}");
        running.kill();
    });
}

/// The line of the call that `agree` gets from the loop's first statement for it.
fn line_of_first_agree(job: &Job) -> Value {
    let rows = job.ask("profile", &["--by", "site,comm", "--function", "Barrier", "--through", "agree"]);
    list(&rows["rows"]).iter().find(|row| row["comm"] == "MPI_COMM_WORLD").unwrap()["line"].clone()
}

#[test]
fn fortran_calls_have_their_own_lines_in_every_frame() {
    for level in ["-O0", "-O2"] {
        on_open_mpi(|job| {
            job.run_built_with(FORTRAN, 1, &[level, "-fno-inline"]);
            for (function, mark) in [("MPI_Init", "init"), ("MPI_Wait", "wait"), ("MPI_Barrier", "barrier")] {
                job.assert_site(function, FORTRAN, mark);
            }
            assert_eq!(line_of_first_agree(job), line_of(FORTRAN, "agree"), "{level}");
        });
    }
}

#[test]
fn fortran_calls_in_a_row_have_a_line_each() {
    const SOURCE: &str = "paths/calls_in_a_row.f90";
    on_open_mpi(|job| {
        job.run_built_with(SOURCE, 1, &["-O2"]);
        let barriers = job.rows("site").into_iter().filter(|row| row["function"] == "MPI_Barrier");
        let mut lines = Vec::from_iter(barriers.map(|row| row["line"].clone()));
        lines.sort_by_key(Value::as_u64);
        assert_eq!(
            lines,
            ["first", "even", "second", "penultimate", "last"].map(|mark| line_of(SOURCE, mark))
        );
    });
}

#[test]
fn without_its_source_a_fortran_call_has_the_line_that_works_out_its_arguments() {
    on_open_mpi(|job| {
        let copy = job.path("borrowed_lines.f90");
        fs::copy(source(FORTRAN), &copy).unwrap();
        job.mpi.compile(&copy, &job.path("app"), &["-O0"]).unwrap();
        fs::remove_file(copy).unwrap();
        job.launch(&job.mpirun("./app", 1, &[])).succeeded();
        assert_eq!(job.site_of("MPI_Wait")["line"], line_of(FORTRAN, "wait"));
        assert_eq!(line_of_first_agree(job), line_of(FORTRAN, "agree"));
    });
}
