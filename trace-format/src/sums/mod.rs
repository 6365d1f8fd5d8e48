//! What is summed over events: traffic, totals and checkpoints.

pub mod checkpoint;
pub mod lent;
pub mod totals;
pub mod traffic;
