//! Removes from a C program the statements that its communication does not depend on. `model` builds on that.
//!
//! ```text
//! project -> parse -> assumptions -> lower -> need -> rewrite -> folder
//!            (ir)    (checks, fix,  (graph,     \---> explain, keepers -> summary
//!                     convergence)   pointers, control)
//! ```
//!
//! A statement that stays has two levels of need. To *run* safely it needs its addresses, divisors and
//! conditions. Its *values* are needed only if something needed reads them; otherwise they may be rubbish.

mod assumptions;
mod checks;
mod compiler;
mod control;
mod convergence;
mod explain;
mod fates;
mod fix;
mod folder;
mod graph;
mod ir;
mod keepers;
mod known;
mod lower;
mod model;
mod need;
mod parse;
mod pointers;
mod probes;
mod project;
mod rewrite;
mod slicing;
mod summary;
mod text;
mod traced;
mod trial;
mod verify;
mod workspace;

pub use self::fix::FixedLoop;
pub use self::model::*;
pub use self::project::Sources;
pub use self::slicing::{Counts, Request, slice};
pub use self::summary::*;
pub use self::trial::Trial;
pub use self::verify::verify;
