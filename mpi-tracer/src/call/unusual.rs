//! Concludes the calls that take more than their row's effect: those that fail, that have run a callback,
//! that had an unknown handle, or whose description has left steps.

use std::ffi::c_int;

use trace_format::{Action, ErrorClass, Ticks};

use super::row::Effect;
use super::thread::{CALLED_BACK, LevelState, ThreadState};
use super::way::Way;
use super::{completion, effects, miss, polls, verdicts};

/// Turns any call that has returned `code` into an event.
#[inline(never)]
pub(super) fn conclude(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState, code: c_int, end: Ticks) {
    // MPICH 4.1 and later return success once an error handler has run.
    let code = match way.level.disturbance.take() {
        0 | CALLED_BACK => code,
        handled => handled,
    };
    if code != 0 {
        return conclude_failed(way, own, state, code, end);
    }
    if own.plans.current().needs_second_look {
        describe_again(way, own, state);
    }
    if own.plans.current().is_unusual {
        run_steps(way, own, state, end);
    } else {
        way.take_effect(own, state, end);
    }
}

/// Describes the call anew, now that MPI has accepted the handles that we did not know. Its plan is the scratch one.
fn describe_again(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState) {
    if own.plans.current().treatment.wildcard.is_some() {
        way.args.set_source(way.args.abi.constants.any_source);
    }
    own.draft.restart(own.draft.head, own.draft.is_hidden);
    own.draft.is_accepted = true;
    miss::with_call(way, own, state, way.row.describe);
    miss::fill_scratch(way, own);
}

/// Makes the level's draft that of its call.
fn recall(way: Way<'_>, own: &mut LevelState, end: Ticks) {
    let (plan, draft) = (&*own.plans.current(), &mut own.draft);
    draft.clear();
    draft.actions.extend(plan.template.actions(&own.values[..plan.values(way.row)]));
    (draft.head, draft.comm, draft.is_hidden) = (plan.template.head(), plan.comm, plan.treatment.is_hidden);
    (draft.is_failed_poll, draft.start, draft.end) = (false, own.ticket.start, end);
}

/// Concludes a call that has succeeded by the steps that its description has left.
#[inline(never)]
pub(super) fn run_steps(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState, end: Ticks) {
    let steps = own.plans.current().steps;
    recall(way, own, end);
    own.draft.is_accepted = true;
    steps.on_success.inspect(|&step| miss::with_call(way, own, state, step));
    if own.draft.is_failed_poll {
        return polls::fold(way, own, state, end);
    }
    commit_draft(own, state);
    steps.once_recorded.inspect(|step| step());
}

/// A call that is refused has done nothing. Some that fail have done something all the same.
fn conclude_failed(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState, code: c_int, end: Ticks) {
    let (abi, mut cause) = (way.args.abi, code);
    recall(way, own, end);
    verdicts::after_failure(way, own.draft.head, abi.error_class(code), state);
    let has_done_something = if way.row.ends_requests() {
        completion::conclude_failed(way, own, state, code).inspect(|&error| cause = error).is_some()
    } else if way.row.effect == Effect::Receive && abi.error_class(code) == ErrorClass::Truncate {
        // A message that is too long for its buffer is received all the same.
        own.draft.actions.push(effects::what_came(way, own.plans.current()));
        true
    } else {
        let step = own.plans.current().steps.on_failure;
        step.is_some_and(|step| miss::with_call(way, own, state, |call| step(call, code)))
    };
    if !has_done_something {
        own.draft.clear();
    }
    own.draft.actions.push(Action::Failure { comm: own.draft.comm.id, class: abi.error_class(cause) });
    commit_draft(own, state);
}

/// Records a call that an exception has left.
pub(super) fn conclude_thrown(way: Way<'_>, own: &mut LevelState) {
    way.level.disturbance.set(0);
    recall(way, own, way.thread.now());
    own.draft.actions = vec![Action::Failure { comm: own.draft.comm.id, class: ErrorClass::Thrown }];
    commit_draft(own, &mut way.thread.state.borrow_mut());
}

/// Records the draft's actions. The scratch plan, which has served its call by now, carries them.
fn commit_draft(own: &mut LevelState, state: &mut ThreadState) {
    let wildcard = own.plans.current().treatment.wildcard;
    if own.draft.placements.is_empty() {
        own.draft.placements.clone_from(&own.plans.current().treatment.placements);
    }
    let scratch = own.plans.scratch();
    scratch.treatment.placements = std::mem::take(&mut own.draft.placements);
    scratch.outcome.set(own.draft.head, &own.draft.actions);
    (scratch.treatment.is_hidden, scratch.treatment.wildcard) = (own.draft.is_hidden, wildcard);
    state.commit(
        &mut scratch.outcome,
        &[],
        (&scratch.treatment, &mut scratch.omission),
        &own.ticket,
        own.draft.end,
    );
}
