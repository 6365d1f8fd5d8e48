//! Gives each operation of one rank the name under which its partners will look for it.

mod groups;
mod messages;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::small_map::SmallMap;
use trace_format::*;
use trace_load::{GlobalComm, Rank, Run};

use crate::lookahead::{Lookahead, NearFates, outcome};
use crate::repair::{Phase, Repair};
use crate::turn::Handovers;
use crate::{Envelope, Instance, Place, Role, Start, Step, Turn};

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

/// Where the turns of the rarer actions go, which are not worth a copy of their code for each caller.
type Take<'t> = &'t mut dyn FnMut(Turn<'_>);

/// The one copy of a caller's code that all the rarer actions share.
#[inline(never)]
fn take_rare<R, W>(
    take: &impl Fn(&mut R, &mut W, &Step<'_>, Turn<'_>),
    rank: &mut R,
    worker: &mut W,
    step: &Step<'_>,
    turn: Turn<'_>,
) {
    take(rank, worker, step, turn);
}

#[inline(always)]
fn may_take_turns(action: &Action) -> bool {
    match action {
        Action::Request(news) => news.verb == Verb::Partition,
        Action::Received(_) | Action::Give(_) | Action::Take(_) | Action::Counted { .. } => false,
        _ => true,
    }
}

/// Turns the steps of one rank's [`Walk`](crate::Walk) into [`Turn`]s.
pub struct Namer<'a> {
    run: &'a Run,
    rank: &'a Rank,
    lookahead: &'a Lookahead,
    repair: Option<&'a Repair>,
    phase: Phase,
    /// Whether nothing but its arguments bears on the turn of an operation that names its peer and tag.
    pub is_plain: bool,
    /// One-sided epochs are not counted while a rank records nothing.
    epochs: bool,
    handovers: &'a Handovers,
    near: NearFates,
    /// The number of the next collective on each communicator and channel.
    counts: SmallMap<(GlobalComm, u16), u64>,
    /// Receives that took a message, if any, without the trace saying which.
    shadows: FxHashSet<(CommId, Peer, Tag)>,
    /// Envelopes in which an unrecorded operation was cancelled after it had taken its turn.
    doubted: FxHashSet<Envelope>,
    /// Partitioned sends, which begin when their last partition is ready.
    held: FxHashMap<RequestId, Transfer>,
}

impl<'a> Namer<'a> {
    /// `unbroken` says that no rank of the run has gaps, pauses or excluded functions.
    pub(crate) fn new(
        run: &'a Run,
        rank: &'a Rank,
        lookahead: &'a Lookahead,
        repair: Option<&'a Repair>,
        unbroken: bool,
        handovers: &'a Handovers,
    ) -> Self {
        Self {
            run,
            rank,
            lookahead,
            repair,
            is_plain: repair.is_none() && lookahead.is_plain(),
            phase: Phase::Sound,
            epochs: unbroken,
            handovers,
            near: NearFates::default(),
            counts: SmallMap::default(),
            shadows: FxHashSet::default(),
            doubted: FxHashSet::default(),
            held: FxHashMap::default(),
        }
    }

    /// [Prefetches](prefetch) what its turns need of its rank.
    #[inline]
    pub fn prefetch_rank(&self) {
        self.rank.prefetch();
        self.counts.prefetch();
    }

    /// Prefetches what its turns need of the rank's communicators.
    #[inline]
    pub fn prefetch_comms(&self) {
        prefetch(self.rank.comms());
    }

    /// Gives the turns of a step that enters a call.
    ///
    /// `take` is lent `rank` and `worker` for each. A closure that held them would have to be kept in memory for
    /// the sake of the rarer actions, and read from there for all.
    #[inline(always)]
    pub fn enter<R, W>(
        &mut self,
        step: &Step<'_>,
        (rank, worker): (&mut R, &mut W),
        take: impl Fn(&mut R, &mut W, &Step<'_>, Turn<'_>),
    ) {
        if let Some(repair) = self.repair {
            self.follow(repair, step, &mut |turn| take_rare(&take, rank, worker, step, turn));
        }
        let event = &step.event;
        if event.shape.failed_poll {
            return;
        }
        let mut next = RequestId { thread: event.thread, number: event.next_request };
        let mut request_if = |pending: bool| {
            let id = pending.then_some(next);
            next.number = next.number.wrapping_add(pending.into());
            id
        };
        let mut actions = event.shape.actions.iter();
        while let Some(action) = actions.next() {
            if let Action::Send(send) = action
                && let Some(envelope) = self.plain_envelope(Direction::Out, send)
            {
                let start =
                    Start::message(action, Role::Send, Place::Envelope(envelope), request_if(send.pending));
                take(rank, worker, step, Turn::Start(start));
            } else if let Action::Receive(receive) = action
                && let Some(envelope) = self.plain_envelope(Direction::In, receive)
            {
                let request = request_if(receive.pending);
                let start = Start::message(action, Role::Receive, Place::Envelope(envelope), request);
                take(rank, worker, step, Turn::Start(start));
            } else if may_take_turns(action) {
                let (rest, request) = (actions.as_slice(), request_if(action.started().is_some()));
                self.name(event, action, rest, request, &mut |turn| {
                    take_rare(&take, rank, worker, step, turn)
                });
            }
        }
        if event.shape.function == Function::Finalize
            && let Action::Collective(entered) = &FINALIZE
        {
            self.collective(&FINALIZE, entered, &[], None, &mut |turn| {
                take_rare(&take, rank, worker, step, turn)
            });
        }
    }

    /// Gives the turns of any one action. `rest` are the actions after it.
    fn name(
        &mut self,
        event: &Event<'_>,
        action: &Action,
        rest: &[Action],
        request: Option<RequestId>,
        take: Take<'_>,
    ) {
        match action {
            Action::Send(send) => match request {
                Some(id) if send.channel > 0 && self.lookahead.released_by(id).is_some() => {
                    self.held.insert(id, *send);
                }
                _ => take(self.send(event, action, &send.message, send.channel, request)),
            },
            Action::Receive(receive) => take(self.receive(event, action, receive, request)),
            Action::Probe(asked) => {
                let place = self.place(Direction::In, outcome(event).unwrap_or(asked), 0);
                take(self.start(event, action, Role::Probe, place, None));
            }
            Action::Collective(entered) => self.collective(action, entered, rest, request, take),
            Action::Request(news) if news.verb == Verb::Partition => {
                let is_last = |id: &_| self.lookahead.released_by(*id) == Some((event.thread, event.number));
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

    /// Says that the rank joins no more collectives.
    pub fn finish(&mut self, take: Take<'_>) {
        let plain = self.rank.comms().iter().map(|&(_, comm)| (comm, 0));
        let all = plain
            .chain([(GlobalComm::WORLD, Instance::FINALIZE)])
            .chain(self.counts.entries.iter().map(|entry| entry.0));
        for (comm, channel) in all.collect::<Vec<_>>() {
            self.pass(comm, channel, u64::MAX, take);
        }
    }

    /// On coming to a gap, passes all the turns up to where the trace can be trusted again.
    #[cold]
    fn follow(&mut self, repair: &Repair, step: &Step<'_>, take: Take<'_>) {
        let before = self.phase;
        self.phase = repair.outage.phase(before, self.rank, step);
        if before == Phase::Sound && self.phase != Phase::Sound {
            repair
                .skips
                .iter()
                .for_each(|&(direction, envelope, count)| take(Turn::Skip(direction, envelope, count)));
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
    fn pass(&mut self, comm: GlobalComm, channel: u16, to: u64, take: Take<'_>) {
        let count = self.counts.at((comm, channel));
        if *count < to {
            take(Turn::Absent(comm, channel, std::mem::replace(count, to)..to));
        }
    }

    fn skip(&mut self, skipped: &Skipped, take: Take<'_>) {
        let &Skipped { operation, comm, peer, tag, channel, count } = skipped;
        let direction = match (operation, self.rank.comm(comm)) {
            (Operation::Send, _) => Direction::Out,
            (Operation::Receive, _) => Direction::In,
            (_, None) => return,
            (_, Some(comm)) => {
                let now = *self.counts.at((comm, channel));
                return self.pass(comm, channel, now.saturating_add(count.unsigned_abs().into()), take);
            }
        };
        if let Place::Envelope(envelope) =
            self.place(direction, &Message { peer, tag, ..Message::on(comm) }, channel)
        {
            match u64::try_from(count) {
                Ok(count) => take(Turn::Skip(direction, envelope, count)),
                Err(_) => {
                    self.doubted.insert(envelope);
                    self.is_plain = false;
                }
            }
        }
    }
}
