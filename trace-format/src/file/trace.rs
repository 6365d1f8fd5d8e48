//! One rank's trace once it is indexed, and the reading of its parts.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scan::Extent;
use super::source::Source;
use super::{Loss, Problem, ThreadState};
use crate::codec::block::Summary;
use crate::codec::record;
use crate::sums::checkpoint::Checkpoint;
use crate::*;

/// One rank's trace: everything but its events, which [`read`](Self::read) fetches by the block.
/// It holds its file open only while the rank may trim that. Serialised, it is an outline for another process, with nothing to read.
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
    /// Whether its last events, those of one [write interval](Header::write_interval) at most, may be in rings that are out of reach.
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
    pub samples: Vec<BatchRef>,
    /// The batches of OpenMP's sums, oldest first.
    #[serde(skip)]
    pub team_work: Vec<BatchRef>,
    /// What each living thread was last doing. A thread that was too busy to be seen has no calls.
    pub threads: Vec<ThreadState>,
    /// For each of the state's backtraces, the site that has its frames.
    pub backtrace_sites: Vec<SiteId>,
    /// What is known to be damaged. Blocks are checked only as they are read.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub(super) source: Source,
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

impl Ending {
    /// Its name in tables and in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Running => "running",
            Self::Aborted => "aborted",
            Self::Exited => "exited",
            Self::Died => "died",
            Self::Stopped(_) => "stopped",
        }
    }
}

/// A block that has not been read.
#[derive(Clone, Debug)]
pub struct BlockRef {
    /// Whose events it has, and which.
    pub summary: Summary,
    pub(super) body: Body,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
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
    pub(super) extent: Extent,
}

/// A batch of samples or sums that has not been read.
#[derive(Clone, Copy, Debug)]
pub struct BatchRef {
    /// The times of its first and last entry. Samples also have their thread, and their number as `events`.
    pub summary: Summary,
    pub(super) extent: Extent,
}

impl RankTrace {
    pub(super) fn lose(&mut self, loss: Loss) {
        self.problems.push(self.problem(loss));
    }

    fn problem(&self, loss: Loss) -> Problem {
        Problem { path: self.path.clone(), loss }
    }

    /// Why a frame could not be read: `damage`, unless the rank has dropped the frame meanwhile.
    fn unreadable(&self, damage: Loss) -> Problem {
        self.problem(if self.source.was_trimmed(&self.path) { Loss::Overtaken } else { damage })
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
        let damage = Loss::Events { thread, count: events.into(), since, until };
        decoded.ok_or_else(|| match &block.body {
            Body::InFile(_) => self.unreadable(damage),
            Body::FromRing(_) => self.problem(damage),
        })
    }

    /// Reads one of [`checkpoints`](Self::checkpoints).
    pub fn read_checkpoint(&self, checkpoint: &CheckpointRef) -> Result<Checkpoint, Problem> {
        let decoded = self.fetch(&checkpoint.extent).and_then(|body| record::decode(&body));
        decoded.ok_or_else(|| self.unreadable(checkpoint.extent.damaged()))
    }

    /// Reads one of [`samples`](Self::samples).
    pub fn read_samples(&self, batch: &BatchRef) -> Result<Samples, Problem> {
        let decoded = self.fetch(&batch.extent).and_then(|body| Samples::decode(&body));
        decoded.ok_or_else(|| self.unreadable(batch.extent.damaged()))
    }

    /// Reads one of [`team_work`](Self::team_work).
    pub fn read_team_work(&self, batch: &BatchRef) -> Result<TeamWork, Problem> {
        let decoded = self.fetch(&batch.extent).and_then(|body| TeamWork::decode(&body));
        decoded.ok_or_else(|| self.unreadable(batch.extent.damaged()))
    }

    /// The stacks of its last state, each with its site.
    pub fn backtraces(&self) -> impl Iterator<Item = (&Backtrace, SiteId)> {
        self.state.backtraces.iter().zip(self.backtrace_sites.iter().copied())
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
        let start = self.state.started.unwrap_or(self.header.ready);
        start..self.state.finalizing.or(finalizing).unwrap_or(self.last_heard).max(start)
    }
}
