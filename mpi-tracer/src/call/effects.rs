//! What follows a send, a receive, a collective or a start that has succeeded.

use trace_format::{Action, Bytes, Flaw, RequestId, Tag, TagAndSize, Ticks};

use super::plan::Plan;
use super::row::Effect;
use super::thread::{LevelState, ThreadState};
use super::way::Way;
use super::{miss, verdicts};
use crate::abi::{Handle, Role};
use crate::handles::{InFlight, Pending, Request, Traits};
use crate::sys::rarely;

/// Records the call, and notes the requests that it has started.
#[inline(always)]
pub(super) fn apply(way: &Way<'_>, own: &mut LevelState, state: &mut ThreadState, end: Ticks) {
    let (plan, args) = (own.plans.current(), &way.args);
    let values = plan.values(way.row);
    if matches!(way.row.effect, Effect::Receive | Effect::Probe) {
        let (source, mut tag, mut bytes) = args.status().envelope();
        if source < 0 {
            (tag, bytes) = (Tag::ANY, Bytes(0));
        }
        if plan.source != Some(source) || bytes.0 >> 32 != 0 {
            way.apart(|way| expect_message(way, plan));
        }
        own.values[values] = TagAndSize::new(tag, bytes);
        state.commit(
            &mut plan.outcome,
            &own.values[..values + 1],
            (&plan.treatment, &mut plan.omission),
            &own.ticket,
            end,
        );
        return;
    }
    let first = state.commit(
        &mut plan.template,
        &own.values[..values],
        (&plan.treatment, &mut plan.omission),
        &own.ticket,
        end,
    );
    if way.row.effect == Effect::Request
        && let Some(handle) = args.handle_at(Role::NewRequest)
    {
        state.handles.lock().in_flight.requests.insert_with(
            handle,
            #[inline(always)]
            || {
                let value = if values > 0 { own.values[0] } else { plan.started.value };
                Request::new(Pending { value, ..plan.started }, first, args.address(Role::NewRequest), end)
            },
        );
    } else if way.row.effect == Effect::Start {
        restart(way, own, state, first);
    }
}

/// The action that says what a receive got, or a probe saw.
pub(super) fn what_came(way: Way<'_>, plan: &Plan) -> Action {
    let message = way.args.status().message(plan.comm.id);
    if way.row.effect == Effect::Probe { Action::Found(message) } else { Action::Received(message) }
}

/// Gives a plan the outcome of this call, as the template for further messages from the same source.
#[inline(never)]
fn expect_message(way: Way<'_>, plan: &mut Plan) {
    let (source, _, bytes) = way.args.status().envelope();
    let came = what_came(way, plan);
    plan.outcome.set_to_extension(&plan.template, &came);
    plan.source = (bytes.0 >> 32 == 0).then_some(source);
}

/// Numbers the persistent requests that a call has started, from `next` on.
#[inline(always)]
fn restart(way: &Way<'_>, own: &mut LevelState, state: &mut ThreadState, mut next: RequestId) {
    let (plan, in_flight) = (&*own.plans.current(), &mut state.handles.lock().in_flight);
    let Some(before) = plan.arrays.first().map(|seen| seen.as_array()) else { return };
    let head = plan.template.head();
    for position in 0..before.len() {
        let Some(request) = in_flight.requests.newest(before.handle(position)) else { continue };
        if !request.traits.contains(Traits::INACTIVE) {
            rarely();
            if !request.traits.contains(Traits::PERSISTENT) {
                continue;
            }
            let culprit = (position, before.handle(position));
            verdicts::of_request(head, culprit, Flaw::RequestActive, &mut state.producer);
        }
        request.restart(next, head);
        next.number += 1;
    }
    if !way.args.requests().begins_with(before) {
        way.apart(|way| follow_replaced(way, own, in_flight));
    }
}

/// MPI may put another request in the place of one that it was given to start.
#[cold]
fn follow_replaced(way: Way<'_>, own: &mut LevelState, in_flight: &mut InFlight) {
    let (before, now) = (own.plans.current().arrays[0].as_array(), way.args.requests());
    let pairs = (0..before.len()).map(|position| (before.handle(position), now.handle(position)));
    let replaced: Vec<(Handle, Handle)> = pairs.filter(|(old, new)| old != new).collect();
    // One request's new handle may be another's old one, so all are taken out first.
    let mut take = |(old, new): (Handle, Handle)| {
        let persistent = in_flight.persistent.remove(&old)?;
        let request = in_flight.requests.take(old, 0, Ticks(u64::MAX))?;
        miss::forget(own, old);
        Some((new, persistent, request))
    };
    for (handle, persistent, request) in Vec::from_iter(replaced.into_iter().filter_map(&mut take)) {
        in_flight.persistent.insert(handle, persistent);
        in_flight.requests.insert(handle, request);
    }
}
