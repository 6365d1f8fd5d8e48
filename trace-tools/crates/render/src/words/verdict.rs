//! The answer of a check in a sentence or two.

use trace_base::units::{self, RankSet};
use trace_check::{Check, Doing, NotChecked, Severity};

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
        true if check.not_checked.is_none() => Some("Nothing wrong was found.".into()),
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
    Some(if check.states.is_empty() {
        return None;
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
    } else if !check.running {
        "The job ended early, and shows no deadlock.".into()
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
        NotChecked::MissingCalls => "The calls that are not in the trace, and so hidden deadlocks, races, \
                                     unmatched messages and some leaks."
            .into(),
        NotChecked::MissingRanks => "Races, and all that involves a rank without a trace.".into(),
        NotChecked::LaterRaces => {
            "Races, from where the trace no longer shows the order of the calls.".into()
        }
        NotChecked::RacesBeyond(ranks) => {
            format!("Races on all but the first {ranks} ranks that use wildcards.")
        }
    }
}
