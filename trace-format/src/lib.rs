//! What a trace is, and how it is written and read. This crate knows no MPI library.
//!
//! A call is a [`Shape`] (function, site and a list of [`Action`]s) plus its times. The tracer puts
//! calls into a [`ring`], the flusher turns the ring's [`segment`]s into [`block`]s of a rank's
//! [`file`], and [`RankTrace`] reads them back. `docs/format.md` gives the byte layouts.

mod action;
pub mod batch;
pub mod block;
pub mod builder;
pub mod checkpoint;
mod compression;
mod counter;
mod definitions;
mod event;
pub mod file;
mod function;
mod header;
mod ids;
pub mod names;
mod packed;
mod prefetch;
mod process;
mod ranks;
mod record;
mod recording;
mod retention;
pub mod ring;
mod samples;
pub mod schedule;
pub mod secrets;
pub mod segment;
pub mod settings;
mod state;
mod time;
pub mod totals;
pub mod traffic;
pub mod typed;
pub mod user;
mod words;

pub use action::*;
pub use block::Block;
pub use counter::Counter;
pub use definitions::*;
pub use event::*;
pub use file::{BlockRef, Problem, RankTrace, ReadError, SamplesRef};
pub use function::*;
pub use header::*;
pub use ids::*;
pub use packed::{Envelope, Packed};
pub use prefetch::prefetch;
pub use process::*;
pub use ranks::*;
pub use recording::*;
pub use retention::*;
pub use samples::{Sample, SampleSource, SampledFrame, Samples};
pub use state::*;
pub use time::*;
pub use words::Head;
