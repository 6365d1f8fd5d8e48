//! What `check` says about each fault, and how to mend it.

use trace_base::units;
use trace_check::{Call, Deadlock, Disagreement, Fault, Finding, Hoard, Kind, Knot, Mismatch, Threading};
use trace_format::{ErrorClass, HandleKind};

use super::calls::{amount, operation, party, phrase};
use super::early_end;
use super::wrong_calls;

/// Of a longer cycle, only so many steps are told.
const TOLD: usize = 3;

/// What happened.
pub(super) fn message(finding: &Finding) -> String {
    let near_miss = finding.near_miss.as_ref().map(|(call, mismatch)| {
        let argument = match mismatch {
            Mismatch::Tag => "tag",
            Mismatch::Communicator => "communicator",
            Mismatch::Source => "source",
        };
        format!(" Near miss: rank {} has another {argument}.", owned(call))
    });
    fault(finding) + &near_miss.unwrap_or_default()
}

/// `3's MPI_Send at solver.c:42`.
pub(super) fn owned(call: &Call) -> String {
    format!("{}'s {}", call.rank, phrase(call))
}

fn fault(Finding { kind, fault, calls, .. }: &Finding) -> String {
    // Only a rank that exits may have made no call.
    let first = || &calls[0];
    match fault {
        Fault::Deadlock(facts) => deadlock(facts, calls),
        Fault::HiddenCycle(length) if *kind == Kind::BufferingDeadlock => format!(
            "This got through only because MPI buffered a send. With larger messages it hangs: {}.",
            cycle(calls, *length)
        ),
        Fault::HiddenCycle(length) => format!(
            "This hangs on an MPI whose collectives wait for all members and whose sends wait for their \
             receives, as the standard allows: {}.",
            cycle(calls, *length)
        ),
        Fault::Disagreement(what) => {
            format!("{}, on {}.", disagreement(what, first(), &calls[1]), comm(first()))
        }
        Fault::Drift(distance) => format!(
            "The collectives on {} are out of step from where rank {} meets rank {}. That shows only {} later, in \
             rank {}.",
            comm(first()),
            owned(first()),
            owned(&calls[1]),
            units::plural(*distance, "collective"),
            owned(&calls[2])
        ),
        Fault::EarlyEnd(end, unseen) => early_end::message(end, unseen, calls),
        Fault::Absent(ranks) => {
            let (rank, call, comm) = (first().rank, phrase(first()), comm(first()));
            format!("Rank {rank} calls {call} on {comm}, but {} finished without joining it.", ranks.phrase())
        }
        Fault::Misfit(amounts) => {
            let [sent, room] = amounts.each_ref().map(amount);
            let expects = if *kind == Kind::Truncation { "has room for only" } else { "expects" };
            format!("Rank {} sends {sent}, and rank {} {expects} {room}.", first().rank, owned(&calls[1]))
        }
        Fault::TooLong => format!("Rank {} gets a message that is too long for its buffer.", owned(first())),
        Fault::Returned(class) => format!("Rank {} {}.", owned(first()), returned(*class)),
        Fault::EndedInside => {
            format!("Rank {} ended in {}. Its error output says why.", first().rank, phrase(first()))
        }
        Fault::WrongCall(wrong) => wrong_calls::message(wrong, first()),
        Fault::Exhausted(hoard) => exhaustion(hoard, first(), &calls[1]),
        Fault::Exited(rank) => {
            let lacking = if *kind == Kind::SessionLeak { "MPI_Session_finalize" } else { "finalising MPI" };
            let after = calls.first().map_or(String::new(), |call| format!(", after {}", phrase(call)));
            format!("Rank {rank} exits without {lacking}{after}.")
        }
        Fault::NeverReceivedBy(rank) => {
            format!("Rank {rank} never receives the message of rank {}.", owned(first()))
        }
        Fault::NeverSent => format!("No message ever comes for rank {}.", owned(first())),
        Fault::NeverCompleted => {
            format!("Rank {} never completes what {} starts.", first().rank, phrase(first()))
        }
        Fault::NeverFreed(handle, count) => {
            let handles = units::plural(*count, noun(*handle));
            format!("Rank {} never frees {handles} from {}.", first().rank, phrase(first()))
        }
        Fault::OneSided(fault) => super::one_sided::message(fault, calls),
        Fault::Threading(fault) => threading(*fault, calls),
        Fault::NextRound => {
            let takes = if *kind == Kind::RoundRace { "matched" } else { "could have matched" };
            format!(
                "Rank {} {takes} the message of rank {}, which had left the MPI_Ibarrier and begun the next round.",
                owned(first()),
                owned(&calls[1])
            )
        }
        Fault::Overlap { is_one_call: true } => {
            format!("Two buffers of rank {} overlap, and MPI writes at least one.", owned(first()))
        }
        Fault::Overlap { is_one_call: false } => format!(
            "The buffer of rank {} overlaps that of {}, which is not complete, and MPI writes at least one.",
            owned(&calls[1]),
            phrase(first())
        ),
        Fault::Changed => {
            format!("The data of rank {} changes before {} completes it.", owned(first()), phrase(&calls[1]))
        }
        Fault::Race { matched, rival } => format!(
            "Rank {} matched a message from rank {matched}, and could as well have matched one from rank {rival}.",
            owned(first())
        ),
    }
}

fn threading(fault: Threading, calls: &[Call]) -> String {
    let at_once =
        || format!("Two threads are in rank {} and its {} at once", owned(&calls[0]), phrase(&calls[1]));
    match fault {
        Threading::NotMain(level) => format!(
            "Rank {} comes from another thread than the one that started MPI, which provides only {}.",
            owned(&calls[0]),
            format!("MPI_THREAD_{level:?}").to_uppercase()
        ),
        Threading::AtOnce => format!("{}, and MPI provides only MPI_THREAD_SERIALIZED.", at_once()),
        Threading::CollectivesAtOnce => {
            format!(
                "{}, so the order of the collectives on {} is left to chance.",
                at_once(),
                comm(&calls[0])
            )
        }
    }
}

fn comm(call: &Call) -> &str {
    call.comm.as_deref().unwrap_or_default()
}

fn deadlock(facts: &Deadlock, calls: &[Call]) -> String {
    let waits_for = |rank, fate: &str| {
        format!("Rank {} waits in {} for rank {rank}, which {fate}.", calls[0].rank, phrase(&calls[0]))
    };
    let mut message = match &facts.knot {
        Knot::Cycle(length) if facts.has_polls => {
            format!("These wait for each other: {}.", cycle(calls, *length))
        }
        Knot::Cycle(length) => format!("These can never go on: {}.", cycle(calls, *length)),
        Knot::Finished(rank) => waits_for(rank, "has finished"),
        Knot::Finalizing(rank) => waits_for(rank, "has gone on to MPI_Finalize"),
        Knot::Dead { rank, pid, host } => {
            waits_for(rank, &format!("is dead (it was process {pid} on {host})"))
        }
    };
    if facts.has_wildcard {
        message += " No other rank that the wildcard admits can send, either.";
    }
    if facts.has_polls {
        message += " A loop of failed polls is taken to go on until one succeeds.";
    }
    if !facts.held_up.is_empty() {
        message += &format!(" That holds up {} too.", facts.held_up.phrase());
    }
    message
}

/// `rank 0 waits in MPI_Recv at a.c:3 for rank 1, which waits in ... for rank 0`. A finding's calls open with
/// those of its cycle, and always have the first four.
fn cycle(calls: &[Call], length: usize) -> String {
    let step = |at: usize| {
        let (call, next) = (&calls[at], calls[(at + 1) % length].rank);
        format!(
            "waits {} {} for rank {next}",
            if call.starts_request { "on its" } else { "in" },
            phrase(call)
        )
    };
    let told = if length > TOLD + 1 { TOLD } else { length };
    let mut words =
        format!("rank {} {}", calls[0].rank, Vec::from_iter((0..told).map(step)).join(", which "));
    if told < length {
        words += &format!(", and so on round {}", units::plural(length as u64, "rank"));
    }
    words
}

fn disagreement(what: &Disagreement, call: &Call, other_call: &Call) -> String {
    let (first, second, call) = (call.rank, other_call.rank, phrase(call));
    match what {
        Disagreement::Function => {
            format!("Rank {first} calls {call} where rank {second} calls {}", phrase(other_call))
        }
        Disagreement::Root(roots) => {
            let [one, other] = roots.map(party);
            format!("The root of {call} is {one} for rank {first}, and {other} for rank {second}")
        }
        Disagreement::Op(ops) => {
            let [one, other] = ops.map(operation);
            format!("In {call} rank {first} uses {one}, and rank {second} {other}")
        }
        Disagreement::Data(amounts) => {
            let [given, taken] =
                amounts.each_ref().map(|data| data.as_ref().map_or("nothing".into(), amount));
            format!("In {call} rank {first} gives {given} to rank {second}, which expects {taken}")
        }
    }
}

fn returned(class: ErrorClass) -> String {
    match class {
        ErrorClass::Thrown => "failed, and its error handler threw an exception".into(),
        ErrorClass::Other => "returned an error".into(),
        class => format!("returned {}", format!("MPI_ERR_{class:?}").to_uppercase()),
    }
}

fn exhaustion(&Hoard { kind, count, in_all }: &Hoard, maker: &Call, failed: &Call) -> String {
    let held = units::plural(count, kind.map_or("unfinished request", noun));
    let others = match in_all.saturating_sub(count) {
        0 => String::new(),
        others => format!(", and {} from elsewhere", units::count(others)),
    };
    format!("Rank {} failed while the rank held {held} from {}{others}.", owned(failed), phrase(maker))
}

fn noun(handle: HandleKind) -> &'static str {
    match handle {
        HandleKind::Communicator => "communicator",
        HandleKind::Window => "window",
        HandleKind::File => "file",
        HandleKind::Datatype => "datatype",
        HandleKind::PersistentRequest => "persistent request",
        HandleKind::Group => "group",
        HandleKind::Op => "operation",
        HandleKind::Info => "info object",
        HandleKind::Errhandler => "error handler",
        HandleKind::Keyval => "attribute key",
        HandleKind::Session => "session",
    }
}

/// What usually mends a kind of finding.
pub(super) fn remedy(kind: Kind) -> &'static str {
    match kind {
        Kind::Deadlock => {
            "Give every receive a send that is reached, with the same tag and communicator, and have all \
             members reach each collective. MPI_Sendrecv, or MPI_Irecv before the sends, breaks a cycle."
        }
        Kind::CollectiveMismatch => {
            "All members of a communicator must call the same collectives in the same order, with the same \
             root, operation and amounts. Look for a branch that only some ranks take."
        }
        Kind::Truncation => {
            "Make the receive's count as large as the message, or learn the size with MPI_Probe and \
             MPI_Get_count."
        }
        Kind::FailedCall | Kind::InvalidArgument => "Correct the arguments of this call.",
        Kind::OutsideMpi => {
            "Call MPI_Init once before any other call, and MPI_Finalize after the last. Mind the constructors and \
             destructors of static objects, which can ask MPI_Initialized and MPI_Finalized."
        }
        Kind::HandlesExhausted => {
            "Free or complete each handle once it has served, or make one and use it again. An MPI has room for \
             only so many."
        }
        Kind::RequestMisuse => {
            "Complete each request once, through the variable that MPI then sets to MPI_REQUEST_NULL and not \
             through a copy. Complete a persistent one before starting it again."
        }
        Kind::UnportableArgument => {
            "Use what the standard provides for: the datatype of the variable's own type, and MPI_SIGNED_CHAR to \
             compute with bytes."
        }
        Kind::ReturnedError => "Nothing to do if the program tests what this call returns.",
        Kind::Crash => {
            "Look at this line, and in MPI at the call's buffers and counts. A build with -fsanitize=address or \
             -fcheck=bounds finds the first wrong access. For a stack overflow, end the recursion, or move large \
             arrays to the heap or raise `ulimit -s`."
        }
        Kind::OutOfMemory => {
            "Ask for more memory, put fewer ranks on each node, or look for memory that is never freed."
        }
        Kind::Aborted => {
            "Read the job's output for the program's own reason, and look at what leads to this call."
        }
        Kind::UnexplainedEnd => {
            "Read the job's error output and the batch system's record of it. The stacks show where each rank was."
        }
        Kind::PollingStandstill => {
            "Nothing to do if the loop gives up by itself. Otherwise this is a deadlock: give every receive a send \
             that is reached, with the same tag and communicator."
        }
        Kind::ThreadLevel => {
            "Ask MPI_Init_thread for the level that the program needs, and check what it provides. Give each \
             thread that calls collectives a communicator of its own."
        }
        Kind::RmaEpoch => {
            "Put every access between two fences, a lock and its unlock, or MPI_Win_start and MPI_Win_complete. \
             Close each epoch before the next and before MPI_Win_free, and assert only what holds."
        }
        Kind::RmaBounds => {
            "Check the displacement and the count. The size of a window is in bytes, and a displacement is in \
             the target's disp_unit."
        }
        Kind::RmaRace => {
            "Complete the first access, by a fence, flush or unlock, before the second can begin. Or use an \
             exclusive lock, or accumulates with one type and operation."
        }
        Kind::PossibleRmaRace => {
            "Nothing to do if the program orders the two through memory, or both write the same. Otherwise \
             complete the first before the second can begin."
        }
        Kind::BufferOverlap => {
            "Give each operation memory of its own, or complete the first before the second."
        }
        Kind::AnswerOverlap => {
            "This works as long as the message is an answer to that send. To keep to MPI's rules, post the receive \
             after the send, or give it memory of its own."
        }
        Kind::BufferChanged => {
            "Leave the buffer alone, and in scope, until a wait or the window's synchronisation completes it."
        }
        Kind::RoundRace | Kind::PossibleRoundRace => {
            "Alternate between two tags from round to round, or put a collective between the rounds."
        }
        Kind::BufferingDeadlock => {
            "Use MPI_Sendrecv, or post the receives with MPI_Irecv before sending. `explore --synchronous` \
             shows the hang."
        }
        Kind::TypeMismatch => {
            "Use datatypes with the same sequence of basic types on both sides. MPI_BYTE matches only MPI_BYTE."
        }
        Kind::MissingFinalize => {
            "Call MPI_Finalize on every path out of the program, or MPI_Abort to give up."
        }
        Kind::UnmatchedSend => {
            "Receive the message, or do not send it. Check its destination, tag and communicator."
        }
        Kind::UnmatchedReceive => "Send the message, or end the receive with MPI_Cancel and MPI_Wait.",
        Kind::RequestLeak => {
            "Complete each request with MPI_Wait or MPI_Test before its handle is overwritten or MPI ends."
        }
        Kind::SynchronisationDeadlock => {
            "Let no message cross a collective: receive it before the collective, or send it with MPI_Isend \
             and wait afterwards. Call collectives on different communicators in one order."
        }
        Kind::CommunicatorLeak => {
            "Free it with MPI_Comm_free. An MPI has room for only so many communicators."
        }
        Kind::WindowLeak => "Free it with MPI_Win_free.",
        Kind::FileLeak => "Close it with MPI_File_close, or its data may not reach the disk.",
        Kind::DatatypeLeak => "Free it with MPI_Type_free.",
        Kind::PersistentRequestLeak => "Free it with MPI_Request_free.",
        Kind::GroupLeak => "Free it with MPI_Group_free.",
        Kind::OpLeak => "Free it with MPI_Op_free.",
        Kind::InfoLeak => "Free it with MPI_Info_free.",
        Kind::ErrhandlerLeak => "Free it with MPI_Errhandler_free.",
        Kind::KeyvalLeak => "Free it with MPI_Comm_free_keyval or its like.",
        Kind::SessionLeak => "End it with MPI_Session_finalize.",
        Kind::RuntimeLeftover => "Nothing to do: it is part of how a library or runtime ends MPI.",
        Kind::WildcardRace => {
            "Nothing to do if the program works in any order, which `explore` tests. Otherwise name the \
             source, or give each round its own tag."
        }
    }
}
