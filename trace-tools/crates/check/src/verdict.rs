//! The answer of a check in a sentence or two.

use trace_base::units::{self, RankSet};

use crate::{Check, Doing, Severity};

/// `suspicion` tells of a deadlock that only another thread could undo.
pub(crate) fn of(check: &Check, suspicion: Option<String>, knows_the_past: bool) -> String {
    let count = |severity: Severity| {
        let count = check.findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| units::plural(count as u64, severity.name()))
    };
    let counts: Vec<_> =
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(count).collect();
    let counts = match counts.is_empty() {
        true if !check.states.is_empty() => None,
        true if !knows_the_past => Some("The job has finished.".into()),
        true if check.not_checked.is_empty() => Some("Nothing wrong was found.".into()),
        true => Some("Nothing wrong was found in what could be checked.".into()),
        false => Some(counts.join(", ") + "."),
    };
    state(check, suspicion).into_iter().chain(counts).collect::<Vec<_>>().join(" ")
}

/// How an unfinished job stands.
fn state(check: &Check, suspicion: Option<String>) -> Option<String> {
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
    } else if let Some(suspicion) = suspicion {
        suspicion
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
