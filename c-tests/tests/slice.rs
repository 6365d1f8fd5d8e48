//! A slice has its original's matrices, lacks the work that they do not depend on, and harms no file.

use std::fs;
use std::path::{Path, PathBuf};

use c_tests::{Job, Matrix, Value, line_of, list, number, on_each_mpi, on_open_mpi, source};

/// Each program: its sources under `slice/`, a small input, one for timing, and the loops that must go.
const PROGRAMS: &[(&[&str], &str, &str, usize)] = &[
    (&["ring.c"], "60", "6000", 4),
    (&["workers.c"], "12", "600", 3),
    (&["product.c"], "11", "900", 4),
    (&["gauss.c"], "17", "1200", 0),
    (&["quadrature.c"], "100", "10000000", 1),
    (&["primes.c"], "50", "140000", 2),
    (&["paths.c"], "13", "900", 4),
    (&["buckets.c"], "500", "8000000", 1),
    (&["jacobi.c"], "40", "400000", 0),
    (&["particles/main.c", "particles/physics.c", "particles/migrate.c"], "60", "8000", 2),
];

/// Both versions of a program, built with `-Werror`.
struct Pair {
    summary: Value,
    original: PathBuf,
    sliced: PathBuf,
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

/// `flags` are for the compiler; those that are sources are not sliced.
fn slice(job: &Job, files: &[&str], options: &[&str], flags: &[&str]) -> Pair {
    let sources: Vec<_> = files.iter().map(|file| text(source(format!("slice/{file}")))).collect();
    let mpicc = job.mpi.program("mpicc");
    let mut words: Vec<_> = sources.iter().map(String::as_str).collect();
    words.extend([&["--output", "sliced", "--mpicc", &mpicc], options, &["--"]].concat());
    words.extend(flags.iter().filter(|flag| flag.starts_with('-')));
    let summary = job.ask("slice", &words);
    assert!(!notes(&summary).contains(&"unsliced"), "{}", summary["notes"]);

    let outputs =
        summary["files"].as_array().unwrap().iter().map(|file| job.path(file["output"].as_str().unwrap()));
    let outputs: Vec<_> = outputs.map(text).collect();
    for (before, after) in sources.iter().zip(&outputs) {
        let before = fs::read_to_string(before).unwrap();
        let after = fs::read_to_string(after).unwrap();
        assert_eq!(before.lines().count(), after.lines().count());
        for line in after.lines().filter(|line| line.contains("/* gone */")) {
            assert_eq!(line.trim(), "/* gone */");
        }
    }
    let [original, sliced] = [("original", &sources), ("slice", &outputs)].map(|(name, files)| {
        let rest = files[1..].iter().map(String::as_str).chain(flags.iter().copied());
        job.mpi.compile(Path::new(&files[0]), &job.path(name), &rest.collect::<Vec<_>>()).unwrap();
        job.path(name)
    });
    Pair { summary, original, sliced }
}

fn notes(summary: &Value) -> Vec<&str> {
    summary["notes"].as_array().unwrap().iter().map(|note| note["kind"].as_str().unwrap()).collect()
}

/// The matrix of a run, and what it printed.
fn run(job: &Job, program: &Path, ranks: usize, args: &[&str]) -> (Matrix, String) {
    fs::remove_dir_all(job.path("traces")).ok();
    let printed = job.launch(&job.mpirun(program, ranks, args)).succeeded().stdout;
    (job.matrix(&["--traffic", "all"]), printed)
}

#[track_caller]
fn assert_equal_matrices(job: &Job, pair: &Pair, ranks: usize, args: &[&str]) {
    let original = run(job, &pair.original, ranks, args).0;
    assert!(!original.is_empty());
    assert_eq!(
        run(job, &pair.sliced, ranks, args).0,
        original,
        "{} on {ranks} ranks",
        pair.summary["files"][0]["file"]
    );
}

fn check_programs(programs: &[(&[&str], &str, &str, usize)]) {
    let check = |&(files, input, _, removed): &(&[&str], &str, &str, usize)| {
        on_open_mpi(|job| {
            let pair = slice(job, files, &[], &[]);
            assert_eq!(pair.summary["removed_loops"].as_array().unwrap().len(), removed, "{files:?}");
            for ranks in [2, 3, 4] {
                assert_equal_matrices(job, &pair, ranks, &[input]);
            }
        });
    };
    // A launcher spends most of a short job asleep.
    std::thread::scope(|scope| programs.iter().for_each(|program| _ = scope.spawn(move || check(program))));
}

#[test]
fn the_first_five_programs_keep_their_matrices() {
    check_programs(&PROGRAMS[..5]);
}

#[test]
fn the_other_five_programs_keep_their_matrices() {
    check_programs(&PROGRAMS[5..]);
}

fn check_hazard(job: &Job, name: &str, flags: &[&str]) -> Value {
    let pair = slice(job, &[&format!("hazards/{name}.c")], &[], flags);
    assert_equal_matrices(job, &pair, 2, &[]);
    pair.summary
}

#[test]
fn jumps_and_calls_are_followed() {
    on_open_mpi(|job| _ = check_hazard(job, "control", &["-Wno-old-style-definition"]));
}

#[test]
fn a_slice_ends_where_the_original_does() {
    on_open_mpi(|job| _ = check_hazard(job, "endings", &[]));
}

#[test]
fn aliases_are_followed() {
    on_open_mpi(|job| _ = check_hazard(job, "memory", &["-w"]));
}

#[test]
fn macros_and_pragmas_stay_whole() {
    on_open_mpi(|job| _ = check_hazard(job, "macros", &["-w", "-fopenmp"]));
}

#[test]
fn values_are_followed_through_messages_and_files() {
    on_each_mpi(|job| assert!(notes(&check_hazard(job, "messages", &[])).contains(&"file_written")));
}

#[test]
fn extensions_of_c_are_followed() {
    on_open_mpi(|job| _ = check_hazard(job, "extensions", &["-w"]));
}

#[test]
fn awkward_text_is_cut_in_the_right_places() {
    on_open_mpi(|job| _ = check_hazard(job, "text", &["-w"]));
}

#[test]
fn the_hidden_state_of_the_c_library_is_followed() {
    on_open_mpi(|job| {
        fs::write(job.path("input.txt"), "11 22").unwrap();
        check_hazard(job, "library", &["-w"]);
    });
}

#[test]
fn collectives_are_told_apart_by_their_order_only_where_all_ranks_keep_it() {
    on_open_mpi(|job| _ = check_hazard(job, "order", &[]));
}

#[test]
fn values_are_followed_through_rarer_collectives_windows_and_mpi_files() {
    on_open_mpi(|job| _ = check_hazard(job, "transfers", &[]));
}

#[test]
fn unknown_code_keeps_what_it_can_reach() {
    on_open_mpi(|job| {
        let summary = check_hazard(job, "outside", &[&text(source("slice/hazards/unseen.c"))]);
        assert_eq!(notes(&summary), ["unknown_function"; 2]);
    });
}

#[test]
fn results_are_left_alone_and_input_is_still_read() {
    on_each_mpi(|job| {
        fs::write(job.path("settings.txt"), "4").unwrap();
        let pair = slice(job, &["hazards/results.c"], &[], &[]);
        assert_eq!(notes(&pair.summary), ["mpi_io"; 3]);
        let results = || {
            ["log.txt", "table.txt", "parallel.bin", "raw.bin"].map(|name| fs::read(job.path(name)).unwrap())
        };
        let (matrix, before) = (run(job, &pair.original, 2, &[]).0, results());
        assert_eq!(run(job, &pair.sliced, 2, &[]), (matrix, "4 steps\n".to_owned()));
        assert_eq!(results(), before);
        assert!(!job.path("raw.tmp").exists());
    });
}

#[test]
fn a_convergence_test_is_named_and_its_count_can_be_fixed() {
    on_open_mpi(|job| {
        let line = line_of("slice/jacobi.c", "solver");
        let exact = slice(job, &["jacobi.c"], &[], &[]);
        assert_eq!(notes(&exact.summary), ["convergence"]);
        assert_eq!(exact.summary["notes"][0]["line"], line);
        let chain = exact.summary["kept_loops"][0]["chain"].as_array().unwrap();
        assert!(chain.iter().any(|step| step["text"] == "if (change < 1e-6) break;"), "{chain:?}");

        let (matrix, sweeps) = run(job, &exact.original, 3, &["40"]);
        let fixed =
            slice(job, &["jacobi.c"], &["--fix-loop", &format!("jacobi.c:{line}={}", sweeps.trim())], &[]);
        assert_eq!(
            (notes(&fixed.summary), &fixed.summary["approximate"]),
            (vec!["approximate"], &true.into())
        );
        assert_eq!(fixed.summary["removed_loops"].as_array().unwrap().len(), 1);
        assert_eq!(run(job, &fixed.sliced, 3, &["40"]).0, matrix);
    });
}

#[test]
fn checks_are_taken_to_pass_unless_they_cost_nothing() {
    on_open_mpi(|job| {
        let pair = slice(job, &["hazards/checks.c"], &[], &[]);
        assert_equal_matrices(job, &pair, 2, &[]);
        assert_eq!(list(&pair.summary["removed_loops"]).len(), 1);
        let listed = list(&pair.summary["assumed_checks"]);
        let first = line_of("slice/hazards/checks.c", "first_check");
        assert!(listed.len() == 8 && listed.iter().any(|check| check["line"] == first), "{listed:?}");
        assert_eq!(job.launch(&job.mpirun(&pair.sliced, 1, &["wrong"])).status, 7);

        let file = text(source("slice/hazards/checks.c"));
        let kept = job.ask("slice", &[&file, "--output", "kept", "--keep-checks"]);
        assert!(list(&kept["removed_loops"]).is_empty() && list(&kept["assumed_checks"]).is_empty());
        assert!(
            kept["keepers"][0]["remedy"].as_str().unwrap().contains("--keep-checks"),
            "{}",
            kept["keepers"]
        );
    });
}

#[test]
fn a_result_that_all_callers_give_up_on_is_a_check_and_a_failing_status_stays() {
    on_open_mpi(|job| {
        let pair = slice(job, &["hazards/statuses.c"], &[], &[]);
        assert_equal_matrices(job, &pair, 2, &[]);
        assert_eq!(list(&pair.summary["removed_loops"]).len(), 2);
        for (arguments, status) in [(&["one"][..], 6), (&["one", "two"], 7)] {
            assert_eq!(job.launch(&job.mpirun(&pair.sliced, 1, arguments)).status, status);
        }
    });
}

#[test]
fn a_run_or_a_trace_gives_a_solver_its_counts() {
    on_open_mpi(|job| {
        let exact = slice(job, &["implicit.c"], &[], &[]);
        let keeper = &exact.summary["keepers"][0];
        assert_eq!(
            (&keeper["kind"], number(&keeper["line"])),
            (&"convergence".into(), line_of("slice/implicit.c", "solver"))
        );
        let capped = run(job, &exact.original, 2, &["1", "7"]).0;
        let matrix = run(job, &exact.original, 2, &["3", "100"]).0;

        let traced = slice(job, &["implicit.c"], &["--loops-from", "traces"], &[]);
        assert_eq!(
            (notes(&traced.summary), list(&traced.summary["removed_loops"]).len()),
            (vec!["approximate"], 1)
        );
        assert_eq!(run(job, &traced.sliced, 2, &["3", "100"]).0, matrix);

        let (file, mpirun) = (text(source("slice/implicit.c")), job.mpi.program("mpirun"));
        let learn = ["--output", "learnt", "--learn-loops", "--", &mpirun, "-n", "2", "{}", "3", "100"];
        let learnt = job.traced(false).ask("slice", &[&[&*file], &learn[..]].concat());
        assert_eq!((&learnt["approximate"], list(&learnt["removed_loops"]).len()), (&true.into(), 1));
        job.traced(true);
        job.mpi.compile(&job.path("learnt/implicit.c"), &job.path("app"), &[]).unwrap();
        assert_eq!(run(job, &job.path("app"), 2, &["3", "100"]).0, matrix);
        assert_eq!(run(job, &job.path("app"), 2, &["1", "7"]).0, capped);
    });
}

#[test]
fn sites_keep_their_lines() {
    on_open_mpi(|job| {
        let pair = slice(job, &["ring.c"], &[], &[]);
        let [before, after] = [&pair.original, &pair.sliced].map(|program| {
            run(job, program, 2, &["10"]);
            let mut sites: Vec<_> =
                job.rows("site").iter().map(|row| format!("{} {}", row["function"], row["line"])).collect();
            sites.sort();
            sites
        });
        assert_eq!(after, before);
    });
}

/// A measurement, not a check: `scripts/bench-slice` runs it.
#[test]
#[ignore]
fn speed_ups() {
    let mut tenfold = 0;
    for &(files, _, input, _) in PROGRAMS {
        on_open_mpi(|job| {
            let pair = slice(job, files, &[], &["-O2"]);
            let [before, after] = [&pair.original, &pair.sliced].map(|program| {
                let mut runs = [(); 3].map(|()| {
                    let matrix = run(job, program, 2, &[input]).0;
                    (job.ask("info", &[])["wall_ns"].as_u64().unwrap(), matrix)
                });
                runs.sort_by_key(|&(wall, _)| wall);
                let [_, (median, matrix), _] = runs;
                (median as f64 / 1e6, matrix)
            });
            assert_eq!(before.1, after.1);
            let (name, ratio) = (files[0], before.0 / after.0);
            println!("{name} {input}: {:.0} ms, sliced {:.2} ms, {ratio:.1} times", before.0, after.0);
            tenfold += usize::from(ratio >= 10.0);
        });
    }
    assert!(tenfold >= 6, "only {tenfold} slices are ten times faster");
}
