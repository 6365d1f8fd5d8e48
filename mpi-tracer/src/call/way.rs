//! The steps of one call, from its plan to its event.

use std::ffi::c_int;

use trace_format::ring::Ticket;
use trace_format::{RequestId, TagAndSize, Template, Ticks};

use super::row::{Effect, Row};
use super::thread::{Level, LevelState, Thread, ThreadState};
use super::{completion, effects, miss, polls, stopwatch, unusual};
use crate::abi::{Arguments, RawCall};
use crate::features::selection::Omission;
use crate::features::{Outcome, Treatment};
use crate::flusher::contained;
use crate::state;
use crate::sys::rarely;

/// One call on its way.
#[derive(Clone, Copy)]
pub(super) struct Way<'a> {
    pub thread: &'a Thread,
    pub level: &'a Level,
    pub row: &'static Row,
    pub args: Arguments<'a>,
}

/// How a call has ended that is recorded only afterwards.
#[derive(Clone, Copy)]
pub struct Returned {
    pub code: c_int,
    pub start: Ticks,
    pub end: Ticks,
}

/// Records and forwards a call, and gives its code. It does nothing if the call is not to be recorded at `level`.
///
/// `invocation` gives the row and the call. A step asks for them itself, so that a constant row is known within
/// the step. Otherwise the compiler would optimise each row's copy for all rows first, which doubles its work.
#[inline(always)]
pub fn record<'a>(
    thread: &'a Thread,
    level: &'a Level,
    invocation: impl Fn() -> (&'static Row, RawCall<'a>),
) -> Option<c_int> {
    let (own, abi) = (&mut *level.state.try_borrow_mut().ok()?, thread.abi);
    let way = || {
        let (row, call) = invocation();
        Way { thread, level, row, args: call.on(abi) }
    };
    way().args.with_statuses(
        #[inline(always)]
        || {
            contained(
                #[inline(always)]
                || way().begin(own, None),
            )??;
            let code = way().args.raw.forward();
            let end = thread.now();
            contained(
                #[inline(always)]
                || way().finish(own, code, end),
            );
            Some(code)
        },
    )
}

/// The same, in the copy that any row may use.
#[inline(never)]
pub fn record_any(thread: &Thread, level: &Level, row: &'static Row, call: RawCall<'_>) -> Option<c_int> {
    record(thread, level, || (row, call))
}

/// Records the call that has started MPI, and gives its end. That comes after the thread's first walk of its stack,
/// which takes milliseconds that are none of the program's.
pub fn record_start(thread: &Thread, row: &'static Row, call: RawCall<'_>, start: Ticks) -> Option<Ticks> {
    let level = thread.level();
    let own = &mut *level.state.try_borrow_mut().ok()?;
    let way = Way { thread, level, row, args: call.on(thread.abi) };
    contained(|| {
        stopwatch::uncounted(|| way.begin(own, Some(start)))?;
        let end = thread.now();
        way.finish(own, 0, end);
        Some(end)
    })?
}

/// Records the call that an exception has left, once the unwinding has passed it.
#[cold]
pub fn record_thrown(thread: &Thread, row: &'static Row, call: RawCall<'_>) {
    let level = thread.level();
    if let Ok(mut own) = level.state.try_borrow_mut() {
        let way = Way { thread, level, row, args: call.on(thread.abi) };
        contained(|| {
            if let Some(start) = polls::interrupt(way, &mut own, thread.now()) {
                way.begin(&mut own, Some(start))?;
            }
            unusual::conclude_thrown(way, &mut own);
            Some(())
        });
    }
}

impl<'a> Way<'a> {
    /// Runs `work` out of line. It is given the way's fields one by one, so that those can stay constants here.
    #[inline(always)]
    pub fn apart<T>(&self, work: impl FnOnce(Way<'a>) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn run<'a, T>(
            thread: &'a Thread,
            level: &'a Level,
            row: &'static Row,
            call: RawCall<'a>,
            work: impl FnOnce(Way<'a>) -> T,
        ) -> T {
            work(Way { thread, level, row, args: call.on(thread.abi) })
        }
        run(self.thread, self.level, self.row, self.args.raw, work)
    }

    #[cold]
    #[inline(never)]
    pub fn catch_up(self, own: &mut LevelState, returned: Returned) {
        contained(|| {
            self.begin(own, Some(returned.start))?;
            self.finish(own, returned.code, returned.end);
            Some(())
        });
    }

    /// Finds the call's plan and shows it as in progress: from now, or from when it is known to have `begun`.
    #[inline(always)]
    fn begin(&self, own: &mut LevelState, begun: Option<Ticks>) -> Option<()> {
        let state = &mut *self.thread.state.try_borrow_mut().ok()?;
        if self.find_plan(own, state).is_none() {
            self.apart(|way| miss::plan(way, own, state))?;
        }
        let plan = own.plans.current();
        let values = &own.values[..plan.values(self.row)];
        if state.features.take_part && !plan.treatment.is_hidden {
            rarely();
            state.features.before(&plan.template, values, &mut state.producer, &mut state.handles);
        }
        let start = match begun {
            Some(start) => start,
            None => self.thread.now(),
        };
        own.ticket = if !self.row.ends_requests() {
            state.producer.enter(&mut plan.template, values, start)
        } else if begun.is_none() {
            completion::enter(self.args.requests(), &mut own.awaited, plan, start, state)
        } else {
            completion::enter_saved(own.awaited.get().unwrap_or_default(), &mut plan.awaited, start, state)
        };
        if self.row.effect == Effect::Steps {
            plan.steps.once_entered.inspect(|step| step());
        }
        Some(())
    }

    /// Makes the plan that the thread has for the call the current one, and works out the call's values.
    #[inline(always)]
    fn find_plan(&self, own: &mut LevelState, state: &mut ThreadState) -> Option<()> {
        if own.epoch != state::epoch() {
            return None;
        }
        let region = state.features.regions.innermost();
        if !own.plans.go_on(region, &self.args) {
            rarely();
            let (path, footprint) = state.paths.recognise(self.args.raw.caller())?;
            own.plans.find(path, region, footprint, &self.args)?;
        }
        own.plans.current().vary(self.row, &self.args, &mut own.values).then_some(())
    }

    /// Turns a call that has returned `code` at `end` into an event.
    #[inline(always)]
    fn finish(&self, own: &mut LevelState, code: c_int, end: Ticks) {
        self.thread.stopwatch.returned.set(end);
        let state = &mut *self.thread.state.borrow_mut();
        let is_undisturbed = code | self.level.disturbance.get() == 0;
        if is_undisturbed && !own.plans.current().is_unusual {
            self.take_effect(own, state, end);
        } else {
            self.apart(move |way| unusual::conclude(way, own, state, code, end));
        }
    }

    /// Does what follows a call that has succeeded.
    #[inline(always)]
    pub fn take_effect(&self, own: &mut LevelState, state: &mut ThreadState, end: Ticks) {
        if polls::found_nothing(self.row, self.args) {
            self.apart(move |way| polls::fold(way, own, state, end));
        } else if self.row.ends_requests() {
            completion::conclude(self, own, state, end);
        } else if self.row.polls() && own.plans.current().steps.on_success.is_some() {
            self.apart(move |way| unusual::run_steps(way, own, state, end));
        } else {
            effects::apply(self, own, state, end);
        }
    }
}

impl ThreadState {
    /// Ends a call with a variant of `template`. Gives the id of the first request that the call has started.
    #[inline(always)]
    pub(super) fn commit(
        &mut self,
        template: &mut Template,
        variant: &[TagAndSize],
        (treatment, omission): (&Treatment, &mut Omission),
        ticket: &Ticket,
        end: Ticks,
    ) -> RequestId {
        if !self.features.take_part {
            self.producer.record(*ticket, template, variant, end);
            let next = self.producer.next_request();
            return RequestId { number: next.number - u64::from(template.requests()), ..next };
        }
        rarely();
        if treatment.is_hidden
            && let Some(thread) = omission.count(template, variant, &mut self.handles)
        {
            self.producer.leave(*ticket);
            return RequestId { thread, ..self.producer.next_request() };
        }
        let outcome = Outcome { template, variant, is_failed_poll: false, treatment };
        self.features.commit(outcome, *ticket, end, &mut self.producer, &mut self.handles)
    }
}
