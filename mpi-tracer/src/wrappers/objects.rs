//! The handles that matter only if they leak: groups, operations, infos, error handlers and keys.

use trace_format::HandleKind::{self, Errhandler, Group, Info, Keyval, Op};
use trace_format::{Action, CommId, SiteId};

use crate::abi::{Handle, Role};
use crate::call::Call;
use crate::entry::callbacks;
use crate::entry::export::wrappers;

/// Exports the functions that make a `$kind` of handle, and those that free one.
macro_rules! objects {
    ($kind:ident: $($maker:ident $roles:tt $(+ $large:ident)?),*; $($freer:ident $old:tt),*) => {
        wrappers! { Steps:
            $($maker $roles $(+ $large)? => |call| {
                callbacks::wrap(call);
                call.then(|call| {
                    let handle = pointed_to(call, Role::NewHandle, Role::NewKey);
                    make(call, $kind, handle);
                });
            };)*
            $($freer $old => |call| {
                call.draft.noted = pointed_to(call, Role::OldHandle, Role::OldKey);
                call.then(|call| free(call, $kind));
            };)*
        }
    };
}

objects! { Group:
    Comm_group(Other, NewHandle),
    Comm_remote_group(Other, NewHandle),
    Win_get_group(Other, NewHandle),
    File_get_group(Other, NewHandle),
    Group_union(Other, Other, NewHandle),
    Group_intersection(Other, Other, NewHandle),
    Group_difference(Other, Other, NewHandle),
    Group_incl(Other, Other, Other, NewHandle),
    Group_excl(Other, Other, Other, NewHandle),
    Group_range_incl(Other, Other, Other, NewHandle),
    Group_range_excl(Other, Other, Other, NewHandle),
    Group_from_session_pset(Other, Other, NewHandle);
    Group_free(OldHandle)
}

objects! { Op:
    Op_create(Other, Other, NewHandle) +c;
    Op_free(OldHandle)
}

objects! { Info:
    Info_create(NewHandle),
    Info_create_env(Other, Other, NewHandle),
    Info_dup(Other, NewHandle),
    Comm_get_info(Other, NewHandle),
    Win_get_info(Other, NewHandle),
    File_get_info(Other, NewHandle),
    Session_get_info(Other, NewHandle),
    Session_get_pset_info(Other, Other, NewHandle);
    Info_free(OldHandle)
}

objects! { Errhandler:
    Comm_create_errhandler(ErrorHandler, NewHandle),
    Win_create_errhandler(ErrorHandler, NewHandle),
    File_create_errhandler(ErrorHandler, NewHandle),
    Session_create_errhandler(ErrorHandler, NewHandle),
    Errhandler_create(ErrorHandler, NewHandle);
    Errhandler_free(OldHandle)
}

objects! { Keyval:
    Comm_create_keyval(Callback, SecondCallback, NewKey, Other),
    Win_create_keyval(Callback, SecondCallback, NewKey, Other),
    Type_create_keyval(Callback, SecondCallback, NewKey, Other),
    Keyval_create(Callback, SecondCallback, NewKey, Other);
    Comm_free_keyval(OldKey),
    Win_free_keyval(OldKey),
    Type_free_keyval(OldKey),
    Keyval_free(OldKey)
}

/// The handle or the key that an argument points to, whichever the call has.
fn pointed_to(call: &mut Call, handle: Role, key: Role) -> Handle {
    let role = if call.has(key) { key } else { handle };
    call.args().handle_at(role).unwrap_or_default()
}

pub fn make(call: &mut Call, kind: HandleKind, handle: Handle) {
    // `MPI_GROUP_EMPTY` need not be freed.
    if kind != Group || handle != call.abi().constants.group_empty {
        let site = call.site();
        call.tables().others.made(kind, handle, site);
        call.push(Action::Make { kind, comm: CommId::NONE });
    }
}

/// Records that the noted handle is freed.
pub fn free(call: &mut Call, kind: HandleKind) {
    let handle = call.draft.noted;
    let made_at = call.tables().others.freed(kind, handle);
    if made_at != SiteId::NONE {
        let site = call.site();
        call.tables().freed.note(kind, handle, site);
    }
    call.push(Action::Free { kind, comm: CommId::NONE, made_at });
}
