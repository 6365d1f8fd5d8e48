//! One thread's sums of work, which the flusher collects.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use trace_format::{Opened, SiteId, TeamWork, Ticks, WorkSlice};

use super::head_count;
use crate::sys::biased_lock::{Access, BiasedLock};
use crate::sys::lock;

/// A slice lasts for so many microseconds for each of its sums, which bounds the trace's growth.
const MICROSECONDS_PER_SUM: u64 = 10_000;

/// Those of all threads so far. One whose thread has ended goes to the next thread with the same number.
static LEDGERS: Mutex<Vec<&'static Shared>> = Mutex::new(Vec::new());

/// It is aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Shared {
    ledger: BiasedLock<Ledger>,
    member: u32,
    is_taken: AtomicBool,
}

/// A thread's way to its ledger.
pub struct OwnLedger {
    pub access: Access<Ledger>,
    shared: &'static Shared,
}

impl OwnLedger {
    /// For a thread with this number in its team.
    pub fn take(member: u32, microsecond: Ticks) -> Self {
        let mut all = lock(&LEDGERS);
        let spare = all.iter().copied().find(|it| it.member == member && !it.is_taken.swap(true, Relaxed));
        let shared = spare.unwrap_or_else(|| {
            let slice = WorkSlice { member, ..WorkSlice::default() };
            let ledger =
                Ledger { slice, time_per_sum: microsecond * MICROSECONDS_PER_SUM, ..Ledger::default() };
            let new = Shared { ledger: BiasedLock::new(ledger), member, is_taken: true.into() };
            let new: &Shared = Box::leak(Box::new(new));
            all.push(new);
            new
        });
        drop(all);
        Self { access: shared.ledger.access(), shared }
    }
}

impl Drop for OwnLedger {
    fn drop(&mut self) {
        self.shared.is_taken.store(false, Relaxed);
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The region in which the thread is at work.
    pub working: Option<SiteId>,
    /// The place in `slice` of the region that it has opened and not yet joined.
    holding: Option<usize>,
    /// The time up to which that has been added to the sums.
    settled: Ticks,
    time_per_sum: Ticks,
    /// The open slice. Its work is in `work`, and `places` says where it has each region after each call.
    slice: WorkSlice,
    work: FxHashMap<SiteId, Ticks>,
    places: FxHashMap<(SiteId, SiteId), usize>,
    closed: Vec<WorkSlice>,
}

impl Ledger {
    /// Adds the time up to `now` to what the thread is doing.
    #[inline]
    pub fn settle(&mut self, now: Ticks) {
        // The flusher may have settled it since this thread read the clock.
        let (since, now) = (self.settled, now.max(self.settled));
        self.settled = now;
        if self.working.is_some() || self.holding.is_some() {
            if self.slice.start == Ticks(0) {
                self.slice.start = since;
            }
            self.slice.end = now;
        }
        if let Some(region) = self.working {
            *self.work.entry(region).or_default() += now - since;
        }
        if let Some(place) = self.holding {
            self.slice.opened[place].time += now - since;
        }
        let sums = (self.work.len() + self.slice.opened.len()) as u64;
        if now - self.slice.start >= self.time_per_sum * sums {
            self.close_slice();
        }
    }

    /// Notes that the thread opens a region, after `lead` of serial code.
    #[inline]
    pub fn hold(&mut self, region: SiteId, after: SiteId, lead: Ticks) {
        let place = self.place_of(Opened { region, after, ..Opened::default() });
        self.slice.opened[place].visits += 1;
        self.slice.opened[place].lead += lead;
        self.holding = Some(place);
    }

    /// Notes the size of the team of that region.
    #[inline]
    pub fn note_team(&mut self, threads: u32) {
        if let Some(place) = self.holding {
            self.slice.opened[place].threads = threads.max(self.slice.opened[place].threads);
        }
    }

    /// Notes that the thread has joined that region.
    #[inline]
    pub fn release(&mut self) {
        self.holding = None;
    }

    #[inline]
    fn place_of(&mut self, empty: Opened) -> usize {
        *self.places.entry((empty.region, empty.after)).or_insert_with(|| {
            self.slice.opened.push(empty);
            self.slice.opened.len() - 1
        })
    }

    #[inline]
    fn close_slice(&mut self) {
        if self.slice.start > Ticks(0) {
            self.begin_next_slice();
        }
    }

    #[cold]
    fn begin_next_slice(&mut self) {
        let held = self.holding.map(|place| self.slice.opened[place]);
        let next = WorkSlice { member: self.slice.member, ..WorkSlice::default() };
        let slice = std::mem::replace(&mut self.slice, next);
        self.closed.push(WorkSlice { work: self.work.drain().collect(), ..slice });
        self.places.clear();
        self.holding =
            held.map(|held| self.place_of(Opened { visits: 0, time: Ticks(0), lead: Ticks(0), ..held }));
    }
}

/// Takes a lock unless its holder stands still, as one does that a fatal signal has interrupted, or that waits
/// for the calling thread in an allocator of the program's.
fn lock_soon<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    const ATTEMPTS: usize = 200;
    (0..ATTEMPTS).find_map(|_| {
        mutex.try_lock().inspect_err(|_| std::thread::sleep(std::time::Duration::from_micros(20))).ok()
    })
}

/// Ends every thread's slice at `now`, and lets `then` at its ledger.
fn close_all(now: Ticks, mut then: impl FnMut(&mut Ledger)) {
    for shared in lock_soon(&LEDGERS).iter().flat_map(|all| all.iter()) {
        shared.ledger.visit(|ledger| {
            ledger.settle(now);
            ledger.close_slice();
            then(ledger);
        });
    }
}

/// Sees to it that no slice reaches across `now`.
pub fn cut(now: Ticks) {
    close_all(now, |_| {});
}

/// All the sums up to `now` that have not been collected yet.
pub fn collect(now: Ticks) -> Option<TeamWork> {
    let mut slices = Vec::new();
    close_all(now, |ledger| slices.append(&mut ledger.closed));
    (!slices.is_empty()).then(|| TeamWork { most_threads: head_count::most(), slices })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REGION: SiteId = SiteId(3);

    /// Opens a region at `start`, works in it from 1 to 7 ticks later, and joins it after 10.
    fn visit(ledger: &mut Ledger, start: u64) {
        ledger.settle(Ticks(start));
        ledger.hold(REGION, SiteId(1), Ticks(2));
        for (later, working) in [(1, Some(REGION)), (7, None), (10, None)] {
            ledger.settle(Ticks(start + later));
            ledger.working = working;
        }
        ledger.release();
    }

    #[test]
    fn slices_have_every_visit_once_and_grow_with_time_alone() {
        let mut ledger = Ledger { time_per_sum: Ticks(503), ..Ledger::default() };
        (0..1000).for_each(|number| visit(&mut ledger, 100 + 12 * number));
        ledger.close_slice();
        let opened = || ledger.closed.iter().flat_map(|slice| &slice.opened);
        assert_eq!(opened().map(|it| it.visits).sum::<u64>(), 1000);
        assert_eq!(opened().map(|it| it.time + it.lead).sum::<Ticks>(), Ticks(12_000));
        assert_eq!(
            ledger.closed.iter().flat_map(|slice| &slice.work).map(|it| it.1).sum::<Ticks>(),
            Ticks(6000)
        );
        assert_eq!(ledger.closed.len(), 12);
    }
}
