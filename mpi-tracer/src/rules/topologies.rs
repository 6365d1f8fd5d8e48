//! The rules for making topologies and asking about them.

use std::ffi::c_int;

use trace_format::{Flaw, Given, HandleKind};

use super::judge::Judge;
use super::prototype::rules;
use crate::abi::{ArrayParameter, Handle, Parameter};

rules! { rule:
    Cart_create (comm_old, ndims, dims: Ints, periods: Ints, _reorder, comm_cart) => |it| {
        it.pointer(comm_cart);
        let (size, ndims) = (it.intracomm(comm_old)?.size, it.length(ndims)?);
        it.array(periods, ndims);
        let (dims, mut grid) = (it.array(dims, ndims)?, 1_i64);
        for (axis, length) in dims.numbers().enumerate() {
            grid = grid.saturating_mul(it.positive(dims.subject(axis), length)?);
            if grid > size.into() {
                let whole = dims.numbers().fold(1, i64::saturating_mul).max(grid) as u64;
                return it.invalid(dims.subject(axis), Given::Number(length), Flaw::OtherProcessCount(whole, size.into()));
            }
        }
    };
    Dims_create (nnodes, ndims, dims: Ints) => |it| {
        let (nodes, ndims) = (it.positive(nnodes, it.int(nnodes))?, it.length(ndims)?);
        let given = it.counts(dims, ndims)?.numbers().filter(|&length| length > 0).fold(1, i64::saturating_mul);
        if nodes % given != 0 {
            return it.invalid(nnodes, Given::Number(nodes), Flaw::OtherProcessCount(given as u64, nodes as u64));
        }
    };
    Graph_create (comm_old, nnodes, index: Ints, edges: Ints, _reorder, comm_graph) => |it| {
        it.pointer(comm_graph);
        let size = it.intracomm(comm_old)?.size;
        let nodes = it.within(nnodes, it.int(nnodes), 0..=size.into())?;
        let (index, mut edges_so_far) = (it.array(index, nodes as usize)?, 0);
        for (node, end) in index.numbers().enumerate() {
            edges_so_far = it.within(index.subject(node), end, edges_so_far..=i64::MAX)?;
        }
        ranks(it, edges, edges_so_far as usize, nodes as u32)
    };
    Dist_graph_create_adjacent (
        comm_old, indegree, sources: Ints, _sourceweights, outdegree, destinations: Ints, _destweights, info, _reorder,
        comm_dist_graph
    ) => |it| {
        it.pointer(comm_dist_graph);
        it.hints(info);
        let size = it.intracomm(comm_old)?.size;
        for (degree, neighbours) in [(indegree, sources), (outdegree, destinations)] {
            let degree = it.length(degree)?;
            ranks(it, neighbours, degree, size)?;
        }
    };
    Dist_graph_create (
        comm_old, n, sources: Ints, degrees: Ints, destinations: Ints, _weights, info, _reorder, comm_dist_graph
    ) => |it| {
        it.pointer(comm_dist_graph);
        it.hints(info);
        let (size, count) = (it.intracomm(comm_old)?.size, it.length(n)?);
        ranks(it, sources, count, size)?;
        let edges: i64 = it.counts(degrees, count)?.numbers().sum();
        ranks(it, destinations, edges as usize, size)
    };

    Topo_test (comm, status) => |it| it.comm(comm).and(it.pointer(status));
    Cartdim_get (comm, ndims) => |it| grid(it, comm).and(it.pointer(ndims));
    Cart_sub (comm, remain_dims: Ints, newcomm) => |it| {
        it.pointer(newcomm);
        let (_, ndims) = grid(it, comm)?;
        it.array(remain_dims, ndims)
    };
    Cart_get (comm, maxdims, dims: Ints, periods: Ints, coords: Ints) => |it| {
        let filled = grid(it, comm)?.1.min(it.length(maxdims)?);
        it.array(dims, filled).and(it.array(periods, filled)).and(it.array(coords, filled))
    };
    Cart_coords (comm, rank, maxdims, coords: Ints) => |it| {
        let (size, (_, ndims)) = (it.comm(comm)?.size, grid(it, comm)?);
        it.rank_among(rank, it.int(rank), size);
        it.leniently(|it| it.within(maxdims, it.int(maxdims), ndims as i64..=i64::MAX))?;
        it.array(coords, ndims)
    };
    Cart_rank (comm, coords: Ints, rank) => |it| {
        it.pointer(rank);
        let (handle, ndims) = grid(it, comm)?;
        let coords = it.array(coords, ndims)?;
        for (axis, (length, is_periodic)) in it.args.abi.ask.axes(handle).enumerate() {
            if !is_periodic {
                it.within(coords.subject(axis), coords.number(axis), 0..=i64::from(length) - 1)?;
            }
        }
    };
    Cart_shift (comm, direction, _disp, rank_source, rank_dest) => |it| {
        let (_, ndims) = grid(it, comm)?;
        it.within(direction, it.int(direction), 0..=ndims as i64 - 1);
        it.pointer(rank_source).and(it.pointer(rank_dest))
    };
    Graph_neighbors | Graph_neighbors_count (comm, rank) => |it| {
        it.with_topology(comm, &[it.args.abi.constants.topologies[1]])?;
        let size = it.comm(comm)?.size;
        it.rank_among(rank, it.int(rank), size)
    };
    Dist_graph_neighbors | Dist_graph_neighbors_count (comm) => |it| {
        it.with_topology(comm, &[it.args.abi.constants.topologies[2]])
    };
}

impl Judge<'_> {
    /// A communicator with one of these `kinds` of topology.
    pub(super) fn with_topology(&mut self, comm: Parameter, kinds: &[c_int]) -> Option<Handle> {
        let handle = self.intracomm(comm).map(|_| self.args.handle_of(comm, HandleKind::Communicator))?;
        if kinds.contains(&self.args.abi.ask.topology(handle)) {
            return Some(handle);
        }
        self.unfit_comm(comm.into(), handle, Flaw::NoTopology)
    }
}

/// A Cartesian communicator, and the number of its dimensions.
fn grid(it: &mut Judge, comm: Parameter) -> Option<(Handle, usize)> {
    let handle = it.with_topology(comm, &[it.args.abi.constants.topologies[0]])?;
    Some((handle, it.args.abi.ask.dimensions(handle)))
}

/// So many neighbours among `size` ranks. Some MPIs take `MPI_PROC_NULL` for one.
fn ranks(it: &mut Judge, ranks: ArrayParameter, count: usize, size: u32) -> Option<()> {
    let ranks = it.array(ranks, count)?;
    for (index, rank) in ranks.numbers().enumerate() {
        let is_process = rank != it.args.abi.constants.proc_null.into();
        it.strictly_if(is_process, |it| it.rank_among(ranks.subject(index), rank, size));
    }
    Some(())
}
