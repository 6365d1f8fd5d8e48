//! Starting, ending and aborting.

use trace_format::{Action, CommId, CommRank, HandleKind, Phase};

use super::collectives::manage;
use super::objects::{free, make};
use crate::intercept::export::wrappers;
use crate::intercept::{Call, hooks};
use crate::options::selection;
use crate::session;

wrappers! {
    Init/2 => |call| call.then(start_world);
    Init_thread/4 => |call| call.then(start_world);
    Finalize/0 => finalize;
    Abort/2 => abort;
    // Other tools take further arguments, such as a region's name.
    Pcontrol/6 => control;
    Session_init/3 => |call| call.then(start_session);
    Session_finalize/1 => finalize_session;
}

fn start_world(call: &mut Call) {
    let Some(session) = session::get() else { return };
    session.users().world = true;
    for (id, definition) in session.predefined().comms {
        let constants = &call.abi.constants;
        let (handle, rank) = if id == CommId::WORLD {
            (constants.comm_world, session.rank.0)
        } else {
            (constants.comm_self, 0)
        };
        call.handles().comms.insert(handle, id, CommRank(rank), definition);
    }
}

/// `MPI_Finalize` is collective over the world.
fn finalize(call: &mut Call) {
    let Some(session) = session::get() else { return };
    call.object(HandleKind::Communicator, call.abi.constants.comm_world);
    manage(call, false);
    if session.users().sessions.is_empty() {
        hooks::finalizing(call, session);
        session.flusher.finalizing(call.now());
    }
    call.then(|_| session::get().into_iter().for_each(|session| session.users().world = false));
}

/// The standard gives level 0 as off and 1 as on. Higher levels are for other tools.
fn control(call: &mut Call) {
    call.push(Action::Value(call.args[0].int()));
    call.then(|call| {
        if let level @ (0 | 1) = call.args[0].int() {
            selection::switch(level == 1, call.now(), call.producer());
        }
    });
}

/// It does not return, so the trace is written out first, with this call in progress.
fn abort(call: &mut Call) {
    call.push(Action::Value(call.args[1].int()));
    let ticket = call.announce(call.now());
    session::flush(Phase::Aborted);
    call.producer().leave(ticket);
}

fn start_session(call: &mut Call) {
    if let (Some(session), Some(handle)) = (session::get(), call.abi.handle_at(call.args[2], 0)) {
        session::share();
        session.users().sessions.push(handle);
        make(call, HandleKind::Session, handle);
    }
}

fn finalize_session(call: &mut Call) {
    let Some(session) = session::get() else { return };
    call.noted = call.abi.handle_at(call.args[0], 0).unwrap_or_default();
    if Some(session.users()).is_some_and(|users| !users.world && users.sessions == [call.noted]) {
        hooks::finalizing(call, session);
        session.flusher.finalizing(call.now());
    }
    call.then(|call| {
        free(call, HandleKind::Session);
        session::get()
            .into_iter()
            .for_each(|session| session.users().sessions.retain(|&live| live != call.noted));
    });
}
