//! Where each thread of an unfinished rank is: in a call, or at a place in the program that a backtrace shows.

use trace_analysis::samples;
use trace_base::order::Order;
use trace_format::*;
use trace_load::{Rank, Run};

use super::Scene;
use super::waits::SECOND;
use crate::call_ref::CallRef;

/// Where one thread is.
#[derive(Clone, Copy)]
pub(crate) struct Whereabouts<'a> {
    /// Its call. Outside any, that has the stack as its site and [`Function::NONE`].
    pub call: CallRef,
    /// What shows that stack.
    pub backtrace: Option<&'a Backtrace>,
}

impl<'a> Whereabouts<'a> {
    fn outside(rank: &Rank, (backtrace, site): (&'a Backtrace, SiteId)) -> Self {
        let (thread, at) = (backtrace.thread.unwrap_or_default(), rank.timebase.time(backtrace.at));
        let call =
            CallRef { thread, start: at, end: at, ..CallRef::timeless(rank, Function::NONE, site, None) };
        Self { call, backtrace: Some(backtrace) }
    }

    /// Where the thread was that had a rank's last words. If that is inside MPI, it is the program's call.
    pub fn at_end(rank: &'a Rank) -> Option<Self> {
        let (backtrace, site) = rank.trace.backtraces().find(|(backtrace, _)| backtrace.has_last_words)?;
        let is_its_call = |call: &Event<'_>| backtrace.is_in_mpi && Some(call.thread) == backtrace.thread;
        Some(match rank.open_calls().filter(is_its_call).last() {
            Some(event) => {
                Self { call: CallRef::of(rank, &event, event.shape.actions.first()), backtrace: None }
            }
            None => Self::outside(rank, (backtrace, site)),
        })
    }

    /// The name of the library's function that the thread is in, such as `sleep`, outside any recorded call.
    pub fn callee(&self, run: &Run) -> Option<String> {
        let (module, address) = self.backtrace?.callee_address()?;
        let frames = run.symbols.binaries.frames(module, address);
        let name = &frames.last().filter(|function| function.has_name())?.caller;
        // The C library's and MPI's functions each have several names.
        let name = name.strip_prefix("__GI_").unwrap_or(name).trim_start_matches('_');
        Some(name.strip_prefix("PMPI_").map_or(name.into(), |rest| format!("MPI_{rest}")))
    }
}

impl<'a> Scene<'a> {
    /// Those of a rank's threads whose place is known. The first has crashed, or else has waited longest.
    pub(crate) fn whereabouts(&self, at: usize) -> Vec<Whereabouts<'a>> {
        let (rank, ledger) = (&self.run.ranks[at], &self.ledgers[at]);
        let mut waits = Vec::from_iter(&self.waits[at]);
        waits.order_by_key(|wait| wait.since);
        let is_current = |(backtrace, _): &(&Backtrace, SiteId)| {
            let polls = ledger.polls.iter().filter(|polls| Some(polls.call.thread) == backtrace.thread);
            let last_call = polls.map(|polls| polls.call.end).fold(ledger.last_return, Nanos::max);
            backtrace.has_last_words || rank.timebase.time(backtrace.at) >= last_call
        };
        let candidates = (Whereabouts::at_end(rank).filter(|_| crash_of(rank).is_some()).into_iter())
            .chain(waits.into_iter().map(|wait| Whereabouts { call: wait.call, backtrace: None }))
            .chain(rank.trace.backtraces().filter(is_current).map(|it| Whereabouts::outside(rank, it)));
        let thread = |it: &Whereabouts<'_>| it.backtrace.map_or(Some(it.call.thread), |seen| seen.thread);
        let mut threads = rustc_hash::FxHashSet::default();
        candidates.filter(|it| threads.insert(thread(it))).collect()
    }

    /// The functions of a rank's last sample since it left MPI, outermost first, if it is being sampled.
    pub(super) fn last_sample(&self, at: usize) -> Vec<String> {
        let (rank, mut functions) = (&self.run.ranks[at], Vec::new());
        let since =
            self.ledgers[at].last.map_or(Nanos(0), |call| call.end).max(rank.last_heard() - SECOND * 15);
        samples::for_each(self.run, rank, since..Nanos(u64::MAX), |sample| functions.clone_from(sample.path));
        functions
    }
}

/// The signal that has ended a rank, if that reports a fault.
pub(crate) fn crash_of(rank: &Rank) -> Option<Crash> {
    match (rank.trace.state.last_words, &rank.trace.ending) {
        (Some(LastWords::Crashed(crash)), file::Ending::Died | file::Ending::Exited) => Some(crash),
        _ => None,
    }
}

/// Whether a fault of its own has ended a rank. It was then not waiting, whatever call it was in.
pub(crate) fn has_crashed(rank: &Rank) -> bool {
    crash_of(rank).is_some_and(|crash| crash.cause != CrashCause::Sent)
}
