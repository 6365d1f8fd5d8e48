//! Finds who handed a window's lock to whom.
//!
//! MPI grants locks in no fixed order, so this alone is read from the corrected clocks. MPI may also
//! put off taking a lock until a flush or the unlock, so an epoch's longest call is the one that waited.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_base::units;
use trace_format::{Action, CommRank, Event, Nanos, SyncKind, Tag, ThreadId, WorldRank};
use trace_load::exchange::Exchange;
use trace_load::{GlobalComm, Rank};

use crate::turn::Handovers;
use crate::{Cargo, Envelope, Plan, Role, Walk};

/// About how many epochs of all ranks together are compared, which takes some 150 MB.
const MOST_EPOCHS: usize = 1 << 19;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Lock {
    window: GlobalComm,
    /// None for all targets.
    target: Option<CommRank>,
    exclusive: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Call {
    thread: ThreadId,
    number: u64,
    span: Range<Nanos>,
}

/// From a lock to its unlock.
#[derive(Clone, Serialize, Deserialize)]
struct Epoch {
    lock: Lock,
    rank: WorldRank,
    longest: Call,
    unlock: Call,
}

impl Lock {
    /// The locks that keep this one from being granted.
    fn rivals(self) -> impl Iterator<Item = Self> {
        let shared = [self.target, None].map(|target| Self { target, exclusive: false, ..self });
        shared.into_iter().filter(move |_| self.exclusive).chain([Self { exclusive: true, ..self }])
    }
}

impl Call {
    fn of(event: &Event<'_>) -> Self {
        Self { thread: event.thread, number: event.number, span: event.start..event.end }
    }

    fn length(&self) -> Nanos {
        self.span.end - self.span.start
    }
}

/// A rank's first epochs, up to `most`.
fn epochs(rank: &Rank, most: usize) -> Vec<Epoch> {
    let (mut walk, mut open, mut epochs) = (Walk::new(rank), FxHashMap::default(), Vec::new());
    while epochs.len() < most
        && let Some(step) = walk.step()
    {
        let Some(&Action::Sync { window, kind, peers }) = step.event.shape.actions.first() else { continue };
        let Some(window) = rank.comm(window).filter(|_| step.leaves) else { continue };
        let (target, call) = ((peers.count == 1).then_some(peers.first), Call::of(&step.event));
        if matches!(kind, SyncKind::LockShared | SyncKind::LockExclusive) {
            open.insert((window, target), (kind == SyncKind::LockExclusive, call));
            continue;
        }
        let key = if open.contains_key(&(window, target)) { (window, target) } else { (window, None) };
        if let Some((_, longest)) = open.get_mut(&key).filter(|(_, longest)| call.length() > longest.length())
        {
            *longest = call.clone();
        }
        if kind == SyncKind::Unlock
            && let Some((exclusive, longest)) = open.remove(&key)
        {
            epochs.push(Epoch {
                lock: Lock { window, target, exclusive },
                rank: rank.id(),
                longest,
                unlock: call,
            });
        }
    }
    epochs
}

/// The last of `holders`, which are in order, that let go during the waiter's longest call.
fn last_holder<'e>(holders: &[&'e Epoch], waiter: &Epoch) -> Option<&'e Epoch> {
    let waiting = &waiter.longest.span;
    let earlier = &holders[..holders.partition_point(|holder| holder.unlock.span.start < waiting.end)];
    let mut during = earlier.iter().rev().take_while(|holder| holder.unlock.span.start > waiting.start);
    // An unlock that ends later has itself waited for the lock.
    during
        .find(|holder| holder.rank != waiter.rank && holder.unlock.span.end <= waiter.unlock.span.end)
        .copied()
}

fn handovers(epochs: &[Epoch]) -> Handovers {
    let mut holders = FxHashMap::<Lock, Vec<&Epoch>>::default();
    for epoch in epochs {
        holders.entry(epoch.lock).or_default().push(epoch);
        if epoch.lock.exclusive {
            holders.entry(Lock { target: None, ..epoch.lock }).or_default().push(epoch);
        }
    }
    holders.values_mut().for_each(|holders| holders.sort_by_key(|holder| holder.unlock.span.start));
    let mut handovers = Handovers::default();
    for (tag, waiter) in (0..).map(Tag).zip(epochs) {
        let rivals = waiter.lock.rivals().filter_map(|lock| last_holder(holders.get(&lock)?, waiter));
        let Some(holder) = rivals.max_by_key(|holder| holder.unlock.span.start) else { continue };
        let (comm, from, to) = (waiter.lock.window, holder.rank, waiter.rank);
        let envelope = Envelope { comm, from, to, tag, channel: 0, cargo: Cargo::Lock };
        for (rank, call, role) in [(from, &holder.unlock, Role::Send), (to, &waiter.longest, Role::Receive)] {
            handovers.entry((rank, call.thread, call.number)).or_default().push((role, envelope));
        }
    }
    handovers
}

impl Plan<'_> {
    /// Makes the replays carry each contended lock from its holder to the next, as [`Cargo::Lock`].
    /// The clocks must have been corrected. All workers call it together.
    pub fn follow_locks(&mut self, exchange: &mut dyn Exchange) -> Result<()> {
        let exclusive = self.lookaheads.iter().any(|seen| seen.locks_exclusively);
        if !exchange.allgather(exclusive)?.contains(&true) {
            return Ok(());
        }
        let _task = self.run.pass("Following locks");
        let most = MOST_EPOCHS.div_ceil(self.run.ranks.len());
        let own: Vec<_> = self.ranks().par_iter().map(|rank| epochs(rank, most)).collect();
        if exchange.allgather(own.iter().any(|epochs| epochs.len() == most))?.contains(&true) {
            let first = units::plural(most as u64, "lock");
            self.run.warn(format!("waiting for windows' locks is counted in each rank's first {first} only"));
        }
        let all: Vec<_> = exchange.allgather(own)?.into_iter().flatten().flatten().collect();
        self.handovers = handovers(&all);
        Ok(())
    }
}
