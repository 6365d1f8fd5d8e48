//! The rules for communicators, groups and the environment.

use rustc_hash::FxHashSet;
use trace_format::HandleKind::{Communicator, Info};
use trace_format::{Breach, CommId, Flaw, Function, Given, Gravity};

use super::judge::Judge;
use super::prototype::rules;
use crate::abi::{ArrayParameter, Parameter, UNDEFINED};
use crate::handles::CommInfo;
use crate::state::WORLD;

rules! { rule:
    Init | Init_thread (_argc) => |it| {
        let flaw = match WORLD.absence() {
            Some(Flaw::BeforeInit) => return None,
            ended => ended.unwrap_or(Flaw::SecondInit),
        };
        it.note::<()>(Breach { gravity: Gravity::Invalid, culprit: None, flaw })
    };
    Finalize () => |it| it.note::<()>(Breach { gravity: Gravity::Invalid, culprit: None, flaw: WORLD.absence()? });
    Get_processor_name (name, resultlen) => |it| it.pointer(name).and(it.pointer(resultlen));
    Query_thread (provided) => |it| it.pointer(provided);
    Alloc_mem (size, info, baseptr) => |it| {
        it.hints(info);
        it.size(size).and(it.pointer(baseptr))
    };
    Info_create (info) => |it| it.pointer(info);
    Info_set (info, key, value) => |it| {
        it.made(info.into(), Info, it.args.handle_of(info, Info)).and(it.pointer(key)).and(it.pointer(value))
    };
    Info_free (info: Handles) => |it| {
        let (subject, info) = it.pointee(info)?;
        it.made(subject, Info, info)
    };

    Comm_rank (comm, rank) => |it| it.comm(comm).and(it.pointer(rank));
    Comm_size (comm, size) => |it| it.comm(comm).and(it.pointer(size));
    Comm_remote_size (comm, size) => |it| it.intercomm(comm).and(it.pointer(size));
    Comm_test_inter (comm, flag) => |it| it.comm(comm).and(it.pointer(flag));
    Comm_compare (comm1, comm2, result) => |it| it.comm(comm1).and(it.comm(comm2)).and(it.pointer(result));
    // Since MPI 4.1 the null handle has a name too.
    Comm_get_name (comm, comm_name) => |it| it.leniently(|it| it.comm(comm)).and(it.pointer(comm_name));
    Comm_set_name (comm, comm_name) => |it| it.comm(comm).and(it.pointer(comm_name));
    Comm_get_attr (comm, _comm_keyval, attribute_val, flag) => |it| {
        it.comm(comm).and(it.pointer(attribute_val)).and(it.pointer(flag))
    };
    Comm_set_attr | Comm_delete_attr | Comm_set_errhandler | Comm_get_errhandler | Comm_get_info | Comm_set_info
    (comm) => |it| it.comm(comm);
    Comm_dup | Comm_idup (comm, newcomm) => |it| it.comm(comm).and(it.pointer(newcomm));
    Comm_dup_with_info | Comm_idup_with_info (comm, info, newcomm) => |it| {
        it.hints(info);
        it.comm(comm).and(it.pointer(newcomm))
    };
    Comm_create (comm, group, newcomm) => |it| subgroup(it, comm, group).and(it.pointer(newcomm));
    Comm_create_group (comm, group, tag, newcomm) => |it| {
        it.intracomm(comm);
        subgroup(it, comm, group).and(it.tag(tag)).and(it.pointer(newcomm))
    };
    Comm_create_from_group (group, stringtag, info, _errhandler, newcomm) => |it| {
        it.hints(info);
        it.group(group).and(it.pointer(stringtag)).and(it.pointer(newcomm))
    };
    Comm_split (comm, color, _key, newcomm) => |it| {
        it.comm(comm);
        if it.args.int_of(color) != UNDEFINED {
            it.length(color);
        }
        it.pointer(newcomm)
    };
    Comm_split_type (comm, _split_type, _key, info, newcomm) => |it| {
        it.hints(info);
        it.comm(comm).and(it.pointer(newcomm))
    };
    Intercomm_create (local_comm, local_leader, peer_comm, remote_leader, tag, newintercomm) => |it| {
        it.pointer(newintercomm);
        let local = it.intracomm(local_comm)?;
        if it.rank_among(local_leader, it.int(local_leader), local.size)? == local.rank.0 {
            it.tag(tag);
            let peers = it.comm(peer_comm)?.peers;
            it.rank_among(remote_leader, it.int(remote_leader), peers);
        }
    };
    Intercomm_merge (intercomm, _high, newintracomm) => |it| it.intercomm(intercomm).and(it.pointer(newintracomm));
    Comm_spawn (_command, _argv, _maxprocs, _info, root, comm, intercomm) => |it| meeting(it, [root, comm, intercomm]);
    Comm_spawn_multiple (_count, _commands, _argv, _maxprocs, _info, root, comm, intercomm) => |it| {
        meeting(it, [root, comm, intercomm])
    };
    Comm_connect | Comm_accept (_port_name, _info, root, comm, newcomm) => |it| meeting(it, [root, comm, newcomm]);
    Comm_free | Comm_disconnect (comm: Handles) => |it| {
        let (subject, handle) = it.pointee(comm)?;
        if matches!(it.with_members(subject, Communicator, handle)?.id, CommId::WORLD | CommId::SELF) {
            return it.unfit_comm(subject, handle, Flaw::Predefined);
        }
    };

    Comm_group (comm, group) => |it| it.comm(comm).and(it.pointer(group));
    Comm_remote_group (comm, group) => |it| it.intercomm(comm).and(it.pointer(group));
    Group_rank (group, rank) => |it| it.group(group).and(it.pointer(rank));
    Group_size (group, size) => |it| it.group(group).and(it.pointer(size));
    Group_compare (group1, group2, result) => |it| it.group(group1).and(it.group(group2)).and(it.pointer(result));
    Group_union | Group_intersection | Group_difference (group1, group2, newgroup) => |it| {
        it.group(group1).and(it.group(group2)).and(it.pointer(newgroup))
    };
    Group_incl | Group_excl (group, n, ranks: Ints, newgroup) => |it| {
        it.pointer(newgroup);
        members(it, group, n, ranks)
    };
    Group_translate_ranks (group1, n, ranks1: Ints, group2, ranks2: Ints) => |it| {
        members(it, group1, n, ranks1);
        it.group(group2);
        let count = it.length(n)?;
        it.array(ranks2, count)
    };
    Group_range_incl | Group_range_excl (group, n, ranges: Ints, newgroup) => |it| {
        it.pointer(newgroup);
        let (size, count) = (it.args.abi.ask.group_size(it.group(group)?), it.length(n)?);
        let triplets = it.array(ranges, 3 * count)?;
        for range in 0..count {
            let [first, last, stride] = [0, 1, 2].map(|field| triplets.number(3 * range + field));
            it.rank_among(triplets.subject(range), first, size)?;
            // Only the ranks that the steps land on must exist.
            let steps = (last - first).checked_div(stride).filter(|&steps| steps > 0)?;
            it.rank_among(triplets.subject(range), first + steps * stride, size)?;
        }
    };
    Group_free (group: Handles) => |it| {
        let (subject, group) = it.pointee(group)?;
        it.group_with(subject, group)
    };
}

/// A group that must be part of a communicator's local one.
fn subgroup(it: &mut Judge, comm: Parameter, group: Parameter) -> Option<CommInfo> {
    let (known, members, ask) = (it.comm(comm)?, it.group(group)?, &it.args.abi.ask);
    let whole = ask.group(it.args.handle_of(comm, Communicator));
    if ask.translate(members, whole.handle()).contains(&UNDEFINED) {
        return it.invalid(group, Given::Bits(members.bits()), Flaw::NotASubset);
    }
    Some(known)
}

/// A call in which a root speaks for its communicator with other processes.
fn meeting(it: &mut Judge, [root, comm, result]: [Parameter; 3]) -> Option<u32> {
    it.pointer(result);
    let size = it.intracomm(comm)?.size;
    it.rank_among(root, it.int(root), size)
}

/// A list of `n` ranks of a group. To be translated, they may repeat or be `MPI_PROC_NULL`.
fn members(it: &mut Judge, group: Parameter, n: Parameter, ranks: ArrayParameter) -> Option<()> {
    let (size, count) = (it.args.abi.ask.group_size(it.group(group)?), it.length(n)?);
    let (ranks, mut seen) = (it.array(ranks, count)?, FxHashSet::default());
    let is_query = it.function == Function::Group_translate_ranks;
    for (index, rank) in ranks.numbers().enumerate() {
        if !is_query || rank != it.args.abi.constants.proc_null.into() {
            it.rank_among(ranks.subject(index), rank, size)?;
        }
        if !is_query && !seen.insert(rank) {
            return it.invalid(ranks.subject(index), Given::Number(rank), Flaw::Repeated);
        }
    }
    Some(())
}
