//! Each export, read by the library of the tool that it is for, agrees with `profile`, `matrix` and `waits`.

use std::collections::BTreeMap;
use std::fs;

use c_tests::{
    Job, Matrix, Value, cells, json, list, number, on_each_mpi, on_open_mpi, python, source, tool,
};
use trace_format::builder::TraceBuilder;
use trace_format::*;

/// Each format with the ending of its output.
const FORMATS: [(&str, &str); 4] =
    [("otf2", "otf2"), ("perfetto", "pftrace"), ("cube", "cubex"), ("parquet", "parquet")];

/// The summaries of `export/read.py`.
struct Exports {
    otf2: Value,
    perfetto: Value,
    cube: Value,
    parquet: Value,
}

fn exports(job: &mut Job, filters: &[&str]) -> Exports {
    let mut words = [python(), source("export/read.py")].map(|path| path.display().to_string()).to_vec();
    for (format, ending) in FORMATS {
        let output = format!("out.{ending}");
        job.tool(&[&["export", "--force", "--to", format, "--output", &output], filters].concat())
            .succeeded();
        words.push(if format == "otf2" { output + "/traces.otf2" } else { output });
    }
    let read = job.traced(false).launch(&words).succeeded().json();
    job.traced(true);
    let [otf2, perfetto, cube, parquet] = [0, 1, 2, 3].map(|index| read[index].clone());
    Exports { otf2, perfetto, cube, parquet }
}

/// The summaries of some of Parquet's tables.
fn tables(job: &mut Job, names: &[&str]) -> Vec<Value> {
    let mut words = [python(), source("export/read.py")].map(|path| path.display().to_string()).to_vec();
    for table in names {
        let output = format!("{table}.parquet");
        job.tool(&["export", "--force", "--to", "parquet", "--table", table, "--output", &output])
            .succeeded();
        words.push(output);
    }
    let read = job.traced(false).launch(&words).succeeded().json();
    job.traced(true);
    list(&read).to_vec()
}

/// The sum of an object's numbers.
fn total(by_name: &Value) -> u64 {
    by_name.as_object().unwrap().values().map(number).sum()
}

/// From a list of `[from, to, bytes]`.
fn matrix_of(messages: &Value) -> Matrix {
    cells(list(messages).iter().map(|each| (number(&each[0]), number(&each[1]), 1, number(&each[2]))))
}

/// Exports the newest run, which is complete, and compares all that the formats have in common.
fn agreeing_exports(job: &mut Job) -> Exports {
    let read = exports(job, &[]);
    let Exports { otf2, perfetto, cube, parquet } = &read;
    let (calls, times) = (job.calls(), job.by_function("time_ns"));
    for (summary, (format, _)) in [otf2, perfetto, cube, parquet].into_iter().zip(FORMATS) {
        assert_eq!(summary["calls"], json!(calls), "the calls in {format}");
        for (function, &time) in &times {
            // The profile rounds sums of clock ticks, and an export each time by itself.
            let exported = summary["time_ns"][function].as_u64().unwrap();
            assert!(
                exported.abs_diff(time) <= 2 * calls[function],
                "{function} in {format}: {exported}, not {time}"
            );
        }
    }
    let messages = job.matrix(&[]);
    assert_eq!(matrix_of(&otf2["sent"]), messages);
    assert_eq!(matrix_of(&otf2["received"]), messages);
    assert_eq!(matrix_of(&otf2["accessed"]), job.matrix(&["--traffic", "rma"]));
    assert_eq!(otf2["open_requests"], 0);
    let flows: Matrix = messages.iter().map(|(&pair, &(count, _))| (pair, (count, 0))).collect();
    assert_eq!(matrix_of(&perfetto["flows"]), flows);
    for column in ["bytes_sent", "bytes_received", "bytes_read", "bytes_written"] {
        let bytes = job.by_function(column);
        assert_eq!(cube["metrics"].get(column).unwrap_or(&json!({})), &json!(bytes), "{column}");
        let in_rows: i64 = list(&parquet["rows"]).iter().map(|row| row[column].as_i64().unwrap()).sum();
        assert_eq!(in_rows as u64, bytes.values().sum::<u64>(), "{column}");
    }
    read
}

/// Rank 1 waits 40 µs for each of three messages from rank 0.
fn late_sender() -> TraceBuilder {
    (0..3).map(|round| round * 100_000).fold(TraceBuilder::ranks(2), |trace, at| {
        trace
            .rank(0, |r| r.tag(7).line(5).at(at + 50_000..at + 51_000).send(1, 8))
            .rank(1, |r| r.tag(7).line(9).at(at + 10_000..at + 52_000).recv(0, 8))
    })
}

#[test]
fn messages_on_every_kind_of_communicator() {
    on_each_mpi(|job| {
        job.run("patterns/communicators.c", 3, &[]);
        let read = agreeing_exports(job);
        assert!(
            list(&read.otf2["comms"]).iter().any(|name| name == "dup_with_info"),
            "{}",
            read.otf2["comms"]
        );
    });
}

#[test]
fn one_sided_operations() {
    on_each_mpi(|job| {
        // The default component of Open MPI 4.1 crashes in MPI_Compare_and_swap.
        job.env("OMPI_MCA_osc", "sm").run("standard/one_sided.c", 2, &[]);
        let records = &agreeing_exports(job).otf2["records"];
        let count = |name: &str| records[name].as_u64().unwrap();
        let completions = count("RmaOpCompleteBlocking") + count("RmaOpCompleteNonBlocking");
        assert_eq!(count("RmaPut") + count("RmaGet"), completions);
        assert_eq!(["RmaWinCreate", "RmaWinDestroy", "RmaRequestLock", "RmaReleaseLock"].map(count), [2; 4]);
    });
}

#[test]
fn requests_callbacks_threads_and_files() {
    let programs = [
        ("standard/persistent.c", 2),
        ("standard/cancelled.c", 2),
        ("standard/intercommunicator.c", 3),
        ("standard/files.c", 2),
        ("threads/handed_over.c", 2),
        ("harmless/callbacks.c", 1),
    ];
    for (program, ranks) in programs {
        on_open_mpi(|job| {
            job.run(program, ranks, &[]);
            agreeing_exports(job);
        });
    }
}

#[test]
fn a_fold_of_polls_is_one_item_with_its_count() {
    on_open_mpi(|job| {
        job.run("patterns/polling.c", 1, &[]);
        let read = agreeing_exports(job);
        assert_eq!(read.otf2["calls"]["MPI_Test"], 200_000);
        assert!(list(&read.parquet["rows"]).len() < 100);
        assert_eq!(read.otf2["records"]["Enter"], list(&read.parquet["rows"]).len());
    });
}

#[test]
fn regions_counters_and_collectives() {
    on_open_mpi(|job| {
        let include = format!("-I{}", source("../include").display());
        job.env("MPITRACE_COUNTERS", "page-faults").run_built_with("attribution/regions.c", 2, &[&include]);
        let Exports { otf2, perfetto, cube, parquet } = agreeing_exports(job);
        assert_eq!(otf2["regions"]["step"], 8);
        assert_eq!(otf2["regions"], perfetto["regions"]);
        assert_eq!(otf2["records"]["MpiCollectiveEnd"], 8);
        assert!(perfetto["counters"]["1: page-faults, thread 0"].as_u64().unwrap() >= 6000, "{perfetto}");
        assert_eq!(otf2["highest"]["1: page-faults"], perfetto["counters"]["1: page-faults, thread 0"]);
        let counted = |rank| number(&otf2["highest"][format!("{rank}: page-faults")]);
        assert_eq!(total(&cube["metrics"]["page-faults"]), counted(0) + counted(1));
        assert_eq!(cube["metrics"]["visits"]["step"], 8);
        assert!(list(&cube["names"]).iter().any(|name| name == "level[1]"), "{}", cube["names"]);
        assert!(list(&parquet["rows"]).iter().any(|row| row["region"] == "all/step/level[1]"));
    });
}

#[test]
fn cube_has_the_wait_patterns_and_parquet_the_arguments() {
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        let Exports { cube, parquet, perfetto, .. } = agreeing_exports(job);
        assert_eq!(cube["metrics"]["late_sender"], json!({"MPI_Recv": 120_000}));
        assert_eq!(perfetto["counters"], json!({"0: bytes sent": 24, "1: bytes received": 24}));
        let expected = json!({"rank": 1, "start_ns": 10_000, "end_ns": 52_000, "from_rank": 0, "to_rank": null,
                              "tag": 7, "bytes_received": 8, "line": 9, "comm": "MPI_COMM_WORLD"});
        for (column, value) in expected.as_object().unwrap() {
            assert_eq!(&parquet["rows"][3][column], value, "{column}");
        }
    });
}

/// Of the 1,000 ns of its region `step`, rank 0 is sampled in `solve` for 300, writes a file for 100, and sends for 10.
fn attributed() -> TraceBuilder {
    let line = |function: &str| NamedFrame::Line { function: function.into(), file: "app.c".into(), line: 1 };
    let samples = Samples {
        named: vec![line("main"), line("solve")],
        frames: vec![SampledFrame::named(None, 0), SampledFrame::named(Some(0), 1)],
        samples: [200, 300, 400].map(|at| Sample { at: Ticks(at), weight: Nanos(100), frame: 1 }).into(),
        ..Samples::default()
    };
    TraceBuilder::ranks(2)
        .rank(0, |r| {
            let step = r.at(0..0).init().region(RegionId::NONE, "step", None);
            r.samples(samples).within(step, 100..1100, |r| {
                r.stack(&["main"], step).at(500..600).plain_file(Function::write, "out.dat", 64);
                r.at(1000..1010).send(1, 8)
            })
        })
        .rank(1, |r| r.at(0..0).init().stack(&["main"], RegionId::NONE).at(200..1010).recv(0, 8))
        .each(|rank, r| r.stack(&["main"], RegionId::NONE).at(1200 - 100 * u64::from(rank)..1200).finalize())
}

#[test]
fn computation_and_file_access_are_where_they_happened() {
    on_open_mpi(|job| {
        job.write_trace(attributed());
        let Exports { otf2, perfetto, cube, .. } = exports(job, &[]);
        let metrics = &cube["metrics"];
        assert_eq!(metrics["computation"], json!({"solve": 300, "step": 590, "synthetic": 200 + 290}));
        assert_eq!(
            (&metrics["file_access"], &metrics["bytes_written"]),
            (&json!({"write": 100}), &json!({"write": 64}))
        );
        assert_eq!(total(&metrics["time"]), 2 * 1200);
        let waits = job.ask("waits", &[]);
        assert_eq!(
            total(&metrics["caused_waiting"]),
            list(&waits["caused_ns"]).iter().map(number).sum::<u64>()
        );
        assert_eq!(metrics["critical_path"]["(before MPI_Send)"], 1000);
        assert_eq!(total(&metrics["critical_path"]), 1200);

        assert_eq!(
            (&otf2["sampled_ns"], &otf2["file_bytes"]),
            (&json!({"solve": 300}), &json!({"out.dat": 64}))
        );
        assert_eq!(perfetto["regions"], json!({"step": 1, "write": 1}));
        assert_eq!(otf2["regions"], perfetto["regions"]);

        let [samples, files] = &tables(job, &["samples", "files"])[..] else {
            panic!("two tables were read")
        };
        let cells = |table: &Value, names: [&str; 3]| json!(names.map(|name| &table["rows"][0][name]));
        assert_eq!(cells(samples, ["at_ns", "path", "region"]), json!([200, "main;solve", "step"]));
        assert_eq!(cells(files, ["data_file", "time_ns", "bytes_written"]), json!(["out.dat", 100, 64]));
    });
}

#[test]
fn idle_threads_show_as_such() {
    on_open_mpi(|job| {
        const MS: u64 = 1_000_000;
        // A team of two has a region in the first 10 of 20 ms, in which the second thread works for half the time.
        let trace = TraceBuilder::ranks(1).rank(0, |r| {
            let region = r.at(0..0).init().stack(&["main", "body"], RegionId::NONE).current_site();
            let slice = |member, work, opened| WorkSlice {
                member,
                start: Ticks(0),
                end: Ticks(10 * MS),
                work: vec![(region, Ticks(work))],
                opened,
            };
            let opened = Opened { region, visits: 1, threads: 2, time: Ticks(10 * MS), ..Opened::default() };
            let slices = vec![slice(0, 10 * MS, vec![opened]), slice(1, 5 * MS, Vec::new())];
            r.team_work(TeamWork { most_threads: 2, slices }).line(9).at(18 * MS..20 * MS).barrier();
            r.at(20 * MS..20 * MS).finalize()
        });
        job.write_trace(trace);
        let Exports { otf2, perfetto, cube, .. } = exports(job, &[]);
        let idle = json!({"omp parallel": 5 * MS, "MPI_Barrier": 2 * MS, "synthetic": 8 * MS});
        assert_eq!(cube["metrics"]["idle_threads"], idle);
        assert_eq!(otf2["highest"]["0: idle threads"], 50.0);
        assert_eq!(perfetto["counters"]["0: idle threads (%)"], 0);
    });
}

#[test]
fn no_member_of_a_cube_file_fills_its_last_block() {
    on_open_mpi(|job| {
        let anchor_size = |job: &Job, name_length: usize| {
            let (folder, host) = (name_length.to_string(), "h".repeat(name_length));
            job.write_trace_to(&folder, TraceBuilder::ranks(1).rank(0, |r| r.host(&host).at(1..2).barrier()));
            job.tool(&["export", &folder, "--force", "--to", "cube", "--output", "out.cubex"]).succeeded();
            let size =
                String::from_utf8(fs::read(job.path("out.cubex")).unwrap()[124..135].to_vec()).unwrap();
            usize::from_str_radix(&size, 8).unwrap()
        };
        let first = anchor_size(job, 1);
        let missing = 512 - first % 512;
        assert_eq!(anchor_size(job, 1 + missing), first + missing + 1);
    });
}

#[test]
fn filters_apply() {
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        let cases: [(&[&str], _); 3] = [
            (&["--ranks", "1"], json!({"MPI_Recv": 3})),
            (&["--function", "send"], json!({"MPI_Send": 3})),
            (&["--since", "30us", "--until", "200us"], json!({"MPI_Send": 2, "MPI_Recv": 1})),
        ];
        for (filters, calls) in cases {
            let Exports { otf2, perfetto, cube, parquet } = exports(job, filters);
            for summary in [otf2, perfetto, cube, parquet] {
                assert_eq!(summary["calls"], calls, "{filters:?}");
            }
        }
    });
}

#[test]
fn cube_gives_the_root_no_time_of_calls_that_are_left_out() {
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        let cube = exports(job, &["--function", "send"]).cube;
        assert_eq!(cube["metrics"]["time"], json!({"MPI_Send": 3000}));
    });
}

#[test]
fn all_formats_have_only_the_events_that_were_kept() {
    on_open_mpi(|job| {
        job.env("MPITRACE_BUFFER", "16K").env("MPITRACE_KEEP", "1ms").run("long_jobs/steps.c", 1, &["3000"]);
        let Exports { otf2, perfetto, cube, parquet } = exports(job, &[]);
        for summary in [otf2, perfetto, cube, parquet] {
            assert_eq!(summary["calls"]["MPI_Finalize"], 1);
            assert!(summary["calls"]["MPI_Sendrecv"].as_u64().unwrap_or(0) < 3000, "{}", summary["calls"]);
        }
    });
}

#[test]
fn clocks_are_corrected() {
    on_open_mpi(|job| {
        // The second host's clock is behind, so that the message seems to arrive before it is sent.
        let trace = TraceBuilder::ranks(2)
            .rank(0, |r| r.host("a").at(900_000..901_000).send(1, 8).at(902_000..990_000).recv(1, 8))
            .rank(1, |r| r.host("b").at(10_000..20_000).recv(0, 8).at(30_000..31_000).send(0, 8));
        job.write_trace(trace);
        let Exports { otf2, parquet, .. } = exports(job, &[]);
        let time = |row: usize, column: &str| parquet["rows"][row][column].as_u64().unwrap();
        assert!(time(0, "start_ns") <= time(2, "end_ns") && time(3, "start_ns") <= time(1, "end_ns"));
        assert_eq!(otf2["hosts"], json!(["a", "b"]));
    });
}

#[test]
fn a_hung_job_with_a_missing_rank() {
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(3)
            .rank(0, |r| r.at(10..20).isend(2, 8).at(30..900).stuck().barrier())
            .rank(1, |r| r.at(10..20).polls(5, 6).call(Function::Iprobe, &[]).at(30..900).stuck().recv(0, 8));
        job.write_trace(trace);
        let Exports { otf2, perfetto, cube, parquet } = exports(job, &[]);
        for summary in [otf2, perfetto, parquet] {
            assert_eq!(summary["calls"], json!({"MPI_Isend": 1, "MPI_Iprobe": 5}));
            assert_eq!(summary["unfinished"], json!({"MPI_Barrier": 1, "MPI_Recv": 1}));
        }
        assert_eq!(cube["calls"], json!({"MPI_Isend": 1, "MPI_Iprobe": 5, "MPI_Barrier": 1, "MPI_Recv": 1}));
    });
}

#[test]
fn names_stay_text() {
    const NAME: &str = "</name>&\"'=1+1 żółć]]>";
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(1).rank(0, |r| {
            let region = r.host(NAME).region(RegionId::NONE, NAME, None);
            r.at(1..2).split(CommId(3), [0]).define(Definition::CommName(CommId(3), NAME.into()));
            r.within(region, 5..30, |r| r.on(CommId(3)).at(10..20).barrier())
        });
        job.write_trace(trace);
        let Exports { otf2, perfetto, cube, parquet } = exports(job, &[]);
        for names in [&otf2["hosts"], &otf2["comms"], &perfetto["comms"], &cube["names"]] {
            assert!(list(names).iter().any(|name| name == NAME), "{names}");
        }
        assert_eq!(["host", "comm", "region"].map(|column| &parquet["rows"][1][column]), [NAME; 3]);
    });
}

#[test]
fn the_manual_has_the_schema_and_a_working_pandas_example() {
    let manual = fs::read_to_string(source("../docs/export.md")).unwrap();
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        let mut documented = BTreeMap::new();
        for line in manual.lines().filter(|line| line.starts_with("| `")) {
            let cells: Vec<_> = line.split('|').map(str::trim).collect();
            documented.extend(cells[1].split(", ").map(|name| (name.trim_matches('`'), cells[2])));
        }
        for table in tables(job, &["calls", "messages", "waits", "samples", "files"]) {
            for column in list(&table["columns"]) {
                let name = column[0].as_str().unwrap();
                assert_eq!(documented.get(name).copied(), column[1].as_str(), "{column}");
            }
        }

        let example = manual.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
        let printed =
            job.traced(false).launch(&[python().to_str().unwrap(), "-c", example]).succeeded().stdout;
        let lines: Vec<Vec<_>> = printed.lines().map(|line| line.split_whitespace().collect()).collect();
        assert!(lines.contains(&vec!["MPI_Recv", "3", "126000"]), "{printed}");
        assert!(lines.contains(&vec!["0", "24"]), "{printed}");
    });
}

#[test]
fn nothing_is_overwritten_without_force() {
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        for (format, _) in FORMATS {
            let export = ["export", "--to", format, "--output", format];
            job.tool(&export).succeeded();
            let again = job.tool(&export);
            assert!(again.status == 2 && again.stderr.contains("--force"), "{again:?}");
            job.tool(&[&export[..], &["--force"]].concat()).succeeded();
        }
        let onto_the_trace = job.tool(&["export", "--to", "otf2", "--output", "traces", "--force"]);
        assert_eq!(onto_the_trace.status, 2);
        job.assert_calls(&[("MPI_Send", 3)]);
    });
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    on_open_mpi(|job| {
        let mut random = fastrand::Rng::with_seed(1);
        let trace = TraceBuilder::ranks(1).rank(0, |r| {
            (0..30_000).fold(r, |r, call| r.at(call * 1000..call * 1000 + random.u64(..900)).barrier())
        });
        job.write_trace(trace);
        let before = job.files_in("");
        for (format, _) in FORMATS {
            // With the signal ignored, a write past the limit fails as one on a full disk does.
            let script = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" export --to {format} --output out");
            let outcome = job.traced(false).launch(&["sh", "-c", &script, tool().to_str().unwrap()]);
            assert!(
                outcome.status == 2 && outcome.stderr.contains("cannot write out"),
                "{format}: {outcome:?}"
            );
            assert_eq!(job.files_in(""), before);
            assert_eq!(fs::read_dir(job.folder()).unwrap().count(), 1);
        }
    });
}

#[test]
fn a_missing_otf2_library_names_its_package() {
    on_open_mpi(|job| {
        job.write_trace(late_sender());
        let outcome = job.tool(&["export", "--to", "otf2", "--output", "out", "--otf2-library", "none.so"]);
        assert!(outcome.status == 2 && outcome.stderr.contains("otf2-tools"), "{outcome:?}");
        assert!(!job.path("out").exists());
    });
}
