//! Requests that a rank that finished never completed.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use trace_format::{Event, Operation, Request, RequestId, RequestRef, Verb};
use trace_load::Rank;
use trace_replay::Ended;

use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::stamp::Stamp;
use crate::{Fault, Kind, hang};

/// A rank's open requests. Those that need partners are the replay's to keep, and come here only at its end.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Requests {
    /// Each one's call, and its operation's [number](Stamp::post) if it needs a partner.
    open: BTreeMap<RequestId, (CallRef, Option<u64>)>,
    /// The receives that were cancelled, and the requests whose end the walk met before their start, which
    /// racing threads can bring about.
    excused: FxHashSet<RequestId>,
    /// The sends that were cancelled. A wait for one returns whatever the receiver does (MPI 4.1, 3.8.4).
    cancelled_sends: FxHashSet<RequestId>,
    /// The numbers of those that have ended. Some MPIs send them all the same, and nobody need receive them.
    withdrawn: FxHashSet<u64>,
}

impl Requests {
    pub fn start(&mut self, request: RequestId, call: CallRef, post: Option<u64>) {
        self.open.insert(request, (call, post));
    }

    /// Takes in what a call says of a request.
    #[inline(always)]
    pub fn hear(&mut self, event: &Event<'_>, news: &Request) {
        let is_another_threads = matches!(news.request, RequestRef::Id(_));
        if is_another_threads || news.verb == Verb::Cancelling || self.has_open() {
            self.update(event, news, is_another_threads);
        }
    }

    #[inline(never)]
    fn update(&mut self, event: &Event<'_>, news: &Request, is_another_threads: bool) {
        let Some(request) = event.request(news.request) else { return };
        let is_cancelling = news.verb == Verb::Cancelling;
        let is_unknown = news.verb.ends() && self.open.remove(&request).is_none();
        if is_cancelling && news.operation == Operation::Send {
            self.cancelled_sends.insert(request);
        } else if is_cancelling && news.operation == Operation::Receive || is_unknown && is_another_threads {
            self.excused.insert(request);
        }
    }

    /// Forgets the requests that the replay has seen to their ends.
    #[inline(always)]
    pub fn end(&mut self, ended: Ended<'_, Stamp>) {
        if !(self.excused.is_empty() && self.cancelled_sends.is_empty()) {
            for operation in ended {
                let Some(request) = operation.request else { continue };
                self.excused.remove(&request);
                if self.cancelled_sends.remove(&request) {
                    self.withdrawn.insert(operation.own.stamp.post);
                }
            }
        }
    }

    pub fn is_cancelled_send(&self, request: RequestId) -> bool {
        self.cancelled_sends.contains(&request)
    }

    /// Whether the program has cancelled the send with this [number](Stamp::post).
    pub fn has_withdrawn(&self, post: u64) -> bool {
        self.withdrawn.contains(&post)
    }

    #[inline(always)]
    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// The requests that the program has neither ended nor given up, in order.
    pub fn unended(&self) -> impl Iterator<Item = (CallRef, Option<u64>)> {
        self.open.iter().filter(|(request, _)| !self.excused.contains(request)).map(|(_, &open)| open)
    }

    /// Reports those, but for the operations that have no partner either, which are reported for that alone.
    pub fn report(&self, is_unmatched: impl Fn(u64) -> bool, found: &mut Collector<'_>) {
        let leaked = self.unended().filter(|(_, post)| !post.is_some_and(&is_unmatched));
        let mut calls: Vec<_> = leaked.map(|(call, _)| call).collect();
        calls.dedup_by_key(|call| (call.thread, call.start, call.function, call.site));
        for call in calls {
            found.add_call(Kind::RequestLeak, call, 1, Fault::NeverCompleted);
        }
    }
}

/// Reports those of the ranks that have dropped events, from their checkpoints.
pub(crate) fn report_from_checkpoints(found: &mut Collector<'_>) {
    let has_dropped = |rank: &&Rank| rank.is_complete() && rank.trace.header.dropped.count() > 0;
    for (call, times) in found.run.ranks.iter().filter(has_dropped).flat_map(hang::unended_requests) {
        found.add_call(Kind::RequestLeak, call, times, Fault::NeverCompleted);
    }
}
