//! The cells for what many rows repeat: functions, sites and communicators.

use rustc_hash::FxHashMap;
use trace_analysis::regions::path_at;
use trace_analysis::waits::CallSite;
use trace_format::{SiteId, WorldRank};
use trace_load::{GlobalComm, Run};

use super::rows::{Cell, Rows};

/// The cells that name a call and its place.
#[derive(Clone, Copy)]
pub struct Named {
    pub function: Cell,
    pub caller: Cell,
    pub file: Cell,
    pub line: Cell,
    pub region: Cell,
}

/// Makes each of them once.
pub struct Names<'a> {
    run: &'a Run,
    calls: FxHashMap<(WorldRank, CallSite), Named>,
    comms: Vec<Option<Cell>>,
}

impl<'a> Names<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, calls: FxHashMap::default(), comms: vec![None; run.comms.len()] }
    }

    #[inline]
    pub fn call(&mut self, rows: &mut Rows<'_>, rank: WorldRank, call: CallSite) -> Named {
        *self.calls.entry((rank, call)).or_insert_with(|| name(self.run, rows, rank, call))
    }

    #[inline]
    pub fn comm(&mut self, rows: &mut Rows<'_>, comm: GlobalComm) -> Cell {
        *self.comms[comm.0 as usize].get_or_insert_with(|| rows.text(&self.run.comms[comm].name))
    }

    /// Frees what is kept for the ranks so far, which a table that goes rank by rank needs no more.
    pub fn forget_calls(&mut self) {
        self.calls.clear();
    }
}

#[cold]
fn name(run: &Run, rows: &mut Rows<'_>, rank: WorldRank, (function, site): CallSite) -> Named {
    let (rank, site) = run.rank(rank).map_or((&run.ranks[0], SiteId::NONE), |rank| (rank, site));
    let location = run.location(rank, site);
    Named {
        function: rows.text(function.name()),
        caller: rows.text(&location.caller),
        file: location.file.as_ref().map(|file| rows.text(file)).into(),
        line: location.line.into(),
        region: path_at(rank, site).map(|path| rows.text(&path)).into(),
    }
}
