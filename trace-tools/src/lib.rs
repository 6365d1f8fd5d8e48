//! Reads mpitrace's traces and answers questions about them.
//!
//! Data flows one way: `load`, `matching`, `analysis`, then `report` or `export`. An analysis returns
//! a plain value and never prints; a renderer never computes. `cli` ties them to commands.

pub mod analysis;
pub mod cli;
pub mod explore;
pub mod export;
mod few;
pub mod launch;
pub mod load;
pub mod matching;
pub mod page;
pub mod planning;
pub mod progress;
pub mod report;
pub mod saving;
pub mod settings;
pub mod slice;
pub mod symbols;
pub mod units;

/// It is quick with small blocks and asks the kernel for huge pages, both of which speed up a wide replay.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
