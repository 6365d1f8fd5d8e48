//! The Python module, as the checkout and the build under test make it up. The checks are in `python/`.

use std::fs;
use std::os::unix::fs::symlink;

use c_tests::{Job, json, on_open_mpi, python, python_extension, source, tool};
use trace_format::builder::TraceBuilder;

/// Lets the job's Python import `mpitrace`, and puts the tool where a wheel would.
fn install(job: &mut Job) -> &mut Job {
    let package = job.path("prefix/lib/python/mpitrace");
    fs::create_dir_all(&package).unwrap();
    for file in fs::read_dir(source("../trace-tools/python/mpitrace")).unwrap().map(Result::unwrap) {
        symlink(file.path(), package.join(file.file_name())).unwrap();
    }
    symlink(python_extension(), package.join("_native.abi3.so")).unwrap();
    fs::create_dir(job.path("prefix/bin")).unwrap();
    fs::write(job.path("prefix/bin/trace-tools"), "").unwrap();
    job.env("PYTHONPATH", package.parent().unwrap()).env("PYTHONDONTWRITEBYTECODE", "1").env("TOOL", tool())
}

/// Runs a script, which must neither fail nor print to stderr.
fn check(job: &mut Job, script: &str) {
    let outcome = install(job).traced(false).launch(&[python(), source(script)]).succeeded();
    assert_eq!(outcome.stderr, "");
}

/// In each round, rank 1 waits 40 µs for a message from rank 0.
fn late_sender(rounds: u64) -> TraceBuilder {
    TraceBuilder::ranks(2).each(|rank, r| {
        for at in (0..rounds).map(|round| round * 100_000) {
            match rank {
                0 => r.tag(7).line(5).at(at + 50_000..at + 51_000).send(1, 8),
                _ => r.tag(7).line(9).at(at + 10_000..at + 52_000).recv(0, 8),
            };
        }
        r
    })
}

#[test]
fn each_method_gives_the_answer_of_its_command() {
    on_open_mpi(|job| {
        for (folder, ranks) in [("one", 1), ("traces", 2)] {
            job.env("MPITRACE_DIR", folder).env("MPITRACE_SAMPLE", "1000").run("patterns/ring.c", ranks, &[]);
        }
        check(job.unset("MPITRACE_DIR"), "python/commands.py");
    });
}

#[test]
fn runs_options_errors_and_warnings_are_those_of_the_commands() {
    on_open_mpi(|job| {
        job.write_trace(late_sender(3));
        let stuck = TraceBuilder::ranks(2).each(|rank, r| {
            r.header.command = vec!["<b>".into()];
            r.at(1..9).stuck().recv(1 - rank, 8)
        });
        job.write_trace_to("stuck", stuck);
        let later = TraceBuilder::ranks(1).rank(0, |r| {
            r.header.run_key = "later".into();
            r.header.opened.realtime.0 += 1;
            r.at(1..2).barrier()
        });
        job.write_trace_to("later", later);
        check(job, "python/arguments.py");
    });
}

#[test]
fn pandas_polars_and_duckdb_take_the_tables_and_streams() {
    on_open_mpi(|job| {
        job.write_trace(late_sender(35_000));
        check(job, "python/readers.py");
    });
}

#[test]
fn work_can_be_interrupted_dropped_and_done_in_a_forked_child() {
    on_open_mpi(|job| {
        job.write_trace(late_sender(3));
        job.write_trace_to("long", late_sender(100_000));
        check(job, "python/process.py");
    });
}

#[test]
fn a_traced_job_gets_its_regions_and_loads_nothing_else() {
    on_open_mpi(|job| {
        install(job).run_python("python/traced.py", 1);
        let regions = job.rows("region").into_iter().filter(|row| row["region"] == "step[3]");
        assert_eq!(Vec::from_iter(regions.map(|row| row["calls"].clone())), [json!(1)]);
    });
}

/// `scripts/test --install` also runs the notebook in Jupyter.
#[test]
fn the_manuals_examples_and_its_notebook_run() {
    on_open_mpi(|job| {
        job.run("patterns/ring.c", 2, &[]);
        check(job, "python/manual.py");
    });
}
