//! What one rank has done to windows, as far as it takes other ranks' calls to judge that.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::*;

use super::epochs::Epoch;
use super::order::Completions;
use crate::call_ref::CallRef;

/// The time of what has not happened.
pub(super) const NEVER: Nanos = Nanos(u64::MAX);

/// A clock takes as much room as so many accesses.
const CLOCK_WEIGHT: usize = 4;

/// One access that was made in an epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Access {
    pub function: Function,
    pub site: SiteId,
    pub thread: ThreadId,
    pub time: Range<Nanos>,
    pub target: TargetBuffer,
    /// How much of the target's buffer it touches.
    pub moved: Bytes,
    pub epoch: Epoch,
    pub writes: bool,
    pub fetches: bool,
    /// Whether it stands for fetches of the same memory that came one after the other.
    pub is_poll: bool,
    /// When it was complete at its target.
    pub completed: Nanos,
    /// What precedes it, as a place in [`Log::clocks`].
    pub clock: u32,
}

impl Access {
    pub fn is_atomic(&self) -> bool {
        !matches!(self.function.base(), Function::Put | Function::Rput | Function::Get | Function::Rget)
    }

    pub fn call(&self, rank: WorldRank) -> CallRef {
        let Self { function, site, thread, time: Range { start, end }, target, .. } = *self;
        CallRef { rank, thread, function, site, start, end, action: Some(Action::Target(target)) }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Log {
    pub rank: WorldRank,
    pub accesses: Vec<Access>,
    pub clocks: Vec<Completions>,
    /// When the rank may have learnt something through memory or a lock, which the trace would not show.
    pub observations: Vec<Range<Nanos>>,
    /// The fences that assert `MPI_MODE_NOPUT`, each with its number on its window.
    pub promises: Vec<(u64, CallRef)>,
    /// The calls that attach and detach memory.
    pub attachments: Vec<CallRef>,
    /// The time from which all this is missing, for want of room.
    pub full_since: Option<Nanos>,
}

/// The incomplete accesses to one target, as places in [`Log::accesses`].
#[derive(Default)]
struct Incomplete {
    /// These are complete at their target once they are at their origin.
    fetches: Vec<usize>,
    others: Vec<usize>,
}

/// Writes a rank's log, up to a size.
#[derive(Default)]
pub(super) struct Logger {
    pub log: Log,
    room: usize,
    /// What precedes the rank's next call, and whether the log has that as its last clock.
    known: Completions,
    is_known_logged: bool,
    /// The same with the rank's own latest completion, once another rank is told of it.
    told: Option<Completions>,
    last_completion: Option<Nanos>,
    by_target: BTreeMap<(CommId, CommRank), Incomplete>,
    by_request: FxHashMap<RequestId, usize>,
    /// Whether the rank has done nothing but observe since its last observation.
    is_observing: bool,
}

impl Logger {
    pub fn new(rank: WorldRank, room: usize) -> Self {
        Self { log: Log { rank, ..Log::default() }, room, ..Self::default() }
    }

    /// What precedes a call that begins now, as its partners are told.
    pub fn clock(&mut self) -> Completions {
        let told = self.told.get_or_insert_with(|| {
            let mut told = self.known.clone();
            self.last_completion.inspect(|&time| _ = told.learn(&Completions::of(self.log.rank, time)));
            told
        });
        told.clone()
    }

    /// Takes in what precedes a partner.
    pub fn learn(&mut self, clock: &Completions) {
        self.is_observing = false;
        if self.known.learn(clock) {
            (self.is_known_logged, self.told) = (false, None);
        }
    }

    fn takes(&mut self, weight: usize, now: Nanos) -> bool {
        match self.room.checked_sub(weight) {
            Some(left) if self.log.full_since.is_none() => self.room = left,
            _ => _ = self.log.full_since.get_or_insert(now),
        }
        self.log.full_since.is_none()
    }

    /// Adds an access, whose `completed` and `clock` are filled in here.
    pub fn access(&mut self, mut access: Access, request: Option<RequestId>) {
        let repeats = |last: &&mut Access| {
            access.fetches
                && (last.site, last.target, last.epoch) == (access.site, access.target, access.epoch)
        };
        let polled = self.log.accesses.last_mut().filter(repeats).filter(|last| last.completed != NEVER);
        access.is_poll = polled.is_some();
        match polled {
            Some(last) if self.is_known_logged && self.log.full_since.is_none() => {
                (last.is_poll, last.completed) = (true, NEVER);
            }
            _ => {
                polled.into_iter().for_each(|last| last.is_poll = true);
                if !self.takes(1 + usize::from(!self.is_known_logged) * CLOCK_WEIGHT, access.time.start) {
                    return;
                }
                if !std::mem::replace(&mut self.is_known_logged, true) {
                    self.log.clocks.push(self.known.clone());
                }
                self.is_observing = false;
                let clock = self.log.clocks.len() as u32 - 1;
                self.log.accesses.push(Access { completed: NEVER, clock, ..access.clone() });
            }
        }
        let place = self.log.accesses.len() - 1;
        let incomplete = self.by_target.entry((access.target.window, access.target.rank)).or_default();
        if access.fetches {
            incomplete.fetches.push(place);
            self.by_request.extend(request.map(|request| (request, place)));
        } else {
            incomplete.others.push(place);
        }
    }

    /// Completes the accesses to some `targets`: all, or those that a `local` flush does.
    pub fn complete(&mut self, window: CommId, targets: Peers, is_local: bool, time: Nanos) {
        let range = (window, targets.first)..(window, CommRank(targets.end()));
        let mut places = Vec::new();
        let take = |_: &_, incomplete: &mut Incomplete| {
            places.append(&mut incomplete.fetches);
            if !is_local {
                places.append(&mut incomplete.others);
            }
            incomplete.others.is_empty()
        };
        self.by_target.extract_if(range, take).for_each(drop);
        places.into_iter().for_each(|place| self.complete_one(place, time));
    }

    pub fn end_request(&mut self, request: RequestId, time: Nanos) {
        if let Some(place) = self.by_request.remove(&request) {
            let TargetBuffer { window, rank, .. } = self.log.accesses[place].target;
            // A loop of polls would otherwise list its one access without end.
            if let Some(incomplete) = self.by_target.get_mut(&(window, rank)) {
                incomplete.fetches.pop_if(|last| *last == place);
            }
            self.complete_one(place, time);
        }
    }

    fn complete_one(&mut self, place: usize, time: Nanos) {
        let access = &mut self.log.accesses[place];
        if access.completed == NEVER {
            access.completed = time;
            (self.last_completion, self.told) = (self.last_completion.max(Some(time)), None);
            if access.fetches && access.epoch.is_passive() {
                self.observe(time);
            }
        }
    }

    pub fn observe(&mut self, time: Nanos) {
        if let Some(last) = self.log.observations.last_mut().filter(|_| self.is_observing) {
            last.end = last.end.max(time);
        } else if self.takes(1, time) {
            self.log.observations.push(time..time);
            self.is_observing = true;
        }
    }

    pub fn promise(&mut self, fence: u64, call: CallRef) {
        if self.takes(1, call.start) {
            self.log.promises.push((fence, call));
        }
    }

    pub fn attach_or_detach(&mut self, call: CallRef) {
        if self.takes(1, call.start) {
            self.log.attachments.push(call);
        }
    }
}
