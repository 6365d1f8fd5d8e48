//! The commands of `trace-tools` and `trace-tools-mpi`.
//!
//! A command parses its arguments, calls an analysis and renders the answer. The work is in `crates/`.

pub mod commands;

/// mimalloc is quick with small blocks and asks the kernel for huge pages, both of which speed up a wide replay.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
