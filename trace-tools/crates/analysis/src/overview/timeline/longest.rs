//! The longest waits of a replay.

use std::cmp::Reverse;

use trace_format::Nanos;

use crate::totals::Merge;
use crate::waits::{Observer, Wait};

const KEPT: usize = 1000;

#[derive(Default)]
pub struct Longest {
    /// The longest waits, and some more.
    waits: Vec<Wait>,
    /// No shorter wait is among the longest.
    least: Nanos,
}

impl Longest {
    fn trim(&mut self) {
        self.waits.sort_unstable_by_key(|wait| (Reverse(wait.time), wait.span.start, wait.rank, wait.thread));
        self.waits.truncate(KEPT);
        self.least = self.waits.get(KEPT - 1).map_or(Nanos(0), |last| last.time);
    }

    /// The longest first.
    pub fn finish(mut self) -> Vec<Wait> {
        self.trim();
        self.waits
    }
}

impl Observer for Longest {
    fn wait(&mut self, wait: &Wait) {
        if wait.time >= self.least {
            self.waits.push(wait.clone());
            if self.waits.len() >= 2 * KEPT {
                self.trim();
            }
        }
    }
}

impl Merge for Longest {
    fn merge(mut self, other: Self) -> Self {
        self.waits.extend(other.waits);
        self
    }
}
