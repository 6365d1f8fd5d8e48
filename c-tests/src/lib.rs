//! The harness of the end-to-end tests: builds a small program, runs it as a user would, and reads the
//! answers of `trace-tools`. Run `cargo build` first, since Cargo does not build other packages' binaries.
//!
//! ```ignore
//! on_each_mpi(|job| {
//!     job.run("patterns/ring.c", 3, &[]);
//!     assert_eq!(job.matrix(&[]), cells([(0, 1, 20, 960), (1, 2, 20, 960), (2, 0, 20, 960)]));
//! });
//! ```

mod answers;
mod job;
mod mpi;
mod paths;
mod process;
mod program;

pub use answers::{Matrix, cells};
pub use job::{Job, on_each_mpi, on_open_mpi};
pub use mpi::{Family, Mpi};
pub use paths::{library, line_of, python, source, tool};
pub use process::{Outcome, Running, wait_until};
pub use serde_json::{Value, json};
