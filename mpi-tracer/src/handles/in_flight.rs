//! Turns the requests in flight into the news that the trace has of them.

use rustc_hash::FxHashMap;
use trace_format::*;

use super::long_waits::LongWaits;
use super::request::{COUNTED, Pending, Request, TO_BE_COUNTED, Traits, reference};
use super::requests::Requests;
use super::skipped::{Queues, Tally};
use crate::abi::{Handle, Status};

/// What each start of a persistent request does.
pub struct Persistent {
    pub actions: Vec<Action>,
    /// Its buffers, if they are being checked.
    pub placements: Vec<super::Placement>,
    pub made_at: SiteId,
    pub comm: CommId,
}

/// All that is known of the requests.
#[derive(Default)]
pub struct InFlight {
    pub requests: Requests,
    pub persistent: FxHashMap<Handle, Persistent>,
    pub skipped: Tally,
    /// The second operation of each [twofold](Traits::TWOFOLD) request, by the request's handle and id.
    seconds: FxHashMap<(Handle, RequestId), Pending>,
}

/// News of one operation.
#[derive(Clone, Copy)]
pub struct Report {
    pub verb: Verb,
    pub id: RequestId,
    pub news: News,
    pub value: TagAndSize,
}

impl Report {
    /// As an action of the thread whose next request is `next`.
    pub fn action(self, next: RequestId) -> Action {
        self.news.action(self.verb, reference(self.id, next), self.value)
    }
}

impl InFlight {
    /// Adds a request, which may have a `second` operation.
    pub fn insert(&mut self, handle: Handle, mut request: Request, second: Option<Pending>) {
        if let Some(second) = second {
            request.traits |= Traits::TWOFOLD;
            self.seconds.insert((handle, request.id()), second);
        }
        self.requests.insert(handle, request);
    }

    /// The news that `verb` has happened to each operation of a request, if it is active.
    #[inline]
    pub fn reports(&self, handle: Handle, request: &Request, verb: Verb) -> [Option<Report>; 2] {
        let (id, Request { news, value, traits, .. }) = (request.id(), *request);
        if traits.contains(Traits::INACTIVE) {
            return [None; 2];
        }
        let second = traits.contains(Traits::TWOFOLD).then(|| self.seconds.get(&(handle, id))).flatten();
        let second_id = RequestId { number: id.number + 1, ..id };
        [
            Some(Report { verb, id, news, value }),
            second.map(|second| Report { verb, id: second_id, news: second.news, value: second.value }),
        ]
    }

    /// The same for its end, with what its `status` says. It is the caller's to remove the request.
    #[inline]
    pub fn end(
        &mut self,
        handle: Handle,
        request: &Request,
        verb: Verb,
        status: Option<Status>,
    ) -> [Option<Report>; 2] {
        let is_cancelled = request.traits & (Traits::CANCELLING | Traits::INACTIVE) == Traits::CANCELLING
            && status.is_some_and(Status::cancelled);
        let mut reports = self.reports(handle, request, if is_cancelled { Verb::Cancelled } else { verb });
        let second =
            request.traits.contains(Traits::TWOFOLD).then(|| self.seconds.remove(&(handle, request.id())));
        let traits = [request.traits, second.flatten().map_or(Traits::empty(), |second| second.traits)];
        for (report, traits) in reports.iter_mut().zip(traits) {
            let Some(report) = report else { break };
            if let Some(status) =
                status.filter(|_| !is_cancelled && traits.intersects(Traits::RECEIVES | Traits::READS))
            {
                let came = match traits.contains(Traits::READS) {
                    true => Message { bytes: status.bytes(), ..report.news.message(report.value) },
                    false => status.message(CommId::NONE),
                };
                report.news = report.news.about(came.peer, came.bytes);
                report.value = TagAndSize::new(came.tag, came.bytes);
            }
            self.count_late_turn(report);
        }
        reports
    }

    /// Counts the turn in matching that shows only at the end of an unrecorded operation, or takes one back.
    #[inline]
    fn count_late_turn(&mut self, report: &Report) {
        let turns = match (report.id.thread, report.verb, report.news.operation()) {
            (TO_BE_COUNTED, Verb::Completed | Verb::Failed, Operation::Receive) => 1,
            (COUNTED, Verb::Cancelled, Operation::Receive) => -1,
            (COUNTED | TO_BE_COUNTED, Verb::Cancelled, Operation::Send) => -1,
            _ => return,
        };
        let message = report.news.message(report.value);
        Queues::of(report.news.operation(), &message, 0)
            .inspect(|&queues| self.skipped.add(queues, message.tag, turns));
    }

    /// Lists the requests of those of a thread's calls and polls that are among the `long_waits`.
    pub fn list_awaited(&self, long_waits: &LongWaits, activity: &mut Activity) {
        let Activity { thread, next_request, folds, calls, .. } = activity;
        let list = |shape: &mut Vec<u64>, next: u64, start: Option<Ticks>| {
            let head = Head(shape[0] & !(Head::TRUNCATED | Head::FAILED_POLL));
            let saved = long_waits.get(*thread, head).filter(|_| shape[0] & Head::TRUNCATED != 0);
            let Some((handles, _)) = saved.filter(|&(_, began)| start.is_none_or(|start| start == began))
            else {
                return;
            };
            *shape = vec![shape[0] & !Head::TRUNCATED];
            for handle in (0..handles.len()).map(|index| handles.handle(index)) {
                let reports = self.requests.awaited(handle).map(|it| self.reports(handle, it, Verb::Awaited));
                for report in reports.into_iter().flatten().flatten() {
                    report.action(RequestId { thread: *thread, number: next }).encode(shape);
                }
            }
        };
        folds.iter_mut().for_each(|fold| list(&mut fold.shape, *next_request, None));
        calls.iter_mut().for_each(|call| list(&mut call.shape, call.next_request, Some(call.start)));
    }
}
