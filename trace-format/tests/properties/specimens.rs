//! Small sound traces, and a reader that uses all of a trace. The fuzz target shares this file.

use std::fs::File;
use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use trace_format::builder::RankBuilder;
use trace_format::codec::segment::Position;
use trace_format::file::Drain;
use trace_format::file::{self, Writer};
use trace_format::ring::{self, Flusher, Geometry, Owner, Producer, Ring};
use trace_format::sums::totals::Totals;
use trace_format::*;

/// A rank's new file in `folder`, and its ring beside it, mapped as the tracer would.
pub fn file_and_ring(folder: &Path, buffer: u64) -> (PathBuf, Writer, Ring) {
    let (header, geometry) = (RankBuilder::new(0, 1).header, Geometry::new(buffer).unwrap());
    let path = folder.join(file::name("run", header.rank, 0));
    let writer = Writer::create(File::create_new(&path).unwrap(), &header, u64::MAX).unwrap();
    let file = File::create_new(ring_of(&path)).unwrap();
    let (bytes, access) = (geometry.bytes(), libc::PROT_READ | libc::PROT_WRITE);
    file.set_len(bytes as u64).unwrap();
    // SAFETY: a new mapping is zeroed and aligned, and this one is never unmapped.
    let words = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts(start.cast(), bytes / 8)
    };
    let ring = Ring::new(words, geometry);
    ring.claim(&Owner { process: header.process, nonce: header.nonce, trace: Vec::new() });
    (path, writer, ring)
}

/// The first ring of any trace that is made here.
pub fn ring_of(trace: &Path) -> PathBuf {
    ring::path(trace.parent().unwrap(), WorldRank(0), 0, 0)
}

/// A file with every kind of frame, whose rank has finished or else died in a call.
pub fn rank_file(folder: &Path, finished: bool) -> PathBuf {
    let mut rank = RankBuilder::new(0, 4);
    rank.at(0..5).init().line(7).datatype("MPI_INT", 4);
    rank.at(10..20).isend(1, 8).at(30..900).irecv(2, 64).at(1000..1001).split(CommId(3), [0, 2]).checkpoint();
    rank.thread(1).at(1100..1200).wait(0).counted("cycles", 5, 9).bcast(0, 1 << 40).thread(0).flush();
    let region = rank.region(RegionId::NONE, "step", Some(Parameter::Integer(1)));
    rank.within(region, 2000..3000, |rank| rank.at(2100..2200).pcontrol(0).skipped(Operation::Send, 1, 3));
    rank.samples(Samples {
        frames: vec![SampledFrame { caller: None, module: None, address: 7 }],
        samples: vec![Sample { at: Ticks(2500), weight: Nanos(1000), frame: 0 }],
        ..Samples::default()
    });
    let (site, time) = (rank.current_site(), Ticks(400));
    let opened = vec![Opened { region: site, after: site, visits: 1, threads: 2, time, lead: Ticks(100) }];
    let slice =
        WorkSlice { member: 0, start: Ticks(3100), end: Ticks(3500), work: vec![(site, time)], opened };
    rank.team_work(TeamWork { most_threads: 2, slices: vec![slice] });
    rank.at(4000..5000).polls(40, 300).settle(Function::Test, Verb::Awaited, [1]).at(6000..7000);
    if finished {
        rank.wait(1).at(8000..9000).finalize();
    } else {
        rank.stuck().wait(1);
    }
    rank.write(folder).unwrap()
}

/// For a ring that never fills up.
struct Idle;

impl Flusher for Idle {
    fn make_room(&mut self, has_room: &dyn Fn() -> bool) -> bool {
        has_room()
    }

    fn write_through(&mut self, _: Position, _: Vec<u64>) -> bool {
        false
    }
}

/// A killed rank with events in its file, in full and open segments and in a fold, and a call in progress.
pub fn rank_with_ring(folder: &Path) -> PathBuf {
    let (path, mut writer, ring) = file_and_ring(folder, Geometry::MIN);
    let (mut producer, mut drain) = (Producer::new(ring, Box::new(Idle)), Drain::new(ring));
    producer.adopt(ThreadId(0), Ticks(0));
    let head = Head::new(Function::Probe, SiteId(1), 0);
    let mut probe = Template::new(head, &[Action::Probe(Message::on(CommId::WORLD))]);
    for step in 0..30 {
        let (variant, start) = ([TagAndSize::new(Tag(step / 2), Bytes(0))], Ticks(1 << step));
        let ticket = producer.enter(&mut probe, &variant, start);
        match step {
            ..27 => producer.record(ticket, &mut probe, &variant, start + Ticks(1)),
            27..29 => _ = producer.fold(ticket, head, start + Ticks(1), None),
            _ => producer.define(&Definition::CommName(CommId::WORLD, "all".into())),
        }
        if step == 3 {
            drain.write_all(&mut writer).unwrap();
        }
    }
    path
}

/// Opens a trace, whatever is in it, and asks for everything that the reader offers.
pub fn read_everything(path: &Path) {
    let Ok(trace) = RankTrace::open(path).inspect_err(|error| drop(error.to_string())) else { return };
    let timebase = trace.header.clock.timebase(trace.header.opened, trace.state.clock, Nanos(0));
    let visit = |event: Event<'_>| {
        black_box((event.shape.comm(), event.shape.function.name(), event.actions().last()));
    };
    let (mut totals, mut next) = (Totals::default(), (ThreadId(0), 0));
    for place in &trace.blocks {
        let summary = place.summary;
        assert!((summary.thread, summary.first_event) >= next, "blocks are in order and do not overlap");
        next = (summary.thread, summary.end_event());
        let Ok(block) = trace.read(place) else { continue };
        assert!(block.events(timebase).map(visit).count() <= summary.events as usize);
        totals.add_block(&block, |_, _| true);
    }
    trace.threads.iter().flat_map(|thread| thread.open_events(timebase, trace.last_heard)).for_each(visit);
    for checkpoint in trace.checkpoints.iter().flat_map(|place| trace.read_checkpoint(place)) {
        black_box(checkpoint.is_freed(CommId(3)));
        checkpoint.totals.inspect(|more| totals.merge(more));
    }
    for batch in trace.samples.iter().flat_map(|place| trace.read_samples(place)) {
        batch.samples.iter().for_each(|sample| _ = black_box(batch.frames[sample.frame as usize]));
    }
    trace.team_work.iter().for_each(|place| drop(black_box(trace.read_team_work(place))));
    let definitions = &trace.definitions;
    for members in definitions.comms.values().map(Comm::peers) {
        black_box((members.iter().take(9).last(), members.position(WorldRank(2)), members.has_outsiders()));
    }
    definitions.regions.keys().for_each(|&id| _ = black_box(definitions.region_path(id).count()));
    black_box(definitions.recording.paused_within(trace.run_time()));
    trace.problems.iter().for_each(|problem| drop(problem.to_string()));
}
