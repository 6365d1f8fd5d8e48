//! Tells the start of each request how it will end.
//!
//! A trace has a receive's envelope and a collective's operation at their starts, and OTF2 at their ends. Records are
//! held back in a window, within which most requests end. The outcomes of the others are kept for the next pass.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use trace_format::ThreadId;

use super::record::{Outcome, Record, Timed};

const WINDOW: usize = 1 << 12;

/// The id of a request whose start the archive lacks.
const NEVER_STARTED: u64 = u64::MAX;

/// The outcomes of one rank's requests that outlast the window.
pub type FarOutcomes = FxHashMap<u64, Outcome>;

pub struct Lookahead<'a, I> {
    records: I,
    window: VecDeque<Timed>,
    /// How many records have left the window. A request's new id is the place of its start among all records.
    passed: u64,
    /// By the archive's id, which a writer may use again and on several threads: who started it, and the new id.
    open: FxHashMap<u64, Vec<(ThreadId, u64)>>,
    far: &'a mut FarOutcomes,
}

impl<'a, I> Lookahead<'a, I> {
    pub fn new(records: I, far: &'a mut FarOutcomes) -> Self {
        Self { records, window: VecDeque::new(), passed: 0, open: FxHashMap::default(), far }
    }

    /// The new id of the request that a thread means: its own, or else another thread's.
    fn find(&mut self, thread: ThreadId, request: u64, ends: bool) -> Option<u64> {
        let starts = self.open.get_mut(&request)?;
        let place = starts.iter().position(|start| start.0 == thread).unwrap_or(0);
        let (_, id) = if ends { starts.swap_remove(place) } else { starts[place] };
        if starts.is_empty() {
            self.open.remove(&request);
        }
        Some(id)
    }

    fn take_in(&mut self, mut timed: Timed) {
        match &mut timed.record {
            Record::Start { request, outcome, .. } => {
                let (id, starts) =
                    (self.passed + self.window.len() as u64, self.open.entry(*request).or_default());
                // An earlier request with this id has ended without a record.
                starts.retain(|start| start.0 != timed.thread);
                starts.push((timed.thread, id));
                (*request, *outcome) = (id, self.far.get(&id).copied());
            }
            Record::Rename { old, new } => {
                let renamed = self.find(timed.thread, *old, true);
                self.open.extend(renamed.map(|id| (*new, vec![(timed.thread, id)])));
            }
            Record::Test(request) => {
                *request = self.find(timed.thread, *request, false).unwrap_or(NEVER_STARTED)
            }
            Record::End(request, ending) => {
                *request = self.find(timed.thread, *request, true).unwrap_or(NEVER_STARTED);
                match request.checked_sub(self.passed).map(|place| self.window.get_mut(place as usize)) {
                    Some(Some(Timed { record: Record::Start { outcome, .. }, .. })) => {
                        *outcome = Some(*ending)
                    }
                    Some(_) => {}
                    None => _ = self.far.insert(*request, *ending),
                }
            }
            _ => {}
        }
        self.window.push_back(timed);
    }
}

impl<I: Iterator<Item = Timed>> Iterator for Lookahead<'_, I> {
    type Item = Timed;

    #[inline]
    fn next(&mut self) -> Option<Timed> {
        while self.window.len() < WINDOW
            && let Some(timed) = self.records.next()
        {
            self.take_in(timed);
        }
        self.window.pop_front().inspect(|_| self.passed += 1)
    }
}
