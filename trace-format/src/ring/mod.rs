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
mod copy;
mod drain;
mod files;
mod folds;
mod layout;
mod outermost;
mod producer;
mod snapshot;
#[cfg(test)]
mod tests;
mod variants;

pub use cache::Numbered;
pub use collect::{Collected, collect, memory_folder};
pub use copy::GOLDEN;
pub use drain::Drain;
pub use files::{Owner, path};
pub(crate) use files::{Remainder, remainders};
pub use layout::{Geometry, MAX_ENVELOPES, Ring};
pub use outermost::Outermost;
pub use producer::{Flusher, Producer, Ticket};
pub use variants::{Reference, Template};
