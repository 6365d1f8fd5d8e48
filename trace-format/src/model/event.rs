//! A call as the reader gives it out.

use crate::{Action, CommId, Function, Nanos, RequestId, RequestRef, SiteId, ThreadId};

/// Everything about a call but its times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape<'a> {
    /// What was called.
    pub function: Function,
    /// From where.
    pub site: SiteId,
    /// How many MPI calls it is inside of, through callbacks. Their times include its time.
    pub depth: u8,
    /// Whether `actions` is incomplete. Only failed polls and calls in progress can be cut.
    pub truncated: bool,
    /// Whether these are polls that found nothing. `actions` has what any of them looked for.
    pub failed_poll: bool,
    /// What it did.
    pub actions: &'a [Action],
}

impl Shape<'_> {
    /// The communicator, window or file that the call works on; none for a wait on several, or on
    /// requests that are not all listed.
    pub fn comm(&self) -> Option<CommId> {
        let is_request = |action: &Action| matches!(action, Action::Request(_));
        if self.truncated && self.actions.iter().any(is_request) {
            return None;
        }
        let made = |action: &&Action| matches!(action, Action::Make { .. } | Action::Free { .. });
        let first = self.actions.iter().find_map(Action::comm)?;
        let mut used = self.actions.iter().filter(|action| !made(action)).filter_map(Action::comm);
        used.all(|comm| comm == first).then_some(first)
    }
}

/// A call, or a fold of failed polls from one site.
///
/// A thread's events come in the order in which they ended, so a nested call comes before the one
/// around it. Folds come in the order in which they began, and those of one loop overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    /// The calling thread.
    pub thread: ThreadId,
    /// The place among that thread's events, from 0.
    pub number: u64,
    /// What was called, and what it did.
    pub shape: Shape<'a>,
    /// When the (first) call began.
    pub start: Nanos,
    /// When the (last) call ended. For a call in progress, when the rank was last heard of.
    pub end: Nanos,
    /// The time inside the calls: `end - start`, or less for a fold.
    pub time: Nanos,
    /// How many calls this stands for: 1, or more for a fold.
    pub calls: u64,
    /// The number that this event's first pending action takes.
    pub next_request: u64,
}

impl<'a> Event<'a> {
    /// The operation that one of this event's actions refers to, unless its start is unrecorded.
    #[inline]
    pub fn request(&self, request: RequestRef) -> Option<RequestId> {
        request.resolve(self.thread, self.next_request)
    }

    /// Each action, with the id of the request that it starts, if it starts one.
    pub fn actions(&self) -> impl Iterator<Item = (&'a Action, Option<RequestId>)> + use<'a> {
        let (thread, mut next) = (self.thread, self.next_request);
        self.shape.actions.iter().map(move |action| {
            let id = action.started().map(|_| RequestId { thread, number: next });
            next = next.wrapping_add(id.is_some().into());
            (action, id)
        })
    }
}

impl RequestRef {
    /// The shortest way for `thread`, whose next request number is `next`, to refer to `id`.
    #[inline]
    pub fn to(id: RequestId, thread: ThreadId, next: u64) -> Self {
        match u32::try_from(next.wrapping_sub(id.number)) {
            Ok(back @ 1..) if id.thread == thread => Self::Back(back),
            _ => Self::Id(id),
        }
    }

    /// The reverse of [`to`](Self::to).
    #[inline]
    pub fn resolve(self, thread: ThreadId, next: u64) -> Option<RequestId> {
        match self {
            Self::Back(back) => Some(RequestId { thread, number: next.checked_sub(back.into())? }),
            Self::Id(id) => Some(id),
            Self::Unrecorded => None,
        }
    }
}
