//! The stacks of threads that stay outside MPI, and of the thread that meets the process's end.
//!
//! The flusher takes them all. It sends no signal, and reads memory only in ways that cannot fault.

mod frames;
mod glimpse;
mod schedule;
mod walk;

use std::collections::BTreeMap;
use std::sync::Mutex;

use schedule::Schedule;
use trace_format::*;
use walk::{Start, Walker};

use crate::state::RECORDER;
use crate::sys::process::{Tid, thread_id};
use crate::sys::python::{Interpreter, ThreadState};
use crate::sys::stack::{Caller, Registers};
use crate::sys::termination::{Cause, Notice, Sender};
use crate::sys::{clock, lock};

/// A fault this near the stack pointer is on the stack's guard.
const NEAR_STACK_POINTER: u64 = 64 << 10;

/// What the system and Python call a thread.
#[derive(Clone, Copy)]
pub struct Subject {
    tid: Tid,
    python: Option<ThreadState>,
}

impl Subject {
    pub fn this_thread() -> Self {
        Self { tid: thread_id(), python: Interpreter::running().and_then(Interpreter::this_thread) }
    }
}

/// The living threads that have called MPI.
static SUBJECTS: Mutex<BTreeMap<ThreadId, Subject>> = Mutex::new(BTreeMap::new());

/// Is called on a thread at its first call of MPI.
pub fn note_thread(id: ThreadId) {
    let subject = Subject::this_thread();
    lock(&SUBJECTS).insert(id, subject);
}

pub fn forget_thread(id: ThreadId) {
    lock(&SUBJECTS).remove(&id);
}

fn now() -> Ticks {
    RECORDER.get().map_or(Ticks(0), |recorder| clock::now(recorder.clock))
}

/// Follows the threads from one tick to the next.
#[derive(Default)]
pub struct Backtraces {
    /// What they were doing at the last tick.
    threads: Vec<Activity>,
    schedule: Schedule,
}

impl Backtraces {
    /// Brings a state's `backtraces` up to date, and says whether any is new.
    pub fn tick(&mut self, threads: &[Activity], backtraces: &mut Vec<Backtrace>) -> bool {
        let before = std::mem::replace(&mut self.threads, threads.into());
        let has_stayed_outside = |thread: &&Activity| thread.calls.is_empty() && before.contains(thread);
        let outside = Vec::from_iter(threads.iter().filter(has_stayed_outside).map(|it| it.thread));
        let events = |threads: &[Activity]| threads.iter().map(|thread| thread.next_event).sum::<u64>();
        let is_quiet = events(threads) == events(&before);
        backtraces.retain(|old| is_quiet && old.thread.is_some_and(|thread| outside.contains(&thread)));
        if !self.schedule.tick(is_quiet) {
            return false;
        }
        let take = |thread: ThreadId| {
            let (subject, at) = (*lock(&SUBJECTS).get(&thread)?, now());
            Some(Backtrace { thread: Some(thread), at, ..glimpse::of(subject)? })
        };
        let taken = Vec::from_iter(outside.into_iter().filter_map(take));
        let has_news = !taken.is_empty();
        taken.into_iter().for_each(|new| replace(backtraces, new));
        has_news
    }
}

/// Adds a backtrace in the place of its thread's last.
fn replace(backtraces: &mut Vec<Backtrace>, new: Backtrace) {
    backtraces.retain(|old| old.thread != new.thread);
    backtraces.push(new);
}

/// The stack of a thread that stays in a call from `caller`.
pub fn of_call(subject: Subject, caller: Caller) -> Option<Backtrace> {
    let mut walker = Walker::new()?;
    let frame = walker.memory.word(caller.frame_pointer_at())?;
    let registers = Registers { instruction: caller.address - 1, stack: caller.stack, frame, link: 0 };
    let walk = walker.walk(Start::at(registers));
    Some(frames::backtrace(&walk, subject.python, &mut walker))
}

/// Puts into a state what is ending the process, and the stack of the thread that has given `notice`.
pub fn note_end(notice: Notice, state: &mut State) {
    let known =
        lock(&SUBJECTS).iter().find(|(_, it)| it.tid == notice.thread).map(|(&id, &it)| (id, it.python));
    let (thread, python) = known.unzip();
    let mut words = match notice.cause {
        Cause::Signal(number, _) => LastWords::of_signal(number),
        Cause::Exit(status) => LastWords::ExitedAtOnce(status),
    };
    if let Some(mut walker) = Walker::new() {
        let mut walk = walker.walk(Start::at(notice.registers));
        match notice.cause {
            Cause::Signal(_, Sender::ThisProcess) => walk.leave_handlers(),
            Cause::Exit(_) => walk.leave_tracer(),
            Cause::Signal(..) => {}
        }
        let backtrace = frames::backtrace(&walk, python.flatten(), &mut walker);
        if let (LastWords::Crashed(crash), Cause::Signal(_, sender)) = (&mut words, notice.cause) {
            let stack = notice.registers.stack;
            let is_past_stack = |address: u64| {
                address.abs_diff(stack) < NEAR_STACK_POINTER || walker.memory.word(stack).is_none()
            };
            crash.cause = match (sender, crash.signal) {
                (Sender::Kernel(address), FatalSignal::Segv) if is_past_stack(address) => {
                    CrashCause::StackOverflow
                }
                (Sender::Kernel(address), FatalSignal::Segv | FatalSignal::Bus) => {
                    CrashCause::Access(address)
                }
                (Sender::Kernel(_), _) => CrashCause::Instruction,
                (Sender::AnotherProcess, _) => CrashCause::Sent,
                _ if backtrace.is_in_mpi && frames::calls_abort(&walk, &mut walker) => {
                    CrashCause::RaisedByMpi
                }
                _ => CrashCause::Raised,
            };
        }
        // A request to end comes to any thread, such as one of MPI's own.
        if thread.is_some() || words != LastWords::Terminated {
            replace(
                &mut state.backtraces,
                Backtrace { thread, at: now(), has_last_words: true, ..backtrace },
            );
        }
    }
    state.last_words = Some(words);
}
