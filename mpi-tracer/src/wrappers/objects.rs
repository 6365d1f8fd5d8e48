//! The handles that matter only if they leak: groups, operations, infos, error handlers and keys.

use trace_format::HandleKind::{self, Errhandler, Group, Info, Keyval, Op};
use trace_format::{Action, CommId};

use crate::abi::Handle;
use crate::intercept::export::wrappers;
use crate::intercept::{Call, callbacks};
use crate::sites::Role;

macro_rules! makes {
    ($kind:expr, $result:literal $(, callbacks $($callback:literal)*)?) => {
        |call| {
            $($(wrap_callback(call, $callback, $kind == Errhandler);)*)?
            call.then(|call| make(call, $kind, read(call, $kind, $result)))
        }
    };
}

macro_rules! frees {
    ($kind:expr) => {
        |call| {
            call.noted = read(call, $kind, 0);
            call.then(|call| free(call, $kind))
        }
    };
}

wrappers! {
    Comm_group/2 => makes!(Group, 1);
    Comm_remote_group/2 => makes!(Group, 1);
    Win_get_group/2 => makes!(Group, 1);
    File_get_group/2 => makes!(Group, 1);
    Group_union/3 => makes!(Group, 2);
    Group_intersection/3 => makes!(Group, 2);
    Group_difference/3 => makes!(Group, 2);
    Group_incl/4 => makes!(Group, 3);
    Group_excl/4 => makes!(Group, 3);
    Group_range_incl/4 => makes!(Group, 3);
    Group_range_excl/4 => makes!(Group, 3);
    Group_from_session_pset/3 => makes!(Group, 2);
    Group_free/1 => frees!(Group);
    Op_create/3 +c => makes!(Op, 2);
    Op_free/1 => frees!(Op);
    Info_create/1 => makes!(Info, 0);
    Info_create_env/3 => makes!(Info, 2);
    Info_dup/2 => makes!(Info, 1);
    Comm_get_info/2 => makes!(Info, 1);
    Win_get_info/2 => makes!(Info, 1);
    File_get_info/2 => makes!(Info, 1);
    Session_get_info/2 => makes!(Info, 1);
    Session_get_pset_info/3 => makes!(Info, 2);
    Info_free/1 => frees!(Info);
    Comm_create_errhandler/2 => makes!(Errhandler, 1, callbacks 0);
    Win_create_errhandler/2 => makes!(Errhandler, 1, callbacks 0);
    File_create_errhandler/2 => makes!(Errhandler, 1, callbacks 0);
    Session_create_errhandler/2 => makes!(Errhandler, 1, callbacks 0);
    Errhandler_create/2 => makes!(Errhandler, 1, callbacks 0);
    Errhandler_free/1 => frees!(Errhandler);
    Comm_create_keyval/4 => makes!(Keyval, 2, callbacks 0 1);
    Win_create_keyval/4 => makes!(Keyval, 2, callbacks 0 1);
    Type_create_keyval/4 => makes!(Keyval, 2, callbacks 0 1);
    Keyval_create/4 => makes!(Keyval, 2, callbacks 0 1);
    Comm_free_keyval/1 => frees!(Keyval);
    Win_free_keyval/1 => frees!(Keyval);
    Type_free_keyval/1 => frees!(Keyval);
    Keyval_free/1 => frees!(Keyval);
}

/// The handle that argument `index` points to. A key is an `int` on every MPI.
fn read(call: &Call, kind: HandleKind, index: usize) -> Handle {
    let pointer = call.args[index];
    if kind == Keyval {
        Handle(pointer.int_result() as usize)
    } else {
        call.abi.handle_at(pointer, 0).unwrap_or_default()
    }
}

pub fn make(call: &mut Call, kind: HandleKind, handle: Handle) {
    // `MPI_GROUP_EMPTY` need not be freed.
    if kind != Group || handle != call.abi.constants.group_empty {
        let site = call.site;
        call.handles().others.made(kind, handle, site);
        call.push(Action::Make { kind, comm: CommId::NONE });
    }
}

/// Records that the noted handle is freed.
pub fn free(call: &mut Call, kind: HandleKind) {
    let handle = call.noted;
    let made_at = call.handles().others.freed(kind, handle);
    call.push(Action::Free { kind, comm: CommId::NONE, made_at });
}

/// Puts a trampoline in the place of the callback at argument `index`, unless that is MPI's own.
pub fn wrap_callback(call: &mut Call, index: usize, handles_errors: bool) {
    let callback = call.args[index];
    if callback.is_pointer()
        && matches!(call.thread().sites.role(callback.0), Role::Application | Role::Python)
    {
        call.args[index] = callbacks::wrap(callback, handles_errors);
    }
}
