//! Measures what the process uses, on the flusher's thread.

use std::path::Path;
use std::time::Instant;

use trace_format::{Header, Nanos, State, Usage};

use super::census::Census;
use super::node::NodeMeter;
use super::resources::ResourceMeter;
use crate::identity;
use crate::settings::NodeCounter;
use crate::sys::messages::say;
use crate::sys::process::{self, Tid, thread_file};

pub struct Meter {
    census: Census,
    start: Usage,
    /// The processor time at the last reading, and when that was.
    last: (Nanos, Instant),
    /// The totals at the start of `MPI_Finalize`, in which some MPIs sleep thousands of times.
    at_end: Option<Usage>,
    /// The thread that started MPI, with its run delay then and at the latest reading before the end.
    founder: Tid,
    run_delays: [Option<Nanos>; 2],
    resources: ResourceMeter,
    node: NodeMeter,
}

fn so_far() -> Usage {
    totals(&process::usage(libc::RUSAGE_SELF))
}

fn totals(used: &libc::rusage) -> Usage {
    let own = process::usage(libc::RUSAGE_THREAD);
    Usage {
        cpu: process::processor_time(used),
        involuntary_switches: used.ru_nivcsw as u64,
        // The flusher's own sleeps would pass for the program's.
        voluntary_switches: (used.ru_nvcsw - own.ru_nvcsw).max(0) as u64,
        page_faults: (used.ru_minflt + used.ru_majflt) as u64,
        ..Usage::default()
    }
}

/// The second field of `schedstat` is the nanoseconds that a thread has waited on a run queue. A kernel that
/// keeps no such figures shows zeros.
fn run_delay(thread: Tid) -> Option<Nanos> {
    let fields = thread_file(thread, "schedstat").filter(|fields| !fields.starts_with("0 "))?;
    fields.split_whitespace().nth(1)?.parse().ok().map(Nanos)
}

impl Meter {
    pub fn start(founder: Tid, header: &Header, node_counters: &[NodeCounter]) -> Self {
        let node_counters = if identity::may_be_first_on_node() { node_counters } else { &[] };
        let (node, warnings) = NodeMeter::start(node_counters, Path::new("/sys"));
        warnings.iter().filter(|_| header.rank.0 == 0).for_each(say);
        let start = so_far();
        Self {
            census: Census::start(header.thread_multiple),
            start,
            last: (start.cpu, Instant::now()),
            at_end: None,
            founder,
            run_delays: [run_delay(founder); 2],
            resources: ResourceMeter::start(),
            node,
        }
    }

    /// Stops the totals where the rank's run time ends, when the process had `used` so much.
    pub fn stop(&mut self, used: &libc::rusage) {
        self.run_delay();
        self.at_end = Some(totals(used));
    }

    /// Lets them run again, for a session that begins after MPI was finished.
    pub fn resume(&mut self) {
        self.at_end = None;
        self.resources.change_thread();
    }

    /// Brings a state's resources and its node's readings up to date, unless the rank's run time has ended.
    pub fn measure(&mut self, state: &mut State) {
        if self.at_end.is_none() {
            state.resources = self.resources.read().or(state.resources.take());
            state.node = self.node.read();
        }
    }

    /// How long the thread that started MPI has waited for a core.
    pub fn run_delay(&mut self) -> Option<Nanos> {
        let [at_start, latest] = &mut self.run_delays;
        if self.at_end.is_none() {
            *latest = run_delay(self.founder).or(*latest);
        }
        Some((*latest)? - (*at_start)?)
    }

    pub fn read(&mut self) -> Usage {
        let (now, start) = (so_far(), self.start);
        let (cpu, at) = std::mem::replace(&mut self.last, (now.cpu, Instant::now()));
        let total = self.at_end.unwrap_or(now);
        Usage {
            cpu: total.cpu - start.cpu,
            involuntary_switches: total.involuntary_switches - start.involuntary_switches,
            voluntary_switches: total.voluntary_switches.saturating_sub(start.voluntary_switches),
            page_faults: total.page_faults - start.page_faults,
            recent_cpu: now.cpu - cpu,
            recent: Nanos(at.elapsed().as_nanos() as u64),
            threads: self.census.count(),
            threads_at_start: self.census.founders(),
        }
    }
}
