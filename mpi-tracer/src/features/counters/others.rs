//! The counters of the threads that run no code of ours: those of a pool, or of a library.
//!
//! The rank's first thread reads them along with its own, as often as that costs it little.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use trace_format::Counter;

use super::{Counters, lend};
use crate::flusher::{census, contained};
use crate::state::{self, Mode};
use crate::sys::lock;
use crate::sys::process::{Tid, thread_id};

/// After reading them, the first thread leaves them alone for so many times as long as that took.
const REST: u32 = 50;

struct Others {
    wanted: &'static [(String, Counter)],
    counted: BTreeMap<Tid, Counters>,
    /// The threads at the last search, and at first MPI's helpers.
    seen: BTreeSet<Tid>,
    due: Instant,
}

static OTHERS: Mutex<Option<Others>> = Mutex::new(None);

impl Others {
    fn add(&mut self, thread: Tid) {
        self.seen.insert(thread);
        self.counted.entry(thread).or_insert_with(|| {
            // A thread can ask only for its own usage.
            let mut counters = Counters::default().start(self.wanted, thread, false);
            counters.from_usage.clear();
            counters
        });
    }

    /// The counters of a thread that has ended still have their last counts.
    fn catch_up(&mut self) {
        let (began, living) = (Instant::now(), census::all_threads());
        self.counted.values_mut().for_each(|counters| lend(counters.take_counts()));
        if !living.is_empty() {
            self.counted.retain(|thread, _| living.contains(thread));
            let new = &living - &self.seen;
            self.seen = living;
            self.due = began + began.elapsed() * REST;
            new.into_iter().filter(|&thread| census::is_programs(thread)).for_each(|thread| self.add(thread));
        }
    }
}

/// Begins with the threads that the program already has, just after MPI has started.
pub fn start(wanted: &'static [(String, Counter)]) {
    if !wanted.is_empty() {
        let new =
            || Others { wanted, counted: BTreeMap::new(), seen: census::made_by_mpi(), due: Instant::now() };
        lock(&OTHERS).get_or_insert_with(new).catch_up();
    }
}

/// Lends what they have counted since the last time, and searches for new threads.
pub fn catch_up() {
    lock(&OTHERS).iter_mut().for_each(Others::catch_up);
}

pub(super) fn catch_up_if_due() {
    lock(&OTHERS).iter_mut().filter(|others| Instant::now() >= others.due).for_each(Others::catch_up);
}

/// Gives a thread's counters up when it is dropped, which must be on that thread.
pub struct Counted(());

/// Counts the calling thread, which is new.
pub fn join() -> Counted {
    lock(&OTHERS).iter_mut().for_each(|others| others.add(thread_id()));
    Counted(())
}

/// Stops counting the calling thread, which ends or reads counters of its own from now on.
pub(super) fn leave() {
    if let Some(others) = &mut *lock(&OTHERS) {
        others.seen.insert(thread_id());
        others.counted.remove(&thread_id()).iter_mut().for_each(|counters| lend(counters.take_counts()));
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // In a child, the lock may be held by a thread that is gone.
        if state::mode() != Mode::Off {
            contained(leave);
        }
    }
}
