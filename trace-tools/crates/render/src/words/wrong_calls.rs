//! What `check` says about a call that breaks a rule.

use trace_base::units;
use trace_check::{Call, Fate, WrongCall};
use trace_format::{Culprit, Flaw, Given, Gravity};

use super::calls::phrase;

/// `Rank 0 ended in MPI_Send at a.c:3: count is -1, and must not be negative.`
pub(super) fn message(wrong: &WrongCall, call: &Call) -> String {
    // A Fortran binding may fail where it converts a handle, before the trace learns which call it is.
    let (rank, call) = match call.function.ends_with("_f2c") {
        true => (call.rank, phrase(call).replacen(call.function, "MPI", 1)),
        false => (call.rank, phrase(call)),
    };
    let Some(culprit) = &wrong.breach.culprit else {
        return format!("Rank {rank} calls {call} {}.", whole_call(&wrong.breach.flaw));
    };
    let what = format!("{} is {}, {}", name(culprit), value(&culprit.value), flaw(wrong));
    match wrong.fate {
        Fate::Ended => format!("Rank {rank} ended in {call}: {what}."),
        Fate::Crashed => format!("Rank {rank} crashed in {call}: {what}."),
        Fate::Returned => format!("Rank {rank}'s {call} returned an error: {what}."),
        Fate::LetThrough if is_beyond_mpi(&wrong.breach.flaw) => format!("In rank {rank}'s {call}, {what}."),
        Fate::LetThrough if wrong.breach.gravity == Gravity::Unportable => {
            format!("In rank {rank}'s {call}, {what}. This MPI allows that, and another may not.")
        }
        Fate::LetThrough => format!("In rank {rank}'s {call}, {what}. This MPI did not refuse it."),
    }
}

/// Whether it lies in what the program has declared or allocated, of which MPI knows nothing.
fn is_beyond_mpi(flaw: &Flaw) -> bool {
    flaw.is_overrun() || matches!(flaw, Flaw::OtherVariableType { .. } | Flaw::FrameGone)
}

fn whole_call(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::BeforeInit => "before MPI_Init",
        Flaw::AfterFinalize => "after MPI_Finalize",
        Flaw::SecondInit => "when MPI has been started already",
        Flaw::RequestActive => "on a request that is still active",
        _ => "with a wrong argument",
    }
}

fn name(Culprit { name, index, .. }: &Culprit) -> String {
    index.map_or(name.clone(), |index| format!("{name}[{index}]"))
}

fn value(value: &Given) -> String {
    match value {
        Given::Number(number) => number.to_string(),
        Given::Bits(0) => "NULL".into(),
        Given::Bits(bits) => format!("{bits:#x}"),
        Given::Named(name) => name.clone(),
    }
}

/// What follows the argument's value.
fn flaw(wrong: &WrongCall) -> String {
    let bytes = |bytes: &trace_format::Bytes| units::plural(bytes.0, "byte");
    match &wrong.breach.flaw {
        Flaw::Below(0) => "and must not be negative".into(),
        Flaw::Below(least) => format!("and must be at least {least}"),
        Flaw::Above(most) => format!("and must be at most {most}"),
        Flaw::NoSuchRank(0) => "and there are no ranks".into(),
        Flaw::NoSuchRank(1) => "and the only rank is 0".into(),
        Flaw::NoSuchRank(size) => format!("and the ranks are 0 to {}", size - 1),
        Flaw::AboveTagLimit(limit) => format!("and MPI_TAG_UB is {limit}"),
        Flaw::NoSuchConstant => "which is not among the constants that the call takes there".into(),
        Flaw::Repeated => "which is in the array twice".into(),
        Flaw::OtherProcessCount(needed, there) => {
            format!(
                "and a grid of {} does not go with {} in all",
                units::count(*needed),
                units::count(*there)
            )
        }
        Flaw::NullPointer => "which points to no memory".into(),
        Flaw::MisplacedInPlace => "which the call does not take there on this rank".into(),
        Flaw::Aliases(other) => format!("which shares its memory with {other}"),
        Flaw::PastStackFrame(needed, room) => format!(
            "which takes {}, and the stack frame that holds the buffer ends after {}",
            bytes(needed),
            bytes(room)
        ),
        Flaw::PastMemory(needed) => {
            format!("which takes {}, and the process's memory ends before that", bytes(needed))
        }
        Flaw::PastAllocation(needed, room) => {
            format!("which takes {}, and the buffer's allocation has at most {}", bytes(needed), bytes(room))
        }
        Flaw::PastVariable { needed, variable, room } => {
            format!(
                "which takes {}, and the variable `{variable}` has only {} of them",
                bytes(needed),
                units::count(room.0)
            )
        }
        Flaw::OtherVariableType { element, variable, declared } => {
            let is_derived =
                wrong.breach.culprit.as_ref().is_some_and(|it| matches!(it.value, Given::Bits(_)));
            let content = if is_derived { format!("which is made of {element}, ") } else { String::new() };
            format!("{content}and the data in the variable `{variable}` has the type {declared}")
        }
        Flaw::FrameGone => "whose memory was on the stack of a function that has returned".into(),
        Flaw::OverlapsBlock(other) => format!("so its block overlaps block {other}, and MPI writes both"),
        Flaw::PastAttachedBuffer(_, trace_format::Bytes(0)) => {
            "and MPI_Buffer_attach has given MPI no buffer".into()
        }
        Flaw::PastAttachedBuffer(needed, room) => {
            format!("which takes {}, and MPI_Buffer_attach has given MPI only {}", bytes(needed), bytes(room))
        }
        Flaw::NullHandle => "which stands for nothing".into(),
        Flaw::NotAHandle => "which is no handle of its kind".into(),
        Flaw::UnknownHandle => "which is not known to be a handle of its kind".into(),
        Flaw::Freed(_) => match &wrong.freed_at {
            Some(position) => format!("which was freed at {position}"),
            None => "which was freed before".into(),
        },
        Flaw::Predefined => "which is predefined, and cannot be freed".into(),
        Flaw::NotPredefined => "and the call takes only a predefined one".into(),
        Flaw::Intercommunicator => "and the call takes no inter-communicator".into(),
        Flaw::Intracommunicator => "and the call takes only an inter-communicator".into(),
        Flaw::NoTopology => "which lacks the topology that the call needs".into(),
        Flaw::NotASubset => "which has members that the communicator lacks".into(),
        Flaw::Uncommitted => "which MPI_Type_commit has not committed".into(),
        Flaw::OverlapsItself => "whose entries overlap, so nothing can be received into it".into(),
        Flaw::MixedElements => "which is made of more than one basic type".into(),
        Flaw::UnsuitedTo(Some(datatype)) => format!("which is not defined for {datatype}"),
        Flaw::UnsuitedTo(None) => "which is not defined for a derived datatype".into(),
        Flaw::NotForThisCall => "which this call does not take".into(),
        Flaw::OtherSize(own, other, room) => {
            format!("which makes {}, and {other} makes {}", bytes(own), bytes(room))
        }
        Flaw::OtherElements(own, other, theirs) => {
            format!("which does not match {other}: {own} against {theirs}")
        }
        Flaw::RequestEnded => "which an earlier call has completed or freed".into(),
        Flaw::RequestActive => "which is still active".into(),
        Flaw::NotPersistent => "which is not a persistent request".into(),
        Flaw::CollectiveRequest => {
            "which belongs to a collective, and can only be waited for or tested".into()
        }
        outside @ (Flaw::BeforeInit | Flaw::AfterFinalize | Flaw::SecondInit) => whole_call(outside).into(),
    }
}
