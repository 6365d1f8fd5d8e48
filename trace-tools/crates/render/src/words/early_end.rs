//! What `check` says of a crash, a lack of memory, and an end that it cannot explain.

use trace_base::units::{self, RankSet};
use trace_check::{Call, EarlyEnd};
use trace_format::{Crash, CrashCause, MemoryShortage};

use super::calls::phrase;

/// The calls of the `unseen` ranks are not where those were, and only their last.
pub(super) fn message(end: &EarlyEnd, unseen: &RankSet, calls: &[Call]) -> String {
    match unseen.is_empty() {
        true => what_happened(end, calls),
        false => format!(
            "{} For {}, the call below is the last that returned.",
            what_happened(end, calls),
            unseen.phrase()
        ),
    }
}

fn what_happened(end: &EarlyEnd, calls: &[Call]) -> String {
    match end {
        EarlyEnd::Crash { rank, crash, callee, has_stack } => {
            let callee = callee.as_ref().map_or(String::new(), |name| format!(" in {name}, called"));
            let place = match calls.first().filter(|_| *has_stack) {
                Some(call) => format!("{callee} {}", place(call)),
                None => ", and left no stack".into(),
            };
            format!("Rank {rank} crashed with {}{place}.{}", crash.signal.name(), cause(*crash))
        }
        EarlyEnd::OutOfMemory(rank, MemoryShortage { used, limit, is_of_node, resident }) => {
            let [used, limit, resident] = [used, limit, resident].map(|&bytes| units::bytes(bytes));
            let whose = if *is_of_node { "its node" } else { "its control group" };
            format!(
                "Rank {rank} was killed without warning while memory was running out. At the last look, {whose} \
                 was using {used} of {limit}, and the rank had {resident} of that."
            )
        }
        EarlyEnd::Aborted(code) => {
            format!(
                "Rank {} gave up and ended the job, by {} with the code {code}.",
                calls[0].rank,
                phrase(&calls[0])
            )
        }
        EarlyEnd::ExitedAtOnce(rank, status) => {
            let place = calls.first().map_or(String::new(), |call| format!(" {}", place(call)));
            format!(
                "Rank {rank} called _exit({status}){place}, with MPI still running. The trace does not say why."
            )
        }
        EarlyEnd::Vanished(ranks) => format!(
            "No cause was found. The trace of {} stops without a last word, as after SIGKILL or the failure of a node.",
            ranks.phrase()
        ),
        EarlyEnd::Standstill { time, outside } => {
            let stood = format!(
                "No rank had begun or ended a call for at least {} when the job was ended",
                units::time(*time)
            );
            match outside.is_empty() {
                true => format!("{stood}. All were waiting in MPI, and the trace shows no certain deadlock."),
                false => format!(
                    "{stood}. It is no deadlock in MPI, since {} stayed outside MPI.",
                    outside.phrase()
                ),
            }
        }
        EarlyEnd::InStart(absent) => {
            let call = calls.first().map_or("MPI_Init", |call| call.function);
            let why = match absent.is_empty() {
                true => "although every rank had reached it".into(),
                false => format!(
                    "which waits for every rank. There is no sign that {} reached it",
                    absent.phrase()
                ),
            };
            format!("The job never got past {call}, {why}.")
        }
    }
}

/// `in MPI_Send at solver.c:42`, or outside any call `in assemble at solver.c:7`.
fn place(call: &Call) -> String {
    let function = if call.function.is_empty() { &call.caller } else { "" };
    format!("in {function}{}", phrase(call))
}

fn cause(crash: Crash) -> String {
    match crash.cause {
        CrashCause::Access(address) => format!(" It tried to access address {address:#x}."),
        CrashCause::StackOverflow => " That is a stack overflow: the thread's stack was used up.".into(),
        CrashCause::Sent => " Another process sent the signal.".into(),
        CrashCause::Raised | CrashCause::RaisedByMpi => " Its error output may say why.".into(),
        CrashCause::Instruction | CrashCause::Unknown => String::new(),
    }
}
