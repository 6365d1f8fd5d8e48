//! Pages of `trace-tools report`, driven in headless Chromium by the scenes of `report/scenes.py`.

use std::fs;

use c_tests::{Job, on_open_mpi, python, source, tool, wait_until};
use trace_format::builder::{ReceiveFrom, TraceBuilder};
use trace_format::{CommId, Definition, Opened, RegionId, TeamWork, Ticks, WorkSlice};

const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// Writes the page of the job's trace, and plays a scene on it.
#[track_caller]
fn play(job: &mut Job, scene: &str, filters: &[&str]) {
    job.tool(&[&["report"], filters].concat()).succeeded();
    job.traced(false).env("TRACE_TOOLS", tool());
    job.launch(&[python(), source("report/scenes.py"), scene.into()]).succeeded();
}

#[test]
fn zooming_hovering_sorting_and_following_a_wait_to_its_cause() {
    // Rank 0 works for 6 ms of each step, or 36 ms of the last, and its message goes on through rank 1.
    let step = |trace: TraceBuilder, step: u64| {
        let start = step * 10 * MS;
        let sent = step * 10 * MS + if step == 9 { 36 * MS } else { 6 * MS };
        let at = |from: u64, to: u64| sent + from * US..sent + to * US;
        trace
            .rank(0, |r| r.line(10).at(at(0, 10)).send(1, 1000))
            .rank(1, |r| r.line(20).at(start + MS..sent + 100 * US).recv(0, 1000))
            .rank(1, |r| r.line(21).at(at(200, 210)).send(2, 2000))
            .rank(2, |r| r.line(30).at(start + MS..sent + 300 * US).recv(1, 2000))
            .each(|_, r| r.line(40).at(at(400, 4000)).allreduce(8))
    };
    let trace = TraceBuilder::ranks(3).each(|rank, r| r.host(if rank < 2 { "a" } else { "b" }).tag(7));
    on_open_mpi(|job| {
        job.write_trace((0..10).fold(trace, step));
        play(job, "chain", &[]);
    });
}

#[test]
fn the_timeline_shows_when_threads_idle() {
    // Both threads work throughout the second half of the run.
    let (start, end, time) = (Ticks(50 * MS), Ticks(100 * MS), Ticks(50 * MS));
    let trace = TraceBuilder::ranks(1).rank(0, |rank| {
        let region = rank.at(0..0).init().line(5).current_site();
        let opened = vec![Opened { region, visits: 1, threads: 2, time, ..Opened::default() }];
        let worker = WorkSlice { member: 1, start, end, work: vec![(region, time)], opened: Vec::new() };
        let slices = vec![WorkSlice { member: 0, opened, ..worker.clone() }, worker];
        rank.team_work(TeamWork { most_threads: 2, slices }).at(100 * MS..100 * MS).finalize()
    });
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "threads", &[]);
    });
}

#[test]
fn lammps_has_the_numbers_of_the_command_line() {
    on_open_mpi(|job| {
        let input = source("applications/liquid.lammps");
        job.launch(&job.mpirun("lmp", 4, &["-in", input.to_str().unwrap()])).succeeded();
        play(job, "lammps", &[]);
    });
}

#[test]
fn a_deadlock_comes_first_with_its_calls() {
    on_open_mpi(|job| {
        let running = job.start("report/deadlock.c", 2, &[]);
        wait_until("check sees the deadlock", || job.tool(&["check"]).status == 1);
        running.kill();
        play(job, "deadlock", &[]);
    });
}

#[test]
fn a_race_shows_the_match_and_the_one_that_was_possible() {
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(3)
            .rank(0, |r| r.at(10..40).recv(ReceiveFrom::Any(1), 8).at(50..60).recv(ReceiveFrom::Any(2), 8))
            .rank(1, |r| r.at(20..30).send(0, 8))
            .rank(2, |r| r.at(25..35).send(0, 8));
        job.write_trace(trace);
        play(job, "race", &[]);
    });
}

#[test]
fn a_wide_run_is_summed_and_a_part_of_it_has_every_call() {
    let trace = TraceBuilder::ranks(1000).each(|rank, r| {
        let work = if rank == 77 { 90 * US } else { 10 * US };
        (0..160)
            .map(|step| step * 100 * US)
            .fold(r, |r, start| r.at(start + work..start + 100 * US).barrier())
    });
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "wide", &[]);
        play(job, "part", &["--ranks", "76-79", "--since", "2ms", "--until", "4ms"]);
    });
}

#[test]
fn names_stay_text() {
    const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!-- `&amp;` @@data@@ \"'";
    let trace = TraceBuilder::ranks(1).rank(0, |r| {
        r.header.command = vec![HOSTILE.into()];
        let region = r.host(HOSTILE).region(RegionId::NONE, HOSTILE, None);
        r.at(1..2).split(CommId(3), [0]).define(Definition::CommName(CommId(3), HOSTILE.into()));
        r.within(region, 5 * US..30 * US, |r| r.on(CommId(3)).at(10 * US..20 * US).send(0, 8));
        r.at(40 * US..41 * US).finalize()
    });
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "names", &[]);
    });
}

#[test]
fn a_section_without_data_says_so_and_only_a_report_is_replaced() {
    on_open_mpi(|job| {
        job.write_trace(TraceBuilder::ranks(1).rank(0, |r| r.at(0..10).init().at(10..20).finalize()));
        fs::write(job.path("report.html"), "my notes").unwrap();
        let refused = job.tool(&["report"]);
        assert!(refused.status == 2 && refused.stderr.contains("--force"), "{refused:?}");
        assert_eq!(fs::read_to_string(job.path("report.html")).unwrap(), "my notes");
        job.tool(&["report", "--force"]).succeeded();
        play(job, "empty", &[]);
    });
}

#[test]
fn a_summary_has_a_page_of_its_totals_and_no_export() {
    on_open_mpi(|job| {
        job.env("MPITRACE_MODE", "summary").run("patterns/ring.c", 2, &[]);
        play(job, "totals", &[]);
        let refused = job.tool(&["export", "--to", "parquet", "--output", "out"]);
        assert!(refused.status == 2 && refused.stderr.contains("MPITRACE_MODE=summary"), "{refused:?}");
    });
}

/// A loop with more calls than the page searches for iterations.
fn long_loop() -> TraceBuilder {
    TraceBuilder::ranks(1)
        .rank(0, |r| (0..300_000).fold(r, |r, step| r.at(step * US..step * US + 100).barrier()))
}

#[test]
fn the_search_for_iterations_is_bounded() {
    on_open_mpi(|job| {
        job.write_trace(long_loop());
        job.tool(&["report"]).succeeded();
        assert!(fs::read_to_string(job.path("report.html")).unwrap().contains("Iterations after 2"));
    });
}

#[test]
fn an_interruption_leaves_nothing() {
    on_open_mpi(|job| {
        job.write_trace(long_loop());
        let before = job.files_in("");
        for words in [&["report"][..], &["predict", "--save-machine", "fitted"]] {
            let mut running = job.spawn_tool(words);
            wait_until("the output is begun", || job.files_in("") != before);
            running.signal(libc::SIGTERM);
            assert_eq!(running.wait().status, 128 + libc::SIGTERM);
            assert_eq!(job.files_in(""), before);
        }
    });
}
