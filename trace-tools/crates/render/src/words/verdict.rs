//! The answer of a check in a sentence or two.

use trace_base::units::{self, RankSet};
use trace_check::{Check, Doing, Kind, NotChecked, Severity};

use super::faults::message;

pub(super) fn of(check: &Check) -> String {
    let count = |severity: Severity| {
        let count = check.findings.iter().filter(|finding| finding.kind.severity() == severity).count();
        (count > 0).then(|| units::plural(count as u64, severity.name()))
    };
    let counts: Vec<_> =
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(count).collect();
    let counts = match counts.is_empty() {
        true if !check.states.is_empty() => None,
        true if !check.replayed => Some("The job has finished.".into()),
        true if check.not_checked.iter().all(|&what| what == NotChecked::Buffers) => {
            Some("Nothing wrong was found.".into())
        }
        true => Some("Nothing wrong was found in what could be checked.".into()),
        false => Some(counts.join(", ") + "."),
    };
    state(check).into_iter().chain(counts).collect::<Vec<_>>().join(" ")
}

/// How an unfinished job stands.
fn state(check: &Check) -> Option<String> {
    let who = |states: &[Doing]| {
        let groups = check.states.iter().filter(|group| states.contains(&group.state));
        let ranks: RankSet = groups.flat_map(|group| group.ranks.iter()).collect();
        (!ranks.is_empty()).then(|| ranks.phrase())
    };
    let first_of = |kind: Kind| check.findings.iter().find(|finding| finding.kind == kind);
    let calls = check.states.iter().filter(|group| group.inside).filter_map(|group| group.call.as_ref());
    let start = calls.map(|call| call.function).find(|function| function.starts_with("MPI_Init"));
    Some(if check.states.is_empty() {
        return None;
    } else if let Some(crash) = first_of(Kind::Crash).filter(|crash| !crash.ranks.is_empty()) {
        format!("The job crashed on {}.", crash.ranks.phrase())
    } else if check.hangs && check.running {
        "The job hangs for good.".into()
    } else if check.hangs {
        "The job hung until it was ended.".into()
    } else if let Some(ranks) = who(&[Doing::Aborted]) {
        format!("The job was ended by MPI_Abort on {ranks}.")
    } else if let Some((ranks, deadlock)) = &check.but_for_threads {
        format!(
            "No deadlock is certain, since another thread of {} could still call MPI. If none does: {}",
            ranks.phrase(),
            message(deadlock)
        )
    } else if !check.running && !check.has_errors() && who(&[Doing::Dead]).is_some() {
        "The job was ended from outside while it made progress.".into()
    } else if let Some(start) = start.filter(|_| !check.running) {
        format!("The job hung in {start} until it was ended.")
    } else if !check.running {
        "The job ended early, and shows no deadlock.".into()
    } else if let Some(start) = start {
        match check.missing_ranks.is_empty() {
            true => format!("The job waits in {start}, which every rank has reached."),
            false => {
                format!("The job waits in {start}. There is no sign yet of {}.", check.missing_ranks.phrase())
            }
        }
    } else if first_of(Kind::PollingStandstill).is_some() {
        "The job hangs, unless a loop of polls has a time limit of its own.".into()
    } else if let Some(ranks) = who(&[Doing::Dead, Doing::Exited]) {
        format!("The job has lost {ranks}.")
    } else if let Some(slow) =
        who(&[Doing::Computing, Doing::Idle]).filter(|_| check.longest_wait().is_some())
    {
        format!("No deadlock: the others wait while {slow} can still go on outside MPI.")
    } else if check.standstill().is_some() {
        "Every rank waits in MPI, but no deadlock is certain: a transfer or a file may still end the wait."
            .into()
    } else {
        "The job is running.".into()
    })
}

/// What follows "Not checked:".
pub(super) fn not_checked(what: NotChecked) -> String {
    match what {
        NotChecked::Summary => "All but hangs: MPITRACE_MODE=summary keeps no events.".into(),
        NotChecked::LongPast => "The job's past, since it is long. --full checks that too.".into(),
        NotChecked::Imported => "Datatypes, sizes, arguments, buffers, races, one-sided accesses and leaks: \
                                 an imported archive does not have what that takes."
            .into(),
        NotChecked::MissingCalls => "The calls that are not in the trace, and so hidden deadlocks, races, \
                                     unmatched messages and some leaks."
            .into(),
        NotChecked::MissingRanks => "Races, and all that involves a rank without a trace.".into(),
        NotChecked::LastCalls => {
            "The last calls of dead ranks whose rings are on other nodes. `collect` there adds those.".into()
        }
        NotChecked::Leftovers => "Leaks and unmatched messages of the ranks that have not finished.".into(),
        NotChecked::Threads => "Hidden deadlocks on the ranks with several threads in MPI.".into(),
        NotChecked::Signatures => "The types of messages whose datatype's signature is not known.".into(),
        NotChecked::Buffers => {
            "Buffers that overlap or change while in use. MPITRACE_CHECK=buffers records those.".into()
        }
        NotChecked::LaterRaces => {
            "Races, from where the trace no longer shows the order of the calls.".into()
        }
        NotChecked::SomeAccesses => {
            "Conflicts among some one-sided accesses: the run has too many, or the trace \
                                     does not show their order."
                .into()
        }
        NotChecked::RacesBeyond(ranks) => {
            format!("Races on all but the first {ranks} ranks that use wildcards.")
        }
    }
}
