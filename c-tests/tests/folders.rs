//! What happens to a trace folder: several runs, missing ranks, damage, odd names and copying.

use std::fs;

use c_tests::{Job, Mpi, cells, library, on_each_mpi, on_open_mpi, ring};
use trace_format::RankTrace;

const RING: &str = "patterns/ring.c";

#[test]
fn a_second_run_neither_mixes_with_nor_destroys_the_first() {
    on_each_mpi(|job| {
        job.run(RING, 2, &["3"]);
        job.run(RING, 2, &["5"]);
        assert_eq!(job.messages(), ring(2, 5, 240));
        assert_eq!(job.matrix(&["--run", "1"]), ring(2, 3, 144));
    });
}

#[test]
fn two_runs_at_once_stay_apart() {
    on_each_mpi(|job| {
        let mut runs = ["6", "10"].map(|messages| job.start("faults/busy.c", 2, &[messages, "pause"]));
        for running in &mut runs {
            running.wait_for_output("half-way", 2);
        }
        job.go();
        for running in runs {
            _ = running.wait().succeeded();
        }
        let counts = |run| job.matrix(&["--run", run]).values().map(|cell| cell.0).collect::<Vec<_>>();
        let mut found = [counts("1"), counts("2")];
        found.sort();
        assert_eq!(found, [[6, 6], [10, 10]]);
    });
}

#[test]
fn programs_started_without_a_launcher_stay_apart() {
    on_each_mpi(|job| {
        let program = job.mpi.build(RING, &[]);
        for rounds in ["3", "5"] {
            job.launch(&[program.to_str().unwrap(), rounds]).succeeded();
        }
        assert_eq!([job.matrix(&["--run", "1"]), job.matrix(&[])], [ring(1, 3, 144), ring(1, 5, 240)]);
    });
}

#[test]
fn an_application_of_pals_names_its_run() {
    // Open MPI would give a process without a launcher a name of its own.
    let mut job = Job::new(Mpi::named("mpich"));
    let program = job.mpi.build(RING, &[]);
    job.env("PALS_APID", "5f1c").launch(&[program]).succeeded();
    assert_eq!(RankTrace::header_of(&job.files_in("traces")[0]).unwrap().run_key, "pals 5f1c");
}

/// Runs the commands that read a trace, and fails the test if one gives no answer.
fn assert_every_command_answers(job: &Job) {
    let commands = ["info", "dump", "matrix", "profile", "waits", "advise", "iterations", "check", "predict"];
    for command in commands {
        let outcome = job.tool(&[command]);
        assert!(outcome.status <= 1 && !outcome.stdout.is_empty(), "{command}: {outcome:?}");
    }
    job.tool(&["place", "--nodes", "2"]).succeeded();
    job.tool(&["report"]).succeeded();
    for format in ["otf2", "perfetto", "cube", "parquet"] {
        job.tool(&["export", "--to", format, "--output", format]).succeeded();
    }
}

#[test]
fn only_some_ranks_may_be_traced() {
    on_each_mpi(|job| {
        let program = job.mpi.build(RING, &[]);
        let program = program.to_str().unwrap();
        let preload = format!("LD_PRELOAD={}", library().display());
        let words = job.mpirun(program, 1, &[":", "-n", "1", "env", &preload, program]);
        job.traced(false).launch(&words).succeeded();
        assert_eq!(job.matrix(&[]), cells([(1, 0, 20, 960)]));
        assert_eq!(job.matrix(&["--side", "recv"]), cells([(0, 1, 20, 960)]));
        assert_eq!(job.ask("info", &[])["missing_ranks"], c_tests::json!([0]));
        assert_every_command_answers(job);
    });
}

#[test]
fn every_command_reads_a_running_job() {
    on_open_mpi(|job| {
        let mut running = job.start("faults/busy.c", 2, &["2000", "pause"]);
        running.wait_for_output("half-way", 2);
        job.assert_calls(&[("MPI_Sendrecv_replace", 2000)]);
        assert_every_command_answers(job);
        job.go();
        running.wait().succeeded();
        job.assert_calls(&[("MPI_Sendrecv_replace", 4000)]);
    });
}

#[test]
fn a_damaged_file_is_named_and_the_rest_is_read() {
    on_open_mpi(|job| {
        job.env("MPITRACE_BUFFER", "64K").run("faults/busy.c", 2, &["30000"]);
        let file = job.files_in("traces").pop().unwrap();
        let whole = fs::read(&file).unwrap();
        let name = file.file_name().unwrap().to_str().unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 4;
        for (bytes, least) in [(&whole[..whole.len() / 2], 40_000), (&flipped, 50_000), (&[], 30_000)] {
            fs::write(&file, bytes).unwrap();
            let calls = job.calls()["MPI_Sendrecv_replace"];
            assert!((least..60_000).contains(&calls), "{calls} calls in {} bytes", bytes.len());
            assert!(job.tool(&["profile"]).succeeded().stderr.contains(name));
            assert_eq!(job.ask("info", &[])["complete"], false);
        }
    });
}

#[test]
fn a_folder_may_have_any_name() {
    on_open_mpi(|job| {
        let folder = "résultats d'été/追踪 1";
        job.env("MPITRACE_DIR", folder).run(RING, 2, &[]);
        assert_eq!(job.unset("MPITRACE_DIR").matrix(&[folder]), ring(2, 20, 960));
    });
}

#[test]
fn a_trace_is_readable_away_from_its_program() {
    on_open_mpi(|job| {
        fs::copy(job.mpi.build(RING, &[]), job.path("ring")).unwrap();
        job.env("MPITRACE_HOST", "far-away");
        job.launch(&job.mpirun("./ring", 2, &[])).succeeded();
        let elsewhere = Job::new(job.mpi.clone());
        fs::rename(job.path("traces"), elsewhere.path("traces")).unwrap();
        fs::remove_file(job.path("ring")).unwrap();
        assert_eq!(elsewhere.messages(), ring(2, 20, 960));
        assert!(elsewhere.site_of("MPI_Send")["caller"].as_str().unwrap().starts_with("ring+0x"));
    });
}

#[test]
fn the_programs_of_one_run_are_told_apart() {
    on_each_mpi(|job| {
        for name in ["ocean", "air"] {
            fs::copy(job.mpi.build(RING, &[]), job.path(name)).unwrap();
        }
        job.launch(&job.mpirun("./ocean", 2, &[":", "-n", "1", "./air"])).succeeded();
        assert_eq!(job.ask("info", &[])["program"], "ocean+air");
        assert!(job.tool(&["info"]).stdout.contains("ocean on ranks 0-1; air on rank 2"));
    });
}

#[test]
fn secrets_stay_out_of_the_trace_and_the_page() {
    on_open_mpi(|job| {
        let script = r#"echo "$OMPI_MCA_orte_precondition_transports"; exec "$@""#;
        let program = job.mpi.build(RING, &[]);
        let words = [
            "-c",
            script,
            "sh",
            program.to_str().unwrap(),
            "1",
            "--password=swordfish",
            "--api-token",
            "marlin",
        ];
        let printed = job.launch(&job.mpirun("sh", 1, &words)).succeeded().stdout;
        let transport_key = printed.lines().next().filter(|key| key.len() > 16).unwrap();
        job.tool(&["report"]).succeeded();
        let bytes: Vec<u8> = job.files_in(".").iter().flat_map(|file| fs::read(file).unwrap()).collect();
        let written = String::from_utf8_lossy(&bytes);
        let found =
            ["--password=***", "swordfish", "marlin", transport_key].map(|text| written.contains(text));
        assert_eq!(found, [true, false, false, false]);
    });
}
