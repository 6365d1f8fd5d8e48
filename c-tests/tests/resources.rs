//! What a process uses beside MPI: memory, storage, plain files, and its node's network.

use std::collections::BTreeMap;

use c_tests::{Job, line_of, list, number, on_each_mpi, on_open_mpi, skip};
use serde_json::{Value, json};

fn name(row: &Value) -> String {
    row["data_file"].as_str().unwrap().rsplit('/').next().unwrap().into()
}

/// The calls, bytes written and bytes read of each file, by its last name.
fn files(job: &Job) -> BTreeMap<String, [u64; 3]> {
    let sums = |row: &Value| ["calls", "bytes_written", "bytes_read"].map(|field| number(&row[field]));
    job.rows("data_file").iter().map(|row| (name(row), sums(row))).collect()
}

/// Fails the test unless the program's line that writes most of `file` is the one marked `@mark`.
#[track_caller]
fn assert_written_at(job: &Job, file: &str, source: &str, mark: &str) {
    let rows = job.rows("data_file,site");
    let row =
        rows.iter().filter(|row| name(row) == file).max_by_key(|row| number(&row["bytes_written"])).unwrap();
    let place = if row["called_from"].is_null() { row } else { &row["called_from"] };
    let in_source = place["file"].as_str().is_some_and(|it| it.ends_with(source));
    assert!(in_source && place["line"] == line_of(source, mark), "{row}");
}

#[test]
fn each_access_to_a_plain_file_counts_once_and_has_its_result() {
    let expected = [
        ("early", [1, 7, 0]),
        ("formatted", [6, 60, 75]),
        ("handler", [3, 11, 0]),
        ("many", [200_002, 200_000, 0]),
        ("posix", [16, 2000, 500]),
        ("refused", [4, 0, 0]),
        ("thread", [3, 300, 0]),
        ("through_mpi", [2, 400, 0]),
    ];
    let expected = BTreeMap::from(expected.map(|(name, sums)| (name.to_string(), sums)));
    on_each_mpi(|job| {
        job.env("MPITRACE_IO", "on").run("resources/files.c", 1, &[]);
        assert_eq!(files(job), expected);
        assert_written_at(job, "posix", "resources/files.c", "posix");
        assert!(job.trace_bytes() < 20_000, "{}", job.trace_bytes());
        assert_eq!(job.ask("check", &[])["findings"], json!([]));
        assert!(number(&job.ask("waits", &[])["plain_files_ns"][0]) > 0);
    });
    on_open_mpi(|job| {
        let fortified = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-no-pie", "-fno-pie"];
        job.env("MPITRACE_IO", "on").env("MPITRACE_MODE", "summary").run_built_with(
            "resources/files.c",
            1,
            &fortified,
        );
        assert_eq!(files(job), expected);
        job.unset("MPITRACE_IO").run("resources/files.c", 1, &[]);
        assert_eq!(Vec::from_iter(files(job).into_keys()), ["through_mpi"]);
    });
}

#[test]
fn the_files_of_every_language_have_the_programs_own_lines() {
    on_open_mpi(|job| {
        job.env("MPITRACE_IO", "on");
        for source in ["resources/files.cpp", "resources/files.f90", "resources/files.py"] {
            _ = std::fs::remove_file(job.path("data"));
            match source.ends_with(".py") {
                true => drop(job.run_python(source, 1)),
                false => drop(job.run(source, 1, &[])),
            }
            assert_eq!(files(job)["data"][1..], [5000, 5000], "{source}");
            assert_written_at(job, "data", source, "write");
        }
    });
}

/// Two ranks that talk through the loopback interface.
fn run_over_sockets(job: &mut Job) -> c_tests::Outcome {
    job.env("OMPI_MCA_pml", "ob1").env("OMPI_MCA_btl", "self,tcp").env("OMPI_MCA_btl_tcp_if_include", "lo");
    job.run("resources/uses.c", 2, &[])
}

fn by_rank(job: &Job) -> [Value; 2] {
    let rows = job.rows("rank");
    [0, 1].map(|rank| rows.iter().find(|row| row["rank"] == rank).unwrap().clone())
}

#[test]
fn memory_faults_and_storage_are_always_measured() {
    on_open_mpi(|job| {
        run_over_sockets(job);
        let [idle, busy] = by_rank(job);
        let more = |field| number(&busy[field]) - number(&idle[field]);
        assert!((37_000_000..43_000_000).contains(&more("peak_memory_bytes")), "{idle} {busy}");
        assert!(more("page_faults") > 500, "{idle} {busy}");
        assert_eq!(job.ask("jobs", &["traces"])["jobs"][0]["peak_memory_bytes"], busy["peak_memory_bytes"]);

        let file_system = job.command("stat").args(["--file-system", "--format=%T", "."]).output().unwrap();
        if busy["storage_written_bytes"].is_null() || file_system.stdout.starts_with(b"tmpfs") {
            return skip("the kernel counts no traffic with the storage of the tests' folders");
        }
        assert!(number(&idle["storage_written_bytes"]) < 100_000, "{idle}");
        assert!((3_000_000..3_100_000).contains(&number(&busy["storage_written_bytes"])), "{busy}");
    });
}

#[test]
fn counters_of_two_kinds_count_together_and_a_nodes_count_once() {
    on_open_mpi(|job| {
        job.env("MPITRACE_COUNTERS", "task-clock,page-faults,node").env("MPITRACE_QUIET", "on");
        let outcome = run_over_sockets(job);
        let [_, busy] = by_rank(job);
        let (counted, of_process) = (number(&busy["counters"]["page-faults"]), number(&busy["page_faults"]));
        assert!(number(&busy["counters"]["task-clock"]) > 0 && counted * 10 > of_process * 8, "{busy}");

        let answer = job.ask("profile", &["--by", "host"]);
        let [node] = list(&answer["nodes"]) else { panic!("{answer}") };
        let loopback = list(&node["parts"]).iter().find(|part| part["name"] == "lo").unwrap();
        assert!(number(&loopback["sent_bytes"]) >= 8_000_000, "{node}");
        let warnings =
            outcome.tracer_lines().iter().filter(|line| line.contains("no count of energy")).count();
        assert_eq!(warnings, usize::from(node["energy_joules"].is_null()), "{outcome:?}");
    });
}
