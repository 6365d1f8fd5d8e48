//! Making and freeing communicators, and what windows and files share with them.

use trace_format::HandleKind::Communicator;
use trace_format::*;

use super::collectives::manage;
use super::requests::track;
use crate::abi::{Handle, Role};
use crate::call::Call;
use crate::entry::export::wrappers;
use crate::handles::CommInfo;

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
    Intercomm_create(Comm, Other, Other, Other, Other, NewHandle) => join;
    Comm_join(Other, NewHandle) => |call| call.then(joined);
    Comm_create_group(Other, Other, Number, NewHandle) => among_members;
    Comm_create_from_group(Other, Text, Other, Other, NewHandle) => among_members;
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

fn joined(call: &mut Call) {
    if let Some(comm) = adopt_result(call, Err(String::new())) {
        call.push(Action::Make { kind: Communicator, comm: comm.id });
    }
}

/// A call that is collective over the communicator that it makes. Its tag is a number or a text.
fn among_members(call: &mut Call) {
    manage(call);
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
        let (handle, comm) = (call.draft.noted, call.draft.comm.id);
        call.forget(handle);
        if let Some(Comm { kind, site, .. }) = call.tables().comms.remove(handle, comm) {
            call.push(Action::Free { kind, comm, made_at: site });
        }
    });
}

/// Names a communicator, window or file after the call's text.
pub fn name(call: &mut Call, comm: CommId) {
    let name = call.args().text();
    call.producer.define(&Definition::CommName(comm, name));
}
