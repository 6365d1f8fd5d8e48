//! What the standard demands of each function's arguments, a file for each chapter.
//!
//! A call is judged where it misses the cache, before MPI sees it, so the verdict is in the trace even if MPI
//! then ends the process. A rule reads only arguments that are significant on this rank, and asks MPI only
//! about handles that are known to be alive. Nothing here changes what the call does.

mod buffers;
mod collectives;
mod communicators;
mod datatypes;
mod files;
mod handles;
mod judge;
mod objections;
mod one_sided;
mod operations;
mod point_to_point;
mod prototype;
mod requests;
mod storage;
mod topologies;

pub use datatypes::note_handed_out;
pub use judge::{Judge, Rule};
pub use objections::object;
pub use requests::request_breach;
pub use storage::{Claim, Claimant};
use trace_format::Function;

/// The rule for a function, if its arguments have one.
pub const fn of(function: Function) -> Option<Rule> {
    let function = function.base();
    let chapters = [
        point_to_point::rule(function),
        requests::rule(function),
        collectives::rule(function),
        datatypes::rule(function),
        communicators::rule(function),
        topologies::rule(function),
        one_sided::rule(function),
        files::rule(function),
    ];
    let mut chapter = 0;
    while chapter + 1 < chapters.len() && chapters[chapter].is_none() {
        chapter += 1;
    }
    chapters[chapter]
}
