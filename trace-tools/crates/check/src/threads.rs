//! Calls that the provided thread level forbids, and collectives that two threads are in at once (MPI 4.1, 11.6).

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_format::file::Ending;
use trace_format::*;
use trace_load::Rank;
use trace_replay::Walk;

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{Fault, Kind};

/// Two calls count as simultaneous if they overlap by more than the clocks of two cores can be off.
const MARGIN: Nanos = Nanos(500);

/// The threads of a running rank are read one after the other, so a call that seems open may have ended this long
/// before the rank was last heard of.
const READING_TIME: Nanos = Nanos(1_000_000_000);

/// What a rank's threads have done wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threading {
    /// The first call is not from the thread that started MPI with this level.
    NotMain(ThreadLevel),
    /// Two threads are in the first two calls at once, under `MPI_THREAD_SERIALIZED`.
    AtOnce,
    /// Two threads are in the first two calls at once, which are collectives on one communicator, window or file.
    CollectivesAtOnce,
}

/// The recorded functions that any thread may call at any time (MPI 4.1, 11.4.1), and `MPI_Pcontrol`, which is for tools.
const ALWAYS_SAFE: [Function; 8] = [
    Function::Info_create,
    Function::Info_create_env,
    Function::Info_dup,
    Function::Info_free,
    Function::Errhandler_free,
    Function::Session_create_errhandler,
    Function::Session_init,
    Function::Pcontrol,
];

/// Reports the faults of a rank's threads. It reads the rank only if more than one of them has called MPI.
pub(crate) fn check(rank: &Rank, found: &mut Collector<'_>) {
    if rank.callers().chain(rank.open_calls().map(|call| call.thread)).all(|thread| thread == ThreadId(0)) {
        return;
    }
    let mut report = |fault, calls: &[CallRef]| {
        found.add(Kind::ThreadLevel, (calls, &[]), 1, |_| {
            Story::new(Fault::Threading(fault), calls.iter().copied())
        });
    };
    let (mut walk, mut level) = (Walk::new(rank), rank.trace.header.thread_level);
    // The thread that starts MPI is the first to be recorded, unless another enters a region at that moment.
    let mut main = ThreadId(0);
    // The calls that threads are in, each with the time for which that is sure.
    let mut inside: Vec<(CallRef, Range<Nanos>)> = Vec::new();
    while let Some(step) = walk.step() {
        let function = step.event.shape.function;
        if matches!(function, Function::Init | Function::Init_thread) {
            main = step.event.thread;
        }
        // A session has a level of its own.
        level = level.filter(|_| function != Function::Session_init);
        if !step.enters || !function.is_mpi() || ALWAYS_SAFE.contains(&function) {
            continue;
        }
        let call = CallRef::of(rank, &step.event, step.event.shape.actions.first());
        let time = surely_inside(rank, &step.event);
        inside.retain(|(_, other)| other.end > call.start);
        let overlaps =
            |other: &Range<Nanos>| other.end > time.start + MARGIN && time.end > other.start + MARGIN;
        let mut simultaneous = inside
            .iter()
            .filter(|(other, time)| other.thread != call.thread && overlaps(time))
            .map(|(other, _)| other);
        match level {
            Some(level @ (ThreadLevel::Single | ThreadLevel::Funneled)) => {
                if call.thread != main {
                    report(Threading::NotMain(level), &[call]);
                }
                continue;
            }
            Some(ThreadLevel::Serialized) => {
                simultaneous.next().inspect(|&&other| report(Threading::AtOnce, &[other, call]));
            }
            _ => {
                let Some(comm) = ordered_on(rank, &call) else { continue };
                let other = simultaneous.find(|other| ordered_on(rank, other) == Some(comm));
                other.inspect(|&&other| report(Threading::CollectivesAtOnce, &[other, call]));
            }
        }
        inside.push((call, time));
    }
}

/// The time for which an event's thread was in MPI for certain.
fn surely_inside(rank: &Rank, event: &Event<'_>) -> Range<Nanos> {
    let &Event { thread, start, end, shape: Shape { function, failed_poll, .. }, .. } = event;
    let is_poll = matches!(function, Function::Iprobe | Function::Improbe)
        || function.family() == Family::Completion && !function.name().starts_with("MPI_Wait");
    let is_open = end >= rank.last_heard()
        && rank.open_calls().any(|open| (open.thread, open.start) == (thread, start));
    if failed_poll {
        start..start
    } else if is_open && (rank.trace.ending == Ending::Running || rank.trace.tail_unknown) {
        start..start.max(end - READING_TIME)
    } else if is_open {
        // The process has ended in it, perhaps at the very moment that a second thread came in.
        start..Nanos(u64::MAX)
    } else if is_poll {
        // The start of a poll that ends a run of failed ones is an estimate.
        end..end
    } else {
        start..end
    }
}

/// The communicator, window or file on which a call must come in the same order at all members.
fn ordered_on(rank: &Rank, call: &CallRef) -> Option<CommId> {
    // Persistent collectives may start in any order.
    let Some(Action::Collective(Collective { comm, channel: 0, .. })) = call.action else { return None };
    let definition = rank.trace.definitions.comms.get(&comm)?;
    (definition.members.len() > 1 || definition.remote.is_some()).then_some(comm)
}
