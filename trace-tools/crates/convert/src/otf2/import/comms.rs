//! One rank's communicators and windows. Each is defined when the rank first uses it.

use rustc_hash::FxHashMap;
use trace_base::numbering::Numbering;
use trace_format::*;

use super::catalogue::Catalogue;
use super::raw::{self, Group, RawDefinitions};
use super::record::Envelope;
use super::sink::Sink;
use crate::otf2::codes::BOTH_SIDES;

/// The id of the first of the archive's own, which follow `MPI_COMM_SELF`.
const FIRST_ID: u32 = CommId::SELF.0 + 1;

/// How records name the members of a group.
#[derive(Clone, Copy)]
enum Naming {
    ByWorldRank,
    /// In their order, from this number on.
    From(u32),
}

/// The group of a communicator, or one of the two of an inter-communicator.
#[derive(Clone)]
struct Side {
    members: Members,
    naming: Naming,
}

/// A communicator or window as one of its members sees it.
#[derive(Clone)]
pub struct Local {
    pub id: CommId,
    /// None on an inter-communicator.
    pub own_rank: Option<CommRank>,
    pub peers: Members,
    naming: Naming,
}

impl Local {
    /// The peer that a record names. EZTrace also writes `MPI_PROC_NULL` there.
    pub fn peer(&self, named: u32) -> Peer {
        let rank = match self.naming {
            Naming::ByWorldRank => self.peers.position(WorldRank(named)),
            Naming::From(first) => {
                named.checked_sub(first).filter(|&rank| rank < self.peers.len()).map(CommRank)
            }
        };
        rank.map_or(Peer::Null, Peer::Rank)
    }
}

pub struct Comms<'a> {
    catalogue: &'a Catalogue,
    rank: WorldRank,
    /// By kind and the archive's id. None for one that is not defined, or that this rank is no member of.
    known: FxHashMap<(HandleKind, u32), Option<Local>>,
    /// The files that it uses through MPI, by the strings that name them.
    files: Numbering<u32>,
}

impl<'a> Comms<'a> {
    pub fn new(catalogue: &'a Catalogue, rank: WorldRank) -> Self {
        Self { catalogue, rank, known: FxHashMap::default(), files: Numbering::default() }
    }

    pub fn get(&mut self, sink: &mut dyn Sink, kind: HandleKind, id: u32) -> Option<&Local> {
        self.known
            .entry((kind, id))
            .or_insert_with(|| define(self.catalogue, self.rank, sink, kind, id))
            .as_ref()
    }

    /// The peers on the communicator that has this id in the trace.
    pub fn peers(&mut self, sink: &mut dyn Sink, id: CommId) -> Option<Members> {
        match id {
            CommId::WORLD => Some(Members::world(self.catalogue.processes.len() as u32)),
            CommId::SELF => Some(Members::from_iter([self.rank.0])),
            _ => {
                let (kind, id) = self.catalogue.handles[(id.0 - FIRST_ID) as usize];
                Some(self.get(sink, kind, id)?.peers.clone())
            }
        }
    }

    /// A file that this rank uses through MPI. OTF2 has no record of the collectives on it, so the rank is alone there.
    pub fn file(&mut self, sink: &mut dyn Sink, name: u32) -> CommId {
        let (known, number) = (self.files.values().len(), self.files.number(name));
        let id = CommId(FIRST_ID + self.catalogue.handles.len() as u32 + number);
        if number as usize == known {
            let path = String::from(self.catalogue.raw.text(name));
            let (origin, members) =
                (Origin::Agreed { tag: path.clone(), count: 0 }, Members::from_iter([self.rank.0]));
            sink.define(Definition::CommName(id, path));
            sink.define(Definition::Comm(
                id,
                Comm { kind: HandleKind::File, origin, members, remote: None, site: SiteId::NONE },
            ));
        }
        id
    }

    pub fn message(&mut self, sink: &mut dyn Sink, envelope: Envelope) -> Option<Message> {
        let comm = self.get(sink, HandleKind::Communicator, envelope.comm)?;
        let (peer, tag, bytes) = (comm.peer(envelope.peer), Tag(envelope.tag as i32), Bytes(envelope.bytes));
        Some(Message { comm: comm.id, peer, tag, bytes, datatype: DatatypeId::NONE })
    }
}

fn define(
    catalogue: &Catalogue,
    rank: WorldRank,
    sink: &mut dyn Sink,
    kind: HandleKind,
    id: u32,
) -> Option<Local> {
    let (raw, is_window) = (&catalogue.raw, kind == HandleKind::Window);
    let (name, comm) = if is_window { *raw.windows.get(&id)? } else { (raw.comms.get(&id)?.name, id) };
    let (mut own, mut other) = sides(raw, raw.comms.get(&comm)?, rank)?;
    if let Some(other) = other.as_mut().filter(|_| own.members.position(rank).is_none()) {
        std::mem::swap(&mut own, other);
    }
    let position = own.members.position(rank)?;
    let Side { members: peers, naming } = other.clone().unwrap_or_else(|| own.clone());
    let local = |id| Local { id, own_rank: other.is_none().then_some(position), peers, naming };

    let name = raw.text(name).trim();
    if !is_window && catalogue.world == Some(id) {
        return Some(local(CommId::WORLD));
    }
    if !is_window && name == "MPI_COMM_SELF" && own.members.len() == 1 && other.is_none() {
        return Some(local(CommId::SELF));
    }
    let own_id = CommId(FIRST_ID + catalogue.handles.binary_search(&(kind, id)).ok()? as u32);
    let label = format!("{} {id}", if is_window { "window" } else { "comm" });
    let local = local(own_id);
    sink.define(Definition::CommName(own_id, if name.is_empty() { label.clone() } else { name.into() }));
    let (origin, remote) = (Origin::Agreed { tag: label, count: 0 }, other.map(|other| other.members));
    sink.define(Definition::Comm(
        own_id,
        Comm { kind, origin, members: own.members, remote, site: SiteId::NONE },
    ));
    Some(local)
}

/// A communicator's first group, and its second if it has one.
fn sides(raw: &RawDefinitions, comm: &raw::Comm, rank: WorldRank) -> Option<(Side, Option<Side>)> {
    let side = |group| match raw.groups.get(&group)? {
        Group::Alone => Some(Side { members: Members::from_iter([rank.0]), naming: Naming::From(0) }),
        Group::Ranks { members, has_world_ranks, .. } => {
            let naming = if *has_world_ranks { Naming::ByWorldRank } else { Naming::From(0) };
            Some(Side { members: members.clone(), naming })
        }
    };
    let whole = side(comm.group)?;
    if let Some(other) = comm.other_group {
        return Some((whole, Some(side(other)?)));
    }
    let Some(border) = second_side_begins(raw, comm.group) else { return Some((whole, None)) };
    let first =
        Side { members: whole.members.iter().take(border as usize).collect(), naming: Naming::From(0) };
    let second =
        Side { members: whole.members.iter().skip(border as usize).collect(), naming: Naming::From(border) };
    Some((first, Some(second)))
}

/// Where the second side begins, in the one group that this tool's export gives an inter-communicator.
fn second_side_begins(raw: &RawDefinitions, group: u32) -> Option<u32> {
    let Group::Ranks { name, members, .. } = raw.groups.get(&group)? else { return None };
    let border = raw.text(*name).strip_prefix(BOTH_SIDES)?.parse().ok()?;
    (1..members.len()).contains(&border).then_some(border)
}
