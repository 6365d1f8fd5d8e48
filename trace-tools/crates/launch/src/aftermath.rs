//! Puts the trace of a job that has ended in order.

use trace_format::Process;
use trace_format::file::Collected;
use trace_format::file::Ending;
use trace_load::Run;

/// Collects the rings that the run has on this node, and leaves word that its ranks on other nodes
/// are gone too. Afterwards the run must be opened again to show that.
pub fn settle(run: &Run) -> Collected {
    let traces = || run.ranks.iter().map(|rank| &rank.trace);
    let mut collected = Collected::default();
    for trace in traces().filter(|trace| trace.ending != Ending::Finished) {
        collected.add_rank(&trace.path, &trace.header);
    }
    let observer = Process::current();
    let mut unseen = traces().filter(|trace| trace.header.process.is_running(&observer).is_none());
    if let Some(trace) = unseen.find(|trace| trace.ending == Ending::Running) {
        // Without the mark, the ranks only count as dead a little later.
        _ = trace.mark_job_ended();
    }
    collected
}
