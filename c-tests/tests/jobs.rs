//! `trace-tools jobs`, and the telling apart of the runs of a batch system.

use std::fs;
use std::time::Instant;

use c_tests::{Job, Value, json, list, on_open_mpi};
use trace_format::builder::TraceBuilder;
use trace_format::{Header, Phase, Retention};

const HOUR: u64 = 3_600_000_000_000;

/// A run of four hours, whose ranks each spend the last `hours` in MPI.
fn run(ranks: u32, hours: u64, describe: impl Fn(u32, &mut Header)) -> TraceBuilder {
    TraceBuilder::ranks(ranks).each(|rank, r| {
        describe(rank, &mut r.header);
        r.at((4 - hours) * HOUR..4 * HOUR).barrier()
    })
}

fn of(user: &str, program: &str, id: &str) -> impl Fn(u32, &mut Header) {
    move |_, header| {
        (header.user, header.command) = (user.into(), vec![program.into()]);
        (header.run_key, header.job_id) = (id.into(), Some(id.into()));
    }
}

fn write_site(job: &Job) {
    job.write_trace_to("site/ann/1", run(2, 1, of("ann", "ocean", "1")));
    job.write_trace_to("site/ann/1", run(4, 3, of("ann", "air", "2")));
    let killed = run(2, 2, of("bob", "ocean", "3")).rank(1, |r| r.ending(Phase::Killed));
    job.write_trace_to("site/bob/deep/3", killed);
}

fn columns(rows: &Value, names: &[&str]) -> Value {
    list(rows).iter().map(|row| Value::from_iter(names.iter().map(|&name| row[name].clone()))).collect()
}

#[test]
fn runs_users_and_programs_are_sorted_by_their_time_in_mpi() {
    on_open_mpi(|job| {
        write_site(job);
        let answer = job.ask("jobs", &["site", "site/ann"]);
        assert_eq!(
            columns(&answer["jobs"], &["job", "ranks", "state", "mpi_share", "folder"]),
            json!([
                ["2", 4, "finished", 0.75, "site/ann/1"],
                ["3", 2, "died", 0.5, "site/bob/deep/3"],
                ["1", 2, "finished", 0.25, "site/ann/1"]
            ])
        );
        let sums = |key: &str| columns(&answer[key], &["name", "runs", "mpi_core_seconds"]);
        assert_eq!(sums("users"), json!([["ann", 2, 14.0 * 3600.0], ["bob", 1, 4.0 * 3600.0]]));
        assert_eq!(sums("programs"), json!([["air", 1, 12.0 * 3600.0], ["ocean", 2, 6.0 * 3600.0]]));
        assert!(job.tool(&["jobs", "site"]).stdout.starts_with("3 runs, 32.0 core hours. MPI takes 56.2%"));
        assert_eq!(job.tool(&["jobs", "--csv", "site"]).stdout.lines().count(), 4);
    });
}

#[test]
fn options_pick_runs_and_filters_pick_calls() {
    on_open_mpi(|job| {
        write_site(job);
        let rows = |options: &[&str]| {
            columns(&job.ask("jobs", &[options, &["site"]].concat())["jobs"], &["job", "mpi_share"])
        };
        assert_eq!(rows(&["--user", "ANN", "--program", "oc*"]), json!([["1", 0.25]]));
        assert_eq!(rows(&["--job", "3", "--function", "send"]), json!([["3", 0.0]]));
        assert_eq!(rows(&["--user", "carl"]), json!([]));
    });
}

#[test]
fn an_unreadable_folder_is_named_and_skipped() {
    on_open_mpi(|job| {
        write_site(job);
        fs::write(job.path("site/bob/broken.mpit"), "no trace").unwrap();
        std::os::unix::fs::symlink("..", job.path("site/ann/loop")).unwrap();
        let outcome = job.tool(&["jobs", "--json", "site", "gone"]).succeeded();
        assert_eq!(outcome.json()["total"]["runs"], 3);
        assert!(
            outcome.stderr.contains("skipped site/bob") && outcome.stderr.contains("skipped gone"),
            "{outcome:?}"
        );
        assert_eq!(job.tool(&["jobs", "gone"]).status, 2);
    });
}

#[test]
fn jobs_with_one_key_stay_apart_where_only_their_first_ranks_know_their_ids() {
    for key in ["", "the same"] {
        on_open_mpi(|job| {
            for (id, start) in [(1, 0), (2, 10 * HOUR)] {
                let describe = |rank, header: &mut Header| {
                    (header.run_key, header.nonce) = (key.into(), id);
                    header.job_id = (rank == 0).then(|| format!("{id}.server"));
                    header.opened.realtime.0 -= 20 * HOUR - start;
                };
                job.write_trace_to("new", run(2, id, describe));
                fs::create_dir_all(job.path("traces")).unwrap();
                for (rank, file) in job.files_in("new").iter().enumerate() {
                    fs::rename(file, job.path(format!("traces/{id}-{rank}.mpit"))).unwrap();
                }
            }
            let rows = columns(&job.ask("jobs", &[])["jobs"], &["job", "complete", "mpi_share"]);
            assert_eq!(rows, json!([["2.server", true, 0.5], ["1.server", true, 0.25]]), "{key:?}");
        });
    }
}

#[test]
#[ignore = "a measurement; use --release and --nocapture"]
fn time_for_many_runs() {
    for count in [1000, 10_000] {
        on_open_mpi(|job| {
            for id in 0..count {
                let describe = |rank, header: &mut Header| {
                    of("ann", "app", &id.to_string())(rank, header);
                    header.retention = Retention::Totals;
                };
                job.write_trace_to(&format!("site/{id}"), run(4, 1, describe));
                job.write_trace_to("study", run(2 << (id % 2), 1, describe));
            }
            let timed = |command, folder| {
                let start = Instant::now();
                let answer = job.ask(command, &[folder]);
                println!("{command}, {count} runs: {:?}", start.elapsed());
                answer
            };
            assert_eq!(timed("jobs", "site")["total"]["runs"], count);
            assert_eq!(list(&timed("scale", "study")["runs"][0]["folders"]).len(), count / 2);
        });
    }
}
