//! Makes the plan for a call that the thread has none for.

use std::sync::atomic::Ordering::Relaxed;

use trace_format::{Action, Head};

use super::describe::{Call, Draft};
use super::plan::{KeyWord, MOST_VARIED, Plan, Values};
use super::thread::{LevelState, ThreadState};
use super::way::Way;
use super::{stopwatch, verdicts};
use crate::abi::Handle;
use crate::features::{selection, steer, teams};
use crate::handles::Pending;
use crate::sites;
use crate::state::{self, MISSES, Mode, WORLD};
use crate::sys::process::keeping_errno;

/// Makes a new plan for the call the current one, unless it is not to be recorded.
#[cold]
#[inline(never)]
pub(super) fn plan(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState) -> Option<()> {
    keeping_errno(|| {
        catch_up_with_epoch(own, state)?;
        stopwatch::time_miss(way.thread, || make_plan(way, own, state))
    })
}

fn make_plan(way: Way<'_>, own: &mut LevelState, state: &mut ThreadState) -> Option<()> {
    let Way { thread, row, args, level } = way;
    let path = state.paths.find(args.raw.caller(), thread.callback.get(), &mut state.producer)?;
    if !state.has_called {
        state.note_caller();
        let id = state.producer.next_request().thread;
        state.producer.define(&trace_format::Definition::CallsMpi(id, true));
    }
    MISSES.calls.fetch_add(1, Relaxed);
    let region = state.features.regions.innermost();
    let head = Head::new(row.function, sites::site(path, region, &mut state.producer), level.depth);
    teams::note_call(head.site(), &mut state.producer);
    let is_hidden =
        state.features.take_part && selection::hides(&thread.recorder.config.options, row.function);

    verdicts::beforehand(way, (head, path), state);
    own.draft.restart(head, is_hidden);
    with_call(way, own, state, row.describe);
    let steered = steer::alter(args, row.function, own.draft.comm.peers, &mut own.draft.actions);
    let can_repeat = fill_scratch(way, own) && steered.wildcard.is_none() && !steered.is_synchronous;
    own.plans.current().treatment.wildcard = steered.wildcard;
    if can_repeat {
        own.plans.keep(path, region, &args, &own.draft.looked_up);
    }
    Some(())
}

/// Drops what may no longer hold. Gives nothing if calls are not being recorded.
fn catch_up_with_epoch(own: &mut LevelState, state: &mut ThreadState) -> Option<()> {
    let epoch = state::epoch();
    if own.epoch != epoch {
        (state::mode() == Mode::Recording).then_some(())?;
        own.epoch = epoch;
        own.plans.clear();
        state.paths.forget_unloaded();
        state.features.refresh(&mut state.producer);
    }
    Some(())
}

/// Lets a wrapper work on the level's draft, with the tables to itself.
pub(super) fn with_call<T>(
    way: Way<'_>,
    own: &mut LevelState,
    state: &mut ThreadState,
    work: impl FnOnce(&mut Call<'_>) -> T,
) -> T {
    let ThreadState { producer, paths, handles, features, .. } = state;
    let tables = &mut *handles.lock();
    let (args, function, recorder, draft) = (way.args, way.row.function, way.thread.recorder, &mut own.draft);
    let result = work(&mut Call { args, function, recorder, draft, tables, producer, paths, features });
    // Other threads hear of a freed handle before they can get the tables, and with them a new meaning for it.
    while let Some(handle) = own.draft.freed.pop() {
        forget(own, handle);
    }
    result
}

/// Sees to it that no plan of any thread goes on with what it knows of a handle.
pub(super) fn forget(own: &mut LevelState, handle: Handle) {
    own.plans.forget(handle);
    if state::end_epoch() == own.epoch {
        own.epoch += 1;
    }
}

/// Makes the scratch plan from the draft, and says whether it holds for other calls with the same key.
pub(super) fn fill_scratch(way: Way<'_>, own: &mut LevelState) -> bool {
    let (plan, draft, args) = (own.plans.scratch(), &mut own.draft, way.args);
    plan.template.set(draft.head, &draft.actions);
    plan.outcome.set(draft.head, &[]);
    if way.row.ends_requests() {
        plan.awaited.reset(draft.head);
        plan.ended.reset(draft.head);
    }
    plan.started =
        draft.actions.iter().find_map(|it| Pending::started_by(it, draft.head)).unwrap_or_default();
    (plan.source, plan.comm, plan.steps, plan.treatment.is_hidden) =
        (None, draft.comm, draft.steps, draft.is_hidden);
    plan.treatment.placements = std::mem::take(&mut draft.placements);
    plan.needs_second_look = draft.needs_second_look;
    // A matched probe that finds nothing has no use for its step.
    plan.is_unusual = draft.needs_second_look || draft.steps.follow_success() && !way.row.polls();
    std::mem::swap(&mut plan.arrays, &mut draft.arrays);
    for (word, &role) in plan.key.iter_mut().zip(args.signature().key()) {
        *word = KeyWord {
            value: args.key_word(role),
            mask: if draft.has_read(role) { args.mask(role) } else { 0 },
        };
    }
    let follows_arguments = fit_scales(way, plan, draft, &mut own.values);
    follows_arguments && draft.can_repeat && !draft.needs_second_look
}

/// Has the plan's tags and sizes follow the arguments if they need to. Says whether that gives this call's.
fn fit_scales(way: Way<'_>, plan: &mut Plan, draft: &Draft, values: &mut Values) -> bool {
    plan.scales = std::array::from_fn(|index| draft.scales.get(index).copied().unwrap_or_default());
    plan.target_place = draft.actions.iter().position(|action| matches!(action, Action::Target(_)));
    plan.varies = draft.varies && !draft.actions.is_empty();
    plan.highest_tag = WORLD.highest_tag();
    let sizes_fit = plan.vary(way.row, &way.args, values);
    let described = draft.actions.iter().map(|action| action.tag_and_size());
    let agrees =
        !plan.varies || described.eq(values[..MOST_VARIED].iter().copied().take(draft.actions.len()));
    plan.varies &= agrees;
    agrees && sizes_fit
}
