//! Making and freeing communicators, and what windows and files share with them.

use trace_format::HandleKind::Communicator;
use trace_format::*;

use super::collectives::manage;
use super::requests::track;
use crate::abi::Handle;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    Comm_dup/2 => duplicate::<1>;
    Comm_dup_with_info/3 => duplicate::<2>;
    Comm_idup/3 => start_duplicate::<1>;
    Comm_idup_with_info/4 => start_duplicate::<2>;
    Comm_create/3 => derive::<0, 2>;
    Comm_split/4 => derive::<0, 3>;
    Comm_split_type/5 => derive::<0, 4>;
    Intercomm_merge/3 => derive::<0, 2>;
    Cart_create/6 => derive::<0, 5>;
    Cart_sub/3 => derive::<0, 2>;
    Graph_create/6 => derive::<0, 5>;
    Dist_graph_create/9 => derive::<0, 8>;
    Dist_graph_create_adjacent/10 => derive::<0, 9>;
    Comm_spawn/8 => derive::<5, 6>;
    Comm_spawn_multiple/9 => derive::<6, 7>;
    Comm_connect/5 => join::<3, 4>;
    Comm_accept/5 => join::<3, 4>;
    Intercomm_create/6 => join::<0, 5>;
    Comm_join/2 => |call| call.then(|call| _ = agreed(call, 1, String::new()));
    Comm_create_group/4 => |call| among_members(call, |call| created(call, 3, call.args[2].int().to_string()));
    Comm_create_from_group/5 => |call| among_members(call, |call| created(call, 4, call.args[1].text()));
    Intercomm_create_from_groups/8 => |call| among_members(call, |call| created(call, 7, call.args[4].text()));
    Comm_free/1 => |call| free(call, Communicator, call.abi.handle_at(call.args[0], 0));
    Comm_disconnect/1 => |call| free(call, Communicator, call.abi.handle_at(call.args[0], 0));
    Comm_set_info/2 => |call| { call.communicator(call.args[0]); manage(call, false) };
    Comm_set_name/2 => |call| { call.communicator(call.args[0]); call.then(name) };
    Open_port/2 => |_| ();
    Close_port/1 => |_| ();
    Publish_name/3 => |_| ();
    Unpublish_name/3 => |_| ();
    Lookup_name/3 => |_| ();
}

/// The new communicator that argument `index` points to, unless this rank got none.
fn result(call: &Call, index: usize) -> Option<Handle> {
    call.abi.handle_at(call.args[index], 0).filter(|&handle| handle != call.abi.constants.comm_null)
}

/// The origin of what the call makes from its communicator. Ranks that get nothing count too.
fn next_origin(call: &mut Call) -> Option<Origin> {
    let parent = call.comm.id;
    let offspring = &mut call.handles().comms.details(parent)?.offspring;
    Some(Origin::Derived { parent, count: std::mem::replace(offspring, *offspring + 1) })
}

/// Defines something with the members of the call's communicator, without asking MPI about it.
pub fn copy(call: &mut Call, kind: HandleKind, handle: Option<Handle>) -> Option<CommId> {
    let (origin, parent, site) = (next_origin(call)?, call.comm, call.site);
    let definition =
        Comm { kind, origin, site, ..call.handles().comms.details(parent.id)?.definition.clone() };
    let comm = call.define_comm(handle?, parent.rank, definition).id;
    call.push(Action::Make { kind, comm });
    Some(comm)
}

fn duplicate<const RESULT: usize>(call: &mut Call) {
    call.communicator(call.args[0]);
    manage(call, false);
    call.then(|call| _ = copy(call, Communicator, result(call, RESULT)));
}

/// The copy is unusable until the request completes, so it is defined from its parent.
fn start_duplicate<const RESULT: usize>(call: &mut Call) {
    call.communicator(call.args[0]);
    manage(call, true);
    call.then(|call| {
        copy(call, Communicator, result(call, RESULT));
        track(call, call.args[RESULT + 1]);
    });
}

fn derive<const PARENT: usize, const RESULT: usize>(call: &mut Call) {
    call.communicator(call.args[PARENT]);
    manage(call, false);
    call.then(|call| {
        if let (Some(origin), Some(handle)) = (next_origin(call), result(call, RESULT)) {
            let comm = call.adopt_communicator(handle, Ok(origin)).id;
            call.push(Action::Make { kind: Communicator, comm });
        }
    });
}

/// Two groups meet, each from a parent of its own. Only their leaders know the tag.
fn join<const LOCAL: usize, const RESULT: usize>(call: &mut Call) {
    call.communicator(call.args[LOCAL]);
    manage(call, false);
    call.then(|call| _ = agreed(call, RESULT, String::new()));
}

fn agreed(call: &mut Call, index: usize, tag: String) -> Option<CommId> {
    let comm = call.adopt_communicator(result(call, index)?, Err(tag)).id;
    call.push(Action::Make { kind: Communicator, comm });
    Some(comm)
}

/// A call that is collective over the communicator that it makes.
fn among_members(call: &mut Call, afterwards: fn(&mut Call)) {
    manage(call, false);
    call.then(afterwards);
}

fn created(call: &mut Call, index: usize, tag: String) {
    call.clear();
    if let Some(handle) = result(call, index) {
        call.comm = call.adopt_communicator(handle, Err(tag));
        manage(call, false);
        call.push(Action::Make { kind: Communicator, comm: call.comm.id });
    }
}

/// Frees a communicator, window or file. Its callbacks may still use it, so it is forgotten afterwards.
pub fn free(call: &mut Call, kind: HandleKind, handle: Option<Handle>) {
    call.noted = handle.unwrap_or_default();
    if call.object(kind, call.noted).id == CommId::NONE {
        return;
    }
    manage(call, false);
    call.then(|call| {
        let (handle, comm) = (call.noted, call.comm.id);
        call.forget_templates();
        if let Some(Comm { kind, site, .. }) = call.handles().comms.remove(handle, comm) {
            call.push(Action::Free { kind, comm, made_at: site });
        }
    });
}

/// Names the call's communicator or window after argument 1.
pub fn name(call: &mut Call) {
    let name = Definition::CommName(call.comm.id, call.args[1].text());
    call.producer().define(&name);
}
