//! Counts the polls of a run that go without clock reads and without a frame.

use super::layout::{Header, at};
use super::words::{Word, load, store};

/// Allows some polls that are just like the last timed one. Any event of the thread withdraws that.
#[derive(Clone, Copy)]
pub struct UntimedPolls {
    header: &'static Header,
    /// The count of the polls' fold, and that fold's number from 1.
    calls: &'static Word,
    fold: u64,
}

impl UntimedPolls {
    pub(super) fn new(header: &'static Header, calls: &'static Word, index: usize) -> Self {
        Self { header, calls, fold: index as u64 + 1 }
    }

    /// Whether one more poll of the `run` that this was given for is allowed.
    #[inline(always)]
    pub fn allow_one(&self, run: usize) -> bool {
        load(self.calls) < load(&self.header[at::LIMITS + run])
    }

    /// Shows a poll as in progress.
    #[inline(always)]
    pub fn enter(&self) {
        store(&self.header[at::POLLING], self.fold);
    }

    /// Whether one is.
    pub fn is_entered(&self) -> bool {
        load(&self.header[at::POLLING]) == self.fold
    }

    /// Counts it as one that found nothing.
    #[inline(always)]
    pub fn count(&self) {
        store(self.calls, load(self.calls) + 1);
    }

    /// Shows it as no longer in progress.
    #[inline(always)]
    pub fn leave(&self) {
        store(&self.header[at::POLLING], 0);
    }
}
