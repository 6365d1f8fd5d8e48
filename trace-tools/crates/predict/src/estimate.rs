//! Fits a machine to a trace. Costs are means by size, since a run's time is a sum of them, but
//! without the stalls, which the replay keeps.

use std::ops::Range;

use trace_analysis::waits::Idling;
use trace_format::{Action, Bytes, Collective, Event, Mode, Nanos};
use trace_load::{Rank, Run};
use trace_replay::completion::{ALWAYS_EAGER, Buffering};
use trace_replay::{
    Cargo, Client, Ended, Interest, Operation, Partner, Patience, Place, Plan, Reason, Role, Scope, Side,
    Skim, Start,
};

use super::network::{Nodes, block_size, quantity_of};
use super::pace::{Pace, PerThread};
use super::samples::{LinkSamples, SHORT};
use super::stalls::Mean;
use crate::machine::{Link, Machine};

/// Where a rank has more events than this, short messages are sampled. The run is cut into one or two times
/// `WINDOWS` windows, and those that begin in every `SAMPLE`-th count.
const LONG: u64 = 1_000_000;
const WINDOWS: u64 = 4096;
const SAMPLE: u64 = 8;

/// The machine that the run was traced on.
pub fn estimate(plan: &Plan<'_>) -> Machine {
    let is_long = plan.ranks().iter().any(|rank| rank.event_count() > LONG);
    fit(plan, is_long)
}

pub(super) fn fit(plan: &Plan<'_>, samples: bool) -> Machine {
    let window = samples.then(|| (plan.run.wall().0 / WINDOWS).max(1).ilog2());
    let mut estimator =
        Estimator { run: plan.run, nodes: Nodes::traced(plan.run), links: Default::default(), window };
    let _task = plan.run.pass("Fitting");
    plan.replay(&mut estimator);
    let [within, between] = estimator.links.map(|samples| samples.link());
    let within = within.or_else(|| between.is_none().then(Link::ideal));
    Machine { speed: 1.0, within, between }
}

struct Estimator<'a> {
    run: &'a Run,
    nodes: Nodes,
    links: [LinkSamples; 2],
    /// If short messages are sampled, the logarithm of a window's length.
    window: Option<u32>,
}

struct State<'a> {
    idling: Idling<'a>,
    run_time: Range<Nanos>,
    threads: PerThread<Thread>,
}

#[derive(Clone)]
struct Thread {
    pace: Pace,
    /// When it began to wait in its current call, and how many sends that starts.
    since: Nanos,
    sends: u32,
}

fn span(from: Nanos, to: Nanos) -> f64 {
    (to - from).0 as f64
}

/// Whether a call from `since` to `end` waited for a transfer that could begin at `origin`. A call
/// that began later than that did if it ended about when such transfers do.
fn waited_for(origin: Nanos, since: Nanos, end: Nanos, usual: Mean) -> bool {
    since <= origin
        || usual.get().map_or(since - origin <= end - since, |usual| span(origin, since) < 0.8 * usual)
}

/// When both sides of an operation had begun.
#[inline]
fn origin(operation: &Operation<u64>) -> Option<Nanos> {
    operation.partner.last().map(|side| side.start.max(operation.own.start))
}

/// Whether the sample has all the messages of a call, so that none outside it can have held the call up.
fn is_whole(event: &Event<'_>, ended: &Ended<'_, u64>) -> bool {
    let ends_one = |action: &&Action| match action {
        Action::Send(transfer) | Action::Receive(transfer) => !transfer.pending,
        Action::Request(news) => news.verb.ends() && news.message.peer.rank().is_some(),
        _ => false,
    };
    event.shape.actions.iter().filter(ends_one).count() <= ended.len()
        && ended.clone().all(|operation| !matches!(operation.partner, Partner::Unknown(Reason::Skipped)))
}

impl Estimator<'_> {
    /// Learns from a send. It is `alone` if nothing else can have held its call up.
    fn send(
        &mut self,
        operation: &Operation<u64>,
        between: bool,
        since: Nanos,
        event: &Event<'_>,
        alone: bool,
    ) {
        let (own, class) = (&operation.own, self.links[usize::from(between)].messages(operation.own.bytes.0));
        let posted = operation.partner.last().map(|receive| receive.start);
        let standard = own.mode == Mode::Standard;
        let late = posted.filter(|posted| *posted > own.start);
        if standard && matches!(operation.partner, Partner::Unknown(Reason::Later)) {
            class.largest_eager = class.largest_eager.max(own.bytes.0);
        }
        if let Some(posted) = late.filter(|posted| standard && alone && *posted > since) {
            class.note_delay(own.bytes.0, span(since, posted));
        }
        if alone && operation.request.is_none() && late.is_none() && !operation.binding {
            class.blocking_send.add(span(since, event.end));
        }
        if let Some(origin) = posted.map(|posted| posted.max(own.start)).filter(|_| alone) {
            // Without progress in the background, a sender also waits for its receiver to call MPI again.
            let plausible = span(origin, event.end) < 2e5 + 10.0 * own.bytes.0 as f64;
            if plausible && waited_for(origin, since, event.end, class.handshake.so_far()) {
                class.add_handshake(span(origin, event.end), late.is_some());
            }
        }
    }

    /// Learns from the last message that a call receives, and says whether the call waited for it.
    fn last_message(&mut self, own: &Side<u64>, send: &Side<u64>, thread: &Thread, end: Nanos) -> bool {
        let class = self.links[usize::from(self.nodes.are_apart(own.rank, send.rank))].messages(send.bytes.0);
        let origin = send.start.max(own.start);
        if waited_for(origin, thread.since, end, class.handshake.so_far()) {
            class.add_handshake(span(origin, end), own.start > send.start);
        }
        let waited = waited_for(send.start, thread.since, end, class.one_way.so_far());
        if waited {
            class.one_way.add(span(send.start, end));
        }
        waited
    }

    /// Learns from the messages that a call receives, and says whether there are any.
    #[inline]
    fn receives(
        &mut self,
        ended: Ended<'_, u64>,
        thread: &Thread,
        last_origin: Option<Nanos>,
        end: Nanos,
    ) -> bool {
        let receives = ended.filter_map(|operation| match (&operation.role, &operation.partner) {
            (Role::Receive, Partner::Found(send)) => Some((&operation.own, send)),
            _ => None,
        });
        let Some((own, send)) = receives.clone().max_by_key(|(_, send)| send.start) else { return false };
        let others_later = last_origin > Some(own.start.max(send.start).max(thread.since));
        if others_later || self.last_message(own, send, thread, end) {
            return true;
        }
        // The messages had all arrived, so the call's time is overhead, less that of the sends that it starts.
        let share = span(thread.since, end) / receives.clone().count() as f64;
        for (own, send) in receives {
            let class =
                self.links[usize::from(self.nodes.are_apart(own.rank, send.rank))].messages(send.bytes.0);
            let sending = class.started_send.so_far().and(class.blocking_send.so_far()).get().unwrap_or(0.0);
            class.receive.add((share - f64::from(thread.sends) * sending).max(0.0));
        }
        true
    }

    /// Learns from a collective, if its last member was what the call waited for.
    fn collective(
        &mut self,
        operation: &Operation<u64>,
        since: Nanos,
        last_origin: Option<Nanos>,
        end: Nanos,
    ) -> Option<()> {
        let (Role::Collective(entered, needed), Place::Instance(instance), Partner::Group(group)) =
            (operation.role, operation.place, &operation.partner)
        else {
            return None;
        };
        let (quantity, (ranks, between)) = (quantity_of(&entered)?, self.nodes.comm(instance.comm));
        let origin = group.last.start;
        let telling =
            ranks > 1 && Some(origin) == last_origin && waited_for(origin, since, end, Mean::default());
        telling.then(|| {
            let (link, mutual) = (&mut self.links[usize::from(between)], needed == Scope::Everyone);
            link.add_collective(quantity, ranks, group.stamp, span(origin, end), mutual)
        })
    }
}

impl<'a> Client for Estimator<'a> {
    /// A collective's block size.
    type Stamp = u64;
    type State = State<'a>;

    #[inline(always)]
    fn interest(&mut self, _: &mut State<'a>, event: &Event<'_>, start: &Start<'_>) -> Interest {
        let (Action::Send(transfer) | Action::Receive(transfer)) = start.action else {
            return Interest::Full;
        };
        let is_left_out = self.window.is_some_and(|bits| !(event.start.0 >> bits).is_multiple_of(SAMPLE));
        if is_left_out && transfer.message.bytes.0 as f64 <= SHORT { Interest::Turn } else { Interest::Full }
    }

    /// The call after failed polls is seen, since it ends their loop.
    #[inline(always)]
    fn skim(&self, left: &Event<'_>) -> Option<Skim> {
        let bits = self.window.filter(|_| left.shape.function.is_mpi() && !left.shape.failed_poll)?;
        let window = left.end.0 >> bits;
        let until = Nanos(window.next_multiple_of(SAMPLE) << bits);
        (!window.is_multiple_of(SAMPLE)).then_some(Skim { until, longest: Bytes(SHORT as u64) })
    }

    #[inline]
    fn wants_answer(&self, send: &Start<'_>) -> bool {
        match send.action {
            Action::Send(sent) => Buffering::UpTo(ALWAYS_EAGER).holds(sent.mode, sent.message.bytes),
            _ => true,
        }
    }

    fn begin(&mut self, rank: &Rank) -> State<'a> {
        let run_time = rank.run_time();
        let thread = Thread { pace: Pace::new(run_time.start), since: run_time.start, sends: 0 };
        let idling = Idling::new(self.run.rank(rank.id()).expect("a rank of this run"));
        State { idling, run_time, threads: PerThread::new(rank.trace.header.thread_multiple, thread) }
    }

    #[inline]
    fn enter(&mut self, state: &mut State<'a>, event: &Event<'_>) {
        let thread = state.threads.of(event);
        if event.shape.failed_poll {
            thread.pace.poll(event);
        } else if event.shape.function.is_mpi() {
            (thread.since, thread.sends) = (thread.pace.call(event, &state.idling).since, 0);
        }
    }

    #[inline]
    fn stamp(&mut self, state: &mut State<'a>, event: &Event<'_>, start: &Start<'_>) -> u64 {
        match (start.role, start.place, start.action) {
            (Role::Collective(entered, _), Place::Instance(instance), _) => quantity_of(&entered)
                .map_or(0, |quantity| {
                    block_size(event, start.action, quantity, self.nodes.comm(instance.comm).0)
                }),
            (Role::Send, Place::Envelope(envelope), Action::Send(send)) => {
                state.threads.of(event).sends += 1;
                if send.pending {
                    let link = &mut self.links[usize::from(self.nodes.are_apart(envelope.from, envelope.to))];
                    let share = event.time.0 as f64 / event.shape.actions.len() as f64;
                    link.messages(send.message.bytes.0).started_send.add(share);
                }
                0
            }
            _ => 0,
        }
    }

    fn scope(&self, entered: &Collective, _: Scope) -> Scope {
        if quantity_of(entered).is_some() { Scope::Everyone } else { Scope::Nobody }
    }

    fn merge(&self, into: &mut u64, other: &u64) {
        *into = (*into).max(*other);
    }

    #[inline]
    fn patience(&self, _: &State<'a>, _: &Event<'_>, _: &Operation<u64>) -> Patience {
        Patience::UntilEnd
    }

    #[inline]
    fn leave(&mut self, state: &mut State<'a>, event: &Event<'_>, ended: Ended<'_, u64>) {
        if event.shape.failed_poll || !event.shape.function.is_mpi() {
            return;
        }
        let thread = state.threads.leaving(event);
        thread.pace.leave(event);
        if ended.len() == 0
            || !state.run_time.contains(&event.start)
            || self.window.is_some() && !is_whole(event, &ended)
        {
            return;
        }
        // Only what could begin last says how long things take: the call may have outlasted the rest.
        let last_origin = ended.clone().filter_map(origin).max();
        let has_received = self.receives(ended.clone(), thread, last_origin, event.end);
        for operation in ended {
            match (operation.role, operation.place) {
                (Role::Send, Place::Envelope(envelope)) if envelope.cargo == Cargo::Message => {
                    let alone = !has_received && origin(operation) == last_origin;
                    self.send(
                        operation,
                        self.nodes.are_apart(envelope.from, envelope.to),
                        thread.since,
                        event,
                        alone,
                    );
                }
                (Role::Collective(..), _) => {
                    _ = self.collective(operation, thread.since, last_origin, event.end)
                }
                _ => {}
            }
        }
    }
}
