//! What the records within a call say that it does.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;

use super::blocks;
use super::catalogue::Catalogue;
use super::comms::{Comms, Local};
use super::coverage::Coverage;
use super::raw::Group;
use super::record::{Envelope, OneSided, Outcome, Record, Started};
use super::sink::Sink;
use crate::otf2::codes::{IO_READ, IO_WRITE};
use crate::otf2::collectives::Ending;

/// What a call has done so far.
#[derive(Default)]
pub struct Deeds {
    pub actions: Vec<Action>,
    /// The lookahead's id of the request of each pending action, in order.
    pub started: Vec<u64>,
    /// The string that names the file that it accesses.
    pub data_file: Option<u32>,
}

/// What one rank's calls share.
pub struct Describer<'a> {
    catalogue: &'a Catalogue,
    /// The communicators and windows whose collectives cannot be matched.
    out_of_step: &'a FxHashSet<CommId>,
    pub comms: Comms<'a>,
    pub coverage: Coverage,
    /// The news of each request that has yet to end, by the lookahead's id.
    open: FxHashMap<u64, Request>,
    /// The way in which each access to a file moves data, by its handle and id.
    accesses: FxHashMap<(u32, u64), Direction>,
}

impl<'a> Describer<'a> {
    pub fn new(catalogue: &'a Catalogue, rank: WorldRank, out_of_step: &'a FxHashSet<CommId>) -> Self {
        let (coverage, open, accesses) = Default::default();
        Self { catalogue, out_of_step, comms: Comms::new(catalogue, rank), coverage, open, accesses }
    }

    /// Adds a record to a call of `function`.
    pub fn add(&mut self, sink: &mut dyn Sink, function: Function, deeds: &mut Deeds, record: Record) {
        let actions = &mut deeds.actions;
        let is_usable = match record {
            Record::Send(sent) => self.send(sink, function, actions, sent),
            Record::Receive(got) => self.receive(sink, actions, got),
            Record::Found(found) => self.comms.message(sink, found).map(|message| {
                actions.extend([Action::Probe(message), Action::Found(message)]);
            }),
            // EZTrace puts the end of a non-blocking collective into some later wait, and Score-P has `MPI_Init` and
            // `MPI_Finalize` make and free the world.
            Record::CollectiveEnd(..)
                if matches!(function.family(), Family::Completion | Family::Environment) =>
            {
                Some(())
            }
            Record::CollectiveEnd(comm, ending) => {
                self.collective(sink, function, actions, comm, ending, false)
            }
            Record::Start { request, what, outcome } => {
                self.start(sink, function, deeds, request, what, outcome)
            }
            Record::Test(request) => {
                actions.extend(self.open.get(&request).copied().map(Action::Request));
                Some(())
            }
            Record::End(request, outcome) => self.end(sink, actions, request, outcome),
            Record::OneSided(window, what) => self.one_sided(sink, function, actions, window, what),
            _ => {
                self.access_file(sink, function, deeds, record);
                Some(())
            }
        };
        if is_usable.is_none() {
            self.coverage.note_mistold(function);
        }
    }

    /// Notes the requests that a call has started, once it is known which event that is.
    pub fn open_requests(&mut self, event: &Event<'_>, started: &[u64]) {
        let requests = event.actions().filter_map(|(action, id)| action.started().zip(id));
        for (&key, ((operation, message), id)) in started.iter().zip(requests) {
            let (Shape { function, site, .. }, request) = (event.shape, RequestRef::Id(id));
            self.open
                .insert(key, Request { verb: Verb::Awaited, request, operation, function, site, message });
        }
    }

    /// A send that ends in its call, as far as the archive tells. TAU writes those of `MPI_Isend` so too.
    fn send(
        &mut self,
        sink: &mut dyn Sink,
        function: Function,
        actions: &mut Vec<Action>,
        sent: Envelope,
    ) -> Option<()> {
        use Function as F;
        let message = self.comms.message(sink, sent)?;
        let blocks = matches!(
            function.base(),
            F::Send | F::Ssend | F::Bsend | F::Rsend | F::Sendrecv | F::Sendrecv_replace
        );
        // Nothing is known to wait for such a send, which is what a buffered one says.
        let mode = if blocks { mode_of(function) } else { Mode::Buffered };
        actions.push(Action::Send(Transfer { message, mode, pending: false, channel: 0 }));
        blocks.then_some(())
    }

    fn receive(&mut self, sink: &mut dyn Sink, actions: &mut Vec<Action>, got: Envelope) -> Option<()> {
        let message = self.comms.message(sink, got)?;
        let receive = Transfer { message, mode: Mode::Standard, pending: false, channel: 0 };
        actions.extend([Action::Receive(receive), Action::Received(message)]);
        Some(())
    }

    fn collective(
        &mut self,
        sink: &mut dyn Sink,
        function: Function,
        actions: &mut Vec<Action>,
        comm: u32,
        ending: Ending,
        pending: bool,
    ) -> Option<()> {
        let mut comm = self.comms.get(sink, HandleKind::Communicator, comm)?.clone();
        let is_in_step = !self.out_of_step.contains(&comm.id);
        comm.id = if is_in_step { comm.id } else { CommId::NONE };
        actions.extend(blocks::actions(self.catalogue.dialect, function, &comm, ending, pending));
        is_in_step.then_some(())
    }

    fn start(
        &mut self,
        sink: &mut dyn Sink,
        function: Function,
        deeds: &mut Deeds,
        request: u64,
        what: Started,
        outcome: Option<Outcome>,
    ) -> Option<()> {
        let (before, actions) = (deeds.actions.len(), &mut deeds.actions);
        let pending = |message, mode| Transfer { message, mode, pending: true, channel: 0 };
        let mut is_usable = Some(());
        match (what, outcome) {
            (_, None) => {
                self.coverage.unended.insert(request, function);
                if let Started::Send(sent) = what {
                    self.send(sink, function, actions, sent);
                }
            }
            (Started::Send(sent), _) => {
                actions.push(Action::Send(pending(self.comms.message(sink, sent)?, mode_of(function))));
            }
            (Started::Receive, Some(Outcome::Received(got))) => {
                actions.push(Action::Receive(pending(self.comms.message(sink, got)?, Mode::Standard)));
            }
            (Started::Matched(found), Some(Outcome::Claimed(bytes))) => {
                let message = self.comms.message(sink, Envelope { bytes, ..found })?;
                actions.extend([Action::Receive(pending(message, Mode::Matched)), Action::Found(message)]);
            }
            (Started::Receive, Some(Outcome::Cancelled)) => {
                actions.push(Action::Receive(pending(Message::on(CommId::NONE), Mode::Standard)));
            }
            (Started::Collective, Some(Outcome::Collective(comm, ending))) => {
                is_usable = self.collective(sink, function, actions, comm, ending, true);
            }
            _ => return None,
        }
        deeds.started.extend(actions.get(before).and_then(Action::started).map(|_| request));
        is_usable
    }

    fn end(
        &mut self,
        sink: &mut dyn Sink,
        actions: &mut Vec<Action>,
        request: u64,
        outcome: Outcome,
    ) -> Option<()> {
        self.coverage.unended.remove(&request);
        match (self.open.remove(&request), outcome) {
            (Some(news), Outcome::Cancelled) => {
                actions.push(Action::Request(Request { verb: Verb::Cancelled, ..news }))
            }
            (Some(news), _) => actions.push(Action::Request(Request { verb: Verb::Completed, ..news })),
            // Without its start, the receive is posted here at the latest.
            (None, Outcome::Received(got)) => self.receive(sink, actions, got)?,
            (None, _) => {}
        }
        Some(())
    }

    fn one_sided(
        &mut self,
        sink: &mut dyn Sink,
        function: Function,
        actions: &mut Vec<Action>,
        window: u32,
        what: OneSided,
    ) -> Option<()> {
        let window = self.comms.get(sink, HandleKind::Window, window)?.clone();
        let (everyone, id) = (Peers::range(0, window.peers.len()), window.id);
        // OTF2 names no rank where all are meant.
        let targets = |target| window.peer(target).rank().map_or(everyone, Peers::one);
        let mut sync = |kind, peers| {
            let action = Action::Sync { window: id, kind, peers };
            // A lock may have a record for its request and one for its grant.
            actions.extend(Some(action).filter(|action| actions.last() != Some(action)));
        };
        match what {
            OneSided::Access { target, put, got } => {
                for (direction, bytes) in [(Direction::Out, put), (Direction::In, got)] {
                    let message =
                        |bytes| Message { peer: window.peer(target), bytes: Bytes(bytes), ..Message::on(id) };
                    actions.extend(bytes.map(|bytes| Action::Access {
                        message: message(bytes),
                        direction,
                        pending: false,
                    }));
                }
            }
            OneSided::Collective => {
                let is_in_step = !self.out_of_step.contains(&id);
                actions.push(Action::Collective(Collective {
                    comm: if is_in_step { id } else { CommId::NONE },
                    kind: if function == Function::Win_fence {
                        CollectiveKind::Fence
                    } else {
                        CollectiveKind::Manage
                    },
                    function: function.base(),
                    root: Peer::None,
                    op: ReduceOp::None,
                    own_rank: window.own_rank,
                    pending: false,
                    channel: 0,
                }));
                is_in_step.then_some(())?;
            }
            OneSided::GroupSync(group) => {
                let kind = epoch_of(function)?;
                self.runs_of(group, &window)?.into_iter().for_each(|peers| sync(kind, peers));
            }
            OneSided::Lock { target, is_shared: true } => sync(SyncKind::LockShared, targets(target)),
            OneSided::Lock { target, is_shared: false } => sync(SyncKind::LockExclusive, targets(target)),
            OneSided::Unlock(target) => sync(SyncKind::Unlock, targets(target)),
            OneSided::Sync(target) if matches!(function, Function::Win_flush | Function::Win_flush_all) => {
                sync(SyncKind::Flush, targets(target));
            }
            OneSided::Sync(_) => {}
        }
        Some(())
    }

    /// A group's members as runs of a window's ranks. An empty group has one run without ranks.
    fn runs_of(&self, group: u32, window: &Local) -> Option<Vec<Peers>> {
        let Group::Ranks { members, .. } = self.catalogue.raw.groups.get(&group)? else {
            return Some(vec![Peers::one(window.own_rank?)]);
        };
        let ranks = Vec::from_iter(members.iter().filter_map(|member| window.peers.position(member?)));
        let runs =
            ranks.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| Peers { first: run[0], count: run.len() as u32 });
        Some(runs.chain(ranks.is_empty().then_some(Peers::UNKNOWN)).collect())
    }

    fn access_file(&mut self, sink: &mut dyn Sink, function: Function, deeds: &mut Deeds, record: Record) {
        let (Record::FileHandle(handle) | Record::FileBegin { handle, .. } | Record::FileEnd { handle, .. }) =
            record
        else {
            return;
        };
        let raw = &self.catalogue.raw;
        let name = raw.file_handles.get(&handle).map(|(name, file)| *raw.files.get(file).unwrap_or(name));
        deeds.data_file = deeds.data_file.or(name);
        match record {
            Record::FileBegin { mode: IO_READ, id, .. } => {
                _ = self.accesses.insert((handle, id), Direction::In)
            }
            Record::FileBegin { mode: IO_WRITE, id, .. } => {
                _ = self.accesses.insert((handle, id), Direction::Out)
            }
            Record::FileEnd { bytes, id, .. } => {
                // A failed access has no size.
                let Some(direction) = self.accesses.remove(&(handle, id)).filter(|_| bytes != u64::MAX)
                else {
                    return;
                };
                let file = name
                    .filter(|_| function.is_mpi())
                    .map_or(CommId::NONE, |name| self.comms.file(sink, name));
                deeds.actions.push(Action::Io { file, direction, bytes: Bytes(bytes), pending: false });
            }
            _ => {}
        }
    }
}

fn mode_of(function: Function) -> Mode {
    match function.base() {
        Function::Ssend | Function::Issend => Mode::Synchronous,
        Function::Bsend | Function::Ibsend => Mode::Buffered,
        Function::Rsend | Function::Irsend => Mode::Ready,
        _ => Mode::Standard,
    }
}

fn epoch_of(function: Function) -> Option<SyncKind> {
    match function {
        Function::Win_post => Some(SyncKind::Post),
        Function::Win_start => Some(SyncKind::Start),
        Function::Win_complete => Some(SyncKind::Complete),
        Function::Win_wait | Function::Win_test => Some(SyncKind::Wait),
        _ => None,
    }
}
