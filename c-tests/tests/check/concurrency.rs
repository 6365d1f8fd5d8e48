//! Errors that depend on what else is going on: in other threads, in other rounds, and in other buffers.

use c_tests::{Job, Mpi, list, on_each_mpi, wait_until};
use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;

use crate::{assert_findings, finding_at, findings, kinds};

const THREADS: &str = "check/thread_levels.c";

#[test]
fn only_the_main_thread_may_call_under_funneled() {
    on_each_mpi(|job| {
        job.run(THREADS, 2, &["funneled", "right"]);
        assert_findings(&findings(job), THREADS, &[]);
        job.run(THREADS, 2, &["funneled"]);
        assert_findings(&findings(job), THREADS, &[("thread_level", "second")]);
    });
}

#[test]
fn two_threads_may_be_in_mpi_at_once_only_under_multiple_and_on_two_communicators() {
    on_each_mpi(|job| {
        for level in ["serialized", "multiple"] {
            let running = job.start(THREADS, 2, &[level]);
            wait_until("both threads are in their barriers", || {
                let outcome = job.tool(&["check", "--format", "json"]);
                outcome.status == 1 && kinds(list(&outcome.json()["findings"])).contains(&"thread_level")
            });
            running.kill();
            assert_findings(&findings(job), THREADS, &[("thread_level", "second")]);
            std::fs::remove_dir_all(job.path("traces")).unwrap();
        }
        job.go();
        for level in ["serialized", "multiple"] {
            job.run(THREADS, 2, &[level, "right"]);
            assert_findings(&findings(job), THREADS, &[]);
        }
    });
}

#[test]
fn a_message_of_the_next_round_is_a_round_race_and_no_wildcard_race() {
    let source = "check/sparse_exchange.c";
    on_each_mpi(|job| {
        for way in ["tags", "barrier"] {
            job.run(source, 2, &[way]);
            assert_findings(&findings(job), source, &[]);
        }
        job.run(source, 2, &["nothing"]);
        let found = findings(job);
        assert_findings(&found, source, &[("round_race", "probe")]);
        assert_eq!(found[0]["severity"], "error");
    });
}

/// One round of a sparse exchange in which rank 1 sends to rank 0, which receives within its barrier.
fn round(rank: u32, r: &mut RankBuilder, tag: i32) {
    let message = r.tag(tag).message(0, 8);
    if rank == 1 {
        let send = Transfer { message, mode: Mode::Synchronous, pending: true, channel: 0 };
        let request = r.line(1).call(Function::Issend, &[Action::Send(send)]).requests() - 1;
        r.wait(request);
    }
    let (root, op, own_rank, function) =
        (Peer::None, ReduceOp::None, Some(CommRank(rank)), Function::Ibarrier);
    let (comm, kind) = (CommId::WORLD, CollectiveKind::Barrier);
    let barrier = Collective { comm, kind, function, root, op, own_rank, pending: true, channel: 0 };
    let request = r.line(2).call(function, &[Action::Collective(barrier)]).requests() - 1;
    if rank == 0 {
        let (asked, got) = (Message { peer: Peer::Any, ..message }, r.message(1, 8));
        r.line(3).call(Function::Iprobe, &[Action::Probe(asked), Action::Found(got)]).recv(1, 8);
    }
    r.wait(request);
}

#[test]
fn rounds_that_only_chance_kept_apart_get_a_warning() {
    for (tags, is_separated, expected) in [([0, 0], false, 1), ([0, 1], false, 0), ([0, 0], true, 0)] {
        let job = Job::new(Mpi::named("openmpi"));
        job.write_trace(TraceBuilder::ranks(2).each(|rank, r| {
            for tag in tags {
                round(rank, r, tag);
                if is_separated {
                    r.barrier();
                }
            }
            r
        }));
        let found = findings(&job);
        assert_eq!(kinds(&found), vec!["round_race"; expected], "{tags:?}");
        assert!(found.iter().all(|finding| finding["severity"] == "warning"));
    }
}

#[test]
fn buffers_are_checked_by_their_layout_and_only_on_request() {
    let source = "check/buffers.c";
    on_each_mpi(|job| {
        job.run(source, 2, &["wrong"]);
        assert_findings(&findings(job), source, &[]);

        job.env("MPITRACE_CHECK", "buffers").run(source, 2, &["right"]);
        assert_findings(&findings(job), source, &[]);
        job.run(source, 2, &["wrong"]);
        let overlaps = ["columns", "matched", "blocks", "gets", "exchange", "answer"]
            .map(|mark| ("buffer_overlap", mark));
        let changes = ["changed", "persistent", "reduction", "put"].map(|mark| ("buffer_changed", mark));
        let found = findings(job);
        assert_findings(&found, source, &[&overlaps[..], &changes].concat());
        assert_eq!(finding_at(&found, source, "exchange")["severity"], "error");
        assert_eq!(finding_at(&found, source, "answer")["severity"], "warning");
    });
}
