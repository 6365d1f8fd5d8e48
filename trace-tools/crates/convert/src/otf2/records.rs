//! The records of one rank: regions, messages, requests and collectives.

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::{Rank, Run};

use super::archive::Archive;
use super::call;
use super::codes::Attribute;
use super::collectives::Ending;
use super::definitions::{Code, Registry, first_peer, is_expressible};
use super::library::Handle;
use super::track::Track;
use crate::nesting::Edge;
use crate::sites::PerSite;

/// Writes a record for the current thread at the current time.
macro_rules! record {
    ($records:expr, $function:ident($($argument:expr),*)) => {{
        let Records { archive, writer, now, .. } = *$records;
        $crate::otf2::call!(archive, $function(writer, archive.attributes, now.0, $($argument),*))
    }};
}
pub(super) use record;

/// A request whose start is in the export.
#[derive(Clone, Copy)]
pub enum Pending {
    Send,
    Receive,
    Collective(u32, Ending),
    /// Its window and matching id.
    Access(u32, u64),
    /// An access to the file with this handle.
    File(u32),
}

pub struct Records<'a> {
    pub run: &'a Run,
    pub rank: &'a Rank,
    pub archive: &'a Archive<'a>,
    pub registry: &'a mut Registry,
    pub writer: Handle,
    pub now: Nanos,
    pub pending: FxHashMap<RequestId, Pending>,
    pub epochs: Epochs,
    /// Whether the archive has any.
    pub has_samples: bool,
    /// The calling context of each site, within another.
    pub callers: FxHashMap<(Option<u32>, SiteId), Option<u32>>,
    sources: PerSite<'a, Option<u32>>,
    comms: FxHashMap<CommId, Option<(u32, u32)>>,
}

pub fn request_number(id: RequestId) -> u64 {
    u64::from(id.thread.0) << 44 | id.number
}

impl<'a> Records<'a> {
    pub fn new(
        run: &'a Run,
        rank: &'a Rank,
        archive: &'a Archive<'a>,
        registry: &'a mut Registry,
        has_samples: bool,
    ) -> Self {
        Self {
            run,
            rank,
            archive,
            registry,
            writer: std::ptr::null_mut(),
            now: Nanos(0),
            pending: FxHashMap::default(),
            epochs: Epochs::default(),
            has_samples,
            callers: FxHashMap::default(),
            sources: PerSite::new(run, rank),
            comms: FxHashMap::default(),
        }
    }

    /// Writes one end of a slice. A call comes with whether it returned.
    pub fn write(&mut self, track: &mut Track, at: Nanos, edge: Edge<'_, bool>) {
        self.advance(track, at);
        self.registry.end = self.registry.end.max(at);
        let code = match edge {
            Edge::Open(id) | Edge::Close(id) => {
                Code::Region(self.rank.trace.definitions.regions[&id].to_string())
            }
            Edge::Enter(event, _) | Edge::Leave(event, _) => Code::Call(event.shape.function),
        };
        let region = self.registry.regions.number(code);
        match edge {
            Edge::Open(_) => {
                self.write_counters(track);
                self.enter(track, region, SiteId::NONE);
            }
            Edge::Enter(event, &finished) => {
                track.calls += 1;
                track.count(event, |before, _| before);
                self.write_counters(track);
                self.annotate(event, finished);
                self.enter(track, region, event.shape.site);
                self.begin(event, finished);
            }
            Edge::Leave(event, &finished) => {
                track.calls -= 1;
                track.count(event, |_, inside| inside);
                if finished {
                    self.end(event);
                }
                self.write_counters(track);
                self.leave(track, region);
            }
            Edge::Close(_) => {
                self.write_counters(track);
                self.leave(track, region);
            }
        }
    }

    /// Adds a number to the next record.
    pub fn add_attribute(&self, attribute: Attribute, value: u64) {
        call!(self.archive, AttributeList_AddUint64(self.archive.attributes, attribute as u32, value));
    }

    fn annotate(&mut self, event: &Event<'_>, finished: bool) {
        let (archive, sources) = (self.archive, &mut self.registry.sources);
        let source =
            self.sources.get(event.shape.site, |at| Some(sources.number((at.file.clone()?, at.line?))));
        if let Some(source) = *source {
            call!(
                archive,
                AttributeList_AddSourceCodeLocationRef(archive.attributes, Attribute::Site as u32, source)
            );
        }
        if event.shape.failed_poll {
            self.add_attribute(Attribute::Calls, event.calls);
            self.add_attribute(Attribute::Span, (event.end - event.start).0);
        }
        if let Some(file) = event.shape.function.is_plain_file().then(|| self.plain_file(event)).flatten() {
            self.add_attribute(Attribute::Calls, event.calls);
            self.add_attribute(Attribute::Time, event.time.0);
            if event.shape.depth > 0 {
                self.add_attribute(Attribute::Elsewhere, 1);
            }
            call!(archive, AttributeList_AddIoFileRef(archive.attributes, Attribute::DataFile as u32, file));
        }
        if let [Action::Probe(_), Action::Found(message), ..] = event.shape.actions
            && let Some((sender, comm, tag, _)) = self.envelope(message)
        {
            self.add_attribute(Attribute::FoundComm, comm.into());
            self.add_attribute(Attribute::FoundSender, sender.into());
            self.add_attribute(Attribute::FoundTag, tag.into());
        }
        if !finished {
            self.add_attribute(Attribute::Unfinished, 1);
        }
    }

    /// A communicator's id in the archive, and the place there of this rank's peer 0.
    fn comm(&mut self, id: CommId) -> Option<(u32, u32)> {
        *self.comms.entry(id).or_insert_with(|| {
            let comm = self.rank.comm(id).filter(|&comm| is_expressible(self.run, comm))?;
            Some((self.registry.comm(self.run, comm), first_peer(&self.run.comms[comm], self.rank.id())))
        })
    }

    /// The peer, communicator, tag and size of a message that has a known peer.
    fn envelope(&mut self, message: &Message) -> Option<(u32, u32, u32, u64)> {
        let peer = message.peer.rank().filter(|&peer| self.rank.peer(message.comm, peer).is_some())?;
        let (comm, first_peer) = self.comm(message.comm)?;
        Some((first_peer + peer.0, comm, message.tag.0 as u32, message.bytes.0))
    }

    fn collective(&mut self, event: &Event<'_>, index: usize, entered: &Collective) -> Option<(u32, Ending)> {
        if is_about_window(entered) {
            return None;
        }
        let (comm, first_peer) = self.comm(entered.comm)?;
        Some((comm, Ending::of(&event.shape, index, entered, first_peer)?))
    }

    /// What a call starts.
    fn begin(&mut self, event: &Event<'_>, finished: bool) {
        for (index, (action, request)) in event.actions().enumerate() {
            let pending = match action {
                Action::Send(send) => self.envelope(&send.message).map(|(to, comm, tag, bytes)| {
                    match request {
                        Some(id) => {
                            record!(self, EvtWriter_MpiIsend(to, comm, tag, bytes, request_number(id)))
                        }
                        None => record!(self, EvtWriter_MpiSend(to, comm, tag, bytes)),
                    }
                    Pending::Send
                }),
                Action::Receive(Transfer { message, .. }) if message.peer != Peer::Null => {
                    request.filter(|_| self.comm(message.comm).is_some()).map(|id| {
                        record!(self, EvtWriter_MpiIrecvRequest(request_number(id)));
                        Pending::Receive
                    })
                }
                // A collective that has no end would leave its beginning without an operation.
                Action::Collective(entered) if finished => {
                    self.collective(event, index, entered).map(|(comm, ending)| {
                        match request {
                            Some(id) => {
                                record!(self, EvtWriter_NonBlockingCollectiveRequest(request_number(id)))
                            }
                            None => record!(self, EvtWriter_MpiCollectiveBegin()),
                        }
                        Pending::Collective(comm, ending)
                    })
                }
                Action::Access { message, direction, pending } => self.access(message, *direction, *pending),
                &Action::Io { file, direction, bytes, .. } if finished => {
                    self.begin_file_access(event, (file, direction, bytes), request)
                }
                _ => None,
            };
            if let Some((id, pending)) = request.zip(pending) {
                self.pending.insert(id, pending);
            }
        }
        if finished {
            self.begin_one_sided(event);
        }
    }

    /// What a call completes.
    fn end(&mut self, event: &Event<'_>) {
        for (index, action) in event.shape.actions.iter().enumerate() {
            match action {
                Action::Received(message) => self.receive(message, None),
                Action::Request(news) => self.settle(event, news),
                &Action::Io { file, bytes, pending: false, .. } => self.end_file_access(event, file, bytes),
                Action::Collective(entered) if !entered.pending => {
                    if let Some((comm, Ending { op, root, sent, received })) =
                        self.collective(event, index, entered)
                    {
                        record!(self, EvtWriter_MpiCollectiveEnd(op, comm, root, sent, received));
                    }
                }
                _ => {}
            }
        }
        self.end_one_sided(event);
    }

    fn receive(&mut self, message: &Message, request: Option<u64>) {
        match (self.envelope(message), request) {
            (Some((from, comm, tag, bytes)), Some(id)) => {
                record!(self, EvtWriter_MpiIrecv(from, comm, tag, bytes, id))
            }
            (Some((from, comm, tag, bytes)), None) => {
                record!(self, EvtWriter_MpiRecv(from, comm, tag, bytes))
            }
            (None, Some(id)) => record!(self, EvtWriter_MpiRequestCancelled(id)),
            (None, None) => {}
        }
    }

    fn settle(&mut self, event: &Event<'_>, news: &Request) {
        let Some(request) = event.request(news.request) else { return };
        let id = request_number(request);
        let has_arrived = matches!(news.verb, Verb::Completed | Verb::Failed);
        let pending = match news.verb {
            Verb::Cancelling | Verb::Partition => return,
            Verb::Awaited => self.pending.get(&request).copied(),
            _ => self.pending.remove(&request),
        };
        match (pending, news.verb) {
            // The filters have left out the start of this request, so its end is written as a blocking receive.
            (None, _) if has_arrived && news.operation == Operation::Receive => {
                self.receive(&news.message, None)
            }
            (None, _)
            | (Some(Pending::Access(..) | Pending::File(_)), Verb::Awaited)
            | (Some(Pending::Receive), Verb::Freed) => {}
            (Some(Pending::Access(window, id)), _) => {
                record!(self, EvtWriter_RmaOpCompleteNonBlocking(window, id))
            }
            (Some(Pending::File(handle)), Verb::Cancelled) => {
                record!(self, EvtWriter_IoOperationCancelled(handle, id))
            }
            (Some(Pending::File(handle)), _) => {
                record!(self, EvtWriter_IoOperationComplete(handle, news.message.bytes.0, id))
            }
            (_, Verb::Awaited) => record!(self, EvtWriter_MpiRequestTest(id)),
            (_, Verb::Cancelled) => record!(self, EvtWriter_MpiRequestCancelled(id)),
            (Some(Pending::Send), _) => record!(self, EvtWriter_MpiIsendComplete(id)),
            (Some(Pending::Receive), _) => self.receive(&news.message, Some(id)),
            (Some(Pending::Collective(comm, Ending { op, root, sent, received })), _) => {
                record!(self, EvtWriter_NonBlockingCollectiveComplete(op, comm, root, sent, received, id));
            }
        }
    }
}

/// The accesses that no synchronisation has completed yet, by window and target.
#[derive(Default)]
pub struct Epochs {
    pub open: FxHashMap<u32, FxHashMap<CommRank, Vec<u64>>>,
    pub accesses: u64,
}

pub fn is_about_window(entered: &Collective) -> bool {
    entered.function.family() == Family::OneSided
}
