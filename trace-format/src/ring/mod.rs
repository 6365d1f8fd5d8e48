//! A thread's ring: memory that one producer fills, one flusher drains, and a reader can look into
//! through its file, whether the process lives or not.
//!
//! ```text
//! | header | owner | calls in progress | open folds | segment | segment | ... |
//! ```
//!
//! The producer writes first and then publishes with one store to the header's cursor, which says
//! at once how much of the open segment is valid, which folds are open and how many calls are in
//! progress. So at any instant each call is in exactly one of those places.

mod cache;
mod files;
mod folds;
mod frames;
pub(crate) mod layout;
mod pace;
mod producer;
pub(crate) mod snapshot;
#[cfg(all(test, not(feature = "loom")))]
mod tests;
#[cfg(all(test, feature = "loom"))]
mod under_loom;
mod untimed;
mod words;

pub use cache::GOLDEN;
pub(crate) use files::{EXTENSION, Remainder, RingFile, remainders};
pub use files::{Owner, path};
pub use folds::Pacing;
pub use frames::{MOST_VALUES, Ticket};
pub use layout::{Geometry, RUNS, Ring};
pub use producer::{Flusher, Producer};
pub use untimed::UntimedPolls;
