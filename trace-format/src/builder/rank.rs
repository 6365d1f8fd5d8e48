//! One synthetic rank: its definitions, events and ending.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Posted;
use crate::codec::segment::{self, MAX_SEGMENT_WORDS, Position, Progress};
use crate::file::{self, Trimmer, Writer};
use crate::*;

/// The wall clock at time zero, long enough ago for a rank without an ending to count as dead.
const EPOCH: Nanos = Nanos(1_700_000_000_000_000_000);

/// Builds one rank. Settings such as [`at`](Self::at) and [`tag`](Self::tag) hold until they are set again.
pub struct RankBuilder {
    /// The header, to be changed at will.
    pub header: Header,
    /// The final state, to be changed at will. Its clock and threads are filled in.
    pub state: State,
    pub(super) times: Range<u64>,
    pub(super) comm: CommId,
    pub(super) tag: Tag,
    pub(super) datatype: DatatypeId,
    pub(super) definitions: Definitions,
    pub(super) posted: Vec<Posted>,
    pub(super) made: HashMap<CommId, u32>,
    pub(super) counts: Vec<Action>,
    pub(super) lasted: Option<u64>,
    pub(super) batches: Vec<Samples>,
    pub(super) team_work: Vec<TeamWork>,
    thread: ThreadId,
    pub(super) site: SiteId,
    depth: u8,
    stuck: bool,
    polls: Option<(u64, u64)>,
    running: bool,
    last_heard: u64,
    threads: BTreeMap<ThreadId, Thread>,
    steps: Vec<Step>,
}

#[derive(Default)]
pub(super) struct Thread {
    start: Position,
    pub(super) now: Position,
    pub(super) words: Vec<u64>,
    shapes: HashMap<Vec<u64>, u16>,
    folds: Vec<Fold>,
    calls: Vec<Entered>,
}

pub(super) enum Step {
    Segment(Position, Vec<u64>),
    Checkpoint,
}

impl Thread {
    pub(super) fn append(&mut self, shape: &[u64], span: Span, steps: &mut Vec<Step>) {
        if self.words.len() + shape.len() > MAX_SEGMENT_WORDS / 2 {
            self.seal(steps);
        }
        let next = self.shapes.len() as u16;
        let number = self.shapes.get(shape).copied().unwrap_or_else(|| {
            self.words.push(segment::shape_lead(shape));
            self.words.extend(shape);
            self.shapes.insert(shape.to_vec(), next);
            next
        });
        match segment::short_call(number, self.now.time, span.start, span.end) {
            Some(word) if span == Span::call(span.start, span.end) => self.words.push(word),
            _ => self.words.extend(segment::long_call(number, span)),
        }
        let request = self.now.request + u64::from(crate::codec::words::requests_started(shape));
        self.now = Position { event: self.now.event + 1, request, time: span.end, ..self.now };
    }

    fn close_folds(&mut self, steps: &mut Vec<Step>) {
        std::mem::take(&mut self.folds).iter().for_each(|fold| self.append(&fold.shape, fold.span, steps));
    }

    pub(super) fn seal(&mut self, steps: &mut Vec<Step>) {
        steps.push(Step::Segment(
            std::mem::replace(&mut self.start, self.now),
            std::mem::take(&mut self.words),
        ));
        self.shapes.clear();
    }
}

fn reading(time: u64) -> ClockReading {
    ClockReading { counter: time, monotonic: Nanos(time), realtime: EPOCH + Nanos(time) }
}

impl RankBuilder {
    /// A rank of a run of `world_size`, which finishes well unless told otherwise.
    pub fn new(rank: u32, world_size: u32) -> Self {
        let header = Header {
            rank: WorldRank(rank),
            world_size,
            run_key: "synthetic".into(),
            host: "host".into(),
            command: vec!["synthetic".into()],
            mpi: "none".into(),
            opened: reading(0),
            written: reading(0),
            ..Header::default()
        };
        Self {
            definitions: Definitions::predefined(header.rank, world_size),
            header,
            state: State { phase: Phase::Finished, ..State::default() },
            times: 0..0,
            comm: CommId::WORLD,
            tag: Tag(0),
            datatype: DatatypeId::NONE,
            posted: Vec::new(),
            made: HashMap::new(),
            counts: Vec::new(),
            lasted: None,
            batches: Vec::new(),
            team_work: Vec::new(),
            thread: ThreadId(0),
            site: SiteId::NONE,
            depth: 0,
            stuck: false,
            polls: None,
            running: false,
            last_heard: 0,
            threads: BTreeMap::new(),
            steps: Vec::new(),
        }
    }

    /// Sets the times of the next calls.
    pub fn at(&mut self, times: Range<u64>) -> &mut Self {
        self.times = times;
        self
    }

    /// Sets the communicator of the next calls.
    pub fn on(&mut self, comm: CommId) -> &mut Self {
        self.comm = comm;
        self
    }

    /// Sets the tag of the next calls.
    pub fn tag(&mut self, tag: i32) -> &mut Self {
        self.tag = Tag(tag);
        self
    }

    /// Sets the thread of the next calls.
    pub fn thread(&mut self, thread: u32) -> &mut Self {
        self.thread = ThreadId(thread);
        self
    }

    /// Sets how many calls the next calls are inside of.
    pub fn depth(&mut self, depth: u8) -> &mut Self {
        self.depth = depth;
        self
    }

    /// Names the host.
    pub fn host(&mut self, host: &str) -> &mut Self {
        self.header.host = host.into();
        self
    }

    /// Sets the site of the next calls to a line of `main` in `app.c`.
    pub fn line(&mut self, line: u32) -> &mut Self {
        let frames = vec![Frame::Source { function: "main".into(), file: "app.c".into(), line }];
        self.site(Site { frames: frames.into(), ..Site::default() })
    }

    /// Sets the site of the next calls.
    pub fn site(&mut self, site: Site) -> &mut Self {
        let sites = &self.definitions.sites;
        let known = sites.iter().find(|(_, known)| **known == site).map(|(id, _)| *id);
        self.site = known.unwrap_or(SiteId(sites.len() as u32 + 1));
        if known.is_none() { self.define(Definition::Site(self.site, site)) } else { self }
    }

    /// The site of the next calls.
    pub fn current_site(&self) -> SiteId {
        self.site
    }

    /// Sets the datatype of the next calls, such as `("MPI_INT", 4)`.
    pub fn datatype(&mut self, name: &str, size: u64) -> &mut Self {
        self.derived_datatype(Datatype {
            size: Bytes(size),
            signature: Signature::Named(name.into()),
            layout: None,
        })
    }

    /// Sets the datatype of the next calls. Types are numbered from 1 in the order of first use.
    pub fn derived_datatype(&mut self, datatype: Datatype) -> &mut Self {
        let types = &self.definitions.datatypes;
        let known = types.iter().find(|(_, known)| **known == datatype).map(|(id, _)| *id);
        self.datatype = known.unwrap_or(DatatypeId(types.len() as u32 + 1));
        if known.is_none() { self.define(Definition::Datatype(self.datatype, datatype)) } else { self }
    }

    /// Adds any definition.
    pub fn define(&mut self, definition: Definition) -> &mut Self {
        self.current().words.extend(segment::definition(&definition));
        self.definitions.add(definition);
        self
    }

    /// Makes the next call one that never returns, and the rank one that was killed in it at the
    /// call's end time. The call's outcomes are left out.
    pub fn stuck(&mut self) -> &mut Self {
        self.stuck = true;
        self.ending(Phase::Running)
    }

    /// Makes the next call a fold of `calls` failed polls, which took `time` together. It stays open
    /// until another kind of call.
    pub fn polls(&mut self, calls: u64, time: u64) -> &mut Self {
        self.polls = Some((calls, time));
        self
    }

    /// Sets the rank's last word. With `Phase::Running` it reads as killed.
    pub fn ending(&mut self, phase: Phase) -> &mut Self {
        self.state.phase = phase;
        self
    }

    /// Makes the rank one that is still running, last heard of at `time`.
    pub fn running(&mut self, time: u64) -> &mut Self {
        (self.running, self.last_heard) = (true, self.last_heard.max(time));
        self.ending(Phase::Running)
    }

    /// Ends the current block of each thread.
    pub fn flush(&mut self) -> &mut Self {
        self.threads.values_mut().for_each(|thread| thread.seal(&mut self.steps));
        self
    }

    /// Writes a checkpoint here.
    pub fn checkpoint(&mut self) -> &mut Self {
        self.flush().steps.push(Step::Checkpoint);
        self
    }

    /// How the next call refers to a request.
    pub fn refer_to(&mut self, id: RequestId) -> RequestRef {
        RequestRef::to(id, self.thread, self.current().now.request)
    }

    /// Adds any call. The requests that it starts get the rank's next indices, from 0.
    pub fn call(&mut self, function: Function, actions: &[Action]) -> &mut Self {
        let (stuck, polls) = (std::mem::take(&mut self.stuck), self.polls.take());
        let mut shape =
            vec![Head::new(function, self.site, self.depth).0 | polls.map_or(0, |_| Head::FAILED_POLL)];
        for action in actions {
            match *action {
                Action::Received(_) | Action::Found(_) | Action::Make { .. } | Action::Free { .. }
                    if stuck => {}
                Action::Request(request) if stuck || polls.is_some() => {
                    let posted = self.posted.iter().rfind(|posted| {
                        Some(posted.id)
                            == request.request.resolve(self.thread, self.threads[&self.thread].now.request)
                    });
                    let message = posted.map_or(request.message, |posted| posted.message);
                    Action::Request(Request { verb: Verb::Awaited, message, ..request }).encode(&mut shape);
                }
                _ => action.encode(&mut shape),
            }
        }
        self.counts.drain(..).for_each(|count| count.encode(&mut shape));
        let span = Span::call(Ticks(self.times.start), Ticks(self.times.end));
        let span = Span { time: self.lasted.take().map_or(span.time, Ticks), ..span };
        self.last_heard = self.last_heard.max(span.end.0);
        let Position { thread, request: next_request, .. } = self.current().now;
        for (number, (operation, message)) in (next_request..).zip(actions.iter().filter_map(Action::started))
        {
            let id = RequestId { thread, number };
            self.posted.push(Posted { id, operation, function, site: self.site, message, outcome: message });
        }
        let thread = self.threads.entry(thread).or_default();
        if stuck {
            thread.calls.push(Entered { shape, start: span.start, next_request });
        } else if let Some((calls, time)) = polls {
            thread.folds.push(Fold { shape, span: Span { calls, time: Ticks(time), ..span } });
        } else {
            thread.close_folds(&mut self.steps);
            thread.append(&shape, span, &mut self.steps);
        }
        self
    }

    fn current(&mut self) -> &mut Thread {
        let start = Position { thread: self.thread, ..Position::default() };
        self.threads.entry(self.thread).or_insert_with(|| Thread { start, now: start, ..Thread::default() })
    }

    /// Writes the rank's file into `folder`.
    pub fn write(mut self, folder: &Path) -> io::Result<PathBuf> {
        let finished = self.state.phase == Phase::Finished;
        if finished {
            self.threads.values_mut().for_each(|thread| thread.close_folds(&mut self.steps));
        }
        if self.running {
            self.header.process = Process::current();
        }
        self.flush();
        let path = folder.join(file::name(&self.header.run_key, self.header.rank, 0));
        let mut writer = Writer::create(File::create_new(&path)?, &self.header, u64::MAX)?;
        let (mut progress, mut trimmer) = (Progress::default(), Trimmer::new(&path, &self.header));
        for step in &self.steps {
            match step {
                Step::Checkpoint => writer.write_checkpoint()?,
                Step::Segment(position, words) => {
                    progress.restart(*position);
                    writer.write_segment(words, &mut progress)?;
                    trimmer.iter_mut().try_for_each(|trimmer| trimmer.step(&mut writer))?;
                }
            }
        }
        self.batches.iter().try_for_each(|batch| writer.write_samples(batch))?;
        self.team_work.iter().try_for_each(|batch| writer.write_team_work(batch))?;
        let activity = |Thread { now, folds, calls, .. }| Activity {
            thread: now.thread,
            next_event: now.event,
            next_request: now.request,
            folds,
            calls,
        };
        let threads = self.threads.into_values().filter(|_| !finished).map(activity).collect();
        writer.write_state(State { clock: reading(self.last_heard), threads, ..self.state })?;
        trimmer.iter_mut().filter(|_| finished).try_for_each(|trimmer| trimmer.finish(&mut writer))?;
        Ok(path)
    }
}
