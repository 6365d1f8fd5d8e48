//! The pages of `report`, `scale` and `diff`, driven in headless Chromium by the scenes of `report/scenes.py`.

use std::fs;

use c_tests::{Job, on_open_mpi, python, source, tool, wait_until};
use trace_format::builder::{ReceiveFrom, TraceBuilder};
use trace_format::*;

const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// Writes the page of the job's trace, and plays a scene on it.
#[track_caller]
fn play(job: &mut Job, scene: &str, options: &[&str]) {
    job.tool(&[&["report"], options].concat()).succeeded();
    job.traced(false).env("TRACE_TOOLS", tool());
    job.launch(&[python(), source("report/scenes.py"), scene.into()]).succeeded();
}

/// Rank 0 works for 6 ms of each step, or 36 ms of the last, and its message goes on through rank 1.
fn chain() -> TraceBuilder {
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
    (0..10).fold(trace, step)
}

#[test]
fn zooming_following_waits_messages_and_links_and_going_back() {
    on_open_mpi(|job| {
        job.write_trace(chain());
        play(job, "chain", &[]);
    });
}

#[test]
fn each_section_has_the_figures_of_its_command_under_filters() {
    on_open_mpi(|job| {
        job.write_trace(chain());
        play(job, "filtered", &[]);
    });
}

#[test]
fn threads_that_are_in_mpi_at_once_share_the_time_of_a_range() {
    let trace = TraceBuilder::ranks(2)
        .rank(0, |r| {
            r.header.thread_multiple = true;
            r.at(0..0).init().tag(1).at(10 * MS..81 * MS).recv(1, 8);
            r.thread(1).tag(2).at(20 * MS..91 * MS).recv(1, 8).thread(0)
        })
        .rank(1, |r| {
            r.at(0..0).init().tag(1).at(80 * MS..81 * MS).send(0, 8).tag(2).at(90 * MS..91 * MS).send(0, 8)
        })
        .each(|_, r| r.at(100 * MS..100 * MS).finalize());
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "callers", &[]);
    });
}

#[test]
fn memory_and_files() {
    let trace = TraceBuilder::ranks(2).each(|rank, r| {
        let mut history = MemoryHistory::default();
        let peak = Bytes(u64::from(rank + 3) * 100_000_000);
        for second in 0..4 {
            history.note(Nanos(second * 1000 * MS), Bytes(peak.0 / 4 * (second + 1)));
        }
        r.state.resources = Some(Resources { peak, history, major_faults: 0, storage: None });
        r.at(0..0).init().at(MS..2 * MS).plain_file(Function::write, "out.dat", 5000);
        r.at(3 * MS..4 * MS).barrier().at(4000 * MS..4000 * MS).finalize()
    });
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "resources", &[]);
    });
}

#[test]
fn scale_and_diff_write_pages() {
    let run = |ranks: u32, allreduce: u64, barrier: u64| {
        let work = 160 * MS / u64::from(ranks);
        let (reduced, end) = (work + allreduce, work + allreduce + barrier);
        TraceBuilder::ranks(ranks).each(|_, r| {
            r.line(1).at(0..0).init().line(2).at(work..reduced).allreduce(8);
            r.line(3).at(reduced..end).barrier().line(4).at(end..end).finalize()
        })
    };
    on_open_mpi(|job| {
        for ranks in [1, 2, 4, 8, 16] {
            job.write_trace_to(&format!("p{ranks}"), run(ranks, 3 * MS, MS));
        }
        job.write_trace_to("slow", run(4, 5 * MS, MS / 2));
        fs::write(job.path("notes"), "mine").unwrap();
        assert_eq!(job.tool(&["diff", "p4", "slow", "--page", "notes"]).status, 2);
        assert_eq!(fs::read_to_string(job.path("notes")).unwrap(), "mine");
        play(job, "comparisons", &["p4"]);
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
fn hpc_challenge_has_the_numbers_of_the_command_line() {
    on_open_mpi(|job| {
        // HPL's input, of which each line counts by its place: order 100 in blocks of 50, on 1 x 2 ranks.
        let input = "- - HPL.out 8 1 100 1 50 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0";
        fs::write(job.path("hpccinf.txt"), input.replace(' ', "\n") + "\n").unwrap();
        job.launch(&job.mpirun("hpcc", 2, &[])).succeeded();
        play(job, "hpcc", &[]);
    });
}

#[test]
fn a_crash_has_its_stacks_and_its_last_calls() {
    on_open_mpi(|job| {
        job.try_run("report/crash.c", 2, &[]).failed();
        wait_until("every rank has ended", || job.ask("check", &[])["running"] == false);
        play(job, "crash", &["--max-calls", "1000"]);
    });
}

#[test]
fn a_failure_of_explore_is_stepped_through() {
    on_open_mpi(|job| {
        let script = ["r*0 =1 r*0", "s00", "s00"];
        let command = job.mpirun(job.mpi.build("check/script.c", &[]), script.len(), &script);
        let answer = job.ask("explore", &[vec!["--"], command.iter().map(String::as_str).collect()].concat());
        play(job, "explored", &[answer["failures"][0]["traces"].as_str().unwrap()]);
    });
}

#[test]
fn a_deadlock_comes_first_with_its_calls() {
    on_open_mpi(|job| {
        let running = job.start("report/deadlock.c", 2, &[]);
        wait_until("check sees the deadlock", || job.tool(&["check"]).status == 1);
        running.kill();
        wait_until("every rank has ended", || job.ask("check", &[])["running"] == false);
        play(job, "deadlock", &[]);
    });
}

#[test]
fn a_race_shows_the_match_and_the_one_that_was_possible() {
    on_open_mpi(|job| {
        let trace = TraceBuilder::ranks(4)
            .rank(0, |r| r.at(10..40).recv(ReceiveFrom::Any(1), 8).at(50..60).recv(ReceiveFrom::Any(2), 8))
            .rank(1, |r| r.at(20..30).send(0, 8))
            .rank(2, |r| r.at(25..35).send(0, 8).at(36..37).send(3, 8))
            .rank(3, |r| r.at(5..45).recv(ReceiveFrom::Any(2), 8));
        job.write_trace(trace);
        play(job, "race", &[]);
    });
}

/// Each of 32 ranks works for a random time, and then passes a message on. Step 700 takes a millisecond longer.
fn uneven_ring() -> TraceBuilder {
    let mut random = fastrand::Rng::with_seed(20);
    let start = |step: u64| step * 100 * US + if step > 700 { MS } else { 0 };
    TraceBuilder::ranks(32).each(|rank, r| {
        for step in 0..938 {
            let sent =
                start(step) + random.u64(10 * US..60 * US) + if (rank, step) == (5, 700) { MS } else { 0 };
            let received = start(step + 1) - random.u64(..US);
            r.line(1).at(sent..sent + US).send((rank + 1) % 32, 8 * random.u64(1..4));
            r.line(2).at(sent + 2 * US..received).recv((rank + 31) % 32, 32);
        }
        r
    })
}

#[test]
fn a_run_has_every_call_and_message_and_a_larger_one_those_that_matter() {
    on_open_mpi(|job| {
        job.write_trace(uneven_ring());
        play(job, "whole", &[]);
        play(job, "larger", &["--max-calls", "6000"]);
    });
}

#[test]
fn a_wide_run_has_rows_for_the_ranks_that_matter_and_a_part_of_it_has_every_call() {
    let trace = TraceBuilder::ranks(4100).each(|rank, r| {
        let work = if rank == 3077 { 90 * US } else { 10 * US };
        (0..3).map(|step| step * 100 * US).fold(r, |r, start| r.at(start + work..start + 100 * US).barrier())
    });
    on_open_mpi(|job| {
        job.write_trace(trace);
        play(job, "wide", &[]);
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
