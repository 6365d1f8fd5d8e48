//! Buffers that overlap while MPI is using them, or that change before they are sent. Only a trace that was
//! recorded with `MPITRACE_CHECK=buffers` tells.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_format::sums::lent::{Lent, Loan};
use trace_format::*;
use trace_load::Rank;
use trace_replay::Ended;

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::inspector::Inspector;
use crate::occupancy::{Occupancy, Place};
use crate::stamp::Stamp;
use crate::{Fault, Kind};

/// It takes no room in a rank without buffers.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Buffers {
    #[serde(skip)]
    in_use: Option<Box<InUse>>,
    early_receives: EarlyReceives,
}

/// The open receives whose buffers have been sent since, each with the first such send. Programs such as BLACS post the
/// receive for an answer into the buffer of the question. That breaks MPI's rule, and works if the answer comes later.
type EarlyReceives = BTreeMap<(ThreadId, Nanos), [CallRef; 2]>;

fn report_overlap(kind: Kind, calls @ [one, other]: [CallRef; 2], found: &mut Collector<'_>) {
    let is_one_call = (one.thread, one.start) == (other.thread, other.start);
    found.add(kind, (&calls, &[]), 1, |_| Story::new(Fault::Overlap { is_one_call }, calls));
}

#[derive(Default)]
struct InUse {
    occupancy: Occupancy,
    lent: Lent<Place>,
    /// The calls whose buffers another operation has written. That explains why they have changed.
    overwritten: FxHashSet<(Function, SiteId)>,
}

fn next_request(event: &Event<'_>) -> RequestId {
    RequestId { thread: event.thread, number: event.next_request }
}

impl Buffers {
    #[cold]
    #[inline(never)]
    fn follow(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>) {
        self.in_use.get_or_insert_default().see((rank, event, action), &mut self.early_receives, found);
    }
}

impl Inspector for Buffers {
    #[inline(always)]
    fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>) {
        if self.in_use.is_some() || matches!(action, Action::Buffer(_) | Action::Changed { .. }) {
            self.follow(rank, event, action, found);
        }
    }

    #[inline(always)]
    fn end(&mut self, ended: Ended<'_, Stamp>, found: &mut Collector<'_>) {
        if self.early_receives.is_empty() {
            return;
        }
        for operation in ended {
            let receive = CallRef::from(&operation.own);
            if let Some(calls @ [_, question]) = self.early_receives.remove(&(receive.thread, receive.start))
            {
                let is_answer = operation.partner.last().is_some_and(|send| send.start > question.start);
                report_overlap(
                    if is_answer { Kind::AnswerOverlap } else { Kind::BufferOverlap },
                    calls,
                    found,
                );
            }
        }
    }

    fn finish(ranks: &[(&Self, bool)], found: &mut Collector<'_>) {
        let unanswered = ranks.iter().flat_map(|(own, _)| own.early_receives.values());
        unanswered.for_each(|&calls| report_overlap(Kind::AnswerOverlap, calls, found));
    }
}

impl InUse {
    fn see(
        &mut self,
        (rank, event, action): (&Rank, &Event<'_>, &Action),
        early: &mut EarlyReceives,
        found: &mut Collector<'_>,
    ) {
        let is_buffer = |action: &&Action| matches!(action, Action::Buffer(_));
        match *action {
            Action::Buffer(_) => {
                // A call's buffers are taken together, at the last of them.
                if event.shape.actions.iter().rfind(is_buffer).is_some_and(|last| std::ptr::eq(last, action))
                {
                    self.occupy(rank, event, early, found);
                }
            }
            Action::Changed { function, site } if !self.overwritten.contains(&(function, site)) => {
                let calls = [CallRef::timeless(rank, function, site, None), CallRef::of(rank, event, None)];
                found.add(Kind::BufferChanged, (&calls[..1], &calls[1..]), 1, |_| {
                    Story::new(Fault::Changed, calls)
                });
            }
            _ => {
                let ended = self.lent.take_ended(action, next_request(event));
                ended.into_iter().for_each(|place| self.occupancy.remove(place));
            }
        }
    }

    /// Compares a call's buffers with those in use and with each other, and keeps those that outlast it.
    fn occupy(
        &mut self,
        rank: &Rank,
        event: &Event<'_>,
        early: &mut EarlyReceives,
        found: &mut Collector<'_>,
    ) {
        let (actions, mut during_call) = (event.shape.actions, Vec::new());
        for action in actions {
            let Action::Buffer(buffer) = action else { continue };
            let call = CallRef::of(rank, event, Some(action));
            let Some((place, overlap)) = self.occupancy.add(&rank.trace.definitions, *buffer, call) else {
                continue;
            };
            // The end of the other operation may be among events that are lost.
            if let Some(other) = overlap.filter(|_| rank.problems().is_empty()) {
                let calls = [other, call];
                self.overwritten.extend(calls.map(|call| (call.function, call.site)));
                let is_sent =
                    buffer.direction == Direction::Out && matches!(actions.first(), Some(Action::Send(_)));
                if is_sent && other.function.base() == Function::Irecv {
                    early.entry((other.thread, other.start)).or_insert(calls);
                } else {
                    report_overlap(Kind::BufferOverlap, calls, found);
                }
            }
            match Loan::of(buffer, actions, next_request(event), !rank.is_partial()) {
                Some(loan) => self.lent.add(loan, place),
                None => during_call.push(place),
            }
        }
        during_call.into_iter().for_each(|place| self.occupancy.remove(place));
    }
}
