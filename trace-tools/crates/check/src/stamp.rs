//! What an operation tells its partners in the strict replay.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_format::{Action, WorldRank};
use trace_replay::{Side, Start};

use crate::call_ref::CallRef;
use crate::vector_clock::{Components, VectorClock, Witness};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// The action that begins the operation.
    pub action: Action,
    /// Its place among the operations that its rank has begun.
    pub post: u64,
    /// What precedes its start.
    pub after: VectorClock,
    /// Whether its partner may really be another.
    pub is_ambiguous: bool,
    /// The [lane](crate::vector_clock::Lanes) of a synchronous send to a rank with wildcards.
    pub lane: Option<u32>,
    /// A member's part in a collective.
    pub part: Option<Rc<Part>>,
}

/// What a member brings to a collective.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Its `Give`s and `Take`s.
    pub blocks: Vec<Action>,
    /// Whether an earlier collective of its rank on the communicator has failed.
    pub is_out_of_step: bool,
    /// What precedes its entry, unless nothing does. Merged stamps have each member's.
    pub clocks: BTreeMap<WorldRank, VectorClock>,
}

/// The end of a synchronous send, if its receiver's wildcards are followed.
#[inline(always)]
pub(crate) fn witness_of_send(send: &Side<Stamp>, components: &Components) -> Option<Witness> {
    let component = components.of_lane(send.rank, send.stamp.lane? as usize)?;
    Some(Witness { component, count: send.stamp.post + 1 })
}

impl Default for Stamp {
    fn default() -> Self {
        let (post, after, is_ambiguous, lane, part) = Default::default();
        Self { action: Action::Begin, post, after, is_ambiguous, lane, part }
    }
}

impl Stamp {
    #[inline(always)]
    pub fn new(start: &Start<'_>, post: u64, after: VectorClock) -> Self {
        Self { action: *start.action, post, after, is_ambiguous: start.ambiguous, lane: None, part: None }
    }
}

impl From<&Side<Stamp>> for CallRef {
    fn from(side: &Side<Stamp>) -> Self {
        let &Side { rank, thread, function, site, start, end, .. } = side;
        Self { rank, thread, function, site, start, end, action: Some(side.stamp.action) }
    }
}
