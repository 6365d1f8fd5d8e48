//! Making and freeing communicators, and what windows and files share with them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use trace_format::HandleKind::Communicator;
use trace_format::*;

use super::collectives::manage;
use super::requests::track;
use crate::abi::{Handle, Role};
use crate::call::Call;
use crate::entry::export::wrappers;
use crate::handles::CommInfo;

/// How many different hashes the tags that are texts have.
const TEXT_TAGS: u64 = 1_000_003;

wrappers! { Steps:
    Comm_dup(Comm, NewHandle) => duplicate;
    Comm_dup_with_info(Comm, Other, NewHandle) => duplicate;
    Comm_idup(Comm, NewHandle, NewRequest) => duplicate;
    Comm_idup_with_info(Comm, Other, NewHandle, NewRequest) => duplicate;
    Comm_create(Comm, Other, NewHandle) => derive;
    Comm_split(Comm, Other, Other, NewHandle) => derive;
    Comm_split_type(Comm, Other, Other, Other, NewHandle) => derive;
    Intercomm_merge(Comm, Other, NewHandle) => derive;
    Cart_create(Comm, Other, Other, Other, Other, NewHandle) => derive;
    Cart_sub(Comm, Other, NewHandle) => derive;
    Graph_create(Comm, Other, Other, Other, Other, NewHandle) => derive;
    Dist_graph_create(Comm, Other, Other, Other, Other, Other, Other, Other, NewHandle) => derive;
    Dist_graph_create_adjacent(Comm, Other, Other, Other, Other, Other, Other, Other, Other, NewHandle) => derive;
    Comm_spawn(Other, Other, Other, Other, Other, Comm, NewHandle, Other) => derive;
    Comm_spawn_multiple(Other, Other, Other, Other, Other, Other, Comm, NewHandle, Other) => derive;
    Comm_connect(Other, Other, Other, Comm, NewHandle) => join;
    Comm_accept(Other, Other, Other, Comm, NewHandle) => join;
    Intercomm_create(Comm, Root, PeerComm, Target, Number, NewHandle) => join_by_leaders;
    Comm_join(Other, NewHandle) => |call| call.then(joined);
    Comm_create_group(PeerComm, Group, Number, NewHandle) => among_members;
    Comm_create_from_group(Group, Text, Other, Other, NewHandle) => among_members;
    Intercomm_create_from_groups(Other, Other, Other, Other, Text, Other, Other, NewHandle) => among_members;
    Comm_free(OldHandle) => |call| free(call, Communicator, Role::OldHandle);
    Comm_disconnect(OldHandle) => |call| free(call, Communicator, Role::OldHandle);
    Comm_set_info(Comm, Other) => together;
    Comm_set_name(Comm, Text) => |call| {
        call.communicator();
        call.then(|call| name(call, call.draft.comm.id));
    };
    Open_port(Other, Other) => |_| ();
    Close_port(Other) => |_| ();
    Publish_name(Other, Other, Other) => |_| ();
    Unpublish_name(Other, Other, Other) => |_| ();
    Lookup_name(Other, Other, Other) => |_| ();
}

/// Describes a call that all ranks of its communicator make together.
pub fn together(call: &mut Call) {
    call.communicator();
    manage(call);
}

/// The call's new communicator, unless this rank got none.
fn result(call: &mut Call) -> Option<Handle> {
    call.args().handle_at(Role::NewHandle).filter(|&handle| handle != call.abi().constants.comm_null)
}

/// The origin of what the call makes from its communicator. Ranks that get nothing count too.
fn next_origin(call: &mut Call) -> Option<Origin> {
    let parent = call.draft.comm.id;
    let offspring = &mut call.tables().comms.details(parent)?.offspring;
    Some(Origin::Derived { parent, count: std::mem::replace(offspring, *offspring + 1) })
}

/// Defines something with the members of the call's communicator, without asking MPI about it.
pub fn copy(call: &mut Call, kind: HandleKind, handle: Option<Handle>) -> Option<CommId> {
    let (origin, parent, site) = (next_origin(call)?, call.draft.comm, call.site());
    let definition =
        Comm { kind, origin, site, ..call.tables().comms.details(parent.id)?.definition.clone() };
    let comm = call.define_comm(handle?, parent.rank, definition).id;
    call.push(Action::Make { kind, comm });
    Some(comm)
}

/// The copy of a non-blocking call is unusable until its request completes, so each is defined from its parent.
fn duplicate(call: &mut Call) {
    together(call);
    call.then(|call| {
        let handle = result(call);
        copy(call, Communicator, handle);
        track(call);
    });
}

fn derive(call: &mut Call) {
    together(call);
    call.then(|call| {
        if let Some(comm) = next_origin(call).and_then(|origin| adopt_result(call, Ok(origin))) {
            call.push(Action::Make { kind: Communicator, comm: comm.id });
        }
    });
}

fn adopt_result(call: &mut Call, origin: Result<Origin, String>) -> Option<CommInfo> {
    let handle = result(call)?;
    Some(call.adopt_communicator(handle, origin, call.site()))
}

/// Two groups meet, each from a parent of its own. Only their leaders know the tag.
fn join(call: &mut Call) {
    together(call);
    call.then(joined);
}

/// While the call is in progress, a leader's also says that it looks for the other leader.
fn join_by_leaders(call: &mut Call) {
    together(call);
    if call.peer(Role::Root) == Peer::Rank(call.draft.comm.rank)
        && let Some((comm, leader)) = peer_comm(call).zip(call.peer(Role::Target).rank())
    {
        look_for(call, comm, leader);
    }
    call.then(|call| {
        call.draft.actions.truncate(1);
        joined(call);
    });
}

fn peer_comm(call: &mut Call) -> Option<CommId> {
    let handle = call.args().handle(Role::PeerComm);
    Some(call.tables().comms.get(Communicator, handle)?.id)
}

/// Says that the call looks for the same call on a rank of `comm`, with the same tag. A text stands as its hash.
fn look_for(call: &mut Call, comm: CommId, peer: CommRank) {
    let tag = match call.has(Role::Text) {
        true => (FxBuildHasher.hash_one(call.args().text()) % TEXT_TAGS) as i32,
        false => call.int(Role::Number),
    };
    call.push(Action::Probe(Message { peer: Peer::Rank(peer), tag: Tag(tag), ..Message::on(comm) }));
}

/// The member of the call's group that follows this rank, as a rank of the parent or else of the world.
fn next_member(call: &mut Call) -> Option<(CommId, CommRank)> {
    let group = call.has(Role::Group).then(|| call.handle(Role::Group))?;
    let members = call.tables().others.knows(HandleKind::Group, group).then(|| call.members(group))?;
    let next = members.get(CommRank((members.position(call.recorder.rank)?.0 + 1) % members.len()))?;
    if !call.has(Role::PeerComm) {
        return Some((CommId::WORLD, CommRank(next.0)));
    }
    let parent = peer_comm(call)?;
    Some((parent, call.tables().comms.details(parent)?.definition.members.position(next)?))
}

fn joined(call: &mut Call) {
    if let Some(comm) = adopt_result(call, Err(String::new())) {
        call.push(Action::Make { kind: Communicator, comm: comm.id });
    }
}

/// A call that is collective over the communicator that it makes. Its tag is a number or a text.
fn among_members(call: &mut Call) {
    manage(call);
    if let Some((comm, next)) = next_member(call) {
        look_for(call, comm, next);
    }
    call.then(|call| {
        let tag = if call.has(Role::Text) { call.args().text() } else { call.int(Role::Number).to_string() };
        call.draft.clear();
        if let Some(comm) = adopt_result(call, Err(tag)) {
            call.draft.comm = comm;
            manage(call);
            call.push(Action::Make { kind: Communicator, comm: comm.id });
        }
    });
}

/// Frees a communicator, window or file. Its callbacks may still use it, so it is forgotten afterwards.
pub fn free(call: &mut Call, kind: HandleKind, role: Role) {
    call.draft.noted = call.args().handle_at(role).unwrap_or_default();
    if call.object(kind, call.draft.noted).id == CommId::NONE {
        return;
    }
    manage(call);
    call.then(|call| {
        let (handle, comm, freed_at) = (call.draft.noted, call.draft.comm.id, call.site());
        call.forget(handle);
        if let Some(Comm { kind, site, .. }) = call.tables().comms.remove(handle, comm) {
            call.tables().freed.note(kind, handle, freed_at);
            call.push(Action::Free { kind, comm, made_at: site });
        }
    });
}

/// Names a communicator, window or file after the call's text.
pub fn name(call: &mut Call, comm: CommId) {
    let name = call.args().text();
    call.producer.define(&Definition::CommName(comm, name));
}
