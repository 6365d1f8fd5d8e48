//! An answer that compares times across hosts, and says so if their clocks were aligned from a sample.

use std::io;

use serde::Serialize;
use trace_replay::clocks::Clocks;

use super::{Csv, Render, Screen};

/// An answer from corrected clocks.
#[derive(Serialize)]
pub struct Timed<T> {
    /// Whether the correction rests on a sample of the traffic.
    pub clocks_sampled: bool,
    /// The answer.
    #[serde(flatten)]
    pub answer: T,
}

impl<T> Timed<T> {
    /// An answer that was found with these clocks.
    pub fn new(clocks: &Clocks, answer: T) -> Self {
        Self { clocks_sampled: clocks.sampled, answer }
    }
}

impl<T: Render> Render for Timed<T> {
    fn table(&self, screen: &mut Screen<'_>) {
        if self.clocks_sampled {
            screen.line("The run is huge, so the hosts' clocks were aligned from a sample of its traffic.");
        }
        self.answer.table(screen);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        self.answer.csv(csv)
    }
}
