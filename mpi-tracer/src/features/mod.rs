//! What is recorded beside the calls: the stacks of a rank that stands still or dies, the work of OpenMP's teams,
//! and what is off unless asked for, which is samples, counters, regions, plain files, selective recording, steering
//! and the check of buffers.

pub mod backtraces;
mod buffers;
pub mod counters;
pub mod files;
pub mod new_threads;
pub mod provisional;
pub mod regions;
pub mod ringless;
pub mod sampler;
pub mod selection;
pub mod slow_start;
pub mod steer;
pub mod teams;
pub mod watchdog;

use counters::{Counters, Side};
use trace_format::model::schedule::Wildcard;
use trace_format::ring::{Producer, Ticket};
use trace_format::*;

use crate::handles::{Handles, Placement, Tally};
use crate::settings::Settings;
use crate::state::Recorder;
use crate::sys::biased_lock::Access;
use crate::sys::{clock, perf};

/// Does what is slow before the rank's run time begins.
pub fn prepare(settings: &Settings) {
    if settings.sample_rate.is_some() || !settings.counters.is_empty() {
        perf::wake();
    }
}

/// Starts the features of the process, once the call that started MPI has ended at `end`.
pub fn start(recorder: &'static Recorder, end: Ticks, producer: &mut Producer, tally: &mut Tally) {
    let settings = &recorder.config.options;
    for (id, (name, _)) in (0..).zip(&settings.counters) {
        producer.define(&Definition::Counter(CounterId(id), name.clone()));
    }
    counters::others::start(&settings.counters);
    selection::start(settings, end, producer, tally);
    if let Some(schedule) = &recorder.config.schedule {
        steer::start(schedule, recorder.rank, recorder.world_size);
    }
}

/// One thread's part of the features.
pub struct Features {
    /// Whether a call must go through [`before`](Self::before) and [`commit`](Self::commit).
    pub take_part: bool,
    pub regions: regions::Open,
    pub accesses: files::Accesses,
    recorder: &'static Recorder,
    has_started: bool,
    counters: Counters,
    /// The thread is sampled until this is dropped.
    _sampled: Option<sampler::Sampled>,
    /// Room for the actions of a call, and for the shape that is made of them.
    actions: Vec<Action>,
    shape: Template,
    /// The changes of buffers that were seen as the call in progress began.
    changes: Vec<Action>,
}

/// A call that has returned.
pub struct Outcome<'a> {
    pub template: &'a mut Template,
    pub variant: &'a [TagAndSize],
    pub is_failed_poll: bool,
    pub treatment: &'a Treatment,
}

/// What the features do with the calls of one plan.
#[derive(Default)]
pub struct Treatment {
    /// Whether they are left out of the trace.
    pub is_hidden: bool,
    /// Their wildcard, if a schedule is being followed.
    pub wildcard: Option<Wildcard>,
    /// Their buffers, if those are being checked.
    pub placements: Vec<Placement>,
}

impl Features {
    pub fn new(recorder: &'static Recorder) -> Self {
        let (regions, counters, actions, shape) = Default::default();
        Self {
            take_part: false,
            regions,
            accesses: files::Accesses::new(),
            recorder,
            has_started: false,
            counters,
            _sampled: None,
            actions,
            shape,
            changes: Vec::new(),
        }
    }

    fn checks_buffers(&self) -> bool {
        self.recorder.config.options.checks_buffers
    }

    /// Starts to measure the calling thread, unless that has begun.
    pub fn start(&mut self, producer: &mut Producer) {
        if !std::mem::replace(&mut self.has_started, true) {
            let (settings, thread) = (&self.recorder.config.options, producer.next_request().thread);
            let warns = self.recorder.rank.0 == 0 && thread.0 == 0;
            self._sampled = sampler::start(self.recorder, thread, warns);
            self.counters = Counters::open(&settings.counters, thread, warns);
        }
        self.refresh(producer);
    }

    /// Catches up with what has changed since the last [epoch](crate::state::epoch).
    pub fn refresh(&mut self, producer: &mut Producer) {
        if self.has_started {
            self.take_part = self.counters.any()
                || selection::is_in_use()
                || steer::is_on()
                || self.checks_buffers()
                || self.recorder.config.options.records_files;
            self.regions(producer).catch_up();
        }
    }

    /// The thread's regions, with all that it takes to record them.
    pub fn regions<'a>(&'a mut self, producer: &'a mut Producer) -> regions::Regions<'a> {
        regions::Regions {
            open: &mut self.regions,
            counters: &mut self.counters,
            producer,
            recorder: self.recorder,
        }
    }

    /// Whether polls may go untimed, and so unseen by the features.
    pub fn allow_untimed_polls(&self) -> bool {
        !self.take_part || !self.counters.any() && !steer::is_on()
    }

    /// Runs before a call that is not hidden begins.
    #[inline(never)]
    pub fn before(
        &mut self,
        template: &Template,
        variant: &[TagAndSize],
        producer: &mut Producer,
        handles: &mut Access<Handles>,
    ) {
        self.accesses.before_call(self.recorder, producer);
        let tally = &mut handles.lock().in_flight.skipped;
        if !tally.is_empty() {
            self.actions.clear();
            self.actions.extend(template.actions(variant));
            self.write_counts(tally, template.head().with(&[]).function == Function::Pcontrol, producer);
        }
        if self.checks_buffers() {
            self.changes = buffers::before(template.actions(variant), producer.next_request());
        }
        self.read_counters(Side::Outside);
    }

    /// Ends a call in the ring. Gives the id of the first request that it has started.
    #[inline(never)]
    pub fn commit(
        &mut self,
        call: Outcome<'_>,
        ticket: Ticket,
        end: Ticks,
        producer: &mut Producer,
        handles: &mut Access<Handles>,
    ) -> RequestId {
        let (head, next) = (call.template.head(), producer.next_request());
        let counts = self.counters.any() && !call.treatment.is_hidden;
        if counts {
            self.counters.read(Side::Inside);
        }
        self.actions.clear();
        let checks = self.checks_buffers();
        if call.treatment.is_hidden || counts || checks || steer::is_on() {
            self.actions.extend(call.template.actions(call.variant));
            steer::concluded(call.treatment.wildcard, &self.actions, call.is_failed_poll, next);
        }
        if call.treatment.is_hidden {
            let thread =
                self.commit_hidden(head, (ticket, end), producer, &mut handles.lock().in_flight.skipped);
            return RequestId { thread, number: next.number };
        }
        if call.is_failed_poll {
            producer.fold(ticket, head, end, None);
        } else if counts || checks {
            if checks {
                buffers::after(head, &call.treatment.placements, &mut self.actions, next);
                self.actions.append(&mut self.changes);
            }
            if counts {
                self.counters.report(None, &mut self.actions);
            }
            self.shape.set(head, &self.actions);
            producer.record(ticket, &mut self.shape, &[], end);
        } else {
            producer.record(ticket, call.template, call.variant, end);
        }
        next
    }

    /// Counts the turns that a hidden call has taken, and records only what later events depend on.
    /// Gives the thread that its requests are put down to.
    fn commit_hidden(
        &mut self,
        head: Head,
        (ticket, end): (Ticket, Ticks),
        producer: &mut Producer,
        tally: &mut Tally,
    ) -> ThreadId {
        let stand_in = selection::count(&self.actions, tally);
        self.actions.retain(selection::outlives_its_call);
        if tally.is_full() || !self.actions.is_empty() {
            self.write_counts(tally, false, producer);
        }
        if self.actions.is_empty() {
            producer.leave(ticket);
        } else {
            self.shape.set(Head::new(Function::Skipped, head.site(), 0), &self.actions);
            producer.record(ticket.begun_at(end), &mut self.shape, &[], end);
        }
        stand_in
    }

    /// Writes what the features hold back, because the rank's run time ends with the call that is beginning.
    pub fn finalizing(&mut self, producer: &mut Producer, tally: &mut Tally) {
        self.accesses.before_call(self.recorder, producer);
        counters::others::catch_up();
        self.regions(producer).close(0);
        self.write_counts(tally, true, producer);
        sampler::flush(true);
        steer::finalizing();
    }

    fn read_counters(&mut self, side: Side) {
        if self.counters.any() {
            self.counters.read(side);
        }
    }

    /// Writes the counts of unrecorded operations that the call's actions follow, or `all` of them.
    fn write_counts(&mut self, tally: &mut Tally, all: bool, producer: &mut Producer) {
        let due = tally.take_due(&self.actions, all);
        if !due.is_empty() {
            let now = clock::now(self.recorder.clock);
            self.shape.set(Head::new(Function::Skipped, SiteId::NONE, 0), &due);
            producer.mark(&mut self.shape, Span::call(now, now));
        }
    }
}
