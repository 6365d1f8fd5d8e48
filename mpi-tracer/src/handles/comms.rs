//! The communicators, windows and files of this rank.

use std::ffi::c_int;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_format::{Comm, CommId, CommRank, Direction, HandleKind, Members, Origin, Peer, Tag};

use crate::abi::Handle;

/// What a call needs to know of a communicator, window or file.
#[derive(Clone, Copy, Default)]
pub struct CommInfo {
    pub id: CommId,
    /// This rank in the local group.
    pub rank: CommRank,
    /// The size of the local group.
    pub size: u32,
    /// The size of the group that peers belong to.
    pub peers: u32,
    pub inter: bool,
}

/// The rest of what is known of one.
pub struct Details {
    pub definition: Comm,
    /// The calls so far that made something from it.
    pub offspring: u32,
    /// The persistent collectives made on it so far.
    pub persistent: u16,
    /// The partitioned operations made so far, per side, peer and tag.
    pub partitioned: FxHashMap<(Direction, Peer, Tag), u16>,
    /// The sources and destinations of its topology, once asked for.
    pub neighbours: Option<Arc<[Vec<c_int>; 2]>>,
    /// For a window, the ranks of its latest `MPI_Win_start` (out) and `MPI_Win_post` (in).
    pub epochs: [Vec<u32>; 2],
}

#[derive(Default)]
pub struct Comms {
    live: FxHashMap<(HandleKind, Handle), CommInfo>,
    details: FxHashMap<CommId, Details>,
    agreed: FxHashMap<(Members, Option<Members>, String), u32>,
    made: u32,
}

impl Comms {
    pub fn get(&self, kind: HandleKind, handle: Handle) -> Option<CommInfo> {
        self.live.get(&(kind, handle)).copied()
    }

    pub fn details(&mut self, id: CommId) -> Option<&mut Details> {
        self.details.get_mut(&id)
    }

    pub fn next_id(&mut self) -> CommId {
        self.made += 1;
        CommId(CommId::SELF.0 + self.made)
    }

    /// The origin of the next communicator that only its members make.
    pub fn agree(&mut self, members: &Members, remote: &Option<Members>, tag: String) -> Origin {
        let count = self.agreed.entry((members.clone(), remote.clone(), tag.clone())).or_default();
        Origin::Agreed { tag, count: std::mem::replace(count, *count + 1) }
    }

    pub fn insert(&mut self, handle: Handle, id: CommId, rank: CommRank, definition: Comm) -> CommInfo {
        let (size, peers) = (definition.members.len(), definition.peers().len());
        let info = CommInfo { id, rank, size, peers, inter: definition.remote.is_some() };
        self.live.insert((definition.kind, handle), info);
        let partitioned = FxHashMap::default();
        let details = Details {
            definition,
            offspring: 0,
            persistent: 0,
            partitioned,
            neighbours: None,
            epochs: Default::default(),
        };
        self.details.insert(id, details);
        info
    }

    /// Forgets one. Another thread may have got its handle's value already.
    pub fn remove(&mut self, handle: Handle, id: CommId) -> Option<Comm> {
        let definition = self.details.remove(&id)?.definition;
        if self.get(definition.kind, handle).is_some_and(|info| info.id == id) {
            self.live.remove(&(definition.kind, handle));
        }
        Some(definition)
    }
}
