//! The wrappers, a file per family. Each says only what is particular to its function.
//!
//! A wrapper runs before the real call. It pushes the call's actions, which show in the trace while
//! the call is in progress, and leaves a step for afterwards with `Call::then`. It must not read an
//! argument that MPI ignores, and must be able to run twice (see `Call::may_ask`).

mod collectives;
mod communicators;
mod completion;
mod datatypes;
mod environment;
mod fast;
mod files;
mod objects;
mod one_sided;
mod point_to_point;
mod probes;
mod requests;
