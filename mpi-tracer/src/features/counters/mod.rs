//! One thread's counters. They are read before and after each call, and at each end of a region.
//!
//! A thread of an OpenMP team that has no events [lends](Lender) its counts to the rank's first thread, and so do
//! [all others](others).

pub mod others;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use trace_format::{Action, Counter, CounterId, ThreadId};

use crate::settings::MAX_COUNTERS;
use crate::sys::messages::say;
use crate::sys::perf::{self, sys};
use crate::sys::process::{self, Tid, thread_id};

/// A group counts only while all of it fits into the processor, and nearly all have room for four.
/// The kernel lets groups take turns.
const HARDWARE_GROUP: usize = 4;

/// What each counter has counted so far; none where it is absent or has not had its turn yet.
pub type Reading = [Option<u64>; MAX_COUNTERS];

type FromUsage = fn(&libc::rusage) -> u64;

/// All that has been lent so far.
static LENT: [AtomicU64; MAX_COUNTERS] = [const { AtomicU64::new(0) }; _];

thread_local! {
    /// Whether the thread has counters that its own events report.
    static REPORTS: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Counters {
    groups: Vec<Group>,
    from_usage: Vec<(usize, FromUsage)>,
    /// The thread's own counts, and for the first thread those that it has been lent. `last` has their sums.
    own: Reading,
    borrowed: Option<[u64; MAX_COUNTERS]>,
    last: Reading,
    /// What no event has reported yet: outside MPI, and inside.
    unreported: [[u64; 2]; MAX_COUNTERS],
}

/// Events that one system call reads.
struct Group {
    hardware: bool,
    /// Each counter's place and descriptor, the leader first.
    members: Vec<(usize, OwnedFd)>,
}

/// Which side of MPI the counts since the last reading belong to.
#[derive(Clone, Copy)]
pub enum Side {
    Outside,
    Inside,
}

impl Counters {
    /// Starts the counters on the calling thread, which has events.
    pub fn open(wanted: &[(String, Counter)], thread: ThreadId, warns: bool) -> Self {
        REPORTS.set(true);
        others::leave();
        let borrowed = (thread == ThreadId(0)).then_some([0; _]);
        Self { borrowed, ..Self::default() }.start(wanted, thread_id(), warns)
    }

    fn start(self, wanted: &[(String, Counter)], thread: Tid, warns: bool) -> Self {
        let mut counters = self;
        let mut absent = BTreeMap::<String, Vec<&str>>::new();
        for (place, (name, counter)) in wanted.iter().enumerate() {
            let Err(error) = counters.add(place, *counter, thread) else { continue };
            match from_usage(*counter) {
                Some(read) => counters.from_usage.push((place, read)),
                None if error.raw_os_error() == Some(libc::EMFILE) => {
                    static WARNED: Once = Once::new();
                    WARNED.call_once(|| {
                        say("MPITRACE_COUNTERS: some threads are not counted: raise ulimit -n")
                    });
                }
                None => absent.entry(perf::explain(&error)).or_default().push(name),
            }
        }
        for (reason, names) in absent.iter().filter(|_| warns) {
            say(format!("MPITRACE_COUNTERS: no count of {}: {reason}", names.join(", ")));
        }
        counters.groups.iter().for_each(|group| perf::enable_group(group.members[0].1.as_fd()));
        counters.read(Side::Outside);
        counters.unreported = Default::default();
        counters
    }

    fn add(&mut self, place: usize, counter: Counter, thread: Tid) -> io::Result<()> {
        let mut event = match counter {
            Counter::Hardware(config) => perf::event(sys::PERF_TYPE_HARDWARE, config),
            Counter::Software(config) => perf::event(sys::PERF_TYPE_SOFTWARE, config),
            Counter::Cache(config) => perf::event(sys::PERF_TYPE_HW_CACHE, config),
            Counter::Raw(config) => perf::event(sys::PERF_TYPE_RAW, config),
            Counter::FloatingPoint | Counter::Unavailable => {
                return Err(io::Error::other(
                    "the kernel has no event for it on this processor; give one as NAME=rCODE",
                ));
            }
        };
        event.read_format = (sys::PERF_FORMAT_GROUP
            | sys::PERF_FORMAT_TOTAL_TIME_ENABLED
            | sys::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into();
        // These two happen in the kernel, and without it they would count nothing.
        let in_kernel = [sys::PERF_COUNT_SW_CONTEXT_SWITCHES, sys::PERF_COUNT_SW_CPU_MIGRATIONS];
        if !in_kernel.iter().any(|&config| counter == Counter::Software(config.into())) {
            event = perf::without_kernel(event);
        }
        let hardware = !matches!(counter, Counter::Software(_));
        let has_room = |group: &&mut Group| {
            group.hardware == hardware && (!hardware || group.members.len() < HARDWARE_GROUP)
        };
        for group in self.groups.iter_mut().filter(has_room) {
            if let Ok(member) = perf::open_on(thread, event, Some(group.members[0].1.as_fd())) {
                group.members.push((place, member));
                return Ok(());
            }
        }
        // An event that joins a running group may count nothing until its thread is next switched in.
        event.set_disabled(1);
        self.groups.push(Group { hardware, members: vec![(place, perf::open_on(thread, event, None)?)] });
        Ok(())
    }

    #[inline]
    pub fn any(&self) -> bool {
        !self.groups.is_empty() || !self.from_usage.is_empty()
    }

    /// Reads all counters, and keeps what they have counted since the last time for [`report`](Self::report).
    pub fn read(&mut self, side: Side) -> Reading {
        let mut now = self.own;
        // If the program has closed a descriptor, its number is no longer ours to read or close.
        self.groups.extract_if(.., |group| !group.read(&mut now)).for_each(std::mem::forget);
        if !self.from_usage.is_empty() {
            let usage = process::usage(libc::RUSAGE_THREAD);
            self.from_usage.iter().for_each(|&(place, read)| now[place] = Some(read(&usage)));
        }
        self.own = now;
        if let Some(borrowed) = &mut self.borrowed {
            // What other threads count while this one is in MPI is computation all the same.
            if matches!(side, Side::Outside) {
                others::catch_up_if_due();
                *borrowed = LENT.each_ref().map(|lent| lent.load(Relaxed));
            }
            now.iter_mut().zip(*borrowed).for_each(|(count, more)| *count = count.map(|own| own + more));
        }
        for ((last, now), unreported) in self.last.iter_mut().zip(now).zip(&mut self.unreported) {
            // The estimate for a counter that takes turns may fall.
            unreported[side as usize] += now.unwrap_or(0).saturating_sub(last.unwrap_or(0));
            *last = now.max(*last);
        }
        self.last
    }

    /// Appends what is unreported to an event's actions. For the end of a region, `since` is the reading at its beginning.
    pub fn report(&mut self, since: Option<&Reading>, actions: &mut Vec<Action>) {
        for (place, (last, [before, inside])) in self.last.iter().zip(&mut self.unreported).enumerate() {
            let Some(last) = last else { continue };
            let inside = match since {
                Some(since) => last - since[place].unwrap_or(0),
                None => std::mem::take(inside),
            };
            actions.push(Action::Counted {
                counter: CounterId(place as u8),
                before: std::mem::take(before),
                inside,
            });
        }
    }

    /// Reads all counters, and gives out what they have counted since the last time.
    fn take_counts(&mut self) -> [u64; MAX_COUNTERS] {
        self.read(Side::Outside);
        std::mem::take(&mut self.unreported).map(|[outside, _]| outside)
    }

    /// The last reading, to be given to [`report`](Self::report) as `since` where nothing is inside.
    pub fn last(&self) -> Reading {
        self.last
    }
}

/// The counters of a thread that has no events to report them with.
pub struct Lender(Counters);

impl Lender {
    /// Starts them on the calling thread, unless none are wanted or it has its own.
    pub fn open(wanted: &[(String, Counter)]) -> Option<Self> {
        (!wanted.is_empty() && !REPORTS.get()).then(|| {
            others::leave();
            Self(Counters::default().start(wanted, thread_id(), false))
        })
    }

    /// Lends what has been counted since the last time if the thread `has_worked`, and otherwise drops that.
    #[inline(never)]
    pub fn settle(&mut self, has_worked: bool) {
        if !REPORTS.get() {
            let counts = self.0.take_counts();
            if has_worked {
                lend(counts);
            }
        }
    }
}

/// Hands counts to the rank's first thread.
fn lend(counts: [u64; MAX_COUNTERS]) {
    for (lent, count) in LENT.iter().zip(counts).filter(|(_, count)| *count > 0) {
        lent.fetch_add(count, Relaxed);
    }
}

impl Group {
    /// Fills in the members' counts, and says whether the descriptor still works.
    fn read(&self, reading: &mut Reading) -> bool {
        let mut words = [0u64; 3 + MAX_COUNTERS];
        let works = perf::read(self.members[0].1.as_fd(), &mut words[..3 + self.members.len()]);
        let [_, enabled, running, counts @ ..] = words;
        for ((place, _), count) in self.members.iter().zip(counts) {
            reading[*place] = estimate(count, enabled, running).or(reading[*place]);
        }
        works
    }
}

/// The count over all of the time `enabled`, from that over the part in which it was `running`.
fn estimate(count: u64, enabled: u64, running: u64) -> Option<u64> {
    (u128::from(count) * u128::from(enabled)).checked_div(running.into()).map(|count| count as u64)
}

/// How `getrusage` stands in for a counter.
fn from_usage(counter: Counter) -> Option<FromUsage> {
    let Counter::Software(config) = counter else { return None };
    Some(match config as u32 {
        sys::PERF_COUNT_SW_CONTEXT_SWITCHES => |usage| (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
        sys::PERF_COUNT_SW_PAGE_FAULTS => |usage| (usage.ru_minflt + usage.ru_majflt) as u64,
        sys::PERF_COUNT_SW_PAGE_FAULTS_MIN => |usage| usage.ru_minflt as u64,
        sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ => |usage| usage.ru_majflt as u64,
        sys::PERF_COUNT_SW_TASK_CLOCK | sys::PERF_COUNT_SW_CPU_CLOCK => {
            |usage| process::processor_time(usage).0
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_takes_turns_is_scaled_and_one_without_a_turn_is_absent() {
        assert_eq!(estimate(u64::MAX / 4, 3_000_000, 1_000_000), Some(u64::MAX / 4 * 3));
        assert_eq!(estimate(0, 1000, 0), None);
    }
}
