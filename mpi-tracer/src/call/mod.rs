//! The one way through a call.
//!
//! ```text
//! path -> plan -> ring: in progress -> MPI -> effect on the tables -> ring: event
//! ```
//!
//! The call's path and raw arguments lead to a [plan]. If the thread has none for them, a [miss] has the
//! function's [row] [describe] the call. All that follows is the same either way.
//!
//! This code is written once for any row. The commonest rows have it compiled for themselves, where their
//! roles are constants, and the others share one copy.
//!
//! Our own steps run under `catch_unwind`, and a panic in them ends the recording and nothing else.
//! MPI's step does not, since a C++ error handler may throw through it.

mod completion;
mod describe;
mod effects;
mod miss;
mod plan;
mod plans;
mod polls;
mod row;
mod stopwatch;
mod thread;
mod unusual;
mod verdicts;
mod way;

pub use describe::{Amount, Call, Payload};
pub use polls::poll_untimed;
pub use row::{Effect, Row};
pub use stopwatch::time_call;
pub use thread::Thread;
pub use verdicts::{judge_local, object_to_local};
pub use way::{record, record_any, record_start, record_thrown};
