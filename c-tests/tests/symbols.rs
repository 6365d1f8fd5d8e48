//! From addresses to names and lines: with DWARF, without it, and when the binary is gone or another.

use std::fs;

use c_tests::{Job, Value, line_of, on_open_mpi};

const SITES: &str = "symbols/sites.cpp";
const FLAGS: &[&str] = &["-rdynamic", "-fno-toplevel-reorder"];

/// Builds the program as `app` in the job's folder, lets shell commands work on it, and traces it.
fn with_trace(flags: &[&str], commands: &str, test: impl FnOnce(&mut Job)) {
    on_open_mpi(|job| {
        fs::copy(job.mpi.build(SITES, &[FLAGS, flags].concat()), job.path("app")).unwrap();
        shell(job, commands);
        job.launch(&job.mpirun("./app", 1, &[])).succeeded();
        test(job);
    });
}

fn shell(job: &Job, commands: &str) {
    job.launch(&["sh", "-ec", commands]).succeeded();
}

/// The row of a function's one site, and the warnings.
fn site(job: &Job, function: &str, options: &[&str]) -> (Value, String) {
    let words = [&["profile", "--by", "site", "--format", "json", "--function", function], options].concat();
    let outcome = job.tool(&words).succeeded();
    (outcome.json()["rows"][0].clone(), outcome.stderr)
}

#[track_caller]
fn assert_lines(job: &Job, options: &[&str]) {
    let (row, warnings) = site(job, "MPI_Bcast", options);
    assert_eq!((&row["line"], &*warnings), (&line_of(SITES, "hidden").into(), ""), "{row}");
}

#[track_caller]
fn assert_address_only(row: &Value) {
    assert!(row["caller"].as_str().unwrap().starts_with("app+0x") && row["line"].is_null(), "{row}");
}

#[test]
fn dwarf_gives_demangled_names_and_inlined_frames_also_when_compressed() {
    with_trace(&[], "objcopy --compress-debug-sections app", |job| {
        assert_eq!(job.site_of("MPI_Barrier")["caller"], "solver::exported");
        assert_eq!(job.site_of("MPI_Allreduce")["caller"], "solver::Halo<int>::sum");
        job.assert_site("MPI_Allreduce", SITES, "inlined");
        job.assert_site("MPI_Barrier", SITES, "exported");
    });
}

#[test]
fn a_program_at_a_fixed_address_has_its_lines() {
    with_trace(&["-no-pie"], "", |job| assert_lines(job, &[]));
}

#[test]
fn a_stripped_program_has_its_exported_names_and_never_a_neighbours() {
    with_trace(&[], "strip app", |job| {
        let exported = job.site_of("MPI_Barrier");
        assert!(exported["caller"] == "solver::exported" && exported["line"].is_null(), "{exported}");
        assert_address_only(&job.site_of("MPI_Bcast"));
    });
}

#[test]
fn a_separate_debug_file_is_found_by_its_link_or_its_build_id() {
    let split =
        "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app";
    with_trace(&[], split, |job| {
        assert_lines(job, &[]);
        shell(job, "mkdir .debug; mv app.debug .debug");
        assert_lines(job, &[]);
        shell(
            job,
            r"id=$(readelf -n app | sed -n 's|.*Build ID: \(..\)|\1/|p')
              install -D .debug/app.debug root/usr/lib/debug/.build-id/$id.debug; rm -r .debug app",
        );
        assert_lines(job, &["--sysroot", "root"]);
    });
}

#[test]
fn a_rebuilt_program_is_named_and_gives_no_line() {
    for flags in [&[][..], &["-Wl,--build-id=none"]] {
        with_trace(flags, "touch -d yesterday app", |job| {
            assert_lines(job, &[]);
            shell(job, "mkdir copies; mv app copies");
            fs::copy(job.mpi.build(SITES, &[flags, &["-O0"]].concat()), job.path("app")).unwrap();
            let (row, warnings) = site(job, "MPI_Bcast", &[]);
            assert_address_only(&row);
            assert!(warnings.contains("app has changed since the run"), "{warnings}");
            assert_lines(job, &["--sysroot", "copies"]);
        });
    }
}

#[test]
fn sysroot_finds_a_program_in_another_machines_tree() {
    with_trace(&[], "", |job| {
        shell(job, r#"mkdir -p "image/$PWD"; mv app "image/$PWD""#);
        let (row, warnings) = site(job, "MPI_Bcast", &[]);
        assert_address_only(&row);
        assert!(warnings.contains("app is not here") && warnings.contains("--sysroot"), "{warnings}");
        assert_lines(job, &["--sysroot", "image"]);
    });
}
