//! How events are written down: as words in a segment, and as columns in a block.

pub mod block;
pub(crate) mod compression;
pub(crate) mod news;
pub(crate) mod prefetch;
pub(crate) mod record;
pub(crate) mod samples;
pub mod segment;
pub(crate) mod teams;
pub(crate) mod template;
pub(crate) mod words;
