//! Replays a run under LogGP: computation as measured, communication as priced.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_analysis::balance::Scaler;
use trace_analysis::barriers::Needless;
use trace_analysis::own_cost::Compensation;
use trace_analysis::waits::Idling;
use trace_base::units::float;
use trace_format::*;
use trace_load::{Rank, Run};
use trace_replay::completion::{ALWAYS_EAGER, Buffering, Synchronising};
use trace_replay::{Cargo, Client, Ended, Envelope, Operation, Patience, Place, Plan, Role, Scope, Start};

use super::moment::{LaneTimes, Moment};
use super::network::{Prices, block_size, quantity_of};
use super::pace::{Pace, PerThread};
use super::scenario::{Before, Free, Observer, Outcome, Replayed, Scenario, Spent};
use super::stalls::is_stall;
use deviation::Traced;

mod deviation;
mod ending;

struct Replay<'a> {
    run: &'a Run,
    scenario: &'a Scenario,
    observer: Option<&'a mut dyn Observer>,
    /// The inverse of the scenario's speed. A division at every call would hold the replay up.
    slowness: f64,
    result: Replayed,
    prices: Prices,
    traced: Option<Traced<'a>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stamp {
    moment: Moment,
    /// A collective's block size. A barrier has 0 if it is removed, and else 1.
    block: u64,
}

pub struct State<'a> {
    rank: WorldRank,
    run_time: Range<Nanos>,
    threads: PerThread<Thread>,
    idling: Idling<'a>,
    compensation: Compensation,
    scaler: Scaler,
    spent: Spent,
    /// When its last message left, and when the next one can.
    last_send: f64,
    link_free: LaneTimes,
    end: Option<Moment>,
}

#[derive(Clone)]
struct Thread {
    pace: Pace,
    now: Moment,
    /// Its time in plain files since its last call.
    in_files: Nanos,
    /// The measured and the predicted start of the current call, and what came before it.
    since: Nanos,
    start: f64,
    before: Before,
    /// Whether the current call ends a loop that sleeps between its polls.
    slept: bool,
    /// Whether the current call has started something that has a price.
    priced: bool,
    /// The price on the traced machine of the sends that it starts.
    sending: f64,
    /// When it last had nothing to do in MPI but take in messages.
    idle: Range<f64>,
}

impl Thread {
    /// Lets its time in plain files pass as measured, and gives the rest of the time `between` two calls.
    #[inline(always)]
    fn pass_files(&mut self, between: Nanos, spent: &mut Spent) -> Nanos {
        if self.in_files == Nanos(0) {
            return between;
        }
        let in_files = std::mem::take(&mut self.in_files).min(between);
        self.now.pass(in_files.0 as f64);
        spent.unmodelled += in_files.0 as f64;
        between - in_files
    }
}

fn carries_data(envelope: &Envelope) -> bool {
    matches!(envelope.cargo, Cargo::Message | Cargo::Neighbour)
}

impl State<'_> {
    /// Ends the run time, which waits for all the threads.
    fn end(&mut self, scenario: &Scenario) -> Moment {
        *self.end.get_or_insert_with(|| {
            let mut thread = self.threads.latest().clone();
            let rest = thread.pass_files(self.run_time.end - thread.pace.last, &mut self.spent);
            let (mut now, computation) = (thread.now, self.scaler.scale(rest) / scenario.speed);
            self.spent.computation += computation;
            now.compute(computation);
            self.threads.iter().for_each(|thread| now.wait_for(&thread.now));
            now
        })
    }

    /// Whether a call lies outside the run time, as `MPI_Init` and `MPI_Finalize` do.
    #[inline(always)]
    fn is_outside(&self, event: &Event<'_>) -> bool {
        event.start < self.run_time.start
            || event.start >= self.run_time.end && event.end > self.run_time.end
            || matches!(event.shape.function, Function::Init | Function::Init_thread | Function::Finalize)
    }
}

impl Replay<'_> {
    #[inline(always)]
    fn tell(&mut self, rank: WorldRank, event: &Event<'_>, before: Before, times: Option<Range<f64>>) {
        if let Some(observer) = &mut self.observer {
            observer.event(rank, event, before, times);
        }
    }

    /// A call outside the run time keeps its length. One after it moves with its end.
    #[cold]
    fn leave_outside(&mut self, state: &mut State<'_>, event: &Event<'_>) {
        let (mut shift, computed) = (0.0, state.spent.computation);
        if event.start >= state.run_time.end && event.shape.function != Function::Init {
            shift = state.end(self.scenario).time() - state.run_time.end.0 as f64;
        }
        let times = event.start.0 as f64 + shift..event.end.0 as f64 + shift;
        let before = Before { computation: state.spent.computation - computed, idle: Nanos(0) };
        self.tell(state.rank, event, before, Some(times));
    }
}

impl<'a> Client for Replay<'a> {
    type Stamp = Stamp;
    type State = State<'a>;

    /// Only a send that may have to wait, or may have waited in the trace, needs to know of its receive.
    #[inline(always)]
    fn wants_answer(&self, send: &Start<'_>) -> bool {
        let (Place::Envelope(envelope), Action::Send(sent), false) = (send.place, send.action, send.binding)
        else {
            return true;
        };
        let limit = self.scenario.network.eager_limit(&envelope);
        let limit = if self.scenario.traced.is_some() { limit.min(ALWAYS_EAGER) } else { limit };
        Buffering::UpTo(limit).holds(sent.mode, sent.message.bytes)
    }

    fn begin(&mut self, rank: &Rank) -> State<'a> {
        let run_time = rank.run_time();
        let (since, start) = (run_time.start, run_time.start.0 as f64);
        let (pace, now) = (Pace::new(since), Moment::new(start));
        let thread = Thread {
            pace,
            now,
            in_files: Nanos(0),
            since,
            start,
            before: Before::default(),
            slept: false,
            priced: false,
            sending: 0.0,
            idle: 0.0..0.0,
        };
        State {
            rank: rank.id(),
            run_time,
            threads: PerThread::new(rank.trace.header.thread_multiple, thread),
            idling: Idling::new(self.run.rank(rank.id()).expect("a rank of this run")),
            compensation: if self.scenario.keeps_tracer {
                Compensation::default()
            } else {
                Compensation::of(rank)
            },
            scaler: self
                .scenario
                .balance
                .as_ref()
                .map(|balance| balance.scaler(rank.id()))
                .unwrap_or_default(),
            spent: Spent::default(),
            last_send: f64::NEG_INFINITY,
            link_free: LaneTimes::default(),
            end: None,
        }
    }

    #[inline(always)]
    fn enter(&mut self, state: &mut State<'a>, event: &Event<'_>) {
        if state.is_outside(event) {
            return;
        }
        if !event.shape.function.is_mpi() {
            // A run without any cost stands for the totals, in which all time outside MPI is one.
            if event.shape.function.is_plain_file()
                && event.shape.depth == 0
                && self.scenario.free != Free::Everything
            {
                state.threads.of(event).in_files += event.time;
            }
            return;
        }
        let thread = state.threads.of(event);
        if event.shape.failed_poll {
            state.compensation.poll(event);
            return thread.pace.poll(event);
        }
        let lead = thread.pace.call(event, &state.idling);
        let measured = thread.pass_files(lead.computation, &mut state.spent);
        let tracer = state.compensation.within(measured, lead.polling > Nanos(0));
        let computation = state.scaler.before(event, measured - tracer) * self.slowness;
        thread.before = Before { computation, idle: lead.idle };
        thread.now.compute(computation);
        thread.now.tracer += float(tracer);
        state.spent.computation += computation;
        if lead.polling > Nanos(0) && self.scenario.free == Free::Nothing {
            thread.now.spend(lead.polling.0 as f64);
            state.spent.overhead += lead.polling.0 as f64;
        }
        (thread.since, thread.start, thread.priced) = (lead.since, thread.now.time(), false);
        (thread.sending, thread.slept) = (0.0, lead.slept);
    }

    #[inline(always)]
    fn stamp(&mut self, state: &mut State<'a>, event: &Event<'_>, start: &Start<'_>) -> Stamp {
        let thread = state.threads.of(event);
        let mut stamp = Stamp { moment: thread.now, block: 0 };
        match (start.role, start.place, start.action) {
            (
                Role::Send,
                Place::Envelope(envelope),
                Action::Send(Transfer { message: Message { bytes, .. }, .. }),
            )
            | (Role::Send, Place::Envelope(envelope), Action::Give(Blocks { bytes, .. })) => {
                let price = self.prices.of(&self.scenario.network, &envelope, *bytes);
                let departure = &mut stamp.moment;
                let queued = state.link_free.first - departure.time();
                if queued > 0.0 {
                    departure.path.transfer += queued;
                    departure.path.bytes += bytes.0 as f64 * (queued / price.gap.max(1e-9)).min(1e9);
                }
                departure.at.catch_up(&state.link_free);
                state.link_free = departure.at;
                state.link_free.first += price.gap;
                state.last_send = departure.time();
                thread.now.spend(price.send);
                thread.priced = true;
                state.spent.overhead += price.send;
                if let Some(Traced { network, prices }) = &mut self.traced {
                    thread.sending += prices.of(network, &envelope, *bytes).send;
                }
            }
            (Role::Collective(entered, _), Place::Instance(instance), _) => {
                let removed = |needless: &Needless| needless.contains(state.rank, event.shape.site);
                stamp.block = match (entered.kind, quantity_of(&entered)) {
                    (CollectiveKind::Barrier, _) => {
                        u64::from(!self.scenario.needless.as_ref().is_some_and(removed))
                    }
                    (_, Some(quantity)) => block_size(
                        event,
                        start.action,
                        quantity,
                        self.scenario.network.nodes.comm(instance.comm).0,
                    ),
                    (_, None) => 0,
                };
            }
            _ => {}
        }
        stamp
    }

    fn scope(&self, entered: &Collective, needed: Scope) -> Scope {
        Synchronising::Rooted.scope(entered, needed)
    }

    fn merge(&self, into: &mut Stamp, other: &Stamp) {
        into.moment.wait_for(&other.moment);
        into.block = into.block.max(other.block);
    }

    #[inline(always)]
    fn patience(&self, state: &State<'a>, event: &Event<'_>, operation: &Operation<Stamp>) -> Patience {
        let (network, own) = (&self.scenario.network, &operation.own);
        match (operation.role, operation.place) {
            _ if state.is_outside(event) => Patience::Never,
            (Role::Collective(_, Scope::Nobody), Place::Instance(instance)) => {
                let (_, between_nodes) = network.nodes.comm(instance.comm);
                let is_buffered = own.stamp.block <= network.wire(between_nodes).link.eager_limit;
                if is_buffered { Patience::Never } else { Patience::Always }
            }
            _ if operation.binding => Patience::Always,
            (Role::Send, Place::Envelope(envelope))
                if carries_data(&envelope) && own.mode != Mode::Buffered =>
            {
                if Buffering::UpTo(network.eager_limit(&envelope)).holds(own.mode, own.bytes) {
                    Patience::Always
                } else if self.traced.is_some() && is_stall(event.time.0 as f64, 0.0) {
                    // Only its receive tells whether a long send stalled or waited.
                    Patience::UntilEnd
                } else {
                    Patience::Never
                }
            }
            (Role::Send, _) => Patience::Never,
            (Role::Collective(entered, _), _) if self.scenario.has_own_clocks => {
                if entered.function == Function::Comm_free { Patience::Never } else { Patience::Always }
            }
            _ => Patience::UntilEnd,
        }
    }

    #[inline(always)]
    fn leave(&mut self, state: &mut State<'a>, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        if event.shape.failed_poll || !event.shape.function.is_mpi() {
            return self.tell(state.rank, event, Before::default(), None);
        }
        if state.is_outside(event) {
            return self.leave_outside(state, event);
        }
        let thread = state.threads.leaving(event);
        self.end_call(thread, &mut state.spent, state.last_send, event, ended);
        thread.pace.leave(event);
        self.tell(state.rank, event, thread.before, Some(thread.start..thread.now.time()));
    }

    fn finish(&mut self, _: &Rank, mut state: State<'a>, _: Ended<'_, Stamp>) {
        let end = state.end(self.scenario);
        self.result.ranks.push(Outcome {
            rank: state.rank,
            start: state.run_time.start.0 as f64,
            end,
            spent: state.spent,
        });
    }
}

impl Scenario {
    /// Replays the whole run.
    pub fn replay<'a>(&'a self, plan: &Plan<'a>, observer: Option<&'a mut dyn Observer>) -> Replayed {
        let traced = self.traced.as_ref().map(|network| Traced { network, prices: Prices::default() });
        let (result, prices) = Default::default();
        let slowness = self.speed.recip();
        let mut replay = Replay { run: plan.run, scenario: self, observer, slowness, result, prices, traced };
        plan.replay(&mut replay);
        replay.result
    }
}
