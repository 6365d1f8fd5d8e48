//! What a trace is, and how it is written and read. This crate knows no MPI library.
//!
//! A call is a [`Shape`] (function, site and a list of [`Action`]s) plus its times. The tracer puts
//! calls into a [`ring`], the flusher turns the ring's [segments](codec::segment) into [blocks](codec::block) of a rank's
//! [`file`], and [`RankTrace`] reads them back. `docs/dev/format.md` gives the byte layouts.
//!
//! Each module uses only those before it in this order: `model`, `kernel`, `codec`, `sums`, `ring`, `settings`, `file`, `builder`.

pub mod builder;
pub mod codec;
pub mod file;
pub mod kernel;
pub mod model;
pub mod ring;
pub mod settings;
pub mod sums;

pub use codec::block::Block;
pub use codec::news::News;
pub use codec::prefetch::prefetch;
pub use codec::samples::{NamedFrame, Sample, SampleSource, SampledFrame, Samples};
pub use codec::teams::{Opened, TeamWork, WorkSlice};
pub use codec::template::{Rewriter, Template};
pub use codec::words::{Head, MAX_SHAPE_WORDS};
pub use file::{BatchRef, BlockRef, Problem, RankTrace, ReadError};
pub use model::action::*;
pub use model::buffer_use::*;
pub use model::counter::{Counter, Vendor};
pub use model::definitions::*;
pub use model::event::*;
pub use model::function::*;
pub use model::header::*;
pub use model::ids::*;
pub use model::layout::*;
pub use model::objection::*;
pub use model::post_mortem::*;
pub use model::process::*;
pub use model::ranks::*;
pub use model::recording::*;
pub use model::resources::*;
pub use model::retention::*;
pub use model::state::*;
pub use model::tag_and_size::TagAndSize;
pub use model::time::*;
