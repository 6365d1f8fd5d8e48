//! Files that drop their old events: the totals stay exact, also for a reader who indexed them before.

use std::fs::File;

use proptest::prelude::*;

use super::*;
use crate::codec::segment::{self, Position, Progress};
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
        Self::of(Process::current(), retention)
    }

    fn of(process: Process, retention: Retention) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rank.mpit");
        let header = Header { world_size: 1, process, retention, ..Header::default() };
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
fn a_file_stays_near_its_size_and_all_calls_are_counted() {
    let mut rank = Rank::new(Retention::Newest(Bytes(20_000)));
    for _ in 0..1500 {
        rank.call();
        rank.trim();
        let size = rank.path.metadata().unwrap().len();
        assert!(size < 21_000 && (size > 15_000 || rank.calls < 300), "{size} after {} calls", rank.calls);
    }
    let trace = RankTrace::open(&rank.path).unwrap();
    assert_eq!((counted_calls(&trace), &trace.problems[..]), (1500, &[][..]));
}

/// A file as it is indexed after 100 calls, and after 30 more.
fn before_and_after_trimming(rank: &mut Rank) -> (RankTrace, RankTrace) {
    let mut run = |calls| {
        (0..calls).for_each(|_| (rank.call(), rank.trim()).1);
        RankTrace::open(&rank.path).unwrap()
    };
    let (earlier, later) = (run(100), run(30));
    assert!(later.header.dropped.count() > earlier.header.dropped.count());
    (earlier, later)
}

#[test]
fn a_running_ranks_blocks_stay_readable_once_its_file_is_opened() {
    let mut rank = Rank::new(Retention::Recent(Nanos(4000)));
    let (earlier, _) = before_and_after_trimming(&mut rank);
    assert!(earlier.blocks.iter().all(|block| earlier.read(block).is_ok()));
}

#[test]
fn without_the_old_file_a_block_is_found_where_it_has_moved_or_is_known_to_be_dropped() {
    let mut rank = Rank::of(Process::default(), Retention::Recent(Nanos(4000)));
    let (earlier, later) = before_and_after_trimming(&mut rank);
    for block in &earlier.blocks {
        let is_dropped = block.summary.first_event < later.header.dropped.count();
        let loss = earlier.read(block).err().map(|problem| problem.loss);
        assert_eq!(loss, is_dropped.then_some(file::Loss::Overtaken));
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
