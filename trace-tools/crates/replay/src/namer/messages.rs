//! The envelopes of sends, receives and probes.

use trace_format::*;

use super::Namer;
use crate::lookahead::{Fate, is_wildcard, outcome};
use crate::repair::Phase;
use crate::{Cargo, Envelope, Place, Reason, Role, Start, Turn};

impl Namer<'_> {
    /// The envelope of a send or receive, if its arguments alone tell that.
    #[inline(always)]
    pub(crate) fn plain_envelope(&self, direction: Direction, transfer: &Transfer) -> Option<Envelope> {
        let is_plain = self.is_plain && transfer.channel == 0 && transfer.mode != Mode::Matched;
        if is_plain {
            self.named_envelope(direction, &transfer.message, 0, Cargo::Message).ok()
        } else {
            None
        }
    }

    #[inline(always)]
    fn named_envelope(
        &self,
        direction: Direction,
        message: &Message,
        channel: u16,
        cargo: Cargo,
    ) -> Result<Envelope, Reason> {
        let peer = match message.peer {
            Peer::Rank(peer) if message.tag != Tag::ANY => peer,
            Peer::Null => return Err(Reason::NotNeeded),
            _ => return Err(Reason::NoOutcome),
        };
        let comm = self.rank.comm(message.comm).ok_or(Reason::Gap)?;
        let (own, peer) = (self.rank.id(), self.rank.peer(message.comm, peer).ok_or(Reason::OtherWorld)?);
        self.run.position(peer).ok_or(Reason::MissingRank)?;
        let (from, to) = if direction == Direction::Out { (own, peer) } else { (peer, own) };
        Ok(Envelope { comm, from, to, tag: message.tag, channel, cargo })
    }

    pub(super) fn envelope(
        &self,
        direction: Direction,
        message: &Message,
        channel: u16,
        cargo: Cargo,
    ) -> Result<Envelope, Reason> {
        let envelope = self.named_envelope(direction, message, channel, cargo)?;
        match self.repair {
            Some(repair) if !repair.admits(self.phase, &envelope) => Err(Reason::Gap),
            _ => Ok(envelope),
        }
    }

    pub(super) fn place(&self, direction: Direction, message: &Message, channel: u16) -> Place {
        self.envelope(direction, message, channel, Cargo::Message)
            .map_or_else(Place::Nowhere, Place::Envelope)
    }

    pub(super) fn start<'e>(
        &self,
        event: &Event<'_>,
        action: &'e Action,
        role: Role,
        place: Place,
        request: Option<RequestId>,
    ) -> Turn<'e> {
        let doubtful = !self.shadows.is_empty() || !self.doubted.is_empty();
        let ambiguous = self.lookahead.is_racing(event) || doubtful && self.doubts(action, place);
        Turn::Start(Start { ambiguous, ..Start::message(action, role, place, request) })
    }

    #[cold]
    fn doubts(&self, action: &Action, place: Place) -> bool {
        let Place::Envelope(envelope) = place else { return false };
        let shadowed = |comm| {
            let peer = self
                .rank
                .peers(comm)
                .and_then(|peers| peers.position(envelope.from))
                .map_or(Peer::Any, Peer::Rank);
            let covers =
                [(Peer::Any, envelope.tag), (Peer::Any, Tag::ANY), (peer, Tag::ANY), (peer, envelope.tag)];
            covers.iter().any(|&(peer, tag)| self.shadows.contains(&(comm, peer, tag)))
        };
        self.doubted.contains(&envelope)
            || !matches!(action, Action::Send(_)) && action.comm().is_some_and(shadowed)
    }

    fn fate(&mut self, event: &Event<'_>, request: Option<RequestId>, wanted: bool) -> Option<Fate> {
        let id = request.filter(|_| wanted || self.lookahead.cancels)?;
        self.lookahead.fate(&mut self.near, &self.rank.trace, event, id)
    }

    pub(super) fn send<'e>(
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

    pub(super) fn receive<'e>(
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
            Some(Fate::Forsaken) if asked.peer == Peer::Null => Place::Nowhere(Reason::NotNeeded),
            Some(Fate::Forsaken) => Place::Nowhere(Reason::NoOutcome),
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
            self.is_plain = false;
        }
        self.start(event, action, Role::Receive, place, request)
    }
}
