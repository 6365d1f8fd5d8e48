//! Follows one rank's one-sided calls: reports what they show by themselves, and logs the rest.

use std::collections::BTreeMap;

use trace_format::*;
use trace_load::Rank;

use super::epochs::{Epoch, Epochs, Violation};
use super::fit::{Memories, misfit};
use super::log::{Access, Logger, NEVER};
use super::{OneSided, report};
use crate::Kind;
use crate::call_ref::CallRef;
use crate::collector::Collector;
use crate::signature::Signatures;

/// What the ranks of a worker share.
pub(super) struct Shared<'a, 'c> {
    pub found: &'c mut Collector<'a>,
    pub memories: &'c Memories,
    pub signatures: &'c Signatures,
}

#[derive(Default)]
struct Window {
    epochs: Epochs,
    /// Whether its epochs are no longer followed. All that comes after a first fault may only follow from that.
    is_broken: bool,
    /// The posts that the open `MPI_Win_start` has met, if they assert `MPI_MODE_NOPUT`.
    promises: BTreeMap<WorldRank, CallRef>,
}

pub(super) struct Origin<'a> {
    pub rank: &'a Rank,
    pub logger: Logger,
    /// Whether the trace has all its calls. If not, nothing is known of its epochs.
    is_whole: bool,
    /// Whether it has locked `MPI_PROC_NULL`, which opens an epoch and leaves no action.
    has_null_lock: bool,
    windows: BTreeMap<CommId, Window>,
}

impl<'a> Origin<'a> {
    pub fn new(rank: &'a Rank, is_whole: bool, room: usize) -> Self {
        let logger = Logger::new(rank.id(), room);
        Self { rank, logger, is_whole, has_null_lock: false, windows: BTreeMap::new() }
    }

    /// Sees a call begin. It may never return.
    pub fn enter(&mut self, event: &Event<'_>, shared: &mut Shared<'_, '_>) {
        let Shape { function, actions, failed_poll, .. } = event.shape;
        if failed_poll || function.family() != Family::OneSided && function != Function::Finalize {
            return;
        }
        let (call, found) = (CallRef::of(self.rank, event, actions.first()), &mut *shared.found);
        match actions.first() {
            Some(&Action::Access { message, .. }) => self.access(event, &message, shared),
            Some(&Action::Sync { window, kind, .. }) => {
                self.synchronise(&call, (window, kind), actions, found)
            }
            Some(Action::Attach { .. } | Action::Detach { .. }) => self.logger.attach_or_detach(call),
            Some(&Action::Failure { comm, class }) => self.refuse(&call, comm, class, found),
            Some(&Action::Collective(Collective { comm, .. })) => match function {
                Function::Win_fence => self.fence(&call, comm, actions, found),
                Function::Win_free => {
                    self.follow(comm, found, |epochs| epochs.end(&call));
                    self.windows.remove(&comm);
                }
                Function::Finalize => {
                    for window in Vec::from_iter(self.windows.keys().copied()) {
                        self.follow(window, found, |epochs| epochs.end(&call));
                    }
                }
                _ => {}
            },
            _ if function == Function::Win_sync => self.logger.observe(event.start),
            _ => self.has_null_lock |= function == Function::Win_lock,
        }
    }

    /// Takes a `step` in a window's epochs, unless they are not known.
    fn follow<T>(
        &mut self,
        window: CommId,
        found: &mut Collector<'_>,
        step: impl FnOnce(&mut Epochs) -> Result<T, Violation>,
    ) -> Option<T> {
        if !self.is_whole || window == CommId::NONE {
            return None;
        }
        let window = Some(self.windows.entry(window).or_default()).filter(|window| !window.is_broken)?;
        let violation = |Violation(fault, calls)| {
            window.is_broken = true;
            report(found, Kind::RmaEpoch, fault, &calls);
        };
        step(&mut window.epochs).map_err(violation).ok()
    }

    /// A rank that the window lacks is a wrong argument, and not reported here.
    fn has_rank(&self, window: CommId, rank: CommRank) -> bool {
        self.rank.peers(window).is_some_and(|members| rank.0 < members.len())
    }

    fn access(&mut self, event: &Event<'_>, message: &Message, shared: &mut Shared<'_, '_>) {
        let Some(rank) = message.peer.rank().filter(|&rank| self.has_rank(message.comm, rank)) else {
            return;
        };
        let actions = event.shape.actions;
        let target = actions.iter().find(|action| matches!(action, Action::Target(_)));
        let call = CallRef::of(self.rank, event, target.or(actions.first()));
        let request = event.actions().filter_map(|(_, request)| request).last();
        let epoch =
            self.follow(message.comm, shared.found, |epochs| epochs.access(&call, rank, request.is_some()));
        if let Some(Action::Target(target)) = target
            && self.fits(&call, actions, target, shared)
            && let Some(epoch) = epoch
        {
            self.log(event, (&call, target), (epoch, request), shared.found);
        }
    }

    /// Reports an access that does not fit its window, or whose sides do not fit each other.
    fn fits(
        &self,
        call: &CallRef,
        actions: &[Action],
        target: &TargetBuffer,
        shared: &mut Shared<'_, '_>,
    ) -> bool {
        let overrun = shared.memories.aim(self.rank, target).and_then(|aim| aim.overrun(target));
        // The one element of `MPI_Compare_and_swap` is sent with the one to compare it with.
        let mut sides = sides(actions).filter(|_| call.function != Function::Compare_and_swap);
        let fault = (overrun.map(|fault| (Kind::RmaBounds, fault))).or_else(|| {
            sides.find_map(|side| misfit(self.rank, (shared.found.run, shared.signatures), side, target))
        });
        fault.map(|(kind, fault)| report(shared.found, kind, fault, &[*call])).is_none()
    }

    fn log(
        &mut self,
        event: &Event<'_>,
        (call, &target): (&CallRef, &TargetBuffer),
        (epoch, request): (Epoch, Option<RequestId>),
        found: &mut Collector<'_>,
    ) {
        let side = |wanted| sides(event.shape.actions).find(|(direction, _)| *direction == wanted);
        let (sent, fetches) =
            (side(Direction::Out).map(|(_, message)| message.bytes), side(Direction::In).is_some());
        let moved = sent.filter(|_| !fetches).unwrap_or(target.bytes).min(target.bytes);
        if moved == Bytes(0) {
            return;
        }
        if epoch == Epoch::Start
            && sent.is_some()
            && let Some(rank) = self.rank.peer(target.window, target.rank)
            && let Some(post) = self.windows.get(&target.window).and_then(|window| window.promises.get(&rank))
        {
            report(found, Kind::RmaEpoch, OneSided::FalseAssertion(Assertion::NoPut), &[*post, *call]);
        }
        let CallRef { function, site, thread, start, end, .. } = *call;
        let (time, writes, is_poll, completed, clock) = (start..end, sent.is_some(), false, NEVER, 0);
        let access = Access {
            function,
            site,
            thread,
            time,
            target,
            moved,
            epoch,
            writes,
            fetches,
            is_poll,
            completed,
            clock,
        };
        self.logger.access(access, request);
    }

    fn fence(&mut self, call: &CallRef, window: CommId, actions: &[Action], found: &mut Collector<'_>) {
        let number = self.follow(window, found, |epochs| epochs.fence(call, actions).map(|()| epochs.fences));
        if let Some(number) = number.filter(|_| actions.contains(&Action::Assert(Assertion::NoPut))) {
            self.logger.promise(number, *call);
        }
        // The other members are told of the call's start.
        self.logger.complete(window, Peers::range(0, u32::MAX), false, call.start);
    }

    fn synchronise(
        &mut self,
        call: &CallRef,
        (window, kind): (CommId, SyncKind),
        actions: &[Action],
        found: &mut Collector<'_>,
    ) {
        let peers =
            |action: &Action| if let Action::Sync { peers, .. } = action { Some(*peers) } else { None };
        let group = Vec::from_iter(actions.iter().filter_map(peers));
        let (first, own) =
            (group[0], self.rank.peers(window).and_then(|members| members.position(self.rank.id())));
        let Some(own) = own.filter(|_| self.has_rank(window, first.first)) else { return };

        // A lock that had to be waited for passes news on, and one on the rank's own window may guard a poll.
        let was_exclusive = self.windows.get(&window).is_some_and(|it| it.epochs.is_exclusive(first.first));
        if kind == SyncKind::Unlock
            && (was_exclusive || call.function == Function::Win_unlock && first.first == own)
        {
            self.logger.observe(call.start);
        }
        if !(self.has_null_lock && matches!(kind, SyncKind::Flush | SyncKind::FlushLocal)) {
            self.follow(window, found, |epochs| epochs.synchronise(call, kind, &group, own));
        }
        match kind {
            SyncKind::Unlock | SyncKind::Flush | SyncKind::FlushLocal => {
                self.logger.complete(window, first, kind == SyncKind::FlushLocal, call.end);
            }
            SyncKind::Complete => {
                self.logger.complete(window, Peers::range(0, u32::MAX), false, call.start);
                self.windows.entry(window).or_default().promises.clear();
            }
            _ => {}
        }
    }

    /// Notes that the target of an `MPI_Win_start` has promised in its `post` that nothing will be put.
    pub fn hear_promise(&mut self, window: CommId, post: CallRef) {
        self.windows.entry(window).or_default().promises.insert(post.rank, post);
    }

    fn refuse(&mut self, call: &CallRef, window: CommId, class: ErrorClass, found: &mut Collector<'_>) {
        let is_broken = self.windows.get(&window).is_some_and(|window| window.is_broken);
        match class {
            ErrorClass::RmaSync if !is_broken => report(found, Kind::RmaEpoch, OneSided::Refused, &[*call]),
            ErrorClass::RmaRange => report(found, Kind::RmaBounds, OneSided::Refused, &[*call]),
            _ => {}
        }
        // A call that fails may have opened or closed an epoch, or not.
        self.windows.entry(window).or_default().is_broken = true;
    }
}

/// The origin's sides of an access.
fn sides(actions: &[Action]) -> impl Iterator<Item = (Direction, &Message)> {
    actions.iter().filter_map(|action| match action {
        Action::Access { message, direction, .. } => Some((*direction, message)),
        _ => None,
    })
}
