//! What a wrapper describes a call with.
//!
//! A description notes which arguments it has read. Those in the key decide which later calls it holds for,
//! and tags and counts are followed beside the key. Once it has read anything else, such as a pointer
//! or the tables' changing parts, it holds for this call only.

use std::ffi::c_int;
use std::sync::Arc;

use trace_format::ring::Producer;
use trace_format::*;

use crate::abi::{Abi, Arguments, Array, Handle, Role, SeenArray};
use crate::features::{Features, selection};
use crate::flusher::FLUSHER;
use crate::handles::{CommInfo, Handles, Pending, Placement, Request, TypeInfo};
use crate::sites::Paths;
use crate::state::{Recorder, WORLD};
use crate::sys::{clock, lock};

/// One call, in the hands of its wrapper.
pub struct Call<'a> {
    pub function: Function,
    pub recorder: &'static Recorder,
    pub draft: &'a mut Draft,
    pub producer: &'a mut Producer,
    pub paths: &'a mut Paths,
    pub(super) features: &'a mut Features,
    pub(super) args: Arguments<'a>,
    pub(super) tables: &'a mut Handles,
}

/// What is to be done at later points of a call.
#[derive(Clone, Copy, Default)]
pub struct Steps {
    /// Once the ring shows the call as in progress.
    pub once_entered: Option<fn()>,
    pub on_success: Option<fn(&mut Call<'_>)>,
    /// It is given the error, and says whether the call did something all the same. If not, or with no
    /// such step, its actions are dropped.
    pub on_failure: Option<fn(&mut Call<'_>, c_int) -> bool>,
    /// Once the ring has the event of a call that has succeeded.
    pub once_recorded: Option<fn()>,
}

impl Steps {
    pub(super) fn follow_success(&self) -> bool {
        self.on_success.is_some() || self.once_recorded.is_some()
    }
}

/// The description so far.
#[derive(Default)]
pub struct Draft {
    pub head: Head,
    pub actions: Vec<Action>,
    pub steps: Steps,
    /// The communicator, window or file last looked up.
    pub comm: CommInfo,
    /// A handle that the real call overwrites.
    pub noted: Handle,
    /// The receive that a matched probe posted for the call's message, and what it found.
    pub matched: Option<(RequestId, Message)>,
    /// The actions of each start of a persistent request that is being made.
    pub for_starts: Vec<Action>,
    /// The call's buffers, and those of each such start, if buffers are being checked.
    pub placements: Vec<Placement>,
    pub placements_for_starts: Vec<Placement>,
    /// Whether the call has polled and found nothing.
    pub is_failed_poll: bool,
    /// When MPI was called, and when it returned.
    pub start: Ticks,
    pub end: Ticks,
    pub(super) is_hidden: bool,
    /// Whether MPI has accepted the arguments, so that asking about them is safe.
    pub(super) is_accepted: bool,
    pub(super) needs_second_look: bool,
    pub(super) can_repeat: bool,
    /// Whether a tag or a count from beside the key was read, and how each action's size follows the counts.
    pub(super) varies: bool,
    pub(super) scales: Vec<Scale>,
    /// A bit for each role that was read.
    read: u64,
    pub(super) arrays: Vec<SeenArray>,
    /// The handles that the description depends on, and those whose meaning the call ends.
    pub(super) looked_up: Vec<Handle>,
    pub(super) freed: Vec<Handle>,
}

impl Draft {
    pub(super) fn restart(&mut self, head: Head, is_hidden: bool) {
        self.clear();
        self.arrays.clear();
        self.looked_up.clear();
        (self.head, self.is_hidden, self.steps, self.comm) =
            (head, is_hidden, Steps::default(), CommInfo::default());
        (self.is_accepted, self.needs_second_look, self.can_repeat, self.read) = (false, false, true, 0);
        self.varies = false;
    }

    /// Takes every action back.
    pub fn clear(&mut self) {
        self.actions.clear();
        self.scales.clear();
        self.placements.clear();
    }

    pub(super) fn has_read(&self, role: Role) -> bool {
        self.read >> role as u8 & 1 != 0
    }
}

/// The bytes for each of a call's `Count` and of its `ReceiveCount`. For the target of a one-sided access, the
/// first are those for each of its `TargetCount`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scale([u64; 2]);

impl Scale {
    /// The size in a call. A negative count gives an absurd one.
    #[inline(always)]
    pub(super) fn bytes(self, args: Arguments<'_>) -> u64 {
        let part = |role, unit: u64| (args.count(role) as u64).wrapping_mul(unit);
        part(Role::Count, self.0[0]).wrapping_add(part(Role::ReceiveCount, self.0[1]))
    }

    /// The size of one side of a one-sided access. The atomic calls that have no counts have fixed sizes.
    #[inline(always)]
    pub(super) fn accessed_bytes(self, args: Arguments<'_>, is_target: bool) -> u64 {
        match (args.has(Role::Count), is_target) {
            (false, _) => self.0[0],
            (true, false) => self.bytes(args),
            (true, true) => (args.count(Role::TargetCount) as u64).wrapping_mul(self.0[0]),
        }
    }
}

/// How many elements a buffer has.
#[derive(Clone, Copy)]
pub enum Amount {
    /// As many as an argument says.
    Of(Role),
    Exactly(u64),
    /// So many in every call of a one-sided function without counts.
    Always(u64),
}

/// The size and type of a buffer.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Payload {
    pub bytes: Bytes,
    pub datatype: DatatypeId,
    scale: Scale,
}

/// Reading the arguments.
impl<'a> Call<'a> {
    pub fn abi(&self) -> &'static Abi {
        self.args.abi
    }

    pub fn has(&self, role: Role) -> bool {
        self.args.has(role)
    }

    /// Whether the call leaves its operations to a request.
    pub fn is_pending(&self) -> bool {
        self.has(Role::NewRequest)
    }

    /// Notes that the description holds for this call only.
    pub fn holds_only_once(&mut self) {
        self.draft.can_repeat = false;
    }

    /// All the arguments, for a description that holds for this call only.
    pub fn args(&mut self) -> Arguments<'a> {
        self.holds_only_once();
        self.args
    }

    /// The arguments, to read the one with `role`.
    fn reading(&mut self, role: Role) -> Arguments<'a> {
        self.draft.read |= 1 << role as u8;
        self.draft.can_repeat &= role.is_in_key();
        self.args
    }

    pub fn int(&mut self, role: Role) -> c_int {
        self.reading(role).int(role)
    }

    pub fn count(&mut self, role: Role) -> u64 {
        self.reading(role).count(role).max(0) as u64
    }

    pub fn handle(&mut self, role: Role) -> Handle {
        self.reading(role).handle(role)
    }

    pub fn peer(&mut self, role: Role) -> Peer {
        self.abi().peer(self.int(role))
    }

    pub fn tag(&mut self, role: Role) -> Tag {
        self.draft.varies = true;
        self.abi().tag(self.args.int(role))
    }

    pub fn displacement(&mut self) -> i64 {
        self.draft.varies = true;
        self.reading(Role::Displacement).count(Role::Displacement)
    }

    pub fn reduction(&mut self) -> ReduceOp {
        self.abi().reduction(self.handle(Role::Op))
    }

    pub fn is_in_place(&mut self) -> bool {
        self.reading(Role::SendBuffer).is_in_place()
    }

    /// An array. Its length may follow from the communicator, which must be known.
    pub fn array(&mut self, role: Role) -> Array<'a> {
        let (array, seen) = self.args.see(role);
        if !self.draft.has_read(role) {
            self.draft.read |= 1 << role as u8;
            self.draft.arrays.push(seen);
        }
        array
    }

    /// The size and type of a buffer. The type of an empty one may be anything, and is not asked about.
    pub fn payload(&mut self, amount: Amount, datatype: Handle) -> Payload {
        let (count, beside_key) = match amount {
            Amount::Always(count) => (count as i64, None),
            Amount::Of(role @ (Role::Count | Role::TargetCount)) => (self.args.count(role), Some(0)),
            Amount::Of(role @ Role::ReceiveCount) => (self.args.count(role), Some(1)),
            Amount::Of(role) => (self.count(role) as i64, None),
            Amount::Exactly(count) => (count.min(i64::MAX as u64) as i64, None),
        };
        let known = self.tables.datatypes.get(datatype).or_else(|| self.learn_datatype(datatype, count > 0));
        let (TypeInfo { id, size }, mut scale) = (known.unwrap_or_default(), Scale::default());
        if let Some(side) = beside_key {
            scale.0[side] = if count < 0 { 0 } else { size.0 };
            self.draft.varies = true;
            self.draft.can_repeat &= known.is_some() && count >= 0;
        }
        if let Amount::Always(count) = amount {
            scale.0[0] = (size * count).0;
            self.draft.can_repeat &= known.is_some();
        }
        if self.draft.looked_up.last() != Some(&datatype) {
            self.draft.looked_up.push(datatype);
        }
        Payload { bytes: size * count.max(0) as u64, datatype: id, scale }
    }

    /// The [`payload`](Self::payload) of a buffer, with a type that has its layout. A summary has no use for that.
    pub fn laid_out_payload(&mut self, amount: Amount, datatype: Handle) -> Payload {
        let payload = self.payload(amount, datatype);
        if self.recorder.config.retention == Retention::Totals {
            return payload;
        }
        let laid_out = self.tables.datatypes.laid_out(datatype, self.args.abi, self.producer);
        Payload { datatype: laid_out.map_or(payload.datatype, |(id, _)| id), ..payload }
    }

    /// A message on the call's communicator, window or file, which must have been looked up.
    pub fn message(&mut self, amount: Amount, datatype: Role, peer: Role, tag: Tag) -> (Message, Payload) {
        let peer = self.peer(peer);
        let datatype = (peer != Peer::Null).then(|| self.handle(datatype));
        let payload = datatype.map(|datatype| self.payload(amount, datatype)).unwrap_or_default();
        (
            Message { comm: self.draft.comm.id, peer, tag, bytes: payload.bytes, datatype: payload.datatype },
            payload,
        )
    }

    /// Whether MPI has accepted the arguments. If not, the call is described again once it has.
    pub fn may_ask(&mut self) -> bool {
        self.draft.needs_second_look |= !self.draft.is_accepted;
        self.draft.is_accepted
    }

    /// For wrappers that cannot run twice, and look at their handles again by themselves.
    pub fn describe_only_once(&mut self) {
        self.draft.needs_second_look = false;
    }
}

/// Writing the description.
impl Call<'_> {
    pub fn site(&self) -> SiteId {
        self.draft.head.site()
    }

    pub fn push(&mut self, action: Action) {
        self.push_with(action, Payload::default());
    }

    /// Adds an action whose size is that of `payload`.
    pub fn push_with(&mut self, action: Action, payload: Payload) {
        self.draft.scales.resize(self.draft.actions.len(), Scale::default());
        self.draft.scales.push(payload.scale);
        self.draft.actions.push(action);
    }

    /// Whether the call's buffers are to be noted.
    pub fn checks_buffers(&self) -> bool {
        self.recorder.config.options.checks_buffers
    }

    /// Notes that the call reads (`Out`) or writes (`In`) `count` elements at `address`.
    pub fn note_buffer(&mut self, direction: Direction, address: usize, count: u64, datatype: Handle) {
        self.holds_only_once();
        let bytes = self.payload(Amount::Exactly(count), datatype).bytes;
        if bytes > Bytes(0)
            && let Some((id, datatype)) =
                self.tables.datatypes.laid_out(datatype, self.args.abi, self.producer)
        {
            let buffer =
                LocalBuffer { direction, address: address as u64, bytes, datatype: id, operation: 0 };
            match self.draft.placements.last_mut() {
                Some(last) if last.is_continued_by(&buffer) => last.buffer.bytes += bytes,
                _ => self.draft.placements.push(Placement { buffer, datatype }),
            }
        }
    }

    /// Notes the call's `nth` buffer, if buffers are being checked.
    pub fn note_nth_buffer(&mut self, direction: Direction, nth: usize, amount: Amount, datatype: Role) {
        if self.checks_buffers() {
            let count = match amount {
                Amount::Of(role) => self.count(role),
                Amount::Exactly(count) | Amount::Always(count) => count,
            };
            self.note_buffer(direction, self.args.buffer(nth), count, self.args.handle(datatype));
        }
    }

    /// Sets what is done if the real call succeeds.
    pub fn then(&mut self, step: fn(&mut Call<'_>)) {
        self.draft.steps.on_success = Some(step);
    }
}

/// Looking up handles, and changing the tables.
impl Call<'_> {
    /// All the tables, for a description that holds for this call only.
    pub fn tables(&mut self) -> &mut Handles {
        self.holds_only_once();
        self.tables
    }

    /// Notes that a handle no longer means what it did.
    pub fn forget(&mut self, handle: Handle) {
        self.draft.freed.push(handle);
    }

    /// A datatype that we did not see being made: a predefined one, as a rule. Unless it `is_needed`, MPI
    /// may have ignored it.
    fn learn_datatype(&mut self, handle: Handle, is_needed: bool) -> Option<TypeInfo> {
        let abi = self.abi();
        if !(abi.predefined.basic_type(handle).is_some() || is_needed && self.may_ask()) {
            return None;
        }
        let (size, name) = (abi.ask.type_size(handle), abi.ask.type_name(handle));
        let signature = if name.starts_with("MPI_") { Signature::Named(name) } else { Signature::Unknown };
        Some(self.define_datatype(handle, Datatype { size, signature, layout: None }))
    }

    pub fn define_datatype(&mut self, handle: Handle, datatype: Datatype) -> TypeInfo {
        self.tables.datatypes.insert(handle, datatype, self.producer)
    }

    /// Looks up the call's communicator.
    pub fn communicator(&mut self) -> CommInfo {
        let handle = self.handle(Role::Comm);
        let can_repeat = self.draft.can_repeat;
        // One that we did not see being made, such as a spawned world's parent, has no site to blame for a leak.
        if self.object(HandleKind::Communicator, handle).id == CommId::NONE && self.may_ask() {
            self.draft.comm = self.adopt_communicator(handle, Err(String::new()), SiteId::NONE);
            self.draft.can_repeat = can_repeat;
        }
        self.draft.comm
    }

    /// Looks up the call's communicator, window or file, without asking MPI about it.
    pub fn object(&mut self, kind: HandleKind, handle: Handle) -> CommInfo {
        let known = self.tables.comms.get(kind, handle);
        self.draft.looked_up.push(handle);
        self.draft.can_repeat &= known.is_some();
        self.draft.comm = known.unwrap_or_default();
        self.draft.comm
    }

    /// The sources and destinations of the topology of the call's communicator.
    pub fn neighbours(&mut self) -> Arc<[Vec<c_int>; 2]> {
        let (abi, comm) = (self.abi(), self.handle(Role::Comm));
        let ask = || abi.ask.neighbours(comm, abi.constants.topologies).into();
        let details = self.tables.comms.details(self.draft.comm.id);
        details.map(|details| details.neighbours.get_or_insert_with(ask).clone()).unwrap_or_default()
    }

    /// The world ranks of a valid group.
    pub fn members(&self, group: Handle) -> Members {
        let (abi, sessions) = (self.abi(), lock(&self.recorder.sessions));
        let world = match sessions.last() {
            Some(&session) if !WORLD.is_running() => abi.ask.session_world(session),
            _ => WORLD.is_running().then(|| abi.ask.group(abi.constants.comm_world)),
        };
        let ranks = world.map(|world| abi.ask.translate(group, world.handle())).unwrap_or_default();
        ranks.into_iter().map(|rank| u32::try_from(rank).ok().map(WorldRank)).collect()
    }

    /// Defines a valid communicator, with its origin or else the tag that its members agreed on.
    pub fn adopt_communicator(
        &mut self,
        handle: Handle,
        origin: Result<Origin, String>,
        site: SiteId,
    ) -> CommInfo {
        let ask = &self.abi().ask;
        let group = ask.group(handle);
        let members = self.members(group.handle());
        let remote = ask.remote_group(handle).map(|remote| self.members(remote.handle()));
        let origin = origin.unwrap_or_else(|tag| self.tables.comms.agree(&members, &remote, tag));
        let definition = Comm { kind: HandleKind::Communicator, origin, members, remote, site };
        self.define_comm(handle, CommRank(ask.group_rank(group.handle())), definition)
    }

    /// Defines a communicator, window or file in which this process has `rank`.
    pub fn define_comm(&mut self, handle: Handle, rank: CommRank, definition: Comm) -> CommInfo {
        // Another thread may have freed one with the same handle, and not have said so yet.
        if self.tables.comms.get(definition.kind, handle).is_some() {
            self.forget(handle);
        }
        let id = self.tables.comms.next_id();
        self.producer.define(&Definition::Comm(id, definition.clone()));
        self.tables.comms.insert(handle, id, rank, definition)
    }

    /// Adds the actions of one start of a request, if it is a persistent one. The call starts so many before it.
    pub fn push_start(&mut self, request: Handle, before: u32) {
        self.draft.looked_up.push(request);
        let Some(persistent) = self.tables.in_flight.persistent.get(&request) else {
            return self.holds_only_once();
        };
        self.draft.actions.extend(&persistent.actions);
        for mut placement in persistent.placements.iter().cloned() {
            placement.buffer.operation = before;
            self.draft.placements.push(placement);
        }
    }

    /// The id of the first operation that the call starts.
    pub fn first_request(&self) -> RequestId {
        let next = self.producer.next_request();
        if self.draft.is_hidden {
            RequestId { thread: selection::stand_in(&self.draft.actions), ..next }
        } else {
            next
        }
    }

    /// The request, and any second operation, that `actions` start once MPI has stored a handle at `address`.
    pub fn request_of(&self, actions: &[Action], address: usize) -> Option<(Request, Option<Pending>)> {
        let mut started = actions.iter().filter_map(|action| Pending::started_by(action, self.draft.head));
        Some((Request::new(started.next()?, self.first_request(), address, self.draft.end), started.next()))
    }
}

/// Steering the recording.
impl Call<'_> {
    /// Pauses or resumes it, from the end of this call.
    pub fn switch_recording(&mut self, on: bool) {
        selection::switch(on, self.draft.end, self.producer, &mut self.tables.in_flight.skipped);
    }

    /// Notes that the rank's run time ends with the start of this call.
    pub fn end_run_time(&mut self) {
        self.holds_only_once();
        self.features.finalizing(self.producer, &mut self.tables.in_flight.skipped);
        FLUSHER.get().inspect(|flusher| flusher.finalizing(clock::now(self.recorder.clock)));
    }
}
