//! One rank of a run.

use std::ops::Range;
use std::sync::Mutex;

use trace_base::progress;
use trace_format::file::{CheckpointRef, Ending, Loss};
use trace_format::sums::checkpoint::Checkpoint;
use trace_format::*;

use crate::{GlobalComm, comms};

/// A rank's trace, with what ties it to the other ranks.
#[derive(Debug)]
pub struct Rank {
    /// Its header, definitions, state and index of blocks.
    pub trace: RankTrace,
    /// From its ticks to the run's time, whose zero is the start of the first `MPI_Init`.
    pub timebase: Timebase,
    /// Its index in [`Run::hosts`](crate::Run::hosts).
    pub host: usize,
    /// Its clock domain, from 0. Only within a domain do times compare without correction.
    pub clock: usize,
    pub(crate) comms: Vec<(CommId, GlobalComm)>,
    pub(crate) damage: Mutex<Vec<Problem>>,
}

impl Rank {
    /// The size of its file alone. A rank that has not finished has rings too, which are mostly empty.
    pub fn file_size(&self) -> trace_format::Bytes {
        let trace = &self.trace;
        let file = (trace.ending != Ending::Finished).then(|| trace.path.metadata().ok()).flatten();
        file.map_or(trace.size, |file| trace.size.min(trace_format::Bytes(file.len())))
    }

    /// [Prefetches](prefetch) the fields that name its peers.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.trace.header.rank);
        prefetch(&self.trace.header.world_size);
        prefetch(&self.comms);
    }

    /// Its rank in `MPI_COMM_WORLD`.
    #[inline]
    pub fn id(&self) -> WorldRank {
        self.trace.header.rank
    }

    /// The run's communicator, window or file that this rank knows as `comm`.
    #[inline]
    pub fn comm(&self, comm: CommId) -> Option<GlobalComm> {
        comms::find(&self.comms, comm)
    }

    /// Each of its communicators, windows and files.
    pub fn comms(&self) -> &[(CommId, GlobalComm)] {
        &self.comms
    }

    /// The group that this rank's peers on `comm` are ranks of.
    #[inline]
    pub fn peers(&self, comm: CommId) -> Option<&Members> {
        self.trace.definitions.comms.get(&comm).map(Comm::peers)
    }

    /// The world rank of a peer on `comm`, unless it is in another world or not known.
    #[inline]
    pub fn peer(&self, comm: CommId, peer: CommRank) -> Option<WorldRank> {
        let rank = if comm == CommId::WORLD { WorldRank(peer.0) } else { self.peers(comm)?.get(peer)? };
        (rank.0 < self.trace.header.world_size).then_some(rank)
    }

    /// The regions that were open at a site, outermost first, as `name` or `name[parameter]`.
    pub fn regions(&self, site: SiteId) -> Vec<String> {
        let definitions = &self.trace.definitions;
        let innermost = definitions.sites.get(&site).map_or(RegionId::NONE, |site| site.region);
        let mut names: Vec<String> =
            definitions.region_path(innermost).map(|(_, region)| region.to_string()).collect();
        names.reverse();
        names
    }

    /// The plain file that the accesses at a site go to.
    pub fn data_file(&self, site: SiteId) -> Option<&str> {
        self.trace.definitions.sites.get(&site)?.data_file.as_deref()
    }

    /// Whether it has recorded accesses to plain files.
    pub fn has_data_files(&self) -> bool {
        self.trace.definitions.sites.values().any(|site| site.data_file.is_some())
    }

    /// The parts of its run time in which recording was paused.
    pub fn pauses(&self) -> impl Iterator<Item = Range<Nanos>> {
        let life = self.trace.run_time();
        let time = move |at: Ticks| self.timebase.time(at.clamp(life.start, life.end));
        self.trace.definitions.recording.pauses().map(move |pause| time(pause.start)..time(pause.end))
    }

    /// The length of its [`pauses`](Self::pauses).
    pub fn paused(&self) -> Nanos {
        self.pauses().map(|pause| pause.end - pause.start).sum()
    }

    /// From the end of `MPI_Init` to the start of `MPI_Finalize`, or to the last that is known of it.
    #[inline]
    pub fn run_time(&self) -> Range<Nanos> {
        let ticks = self.trace.run_time();
        self.timebase.time(ticks.start)..self.timebase.time(ticks.end)
    }

    /// The length of its [`run_time`](Self::run_time).
    pub fn duration(&self) -> Nanos {
        let Range { start, end } = self.run_time();
        end - start
    }

    /// The last moment that its trace knows of.
    pub fn last_heard(&self) -> Nanos {
        self.timebase.time(self.trace.last_heard)
    }

    /// How many events its blocks hold.
    pub fn event_count(&self) -> u64 {
        self.trace.blocks.iter().map(|block| u64::from(block.summary.events)).sum()
    }

    /// Whether it left calls out on purpose, by a pause or an exclusion, or was imported without some records.
    pub fn is_partial(&self) -> bool {
        self.trace.definitions.recording.is_partial()
    }

    /// Whether it comes from another tool's archive, which has no datatypes, wildcards, buffers or handles.
    pub fn is_imported(&self) -> bool {
        self.trace.header.imported_from.is_some()
    }

    /// Whether it finished MPI, and nothing read so far was damaged.
    pub fn is_complete(&self) -> bool {
        self.trace.ending == Ending::Finished && self.problems().is_empty()
    }

    /// The damage found so far, on opening and while reading.
    pub fn problems(&self) -> Vec<Problem> {
        let met = self.damage.lock().expect("no reader panics");
        let damage = met.iter().filter(|problem| problem.loss != Loss::Overtaken);
        self.trace.problems.iter().chain(damage).cloned().collect()
    }

    /// Whether it has dropped events that were still to be read.
    pub fn was_overtaken(&self) -> bool {
        self.damage.lock().expect("no reader panics").iter().any(|problem| problem.loss == Loss::Overtaken)
    }

    pub(crate) fn note(&self, problem: Problem) {
        let mut met = self.damage.lock().expect("no reader panics");
        // Past a few, more problems tell the user nothing.
        if met.len() < 100 && !met.contains(&problem) {
            met.push(problem);
        }
    }

    /// One of its blocks, unless that is damaged, which is noted for the warnings.
    pub fn read(&self, block: &BlockRef) -> Option<Block> {
        progress::advance(block.summary.events.into());
        self.trace.read(block).map_err(|problem| self.note(problem)).ok()
    }

    /// One of its checkpoints, unless that is damaged, which is noted for the warnings.
    pub fn read_checkpoint(&self, checkpoint: &CheckpointRef) -> Option<Checkpoint> {
        self.trace.read_checkpoint(checkpoint).map_err(|problem| self.note(problem)).ok()
    }

    /// One of its batches of samples, unless that is damaged, which is noted for the warnings.
    pub fn read_samples(&self, batch: &BatchRef) -> Option<Samples> {
        self.trace.read_samples(batch).map_err(|problem| self.note(problem)).ok()
    }

    /// Its batches of OpenMP's sums, without those that are damaged, which are noted for the warnings.
    pub fn team_work(&self) -> impl Iterator<Item = TeamWork> {
        let read = |batch| self.trace.read_team_work(batch).map_err(|problem| self.note(problem)).ok();
        self.trace.team_work.iter().filter_map(read)
    }

    /// The threads that have events, ascending.
    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        self.trace.blocks_by_thread().map(|blocks| blocks[0].summary.thread)
    }

    /// Those of them that have called MPI. The others have only regions.
    pub fn callers(&self) -> impl Iterator<Item = ThreadId> {
        self.threads().filter(|&thread| self.is_caller(thread))
    }

    /// How many threads that have called MPI were alive when the rank was last heard of.
    pub fn living_callers(&self) -> usize {
        self.trace.threads.iter().filter(|state| self.is_caller(state.thread)).count()
    }

    fn is_caller(&self, thread: ThreadId) -> bool {
        self.trace.definitions.calls_mpi.get(&thread) != Some(&false)
    }

    /// The calls that never returned, by thread and outermost first. They are in no stream.
    pub fn open_calls(&self) -> impl Iterator<Item = Event<'_>> {
        self.trace.threads.iter().flat_map(|thread| thread.open_events(self.timebase, self.trace.last_heard))
    }
}
