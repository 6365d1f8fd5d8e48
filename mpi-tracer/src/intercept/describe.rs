//! What wrappers read arguments with: counts, handles, messages and statuses.

use trace_format::*;

use super::Call;
use crate::abi::{Arg, Handle};
use crate::handles::{CommInfo, TypeInfo};
use crate::session;

impl Call {
    /// A count, which is 64 bits wide in a large-count form.
    #[inline(always)]
    pub fn count(&self, count: Arg) -> u64 {
        if self.function.is_large() { count.0 as i64 } else { count.int().into() }.max(0) as u64
    }

    /// One of an array of counts.
    pub fn count_at(&self, counts: Arg, index: usize) -> u64 {
        if self.function.is_large() { counts.read(index) } else { counts.read::<i32>(index).map(i64::from) }
            .map_or(0, |n| n.max(0) as u64)
    }

    /// The size and type of a buffer. The type of an empty one may be anything, and is not asked about.
    #[inline(always)]
    pub fn payload(&mut self, count: u64, datatype: Handle) -> (Bytes, DatatypeId) {
        let info = match self.handles().datatypes.get(datatype) {
            Some(info) => info,
            None if count == 0 => TypeInfo::default(),
            None => self.learn_datatype(datatype),
        };
        (info.size * count, info.id)
    }

    /// A datatype that we did not see being made: a predefined one, as a rule.
    #[cold]
    fn learn_datatype(&mut self, handle: Handle) -> TypeInfo {
        if !self.abi.constants.sure_datatypes.contains(&handle) && !self.may_ask() {
            return TypeInfo::default();
        }
        let (size, name) = (self.abi.ask.type_size(handle), self.abi.ask.type_name(handle));
        let signature = if name.starts_with("MPI_") { Signature::Named(name) } else { Signature::Unknown };
        let (handles, producer) = self.parts();
        handles.datatypes.insert(handle, Datatype { size, signature }, producer)
    }

    /// Whether MPI has accepted the arguments. If not, the call is described again once it has.
    pub fn may_ask(&mut self) -> bool {
        self.missed |= !self.accepted;
        self.accepted
    }

    /// For wrappers that cannot run twice, and look at their handles again by themselves.
    pub fn describe_only_once(&mut self) {
        self.missed = false;
    }

    /// Looks up the call's communicator.
    #[inline(always)]
    pub fn communicator(&mut self, comm: Arg) -> CommInfo {
        let handle = self.abi.handle(comm);
        self.comm =
            self.handles().comms.communicator(handle).unwrap_or_else(|| self.learn_communicator(handle));
        self.comm
    }

    /// A communicator that we did not see being made, such as a spawned world's parent.
    #[cold]
    fn learn_communicator(&mut self, handle: Handle) -> CommInfo {
        if !self.may_ask() {
            return CommInfo::default();
        }
        // The call's site did not make it, and must not be blamed for a leak or credited with its freeing.
        let site = std::mem::replace(&mut self.site, SiteId::NONE);
        let info = self.adopt_communicator(handle, Err(String::new()));
        self.site = site;
        info
    }

    /// Looks up the call's window or file.
    pub fn object(&mut self, kind: HandleKind, handle: Handle) -> CommInfo {
        self.comm = self.handles().comms.get(kind, handle).unwrap_or_default();
        self.comm
    }

    /// The world ranks of a valid group.
    pub fn members(&self, group: Handle) -> Members {
        let ranks = session::world_group().map(|world| self.abi.ask.translate(group, world.handle()));
        ranks.unwrap_or_default().into_iter().map(|rank| u32::try_from(rank).ok().map(WorldRank)).collect()
    }

    /// Defines a valid communicator, with its origin or else the tag that its members agreed on.
    pub fn adopt_communicator(&mut self, handle: Handle, origin: Result<Origin, String>) -> CommInfo {
        let abi = self.abi;
        let group = abi.ask.group(handle);
        let members = self.members(group.handle());
        let remote = abi.ask.remote_group(handle).map(|remote| self.members(remote.handle()));
        let origin = origin.unwrap_or_else(|tag| self.handles().comms.agree(&members, &remote, tag));
        let definition = Comm { kind: HandleKind::Communicator, origin, members, remote, site: self.site };
        self.define_comm(handle, CommRank(abi.ask.group_rank(group.handle())), definition)
    }

    /// Defines a communicator, window or file in which this process has `rank`.
    pub fn define_comm(&mut self, handle: Handle, rank: CommRank, definition: Comm) -> CommInfo {
        let (handles, producer) = self.parts();
        let id = handles.comms.next_id();
        producer.define(&Definition::Comm(id, definition.clone()));
        handles.comms.insert(handle, id, rank, definition)
    }

    /// A message on the call's communicator, which must have been looked up.
    #[inline(always)]
    pub fn message(&mut self, count: u64, datatype: Arg, peer: Arg, tag: Arg) -> Message {
        let (comm, peer, tag) = (self.comm.id, self.abi.peer(peer.int()), self.abi.tag(tag.int()));
        let (bytes, datatype) = if peer == Peer::Null {
            Default::default()
        } else {
            self.payload(count, self.abi.handle(datatype))
        };
        Message { comm, peer, tag, bytes, datatype }
    }

    /// Has MPI fill in `count` statuses of ours where the application ignores the argument at `index`.
    #[inline(always)]
    pub fn want_statuses(&mut self, index: usize, count: usize) {
        if self.args[index].0 == self.abi.constants.flavour.status_ignore() {
            let words = count.max(1) * self.abi.constants.flavour.status_bytes().div_ceil(8);
            if self.statuses.len() < words {
                self.statuses.resize(words, 0);
            }
            self.args[index] = Arg(self.statuses.as_mut_ptr() as usize);
        }
    }

    /// Moves the actions so far into the template of a persistent request.
    pub fn keep_for_starts(&mut self) {
        self.template = self.words.split_off(1);
        self.started.count = 0;
    }

    /// Adds the actions of one start of a persistent request.
    pub fn push_start(&mut self, entry: crate::handles::Index) {
        let mut words = std::mem::take(&mut self.words);
        let entry = &self.handles().requests[entry];
        let started = entry.persistent.as_ref().map_or(0, |persistent| {
            words.extend_from_slice(&persistent.words);
            entry.operations.count
        });
        self.words = words;
        self.started.count += started;
    }
}
