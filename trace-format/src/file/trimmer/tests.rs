//! Files that drop their old events: the totals stay exact, also for a reader who indexed them before.

use std::fs::File;

use proptest::prelude::*;

use super::*;
use crate::segment::{self, Position, Progress};
use crate::*;

/// A rank whose every segment has one call, which ends at its number times 100.
struct Rank {
    path: std::path::PathBuf,
    writer: Writer,
    trimmer: Trimmer,
    calls: u64,
    _folder: tempfile::TempDir,
}

impl Rank {
    fn new(retention: Retention) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rank.mpit");
        let header = Header { world_size: 1, process: Process::current(), retention, ..Header::default() };
        let writer = Writer::create(File::create_new(&path).unwrap(), &header, u64::MAX).unwrap();
        Self { trimmer: Trimmer::new(&path, &header).unwrap(), path, writer, calls: 0, _folder: folder }
    }

    fn call(&mut self) {
        let shape = [Head::new(Function::Barrier, SiteId::NONE, 0).0];
        let (start, mut progress) = (Ticks(100 * self.calls), Progress::default());
        let mut words = vec![segment::shape_lead(&shape), shape[0]];
        words.extend(segment::long_call(0, Span::call(start + Ticks(90), start + Ticks(100))));
        progress.restart(Position { event: self.calls, time: start, ..Position::default() });
        self.writer.write_segment(&words, &mut progress).unwrap();
        self.calls += 1;
    }

    fn trim(&mut self) {
        if self.trimmer.is_due(&self.writer) {
            self.trimmer.step(&mut self.writer).unwrap();
        }
    }
}

/// The calls of the last checkpoint and of the blocks after it.
fn counted_calls(trace: &RankTrace) -> u64 {
    let last = trace.checkpoints.last().map(|at| trace.read_checkpoint(at).unwrap());
    let summed = trace.checkpoints.last().map_or(0, |at| at.events);
    let mut totals = last.and_then(|last| last.totals).unwrap_or_default();
    for block in trace.blocks.iter().filter(|block| block.summary.first_event >= summed) {
        totals.add_block(&trace.read(block).unwrap(), |_, _| true);
    }
    totals.calls.values().map(|sums| sums.calls).sum()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_kept_time_is_there_and_all_calls_are_counted(
        window in 1..3000u64,
        states in prop::collection::vec(any::<bool>(), 1..100),
    ) {
        let mut rank = Rank::new(Retention::Recent(Nanos(window)));
        for with_state in states {
            rank.call();
            if with_state {
                rank.writer.write_state(State::default()).unwrap();
            }
            rank.trim();
            let trace = RankTrace::open(&rank.path).unwrap();
            prop_assert_eq!((counted_calls(&trace), &trace.problems[..]), (rank.calls, &[][..]));
            let kept = 100 * trace.blocks.len() as u64;
            prop_assert!((window.min(100 * rank.calls)..=window + window / 4 + 200).contains(&kept), "{kept}");
        }
    }
}

#[test]
fn a_block_is_found_where_trimming_has_moved_it() {
    let mut rank = Rank::new(Retention::Recent(Nanos(4000)));
    let mut run = |calls| {
        (0..calls).for_each(|_| (rank.call(), rank.trim()).1);
        RankTrace::open(&rank.path).unwrap()
    };
    let (earlier, later) = (run(100), run(30));
    assert!(later.header.dropped.count() > earlier.header.dropped.count());
    for block in &earlier.blocks {
        assert_eq!(earlier.read(block).is_ok(), block.summary.first_event >= later.header.dropped.count());
    }
}

#[test]
fn a_running_summary_stays_readable_once_it_is_opened() {
    let mut rank = Rank::new(Retention::Totals);
    let mut run = |calls| {
        (0..calls).for_each(|_| (rank.call(), rank.trim()).1);
        RankTrace::open(&rank.path).unwrap()
    };
    let (earlier, later) = (run(3000), run(6000));
    assert_eq!([&earlier, &later].map(counted_calls), [3000, 9000]);
    assert!(later.header.dropped.count() > 3000 && later.size < Bytes(300_000), "{}", later.size);
}
