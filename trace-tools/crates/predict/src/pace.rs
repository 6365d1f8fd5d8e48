//! What a thread did between two calls, as far as the trace tells.

use trace_analysis::waits::{CallSite, Idling};
use trace_format::{Event, Family, Nanos, SiteId, ThreadId};
use trace_replay::idle_polls::Tolerance;

/// Follows the events of one thread, or of threads that take turns.
#[derive(Clone, Default)]
pub struct Pace {
    /// The end of the last call that was no failed poll.
    pub last: Nanos,
    polls: Option<Polls>,
}

/// The failed polls since the last call.
#[derive(Clone)]
struct Polls {
    first: CallSite,
    start: Nanos,
    time: Nanos,
    calls: u64,
    sites: [SiteId; 4],
}

/// The time from the end of one call to the start of the next.
#[derive(Clone, Copy)]
pub struct Lead {
    pub computation: Nanos,
    /// The time in polls that were made in passing.
    pub polling: Nanos,
    /// The time between the polls of a loop that only waits.
    pub idle: Nanos,
    /// Whether that loop sleeps.
    pub slept: bool,
    /// When the thread began to wait for what this call ends.
    pub since: Nanos,
}

impl Pace {
    pub fn new(last: Nanos) -> Self {
        Self { last, polls: None }
    }

    /// Notes a fold of failed polls. What it stands for shows only at the next call.
    pub fn poll(&mut self, event: &Event<'_>) {
        let (start, site) = (event.start.max(self.last), event.shape.site);
        let first = (event.shape.function, site);
        let polls =
            self.polls.get_or_insert(Polls { first, start, time: Nanos(0), calls: 0, sites: [site; 4] });
        (polls.time, polls.calls) = (polls.time + event.time, polls.calls.saturating_add(event.calls));
        polls.sites.rotate_right(1);
        polls.sites[0] = site;
    }

    /// The lead of a call. A loop that spins or sleeps until a poll succeeds is a wait, and takes as long as the
    /// replay says; only real work within it is kept.
    #[inline(always)]
    pub fn call(&mut self, event: &Event<'_>, idling: &Idling<'_>) -> Lead {
        // A call that has others inside it comes after them.
        let start = event.start.max(self.last);
        let lead = Lead {
            computation: start - self.last,
            polling: Nanos(0),
            idle: Nanos(0),
            slept: false,
            since: start,
        };
        if self.polls.is_some() { self.after_polls(event, lead, idling) } else { lead }
    }

    #[inline(always)]
    fn after_polls(&mut self, event: &Event<'_>, lead: Lead, idling: &Idling<'_>) -> Lead {
        let Some(polls) = self.polls.take() else { return lead };
        let inside = polls.time.min(lead.computation);
        let succeeds = matches!(event.shape.function.family(), Family::Completion | Family::Probe)
            && polls.sites.contains(&event.shape.site);
        let between = lead.since - polls.start - inside;
        let spins = |tolerance: Tolerance| tolerance.spins(polls.calls, inside, between, 1.0);
        let slept = !spins(Tolerance::Waiting) && idling.sleeps(polls.first, Some(event.shape.function));
        if succeeds && spins(Tolerance::Prediction) || slept {
            return Lead {
                computation: polls.start - self.last,
                idle: between,
                slept,
                since: polls.start,
                ..lead
            };
        }
        Lead { computation: lead.computation - inside, polling: inside, ..lead }
    }

    /// Notes the end of the call.
    #[inline(always)]
    pub fn leave(&mut self, event: &Event<'_>) {
        self.last = self.last.max(event.end);
    }
}

/// One value for each thread of a rank; or one for all, where MPI lets in only one at a time.
pub struct PerThread<T> {
    concurrent: bool,
    /// The thread that was asked for last, and its value.
    thread: ThreadId,
    value: T,
    others: Vec<(ThreadId, T)>,
    /// The one that left a call last, which a new thread takes after.
    latest: ThreadId,
}

impl<T: Clone> PerThread<T> {
    pub fn new(concurrent: bool, first: T) -> Self {
        Self { concurrent, thread: ThreadId(0), value: first, others: Vec::new(), latest: ThreadId(0) }
    }

    #[inline(always)]
    pub fn of(&mut self, event: &Event<'_>) -> &mut T {
        if event.thread != self.thread && self.concurrent {
            self.switch_to(event.thread);
        }
        &mut self.value
    }

    #[cold]
    #[inline(never)]
    fn switch_to(&mut self, thread: ThreadId) {
        let value = match self.others.binary_search_by_key(&thread, |other| other.0) {
            Ok(place) => self.others.remove(place).1,
            Err(_) => self.latest().clone(),
        };
        let left = (std::mem::replace(&mut self.thread, thread), std::mem::replace(&mut self.value, value));
        self.others.insert(self.others.partition_point(|other| other.0 < left.0), left);
    }

    #[inline(always)]
    pub fn leaving(&mut self, event: &Event<'_>) -> &mut T {
        self.of(event);
        self.latest = self.thread;
        &mut self.value
    }

    pub fn latest(&self) -> &T {
        self.others.iter().find(|other| other.0 == self.latest).map_or(&self.value, |other| &other.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.others.iter().map(|other| &other.1).chain([&self.value])
    }
}
