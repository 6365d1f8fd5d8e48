//! No slice of a generated program has another matrix, and the planted loops go.

mod generator;

use std::fs;
use std::ops::Range;
use std::time::Instant;

use c_tests::{Job, Matrix, on_open_mpi};

/// Starting a job costs more than a program does, so this many share one.
const BATCH: u64 = 16;

/// Links the programs in a folder into one that runs them in turn.
fn matrix_of(job: &mut Job, folder: &str, seeds: Range<u64>) -> Matrix {
    let calls: String =
        seeds.clone().map(|seed| format!("int p{seed}(int, char **); p{seed}(argc, argv);\n")).collect();
    let driver = format!(
        "#include <mpi.h>\nint main(int argc, char **argv) {{\nMPI_Init(0, 0);\n{calls}return MPI_Finalize();\n}}\n"
    );
    let mut files = Vec::new();
    for seed in seeds {
        let file = job.path(format!("{folder}/in-{seed}.c"));
        let renamed =
            format!("#define main p{seed}\n#define MPI_Init(argc, argv) 0\n#define MPI_Finalize() 0\n");
        fs::write(&file, format!("#include <mpi.h>\n{renamed}#include \"{seed}.c\"\n")).unwrap();
        files.push(file.display().to_string());
    }
    let main = job.path("driver.c");
    let program = job.path(format!("{folder}/program"));
    fs::write(&main, driver).unwrap();
    let flags: Vec<_> = ["-w", "-O0", "-g0"].into_iter().chain(files.iter().map(String::as_str)).collect();
    job.mpi.compile(&main, &program, &flags).unwrap();
    let traces = format!("{folder}/traces");
    fs::remove_dir_all(job.path(&traces)).ok();
    job.env("MPITRACE_DIR", &traces);
    job.launch(&job.mpirun(&program, 3, &[])).succeeded();
    job.matrix(&[&traces, "--traffic", "all"])
}

fn agree(job: &mut Job, seeds: Range<u64>) -> bool {
    let original = matrix_of(job, "original", seeds.clone());
    !original.is_empty() && original == matrix_of(job, "sliced", seeds)
}

/// `C_TESTS_SLICE_SEEDS=1000..2000` tries others.
#[test]
fn generated_programs_keep_their_matrices_and_lose_their_planted_loops() {
    let chosen = std::env::var("C_TESTS_SLICE_SEEDS").unwrap_or_else(|_| "0..16".to_owned());
    let (first, end) = chosen.split_once("..").expect("seeds as FIRST..END");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    on_open_mpi(|job| {
        fs::create_dir(job.path("original")).unwrap();
        let (mut planted, mut removed) = (0, 0);
        for batch in (first..end).step_by(BATCH as usize).map(|start| start..end.min(start + BATCH)) {
            for seed in batch.clone() {
                let (text, file) = (generator::program(seed, 4), format!("original/{seed}.c"));
                fs::write(job.path(&file), &text).unwrap();
                let summary =
                    job.ask("slice", &[&file, "--output", "sliced", "--mpicc", &job.mpi.program("mpicc")]);
                assert_eq!(summary["notes"], c_tests::json!([]), "seed {seed}");
                // Functions that are never called do not count.
                let sliced = fs::read_to_string(job.path(format!("sliced/{seed}.c"))).unwrap();
                let kept = summary["kept_loops"].as_array().unwrap();
                for (index, (before, after)) in text.lines().zip(sliced.lines()).enumerate() {
                    let still_runs = kept.iter().any(|kept| kept["line"] == index + 1);
                    if before.contains(generator::PLANTED) && (still_runs || before != after) {
                        planted += 1;
                        removed += usize::from(!still_runs);
                    }
                }
            }
            if !agree(job, batch.clone()) {
                let wrong: Vec<_> = batch.filter(|&seed| !agree(job, seed..seed + 1)).collect();
                panic!("the slices of the seeds {wrong:?} have other matrices");
            }
        }
        println!("{removed} of {planted} planted loops were removed");
        assert!(
            planted > 0 && removed * 10 >= planted * 9,
            "{removed} of {planted} planted loops were removed"
        );
    });
}

/// Slices the files, and prints how long that takes and the most memory that any slicing has used.
fn measure(job: &Job, texts: &[String]) {
    let mut words = ["slice", "--output", "sliced"].map(str::to_owned).to_vec();
    for (index, text) in texts.iter().enumerate() {
        words.push(format!("{index}.c"));
        fs::write(job.path(format!("{index}.c")), text).unwrap();
    }
    let start = Instant::now();
    let summary = job.tool(&words).succeeded().stdout;
    let time = start.elapsed();
    // SAFETY: `rusage` is plain numbers, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let megabytes = usage.ru_maxrss * 1024 / 1_000_000;
    let outcome = summary.lines().next().unwrap();
    let lines: usize = texts.iter().map(|text| text.lines().count()).sum();
    println!("{lines} lines in {} files: {time:.1?}, {megabytes} MB. {outcome}", texts.len());
    assert!(outcome.starts_with("Removed") && time.as_secs() < 30 && megabytes < 1000);
}

/// A measurement, not a check: `scripts/bench-slice` runs it.
#[test]
#[ignore]
fn twenty_thousand_lines() {
    on_open_mpi(|job| {
        let (mut parts, mut calls, mut lines) = (Vec::new(), String::new(), 0);
        while lines < 20_000 {
            let seed = parts.len() as u64;
            let text = format!("#define main p{seed}\n{}", generator::program(seed, 4));
            calls += &format!("int p{seed}(int, char **); p{seed}(argc, argv);\n");
            lines += text.lines().count();
            parts.push(text);
        }
        parts.push(format!("int main(int argc, char **argv) {{\n{calls}}}\n"));
        measure(job, &parts);

        let programs = (400..).step_by(50).map(|helpers| generator::program(1, helpers));
        let long: Vec<_> = programs.filter(|text| text.lines().count() >= 20_000).take(1).collect();
        measure(job, &long);
    });
}
