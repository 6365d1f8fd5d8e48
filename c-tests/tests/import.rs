//! An imported archive gives the answers of the run that it is of, and what it lacks gives no finding.

use std::fs;

use c_tests::{
    Job, Outcome, RandomProgram, Value, cells, json, list, number, on_open_mpi, python, ring, seeds, source,
};
use trace_format::Function;
use trace_format::builder::{RankBuilder, TraceBuilder};

const IMPORTED: &str = "imported";

fn import(job: &Job, archive: &str) -> Outcome {
    job.tool(&["import", archive, "--output", IMPORTED, "--force"])
}

/// Exports the newest run to `archive`, and imports that.
fn round_trip(job: &Job) -> Outcome {
    job.tool(&["export", "--to", "otf2", "--output", "archive", "--force"]).succeeded();
    import(job, "archive").succeeded()
}

/// Runs a program under EZTrace, and imports its archive.
fn import_from_eztrace(job: &mut Job, program: &str, ranks: usize) -> Outcome {
    let program = job.mpi.build(program, &[]);
    let words = job.mpirun("eztrace", ranks, &["-t", "openmpi", program.to_str().unwrap()]);
    job.traced(false).launch(&words).succeeded();
    let archive = job.path(format!("{}_trace", program.file_name().unwrap().display()));
    import(job, archive.to_str().unwrap()).succeeded()
}

/// Some columns of the rows of a profile, sorted.
fn profile(job: &Job, folder: &str, keys: &str, columns: &[&str]) -> Vec<String> {
    let answer = job.ask("profile", &[folder, "--by", keys]);
    let row = |row: &Value| Vec::from_iter(columns.iter().map(|column| row[column].to_string())).join(" ");
    let mut rows = Vec::from_iter(list(&answer["rows"]).iter().map(row));
    rows.sort();
    rows
}

#[track_caller]
fn assert_same_profile(job: &Job, keys: &str, columns: &[&str]) {
    assert_eq!(profile(job, IMPORTED, keys, columns), profile(job, "traces", keys, columns));
}

fn waiting(job: &Job, folder: &str) -> Vec<u64> {
    list(&job.ask("waits", &[folder])["waiting_ns"]).iter().map(number).collect()
}

#[track_caller]
fn assert_no_findings(job: &Job) {
    assert_eq!(job.ask("check", &[IMPORTED])["findings"], json!([]));
}

/// Has `export/write_otf2.py` write `archive`, and gives the path of its library.
fn write_archive(job: &mut Job, manner: &str) -> String {
    let [python, script] = [python(), source("export/write_otf2.py")].map(|path| path.display().to_string());
    job.traced(false).launch(&[&python, &script, manner, "archive"]).succeeded().stdout.trim().into()
}

/// Rank 0 sends to rank 1 in each round, with a size of its own, which makes an archive of several chunks.
fn long_exchange(rounds: u64) -> TraceBuilder {
    let starts = || (1..=rounds).map(|round| round * 100);
    let end = rounds * 100 + 200;
    TraceBuilder::ranks(2)
        .each(|_, r| r.at(0..10).init())
        .rank(0, |r| starts().fold(r, |r, at| r.at(at + 50..at + 51).send(1, at)))
        .rank(1, |r| starts().fold(r, |r, at| r.at(at + 10..at + 52).recv(0, at)))
        .each(|_, r| r.at(end..end + 1).finalize())
}

#[test]
fn random_programs_survive_the_round_trip() {
    for seed in seeds(2) {
        on_open_mpi(|job| {
            let program = RandomProgram::new(seed, 3, 150);
            program.run(job);
            round_trip(job);
            assert_eq!(job.matrix(&[IMPORTED]), job.matrix(&[]), "seed {seed}");
            assert_eq!(job.matrix(&[IMPORTED, "--traffic", "rma"]), program.rma, "seed {seed}");
            assert_same_profile(job, "rank,path", &["rank", "path", "calls"]);
            assert_no_findings(job);
        });
    }
}

#[test]
fn waits_survive_the_round_trip() {
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| {
                r.at(0..1).init().at(50..51).send(1, 8).at(150..151).send(1, 8).at(250..260).allreduce(8)
            })
            .rank(1, |r| {
                r.at(0..1).init().at(2..3).irecv(0, 8).at(10..52).wait(0).at(100..152).probe(0, 8);
                r.at(153..154).recv(0, 8).at(200..260).allreduce(8)
            })
            .each(|_, r| r.at(300..301).finalize());
        job.write_trace(trace);
        assert!(!round_trip(job).stderr.contains("warning"));
        assert_eq!(waiting(job, IMPORTED), [0, 140]);
        assert_eq!(job.matrix(&[IMPORTED, "--traffic", "all"]), job.matrix(&["--traffic", "all"]));
    });
}

#[test]
fn a_receive_that_is_open_for_long_keeps_its_turn() {
    on_open_mpi(|job| {
        let barriers = |r: &mut RankBuilder| {
            (10..3000).for_each(|at| _ = r.at(at * 10..at * 10 + 1).barrier());
        };
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| {
                barriers(r.at(0..1).init().at(2..3).send(1, 1));
                r.at(40_100..40_101).send(1, 2)
            })
            .rank(1, |r| {
                barriers(r.at(0..1).init().at(2..3).irecv(0, 1));
                r.at(40_000..40_102).recv(0, 2).at(40_200..40_201).wait(0)
            })
            .each(|_, r| r.at(50_000..50_001).finalize());
        job.write_trace(trace);
        round_trip(job);
        assert_eq!(waiting(job, IMPORTED), [0, 100]);
        assert_no_findings(job);
    });
}

#[test]
fn a_send_whose_receive_has_no_record_is_not_blamed_on_the_network() {
    on_open_mpi(|job| {
        const MS: u64 = 1_000_000;
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| r.at(0..1).init().at(10..100 * MS).send(1, 1 << 16))
            .rank(1, |r| r.at(0..1).init().at(99 * MS..99 * MS + 1).irecv(0, 1 << 16))
            .each(|_, r| r.at(100 * MS..100 * MS + 1).finalize());
        job.write_trace(trace);
        round_trip(job);
        assert_no_findings(job);
        let advice = job.ask("advise", &[IMPORTED]);
        assert!(list(&advice["advice"]).iter().all(|item| item["kind"] != "bandwidth"), "{advice}");
        let verdict = job.tool(&["efficiency", IMPORTED, "--ranks", "0"]).succeeded().stdout;
        assert!(verdict.contains("Communication is the weak factor"), "{verdict}");
    });
}

#[test]
fn a_send_that_waits_for_an_unrecorded_receive_costs_no_bandwidth() {
    on_open_mpi(|job| {
        const MS: u64 = 1_000_000;
        // Rank 1 only waits for the end, so the run would gain all that a faster send does.
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| {
                r.at(0..1).init().at(10..100 * MS).send(1, 1 << 16).at(100 * MS..101 * MS).finalize()
            })
            .rank(1, |r| r.at(0..1).init().at(2..3).irecv(0, 1 << 16).at(4..101 * MS).finalize());
        job.write_trace(trace);
        round_trip(job);
        let advice = job.ask("advise", &[IMPORTED]);
        assert!(list(&advice["advice"]).iter().all(|item| item["kind"] != "bandwidth"), "{advice}");
    });
}

#[test]
fn calls_to_no_rank_at_the_ends_of_a_chain_lack_nothing() {
    on_open_mpi(|job| {
        // A call to `MPI_PROC_NULL` has no record. The second message is never received.
        let trace = TraceBuilder::ranks(2)
            .each(|_, r| r.at(0..1).init())
            .rank(0, |r| r.at(2..3).send(1, 8).at(4..5).call(Function::Recv, &[]).at(6..7).send(1, 8))
            .rank(1, |r| r.at(2..3).call(Function::Send, &[]).at(4..5).recv(0, 8))
            .each(|_, r| r.at(10..11).finalize());
        job.write_trace(trace);
        let notes = round_trip(job).stderr;
        assert!(!notes.contains("warning"), "{notes}");
        assert_eq!(job.ask("check", &[IMPORTED])["findings"][0]["kind"], "unmatched_send");
    });
}

#[test]
fn an_inter_communicator_keeps_its_sides() {
    on_open_mpi(|job| {
        job.run("standard/intercommunicator.c", 3, &[]);
        let notes = round_trip(job).stderr;
        assert!(!notes.contains("warning"), "{notes}");
        assert_eq!(job.matrix(&[IMPORTED]), job.matrix(&[]));
        assert_same_profile(job, "rank,function", &["rank", "function", "bytes_sent", "bytes_received"]);
        for comm in ["bcast", "reduce", "gather", "allgather", "allreduce", "reduce_scatter_block"] {
            let matrix = |folder| job.matrix(&[folder, "--traffic", "collective", "--comm", comm]);
            assert_eq!(matrix(IMPORTED), matrix("traces"), "{comm}");
        }
        assert_no_findings(job);
    });
}

#[test]
fn a_message_that_nobody_receives_is_still_found() {
    on_open_mpi(|job| {
        let started = TraceBuilder::ranks(2).each(|_, r| r.at(0..1).init());
        job.write_trace(started.rank(0, |r| r.at(5..6).send(1, 8)).each(|_, r| r.at(10..11).finalize()));
        round_trip(job);
        assert_eq!(job.ask("check", &[IMPORTED])["findings"][0]["kind"], "unmatched_send");
    });
}

#[test]
fn threads_polls_windows_and_files_survive_the_round_trip() {
    let programs = [
        ("threads/handed_over.c", 2),
        ("patterns/polling.c", 1),
        ("standard/one_sided.c", 2),
        ("standard/cancelled.c", 2),
        ("resources/files.c", 1),
    ];
    for (program, ranks) in programs {
        on_open_mpi(|job| {
            job.env("OMPI_MCA_osc", "sm").env("MPITRACE_IO", "on").run(program, ranks, &[]);
            round_trip(job);
            assert_same_profile(job, "thread,site", &["thread", "function", "caller", "line", "calls"]);
            assert_same_profile(job, "rank", &["bytes_read", "bytes_written"]);
            assert_eq!(job.matrix(&[IMPORTED]), job.matrix(&[]));
            assert_no_findings(job);
            if program == "resources/files.c" {
                assert_same_profile(job, "data_file", &["data_file", "bytes_written", "bytes_read"]);
            }
        });
    }
}

#[test]
fn regions_counters_and_samples_survive_the_round_trip() {
    on_open_mpi(|job| {
        let include = format!("-I{}", source("../include").display());
        job.env("MPITRACE_COUNTERS", "page-faults").env("MPITRACE_SAMPLE", "1000");
        job.run_built_with("attribution/regions.c", 1, &[&include]);
        round_trip(job);
        assert_same_profile(job, "region", &["region", "calls", "counters"]);
        let sampled = |folder| {
            let rows = profile(job, folder, "path", &["samples", "path"]);
            Vec::from_iter(rows.into_iter().filter(|row| !row.starts_with("0 ")))
        };
        assert_eq!(sampled(IMPORTED), sampled("traces"));
    });
}

#[test]
fn eztrace_gives_the_sends_and_no_finding_for_its_missing_receives() {
    on_open_mpi(|job| {
        let warnings = import_from_eztrace(job, "export/half_told.c", 3).stderr;
        assert!(warnings.contains("the archive lacks records of MPI_Irecv"), "{warnings}");
        assert_eq!(job.matrix(&[IMPORTED]), ring(3, 30, 240));
        assert_no_findings(job);
        // Only the third of each round's messages has a tag that no receive without a record could have taken.
        assert_eq!(job.ask("waits", &[IMPORTED])["matching"]["messages"], 30);
        for command in ["info", "dump", "profile", "advise", "efficiency", "iterations", "predict", "jobs"] {
            job.tool(&[command, IMPORTED]).succeeded();
        }
    });
}

#[test]
fn eztrace_gives_no_traffic_that_never_was() {
    on_open_mpi(|job| {
        let warnings = import_from_eztrace(job, "export/uneven.c", 4).stderr;
        assert!(warnings.contains("the archive lacks records of MPI_Send"), "{warnings}");
        assert_eq!(job.matrix(&[IMPORTED]), cells([(0, 1, 1, 4)]));
        assert_no_findings(job);
        let rows = profile(job, IMPORTED, "function", &["function", "bytes_sent", "bytes_received"]);
        for row in [r#""MPI_Gatherv" 32 32"#, r#""MPI_Scatterv" 28 28"#, r#""MPI_Allgatherv" 120 120"#] {
            assert!(rows.contains(&row.into()), "{rows:?}");
        }
        // Its archive does not say how the result is shared out.
        let received = profile(job, IMPORTED, "function", &["function", "bytes_received"]);
        assert!(received.contains(&r#""MPI_Reduce_scatter" 0"#.into()), "{received:?}");
    });
}

#[test]
fn an_archive_like_score_ps() {
    on_open_mpi(|job| {
        write_archive(job, "scorep");
        let notes = import(job, "archive/traces.otf2").succeeded().stderr;
        assert!(
            notes.contains("1 metric of the archive, such as temperature") && !notes.contains("warning"),
            "{notes}"
        );
        assert_eq!(job.matrix(&[IMPORTED]), cells([(0, 1, 1, 64)]));
        assert_eq!(job.matrix(&[IMPORTED, "--traffic", "collective"]), cells([(0, 1, 1, 8), (1, 0, 1, 8)]));
        let waits = job.ask("waits", &[IMPORTED]);
        assert_eq!((&waits["program"], &waits["waiting_ns"]), (&json!("solver"), &json!([0, 400_000])));
        assert_eq!(waits["patterns"][0]["path"], json!(["main", "exchange", "MPI_Wait"]));
        let regions = profile(job, IMPORTED, "region", &["region", "inclusive_ns", "counters"]);
        assert!(regions.contains(&r#""main/exchange" 960000 {"PAPI_TOT_CYC":1400}"#.into()), "{regions:?}");
        assert!(regions.iter().any(|row| row.starts_with(r#""!$omp parallel" 200000"#)), "{regions:?}");
        assert_eq!(profile(job, IMPORTED, "host", &["host"]), [r#""a""#, r#""b""#]);
        assert_no_findings(job);
    });
}

#[test]
fn an_archive_like_taus() {
    on_open_mpi(|job| {
        write_archive(job, "tau");
        import(job, "archive").succeeded();
        assert_eq!(job.matrix(&[IMPORTED]), ring(2, 1, 1 << 20));
        assert_eq!(waiting(job, IMPORTED), [0, 200_000]);
        assert_eq!(job.ask("info", &[IMPORTED])["complete"], true);
        assert_no_findings(job);
    });
}

#[test]
fn a_newer_library_reads_the_records_of_probes() {
    on_open_mpi(|job| {
        let library = write_archive(job, "probes");
        job.tool(&["import", "archive", "--output", IMPORTED, "--otf2-library", &library]).succeeded();
        assert_eq!(profile(job, IMPORTED, "rank", &["bytes_sent", "bytes_received"]), ["0 24", "24 0"]);
        let waits = job.ask("waits", &[IMPORTED]);
        assert_eq!(waits["waiting_ns"], json!([0, 300_000]), "{waits}");
        assert_no_findings(job);
    });
}

#[test]
fn a_cut_file_gives_its_whole_chunks_as_a_partial_trace() {
    on_open_mpi(|job| {
        job.write_trace(long_exchange(20_000));
        round_trip(job);
        let file = fs::File::options().write(true).open(job.path("archive/traces/1.evt")).unwrap();
        for (length, least, most) in [(400_000, 5_000, 12_000), (1_000, 0, 0)] {
            file.set_len(length).unwrap();
            let warnings = import(job, "archive").succeeded().stderr;
            assert!(warnings.contains("rank 1"), "{warnings}");
            let rows = job.ask("profile", &[IMPORTED, "--by", "function"]);
            let row = list(&rows["rows"]).iter().find(|row| row["function"] == "MPI_Recv");
            let (calls, bytes) =
                row.map_or((0, 0), |row| (number(&row["calls"]), number(&row["bytes_received"])));
            assert!((least..=most).contains(&calls) && bytes == 50 * calls * (calls + 1), "{rows}");
            assert_eq!(job.ask("info", &[IMPORTED])["complete"], false);
            assert_no_findings(job);
        }
    });
}

#[test]
fn what_is_no_archive_is_refused_and_leaves_nothing() {
    on_open_mpi(|job| {
        job.write_trace(long_exchange(3));
        job.tool(&["export", "--to", "otf2", "--output", "archive"]).succeeded();
        fs::write(job.path("text.otf2"), "This is no anchor file, however long it goes on.").unwrap();
        let definitions = fs::read(job.path("archive/traces.def")).unwrap();
        fs::write(job.path("archive/traces.def"), &definitions[..definitions.len() / 2]).unwrap();
        let before = fs::read_dir(job.folder()).unwrap().count();
        for (archive, reason) in [
            ("nowhere", "cannot read nowhere"),
            ("traces", "holds no OTF2 archive"),
            ("text.otf2", "it is no OTF2 archive"),
            ("archive/traces.def", "Name the file that ends in .otf2"),
            ("archive", "are cut short"),
        ] {
            let outcome = import(job, archive);
            assert!(outcome.status == 2 && outcome.stderr.contains(reason), "{archive}: {outcome:?}");
            assert_eq!(fs::read_dir(job.folder()).unwrap().count(), before);
        }
        let onto_a_recording = job.tool(&["import", "archive", "--output", "traces", "--force"]);
        assert!(onto_a_recording.stderr.contains("never replaced"), "{onto_a_recording:?}");
    });
}
