//! A run as tables, each a stream of batches of columns. `docs/export.md` describes the columns.
//!
//! Parquet files are written from these, and the Python module hands them to Arrow as they are.

mod batch;
mod calls;
mod files;
mod messages;
mod names;
mod rows;
mod samples;
#[cfg(test)]
mod tests;
mod waits;

use std::cell::Cell;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use trace_load::exchange::Exchange;
use trace_load::{Filter, Run};

pub use batch::{Batch, Bitmap, Column, Dictionary, Field, Kind, Values};
use rows::Rows;

/// Takes each batch of a table, and says whether it wants more.
pub type Take<'a> = &'a mut dyn FnMut(Batch) -> ControlFlow<()>;

/// What the rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// Calls of MPI.
    Calls,
    /// Matched messages. The filter applies to their sends, as in `matrix`.
    Messages,
    /// Single waits.
    Waits,
    /// Stack samples.
    Samples,
    /// Accesses to files that do not go through MPI.
    Files,
}

impl Table {
    /// Every table.
    pub const ALL: [Self; 5] = [Self::Calls, Self::Messages, Self::Waits, Self::Samples, Self::Files];

    /// So many rows make a batch that is quick to fill, and takes a few megabytes.
    pub const BATCH_ROWS: usize = 1 << 15;

    /// Its name, such as `calls`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Messages => "messages",
            Self::Waits => "waits",
            Self::Samples => "samples",
            Self::Files => "files",
        }
    }

    /// Its columns.
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Calls => calls::FIELDS,
            Self::Messages => messages::FIELDS,
            Self::Waits => waits::FIELDS,
            Self::Samples => samples::FIELDS,
            Self::Files => files::FIELDS,
        }
    }

    /// Gives the rows that `filter` keeps to `take`, at most `batch_rows` at a time, on the calling thread.
    /// A stop is no error. The run's clocks should have been [corrected](trace_replay::clocks::correct).
    pub fn stream(self, run: &Run, filter: &Filter, batch_rows: usize, take: Take<'_>) -> Result<()> {
        let stopped = Cell::new(false);
        let mut rows = Rows::new(self.fields(), batch_rows.max(1), take, &stopped);
        let mut replayed = Ok(());
        match self {
            Self::Calls => calls::fill(run, filter, &mut rows),
            Self::Messages => replayed = messages::fill(run, filter, &mut rows, &mut Until(&stopped)),
            Self::Waits => replayed = waits::fill(run, filter, &mut rows, &mut Until(&stopped)),
            Self::Samples => samples::fill(run, filter, &mut rows),
            Self::Files => files::fill(run, filter, &mut rows),
        }
        if !stopped.get() {
            replayed?;
            rows.hand_over();
        }
        Ok(())
    }
}

/// The only worker of a replay, which gives up once a flag is set.
struct Until<'a>(&'a Cell<bool>);

impl Exchange for Until<'_> {
    fn worker(&self) -> usize {
        0
    }

    fn workers(&self) -> usize {
        1
    }

    fn swap(&mut self, parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        Ok(parcels)
    }

    fn go_on(&self) -> Result<()> {
        ensure!(!self.0.get(), "no more rows are wanted");
        Ok(())
    }
}
