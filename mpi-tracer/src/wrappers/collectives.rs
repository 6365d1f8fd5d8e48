//! The collectives, blocking, non-blocking and persistent.
//!
//! Each is described by the blocks that it must deliver from and to this rank. Arguments that MPI
//! ignores (with `MPI_IN_PLACE`, away from the root) may be garbage, and are never read.

use trace_format::CollectiveKind::{AllToAll, AllToOne, Barrier, Neighbour, OneToAll, Scan};
use trace_format::Direction::{In, Out};
use trace_format::*;

use super::point_to_point::next_channel;
use super::requests::{track_at, track_persistent};
use crate::abi::Arg;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

/// Exports the three forms of each collective, whose last argument is the communicator.
/// Open MPI 4 has the persistent ones as `MPIX_` functions.
macro_rules! collectives {
    ($($blocking:ident $started:ident $persistent:ident / $arity:literal $one_more:literal $two_more:literal $(+ $large:ident)? => $describe:expr;)*) => {
        wrappers! {$(
            $blocking / $arity $(+ $large)? => |call| describe(call, $arity, false, 0, $describe);
            $started / $one_more $(+ $large)? => |call| { describe(call, $arity, true, 0, $describe); call.then(track_at::<$arity>) };
            $persistent / $two_more $(+ $large)?, MPIX => |call| prepare::<$one_more>(call, $describe);
        )*}
    };
}

collectives! {
    Barrier Ibarrier Barrier_init /1 2 3 => |c| c.enter(Barrier, None, None);
    Bcast Ibcast Bcast_init /5 6 7 +c => |c| c.rooted(Out, 3, None, c.same(1), c.same(1));
    Scatter Iscatter Scatter_init /8 9 10 +c => |c| c.rooted(Out, 6, None, c.same(1), c.same(4));
    Scatterv Iscatterv Scatterv_init /9 10 11 +c => |c| c.rooted(Out, 7, None, c.each(1, 3), c.same(5));
    Gather Igather Gather_init /8 9 10 +c => |c| c.rooted(In, 6, None, c.same(4), c.same(1));
    Gatherv Igatherv Gatherv_init /9 10 11 +c => |c| c.rooted(In, 7, None, c.each(4, 6), c.same(1));
    Reduce Ireduce Reduce_init /7 8 9 +c => |c| c.rooted(In, 5, Some(4), c.same(2), c.same(2));
    Allgather Iallgather Allgather_init /7 8 9 +c => |c| c.all(None, c.unless_in_place(c.same(1), c.same(4)), c.same(4));
    Allgatherv Iallgatherv Allgatherv_init /8 9 10 +c => |c| c.all(None, c.unless_in_place(c.same(1), c.own(4, 6)), c.each(4, 6));
    Alltoall Ialltoall Alltoall_init /7 8 9 +c => |c| c.all(None, c.unless_in_place(c.same(1), c.same(4)), c.same(4));
    Alltoallv Ialltoallv Alltoallv_init /9 10 11 +c => |c| c.all(None, c.unless_in_place(c.each(1, 3), c.each(5, 7)), c.each(5, 7));
    Alltoallw Ialltoallw Alltoallw_init /9 10 11 +c => |c| c.all(None, c.unless_in_place(c.typed(1, 3), c.typed(5, 7)), c.typed(5, 7));
    Allreduce Iallreduce Allreduce_init /6 7 8 +c => |c| c.all(Some(4), c.same(2), c.same(2));
    Reduce_scatter Ireduce_scatter Reduce_scatter_init /6 7 8 +c => |c| c.reduce_scatter(c.each(2, 3), c.own(2, 3));
    Reduce_scatter_block Ireduce_scatter_block Reduce_scatter_block_init /6 7 8 +c => |c| c.reduce_scatter(c.same(2), c.same(2));
    Scan Iscan Scan_init /6 7 8 +c => |c| c.scan();
    Exscan Iexscan Exscan_init /6 7 8 +c => |c| c.scan();
    Neighbor_allgather Ineighbor_allgather Neighbor_allgather_init /7 8 9 +c => |c| c.neighbours(c.same(1), c.same(4));
    Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init /8 9 10 +c => |c| c.neighbours(c.same(1), c.each(4, 6));
    Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoall_init /7 8 9 +c => |c| c.neighbours(c.same(1), c.same(4));
    Neighbor_alltoallv Ineighbor_alltoallv Neighbor_alltoallv_init /9 10 11 +c => |c| c.neighbours(c.each(1, 3), c.each(5, 7));
    Neighbor_alltoallw Ineighbor_alltoallw Neighbor_alltoallw_init /9 10 11 +c => |c| c.neighbours(c.typed(1, 3), c.typed(5, 7));
}

/// This rank's entry into a collective without data on the call's communicator, window or file.
pub fn entry(call: &Call, kind: CollectiveKind, pending: bool) -> Collective {
    let own_rank = (!call.comm.inter).then_some(call.comm.rank).filter(|_| call.comm.id != CommId::NONE);
    Collective {
        comm: call.comm.id,
        kind,
        function: call.function.base(),
        root: Peer::None,
        op: ReduceOp::None,
        own_rank,
        pending,
        channel: 0,
    }
}

/// Pushes the entry into a call that makes, changes or frees something.
pub fn manage(call: &mut Call, pending: bool) {
    call.push(Action::Collective(entry(call, CollectiveKind::Manage, pending)));
}

fn describe(call: &mut Call, arity: usize, pending: bool, channel: u16, blocks: fn(&mut Describer)) {
    let comm = call.args[arity - 1];
    if call.communicator(comm).id != CommId::NONE {
        blocks(&mut Describer { call, comm, pending, channel });
    }
}

fn prepare<const REQUEST: usize>(call: &mut Call, blocks: fn(&mut Describer)) {
    // Its place in the order is taken only once MPI has accepted it.
    let (comm, accepted) = (call.communicator(call.args[REQUEST - 2]).id, call.may_ask());
    let channel = call
        .handles()
        .comms
        .details(comm)
        .filter(|_| accepted)
        .map_or(0, |details| next_channel(&mut details.persistent));
    describe(call, REQUEST - 1, true, channel, blocks);
    call.keep_for_starts();
    manage(call, false);
    call.then(|call| _ = track_persistent(call, call.args[REQUEST]));
}

/// The blocks of one side, as the arguments give them. Nothing is read until they are pushed.
#[derive(Clone, Copy)]
enum Sizes {
    /// One count and type for all peers.
    Same(Arg, Arg),
    /// This rank's entry in an array of counts, for all peers.
    Own(Arg, Arg),
    /// A count for each peer.
    Each(Arg, Arg),
    /// A count and a type for each peer.
    Typed(Arg, Arg),
}

struct Describer<'a> {
    call: &'a mut Call,
    comm: Arg,
    pending: bool,
    channel: u16,
}

impl Describer<'_> {
    fn same(&self, count: usize) -> Sizes {
        Sizes::Same(self.call.args[count], self.call.args[count + 1])
    }

    fn own(&self, counts: usize, datatype: usize) -> Sizes {
        Sizes::Own(self.call.args[counts], self.call.args[datatype])
    }

    fn each(&self, counts: usize, datatype: usize) -> Sizes {
        Sizes::Each(self.call.args[counts], self.call.args[datatype])
    }

    fn typed(&self, counts: usize, datatypes: usize) -> Sizes {
        Sizes::Typed(self.call.args[counts], self.call.args[datatypes])
    }

    fn unless_in_place(&self, sent: Sizes, in_place: Sizes) -> Sizes {
        if self.call.args[0].0 == self.call.abi.constants.in_place { in_place } else { sent }
    }

    fn everyone(&self) -> Peers {
        Peers::range(0, self.call.comm.peers)
    }

    fn enter(&mut self, kind: CollectiveKind, root: Option<Peer>, op: Option<usize>) {
        let op = op.map_or(ReduceOp::None, |op| self.call.abi.reduction(self.call.args[op]));
        let entered = Collective {
            root: root.unwrap_or(Peer::None),
            op,
            channel: self.channel,
            ..entry(self.call, kind, self.pending)
        };
        self.call.push(Action::Collective(entered));
    }

    /// A collective whose data goes out from, or in to, the root at argument `root`.
    fn rooted(
        &mut self,
        at_root: Direction,
        root: usize,
        op: Option<usize>,
        of_root: Sizes,
        of_others: Sizes,
    ) {
        let (root, comm) = (self.call.abi.peer(self.call.args[root].int()), self.call.comm);
        self.enter(
            if at_root == Out { OneToAll } else { AllToOne },
            Some(root),
            op.filter(|_| root != Peer::Null),
        );
        let at_others = if at_root == Out { In } else { Out };
        match root {
            Peer::Root if comm.inter => self.push(at_root, self.everyone(), of_root),
            Peer::Rank(root) if root == comm.rank && !comm.inter => {
                self.push(at_root, self.everyone(), of_root);
                // The root's own block is as it says for itself, which also holds in place.
                let own = self.block(of_root, root.0 as usize);
                self.push_blocks(at_others, Peers::one(root), own, matches!(of_root, Sizes::Same(..)));
            }
            Peer::Rank(root) => {
                let block = self.block(of_others, 0);
                self.push_blocks(at_others, Peers::one(root), block, matches!(of_root, Sizes::Same(..)));
            }
            _ => {}
        }
    }

    fn all(&mut self, op: Option<usize>, given: Sizes, taken: Sizes) {
        self.enter(AllToAll, None, op);
        self.push(Out, self.everyone(), given);
        self.push(In, self.everyone(), taken);
    }

    fn reduce_scatter(&mut self, given: Sizes, taken: Sizes) {
        let comm = self.call.comm;
        if !comm.inter {
            return self.all(Some(4), given, taken);
        }
        // The counts are the local group's. The other group shares the same total out in its own way.
        self.enter(AllToAll, None, Some(4));
        let blocks: Vec<_> = (0..comm.size as usize).map(|rank| self.block(given, rank)).collect();
        let (total, datatype) = (
            blocks.iter().map(|block| block.0).sum::<Bytes>(),
            blocks.iter().map(|block| block.1).max().unwrap_or_default(),
        );
        match given {
            Sizes::Each(..) if comm.peers > 1 => {
                self.push_blocks(Out, Peers::UNKNOWN, (total, datatype), true)
            }
            _ => self.push_blocks(
                Out,
                self.everyone(),
                (Bytes(total.0 / u64::from(comm.peers.max(1))), datatype),
                true,
            ),
        }
        self.push(In, self.everyone(), taken);
    }

    fn scan(&mut self) {
        let (comm, sizes) = (self.call.comm, self.same(2));
        self.enter(Scan, None, Some(4));
        self.push(Out, Peers::range(comm.rank.0, comm.peers), sizes);
        self.push(In, Peers::range(0, comm.rank.0 + 1), sizes);
    }

    fn neighbours(&mut self, given: Sizes, taken: Sizes) {
        self.enter(Neighbour, None, None);
        let (abi, comm) = (self.call.abi, self.call.comm);
        let Some(details) = self.call.handles().comms.details(comm.id) else { return };
        let ask =
            || abi.ask.neighbours(abi.handle(self.comm), comm.rank.0 as i32, abi.constants.topologies).into();
        let [sources, destinations] = &*details.neighbours.get_or_insert_with(ask).clone();
        for (direction, ranks, sizes) in [(Out, destinations, given), (In, sources, taken)] {
            for (index, peer) in
                ranks.iter().enumerate().filter_map(|(index, &rank)| Some((index, abi.peer(rank).rank()?)))
            {
                let block = self.block(sizes, index);
                self.push_blocks(direction, Peers::one(peer), block, matches!(sizes, Sizes::Same(..)));
            }
        }
    }

    /// The block at `index` of a side's buffer.
    fn block(&mut self, sizes: Sizes, index: usize) -> (Bytes, DatatypeId) {
        let call = &mut *self.call;
        let (count, datatype) = match sizes {
            Sizes::Same(count, datatype) => (call.count(count), call.abi.handle(datatype)),
            Sizes::Own(counts, datatype) => {
                (call.count_at(counts, call.comm.rank.0 as usize), call.abi.handle(datatype))
            }
            Sizes::Each(counts, datatype) => (call.count_at(counts, index), call.abi.handle(datatype)),
            Sizes::Typed(counts, datatypes) => {
                (call.count_at(counts, index), call.abi.handle_at(datatypes, index).unwrap_or_default())
            }
        };
        call.payload(count, datatype)
    }

    /// Pushes a side's blocks, with neighbouring equal ones as one.
    fn push(&mut self, direction: Direction, peers: Peers, sizes: Sizes) {
        if let Sizes::Same(..) | Sizes::Own(..) = sizes {
            let block = self.block(sizes, 0);
            return self.push_blocks(direction, peers, block, true);
        }
        let (mut first, mut run) = (peers.first.0, Default::default());
        for peer in peers.iter() {
            let block = self.block(sizes, peer.0 as usize);
            if block != run {
                self.push_blocks(direction, Peers::range(first, peer.0), run, false);
                (first, run) = (peer.0, block);
            }
        }
        self.push_blocks(direction, Peers::range(first, peers.end()), run, false);
    }

    fn push_blocks(
        &mut self,
        direction: Direction,
        peers: Peers,
        (bytes, datatype): (Bytes, DatatypeId),
        even_empty: bool,
    ) {
        if even_empty || bytes > Bytes(0) {
            let blocks = Blocks { peers, bytes, datatype };
            self.call.push(if direction == Out { Action::Give(blocks) } else { Action::Take(blocks) });
        }
    }
}
