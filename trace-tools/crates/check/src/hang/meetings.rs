//! The calls that make a communicator among ranks that find each other by a tag: the leaders in
//! `MPI_Intercomm_create`, and the members in `MPI_Comm_create_group`.
//!
//! While in such a call, each rank has a `Probe` for the next of those ranks, so that they form a ring. The
//! call can end once every rank of the ring is in it with the same tag.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{Action, Family, Function, Tag};
use trace_load::GlobalComm;

use super::Scene;
use crate::Mismatch;
use crate::call_ref::CallRef;

/// Whether an operation is the part of such a call that looks for the next rank.
pub(super) fn is_meeting(operation: &CallRef) -> bool {
    matches!(operation.action, Some(Action::Probe(_))) && operation.function.family() != Family::Probe
}

/// That operation of the rank at this position, if it is in such a call.
pub(super) fn meeting_of(scene: &Scene<'_>, at: usize) -> Option<CallRef> {
    let mut ways = scene.waits.get(at)?.iter().flat_map(|wait| &wait.ways);
    ways.find_map(|(_, operations)| operations.last().copied().filter(is_meeting))
}

fn terms(scene: &Scene<'_>, meeting: &CallRef) -> Option<(Function, Option<GlobalComm>, Tag)> {
    let message = meeting.message()?;
    Some((meeting.function, meeting.owner(scene.run).comm(message.comm), message.tag))
}

fn next(scene: &Scene<'_>, meeting: &CallRef) -> Option<usize> {
    scene.run.position(meeting.named_peer(meeting.owner(scene.run))?)
}

/// For each rank in such a call that has been asked about, the first of its ring that is not.
#[derive(Default)]
pub(super) struct Absentees(FxHashMap<usize, Option<usize>>);

impl Absentees {
    /// Gives nothing if all are there, or if the ring leads to a rank without a trace.
    pub fn first(&mut self, scene: &Scene<'_>, at: usize, meeting: &CallRef) -> Option<usize> {
        let (mut present, mut last) = (FxHashSet::from_iter([at]), *meeting);
        let absentee = loop {
            let Some(other) = next(scene, &last).filter(|&other| other != at) else { break None };
            let theirs =
                meeting_of(scene, other).filter(|theirs| terms(scene, theirs) == terms(scene, meeting));
            match (theirs, self.0.get(&other)) {
                (None, _) => break Some(other),
                (_, Some(&known)) => break known,
                // The ring closes without this rank, whose group is another.
                _ if !present.insert(other) => return Some(other),
                (Some(theirs), None) => last = theirs,
            }
        };
        self.0.extend(present.into_iter().map(|rank| (rank, absentee)));
        absentee
    }
}

/// The same call of the next rank, and the one argument that keeps the two apart.
pub(super) fn near_miss(scene: &Scene<'_>, meeting: &CallRef) -> Option<(CallRef, Mismatch)> {
    let theirs = meeting_of(scene, next(scene, meeting)?)?;
    let ((function, comm, tag), (their_function, their_comm, their_tag)) =
        (terms(scene, meeting)?, terms(scene, &theirs)?);
    match (function == their_function, comm == their_comm, tag == their_tag) {
        (true, true, false) => Some((theirs, Mismatch::Tag)),
        (true, false, true) => Some((theirs, Mismatch::Communicator)),
        _ => None,
    }
}
