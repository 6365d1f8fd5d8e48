//! Starting, ending and aborting.

use trace_format::{Action, CommId, CommRank, Definitions, HandleKind, Phase};

use super::collectives::manage;
use super::objects::{free, make};
use crate::abi::Role;
use crate::call::Call;
use crate::entry::export::wrappers;
use crate::entry::{conversions, openmp};
use crate::lifecycle;
use crate::state::{self, Mode, WORLD};
use crate::sys::lock;

wrappers! { Steps:
    Init(Other, Other) => |call| start(call, start_world);
    Init_thread(Other, Other, Other, Other) => |call| start(call, start_world);
    Finalize() => finalize;
    Abort(Other, Number) => abort;
    // Other tools take further arguments, such as a region's name.
    Pcontrol(Number, Other, Other, Other, Other, Other) => control;
    Session_init(Other, Other, NewHandle) => |call| start(call, start_session);
    Session_finalize(OldHandle) => finalize_session;
}

fn start(call: &mut Call, on_success: fn(&mut Call)) {
    call.then(on_success);
    call.draft.steps.once_recorded = Some(|| {
        conversions::bypass(true);
        openmp::install();
    });
}

fn finish_if_over() {
    lifecycle::finish_if_over();
    conversions::bypass(state::mode() != Mode::Idle);
}

fn start_world(call: &mut Call) {
    let (recorder, constants) = (call.recorder, &call.abi().constants);
    let highest_tag = call.abi().ask.attribute(constants.comm_world, call.abi().predefined.tag_ub);
    WORLD.start(highest_tag.and_then(|tag| tag.try_into().ok()));
    for (id, definition) in Definitions::predefined(recorder.rank, recorder.world_size).comms {
        let (handle, rank) = match id {
            CommId::WORLD => (constants.comm_world, recorder.rank.0),
            _ => (constants.comm_self, 0),
        };
        call.tables().comms.insert(handle, id, CommRank(rank), definition);
    }
}

/// `MPI_Finalize` is collective over the world.
fn finalize(call: &mut Call) {
    call.object(HandleKind::Communicator, call.abi().constants.comm_world);
    manage(call);
    if lock(&call.recorder.sessions).is_empty() {
        call.end_run_time();
    }
    call.then(|_| WORLD.end());
    call.draft.steps.once_recorded = Some(finish_if_over);
}

/// The standard gives level 0 as off and 1 as on. Higher levels are for other tools.
fn control(call: &mut Call) {
    let level = call.int(Role::Number);
    call.push(Action::Value(level));
    call.then(|call| {
        if let level @ (0 | 1) = call.int(Role::Number) {
            call.switch_recording(level == 1);
        }
    });
}

/// It does not return, so the trace is written out first, with this call in progress.
fn abort(call: &mut Call) {
    let code = call.int(Role::Number);
    call.push(Action::Value(code));
    call.draft.steps.once_entered = Some(|| lifecycle::flush(Phase::Aborted));
}

fn start_session(call: &mut Call) {
    if let Some(session) = call.args().handle_at(Role::NewHandle) {
        lock(&call.recorder.sessions).push(session);
        make(call, HandleKind::Session, session);
    }
}

fn finalize_session(call: &mut Call) {
    let session = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    call.draft.noted = session;
    if !WORLD.is_running() && *lock(&call.recorder.sessions) == [session] {
        call.end_run_time();
    }
    call.then(|call| {
        free(call, HandleKind::Session);
        lock(&call.recorder.sessions).retain(|&live| live != call.draft.noted);
    });
    call.draft.steps.once_recorded = Some(finish_if_over);
}
