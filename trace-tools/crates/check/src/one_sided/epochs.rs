//! The epochs that one rank has open on one window, and the calls that they forbid (MPI 4.1, 12.5).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trace_format::*;

use super::OneSided::{self, *};
use crate::call_ref::CallRef;

/// The kind of epoch that an access is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Epoch {
    /// After so many fences on the window.
    Fence(u64),
    Start,
    Lock {
        is_exclusive: bool,
    },
}

impl Epoch {
    /// Whether the target takes no part in it.
    pub fn is_passive(self) -> bool {
        matches!(self, Self::Lock { .. })
    }
}

/// A rule that is broken, and the calls that show it.
pub(super) struct Violation(pub OneSided, pub Vec<CallRef>);

type Verdict<T = ()> = Result<T, Violation>;

fn alone<T>(fault: OneSided, call: &CallRef) -> Verdict<T> {
    Err(Violation(fault, vec![*call]))
}

/// A `fault` of `call`, if there is an `earlier` one that stands in its way.
fn unless(earlier: Option<&CallRef>, fault: OneSided, call: &CallRef) -> Verdict {
    earlier.map_or(Ok(()), |earlier| Err(Violation(fault, vec![*call, *earlier])))
}

/// Each open epoch is kept as the call that has opened it.
#[derive(Default)]
pub(super) struct Epochs {
    pub fences: u64,
    /// The latest fence, and whether it has asserted that no access follows.
    fence: Option<(CallRef, bool)>,
    /// The first access since then that only a fence can complete. A fence without one opens no epoch.
    unfenced: Option<CallRef>,
    start: Option<CallRef>,
    /// The targets of that `start`, ascending.
    group: Vec<Peers>,
    post: Option<CallRef>,
    locks: BTreeMap<CommRank, CallRef>,
    lock_all: Option<CallRef>,
}

impl Epochs {
    fn any_lock(&self) -> Option<&CallRef> {
        self.lock_all.as_ref().or(self.locks.values().next())
    }

    fn lock_on(&self, target: CommRank) -> Option<&CallRef> {
        self.lock_all.as_ref().or(self.locks.get(&target))
    }

    pub fn is_exclusive(&self, target: CommRank) -> bool {
        matches!(
            self.locks.get(&target),
            Some(CallRef { action: Some(Action::Sync { kind: SyncKind::LockExclusive, .. }), .. })
        )
    }

    fn has_started(&self, target: CommRank) -> bool {
        let place = self.group.partition_point(|peers| peers.end() <= target.0);
        self.start.is_some() && self.group.get(place).is_some_and(|peers| peers.contains(target))
    }

    /// The epoch that an access to `target` is in.
    pub fn access(&mut self, call: &CallRef, target: CommRank, is_request: bool) -> Verdict<Epoch> {
        if self.lock_on(target).is_some() {
            return Ok(Epoch::Lock { is_exclusive: self.is_exclusive(target) });
        }
        let epoch = if self.has_started(target) {
            Epoch::Start
        } else {
            unless(self.any_lock().or(self.start.as_ref()), OtherTarget, call)?;
            match self.fence {
                None => return alone(NoEpoch, call),
                Some((fence, true)) => {
                    return Err(Violation(FalseAssertion(Assertion::NoSucceed), vec![fence, *call]));
                }
                Some(_) => self.unfenced.get_or_insert(*call),
            };
            Epoch::Fence(self.fences)
        };
        if is_request { alone(NoLock, call) } else { Ok(epoch) }
    }

    pub fn fence(&mut self, call: &CallRef, actions: &[Action]) -> Verdict {
        let asserts = |assertion| actions.contains(&Action::Assert(assertion));
        unless(self.any_lock().or(self.start.as_ref()).or(self.post.as_ref()), StillOpen, call)?;
        let preceding = self.unfenced.take().filter(|_| asserts(Assertion::NoPrecede));
        (self.fence, self.fences) = (Some((*call, asserts(Assertion::NoSucceed))), self.fences + 1);
        unless(preceding.as_ref(), FalseAssertion(Assertion::NoPrecede), call)
    }

    /// Any synchronisation but a fence. `group` has all the ranks that it is with.
    pub fn synchronise(&mut self, call: &CallRef, kind: SyncKind, group: &[Peers], own: CommRank) -> Verdict {
        let is_with_all = call.function.name().ends_with("_all");
        let target = group.first().map(|peers| peers.first).filter(|_| !is_with_all);
        let was_open = match kind {
            SyncKind::LockShared | SyncKind::LockExclusive => return self.lock(call, target, own),
            SyncKind::Flush | SyncKind::FlushLocal => return self.flush(call, target),
            SyncKind::Start => {
                self.may_open(call, self.any_lock())?;
                (self.start, self.group) = (Some(*call), group.to_vec());
                return Ok(());
            }
            SyncKind::Post => {
                unless(self.post.as_ref().or(self.locks.get(&own)), StillOpen, call)?;
                self.post = Some(*call);
                return Ok(());
            }
            SyncKind::Complete => self.start.take(),
            SyncKind::Wait => self.post.take(),
            SyncKind::Test => self.post,
            SyncKind::Unlock => match target {
                Some(target) => self.locks.remove(&target),
                None => self.lock_all.take(),
            },
        };
        if was_open.is_some() { Ok(()) } else { alone(NotOpen, call) }
    }

    /// A rank's access epochs on a window must not overlap, apart from locks on different targets.
    fn may_open(&self, call: &CallRef, lock: Option<&CallRef>) -> Verdict {
        unless(self.unfenced.as_ref(), Unfenced, call)?;
        unless(lock.or(self.start.as_ref()), StillOpen, call)
    }

    fn lock(&mut self, call: &CallRef, target: Option<CommRank>, own: CommRank) -> Verdict {
        self.may_open(call, target.map_or(self.any_lock(), |target| self.lock_on(target)))?;
        // A window must not be locked and exposed at once.
        unless(self.post.as_ref().filter(|_| target == Some(own)), StillOpen, call)?;
        match target {
            Some(target) => self.locks.insert(target, *call),
            None => self.lock_all.replace(*call),
        };
        Ok(())
    }

    fn flush(&self, call: &CallRef, target: Option<CommRank>) -> Verdict {
        if target.is_some_and(|target| self.lock_on(target).is_none()) {
            unless(self.any_lock(), OtherTarget, call)?;
        }
        if self.any_lock().is_some() { Ok(()) } else { alone(NoLock, call) }
    }

    /// The window is freed, or MPI ends.
    pub fn end(&self, call: &CallRef) -> Verdict {
        unless(self.unfenced.as_ref(), Unfenced, call)?;
        // Runtimes hold `MPI_Win_lock_all` for a window's whole life, and may leave both to `MPI_Finalize`.
        let lock =
            if call.function == Function::Finalize { self.locks.values().next() } else { self.any_lock() };
        unless(lock.or(self.start.as_ref()).or(self.post.as_ref()), StillOpen, call)
    }
}
