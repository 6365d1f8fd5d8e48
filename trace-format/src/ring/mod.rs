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
mod collect;
mod drain;
mod files;
mod folds;
mod frames;
mod layout;
mod pace;
mod producer;
mod snapshot;
#[cfg(all(test, not(feature = "loom")))]
mod tests;
#[cfg(all(test, feature = "loom"))]
mod under_loom;
mod untimed;
mod words;

pub use cache::GOLDEN;
pub use collect::{Collected, collect, collect_abandoned, make_private_folder, memory_folder};
pub use drain::Drain;
pub use files::{Owner, path};
pub(crate) use files::{Remainder, remainders};
pub use folds::Pacing;
pub use frames::{MOST_VALUES, Ticket};
pub use layout::{Geometry, RUNS, Ring};
pub use producer::{Flusher, Producer};
pub use untimed::UntimedPolls;
