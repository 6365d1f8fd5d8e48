//! The functions, places and kinds of call that a timeline refers to by number.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_base::numbering::Numbering;
use trace_base::units::RankSet;
use trace_format::*;
use trace_load::symbols::CallPath;
use trace_load::{Rank, Run};

use crate::profile::{Key, RowKey};
use crate::waits::{Code, Places, Stretch};

/// The calls of one function by one path, in one region and on one communicator.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Kind {
    /// The number of their function.
    pub function: u32,
    /// The number of their path.
    pub path: u32,
    /// The name of their communicator, window or file.
    pub comm: Option<String>,
    /// The regions around them.
    pub region: Option<String>,
    /// The file that they work on.
    pub data_file: Option<String>,
}

/// All that a timeline has numbered.
#[derive(Default)]
pub struct Names {
    /// The MPI functions.
    pub functions: Numbering<Function>,
    /// The call paths.
    pub paths: Numbering<Arc<CallPath>>,
    /// The kinds of call.
    pub kinds: Numbering<Kind>,
    /// The stretches of code that waits are blamed on.
    pub codes: Numbering<Code>,
    /// The sets of ranks at the other end of some traffic, as ranges with both ends.
    pub peers: Numbering<Vec<(u32, u32)>>,
    known_kinds: FxHashMap<(WorldRank, Function, SiteId, Option<CommId>), u32>,
    known_codes: FxHashMap<(WorldRank, Stretch), u32>,
    known_peers: FxHashMap<(WorldRank, CommId, Peers), u32>,
}

impl Names {
    pub(super) fn kind(
        &mut self,
        run: &Run,
        rank: &Rank,
        call: (Function, SiteId),
        comm: Option<CommId>,
    ) -> u32 {
        let (function, site) = call;
        *self.known_kinds.entry((rank.id(), function, site, comm)).or_insert_with(|| {
            let call = sums::totals::CallKey { thread: ThreadId(0), function, site, comm, size: None };
            let RowKey { comm, region, data_file, .. } =
                RowKey::new(&[Key::Comm, Key::Region, Key::DataFile], run, rank, &call);
            let (function, path) =
                (self.functions.number(function), self.paths.number(run.path(rank, site).clone()));
            self.kinds.number(Kind { function, path, comm, region, data_file })
        })
    }

    pub(super) fn code(&mut self, run: &Run, (rank, stretch): (WorldRank, Stretch)) -> u32 {
        let number = || self.codes.number(Places::new(run).code(rank, stretch));
        *self.known_codes.entry((rank, stretch)).or_insert_with(number)
    }

    pub(super) fn peers(&mut self, rank: &Rank, comm: CommId, peers: Peers) -> u32 {
        *self.known_peers.entry((rank.id(), comm, peers)).or_insert_with(|| {
            let members = (peers.first.0..peers.end()).filter_map(|peer| rank.peer(comm, CommRank(peer)));
            self.peers.number(RankSet::from_iter(members).ranges().to_vec())
        })
    }
}
