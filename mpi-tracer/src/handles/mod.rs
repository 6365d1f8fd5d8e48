//! What we know of the application's handles. The tables belong to the process; under
//! `MPI_THREAD_MULTIPLE` a lock covers them, which is never held while MPI works.

mod comms;
mod datatypes;
mod fresh;
mod others;
mod requests;

pub use comms::{CommInfo, Comms};
pub use datatypes::{Datatypes, TypeInfo};
pub use fresh::{Fresh, FreshRequests, Origin};
pub use others::Others;
pub use requests::{Entry, Index, Operations, Persistent, Requests};
use rustc_hash::FxHashMap;
use trace_format::{Message, RequestId};

use crate::abi::Handle;

/// All the tables.
#[derive(Default)]
pub struct Handles {
    pub comms: Comms,
    pub datatypes: Datatypes,
    pub requests: Requests,
    /// The receive that a matched probe posted for each `MPI_Message`, and what it found.
    pub messages: FxHashMap<Handle, (RequestId, Message)>,
    pub others: Others,
}
