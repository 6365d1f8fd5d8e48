//! What the commands that read a trace share: folders, runs, filters, formats and refusals.

use std::fs;

use c_tests::{Job, cells, json, on_open_mpi, ring, tool};
use trace_format::builder::TraceBuilder;
use trace_format::{CommId, Nanos, RegionId, Retention};

const SECOND: u64 = 1_000_000_000;

/// Each rank sends 100 bytes to the next at 1 s, and 10 more to its partner on a communicator at 3 s.
fn exchange(ranks: u32) -> TraceBuilder {
    TraceBuilder::ranks(ranks).each(|rank, r| {
        let next = (rank + 1) % ranks;
        let previous = (rank + ranks - 1) % ranks;
        let pair = CommId(3);
        r.host(&format!("node{}", rank / 2)).at(0..0).init().split(pair, [rank & !1, rank | 1]);
        r.line(10).at(SECOND..2 * SECOND).sendrecv(next, previous, 100);
        let region = r.region(RegionId::NONE, "halo", None);
        r.stack(&["swap"], region)
            .on(pair)
            .at(3 * SECOND..3 * SECOND)
            .send(!rank & 1, 10)
            .recv(!rank & 1, 10);
        r.line(20).at(4 * SECOND..4 * SECOND).finalize()
    })
}

fn with_trace(test: impl FnOnce(&mut Job)) {
    on_open_mpi(|job| {
        job.write_trace(exchange(4));
        test(job);
    });
}

#[track_caller]
fn assert_refused(job: &Job, line: &str, text: &str) {
    let outcome = job.tool(&Vec::from_iter(line.split(' ')));
    let refused = outcome.status == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(text);
    assert!(refused, "`{line}` should say `{text}`: {outcome:?}");
}

#[test]
fn the_folder_may_come_first_or_last_or_from_the_environment() {
    with_trace(|job| {
        let expected = job.tool(&["matrix", "--format", "csv"]).succeeded().stdout;
        assert!(expected.starts_with("from,to,messages,bytes\n0,1,2,110\n1,0,1,10\n"), "{expected}");
        fs::rename(job.path("traces"), job.path("other")).unwrap();
        assert_eq!(job.tool(&["matrix", "other/", "--format", "CSV"]).stdout, expected);
        assert_eq!(job.tool(&["matrix", "--format=csv", "other"]).stdout, expected);
        assert_eq!(job.env("MPITRACE_DIR", "other").tool(&["matrix", "--format", "csv"]).stdout, expected);
    });
}

#[test]
fn a_folder_without_a_readable_trace_gets_advice() {
    with_trace(|job| {
        let whole = fs::read(&job.files_in("traces")[0]).unwrap();
        let newer = [&whole[..8], &99u32.to_le_bytes(), &whole[12..]].concat();
        for (path, bytes) in
            [("notes/a.txt", &b"text"[..]), ("foreign/a.mpit", &[7; 99]), ("newer/a.mpit", &newer)]
        {
            fs::create_dir(job.path(path).parent().unwrap()).unwrap();
            fs::write(job.path(path), bytes).unwrap();
        }
        fs::create_dir(job.path("empty")).unwrap();
        for command in ["info", "dump", "matrix", "profile"] {
            assert_refused(job, &format!("{command} trace"), "there is no folder trace. Name a folder");
            assert_refused(job, &format!("{command} empty"), "is empty. To record a trace");
            assert_refused(job, &format!("{command} notes"), "has no trace files");
            assert_refused(job, &format!("{command} foreign"), "a.mpit is not a trace file");
            assert_refused(job, &format!("{command} newer"), "use a newer trace-tools");
        }
    });
}

#[test]
fn a_named_pipe_among_the_files_hangs_nothing() {
    with_trace(|job| {
        job.launch(&["mkfifo", "traces/pipe.mpit"]).succeeded();
        assert!(job.tool(&["matrix"]).succeeded().stderr.contains("pipe.mpit"));
    });
}

#[test]
fn filters_keep_the_same_calls_in_every_command() {
    with_trace(|job| {
        let pairs = cells((0..4).map(|rank| (rank, rank ^ 1, 1, 10)));
        let comm = job.rows("comm").into_iter().find(|row| row["bytes_sent"] == 20).unwrap()["comm"].clone();
        let cases: [(&[&str], _); 7] = [
            (&["--function", "sendrecv"], ring(4, 1, 100)),
            (&["--function", "MPI_S?nd,recv"], pairs.clone()),
            (&["--until", "2.5s"], ring(4, 1, 100)),
            (&["--since", "2500 ms"], pairs.clone()),
            (&["--region", "halo"], pairs),
            (&["--comm", comm.as_str().unwrap(), "--since", "1s"], cells([(0, 1, 1, 10), (1, 0, 1, 10)])),
            (&["--ranks", "1, 2", "--comm", "world"], cells([(1, 2, 1, 100), (2, 3, 1, 100)])),
        ];
        for (filter, expected) in cases {
            assert_eq!(job.matrix(filter), expected, "{filter:?}");
            let profile = job.ask("profile", filter);
            let rows = profile["rows"].as_array().unwrap();
            let sum = |key: &str| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
            assert_eq!(sum("bytes_sent"), expected.values().map(|cell| cell.1).sum::<u64>(), "{filter:?}");
            let dump = job.tool(&[&["dump", "--format", "json"], filter].concat()).stdout;
            let calls = dump.lines().filter(|line| line.contains("\"MPI_")).count();
            assert_eq!(calls as u64, sum("calls"), "{filter:?}\n{dump}");
        }
    });
}

#[test]
fn a_filter_or_key_that_can_match_nothing_is_refused_with_what_there_is() {
    with_trace(|job| {
        assert_refused(job, "matrix --ranks 7-9", "the trace has ranks 0-3");
        assert_refused(job, "matrix --peers 7-9", "--peers keeps nothing");
        assert_refused(job, "matrix --function MPI_Snd", "no recorded function is called MPI_Snd");
        assert_refused(job, "profile --region hallo", "It has: halo");
        assert_refused(job, "profile --comm rows", "no communicator rows");
        assert_refused(job, "profile --by colour", "site");
        assert_refused(job, "dump --since 5", "give a unit");
        assert_refused(job, "dump --since 1min", "the trace ends at 4.00 s");
        assert_refused(job, "dump --since 2s --until 1s", "--until must be later");
        assert_refused(job, "info --run 2", "the folder holds 1 run");
        assert_refused(job, "profile --sysroot image.sif", "that is no folder");
    });
}

#[test]
fn the_newest_run_is_read_unless_a_number_or_a_job_picks_another() {
    on_open_mpi(|job| {
        for (ranks, id) in [(2, "71"), (4, "72")] {
            let trace = exchange(ranks).each(|_, r| {
                (r.header.run_key, r.header.job_id) = (id.into(), Some(id.into()));
                r.header.opened.realtime.0 += u64::from(ranks);
                r
            });
            job.write_trace(trace);
        }
        let ranks = |options| job.ask("matrix", options)["ranks"].clone();
        assert_eq!([ranks(&[]), ranks(&["--run", "1"]), ranks(&["--job", "71"])], [4, 2, 2]);
        assert!(job.tool(&["profile"]).stderr.contains("holds 2 runs"));
        assert_eq!(job.tool(&["profile", "--run", "2"]).stderr, "");
        assert_refused(job, "info --job 73", "There are: 71, 72");
    });
}

#[test]
fn a_profile_opens_with_the_share_of_mpi_and_has_the_spread_over_ranks() {
    on_open_mpi(|job| {
        let waiting = |rank| (3 - u64::from(rank)) * SECOND;
        let trace = TraceBuilder::ranks(3).each(|rank, r| r.line(7).at(waiting(rank)..4 * SECOND).barrier());
        job.write_trace(trace);
        let table = job.tool(&["profile"]).stdout;
        assert!(
            table.starts_with("synthetic, 3 ranks, 4.00 s. MPI takes 50.0% (rank 2: 75.0%, rank 0: 25.0%)."),
            "{table}"
        );
        assert!(table.contains("main app.c:7"), "{table}");
        let row = &job.rows("function")[0];
        assert_eq!(
            ["min_ns", "mean_ns", "max_ns"].map(|key| &row[key]),
            [SECOND, 2 * SECOND, 3 * SECOND].each_ref()
        );
    });
}

#[test]
fn every_key_of_a_profile_divides_the_same_totals() {
    with_trace(|job| {
        for keys in ["function", "rank", "host", "thread", "comm", "size", "site", "region", "Rank, size"] {
            let rows = job.rows(keys);
            let sum = |key: &str| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
            assert_eq!([sum("calls"), sum("time_ns"), sum("bytes_sent")], [24, 4 * SECOND, 440], "{keys}");
        }
    });
}

/// Each of 100 seconds has a quarter in `MPI_Sendrecv`, and a reduction.
fn write_long_job(job: &Job, folder: &str, retention: Retention) {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        r.header.retention = retention;
        for step in 0..100 {
            let (start, end) = (step * SECOND, (step + 1) * SECOND);
            r.line(step as u32 % 3 + 1).at(start + 1..start + 1 + SECOND / 4).sendrecv(
                1 - rank,
                1 - rank,
                step,
            );
            r.line(9).at(end..end).allreduce(8).flush();
        }
        r
    });
    job.write_trace_to(folder, trace);
}

#[test]
fn totals_give_the_same_answers_as_the_events_that_they_replace() {
    on_open_mpi(|job| {
        write_long_job(job, "whole", Retention::Everything);
        write_long_job(job, "recent", Retention::Recent(Nanos(10 * SECOND)));
        write_long_job(job, "summary", Retention::Totals);
        let questions: [(&str, &[&str]); 4] = [
            ("matrix", &["--traffic", "all"]),
            ("matrix", &["--side", "recv", "--function", "sendrecv", "--ranks", "1"]),
            ("profile", &["--by", "site,rank,thread,comm,size"]),
            ("profile", &["--comm", "world"]),
        ];
        for folder in ["recent", "summary"] {
            for (command, options) in questions {
                let [found, whole] = [folder, "whole"].map(|it| job.ask(command, &[options, &[it]].concat()));
                assert_eq!(found, whole, "{command} {options:?} {folder}");
            }
            let info = job.ask("info", &[folder]);
            assert_eq!([&info["calls"], &info["complete"]], [&json!(400), &json!(true)]);
            assert_eq!(info["totals_only"], folder == "summary");
            assert_eq!(job.tool(&["profile", folder]).stderr, "");
        }
        let late = |folder| job.ask("profile", &["--since", "95s", folder]);
        assert_eq!(late("recent"), late("whole"));
    });
}

#[test]
fn commands_that_need_events_refuse_a_summary_and_say_what_was_kept() {
    on_open_mpi(|job| {
        write_long_job(job, "recent", Retention::Recent(Nanos(10 * SECOND)));
        write_long_job(job, "summary", Retention::Totals);
        for command in ["dump", "waits", "advise", "iterations"] {
            assert_refused(job, &format!("{command} summary"), "only totals (MPITRACE_MODE=summary)");
            let warnings = job.tool(&[command, "recent"]).succeeded().stderr;
            assert!(warnings.contains("MPITRACE_KEEP dropped events up to"), "{command}: {warnings}");
        }
        assert_refused(job, "matrix summary --since 1s", "--since and --until need events");

        let since = job.ask("info", &["recent"])["events_since_ns"].as_u64().unwrap();
        assert!((SECOND..=90 * SECOND).contains(&since), "{since}");
        let outcome = job.tool(&["profile", "recent", "--since", "1s"]);
        assert!(
            outcome.stdout.contains("take 25.0%") && outcome.stderr.contains("MPITRACE_KEEP"),
            "{outcome:?}"
        );
    });
}

#[test]
fn a_matrix_by_host_sums_its_ranks() {
    with_trace(|job| {
        assert_eq!(job.ask("matrix", &["--by", "host"])["hosts"], json!(["node0", "node1"]));
        let expected = cells([(0, 0, 3, 120), (0, 1, 1, 100), (1, 0, 1, 100), (1, 1, 3, 120)]);
        assert_eq!(job.matrix(&["--by", "host"]), expected);
    });
}

#[test]
fn tables_fit_the_terminal_at_any_size_of_job_and_need_few_open_files() {
    on_open_mpi(|job| {
        for ranks in [2, 24, 1000] {
            let folder = ranks.to_string();
            job.write_trace_to(&folder, exchange(ranks));
            for command in ["matrix", "profile", "info"] {
                let limited = ["sh", "-c", r#"ulimit -n "$((32 + $(nproc)))" && exec "$@""#, "sh"];
                let tool = tool();
                let words = [&limited[..], &[tool.to_str().unwrap(), command, &folder]].concat();
                let outcome = job.env("COLUMNS", "80").launch(&words).succeeded();
                let (table, lines) = (&outcome.stdout, || outcome.stdout.lines());
                assert!(lines().count() < 60 && lines().all(|line| line.chars().count() <= 80), "{table}");
                assert!(outcome.stderr.is_empty() && !table.contains('\x1b'), "{outcome:?}");
            }
        }
        assert!(job.tool(&["matrix", "2"]).stdout.contains("0      .  110 B"));
    });
}

#[test]
fn names_from_a_trace_stay_text() {
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(1).rank(0, |r| {
            r.host("=cmd()\x1b[2J")
                .stack(&["\x1b[31m"], RegionId::NONE)
                .at(1..2)
                .send(0, 1)
                .stuck()
                .recv(0, 1)
        });
        job.write_trace(trace);
        for line in ["info", "dump", "matrix --by host", "profile --by host,site"] {
            for format in ["table", "csv"] {
                let words = Vec::from_iter(line.split(' ').chain(["--format", format]));
                let text = job.tool(&words).succeeded().stdout;
                let formula = format == "csv" && text.split([',', '\n']).any(|cell| cell.starts_with('='));
                assert!(!text.contains('\x1b') && !formula, "{line}: {text:?}");
            }
        }
    });
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    on_open_mpi(|job| {
        let trace =
            TraceBuilder::ranks(1).rank(0, |r| (0..20_000).fold(r, |r, at| r.at(at..at + 1).barrier()));
        job.write_trace(trace);
        let shell =
            |line: &str| job.launch(&["bash", "-o", "pipefail", "-c", line, tool().to_str().unwrap()]);
        for format in ["table", "json", "csv"] {
            assert_eq!(shell(&format!(r#""$0" dump --format {format} | head -n 1"#)).succeeded().stderr, "");
        }
        assert!(shell(r#""$0" profile >/dev/full"#).failed().stderr.contains("cannot write the answer"));
    });
}

#[test]
fn every_command_has_help_with_examples() {
    on_open_mpi(|job| {
        let help = job.tool(&["--help"]).succeeded().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
        let rows = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let commands: Vec<_> = rows.filter(|name| !["", "help"].contains(name)).collect();
        assert!(commands.contains(&"matrix"), "{help}");
        for command in commands {
            let help = job.tool(&[command, "--help"]).succeeded().stdout;
            let examples = help.split_once("Example").map(|(_, examples)| examples);
            assert!(examples.is_some_and(|text| text.contains(&format!("trace-tools {command}"))), "{help}");
        }
    });
}

#[test]
fn json_and_csv_have_shorthands() {
    with_trace(|job| {
        for (command, format) in [("matrix", "json"), ("profile", "csv"), ("dump", "json")] {
            let short = job.tool(&[command, &format!("--{format}")]).succeeded().stdout;
            assert_eq!(short, job.tool(&[command, "--format", format]).stdout);
        }
        assert_refused(job, "matrix --json --format csv", "cannot be used with");
    });
}

#[test]
fn a_slip_gets_a_hint() {
    with_trace(|job| {
        assert_refused(job, "profile --function alreduce", "Did you mean MPI_Allreduce?");
        fs::create_dir(job.path("packed")).unwrap();
        for name in ["traces.tar.gz", "packed/a.mpit.gz"] {
            fs::write(job.path(name), "packed").unwrap();
        }
        assert_refused(job, "profile traces.tar.gz", "unpack it first");
        assert_refused(job, "profile packed", "unpack them first");
    });
}

#[test]
fn ranks_that_dropped_their_events_at_different_steps_are_still_in_step() {
    on_open_mpi(|job| {
        job.write_trace(TraceBuilder::ranks(2).each(|rank, r| {
            r.header.retention = Retention::Recent(Nanos((10 + 20 * u64::from(rank)) * SECOND));
            for start in (0..100).map(|step| step * SECOND) {
                r.line(1).at(start + 1..start + 2).sendrecv(1 - rank, 1 - rank, 8);
                r.line(2).at(start + SECOND / 2..start + SECOND).allreduce(8).flush();
            }
            r.finalize()
        }));
        let waits = job.tool(&["waits"]).succeeded().stderr;
        assert!(waits.lines().count() == 1 && waits.contains("MPITRACE_KEEP dropped"), "{waits}");
        assert_eq!(job.ask("iterations", &[])["ranks_out_of_step"], json!([]));
    });
}

#[test]
fn one_thread_is_enough() {
    with_trace(|job| {
        job.env("RAYON_NUM_THREADS", "1");
        for command in ["info", "matrix", "profile", "waits", "advise", "iterations", "predict", "report"] {
            job.tool(&[command]).succeeded();
        }
    });
}
