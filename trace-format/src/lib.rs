//! What a trace is, and how it is written and read. This crate knows no MPI library.
//!
//! A call is a [`Shape`] (function, site and a list of [`Action`]s) plus its times. The tracer puts
//! calls into a [`ring`], the flusher turns the ring's [`segment`]s into [`block`]s of a rank's
//! [`file`], and [`RankTrace`] reads them back. `docs/dev/format.md` gives the byte layouts.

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
mod news;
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
mod template;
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
pub use news::News;
pub use prefetch::prefetch;
pub use process::*;
pub use ranks::*;
pub use recording::*;
pub use retention::*;
pub use samples::{Sample, SampleSource, SampledFrame, Samples};
pub use state::*;
pub use template::{Rewriter, TagAndSize, Template};
pub use time::*;
pub use words::Head;
