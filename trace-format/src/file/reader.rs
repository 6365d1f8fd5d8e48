//! Opens one rank's trace: indexes its file, and finds how it ended and what is missing.

use std::path::Path;

use super::frame::Kind;
use super::liveness::OBSERVER;
use super::scan::Scan;
use super::source::Source;
use super::trace::Body;
use super::{CheckpointRef, Ending, Loss, ReadError, find_working, format_1, frame};
use crate::codec::block::Summary;
use crate::codec::record;
use crate::model::secrets;
use crate::*;

/// Why a recording stopped, where only a ring says that it did.
pub(super) const UNWRITTEN: &str = "its trace could not be written";
/// How often a file is read before what is wrong with it counts as damage.
const LOOKS: usize = 3;

impl RankTrace {
    /// Reads just the header of a rank's file.
    pub fn header_of(path: &Path) -> Result<Header, ReadError> {
        Ok(Scan::open(path)?.1)
    }

    /// Indexes a rank's file, which may be damaged or still growing. It changes nothing on disk.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        // A heartbeat is rewritten in place, so one look may catch it half done. On NFS, a file that
        // a trimmed successor replaces is gone at once, also for those who have it open.
        let may_be_changing = |look: &Result<Self, ReadError>| match look {
            Ok(trace) => !trace.problems.is_empty() && trace.ending != Ending::Finished,
            Err(ReadError::Io(error)) => error.kind() == std::io::ErrorKind::StaleNetworkFileHandle,
            Err(_) => false,
        };
        let sound = (1..LOOKS).map(|_| Self::open_once(path)).find(|look| !may_be_changing(look));
        sound.unwrap_or_else(|| Self::open_once(path))
    }

    fn open_once(path: &Path) -> Result<Self, ReadError> {
        let (mut scan, header) = Scan::open(path)?;
        let running = header.process.is_running(&OBSERVER);
        // The rings come first: whatever leaves them from now on is in the file.
        let (rings, damaged_rings) = ring::remainders(path, &header);
        let working = find_working(path, &header).and_then(|working| Scan::open(&working).ok());
        let is_working = working.is_some();
        let header = if header.retention == Retention::Everything {
            scan.refresh()?;
            header
        } else {
            // Meanwhile the name may have passed to a trimmed successor.
            let reopened = working.map_or_else(|| Scan::open(path), Ok)?;
            scan = reopened.0;
            reopened.1
        };
        let mut trace = Self::index(path, header, &mut scan)?;
        trace.size += rings.iter().map(|ring| ring.size).sum();
        // Earlier releases wrote the command line as it was.
        trace.header.command = secrets::blank(&trace.header.command);

        let is_alive = running.unwrap_or_else(|| trace.seems_alive());
        trace.ending = match (&trace.state.phase, rings.iter().any(|ring| ring.stopped)) {
            (Phase::Stopped(reason), _) => Ending::Stopped(reason.clone()),
            (_, true) => Ending::Stopped(UNWRITTEN.into()),
            (Phase::Finished, _) => Ending::Finished,
            (Phase::Aborted, _) => Ending::Aborted,
            (Phase::Exited, _) => Ending::Exited,
            (Phase::Running, _) if is_alive => Ending::Running,
            (Phase::Running | Phase::Killed, _) => Ending::Died,
        };
        trace.tail_unknown = rings.is_empty() && trace.state.phase == Phase::Running;
        // A rank trims its file once more after it has written that it is finished.
        if is_alive || is_working {
            trace.source.pin(&scan, &trace.header)?;
        }
        // A write that was under way is no loss while its events are still in a ring.
        let unfinished_write = !rings.is_empty() || trace.ending == Ending::Running;
        scan.losses.retain(|loss| !(unfinished_write && matches!(loss, Loss::Cut { .. })));
        scan.losses.into_iter().for_each(|loss| trace.lose(loss));
        // A running rank may be just making a ring, and a finished one needs none.
        if !matches!(trace.ending, Ending::Running | Ending::Finished) {
            damaged_rings.into_iter().for_each(|ring| trace.lose(Loss::Ring(ring)));
        }
        trace.state.last_words = trace.last_words(&rings);
        trace.add_tails(rings)?;
        trace.order_blocks();
        trace.define_backtraces();
        Ok(trace)
    }

    /// What has ended the rank: as its state says, or else as its rings do.
    pub(super) fn last_words(&self, rings: &[ring::Remainder]) -> Option<LastWords> {
        self.state.last_words.or_else(|| rings.iter().find_map(|ring| ring.last_words))
    }

    /// Gives each backtrace a site, so that it is named as the paths of calls are.
    fn define_backtraces(&mut self) {
        for backtrace in &self.state.backtraces {
            let (site, definitions) = backtrace.as_site(&self.definitions);
            definitions.into_iter().for_each(|definition| self.definitions.add(definition));
            self.backtrace_sites.push(site);
        }
    }

    /// What the file alone holds, for a scan that has read just the header. The ending is not worked out.
    pub(super) fn index(path: &Path, header: Header, scan: &mut Scan) -> Result<Self, ReadError> {
        let mut trace = Self {
            path: path.into(),
            size: Bytes(scan.length),
            definitions: Definitions::predefined(header.rank, header.world_size),
            state: State { clock: header.written, ..State::default() },
            source: Source::new(scan, &header),
            header,
            ending: Ending::Running,
            tail_unknown: false,
            last_heard: Ticks(0),
            blocks: Vec::new(),
            checkpoints: Vec::new(),
            samples: Vec::new(),
            team_work: Vec::new(),
            threads: Vec::new(),
            backtrace_sites: Vec::new(),
            problems: Vec::new(),
        };
        trace.add_frames(scan)?;
        Ok(trace)
    }

    fn add_frames(&mut self, scan: &mut Scan) -> Result<(), ReadError> {
        let mut states = [None; 2];
        while let Some((head, extent)) = scan.next()? {
            let summary = head.summary;
            match head.kind {
                Kind::EVENTS => self.blocks.push(BlockRef { summary, body: Body::InFile(extent) }),
                Kind::SAMPLES => self.samples.push(BatchRef { summary, extent }),
                Kind::TEAM_WORK => self.team_work.push(BatchRef { summary, extent }),
                Kind::STATE => states = [Some(extent), states[0]],
                Kind::CHECKPOINT => self.checkpoints.push(CheckpointRef {
                    at: summary.end,
                    events: summary.first_event,
                    extent,
                }),
                Kind::DEFINITIONS | Kind::FORMAT_1_DEFINITIONS => {
                    let unpack = match head.kind {
                        Kind::DEFINITIONS => frame::definitions,
                        _ => format_1::definitions,
                    };
                    let list = extent.read(scan.file()).and_then(|body| unpack(&body));
                    if !list.is_some_and(|list| self.definitions.add_encoded(&list)) {
                        self.lose(extent.damaged());
                    }
                }
                _ => {}
            }
        }
        for extent in states.into_iter().flatten() {
            match extent.read(scan.file()).and_then(|body| record::decode(&body)) {
                Some(state) => {
                    self.state = state;
                    break;
                }
                None => self.lose(extent.damaged()),
            }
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
}
