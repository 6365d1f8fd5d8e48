//! Gives each operation of one rank the name under which its partners will look for it.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;

use super::foresight::{Fate, Foresight, NearFates, is_wildcard, outcome};
use super::locks::Handovers;
use super::repair::{Phase, Repair};
use super::{Cargo, Instance, Lane, Place, Plan, Reason, Role, Scope, Start, Step, Turn};
use crate::load::{GlobalComm, Rank, Run};

const FINALIZE: Action = Action::Collective(Collective {
    comm: CommId::WORLD,
    kind: CollectiveKind::Manage,
    function: Function::Finalize,
    root: Peer::None,
    op: ReduceOp::None,
    own_rank: None,
    pending: false,
    channel: Instance::FINALIZE,
});

/// Turns the steps of one rank's [`Walk`](super::Walk) into [`Turn`]s.
pub struct Namer<'a> {
    run: &'a Run,
    rank: &'a Rank,
    foresight: &'a Foresight,
    repair: Option<&'a Repair>,
    phase: Phase,
    /// One-sided epochs are not counted while a rank records nothing.
    epochs: bool,
    handovers: &'a Handovers,
    near: NearFates,
    /// The number of the next collective on each communicator and channel.
    pub(super) counts: FxHashMap<(GlobalComm, u16), u64>,
    /// Wildcards that took a message, if any, without the trace saying which.
    shadows: FxHashSet<(CommId, Peer, Tag)>,
    /// Lanes in which an unrecorded operation was cancelled after it had taken its turn.
    doubted: FxHashSet<Lane>,
    /// Partitioned sends, which begin when their last partition is ready.
    held: FxHashMap<RequestId, Transfer>,
}

impl<'a> Namer<'a> {
    pub(super) fn new(plan: &'a Plan<'a>, rank: &'a Rank, foresight: &'a Foresight) -> Self {
        Self {
            run: plan.run,
            rank,
            foresight,
            repair: plan.repairs.get(&rank.id()),
            phase: Phase::Sound,
            epochs: plan.unbroken,
            handovers: &plan.handovers,
            near: NearFates::default(),
            counts: FxHashMap::default(),
            shadows: FxHashSet::default(),
            doubted: FxHashSet::default(),
            held: FxHashMap::default(),
        }
    }

    /// Gives the turns of a step that enters a call.
    #[inline]
    pub fn enter(&mut self, step: &Step<'_>, take: &mut impl FnMut(Turn<'_>)) {
        if let Some(repair) = self.repair {
            self.follow(repair, step, take);
        }
        let event = &step.event;
        if event.shape.failed_poll {
            return;
        }
        for (index, (action, request)) in event.actions().enumerate() {
            match action {
                Action::Send(send) => match request {
                    Some(id) if send.channel > 0 && self.foresight.released_by(id).is_some() => {
                        self.held.insert(id, *send);
                    }
                    _ => take(self.send(event, action, &send.message, send.channel, request)),
                },
                Action::Receive(receive) => take(self.receive(event, action, receive, request)),
                Action::Probe(asked) => {
                    let place = self.place(Direction::In, outcome(event).unwrap_or(asked), 0);
                    take(self.start(event, action, Role::Probe, place, None));
                }
                Action::Collective(entered) => {
                    self.collective(action, entered, &event.shape.actions[index + 1..], request, take);
                }
                Action::Request(news) if news.verb == Verb::Partition => {
                    let is_last =
                        |id: &_| self.foresight.released_by(*id) == Some((event.thread, event.number));
                    let id = event.request(news.request).filter(is_last);
                    if let Some(send) = id.and_then(|id| self.held.remove(&id)) {
                        take(self.send(event, &Action::Send(send), &send.message, send.channel, id));
                    }
                }
                Action::Sync { window, kind, peers } if self.epochs => {
                    self.epoch(action, *window, *kind, *peers, take);
                    self.hand_over(event, action, take);
                }
                Action::Skipped(skipped) if self.phase != Phase::Lost => self.skip(skipped, take),
                Action::Free {
                    kind: HandleKind::Communicator | HandleKind::Window | HandleKind::File,
                    comm,
                    ..
                } => {
                    self.rank.comm(*comm).into_iter().for_each(|comm| self.pass(comm, 0, u64::MAX, take));
                }
                _ => {}
            }
        }
        if event.shape.function == Function::Finalize
            && let Action::Collective(entered) = &FINALIZE
        {
            self.collective(&FINALIZE, entered, &[], None, take);
        }
    }

    /// Says that the rank joins no more collectives.
    pub fn finish(&mut self, take: &mut impl FnMut(Turn<'_>)) {
        let plain = self.rank.comms().iter().map(|&(_, comm)| (comm, 0));
        let all = plain.chain([(GlobalComm::WORLD, Instance::FINALIZE)]).chain(self.counts.keys().copied());
        for (comm, channel) in all.collect::<Vec<_>>() {
            self.pass(comm, channel, u64::MAX, take);
        }
    }

    /// On coming to a gap, passes all the turns up to where the trace can be trusted again.
    #[cold]
    fn follow(&mut self, repair: &Repair, step: &Step<'_>, take: &mut impl FnMut(Turn<'_>)) {
        let before = self.phase;
        self.phase = repair.outage.phase(before, self.rank, step);
        if before == Phase::Sound && self.phase != Phase::Sound {
            repair
                .skips
                .iter()
                .for_each(|&(direction, lane, count)| take(Turn::Skip(direction, lane, count)));
            match &repair.counts {
                Some(counts) => {
                    counts.iter().for_each(|&((comm, channel), n)| self.pass(comm, channel, n, take))
                }
                None => self.finish(take),
            }
            self.shadows.clear();
        }
    }

    /// Moves on to the collective with the given number.
    fn pass(&mut self, comm: GlobalComm, channel: u16, to: u64, take: &mut impl FnMut(Turn<'_>)) {
        let count = self.counts.entry((comm, channel)).or_default();
        if *count < to {
            take(Turn::Absent(comm, channel, std::mem::replace(count, to)..to));
        }
    }

    #[inline(always)]
    fn lane(
        &self,
        direction: Direction,
        message: &Message,
        channel: u16,
        cargo: Cargo,
    ) -> Result<Lane, Reason> {
        let peer = match message.peer {
            Peer::Rank(peer) if message.tag != Tag::ANY => peer,
            Peer::Null => return Err(Reason::NotNeeded),
            _ => return Err(Reason::NoOutcome),
        };
        let comm = self.rank.comm(message.comm).ok_or(Reason::Gap)?;
        let (own, peer) = (self.rank.id(), self.rank.peer(message.comm, peer).ok_or(Reason::OtherWorld)?);
        self.run.position(peer).ok_or(Reason::MissingRank)?;
        let (from, to) = if direction == Direction::Out { (own, peer) } else { (peer, own) };
        let lane = Lane { comm, from, to, tag: message.tag, channel, cargo };
        match self.repair {
            Some(repair) if !repair.admits(self.phase, &lane) => Err(Reason::Gap),
            _ => Ok(lane),
        }
    }

    #[inline(always)]
    fn place(&self, direction: Direction, message: &Message, channel: u16) -> Place {
        self.lane(direction, message, channel, Cargo::Message).map_or_else(Place::Nowhere, Place::Lane)
    }

    #[inline(always)]
    fn start<'e>(
        &self,
        event: &Event<'_>,
        action: &'e Action,
        role: Role,
        place: Place,
        request: Option<RequestId>,
    ) -> Turn<'e> {
        let doubtful = !self.shadows.is_empty() || !self.doubted.is_empty();
        let ambiguous = self.foresight.is_racing(event) || doubtful && self.doubts(action, place);
        let binding = !matches!(action, Action::Send(send) if send.mode != Mode::Synchronous);
        Turn::Start(Start { action, role, place, request, ambiguous, binding })
    }

    #[cold]
    fn doubts(&self, action: &Action, place: Place) -> bool {
        let Place::Lane(lane) = place else { return false };
        let shadowed = |comm| {
            let peer = self
                .rank
                .peers(comm)
                .and_then(|peers| peers.position(lane.from))
                .map_or(Peer::Any, Peer::Rank);
            let covers = [(Peer::Any, lane.tag), (Peer::Any, Tag::ANY), (peer, Tag::ANY)];
            covers.iter().any(|&(peer, tag)| self.shadows.contains(&(comm, peer, tag)))
        };
        self.doubted.contains(&lane)
            || !matches!(action, Action::Send(_)) && action.comm().is_some_and(shadowed)
    }

    #[inline]
    fn fate(&mut self, event: &Event<'_>, request: Option<RequestId>, wanted: bool) -> Option<Fate> {
        let id = request.filter(|_| wanted || self.foresight.cancels)?;
        self.foresight.fate(&mut self.near, &self.rank.trace, event, id)
    }

    #[inline(always)]
    fn send<'e>(
        &mut self,
        event: &Event<'_>,
        action: &'e Action,
        message: &Message,
        channel: u16,
        request: Option<RequestId>,
    ) -> Turn<'e> {
        let place = match self.fate(event, request, false) {
            Some(Fate::Cancelled) => Place::Nowhere(Reason::Cancelled),
            _ => self.place(Direction::Out, message, channel),
        };
        self.start(event, action, Role::Send, place, request)
    }

    #[inline(always)]
    fn receive<'e>(
        &mut self,
        event: &Event<'_>,
        action: &'e Action,
        &Transfer { message: asked, mode, channel, .. }: &Transfer,
        request: Option<RequestId>,
    ) -> Turn<'e> {
        // A matched probe has its message when it returns.
        let request = request.filter(|_| mode != Mode::Matched);
        let place = match self.fate(event, request, is_wildcard(&asked)) {
            Some(Fate::Cancelled) => Place::Nowhere(Reason::Cancelled),
            Some(Fate::Received(peer, tag)) => {
                self.place(Direction::In, &Message { peer: Peer::Rank(peer), tag, ..asked }, channel)
            }
            None if request.is_none() && is_wildcard(&asked) => {
                self.place(Direction::In, outcome(event).unwrap_or(&asked), channel)
            }
            None => self.place(Direction::In, &asked, channel),
        };
        if place == Place::Nowhere(Reason::NoOutcome) && request.is_some() && self.phase != Phase::Lost {
            self.shadows.insert((asked.comm, asked.peer, asked.tag));
        }
        self.start(event, action, Role::Receive, place, request)
    }

    #[inline(never)]
    fn collective(
        &mut self,
        action: &Action,
        entered: &Collective,
        blocks: &[Action],
        request: Option<RequestId>,
        take: &mut impl FnMut(Turn<'_>),
    ) {
        let (comm, channel) = (self.rank.comm(entered.comm), entered.channel);
        let count = comm.map(|comm| (comm, self.counts.entry((comm, channel)).or_default()));
        let place = match count {
            Some((comm, count)) if self.phase != Phase::Lost && *count < u64::MAX => {
                Place::Instance(Instance { comm, channel, number: std::mem::replace(count, *count + 1) })
            }
            None if entered.comm == CommId::NONE => Place::Nowhere(Reason::NoOutcome),
            _ => Place::Nowhere(Reason::Gap),
        };
        let data = blocks.iter().take_while(|action| matches!(action, Action::Give(_) | Action::Take(_)));
        let blocks = &blocks[..data.count()];
        let (scope, binding) =
            Scope::of(entered, blocks, self.rank.peers(entered.comm).map_or(0, Members::len));
        let role = Role::Collective(*entered, scope);
        take(Turn::Start(Start { action, role, place, request, ambiguous: false, binding }));

        let (CollectiveKind::Neighbour, Place::Instance(instance)) = (entered.kind, place) else { return };
        let tag = Tag(instance.number as i32 & i32::MAX);
        for action in blocks {
            let (role, edges) = match action {
                Action::Give(edges) if edges.bytes > Bytes(0) => (Role::Send, edges),
                Action::Take(edges) if edges.bytes > Bytes(0) => (Role::Receive, edges),
                _ => continue,
            };
            let binding = role == Role::Receive;
            let start = Start { action, role, place, request, ambiguous: false, binding };
            self.fan(
                start,
                Message { tag, ..Message::on(entered.comm) },
                edges.peers,
                channel,
                Cargo::Neighbour,
                take,
            );
        }
    }

    fn epoch(
        &self,
        action: &Action,
        window: CommId,
        kind: SyncKind,
        peers: Peers,
        take: &mut impl FnMut(Turn<'_>),
    ) {
        let signals: &[_] = match kind {
            SyncKind::Post => &[(Role::Send, Cargo::Exposure, 0), (Role::Send, Cargo::Exposure, 1)],
            SyncKind::Start => &[(Role::Receive, Cargo::Exposure, 0)],
            SyncKind::Complete => &[(Role::Send, Cargo::Completion, 0), (Role::Receive, Cargo::Exposure, 1)],
            SyncKind::Wait => &[(Role::Receive, Cargo::Completion, 0)],
            _ => &[],
        };
        for &(role, cargo, tag) in signals {
            let (place, binding) = (Place::Nowhere(Reason::NotNeeded), kind == SyncKind::Wait);
            let start = Start { action, role, place, request: None, ambiguous: false, binding };
            self.fan(start, Message { tag: Tag(tag), ..Message::on(window) }, peers, 0, cargo, take);
        }
    }

    fn hand_over(&self, event: &Event<'_>, action: &Action, take: &mut impl FnMut(Turn<'_>)) {
        let parts = self.handovers.get(&(self.rank.id(), event.thread, event.number));
        for &(role, lane) in parts.into_iter().flatten() {
            let place = Place::Lane(lane);
            take(Turn::Start(Start { action, role, place, request: None, ambiguous: false, binding: false }));
        }
    }

    /// Starts the same operation with each of `peers`.
    fn fan(
        &self,
        start: Start<'_>,
        message: Message,
        peers: Peers,
        channel: u16,
        cargo: Cargo,
        take: &mut impl FnMut(Turn<'_>),
    ) {
        let direction = if start.role == Role::Send { Direction::Out } else { Direction::In };
        let size = self.rank.peers(message.comm).map_or(0, Members::len);
        for peer in peers.iter().take_while(|peer| peer.0 < size) {
            let lane = self.lane(direction, &Message { peer: Peer::Rank(peer), ..message }, channel, cargo);
            take(Turn::Start(Start { place: lane.map_or_else(Place::Nowhere, Place::Lane), ..start }));
        }
    }

    fn skip(&mut self, skipped: &Skipped, take: &mut impl FnMut(Turn<'_>)) {
        let &Skipped { operation, comm, peer, tag, channel, count } = skipped;
        let direction = match (operation, self.rank.comm(comm)) {
            (Operation::Send, _) => Direction::Out,
            (Operation::Receive, _) => Direction::In,
            (_, None) => return,
            (_, Some(comm)) => {
                let now = self.counts.get(&(comm, channel)).copied().unwrap_or(0);
                return self.pass(comm, channel, now.saturating_add(count.unsigned_abs().into()), take);
            }
        };
        if let Place::Lane(lane) = self.place(direction, &Message { peer, tag, ..Message::on(comm) }, channel)
        {
            match u64::try_from(count) {
                Ok(count) => take(Turn::Skip(direction, lane, count)),
                Err(_) => _ = self.doubted.insert(lane),
            }
        }
    }
}
