//! Reads one rank: its file, then what its rings still hold.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::frame::Kind;
use super::scan::{Extent, Scan};
use super::source::Source;
use super::{Loss, Problem, ReadError, deserialize};
use crate::block::{Encoder, Summary};
use crate::checkpoint::Checkpoint;
use crate::ring::{self, Remainder};
use crate::segment::{self, Position, Progress};
use crate::words::decode_shape;
use crate::*;

/// A rank on another host counts as dead after three missed heartbeats.
const SILENCE: Duration = Duration::from_secs(35);

/// One rank's trace: everything but its events, which [`read`](Self::read) fetches by the block.
/// It holds no file open. Serialised, it is an outline for another process, with nothing to read.
#[derive(Debug, Serialize, Deserialize)]
pub struct RankTrace {
    /// The file.
    pub path: PathBuf,
    /// The bytes of the file and its rings.
    pub size: Bytes,
    /// Who wrote it.
    pub header: Header,
    /// What its ids stand for.
    pub definitions: Definitions,
    /// The last state written, without its threads.
    pub state: State,
    /// How it ended, if it has.
    pub ending: Ending,
    /// Whether its last events, a second's worth at most, may be in rings that are out of reach.
    pub tail_unknown: bool,
    /// The last moment that the trace knows of.
    pub last_heard: Ticks,
    /// The blocks, by thread and then in order. No event is in two.
    #[serde(skip)]
    pub blocks: Vec<BlockRef>,
    /// The checkpoints, oldest first.
    #[serde(skip)]
    pub checkpoints: Vec<CheckpointRef>,
    /// The batches of stack samples, oldest first.
    #[serde(skip)]
    pub samples: Vec<SamplesRef>,
    /// What each living thread was last doing. A thread that was too busy to be seen has no calls.
    pub threads: Vec<ThreadState>,
    /// What is known to be damaged. Blocks are checked only as they are read.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    source: Source,
}

/// How a rank's recording ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It finished MPI.
    Finished,
    /// It has not ended.
    Running,
    /// It called `MPI_Abort`.
    Aborted,
    /// It exited without finishing MPI.
    Exited,
    /// It was killed or crashed, or its file is cut short.
    Died,
    /// The tracer gave up for this reason. Events are missing from `last_heard` on.
    Stopped(String),
}

/// A block that has not been read.
#[derive(Clone, Debug)]
pub struct BlockRef {
    /// Whose events it has, and which.
    pub summary: Summary,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    InFile(Extent),
    FromRing(Arc<[u8]>),
}

/// A checkpoint that has not been read.
#[derive(Clone, Copy, Debug)]
pub struct CheckpointRef {
    /// The latest end among the events before it.
    pub at: Ticks,
    /// How many events are before it.
    pub events: u64,
    extent: Extent,
}

/// A batch of samples that has not been read.
#[derive(Clone, Copy, Debug)]
pub struct SamplesRef {
    /// Its thread, the number of its samples as `events`, and the times of the first and the last.
    pub summary: Summary,
    extent: Extent,
}

/// What a thread was doing when the rank was last heard of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadState {
    /// The thread.
    pub thread: ThreadId,
    /// The number of its events.
    pub events: u64,
    /// How many of its last events are folds that were still open: it has done nothing since but poll.
    pub open_folds: usize,
    /// The calls that it was in, outermost first. They are in no block.
    pub calls: Vec<OpenCall>,
}

/// A call that has not returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    /// When it began.
    pub start: Ticks,
    head: Head,
    actions: Vec<Action>,
    next_request: u64,
}

impl OpenCall {
    /// What is known of it before its outcome.
    pub fn shape(&self) -> Shape<'_> {
        self.head.with(&self.actions)
    }
}

impl ThreadState {
    /// The calls in progress as events that end at `now`, outermost first.
    pub fn open_events(&self, timebase: Timebase, now: Ticks) -> impl Iterator<Item = Event<'_>> {
        self.calls.iter().map(move |call| {
            let (start, end) = (timebase.time(call.start), timebase.time(now.max(call.start)));
            let (thread, number, next_request) = (self.thread, self.events, call.next_request);
            Event {
                thread,
                number,
                shape: call.shape(),
                start,
                end,
                time: end - start,
                calls: 1,
                next_request,
            }
        })
    }
}

impl RankTrace {
    /// Reads just the header of a rank's file.
    pub fn header_of(path: &Path) -> Result<Header, ReadError> {
        Ok(Scan::open(path)?.1)
    }

    /// Indexes a rank's file, which may be damaged or still growing.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let trace = Self::open_once(path)?;
        // A heartbeat is rewritten in place, so one look may catch it half done.
        if trace.problems.is_empty() || trace.ending == Ending::Finished {
            Ok(trace)
        } else {
            Self::open_once(path)
        }
    }

    fn open_once(path: &Path) -> Result<Self, ReadError> {
        static OBSERVER: LazyLock<Process> = LazyLock::new(Process::current);
        let (mut scan, header) = Scan::open(path)?;
        let running = header.process.is_running(&OBSERVER);
        // The rings come first: whatever leaves them from now on is in the file.
        let (rings, damaged_rings) = ring::remainders(path, &header);
        let header = if header.retention == Retention::Everything {
            scan.refresh()?;
            header
        } else {
            // Meanwhile the name may have passed to a trimmed successor.
            let reopened = Scan::open(path)?;
            scan = reopened.0;
            reopened.1
        };
        let source = Source::new(&scan, &header);
        let mut trace = Self {
            path: path.into(),
            size: Bytes(scan.length) + rings.iter().map(|ring| ring.size).sum(),
            definitions: Definitions::predefined(header.rank, header.world_size),
            state: State { clock: header.written, ..State::default() },
            header,
            ending: Ending::Running,
            tail_unknown: false,
            last_heard: Ticks(0),
            blocks: Vec::new(),
            checkpoints: Vec::new(),
            samples: Vec::new(),
            threads: Vec::new(),
            problems: Vec::new(),
            source,
        };
        trace.index(&mut scan)?;

        let heard = SystemTime::UNIX_EPOCH + Duration::from_nanos(trace.state.clock.realtime.0);
        let running = running.unwrap_or_else(|| heard.elapsed().unwrap_or_default() < SILENCE);
        trace.ending = match (&trace.state.phase, rings.iter().any(|ring| ring.stopped)) {
            (Phase::Stopped(reason), _) => Ending::Stopped(reason.clone()),
            (_, true) => Ending::Stopped("its trace could not be written".into()),
            (Phase::Finished, _) => Ending::Finished,
            (Phase::Aborted, _) => Ending::Aborted,
            (Phase::Exited, _) => Ending::Exited,
            (Phase::Running, _) if running => Ending::Running,
            (Phase::Running, _) => Ending::Died,
        };
        trace.tail_unknown = rings.is_empty() && matches!(trace.ending, Ending::Running | Ending::Died);
        if trace.ending == Ending::Running && trace.header.retention == Retention::Totals {
            trace.source = Source::held(&scan)?;
        }
        // A write that was under way is no loss while its events are still in a ring.
        let unfinished_write = !rings.is_empty() || trace.ending == Ending::Running;
        scan.losses.retain(|loss| !(unfinished_write && matches!(loss, Loss::Cut { .. })));
        scan.losses.into_iter().for_each(|loss| trace.lose(loss));
        // A running rank may be just making a ring, and a finished one needs none.
        if !matches!(trace.ending, Ending::Running | Ending::Finished) {
            damaged_rings.into_iter().for_each(|ring| trace.lose(Loss::Ring(ring)));
        }
        trace.add_tails(rings)?;
        trace.order_blocks();
        Ok(trace)
    }

    fn index(&mut self, scan: &mut Scan) -> Result<(), ReadError> {
        let mut states = [None; 2];
        while let Some((head, extent)) = scan.next()? {
            let summary = head.summary;
            match head.kind {
                Kind::EVENTS => self.blocks.push(BlockRef { summary, body: Body::InFile(extent) }),
                Kind::SAMPLES => self.samples.push(SamplesRef { summary, extent }),
                Kind::STATE => states = [Some(extent), states[0]],
                Kind::CHECKPOINT => self.checkpoints.push(CheckpointRef {
                    at: summary.end,
                    events: summary.first_event,
                    extent,
                }),
                Kind::DEFINITIONS
                    if !extent.read(scan.file()).is_some_and(|body| self.definitions.add_encoded(&body)) =>
                {
                    self.lose(extent.damaged());
                }
                _ => {}
            }
        }
        for extent in states.into_iter().flatten() {
            match extent.read(scan.file()).and_then(|body| deserialize(&mut &body[..])) {
                Some(state) => {
                    self.state = state;
                    break;
                }
                None => self.lose(extent.damaged()),
            }
        }
        Ok(())
    }

    /// Adds the events that only the rings have, and what each thread had begun.
    fn add_tails(&mut self, rings: Vec<Remainder>) -> Result<(), ReadError> {
        let mut activities = std::mem::take(&mut self.state.threads);
        if rings.is_empty() && activities.is_empty() {
            return Ok(());
        }
        let mut next_events = self.header.dropped.events.clone();
        for BlockRef { summary, .. } in &self.blocks {
            let next = next_events.entry(summary.thread).or_default();
            *next = summary.end_event().max(*next);
        }
        let (mut encoder, mut progress) = (Encoder::new()?, Progress::default());
        if !rings.is_empty() {
            activities.clear();
        }
        for ring in rings {
            let mut sound = true;
            for (position, words) in &ring.segments {
                let next = next_events.entry(position.thread).or_default();
                progress.restart(*position);
                self.add_segment(&mut encoder, words, &mut progress, *next)?;
                *next = progress.position.event.max(*next);
                sound &= progress.offset == words.len();
            }
            if !sound {
                self.lose(Loss::Ring(ring.path));
                continue;
            }
            let Position { event: next_event, request: next_request, .. } = progress.position;
            activities.extend(ring.activity.map(|activity| Activity {
                next_event,
                next_request,
                ..activity
            }));
        }
        for activity in activities {
            let (thread, events) = (activity.thread, next_events.get(&activity.thread).copied().unwrap_or(0));
            if activity.next_event != events {
                self.threads.push(ThreadState { thread, events, open_folds: 0, calls: Vec::new() });
                continue;
            }
            let mut words = Vec::new();
            for (number, fold) in (0..=u8::MAX).zip(&activity.folds) {
                words.push(segment::shape_lead(&fold.shape));
                words.extend(fold.shape.iter().copied().chain(segment::long_call(number.into(), fold.span)));
            }
            progress.restart(Position {
                thread,
                event: events,
                request: activity.next_request,
                time: Ticks(0),
            });
            self.add_segment(&mut encoder, &words, &mut progress, 0)?;
            let calls = activity.calls.iter().map_while(|call| {
                let mut actions = Vec::new();
                let head = decode_shape(&call.shape, &mut actions)?;
                Some(OpenCall { start: call.start, head, actions, next_request: call.next_request })
            });
            let open_folds = (progress.position.event - events) as usize;
            self.threads.push(ThreadState {
                thread,
                events: progress.position.event,
                open_folds,
                calls: calls.collect(),
            });
        }
        self.threads.sort_by_key(|state| state.thread);
        Ok(())
    }

    fn add_segment(
        &mut self,
        encoder: &mut Encoder,
        words: &[u64],
        progress: &mut Progress,
        from: u64,
    ) -> Result<(), ReadError> {
        let batch = encoder.encode(words, progress, from)?;
        self.definitions.add_encoded(batch.definitions);
        if batch.summary.events > 0 {
            self.blocks.push(BlockRef { summary: batch.summary, body: Body::FromRing(batch.body.into()) });
        }
        Ok(())
    }

    /// Sorts the blocks, drops any that repeat events, and notes the gaps.
    fn order_blocks(&mut self) {
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.sort_by_key(|block| (block.summary.thread, block.summary.first_event));
        let (mut previous, mut accounted) = (None::<Summary>, self.header.dropped.count());
        let start = self.header.ready.max(self.header.dropped.until);
        blocks.retain(|BlockRef { summary, .. }| {
            let before = previous.filter(|previous| previous.thread == summary.thread);
            let dropped = &self.header.dropped;
            let first = (dropped.events.get(&summary.thread).copied().unwrap_or(0), start);
            let (next, since) = before.map_or(first, |before| (before.end_event(), before.end));
            let Some(count) = summary.first_event.checked_sub(next) else { return false };
            if count > 0 {
                self.lose(Loss::Events { thread: summary.thread, count, since, until: summary.start });
            }
            (previous, accounted) = (Some(*summary), accounted.saturating_add(summary.end_event() - next));
            true
        });
        if let Some(count @ 1..) = self.state.events.checked_sub(accounted) {
            self.lose(Loss::Uncounted { count });
        }
        blocks.shrink_to_fit();
        let entered = self.threads.iter().flat_map(|thread| &thread.calls).map(|call| call.start);
        let moments = blocks.iter().map(|block| block.summary.end).chain(entered);
        let recorded = moments.fold(start, Ticks::max);
        let stopped = matches!(self.ending, Ending::Stopped(_));
        self.last_heard =
            if stopped { recorded } else { recorded.max(self.header.clock.ticks(self.state.clock)) };
        self.blocks = blocks;
    }

    fn lose(&mut self, loss: Loss) {
        self.problems.push(self.problem(loss));
    }

    fn problem(&self, loss: Loss) -> Problem {
        Problem { path: self.path.clone(), loss }
    }

    fn fetch(&self, extent: &Extent) -> Option<Vec<u8>> {
        self.source.read(&self.path, extent)
    }

    /// Reads, checks and decodes one of [`blocks`](Self::blocks).
    pub fn read(&self, block: &BlockRef) -> Result<Block, Problem> {
        let summary = block.summary;
        let decoded = match &block.body {
            Body::InFile(extent) => self.fetch(extent).and_then(|body| Block::decode(summary, &body)),
            Body::FromRing(body) => Block::decode(summary, body),
        };
        let Summary { thread, events, start: since, end: until, .. } = summary;
        decoded.ok_or_else(|| self.problem(Loss::Events { thread, count: events.into(), since, until }))
    }

    /// Reads one of [`checkpoints`](Self::checkpoints).
    pub fn read_checkpoint(&self, checkpoint: &CheckpointRef) -> Result<Checkpoint, Problem> {
        let decoded = self.fetch(&checkpoint.extent).and_then(|body| deserialize(&mut &body[..]));
        decoded.ok_or_else(|| self.problem(checkpoint.extent.damaged()))
    }

    /// Reads one of [`samples`](Self::samples).
    pub fn read_samples(&self, batch: &SamplesRef) -> Result<Samples, Problem> {
        let decoded = self.fetch(&batch.extent).and_then(|body| Samples::decode(&body));
        decoded.ok_or_else(|| self.problem(batch.extent.damaged()))
    }

    /// The blocks of each thread in turn.
    pub fn blocks_by_thread(&self) -> impl Iterator<Item = &[BlockRef]> {
        self.blocks.chunk_by(|a, b| a.summary.thread == b.summary.thread)
    }

    /// The rank's run time: from the end of `MPI_Init` to the start of `MPI_Finalize`, or to
    /// the last that is known of it.
    pub fn run_time(&self) -> std::ops::Range<Ticks> {
        let mut calls = self.threads.iter().flat_map(|thread| &thread.calls);
        let finalizing =
            calls.find(|call| call.shape().function == Function::Finalize).map(|call| call.start);
        self.header.ready
            ..self.state.finalizing.or(finalizing).unwrap_or(self.last_heard).max(self.header.ready)
    }
}
