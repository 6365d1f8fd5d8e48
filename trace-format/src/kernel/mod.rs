//! What the tracer and the tools both ask the kernel.

pub mod files;
pub mod memory_limit;
