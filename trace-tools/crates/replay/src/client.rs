//! What an analysis gives to a replay, and what it gets.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_format::*;
use trace_load::Rank;
use trace_load::exchange::Exchange;

use crate::{Cargo, Envelope, Held, Instance, Place, Reason, Release, Role, Scope, Skim, Start};

/// An analysis that follows the dependencies between ranks. Each worker has one.
///
/// Within a rank the methods are called in the order of time, its threads interleaved. Between
/// ranks the order is arbitrary, so a rank should learn of others through stamps only.
pub trait Client {
    /// What an operation tells its partners.
    type Stamp: Clone + Default + Serialize + DeserializeOwned;
    /// What is kept for each rank.
    type State;
    /// Whether a send learns of its receive.
    const ANSWERS: bool = false;
    /// Whether an [ambiguous](Start::ambiguous) operation gets the partner that its turn gives it, and not none.
    const GUESSES: bool = false;

    /// Whether it wants to see a rank's calls at all. If not, the rank takes part in nothing.
    fn walks(&self, _rank: &Rank) -> bool {
        true
    }

    /// A rank's state before its first call.
    fn begin(&mut self, rank: &Rank) -> Self::State;

    /// [Prefetches](prefetch) what a rank's state points to. In a wide run, this comes before each of its turns.
    fn prefetch(&self, _state: &Self::State) {}

    /// A thread enters a call. Folds of failed polls and markers count as calls.
    fn enter(&mut self, _state: &mut Self::State, _event: &Event<'_>) {}

    /// How much the client wants to know of an operation that the call just entered begins. Less is quicker.
    fn interest(&mut self, _state: &mut Self::State, _event: &Event<'_>, _start: &Start<'_>) -> Interest {
        Interest::Full
    }

    /// Which calls after the one just `left` the client need not see at all. It must have no more interest in
    /// their operations than [`Interest::Turn`], since it may be shown them even so.
    fn skim(&self, _left: &Event<'_>) -> Option<Skim> {
        None
    }

    /// Stamps one of which it wants to know all.
    fn stamp(&mut self, state: &mut Self::State, event: &Event<'_>, start: &Start<'_>) -> Self::Stamp;

    /// Whether this send learns of its receive. Asking for fewer is quicker.
    fn wants_answer(&self, _send: &Start<'_>) -> bool {
        Self::ANSWERS
    }

    /// Which members of a collective this rank is told of. `needed` are those whose data it needs.
    fn scope(&self, _entered: &Collective, needed: Scope) -> Scope {
        needed
    }

    /// Folds a collective's stamps, in the order of its members.
    fn merge(&self, _into: &mut Self::Stamp, _other: &Self::Stamp) {}

    /// Another member has entered the collective later. A client that looks only at the last one's stamp can
    /// empty this one, which is about to go to another worker.
    fn outrun(&self, _stamp: &mut Self::Stamp) {}

    /// How long the call that ends an operation is held for its partner.
    fn patience(
        &self,
        _state: &Self::State,
        _event: &Event<'_>,
        operation: &Operation<Self::Stamp>,
    ) -> Patience {
        match operation.role {
            Role::Send => Patience::Never,
            _ if operation.binding => Patience::Always,
            _ => Patience::UntilEnd,
        }
    }

    /// A thread leaves a call, which ends these operations. A call that never returned is not left.
    fn leave(&mut self, _state: &mut Self::State, _event: &Event<'_>, _ended: Ended<'_, Self::Stamp>) {}

    /// A receive takes a message. The receiver's worker is told, in no particular order.
    fn matched(&mut self, _envelope: &Envelope, _send: &Side<Self::Stamp>, _receive: &Side<Self::Stamp>) {}

    /// No receive in the trace takes a message. The receiver's worker is told.
    fn unreceived(&mut self, _envelope: &Envelope, _send: &Side<Self::Stamp>) {}

    /// No send in the trace comes for a receive or probe. The receiver's worker is told.
    fn unsent(&mut self, _envelope: &Envelope, _receive: &Side<Self::Stamp>) {}

    /// All that will ever enter a collective have. One worker is told, of each communicator's in their order.
    fn gathered<'s>(&mut self, _instance: Instance, _members: impl Iterator<Item = &'s Side<Self::Stamp>>)
    where
        Self::Stamp: 's,
    {
    }

    /// Every rank that has not finished is held for another. Says which operations end even so. If none does,
    /// the call that ended first goes on.
    ///
    /// All workers are asked together, and must give the same answer. Each is told where those of its ranks
    /// are held that have moved since it was last asked, by their places in the run.
    fn break_standstill<'h>(
        &mut self,
        _moved: impl Iterator<Item = (usize, Option<Held<'h, Self::State, Self::Stamp>>)>,
        _exchange: &mut dyn Exchange,
    ) -> Result<Vec<Release>>
    where
        Self: 'h,
    {
        Ok(Vec::new())
    }

    /// All ranks have come to their ends, and these operations of this one never ended.
    fn finish(&mut self, _rank: &Rank, _state: Self::State, _open: Ended<'_, Self::Stamp>) {}
}

/// How much a client wants to know of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// It is stamped, matched and ended.
    Full,
    /// It only takes its turn, like one that was not recorded. Its partner is [`Reason::Skipped`].
    Turn,
    /// Nothing. That must go for all with its envelope.
    None,
}

/// How long a call is held for an operation's partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Not at all. The partner is [`Reason::NotNeeded`].
    Never,
    /// For a partner that began before the call ended, by the clocks. Any other is [`Reason::Later`].
    UntilEnd,
    /// Until it is there or cannot come. If all ranks stand still, see [`Client::break_standstill`].
    Always,
}

/// The call in which one rank began an operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side<S> {
    /// Who made the call.
    pub rank: WorldRank,
    /// On which thread.
    pub thread: ThreadId,
    /// The event's number.
    pub event: u64,
    /// When the call began.
    pub start: Nanos,
    /// When it returned.
    pub end: Nanos,
    /// What was called.
    pub function: Function,
    /// From where, in the rank's own ids.
    pub site: SiteId,
    /// What a send moves, or the room that a receive has.
    pub bytes: Bytes,
    /// The data's type, in the rank's own ids.
    pub datatype: DatatypeId,
    /// How it sends or receives.
    pub mode: Mode,
    /// What the client tells the partners.
    pub stamp: S,
}

impl<S> Side<S> {
    /// The side of the operation that an action begins.
    #[inline(always)]
    pub fn new(rank: WorldRank, event: &Event<'_>, action: &Action, stamp: S) -> Self {
        let (bytes, datatype, mode) = match *action {
            Action::Send(Transfer { message, mode, .. })
            | Action::Receive(Transfer { message, mode, .. }) => (message.bytes, message.datatype, mode),
            Action::Give(blocks) | Action::Take(blocks) => (blocks.bytes, blocks.datatype, Mode::Standard),
            _ => (Bytes(0), DatatypeId::NONE, Mode::Standard),
        };
        let &Event { thread, number, start, end, shape: Shape { function, site, .. }, .. } = event;
        Self { rank, thread, event: number, start, end, function, site, bytes, datatype, mode, stamp }
    }

    /// Becomes that side, but for its stamp.
    #[inline(always)]
    pub(crate) fn describe(&mut self, rank: WorldRank, event: &Event<'_>, action: &Action) {
        let new = Side::new(rank, event, action, ());
        (self.rank, self.thread, self.event) = (new.rank, new.thread, new.event);
        (self.start, self.end, self.function, self.site) = (new.start, new.end, new.function, new.site);
        (self.bytes, self.datatype, self.mode) = (new.bytes, new.datatype, new.mode);
    }
}

/// The members of a collective within a [`Scope`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group<S> {
    /// The one that entered last.
    pub last: Side<S>,
    /// Their stamps, merged.
    pub stamp: S,
    /// Whether none of them is missing from the trace.
    pub whole: bool,
}

/// What is known of an operation's other side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u8)]
pub enum Partner<S> {
    /// Nothing yet. Only an operation that never ends can stay so.
    Pending,
    /// The send of a receive or probe, or the receive of a send.
    Found(Side<S>),
    /// The members of a collective.
    Group(Rc<Group<S>>),
    /// It has none, or the trace cannot tell.
    Unknown(Reason),
}

impl<S> Partner<S> {
    /// The partner, or the last of them.
    #[inline]
    pub fn last(&self) -> Option<&Side<S>> {
        match self {
            Self::Found(side) => Some(side),
            Self::Group(group) => Some(&group.last),
            Self::Pending | Self::Unknown(_) => None,
        }
    }
}

/// One rank's part in a message or collective.
#[derive(Debug)]
pub struct Operation<S> {
    /// Its part.
    pub role: Role,
    /// Its envelope or collective.
    pub place: Place,
    /// Whether it cannot end before its partners have begun, in any MPI.
    pub binding: bool,
    /// Its request, if it outlasted its call.
    pub request: Option<RequestId>,
    /// Its beginning.
    pub own: Side<S>,
    /// The other side.
    pub partner: Partner<S>,
    /// Whether its turn in its queue may really be another's.
    pub(crate) ambiguous: bool,
    /// The next operation with the same request.
    pub(crate) sibling: Option<Slot>,
    /// If it stands in for another worker's send: the slot there that wants to know of the receive.
    pub(crate) reply: Option<Slot>,
    /// Whether a queue, a collective matcher or another worker still refers to its slot.
    pub(crate) expecting: bool,
    /// How its rank is being held for it.
    pub(crate) held: Patience,
    pub(crate) ended: bool,
}

impl<S: Default> Operation<S> {
    /// What a new slot holds.
    pub(crate) fn vacant() -> Self {
        let (rank, thread, event, start, end, site, bytes, datatype, stamp) = Default::default();
        let (function, mode) = (Function::Init, Mode::Standard);
        Self {
            role: Role::Send,
            place: Place::Nowhere(Reason::NotNeeded),
            binding: false,
            request: None,
            own: Side { rank, thread, event, start, end, function, site, bytes, datatype, mode, stamp },
            partner: Partner::Unknown(Reason::NotNeeded),
            ambiguous: false,
            sibling: None,
            reply: None,
            expecting: false,
            held: Patience::Never,
            ended: true,
        }
    }
}

impl<S> Operation<S> {
    /// Gives a slot that was free no partner yet, or the reason why it gets none.
    #[inline(always)]
    pub(crate) fn expect(&mut self, unknown: Option<Reason>) {
        debug_assert!(self.partner.last().is_none(), "an operation lets go of its partner as it ends");
        let partner = &mut self.partner;
        match unknown {
            Some(reason) => std::mem::forget(std::mem::replace(partner, Partner::Unknown(reason))),
            None => std::mem::forget(std::mem::replace(partner, Partner::Pending)),
        }
    }

    /// The envelope of one that goes into a queue.
    #[inline(always)]
    pub(crate) fn envelope(&self) -> &Envelope {
        let Place::Envelope(envelope) = &self.place else { unreachable!("only envelopes have queues") };
        envelope
    }

    /// Its envelope, if it is a point-to-point operation or probe that has one.
    #[inline]
    pub fn message(&self) -> Option<&Envelope> {
        match &self.place {
            Place::Envelope(envelope) if envelope.cargo == Cargo::Message => Some(envelope),
            _ => None,
        }
    }
}

/// The index of an operation among those of its worker.
pub type Slot = u32;

/// Some operations of one rank.
pub struct Ended<'a, S> {
    pub(crate) all: &'a [Operation<S>],
    pub(crate) slots: std::slice::Iter<'a, Slot>,
}

impl<S> Clone for Ended<'_, S> {
    fn clone(&self) -> Self {
        Self { all: self.all, slots: self.slots.clone() }
    }
}

impl<'a, S> Iterator for Ended<'a, S> {
    type Item = &'a Operation<S>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.slots.next().map(|&slot| &self.all[slot as usize])
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.slots.size_hint()
    }
}

impl<S> ExactSizeIterator for Ended<'_, S> {}

/// What a replay could match, and what not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The messages whose send and receive were paired.
    pub messages: u64,
    /// The collectives that all their members are known to have entered.
    pub collectives: u64,
    /// The collectives for which some member is missing from the trace.
    pub partial_collectives: u64,
    /// The sends that no receive in the trace takes.
    pub unreceived: u64,
    /// The receives, probes and collectives that ended with no partner known.
    pub unknown: BTreeMap<Reason, u64>,
}

impl Tally {
    #[cold]
    pub(crate) fn count_unknown(&mut self, reason: Reason) {
        if reason.explanation().is_some() {
            *self.unknown.entry(reason).or_default() += 1;
        }
    }

    pub(crate) fn add(mut self, other: Self) -> Self {
        self.messages += other.messages;
        self.collectives += other.collectives;
        self.partial_collectives += other.partial_collectives;
        self.unreceived += other.unreceived;
        other
            .unknown
            .into_iter()
            .for_each(|(reason, count)| *self.unknown.entry(reason).or_default() += count);
        self
    }
}
