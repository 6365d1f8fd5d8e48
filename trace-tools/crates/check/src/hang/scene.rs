//! Where every rank of an unfinished job stands.

use std::time::SystemTime;

use rayon::prelude::*;
use trace_format::Nanos;
use trace_load::Run;

use super::ledger::Ledger;
use super::waits::{self, Wait};
use crate::call_ref::CallRef;

/// Where every rank stands, by position.
pub(crate) struct Scene<'a> {
    pub(super) run: &'a Run,
    pub(super) nows: Vec<Nanos>,
    pub(super) ledgers: Vec<Ledger>,
    pub(super) waits: Vec<Vec<Wait>>,
    /// Whether a thread that does not wait may yet call MPI.
    pub(super) free_threads: Vec<bool>,
}

impl<'a> Scene<'a> {
    pub fn of(run: &'a Run, opened: Option<SystemTime>) -> Self {
        let nows: Vec<_> = run.ranks.iter().map(|rank| waits::now(rank, opened)).collect();
        let ledgers: Vec<_> =
            run.ranks.par_iter().zip(&nows).map(|(rank, &now)| Ledger::of(rank, now)).collect();
        let waits: Vec<_> =
            (0..nows.len()).map(|at| waits::waits(&run.ranks[at], &ledgers[at], nows[at])).collect();
        let free_threads =
            run.ranks.iter().zip(&waits).map(|(rank, waits)| waits::has_free_thread(rank, waits)).collect();
        Self { run, nows, ledgers, waits, free_threads }
    }

    pub fn last_calls(&self) -> Vec<Option<CallRef>> {
        self.ledgers.iter().map(|ledger| ledger.last).collect()
    }
}
