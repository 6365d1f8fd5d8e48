//! The hooks on OpenMP change nothing, and measure what the threads do, in both runtimes.

use std::path::PathBuf;

use c_tests::{Job, Outcome, Value, line_of, list, number, on_open_mpi, source};

const SHARES: &str = "openmp/shares.c";
const MS: u64 = 1_000_000;

/// A compiler, and the flags that give its programs a runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Toolchain([&'static str; 2], &'static [&'static str]);

const GCC: Toolchain = Toolchain(["gcc", "g++"], &[]);
const LLVM: Toolchain = Toolchain(["clang", "clang++"], &["-DLLVM_RUNTIME", "-gdwarf-4"]);
/// LLVM's runtime has GCC's functions too.
const GCC_ON_LLVM: Toolchain = Toolchain(["gcc", "g++"], &["-DLLVM_RUNTIME", "-l:libomp.so.5"]);

impl Toolchain {
    fn build(self, job: &Job, file: &str, flags: &[&str]) -> PathBuf {
        let Self([c, cxx], runtime) = self;
        let mut command =
            job.command(job.mpi.program(if file.ends_with(".cpp") { "mpicxx" } else { "mpicc" }));
        let program = job.path(format!("{c}-{}", source(file).file_stem().unwrap().display()));
        command.env("OMPI_CC", c).env("OMPI_CXX", cxx).arg("-I").arg(source("include"));
        command.args(["-O1", "-g", "-w", "-fopenmp", "-fno-optimize-sibling-calls", "-DOMPI_SKIP_MPICXX"]);
        command.arg("-Wl,--as-needed").arg(source(file)).arg("-o").arg(&program).args(runtime).args(flags);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{file}: {}", String::from_utf8_lossy(&output.stderr));
        program
    }
}

/// Runs a test on a file as each of these toolchains builds it.
fn built_by(toolchains: &[Toolchain], file: &str, test: impl Fn(&mut Job, &Program)) {
    for toolchain in toolchains {
        println!("{toolchain:?}");
        on_open_mpi(|job| {
            let program = Program(toolchain.build(job, file, &[]));
            test(job.env("OMP_WAIT_POLICY", "passive"), &program);
        });
    }
}

struct Program(PathBuf);

impl Program {
    #[track_caller]
    fn run(&self, job: &Job, args: &[&str]) -> Outcome {
        job.launch(&job.mpirun(&self.0, 1, args))
    }
}

fn efficiency(job: &Job, filters: &[&str]) -> Value {
    job.ask("efficiency", filters)["runs"][0].clone()
}

fn sum_of_regions(run: &Value, field: &str) -> u64 {
    list(&run["parallel_regions"]).iter().map(|region| number(&region[field])).sum()
}

/// Fails the test unless the regions have the work that `shares.c` has printed. Any wait that counted as work would
/// add 60 ms or more.
#[track_caller]
fn assert_work(run: &Value, outcome: Outcome) {
    let worked: u64 = outcome.succeeded().stdout.trim().parse().unwrap();
    assert!(
        (worked - MS..worked + 45 * MS).contains(&sum_of_regions(run, "work_ns")),
        "{worked} ns: {run:#}"
    );
}

#[test]
fn every_construct_gives_the_same_results() {
    built_by(&[GCC, LLVM, GCC_ON_LLVM], "openmp/constructs.c", |job, program| {
        job.env("OMP_CANCELLATION", "true").env("OMP_STACKSIZE", "128K");
        let plain = program.run(job.traced(false), &[]).succeeded().stdout;
        assert_eq!(plain.lines().count(), 5);
        assert_eq!(program.run(job.traced(true), &[]).succeeded().stdout, plain);
        assert_eq!(sum_of_regions(&efficiency(job, &[]), "visits"), 3 * 25);
        job.env("MPITRACE_SAMPLE", "10kHz").env("MPITRACE_COUNTERS", "page-faults");
        assert_eq!(program.run(job, &[]).succeeded().stdout, plain);
    });
}

#[test]
fn only_a_process_that_records_meets_the_hooks() {
    built_by(&[GCC, LLVM], "openmp/hooked.c", |job, program| {
        assert_eq!(program.run(job, &[]).succeeded().stdout, "before 0\nduring 1\nchild 0\n");
        for (name, value) in [("MPITRACE_OPENMP", "off"), ("MPITRACE_MODE", "summary")] {
            assert_eq!(
                program.run(job.env(name, value), &[]).succeeded().stdout,
                "before 0\nduring 0\nchild 0\n"
            );
            job.unset(name);
        }
    });
}

#[test]
fn a_forked_child_runs_on_and_records_nothing() {
    built_by(&[GCC, LLVM], "openmp/fork.c", |job, program| {
        program.run(job.env("MPITRACE_SAMPLE", "5000"), &[]).succeeded();
        assert_eq!(sum_of_regions(&efficiency(job, &[]), "visits"), 40);
    });
}

#[test]
fn exceptions_are_caught_or_end_the_program_as_ever() {
    built_by(&[GCC, LLVM], "openmp/exceptions.cpp", |job, program| {
        program.run(job, &[]).succeeded();
        job.assert_calls(&[("MPI_Send", 2)]);
        assert_eq!(sum_of_regions(&efficiency(job, &[]), "visits"), 2);
        assert_eq!(program.run(job, &["escape"]).status, 42);
    });
}

#[test]
fn runtimes_that_come_with_later_libraries_are_measured() {
    on_open_mpi(|job| {
        let plugins = [GCC, LLVM].map(|it| it.build(job, "openmp/plugin.c", &["-shared", "-fPIC"]));
        job.run("openmp/plugin_host.c", 1, &plugins.each_ref().map(|it| it.to_str().unwrap()));
        assert_eq!(sum_of_regions(&efficiency(job, &[]), "visits"), 4);
    });
}

#[test]
fn threads_work_in_bodies_and_tasks_and_idle_in_the_runtime() {
    built_by(&[GCC, LLVM, GCC_ON_LLVM], SHARES, |job, program| {
        for (case, threads) in [("barriers", 2), ("locks", 2), ("tasks", 2), ("nested", 3)] {
            let (outcome, run) = (program.run(job, &[case]), efficiency(job, &[]));
            assert_work(&run, outcome);
            assert_eq!((number(&run["threads"]), sum_of_regions(&run, "visits")), (threads, 1), "{run:#}");
        }
    });
}

#[test]
fn advice_names_the_code_for_which_threads_idle() {
    built_by(&[GCC, LLVM], SHARES, |job, program| {
        for (case, mark, words) in
            [("serial", "after_serial", "serial code"), ("imbalance", "uneven", "within")]
        {
            let (outcome, run) = (program.run(job, &[case]), efficiency(job, &[]));
            assert_work(&run, outcome);
            assert_eq!(sum_of_regions(&run, "visits"), 4);
            assert!(run["parallel"].as_f64().unwrap() < 0.7 && run["has_other_threads"] == false, "{run:#}");
            let advice = job.ask("advise", &[]);
            let is_it = |item: &Value| {
                item["kind"] == "idle_threads"
                    && item["line"] == line_of(SHARES, mark)
                    && item["message"].as_str().unwrap().contains(words)
            };
            assert!(list(&advice["advice"]).iter().any(is_it), "{advice:#}");
        }
    });
}

#[test]
fn a_call_within_a_region_keeps_its_site_and_is_no_work() {
    built_by(&[GCC, LLVM], SHARES, |job, program| {
        let outcome = job.launch(&job.mpirun(&program.0, 2, &["funneled"]));
        let run = efficiency(job, &["--ranks", "0"]);
        assert_work(&run, outcome);
        assert!(sum_of_regions(&run, "idle_in_mpi_ns") > 100 * MS, "{run:#}");
        job.assert_site("MPI_Barrier", SHARES, "funneled");
        assert_eq!(job.site_of("MPI_Barrier")["path"][0], "main");
    });
}

#[test]
fn each_threads_files_have_their_lines_and_are_no_work() {
    built_by(&[GCC, LLVM], SHARES, |job, program| {
        program.run(job.env("MPITRACE_IO", "on"), &["files"]).succeeded();
        let rows = job.rows("data_file,site");
        let of = |name: &'static str| {
            rows.iter().filter(move |row| row["data_file"].as_str().unwrap().ends_with(name))
        };
        let flushing = of("worker").find(|row| row["function"] == "fflush").unwrap();
        assert_eq!(flushing["line"], line_of(SHARES, "flush"), "{flushing}");
        let in_region: u64 = of("worker").chain(of("opener")).map(|row| number(&row["time_ns"])).sum();
        let run = efficiency(job, &[]);
        assert!(sum_of_regions(&run, "files_ns").abs_diff(in_region) < MS, "{in_region} ns: {run:#}");
        assert!(run["thread_time"]["idle_in_files"].as_f64().unwrap() > 0.0, "{run:#}");
        let is_leaf = |row: &Value| list(&row["path"]).ends_with(&["write_file".into(), "fflush".into()]);
        assert!(job.rows("path").iter().any(is_leaf));
    });
}

#[test]
fn a_workers_crash_has_its_line() {
    built_by(&[GCC, LLVM], SHARES, |job, program| {
        program.run(job, &["crash"]).failed();
        let finding = &job.ask("check", &[])["findings"][0];
        assert!(
            finding["kind"] == "crash" && finding["calls"][0]["line"] == line_of(SHARES, "crash"),
            "{finding:#}"
        );
    });
}

#[test]
fn all_threads_are_sampled_and_counted_but_not_their_spinning() {
    built_by(&[GCC, LLVM], "openmp/sampled.c", |job, program| {
        job.env("OMP_WAIT_POLICY", "active")
            .env("MPITRACE_SAMPLE", "1000")
            .env("MPITRACE_COUNTERS", "page-faults");
        program.run(job, &[]).succeeded();
        let rows = job.rows("path");
        let time = |functions: &[&str]| -> u64 {
            let has_all = |row: &&Value| functions.iter().all(|&it| list(&row["path"]).contains(&it.into()));
            rows.iter().filter(has_all).map(|row| number(&row["exclusive_ns"])).sum()
        };
        let parts: [&[_]; 4] = [
            &["main", "step", "workers_share"],
            &["main", "step", "in_task"],
            &["main", "serial_part"],
            &["in_pool"],
        ];
        let times = parts.map(time);
        assert!(times.iter().all(|time| (70 * MS..150 * MS).contains(time)), "{times:?}: {rows:#?}");
        assert!(time(&[]) < times.iter().sum::<u64>() + 50 * MS, "{rows:#?}");
        let solve = job.rows("region").into_iter().find(|row| row["region"] == "solve").unwrap();
        assert!((2000..3000).contains(&number(&solve["counters"]["page-faults"])), "{solve:#}");
        assert_eq!(efficiency(job, &[])["has_other_threads"], true);
    });
}
