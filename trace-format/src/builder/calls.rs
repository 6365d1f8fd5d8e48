//! Short forms for the common calls of a synthetic rank.

use super::RankBuilder;
use crate::*;

/// A request that a synthetic rank has started.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Posted {
    pub id: RequestId,
    pub operation: Operation,
    pub function: Function,
    pub site: SiteId,
    /// What it asks for.
    pub message: Message,
    /// What it will complete with.
    pub outcome: Message,
}

/// Whom a synthetic receive asks for. A plain number is a named source.
#[derive(Clone, Copy, Debug)]
pub enum ReceiveFrom {
    /// This rank of the communicator.
    Named(u32),
    /// `MPI_ANY_SOURCE`, which this rank's message turns out to match.
    Any(u32),
}

impl From<u32> for ReceiveFrom {
    fn from(rank: u32) -> Self {
        Self::Named(rank)
    }
}

fn transfer(message: Message, mode: Mode, pending: bool) -> Transfer {
    Transfer { message, mode, pending, channel: 0 }
}

impl RankBuilder {
    /// A message to or from `peer`, with the current communicator, tag and datatype.
    pub fn message(&self, peer: u32, bytes: u64) -> Message {
        let (comm, tag, datatype) = (self.comm, self.tag, self.datatype);
        Message { comm, peer: Peer::Rank(CommRank(peer)), tag, bytes: Bytes(bytes), datatype }
    }

    /// What a receive asks for, and what it gets.
    fn receiving(&self, from: ReceiveFrom, bytes: u64) -> (Message, Message) {
        let (ReceiveFrom::Named(peer) | ReceiveFrom::Any(peer)) = from;
        let message = self.message(peer, bytes);
        let asked = if matches!(from, ReceiveFrom::Any(_)) { Peer::Any } else { message.peer };
        (Message { peer: asked, ..message }, Message { datatype: DatatypeId::NONE, ..message })
    }

    /// `MPI_Init`.
    pub fn init(&mut self) -> &mut Self {
        self.header.ready = Ticks(self.times.end);
        self.call(Function::Init, &[])
    }

    /// `MPI_Finalize`.
    pub fn finalize(&mut self) -> &mut Self {
        self.state.finalizing = Some(Ticks(self.times.start));
        self.call(Function::Finalize, &[])
    }

    /// `MPI_Send`.
    pub fn send(&mut self, to: u32, bytes: u64) -> &mut Self {
        self.call(Function::Send, &[Action::Send(transfer(self.message(to, bytes), Mode::Standard, false))])
    }

    /// `MPI_Ssend`.
    pub fn ssend(&mut self, to: u32, bytes: u64) -> &mut Self {
        self.call(
            Function::Ssend,
            &[Action::Send(transfer(self.message(to, bytes), Mode::Synchronous, false))],
        )
    }

    /// `MPI_Isend`.
    pub fn isend(&mut self, to: u32, bytes: u64) -> &mut Self {
        self.call(Function::Isend, &[Action::Send(transfer(self.message(to, bytes), Mode::Standard, true))])
    }

    /// `MPI_Recv`.
    pub fn recv(&mut self, from: impl Into<ReceiveFrom>, bytes: u64) -> &mut Self {
        let (asked, got) = self.receiving(from.into(), bytes);
        self.call(
            Function::Recv,
            &[Action::Receive(transfer(asked, Mode::Standard, false)), Action::Received(got)],
        )
    }

    /// `MPI_Irecv`.
    pub fn irecv(&mut self, from: impl Into<ReceiveFrom>, bytes: u64) -> &mut Self {
        let (asked, got) = self.receiving(from.into(), bytes);
        self.call(Function::Irecv, &[Action::Receive(transfer(asked, Mode::Standard, true))]);
        self.request(self.posted.len() - 1).outcome = got;
        self
    }

    /// `MPI_Sendrecv`.
    pub fn sendrecv(&mut self, to: u32, from: impl Into<ReceiveFrom>, bytes: u64) -> &mut Self {
        let (asked, got) = self.receiving(from.into(), bytes);
        let [send, receive] =
            [self.message(to, bytes), asked].map(|message| transfer(message, Mode::Standard, false));
        self.call(Function::Sendrecv, &[Action::Send(send), Action::Receive(receive), Action::Received(got)])
    }

    /// `MPI_Probe`.
    pub fn probe(&mut self, from: impl Into<ReceiveFrom>, bytes: u64) -> &mut Self {
        let (asked, got) = self.receiving(from.into(), bytes);
        let asked = Message { bytes: Bytes(0), datatype: DatatypeId::NONE, ..asked };
        self.call(Function::Probe, &[Action::Probe(asked), Action::Found(got)])
    }

    /// How many requests the rank has started, which is the index of its next.
    pub fn requests(&self) -> usize {
        self.posted.len()
    }

    /// The request with this index.
    pub fn request(&mut self, index: usize) -> &mut Posted {
        &mut self.posted[index]
    }

    /// `MPI_Wait` for the request with this index.
    pub fn wait(&mut self, request: usize) -> &mut Self {
        self.settle(Function::Wait, Verb::Completed, [request])
    }

    /// `MPI_Waitall` for the requests with these indices.
    pub fn waitall(&mut self, requests: impl IntoIterator<Item = usize>) -> &mut Self {
        self.settle(Function::Waitall, Verb::Completed, requests)
    }

    /// Any call with news of requests.
    pub fn settle(
        &mut self,
        function: Function,
        verb: Verb,
        requests: impl IntoIterator<Item = usize>,
    ) -> &mut Self {
        let news = |index| {
            let Posted { id, operation, function, site, message, outcome } = self.posted[index];
            let message = if verb == Verb::Completed { outcome } else { message };
            Action::Request(Request { verb, request: self.refer_to(id), operation, function, site, message })
        };
        let actions: Vec<Action> = requests.into_iter().map(news).collect();
        self.call(function, &actions)
    }

    /// `MPI_Barrier`.
    pub fn barrier(&mut self) -> &mut Self {
        self.collective(Function::Barrier, CollectiveKind::Barrier, None, 0)
    }

    /// `MPI_Bcast`.
    pub fn bcast(&mut self, root: u32, bytes: u64) -> &mut Self {
        self.collective(Function::Bcast, CollectiveKind::OneToAll, Some(root), bytes)
    }

    /// `MPI_Reduce`.
    pub fn reduce(&mut self, root: u32, bytes: u64) -> &mut Self {
        self.collective(Function::Reduce, CollectiveKind::AllToOne, Some(root), bytes)
    }

    /// `MPI_Allreduce`.
    pub fn allreduce(&mut self, bytes: u64) -> &mut Self {
        self.collective(Function::Allreduce, CollectiveKind::AllToAll, None, bytes)
    }

    /// Any collective with equal blocks on the current intra-communicator. A function whose name
    /// begins with `MPI_I` starts a request.
    pub fn collective(
        &mut self,
        function: Function,
        kind: CollectiveKind,
        root: Option<u32>,
        bytes: u64,
    ) -> &mut Self {
        let actions = self.collective_actions(function, kind, root, bytes);
        self.call(function, &actions)
    }

    /// The actions of [`collective`](Self::collective), to be changed and passed to [`call`](Self::call).
    pub fn collective_actions(
        &self,
        function: Function,
        kind: CollectiveKind,
        root: Option<u32>,
        bytes: u64,
    ) -> Vec<Action> {
        let members = &self.definitions.comms[&self.comm].members;
        let own = members.position(self.header.rank).expect("the rank is a member of its communicator");
        let root = root.map(CommRank);
        let (all, as_root) = (Some(Peers::range(0, members.len())), root == Some(own));
        let (give, take) = match kind {
            CollectiveKind::OneToAll => (all.filter(|_| as_root), root.map(Peers::one)),
            CollectiveKind::AllToOne => (root.map(Peers::one), all.filter(|_| as_root)),
            CollectiveKind::AllToAll => (all, all),
            CollectiveKind::Scan => {
                (Some(Peers::range(own.0, members.len())), Some(Peers::range(0, own.0 + 1)))
            }
            _ => (None, None),
        };
        let reduces = ["educe", "can"].iter().any(|stem| function.name().contains(stem));
        let entered = Collective {
            comm: self.comm,
            kind,
            function,
            root: root.map_or(Peer::None, Peer::Rank),
            op: if reduces { ReduceOp::Sum } else { ReduceOp::None },
            own_rank: Some(own),
            pending: function.family() == Family::Collective && function.name().starts_with("MPI_I"),
            channel: 0,
        };
        let blocks = |peers| Blocks { peers, bytes: Bytes(bytes), datatype: self.datatype };
        let data = [give.map(blocks).map(Action::Give), take.map(blocks).map(Action::Take)];
        std::iter::once(Action::Collective(entered)).chain(data.into_iter().flatten()).collect()
    }

    /// `MPI_Comm_split` of the current communicator into one with these world ranks, named `id` here.
    pub fn split(&mut self, id: CommId, members: impl IntoIterator<Item = u32>) -> &mut Self {
        self.make(Function::Comm_split, HandleKind::Communicator, id, members.into_iter().collect())
    }

    /// Any call that makes a communicator, window or file from the current communicator.
    pub fn make(&mut self, function: Function, kind: HandleKind, id: CommId, members: Members) -> &mut Self {
        let count = self.made.entry(self.comm).or_default();
        let origin = Origin::Derived { parent: self.comm, count: std::mem::replace(count, *count + 1) };
        self.define(Definition::Comm(
            id,
            Comm { kind, origin, members, remote: None, site: self.current_site() },
        ));
        let mut actions = self.collective_actions(function, CollectiveKind::Manage, None, 0);
        actions.push(Action::Make { kind, comm: id });
        self.call(function, &actions)
    }
}
