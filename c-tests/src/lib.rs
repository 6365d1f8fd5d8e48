//! The harness of the end-to-end tests: builds a small program, runs it as a user would, and reads the
//! answers of `trace-tools`. Run `cargo build` first, since Cargo does not build other packages' binaries.
//!
//! ```ignore
//! on_each_mpi(|job| {
//!     job.run("patterns/ring.c", 3, &[]);
//!     assert_eq!(job.matrix(&[]), ring(3, 20, 960));
//! });
//! ```

mod answers;
mod job;
mod mpi;
mod paths;
mod process;
mod program;
mod random;
mod simulation;
mod skip;

pub use answers::{Matrix, cells, list, number, ring};
pub use job::{Job, UNSUPPORTED, on_each_mpi, on_open_mpi};
pub use mpi::{Family, Mpi};
pub use paths::{java_bindings, library, line_of, python, python_extension, source, tool};
pub use process::{Outcome, Running, wait_until};
pub use random::{RandomProgram, seeds};
pub use serde_json::{Value, json};
pub use simulation::simulate;
pub use skip::skip;
