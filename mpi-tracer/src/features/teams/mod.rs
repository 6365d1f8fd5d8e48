//! How long each thread of OpenMP's teams works in each parallel region.
//!
//! A thread works while it runs a region's body or a task, except while it waits in the runtime. It keeps its sums in
//! a [ledger](ledger::Ledger) of its own, so threads share no cache line of ours, and calls of MPI do nothing for it.

mod head_count;
mod ledger;
mod places;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_int;

use head_count::Opener;
use ledger::{Ledger, OwnLedger};
pub use ledger::{collect, cut};
use places::Places;
use rustc_hash::FxHashSet;
use trace_format::ring::Producer;
use trace_format::{Definition, RegionId, Retention, SiteId, Ticks};

use super::counters::Lender;
use super::ringless::{self, ThroughFlusher};
use super::sampler;
use crate::config::Config;
use crate::flusher::contained;
use crate::sites::Paths;
use crate::state::{self, Mode, RECORDER, Recorder};
use crate::sys::clock;
use crate::sys::openmp::{Query, Runtime};
use crate::sys::per_thread::PerThread;
use crate::sys::process::keeping_errno;
use crate::sys::stack::Caller;
use crate::sys::stack_mark::Mark;

/// Where two waits [for others](Wait::ForOthers) end within so many microseconds, so many more go untimed.
const BRIEF_MICROSECONDS: u64 = 2;
const UNTIMED_WAITS: u8 = 31;

static MEMBER: PerThread<Member> = PerThread::new();

/// A thread that has opened a parallel region, or been in a team.
struct Member {
    recorder: &'static Recorder,
    ledger: RefCell<OwnLedger>,
    /// The region that it is in. A worker keeps it past the end of its body, since it may still run tasks.
    region: Cell<SiteId>,
    is_working: Cell<bool>,
    /// The threads that the innermost region which it has opened adds to those in teams.
    added_threads: Cell<u32>,
    opener: OnceCell<Opener>,
    /// How many threads it has asked for beforehand for its next region, or 0.
    asked_threads: Cell<u32>,
    /// The region that it has opened, until its ledger has that. The team does not wait for the ledger.
    forked: Cell<Option<Fork>>,
    last_join: Cell<Ticks>,
    last_wait: Cell<Ticks>,
    untimed_waits: Cell<u8>,
    places: RefCell<Places>,
    /// The sites of its MPI calls that are defined as lying in a region.
    calls: RefCell<FxHashSet<SiteId>>,
    counters: RefCell<Option<Lender>>,
    _sampled: Option<sampler::Sampled>,
}

/// When a region was opened, after which call of MPI, and after how much serial code.
#[derive(Clone, Copy)]
struct Fork {
    at: Ticks,
    after: SiteId,
    lead: Ticks,
}

impl Member {
    /// Gives `look` the calling thread, which becomes a member with this `number` unless it is one.
    #[inline]
    fn enlisted<T>(number: impl FnOnce() -> c_int, look: impl FnOnce(Option<&Self>) -> T) -> T {
        if MEMBER.with(|member| member.is_none()) {
            Self::enlist(number().max(0) as u32);
        }
        MEMBER.with(look)
    }

    #[cold]
    fn enlist(number: u32) {
        let Some(recorder) = RECORDER.get().filter(|_| is_on() && !state::is_starting()) else { return };
        let new = || Self {
            recorder,
            ledger: OwnLedger::take(number, recorder.microsecond).into(),
            region: SiteId::NONE.into(),
            is_working: false.into(),
            added_threads: 0.into(),
            opener: OnceCell::new(),
            asked_threads: 0.into(),
            forked: Cell::default(),
            last_join: Cell::default(),
            last_wait: Cell::default(),
            untimed_waits: 0.into(),
            places: RefCell::default(),
            calls: RefCell::default(),
            counters: Lender::open(&recorder.config.options.counters).into(),
            _sampled: sampler::cover_this_thread(recorder),
        };
        keeping_errno(|| state::while_starting(|| contained(|| MEMBER.fill(new))));
    }

    /// Settles its ledger, and has `change` say what it does from now on. Gives the time.
    #[inline(always)]
    fn switch(&self, change: impl FnOnce(&mut Ledger)) -> Ticks {
        let now = clock::now(self.recorder.clock);
        let note = || {
            let mut own = self.ledger.try_borrow_mut().ok()?;
            let ledger = &mut *own.access.lock_soon()?;
            if let Some(Fork { at, after, lead }) = self.forked.take() {
                ledger.settle(at);
                ledger.hold(self.region.get(), after, lead);
            }
            ledger.settle(now);
            change(ledger);
            let was_working = ledger.working.is_some();
            ledger.working = self.is_working.get().then(|| self.region.get());
            Some(was_working)
        };
        let count = |has_worked| {
            self.counters.try_borrow_mut().ok()?.as_mut().map(|counters| counters.settle(has_worked))
        };
        // In a child, the lock may be held by a thread that is gone.
        if state::mode() != Mode::Off {
            keeping_errno(|| contained(|| note().and_then(count)));
        }
        now
    }

    fn as_opener(&self) -> &Opener {
        self.opener.get_or_init(Opener::new)
    }

    fn set_working(&self, is_working: bool) -> Ticks {
        self.is_working.set(is_working);
        self.switch(|_| {})
    }
}

fn is_on() -> bool {
    state::mode() == Mode::Recording
}

/// Whether the sums go into the trace. Without the events they say nothing, and a summary must not grow.
pub fn are_kept(config: &Config) -> bool {
    config.retention != Retention::Totals
}

/// Whether anything comes of knowing what the teams do.
pub fn are_wanted(config: &Config) -> bool {
    let options = &config.options;
    options.measures_openmp
        && (are_kept(config) || options.sample_rate.is_some() || !options.counters.is_empty())
}

/// A parallel region that a thread is about to open.
#[derive(Clone, Copy)]
pub struct Opening {
    pub caller: Caller,
    /// The addresses of the function that each thread runs, and of one of the runtime's.
    pub body: usize,
    pub runtime: usize,
    /// How many threads it asks for, or 0 for the usual number. None if that is [said beforehand](ask_for_threads).
    pub threads: Option<u32>,
}

/// What a thread that calls MPI has between two calls.
pub struct BetweenCalls<'a> {
    pub producer: &'a mut Producer,
    pub paths: &'a mut Paths,
    /// Its time in plain files since its last call or parallel region.
    pub in_files: &'a mut Ticks,
    /// The site of its last call, and the named region that it is in.
    pub last_call: SiteId,
    pub region: RegionId,
}

/// What each thread of a team is told.
#[derive(Clone, Copy, PartialEq)]
#[allow(unpredictable_function_pointer_comparisons, reason = "they are addresses from the runtime's table")]
pub struct Team {
    pub body: usize,
    team_size: Query,
    thread_number: Query,
    /// The address of the member that has opened the region.
    opener: usize,
    region: SiteId,
    is_nested: bool,
}

/// A region that the calling thread has opened.
pub struct Open(Team);

/// Notes that the calling thread's next region asks for so many threads, or with 0 for the usual number.
pub fn ask_for_threads(count: c_int) {
    Member::enlisted(|| 0, |member| member.map(|member| member.asked_threads.set(count.max(0) as u32)));
}

/// Begins to measure a region, unless it will have only one thread.
#[inline]
pub fn open(opening: Opening, calls: Option<BetweenCalls<'_>>) -> Option<Open> {
    is_on().then_some(())?;
    let open = |member: &Member| {
        let places = &mut *member.places.try_borrow_mut().ok()?;
        let runtime = places.runtime(opening.runtime)?;
        let is_alone = match opening.threads.unwrap_or_else(|| member.asked_threads.take()) {
            0 => (runtime.usual_threads)() <= 1,
            threads => threads == 1,
        };
        if is_alone {
            return None;
        }
        let is_nested = member.is_working.get();
        if is_nested {
            member.set_working(false);
        } else {
            let (region, after, last_end, in_files) = match calls {
                Some(BetweenCalls { producer, paths, in_files, last_call, region }) => {
                    let site = places.site(opening, region, paths, producer);
                    (site, last_call, producer.last_end(), std::mem::take(in_files))
                }
                None => {
                    ringless::prepare(member.recorder);
                    let site =
                        |paths: &mut _| places.site(opening, RegionId::NONE, paths, &mut ThroughFlusher);
                    (ringless::with_paths(site)?, SiteId::NONE, Ticks(0), Ticks(0))
                }
            };
            let (at, serial_since) =
                (clock::now(member.recorder.clock), last_end.max(member.last_join.get()));
            let lead = if serial_since > Ticks(0) { at - serial_since - in_files } else { Ticks(0) };
            member.region.set(region);
            member.forked.set(Some(Fork { at, after, lead }));
        }
        let Runtime { team_size, thread_number, .. } = runtime;
        let (body, region, opener) = (opening.body, member.region.get(), std::ptr::from_ref(member).addr());
        Some(Open(Team { body, team_size, thread_number, opener, region, is_nested }))
    };
    Member::enlisted(|| 0, |member| keeping_errno(|| contained(|| open(member?)))?)
}

impl Open {
    /// Lets `fork` run the region.
    #[inline(always)]
    pub fn until_joined<T>(self, fork: impl FnOnce(Team) -> T) -> T {
        let Self(team) = self;
        MEMBER.with(|member| {
            let Some(member) = member else { return fork(team) };
            let around = member.added_threads.replace(0);
            let result = fork(team);
            member.as_opener().remove_threads(member.added_threads.replace(around));
            if team.is_nested {
                member.set_working(true);
            } else {
                member.region.set(SiteId::NONE);
                member.last_join.set(member.switch(Ledger::release));
            }
            result
        })
    }
}

impl Team {
    /// A small number that tells its region from others.
    pub fn number(&self) -> usize {
        self.region.0 as usize
    }

    /// Runs the calling thread's part of the region.
    #[inline(always)]
    pub fn work<T>(self, body: impl FnOnce() -> T) -> T {
        Member::enlisted(
            || (self.thread_number)(),
            |member| {
                let Some(member) = member else { return body() };
                let is_opener = std::ptr::from_ref(member).addr() == self.opener;
                let size = if is_opener { (self.team_size)().max(1) as u32 } else { 0 };
                if is_opener {
                    // The opener of a nested region is in a team already.
                    member.added_threads.set(size - u32::from(self.is_nested));
                    member.as_opener().add_threads(member.added_threads.get());
                }
                member.region.set(self.region);
                member.is_working.set(true);
                member.switch(|ledger| ledger.note_team(size));
                // The stack of a nested region's opener leads on to the outer region.
                let hangs_under = if is_opener && self.is_nested { SiteId::NONE } else { self.region };
                let result = Mark { callee: self.body as u64, value: hangs_under.0 }.around(body);
                member.set_working(false);
                result
            },
        )
    }
}

/// What a thread waits for in the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// For its whole team, at a barrier.
    ForTeam,
    /// For a lock, its turn or some tasks. A program may do that millions of times a second and never be held up.
    ForOthers,
}

/// Runs a function of the runtime in which the calling thread does no work, except in tasks.
#[inline(always)]
pub fn waiting<T>(kind: Wait, wait: impl FnOnce() -> T) -> T {
    MEMBER.with(|member| {
        let Some(member) = member.filter(|member| member.is_working.get() && is_on()) else { return wait() };
        if let (Wait::ForOthers, untimed @ 1..) = (kind, member.untimed_waits.get()) {
            member.untimed_waits.set(untimed - 1);
            return wait();
        }
        member.set_working(false);
        let result = wait();
        let now = member.set_working(true);
        let brief = member.recorder.microsecond * BRIEF_MICROSECONDS;
        match kind {
            Wait::ForOthers if now - member.last_wait.replace(now) < brief => {
                member.untimed_waits.set(UNTIMED_WAITS)
            }
            Wait::ForOthers => {}
            Wait::ForTeam => member.untimed_waits.set(0),
        }
        result
    })
}

/// Runs a task whose function is at `address`.
#[inline(always)]
pub fn run_task<T>(address: usize, task: impl FnOnce() -> T) -> T {
    MEMBER.with(|member| {
        // Outside a region a task runs at once, and is part of the serial code.
        let waiter = member.filter(|member| !member.is_working.get() && member.region.get() != SiteId::NONE);
        let hangs_under = waiter.map_or(SiteId::NONE, |member| member.region.get());
        waiter.map(|member| member.set_working(true));
        let result = Mark { callee: address as u64, value: hangs_under.0 }.around(task);
        waiter.map(|member| member.set_working(false));
        result
    })
}

/// The parallel region in which the calling thread is at work. A signal's handler may ask.
pub fn region_of_this_thread() -> Option<SiteId> {
    MEMBER.with(|member| member.filter(|it| it.is_working.get()).map(|it| it.region.get()))
}

/// Is told of a call of MPI that the calling thread has no plan for. Defines its site as lying in a region, if it does.
pub fn note_call(site: SiteId, producer: &mut Producer) {
    MEMBER.with(|member| {
        if let Some(member) = member.filter(|it| it.is_working.get() && it.calls.borrow_mut().insert(site)) {
            producer.define(&Definition::InParallel(site, member.region.get()));
        }
    });
}
