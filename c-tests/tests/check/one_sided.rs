//! Errors of one-sided communication: in real runs, and rule by rule in synthetic ones.

use c_tests::{Job, Mpi, Value, list, on_each_mpi};
use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;

use crate::{assert_findings, finding_at, findings, text};

#[test]
fn each_mistake_gives_one_finding_and_its_legal_twin_none() {
    let source = "check/one_sided.c";
    on_each_mpi(|job| {
        job.run(source, 2, &["right"]);
        assert_findings(&findings(job), source, &[]);
        assert_eq!(list(&job.ask("check", &[])["not_checked"]).iter().filter(is_about_windows).count(), 0);

        job.run(source, 2, &["wrong"]);
        let found = findings(job);
        let races = [
            "columns",
            "barrier",
            "shared_lock",
            "local_flush",
            "unflushed",
            "operations",
            "elements",
            "exposure",
        ];
        let others = [("rma_epoch", "promise"), ("type_mismatch", "types"), ("rma_bounds", "past_the_end")];
        assert_findings(&found, source, &[&races.map(|mark| ("rma_race", mark))[..], &others].concat());
        assert!(found.iter().all(|finding| finding["severity"] == "error"), "{found:#?}");
        let message = text(finding_at(&found, source, "barrier"), "message");
        assert!(message.contains("bytes 12 to 15 of rank 1's window"), "{message}");
    });
}

fn is_about_windows(sentence: &&Value) -> bool {
    sentence.to_string().contains("one-sided")
}

#[test]
fn a_mistake_keeps_its_kind_if_it_ends_the_job() {
    let source = "check/one_sided_fatal.c";
    let cases = [
        ("rma_epoch", "no_epoch"),
        ("rma_epoch", "no_fence"),
        ("rma_epoch", "no_unlock"),
        ("rma_epoch", "no_lock"),
        ("rma_bounds", "far_away"),
        ("rma_bounds", "dynamic"),
    ];
    on_each_mpi(|job| {
        job.run(source, 2, &["right"]);
        assert_findings(&findings(job), source, &[]);
        for (kind, case) in cases {
            job.try_run(source, 2, &[case]);
            assert_findings(&findings(job), source, &[(kind, case)]);
        }
    });
}

#[test]
fn odd_legal_code_gets_a_note_only_where_memory_orders_it() {
    let source = "check/one_sided_legal.c";
    on_each_mpi(|job| {
        // Open MPI 4's default component crashes in `MPI_Compare_and_swap` on a rank's own window.
        job.env("OMPI_MCA_osc", "sm").env("MPITRACE_CHECK", "buffers").run(source, 2, &[]);
        let found = findings(job);
        assert!(found.iter().all(|finding| finding["severity"] == "note"), "{found:#?}");
        for mark in ["spin_lock", "polled_flag"] {
            assert_eq!(finding_at(&found, source, mark)["kind"], "rma_race");
        }
    });
}

const WINDOW: CommId = CommId(3);
const INT: u64 = 4;

/// A run with one window of 16 `int`s a rank, from steps such as `1:put,0,5`: the rank, the call, and its target,
/// displacement or assertions. `*` stands for every rank. The steps come one after the other, each on its own line.
fn scripted(ranks: u32, made_by: Function, script: &str) -> TraceBuilder {
    TraceBuilder::ranks(ranks).each(|rank, r| {
        let signature = Signature::Named("MPI_INT".into());
        r.derived_datatype(Datatype { size: Bytes(INT), signature, layout: Some(Layout::dense(INT as i64)) });
        r.at(10..20).make(made_by, HandleKind::Window, WINDOW, Members::world(ranks));
        r.define(Definition::Window(WINDOW, WindowMemory { made_by, bytes: Bytes(16 * INT), unit: INT }));
        for (line, step) in (1..).zip(script.split_whitespace()) {
            let (who, call) = step.split_once(':').expect("a rank and a call");
            if who == "*" || who == rank.to_string() {
                let start = 100 * u64::from(line);
                add_call(r.line(line).at(start..start + 50), (rank, ranks), &Vec::from_iter(call.split(',')));
            }
        }
        // Only the script says whether the window is freed, so the run has no end at which it would leak.
        r.ending(Phase::Aborted)
    })
}

fn add_call(r: &mut RankBuilder, (own, ranks): (u32, u32), words: &[&str]) {
    use {Function as F, SyncKind as S};
    let number = |place: usize| words.get(place).and_then(|word| word.parse().ok());
    let (peer, place) = (number(1).map_or(own, |peer: i64| peer as u32), number(2).unwrap_or(0));
    let (rank, window, datatype) = (CommRank(peer), WINDOW, DatatypeId(1));
    let message = Message { comm: window, tag: Tag::ANY, ..r.message(peer, INT) };
    let access = |directions: &[Direction], op, pending| {
        let sides = directions.iter().map(|&direction| Action::Access { message, direction, pending });
        let target = TargetBuffer { window, rank, displacement: place, bytes: Bytes(INT), datatype, op };
        Vec::from_iter(sides.chain([Action::Target(target)]))
    };
    let (one, all) = (Peers::one(rank), Peers::range(0, ranks));
    let sync = |kind, peers| vec![Action::Sync { window, kind, peers }];
    let together = |function, kind| {
        let (root, op, own_rank) = (Peer::None, ReduceOp::None, Some(CommRank(own)));
        vec![Action::Collective(Collective {
            comm: window,
            kind,
            function,
            root,
            op,
            own_rank,
            pending: false,
            channel: 0,
        })]
    };
    let address = number(1).unwrap_or(0) as u64 * INT;
    let (function, mut actions) = match words[0] {
        "put" => (F::Put, access(&[Direction::Out], ReduceOp::None, false)),
        "rput" => (F::Rput, access(&[Direction::Out], ReduceOp::None, true)),
        "get" => (F::Get, access(&[Direction::In], ReduceOp::None, false)),
        "add" => (F::Accumulate, access(&[Direction::Out], ReduceOp::Sum, false)),
        "fetch" => (F::Fetch_and_op, access(&[Direction::Out, Direction::In], ReduceOp::Sum, false)),
        "fence" => (F::Win_fence, together(F::Win_fence, CollectiveKind::Fence)),
        "free" => (F::Win_free, together(F::Win_free, CollectiveKind::Manage)),
        "lock" => (F::Win_lock, sync(S::LockShared, one)),
        "exclusive" => (F::Win_lock, sync(S::LockExclusive, one)),
        "unlock" => (F::Win_unlock, sync(S::Unlock, one)),
        "flush" => (F::Win_flush, sync(S::Flush, one)),
        "lock_all" => (F::Win_lock_all, sync(S::LockShared, all)),
        "unlock_all" => (F::Win_unlock_all, sync(S::Unlock, all)),
        "post" => (F::Win_post, sync(S::Post, one)),
        "start" => (F::Win_start, sync(S::Start, one)),
        "complete" => (F::Win_complete, sync(S::Complete, one)),
        "wait" => (F::Win_wait, sync(S::Wait, one)),
        "sync" => (F::Win_sync, Vec::new()),
        "attach" => (F::Win_attach, vec![Action::Attach { window, address, bytes: Bytes(INT) }]),
        "detach" => (F::Win_detach, vec![Action::Detach { window, address }]),
        "barrier" => (F::Barrier, r.collective_actions(F::Barrier, CollectiveKind::Barrier, None, 0)),
        other => panic!("no call is named {other}"),
    };
    let asserted = Assertion::ALL.iter().filter(|assertion| words.contains(&&*format!("{assertion:?}")));
    actions.extend(asserted.copied().map(Action::Assert));
    r.call(function, &actions);
}

/// Fails the test unless each run has just the one-sided finding whose message has these words, or with none no
/// such finding.
#[track_caller]
fn assert_scripts(ranks: u32, made_by: Function, cases: &[(&str, &str)]) {
    for (script, words) in cases {
        let job = Job::new(Mpi::named("openmpi"));
        job.write_trace(scripted(ranks, made_by, script));
        let found = findings(&job);
        let own = found.iter().filter(|finding| text(finding, "kind").starts_with("rma_"));
        let told = Vec::from_iter(own.map(|it| format!("{}: {}", text(it, "severity"), text(it, "message"))));
        assert_eq!(told.len(), usize::from(!words.is_empty()), "{script}: {told:#?}");
        assert!(words.split("...").all(|words| told.concat().contains(words)), "{script}: {told:#?}");
    }
}

#[test]
fn each_rule_of_epochs_holds() {
    let cases = [
        ("0:put,1", "is in no epoch"),
        ("0:lock,0 0:put,1", "has opened one with other ranks"),
        ("0:post,0 0:start,0 0:put,1", "has opened one with other ranks"),
        ("0:lock,0 0:flush,1", "has opened one with other ranks"),
        ("0:lock,1 0:unlock,1 0:flush,1", "only while its target is locked"),
        ("*:fence 0:rput,1", "only while its target is locked"),
        ("0:lock_all 0:unlock,1", "ends an epoch that is not open"),
        ("0:lock,1 0:unlock_all", "ends an epoch that is not open"),
        ("0:complete,1", "ends an epoch that is not open"),
        ("0:wait,1", "ends an epoch that is not open"),
        ("0:lock,1 0:lock,1", "is still open"),
        ("0:lock,1 0:lock_all", "is still open"),
        ("0:lock,1 *:fence", "is still open"),
        ("0:post,1 0:lock,0", "is still open"),
        ("0:post,1 0:post,1", "is still open"),
        ("0:post,1 1:start,0 1:complete,0 *:free", "is still open"),
        ("*:fence 0:put,1 0:lock,1", "before a fence has completed"),
        ("*:fence 0:put,1 *:free", "before a fence has completed"),
        ("*:fence 0:put,1 *:fence,NoPrecede", "MPI_MODE_NOPRECEDE, but"),
        ("*:fence,NoSucceed 0:put,1", "MPI_MODE_NOSUCCEED, but"),
        ("0:fence,NoPrecede 1:fence", "MPI_MODE_NOPRECEDE, and not all"),
        ("0:post,1,NoCheck 1:start,0", "MPI_MODE_NOCHECK, and not all"),
        ("0:post,1,NoPut 1:start,0 1:add,0", "MPI_MODE_NOPUT, but"),
        ("*:fence *:fence 0:fence 1:free", "Rank 0 calls MPI_Win_fence"),
        ("0:post,1,NoPut,NoCheck 1:start,0,NoCheck 1:get,0 1:complete,0 0:wait,1 *:free", ""),
        ("*:fence 0:lock,1 0:put,1 0:unlock,1 *:fence *:free", ""),
        ("0:lock,0 0:lock,1 0:put,1 0:unlock,0 0:flush,1 0:unlock,1 *:free", ""),
    ];
    assert_scripts(2, Function::Win_create, &cases);
}

#[test]
fn a_conflict_is_an_error_only_if_no_signal_fits_between_its_accesses() {
    let between = |steps| format!("*:lock_all 0:put,2 0:flush,2 {steps} 1:put,2 1:flush,2");
    let (error, note) = ("error...Nothing orders", "note...polled flag");
    let cases = [
        (between(""), error),
        (between("1:put,2,9"), error),
        (between("0:put,1,9"), note),
        (between("1:fetch,2,9 1:flush,2"), note),
        (between("1:sync"), note),
        (between("*:barrier"), ""),
        ("*:lock_all 1:sync 0:put,1,9 0:put,2 0:flush,2 1:put,2 1:flush,2 0:put,1,8".into(), error),
        ("0:lock,2 0:put,2 0:unlock,2 1:exclusive,2 1:put,2 1:unlock,2".into(), ""),
        ("*:lock_all 0:get,2 1:get,2 1:flush,2 1:put,2".into(), error),
        ("*:fence 0:add,2 1:fetch,2 *:fence".into(), ""),
        ("*:fence 0:put,2 1:sync 1:fetch,2 *:fence".into(), error),
    ];
    assert_scripts(3, Function::Win_create, &cases.each_ref().map(|(script, words)| (&**script, *words)));
    assert_scripts(3, Function::Win_allocate_shared, &[(&between(""), note)]);
}

#[test]
fn a_dynamic_window_has_what_is_attached_at_the_time() {
    let cases = [
        ("1:attach,100 *:barrier 0:lock,1 0:put,1,100", ""),
        ("1:attach,100 *:barrier 0:lock,1 0:put,1,101", "never attaches"),
        ("1:attach,100 1:detach,100 0:lock,1 0:put,1,100", "has detached"),
        ("1:attach,100 1:detach,100 1:attach,100 0:lock,1 0:put,1,100", ""),
    ];
    assert_scripts(2, Function::Win_create_dynamic, &cases);
}

#[test]
fn more_origins_than_a_clock_names_make_no_race_and_hide_none() {
    let turns = String::from_iter((0..100).map(|rank| format!("{rank}:put,0 {rank}:flush,0 *:barrier ")));
    let cases = [
        (&*format!("*:lock_all {turns}"), ""),
        ("*:fence *:put *:fence *:get,7 *:fence *:put *:fence", ""),
        ("*:fence *:put *:fence *:put 3:get,99 *:fence", "error...rank 99's window"),
    ];
    assert_scripts(100, Function::Win_create, &cases);
}
