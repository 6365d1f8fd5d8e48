//! For how long a call's buffers are lent to MPI: until it returns, its request ends, or its window is synchronised.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::*;

/// Something for each of a rank's buffers that MPI may still be using.
pub struct Lent<T> {
    items: FxHashMap<u64, T>,
    /// The keys of the items. That of a one-sided request is in both tables, and the first to end it counts.
    by_request: FxHashMap<RequestId, Vec<u64>>,
    by_target: BTreeMap<(CommId, CommRank), Vec<u64>>,
    keys: u64,
}

impl<T> Default for Lent<T> {
    fn default() -> Self {
        Self {
            items: FxHashMap::default(),
            by_request: FxHashMap::default(),
            by_target: BTreeMap::new(),
            keys: 0,
        }
    }
}

/// What gives a buffer back.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    request: Option<RequestId>,
    target: Option<(CommId, CommRank)>,
}

impl Loan {
    /// That of a `buffer` of the call with these `actions`, unless it ends with the call. `next` is the first
    /// request that the call starts. Synchronisation is followed only in a trace that `has_every_call`.
    pub fn of(
        buffer: &LocalBuffer,
        actions: &[Action],
        next: RequestId,
        has_every_call: bool,
    ) -> Option<Self> {
        let own = RequestId { number: next.number.wrapping_add(buffer.operation.into()), ..next };
        let (request, target) = match *actions {
            [Action::Claim { .. }, Action::Request(_), ..] => return None,
            [Action::Claim { request, .. }, ..] => (request.resolve(next.thread, next.number), None),
            [Action::Access { message, pending, .. }, ..] => {
                let target = message.peer.rank().filter(|_| has_every_call)?;
                (pending.then_some(own), Some((message.comm, target)))
            }
            [first, ..] => (first.started().map(|_| own), None),
            [] => return None,
        };
        (request.is_some() || target.is_some()).then_some(Self { request, target })
    }
}

impl<T> Lent<T> {
    /// Keeps `item` for as long as the `loan` lasts.
    pub fn add(&mut self, loan: Loan, item: T) {
        self.keys += 1;
        self.items.insert(self.keys, item);
        if let Some(request) = loan.request {
            self.by_request.entry(request).or_default().push(self.keys);
        }
        if let Some(target) = loan.target {
            self.by_target.entry(target).or_default().push(self.keys);
        }
    }

    /// Takes out the items whose loans an `action` ends. `next` is the first request that its call starts.
    pub fn take_ended(&mut self, action: &Action, next: RequestId) -> Vec<T> {
        let keys = match *action {
            Action::Request(news) if news.verb.ends() => {
                let request = news.request.resolve(next.thread, next.number);
                request.and_then(|request| self.by_request.remove(&request)).unwrap_or_default()
            }
            Action::Sync {
                window,
                kind: SyncKind::Complete | SyncKind::Unlock | SyncKind::Flush | SyncKind::FlushLocal,
                peers,
            } => self.take_keys(window, peers),
            Action::Collective(Collective {
                comm,
                function: Function::Win_fence | Function::Win_free,
                ..
            }) => self.take_keys(comm, Peers::range(0, u32::MAX)),
            _ => Vec::new(),
        };
        keys.iter().filter_map(|key| self.items.remove(key)).collect()
    }

    fn take_keys(&mut self, window: CommId, targets: Peers) -> Vec<u64> {
        let range = (window, targets.first)..(window, CommRank(targets.end()));
        self.by_target.extract_if(range, |_, _| true).flat_map(|(_, keys)| keys).collect()
    }
}
