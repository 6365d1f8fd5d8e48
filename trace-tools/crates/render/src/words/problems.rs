//! What `advise` says about each kind of problem.

use serde::Serialize;
use trace_analysis::advise::detectors::bandwidth::Bandwidth;
use trace_analysis::advise::detectors::barriers::NeedlessBarrier;
use trace_analysis::advise::detectors::cores::{LostCores, Rival};
use trace_analysis::advise::detectors::file_access::FileAccess;
use trace_analysis::advise::detectors::imbalance::LoadImbalance;
use trace_analysis::advise::detectors::latency::Latency;
use trace_analysis::advise::detectors::loops::HandwrittenCollective;
use trace_analysis::advise::detectors::polling::BusyPolling;
use trace_analysis::advise::detectors::progress::NoProgress;
use trace_analysis::advise::detectors::serial::{HandedOver, Handover};
use trace_analysis::advise::detectors::sleeping::SleepyPolling;
use trace_analysis::advise::detectors::slow_instructions::SlowInstructions;
use trace_analysis::advise::detectors::tiny_messages::TinyMessages;
use trace_analysis::advise::detectors::unexpected::UnexpectedMessages;
use trace_analysis::advise::detectors::wrong_order::WrongOrder;
use trace_analysis::advise::{Item, Place, Problem};
use trace_analysis::counters::Cause;
use trace_base::units::{bytes, count, percent, plural, share, time};
use trace_format::{Nanos, WorldRank};

use super::code::culprit;

#[derive(Debug, Serialize)]
pub(crate) struct Words {
    /// The problem's name in JSON, such as `load_imbalance`.
    pub kind: &'static str,
    /// What is wrong.
    pub message: String,
    /// What shows it.
    pub evidence: String,
    /// What to try.
    pub remedy: String,
}

pub(super) fn words(Item { problem, rank, place, .. }: &Item<Problem>) -> Words {
    match problem {
        Problem::LoadImbalance(problem) => load_imbalance(*rank, problem),
        Problem::HandedOver(problem) => handed_over(problem),
        Problem::WrongOrder(problem) => wrong_order(*rank, problem),
        Problem::LostCores(problem) => lost_cores(*rank, problem),
        Problem::TinyMessages(problem) => tiny_messages(*rank, problem),
        Problem::NoProgress(problem) => no_progress(*rank, problem),
        Problem::Latency(problem) => latency(*rank, place, problem),
        Problem::Bandwidth(problem) => bandwidth(*rank, place, problem),
        Problem::UnexpectedMessages(problem) => unexpected_messages(*rank, problem),
        Problem::HandwrittenCollective(problem) => handwritten_collective(*rank, problem),
        Problem::NeedlessBarrier(problem) => needless_barrier(*rank, problem),
        Problem::SleepyPolling(problem) => sleepy_polling(*rank, place, problem),
        Problem::BusyPolling(problem) => busy_polling(*rank, place, problem),
        Problem::FileAccess(problem) => file_access(*rank, problem),
        Problem::PlainFileAccess(problem) => super::resources::plain_file_access(*rank, problem),
        Problem::IdleThreads(problem) => super::threads::idle_threads(*rank, problem),
        Problem::SlowInstructions(problem) => slow_instructions(problem),
    }
}

fn load_imbalance(rank: WorldRank, problem: &LoadImbalance) -> Words {
    let (most, mean) = (time(problem.most), time(problem.mean));
    let mut message = format!("Load imbalance: rank {rank} computes for {most}, and the mean is {mean}.");
    let mut facts = Vec::new();
    if let Some(excess) = &problem.stretch {
        let mean = excess.mean.map_or(String::new(), |mean| format!(", and the mean is {}", time(mean)));
        facts.push(format!("It spends {} there{mean}.", time(excess.time)));
        message += &culprit(excess.sampled_function.as_deref());
    }
    if problem.caused > Nanos(0) {
        let part = percent(share(problem.caused.0, problem.waiting.0));
        facts.push(format!("Its work causes {} of waiting, which is {part} of all.", time(problem.caused)));
    }
    let remedy = format!(
        "Move work from {} to the others: change the decomposition, or balance it as the run goes.",
        problem.slow_ranks.phrase()
    );
    Words { kind: "load_imbalance", message, evidence: facts.join(" "), remedy }
}

fn handed_over(problem: &HandedOver) -> Words {
    let (on_path, most) = (time(problem.on_path), time(problem.most));
    let evidence =
        format!("The critical path has {on_path} of computation, though no rank has more than {most}.");
    match &problem.how {
        Handover::SerialChain { ranks, waiting, is_pipeline: true } => Words {
            kind: "serial_chain",
            message: format!("A pipeline fills and drains: {} hand work on, and idle at its two ends.", ranks.phrase()),
            evidence: format!("{evidence} They wait {} for their turns.", time(*waiting)),
            remedy: "Pass the work on in more and smaller pieces, or begin the next sweep before this one has ended.".into(),
        },
        Handover::SerialChain { ranks, waiting, .. } => Words {
            kind: "serial_chain",
            message: format!(
                "A serialised chain: {} work in turn, each waiting for a message from the one before.",
                ranks.phrase()
            ),
            evidence: format!("{evidence} They wait {} for their turns.", time(*waiting)),
            remedy: "Send what the next rank needs before doing the rest of the work, pass it on in smaller \
                     pieces so that the ranks overlap, or use MPI_Scan."
                .into(),
        },
        Handover::ShiftingImbalance { sampled_function } => Words {
            kind: "shifting_imbalance",
            message: format!(
                "Shifting load imbalance: from step to step, a different rank is the slowest.{}",
                culprit(sampled_function.as_deref())
            ),
            evidence,
            remedy: "If the work moves between ranks, balance it more often, or synchronise less often so \
                     that it evens out. If it does not, other jobs or the system are disturbing the ranks."
                .into(),
        },
    }
}

fn wrong_order(rank: WorldRank, problem: &WrongOrder) -> Words {
    Words {
        kind: "wrong_order",
        message: format!(
            "Receives in the wrong order: rank {rank} waits for one message while an earlier one has no \
             receive yet."
        ),
        evidence: format!(
            "It has {} of this kind, for {} in all.",
            plural(problem.waits, "wait"),
            time(problem.time)
        ),
        remedy: "Post all the receives first with MPI_Irecv and take them as they come with MPI_Waitany, or \
                 receive with MPI_ANY_SOURCE."
            .into(),
    }
}

fn lost_cores(rank: WorldRank, problem: &LostCores) -> Words {
    let cores = plural(problem.cores, "core");
    let (kind, message, remedy) = match &problem.rival {
        Rival::Ranks(ranks) => (
            "shared_cores",
            format!("Shared cores: {} have only {cores} between them.", ranks.phrase()),
            "Start no more ranks on a host than it has cores, and bind each to its own: mpirun --bind-to core.",
        ),
        Rival::OwnThreads(threads) => (
            "shared_cores",
            format!("Shared cores: the {threads} threads of rank {rank} are bound to {cores}."),
            "Give each rank a core per thread: mpirun --map-by slot:PE=N in Open MPI, -bind-to core:N in \
             MPICH, srun --cpus-per-task N.",
        ),
        Rival::Unknown => (
            "lost_cores",
            format!("Lost cores: rank {rank} loses its core to other processes or threads."),
            "See with top what else runs on the host, ask for the whole node, and bind each rank to a core \
             of its own.",
        ),
    };
    let evidence = format!(
        "Rank {rank} waited {} for a core in {}, and was made to give way {}.",
        time(problem.lost),
        time(problem.measured),
        plural(problem.involuntary_switches, "time")
    );
    Words { kind, message, evidence, remedy: remedy.into() }
}

fn tiny_messages(rank: WorldRank, problem: &TinyMessages) -> Words {
    let (messages, bursts) = (count(problem.messages), count(problem.bursts));
    Words {
        kind: "tiny_messages",
        message: format!("Many tiny messages: rank {rank} sends {messages} where {bursts} would do."),
        evidence: format!(
            "They have {} on average, follow each other to the same rank with no reply between, and take {}.",
            bytes(problem.mean_size),
            time(problem.time)
        ),
        remedy: "Pack what goes to one rank into one buffer, or describe it with a derived datatype, and \
                 send it once."
            .into(),
    }
}

fn no_progress(rank: WorldRank, NoProgress { waiter, waits, time: stalled }: &NoProgress) -> Words {
    Words {
        kind: "no_progress",
        message: format!("No progress: rank {rank} begins a transfer and computes, and the transfer stands still meanwhile."),
        evidence: format!("Rank {waiter} waits {} for {} in all, until rank {rank} calls MPI again.", plural(*waits, "time"), time(*stalled)),
        remedy: "Call MPI_Test on the request now and then during the work, finish the transfer before the work, or turn on \
                 your MPI's progress thread.".into(),
    }
}

fn function_at(place: &Place) -> &'static str {
    place.call().map_or("MPI", |call| call.function)
}

fn latency(rank: WorldRank, place: &Place, problem: &Latency) -> Words {
    let (function, calls) = (function_at(place), plural(problem.calls, "small operation"));
    let mut evidence = format!(
        "They have {} on average, and take {} without waiting.",
        bytes(problem.mean_size),
        time(problem.time)
    );
    let remedy = if problem.mergeable * 2 >= problem.calls {
        evidence += &format!(" {} directly follow another of their kind.", count(problem.mergeable));
        format!(
            "Merge the calls that follow each other: put their values into one array, and call {function} once."
        )
    } else if problem.overlappable * 2 >= problem.time {
        evidence += &format!(" The work before them is long enough to hide {}.", time(problem.overlappable));
        "Overlap them: start each with its non-blocking form, do the work that does not need it, and then wait.".into()
    } else {
        "Communicate less often: several steps' data at once, wider halos, or more work for each rank. The saving is that of \
         making none of these calls.".into()
    };
    let message =
        format!("Latency: rank {rank} makes {calls} with {function}, and pays the network's delay for each.");
    Words { kind: "latency", message, evidence, remedy }
}

fn bandwidth(rank: WorldRank, place: &Place, problem: &Bandwidth) -> Words {
    let (calls, size) = (plural(problem.calls, "transfer"), bytes(problem.mean_size));
    let overlap = match problem.overlappable * 2 >= problem.time {
        true => "Overlap them with work, by their non-blocking forms. Or send",
        false => "Send",
    };
    Words {
        kind: "bandwidth",
        message: format!(
            "Bandwidth: rank {rank} spends its time on moving data with {}.",
            function_at(place)
        ),
        evidence: format!("{calls} of {size} on average take {} without waiting.", time(problem.time)),
        remedy: format!(
            "{overlap} less: only what has changed, in lower precision, or from a decomposition with less surface. \
             `trace-tools place` keeps the traffic within nodes. The saving is that of transfers which take no time."
        ),
    }
}

fn unexpected_messages(rank: WorldRank, problem: &UnexpectedMessages) -> Words {
    Words {
        kind: "unexpected_messages",
        message: format!("Unexpected messages: the receives of rank {rank} search a long queue of messages that came first."),
        evidence: format!(
            "{} take {}, though their messages are there. About {} are waiting at a time.",
            plural(problem.receives, "receive"),
            time(problem.time),
            count(problem.queue)
        ),
        remedy: "Post the receives before the messages come, or take the messages in the order in which they are sent.".into(),
    }
}

fn handwritten_collective(rank: WorldRank, problem: &HandwrittenCollective) -> Words {
    let (does, instead) = match (problem.sends, problem.receives) {
        (true, false) => ("sends to", "MPI_Bcast or MPI_Scatter"),
        (false, true) => ("receives from", "MPI_Gather or MPI_Reduce"),
        _ => ("sends to and receives from", "MPI_Allgather, MPI_Alltoall or MPI_Allreduce"),
    };
    let (others, messages, time) = (problem.others, plural(problem.messages, "message"), time(problem.time));
    Words {
        kind: "handwritten_collective",
        message: format!(
            "A collective written by hand: rank {rank} {does} all {others} other ranks in a loop."
        ),
        evidence: format!("Such loops have {messages} of one size, and take {time} without waiting."),
        remedy: format!("Use {instead}, which needs fewer steps and knows the network."),
    }
}

fn needless_barrier(rank: WorldRank, problem: &NeedlessBarrier) -> Words {
    let lines = Vec::from_iter(problem.meetings.iter().flatten().map(|line| line.to_string()));
    let all_lines = if lines.len() > 1 {
        format!(" The saving is that of all these: {}.", lines.join(", "))
    } else {
        String::new()
    };
    Words {
        kind: "needless_barrier",
        message: format!(
            "Barriers that order nothing: {} could go.",
            plural(problem.calls, "MPI_Barrier call")
        ),
        evidence: format!(
            "Rank {rank} spends {} in them, and no one-sided access, MPI file access, wildcard or \
             ready send comes before or after.{all_lines}",
            time(problem.time)
        ),
        remedy: "Remove the barrier, unless it orders something that MPI does not see, such as plain files \
                 or a timer. `advise --patch` prints the change."
            .into(),
    }
}

fn busy_polling(rank: WorldRank, place: &Place, problem: &BusyPolling) -> Words {
    let function = function_at(place);
    Words {
        kind: "busy_polling",
        message: format!("Busy polling: rank {rank} calls {function} over and over, and finds nothing."),
        evidence: format!("{} there take {}.", plural(problem.polls, "failed poll"), time(problem.time)),
        remedy: "If there is nothing else to do, block in MPI_Wait, MPI_Waitany or MPI_Probe. If there is, \
                 poll less often."
            .into(),
    }
}

fn sleepy_polling(rank: WorldRank, place: &Place, problem: &SleepyPolling) -> Words {
    let function = function_at(place);
    Words {
        kind: "sleepy_polling",
        message: format!(
            "Sleepy polling: rank {rank} sleeps between calls of {function}, and notices late what has come."
        ),
        evidence: format!(
            "It wakes {} to find something, after {} in those last sleeps.",
            plural(problem.times, "time"),
            time(problem.asleep)
        ),
        remedy: "Block in MPI_Wait, MPI_Waitany or MPI_Probe, or sleep for less.".into(),
    }
}

fn file_access(rank: WorldRank, problem: &FileAccess) -> Words {
    let (kind, message) = match problem.sharing.as_ref().map(|ranks| ranks.phrase()) {
        Some(ranks) => (
            "uncoordinated_io",
            format!("Uncoordinated file I/O: {ranks} share a file, each accessing it on its own."),
        ),
        None => ("small_io", format!("Small file I/O: rank {rank} reads or writes in many small pieces.")),
    };
    let remedy = if problem.is_independent {
        "Describe each rank's part with MPI_File_set_view, and move it in one collective call such as \
         MPI_File_write_all, so that MPI can join the pieces. Not every MPI and file system gains \
         that much."
    } else {
        "Collect the data in memory, and move a megabyte or more at a time."
    };
    let (calls, size) = (plural(problem.calls, "call"), bytes(problem.mean_size));
    let evidence = format!("{calls} of {size} on average take {}.", time(problem.time));
    Words { kind, message, evidence, remedy: remedy.into() }
}

fn slow_instructions(SlowInstructions { part, cpi, region }: &SlowInstructions) -> Words {
    let kind = match part.cause {
        Cause::Data => "slow_data_accesses",
        Cause::InstructionFetch => "slow_instruction_fetch",
        Cause::Branches => "slow_branches",
        Cause::Tlb => "tlb_misses",
        Cause::FloatingPoint => "slow_floating_point",
    };
    let code = region.as_ref().map_or("The computation".into(), |region| format!("Region {region}"));
    let (cause, rating) = (part.cause.name(), part.rating.name());
    Words {
        kind,
        message: format!("Slow computation: cycles are lost to {cause}."),
        evidence: format!(
            "{code} takes {cpi:.2} cycles per instruction, up to {:.2} of them for {cause} ({rating}).",
            part.cpi
        ),
        remedy: faster_instructions(part.cause).into(),
    }
}

/// What to try, with an example or a compiler flag.
fn faster_instructions(cause: Cause) -> &'static str {
    match cause {
        Cause::Data => {
            "Walk memory in the order in which it lies, and reuse it while it is in the cache: in C, \
             `for (j) for (i) a[i][j]` becomes `for (i) for (j) a[i][j]`, and the reverse in Fortran. \
             Fuse loops over the same array, or work through it in tiles."
        }
        Cause::InstructionFetch => {
            "Make the hot code smaller: move rare cases into `__attribute__((cold, noinline))` functions, \
             build with -O2 -fno-unroll-loops, or let -fprofile-generate and -fprofile-use lay it out."
        }
        Cause::Branches => {
            "Take tests out of inner loops or turn them into arithmetic: `if (x > 0) s += x;` becomes \
             `s += fmax(x, 0);`. Sort the data so that like cases come together, and try -O3 -funswitch-loops."
        }
        Cause::Tlb => {
            "Touch fewer pages at a time: make the inner loop the one with the smallest stride, allocate a \
             grid as one block, and ask for huge pages with `madvise(p, n, MADV_HUGEPAGE)` or \
             GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
        }
        Cause::FloatingPoint => {
            "Do less arithmetic, and do it in vectors: `a[i] / d` in a loop becomes `r = 1 / d` before it \
             and `a[i] * r`. Build with -O3 -march=native, and put `#pragma omp simd reduction(+:s)` \
             (-fopenmp-simd) before sums."
        }
    }
}
