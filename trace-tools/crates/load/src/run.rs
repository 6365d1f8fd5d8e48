//! One run of an MPI program.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_base::progress::{self, Task};
use trace_base::units::RankSet;
use trace_format::builder::TraceBuilder;
use trace_format::file::Ending;
use trace_format::*;

use crate::clocks::Clocks;
use crate::pool::Pool;
use crate::runs::{self, Catalogue, Chosen, Unreadable};
use crate::symbols::{Call, CallPath, Location, Stacks, Symbols};
use crate::{Choice, Comms, Rank, RunSummary};

/// The traces of the ranks of one `MPI_COMM_WORLD`.
pub struct Run {
    /// The folder, as the user named it.
    pub folder: PathBuf,
    /// The size of `MPI_COMM_WORLD`.
    pub size: u32,
    /// The ranks that have a readable file, ascending. There is at least one, unless this is a worker's share.
    pub ranks: Vec<Rank>,
    /// Their communicators, windows and files.
    pub comms: Comms,
    /// The names of their hosts, in the order of their lowest ranks.
    pub hosts: Vec<String>,
    /// All the runs in the folder, oldest first.
    pub runs: Arc<[RunSummary]>,
    /// The place of this one in `runs`.
    pub index: usize,
    /// The names behind the ranks' sites.
    pub symbols: Symbols,
    /// The stacks of the ranks that only other workers have opened.
    pub(crate) other_stacks: Vec<Stacks>,
    pub(crate) by_default: bool,
    pub(crate) unreadable: Vec<Unreadable>,
    pub(crate) remarks: Mutex<Vec<String>>,
    /// Keeps the files of a synthetic run.
    _scratch: Option<tempfile::TempDir>,
}

impl Run {
    /// Opens one of the runs in a folder, or the one rank in a file.
    pub fn open(folder: &Path, choice: &Choice) -> Result<Self> {
        Self::open_chosen(folder, Catalogue::of(folder)?.choose(choice)?)
    }

    /// Opens a run of a folder whose headers have been read.
    pub fn open_chosen(folder: &Path, mut chosen: Chosen) -> Result<Self> {
        let traces = open_files(&chosen.files, &mut chosen.unreadable);
        if let ([], Some((path, why))) = (&traces[..], chosen.unreadable.last()) {
            bail!("{} {why}", path.display());
        }
        let clocks = Clocks::of(&traces);
        Ok(Self::assemble(folder, chosen, traces, &clocks))
    }

    pub(crate) fn assemble(folder: &Path, chosen: Chosen, traces: Vec<RankTrace>, clocks: &Clocks) -> Self {
        let ((comms, locals), lines) = (Comms::unify(&traces), clocks.lines(&traces));
        let (mut hosts, mut indices) = (Vec::new(), FxHashMap::default());
        let rank = |((trace, comms), (clock, timebase)): ((RankTrace, _), _)| {
            let host = *indices.entry(trace.header.host.clone()).or_insert_with_key(|name| {
                hosts.push(name.clone());
                hosts.len() - 1
            });
            Rank { trace, timebase, host, clock, comms, damage: Mutex::default() }
        };
        let ranks = traces.into_iter().zip(locals).zip(lines).map(rank).collect();
        let Chosen { runs, index, unreadable, by_default, .. } = chosen;
        Self {
            folder: folder.into(),
            size: runs[index].ranks,
            ranks,
            comms,
            hosts,
            runs,
            index,
            by_default,
            unreadable,
            symbols: Symbols::default(),
            other_stacks: Vec::new(),
            remarks: Mutex::default(),
            _scratch: None,
        }
    }

    /// The place of a rank in [`ranks`](Self::ranks), if it has a file.
    #[inline]
    pub fn position(&self, rank: WorldRank) -> Option<usize> {
        if self.ranks.len() == self.size as usize {
            return (rank.0 < self.size).then_some(rank.0 as usize);
        }
        self.ranks.binary_search_by_key(&rank, Rank::id).ok()
    }

    /// How many events its ranks' blocks hold.
    pub fn event_count(&self) -> u64 {
        self.ranks.iter().map(Rank::event_count).sum()
    }

    /// Whether it is so wide that a replay of these many events, its own, takes about a minute or more.
    pub fn is_huge(&self, events: u64) -> bool {
        self.ranks.len() >= 10_000 && events >= 30_000_000
    }

    /// The places in [`ranks`](Self::ranks) of those of some consecutive ranks that have files.
    pub fn places(&self, ranks: Range<u32>) -> Range<usize> {
        let place = |id| self.ranks.partition_point(|rank| rank.id().0 < id);
        place(ranks.start)..place(ranks.end)
    }

    /// A rank, if it has a file.
    #[inline]
    pub fn rank(&self, rank: WorldRank) -> Option<&Rank> {
        self.position(rank).map(|at| &self.ranks[at])
    }

    /// The ranks without a readable file.
    pub fn missing_ranks(&self) -> RankSet {
        RankSet::from_iter(self.ranks.iter().map(Rank::id)).complement(self.size)
    }

    /// Whether every rank is there and finished MPI, and nothing read so far was damaged.
    pub fn is_complete(&self) -> bool {
        self.ranks.len() == self.size as usize && self.ranks.iter().all(Rank::is_complete)
    }

    /// Whether its ranks are [imported](Rank::is_imported).
    pub fn is_imported(&self) -> bool {
        self.ranks.first().is_some_and(Rank::is_imported)
    }

    /// Whether some rank has not ended.
    pub fn is_running(&self) -> bool {
        self.ranks.iter().any(|rank| rank.trace.ending == Ending::Running)
    }

    /// The longest run time of a rank.
    pub fn wall(&self) -> Nanos {
        self.ranks.iter().map(Rank::duration).max().unwrap_or_default()
    }

    /// The file name of the program, or `first+second` where the ranks run several.
    pub fn program(&self) -> &str {
        &self.runs[self.index].program
    }

    /// The header of the lowest rank.
    pub fn header(&self) -> &Header {
        &self.ranks[0].trace.header
    }

    /// The call path of a rank's site. The first use reads the binaries, and looks up all the run's frames.
    pub fn path(&self, rank: &Rank, site: SiteId) -> &Arc<CallPath> {
        let all = || self.other_stacks.iter().cloned().chain([self.stacks()]).collect();
        self.symbols.path(rank.trace.definitions.sites.get(&site), all)
    }

    /// Where a rank's site is, whichever path led there.
    pub fn location(&self, rank: &Rank, site: SiteId) -> Arc<Location> {
        self.path(rank, site).site.clone()
    }

    /// A rank's call of a function from a site.
    pub fn call(&self, rank: &Rank, function: Function, site: SiteId) -> Call {
        Call { function: function.name(), path: self.path(rank, site).clone() }
    }

    pub(crate) fn stacks(&self) -> Stacks {
        Stacks::of(self.ranks.iter().map(|rank| &rank.trace.definitions))
    }

    /// Shows the progress of one pass over all the events, for as long as the result is kept.
    pub fn pass(&self, what: &'static str) -> Task {
        Task::new(what, self.event_count())
    }
}

/// Indexes the files.
pub(crate) fn open_files(
    files: &[(WorldRank, PathBuf)],
    unreadable: &mut Vec<runs::Unreadable>,
) -> Vec<RankTrace> {
    let _task = Task::new("Opening files", files.len() as u64);
    let pool = Pool::default();
    let open = |(_, path): &(WorldRank, PathBuf)| {
        progress::advance(1);
        let mut trace = RankTrace::open(path).map_err(|error| (path.clone(), error.to_string()))?;
        pool.share(&mut trace.definitions);
        Ok(trace)
    };
    let opened: Vec<Result<RankTrace, Unreadable>> = files.par_iter().map(open).collect();
    opened.into_iter().filter_map(|trace| trace.map_err(|file| unreadable.push(file)).ok()).collect()
}

/// For tests: writes a synthetic trace to a temporary folder, which lasts as long as the run.
pub fn synthetic(trace: TraceBuilder) -> Run {
    let folder = tempfile::tempdir().expect("a temporary folder");
    trace.write(folder.path()).expect("room for a synthetic trace");
    let run = Run::open(folder.path(), &Choice::default()).expect("a trace with at least one rank");
    Run { _scratch: Some(folder), ..run }
}
