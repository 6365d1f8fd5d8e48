//! The table of MPI's functions, a file for each chapter of the standard.
//!
//! A row gives the role of each argument, and describes a call before the real one is made. The actions
//! that it pushes show in the trace while the call is in progress. It must not read an argument that MPI
//! ignores, and must be able to run twice (see [`Call::may_ask`](crate::call::Call::may_ask)).

mod blocks;
mod buffers;
mod collectives;
mod communicators;
mod completion;
mod datatypes;
mod environment;
mod files;
mod local;
mod objects;
mod one_sided;
mod point_to_point;
mod probes;
mod requests;
