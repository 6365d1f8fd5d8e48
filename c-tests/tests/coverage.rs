//! Every function of every MPI under test is either recorded or known to be local.

use std::collections::BTreeSet;
use std::path::Path;

use c_tests::{Job, library, on_each_mpi, on_open_mpi};
use trace_format::Function;

/// The names of the functions that a library exports.
fn exports(job: &mut Job, library: &Path) -> BTreeSet<String> {
    let symbols =
        job.traced(false).launch(&["nm", "-D", "--defined-only", library.to_str().unwrap()]).succeeded();
    let function = |line: &str| match line.split([' ', '@']).collect::<Vec<_>>()[..] {
        [_, "T" | "W" | "i", name, ..] => Some(name.to_owned()),
        _ => None,
    };
    symbols.stdout.lines().filter_map(function).collect()
}

fn is_local(name: &str) -> bool {
    let name = name.trim_start_matches("MPI_").trim_end_matches("_c");
    let lines = include_str!("../standard/local_calls.txt").lines().filter(|line| !line.starts_with('#'));
    let mut patterns =
        lines.filter_map(|line| line.split_once(':')).flat_map(|(_, names)| names.split_whitespace());
    patterns.any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == pattern,
    })
}

fn recorded() -> BTreeSet<&'static str> {
    Function::all()
        .filter(|f| f.is_mpi())
        .flat_map(|function| [function.name(), function.large().name()])
        .collect()
}

#[test]
fn every_function_is_recorded_or_local() {
    let recorded = recorded();
    on_each_mpi(|job| {
        let ours = exports(job, &library());
        let theirs = exports(job, &job.mpi.library());
        // Names in capitals are Fortran's, or predefined callbacks.
        let standard: Vec<_> =
            theirs.iter().filter(|n| n.starts_with("MPI_") && **n != n.to_uppercase()).collect();
        assert!(standard.len() > 400, "only {} functions", standard.len());
        let caught =
            |name: &str| recorded.contains(name) && ours.contains(name) && ours.contains(&format!("P{name}"));
        let missed: Vec<_> = standard.iter().filter(|name| !caught(name) && !is_local(name)).collect();
        assert!(missed.is_empty(), "neither recorded nor in local_calls.txt: {missed:?}");
    });
}

#[test]
fn the_list_of_local_calls_hides_no_recorded_function() {
    let both: Vec<_> = recorded().into_iter().filter(|name| is_local(name)).collect();
    assert!(both.is_empty(), "{both:?}");
}

#[test]
fn the_library_exports_nothing_that_could_clash() {
    on_open_mpi(|job| {
        // The hooks of -finstrument-functions are meant to replace glibc's, which do nothing. So is the
        // one of AddressSanitizer.
        let starts = ["MPI", "PMPI", "mpitrace_", "__cyg_profile_func_", "__asan_default_options"];
        let is_ours = |name: &String| starts.iter().any(|start| name.starts_with(start));
        let strangers: Vec<_> = exports(job, &library()).into_iter().filter(|name| !is_ours(name)).collect();
        assert!(strangers.is_empty(), "{strangers:?}");
    });
}
