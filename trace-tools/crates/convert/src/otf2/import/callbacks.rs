//! What OTF2 calls with each definition and record that it reads. The parameters are those of its version 3 headers.

use std::ffi::{CStr, c_char, c_int, c_void};

use rustc_hash::FxHashMap;

use super::raw::{self, RawDefinitions};
use super::record::{Envelope, OneSided, Outcome, Record, Started};
use crate::otf2::collectives::Ending;
use crate::otf2::library::{Handle, Library};

const GO_ON: c_int = 0;
const MEASUREMENT_ON: u8 = 1;
const LOCK_SHARED: u8 = 1;
/// Keeps the ids of the messages of matched probes apart from those of requests.
const MESSAGE: u64 = 1 << 63;
const ATOMIC_ACCUMULATE: u8 = 0;

/// Where the records of one location go, each with its time in the archive's ticks.
pub struct Inbox<'a> {
    pub library: &'a Library,
    /// The members of each metric.
    pub metrics: &'a FxHashMap<u32, Vec<u32>>,
    pub records: Vec<(u64, Record)>,
}

/// The arguments that all records have.
struct Delivery<'a, 'i> {
    inbox: &'a mut Inbox<'i>,
    time: u64,
    attributes: Handle,
}

impl Delivery<'_, '_> {
    fn add(&mut self, record: Record) {
        self.inbox.records.push((self.time, record));
    }

    fn add_with_attributes(&mut self, record: Record) {
        let library = self.inbox.library;
        // SAFETY: the list is the one that OTF2 gave with this record. A value is a union of 8 bytes.
        unsafe {
            for index in 0..(library.AttributeList_GetNumberOfElements)(self.attributes) {
                let (mut id, mut kind, mut value) = (0, 0, 0);
                (library.AttributeList_GetAttributeByIndex)(
                    self.attributes,
                    index,
                    &mut id,
                    &mut kind,
                    &mut value,
                );
                self.add(Record::Attribute(id, value));
            }
        }
        self.add(record);
    }

    fn add_metric(&mut self, metric: u32, values: &[u64]) {
        for (&member, &value) in self.inbox.metrics.get(&metric).into_iter().flatten().zip(values) {
            self.add(Record::Metric(member, value));
        }
    }

    fn start(&mut self, request: u64, what: Started) {
        self.add(Record::Start { request, what, outcome: None });
    }

    fn on_window(&mut self, window: u32, what: OneSided) {
        self.add(Record::OneSided(window, what));
    }
}

/// # Safety
/// Unless `count` is 0, `first` points to so many values, which outlive the result.
unsafe fn list<'a, T>(first: *const T, count: impl Into<u32>) -> &'a [T] {
    match count.into() {
        0 => &[],
        // SAFETY: the caller's promise.
        count => unsafe { std::slice::from_raw_parts(first, count as usize) },
    }
}

/// Sets the callbacks for records, whose user data must be an [`Inbox`].
pub fn set_for_records(library: &Library, callbacks: Handle) {
    macro_rules! records {
        ($to:ident: $($name:ident($($argument:ident: $type:ty),*) => $body:expr;)*) => {$({
            unsafe extern "C" fn callback(
                _location: u64, time: u64, _position: u64, inbox: *mut c_void, attributes: Handle,
                $($argument: $type),*
            ) -> c_int {
                // SAFETY: the user data is an inbox that nothing else uses while OTF2 reads.
                let mut $to = Delivery { inbox: unsafe { &mut *inbox.cast() }, time, attributes };
                $body;
                GO_ON
            }
            library.set_callback("EvtReader", stringify!($name), callbacks, callback as *const c_void);
        })*};
    }
    records! { to:
        ProgramBegin(name: u32, _count: u32, _arguments: *const u32) => to.add(Record::Program(name));
        MeasurementOnOff(mode: u8) => to.add(Record::Switch(mode == MEASUREMENT_ON));
        Metric(metric: u32, count: u8, _types: *const u8, values: *const u64) => {
            // SAFETY: OTF2 gives `count` values, each a union of 8 bytes.
            to.add_metric(metric, unsafe { list(values, count) })
        };
        Enter(region: u32) => to.add_with_attributes(Record::Enter(region));
        Leave(region: u32) => to.add(Record::Leave(region));
        CallingContextEnter(context: u32, _distance: u32) => to.add_with_attributes(Record::EnterContext(context));
        CallingContextLeave(context: u32) => to.add(Record::LeaveContext(context));
        CallingContextSample(context: u32, _distance: u32, generator: u32) =>
            to.add_with_attributes(Record::Sample { context, generator });

        MpiSend(peer: u32, comm: u32, tag: u32, bytes: u64) => to.add(Record::Send(Envelope { peer, comm, tag, bytes }));
        MpiRecv(peer: u32, comm: u32, tag: u32, bytes: u64) =>
            to.add(Record::Receive(Envelope { peer, comm, tag, bytes }));
        MpiIsend(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) =>
            to.start(request, Started::Send(Envelope { peer, comm, tag, bytes }));
        MpiIsendComplete(request: u64) => to.add(Record::End(request, Outcome::Sent));
        MpiIrecvRequest(request: u64) => to.start(request, Started::Receive);
        MpiIrecv(peer: u32, comm: u32, tag: u32, bytes: u64, request: u64) =>
            to.add(Record::End(request, Outcome::Received(Envelope { peer, comm, tag, bytes })));
        MpiRequestTest(request: u64) => to.add(Record::Test(request));
        MpiRequestCancelled(request: u64) => to.add(Record::End(request, Outcome::Cancelled));
        MpiProbe(peer: u32, comm: u32, tag: u32, message: u64) => match (message, Envelope { peer, comm, tag, bytes: 0 }) {
            (u64::MAX, found) => to.add(Record::Found(found)),
            (_, found) => to.start(MESSAGE | message, Started::Matched(found)),
        };
        MpiMrecv(message: u64, bytes: u64) => to.add(Record::End(MESSAGE | message, Outcome::Claimed(bytes)));
        MpiImrecvRequest(message: u64, new: u64) => to.add(Record::Rename { old: MESSAGE | message, new });
        MpiImrecv(request: u64, bytes: u64) => to.add(Record::End(request, Outcome::Claimed(bytes)));

        MpiCollectiveBegin() => to.add(Record::CollectiveBegin);
        MpiCollectiveEnd(op: u8, comm: u32, root: u32, sent: u64, received: u64) =>
            to.add(Record::CollectiveEnd(comm, Ending { op, root, sent, received }));
        NonBlockingCollectiveRequest(request: u64) => to.start(request, Started::Collective);
        NonBlockingCollectiveComplete(op: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64) =>
            to.add(Record::End(request, Outcome::Collective(comm, Ending { op, root, sent, received })));

        RmaPut(window: u32, target: u32, bytes: u64, _id: u64) =>
            to.on_window(window, OneSided::Access { target, put: Some(bytes), got: None });
        RmaGet(window: u32, target: u32, bytes: u64, _id: u64) =>
            to.on_window(window, OneSided::Access { target, put: None, got: Some(bytes) });
        RmaAtomic(window: u32, target: u32, kind: u8, sent: u64, received: u64, _id: u64) => {
            let got = (kind != ATOMIC_ACCUMULATE).then_some(received);
            to.on_window(window, OneSided::Access { target, put: Some(sent), got })
        };
        RmaCollectiveEnd(_op: u8, _level: u32, window: u32, _root: u32, _sent: u64, _received: u64) =>
            to.on_window(window, OneSided::Collective);
        RmaGroupSync(_level: u32, window: u32, group: u32) => to.on_window(window, OneSided::GroupSync(group));
        RmaRequestLock(window: u32, target: u32, _id: u64, kind: u8) =>
            to.on_window(window, OneSided::Lock { target, is_shared: kind == LOCK_SHARED });
        RmaAcquireLock(window: u32, target: u32, _id: u64, kind: u8) =>
            to.on_window(window, OneSided::Lock { target, is_shared: kind == LOCK_SHARED });
        RmaReleaseLock(window: u32, target: u32, _id: u64) => to.on_window(window, OneSided::Unlock(target));
        RmaSync(window: u32, target: u32, _kind: u8) => to.on_window(window, OneSided::Sync(target));

        IoCreateHandle(handle: u32, _mode: u8, _creation: u32, _status: u32) => to.add(Record::FileHandle(handle));
        IoDestroyHandle(handle: u32) => to.add(Record::FileHandle(handle));
        IoOperationBegin(handle: u32, mode: u8, _flags: u32, _bytes: u64, id: u64) =>
            to.add(Record::FileBegin { handle, mode, id });
        IoOperationComplete(handle: u32, bytes: u64, id: u64) => to.add(Record::FileEnd { handle, bytes, id });
    }
}

/// Sets the callbacks for global definitions, whose user data must be [`RawDefinitions`].
pub fn set_for_definitions(library: &Library, callbacks: Handle) {
    macro_rules! definitions {
        ($all:ident: $($name:ident($($argument:ident: $type:ty),*) => $body:expr;)*) => {$({
            unsafe extern "C" fn callback(all: *mut c_void, $($argument: $type),*) -> c_int {
                // SAFETY: nothing else uses the user data while OTF2 reads.
                let $all: &mut RawDefinitions = unsafe { &mut *all.cast() };
                _ = $body;
                GO_ON
            }
            library.set_callback("GlobalDefReader", stringify!($name), callbacks, callback as *const c_void);
        })*};
    }
    definitions! { all:
        ClockProperties(ticks_per_second: u64, offset: u64, _length: u64, date: u64) =>
            all.clock.replace(raw::Clock { ticks_per_second, offset, date });
        String(id: u32, text: *const c_char) => {
            // SAFETY: OTF2 gives a string that ends with a zero.
            all.strings.insert(id, unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
        };
        Attribute(id: u32, name: u32, _about: u32, kind: u8) => all.attributes.insert(id, (name, kind));
        SystemTreeNode(id: u32, name: u32, class: u32, parent: u32) =>
            all.nodes.insert(id, raw::Node { name, class, parent });
        SystemTreeNodeDomain(node: u32, domain: u8) => all.domains.insert((node, domain));
        LocationGroup(id: u32, _name: u32, kind: u8, node: u32, _creator: u32) =>
            all.location_groups.insert(id, raw::LocationGroup { kind, node });
        Location(id: u64, _name: u32, kind: u8, events: u64, group: u32) =>
            all.locations.insert(id, raw::Location { kind, events, group });
        Region(
            id: u32, name: u32, _canonical: u32, _about: u32, role: u8, paradigm: u8, _flags: u32, file: u32,
            _first_line: u32, _last_line: u32
        ) => all.regions.insert(id, raw::Region { name, role, paradigm, file });
        Group(id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, count: u32, members: *const u64) => {
            // SAFETY: OTF2 gives `count` members.
            all.add_group(id, name, kind, paradigm, flags, unsafe { list(members, count) })
        };
        Comm(id: u32, name: u32, group: u32, parent: u32, _flags: u32) =>
            all.comms.insert(id, raw::Comm { name, group, other_group: None, parent });
        InterComm(id: u32, name: u32, group: u32, other: u32, parent: u32, _flags: u32) =>
            all.comms.insert(id, raw::Comm { name, group, other_group: Some(other), parent });
        RmaWin(id: u32, name: u32, comm: u32, _flags: u32) => all.windows.insert(id, (name, comm));
        MetricMember(
            id: u32, name: u32, _about: u32, _source: u8, mode: u8, kind: u8, _base: u8, _exponent: i64, _unit: u32
        ) => all.metric_members.insert(id, raw::MetricMember { name, mode, kind });
        MetricClass(id: u32, count: u8, members: *const u32, _occurrence: u8, _recorder: u8) => {
            // SAFETY: OTF2 gives `count` members.
            all.metrics.insert(id, unsafe { list(members, count) }.to_vec())
        };
        MetricInstance(id: u32, class: u32, _recorder: u64, _scope_kind: u8, _scope: u64) =>
            all.metrics.get(&class).cloned().map(|members| all.metrics.insert(id, members));
        SourceCodeLocation(id: u32, file: u32, line: u32) => all.sources.insert(id, (file, line));
        CallingContext(id: u32, region: u32, source: u32, parent: u32) =>
            all.contexts.insert(id, raw::Context { region, source, parent });
        InterruptGenerator(id: u32, _name: u32, mode: u8, base: u8, exponent: i64, period: u64) =>
            all.generators.insert(id, raw::Generator { mode, base, exponent, period });
        IoRegularFile(id: u32, name: u32, _scope: u32) => all.files.insert(id, name);
        IoHandle(id: u32, name: u32, file: u32, _paradigm: u8, _flags: u32, _comm: u32, _parent: u32) =>
            all.file_handles.insert(id, (name, file));
    }
}
