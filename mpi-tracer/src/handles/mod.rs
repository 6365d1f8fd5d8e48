//! What we know of the application's handles. The tables belong to the process, and one lock covers
//! them, which is never held while MPI works.

mod comms;
mod datatypes;
mod derived;
mod freed;
mod in_flight;
mod layouts;
mod long_waits;
mod others;
mod queue;
mod request;
mod requests;
mod skipped;

use std::ops::Range;
use std::sync::LazyLock;

pub use comms::{CommInfo, Comms};
pub use datatypes::{Datatypes, Placement, TypeInfo};
use derived::DerivedTypes;
pub use derived::{Content, TypeTraits};
use freed::Freed;
pub use in_flight::{InFlight, Persistent, Report};
pub use long_waits::LongWaits;
use others::Others;
pub use request::{COUNTED, Likeness, Pending, Request, TO_BE_COUNTED, Traits, reference};
pub use requests::Requests;
use rustc_hash::FxHashMap;
pub use skipped::{Queues, Tally};
use trace_format::{Activity, Head, Message, RequestId};

use crate::abi::Handle;
use crate::sys::biased_lock::BiasedLock;

pub static HANDLES: LazyLock<BiasedLock<Handles>> = LazyLock::new(|| BiasedLock::new(Handles::default()));

/// All the tables.
#[derive(Default)]
pub struct Handles {
    pub comms: Comms,
    pub datatypes: Datatypes,
    pub derived: DerivedTypes,
    pub freed: Freed,
    pub in_flight: InFlight,
    pub long_waits: LongWaits,
    /// The receive that a matched probe posted for each `MPI_Message`, and what it found.
    pub messages: FxHashMap<Handle, (RequestId, Message)>,
    pub others: Others,
    /// For each window on a stack, that stack's addresses above its base. Once the stack pointer is among them, the
    /// function that had the memory has returned.
    pub stack_windows: FxHashMap<Handle, Range<u64>>,
}

/// Lists the requests that threads await in long arrays. Any thread may call this.
pub fn list_awaited(threads: &mut [Activity]) {
    let has_truncated = |thread: &Activity| {
        let shapes =
            thread.calls.iter().map(|call| &call.shape).chain(thread.folds.iter().map(|fold| &fold.shape));
        shapes.into_iter().any(|shape| shape[0] & Head::TRUNCATED != 0)
    };
    if threads.iter().any(has_truncated) {
        HANDLES.visit(|tables| {
            threads.iter_mut().for_each(|it| tables.in_flight.list_awaited(&tables.long_waits, it))
        });
    }
}
