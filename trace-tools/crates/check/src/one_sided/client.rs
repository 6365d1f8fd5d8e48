//! The replay that orders one-sided accesses: by messages, collectives, fences, and posts and starts.

use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::Rank;
use trace_replay::{Client, Ended, Operation, Partner, Patience, Plan, Reason, Role, Scope, Side, Start};

use super::log::Log;
use super::order::Completions;
use super::origin::{Origin, Shared};
use super::{OneSided, report};
use crate::Kind;
use crate::call_ref::CallRef;

pub(super) struct Ordering<'a, 'c> {
    pub plan: &'c Plan<'a>,
    pub shared: Shared<'a, 'c>,
    /// How large each rank's log may be.
    pub room: usize,
    pub logs: Vec<Log>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stamp {
    after: Completions,
    /// A bit for each assertion that the call makes, or that all the calls of a collective do.
    assertions: u8,
    /// The call's window, if it makes any.
    window: CommId,
}

impl Stamp {
    fn asserts(&self, assertion: Assertion) -> bool {
        self.assertions >> assertion as u8 & 1 != 0
    }
}

/// The call that synchronises a window on one side.
fn call_of(side: &Side<Stamp>) -> CallRef {
    let Side { rank, thread, function, site, start, end, .. } = *side;
    let action = Action::Sync { window: side.stamp.window, kind: SyncKind::Post, peers: Peers::UNKNOWN };
    CallRef { rank, thread, function, site, start, end, action: Some(action) }
}

impl Ordering<'_, '_> {
    /// Compares a call's assertions with its partners' (MPI 4.1, 12.5.5).
    fn compare_assertions(&mut self, origin: &mut Origin<'_>, operation: &Operation<Stamp>) {
        let own = &operation.own;
        let mut unshared = |assertion, side: &Side<Stamp>| {
            report(
                self.shared.found,
                Kind::RmaEpoch,
                OneSided::UnsharedAssertion(assertion),
                &[call_of(side)],
            );
        };
        match (own.function, &operation.partner) {
            (Function::Win_fence, Partner::Group(all)) => {
                let mut mutual = [Assertion::NoPrecede, Assertion::NoSucceed].into_iter();
                mutual
                    .find(|&it| own.stamp.asserts(it) && !all.stamp.asserts(it))
                    .inspect(|&it| unshared(it, own));
            }
            (Function::Win_start, Partner::Found(post)) => {
                match [own, post].map(|side| side.stamp.asserts(Assertion::NoCheck)) {
                    [true, false] => unshared(Assertion::NoCheck, own),
                    [false, true] => unshared(Assertion::NoCheck, post),
                    _ => {}
                }
                if post.stamp.asserts(Assertion::NoPut) {
                    origin.hear_promise(own.stamp.window, call_of(post));
                }
            }
            _ => {}
        }
    }
}

impl<'a> Client for Ordering<'a, '_> {
    type Stamp = Stamp;
    type State = Origin<'a>;
    const ANSWERS: bool = true;

    fn begin(&mut self, rank: &Rank) -> Origin<'a> {
        let rank = self.plan.run.rank(rank.id()).expect("a rank of this run");
        Origin::new(rank, !rank.is_partial() && !self.plan.has_gaps(rank), self.room)
    }

    fn enter(&mut self, origin: &mut Origin<'a>, event: &Event<'_>) {
        origin.enter(event, &mut self.shared);
    }

    fn stamp(&mut self, origin: &mut Origin<'a>, event: &Event<'_>, start: &Start<'_>) -> Stamp {
        let mut stamp = Stamp { after: origin.logger.clock(), assertions: 0, window: CommId::NONE };
        if event.shape.function.family() == Family::OneSided {
            stamp.window = start.action.comm().unwrap_or(CommId::NONE);
            for action in event.shape.actions.iter().rev().take_while(|it| !matches!(it, Action::Sync { .. }))
            {
                if let Action::Assert(assertion) = *action {
                    stamp.assertions |= 1 << assertion as u8;
                }
            }
        }
        stamp
    }

    fn wants_answer(&self, send: &Start<'_>) -> bool {
        send.binding && matches!(send.action, Action::Send(_))
    }

    /// Every other collective that makes or frees something synchronises in the MPIs that exist.
    fn scope(&self, entered: &Collective, needed: Scope) -> Scope {
        if entered.function == Function::Comm_free { Scope::Nobody } else { needed }
    }

    fn merge(&self, into: &mut Stamp, other: &Stamp) {
        into.after.learn(&other.after);
        into.assertions &= other.assertions;
    }

    fn patience(&self, _: &Origin<'a>, _: &Event<'_>, operation: &Operation<Stamp>) -> Patience {
        let is_synchronous = operation.own.mode == Mode::Synchronous;
        if operation.role == Role::Send && !is_synchronous { Patience::Never } else { Patience::Always }
    }

    fn leave(&mut self, origin: &mut Origin<'a>, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        for action in event.shape.actions {
            if let Action::Request(news @ Request { operation: trace_format::Operation::Access, .. }) = action
                && news.verb == Verb::Completed
                && let Some(request) = event.request(news.request)
            {
                origin.logger.end_request(request, event.end);
            }
        }
        for operation in ended {
            self.compare_assertions(origin, operation);
            match &operation.partner {
                Partner::Found(side) => origin.logger.learn(&side.stamp.after),
                Partner::Group(group) if group.whole => origin.logger.learn(&group.stamp.after),
                Partner::Unknown(Reason::NotNeeded | Reason::Cancelled) => {}
                _ => origin.logger.learn(&Completions::all()),
            }
        }
    }

    fn finish(&mut self, _: &Rank, mut origin: Origin<'a>, open: Ended<'_, Stamp>) {
        open.for_each(|operation| self.compare_assertions(&mut origin, operation));
        self.logs.push(origin.logger.log);
    }
}
