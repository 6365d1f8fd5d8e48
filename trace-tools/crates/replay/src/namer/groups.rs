//! The turns of calls that concern a group: collectives, and the epochs and locks of windows.

use trace_format::*;

use super::{Namer, Take};
use crate::repair::Phase;
use crate::{Cargo, Instance, Place, Reason, Role, Scope, Start, Turn};

impl Namer<'_> {
    pub(super) fn collective(
        &mut self,
        action: &Action,
        entered: &Collective,
        blocks: &[Action],
        request: Option<RequestId>,
        take: Take<'_>,
    ) {
        let (comm, channel) = (self.rank.comm(entered.comm), entered.channel);
        let count = comm.map(|comm| (comm, self.counts.at((comm, channel))));
        let place = match count {
            Some((comm, count)) if self.phase != Phase::Lost && *count < u64::MAX => {
                Place::Instance(Instance { comm, channel, number: std::mem::replace(count, *count + 1) })
            }
            None if entered.comm == CommId::NONE => Place::Nowhere(Reason::NoOutcome),
            _ => Place::Nowhere(Reason::Gap),
        };
        let data = blocks.iter().take_while(|action| matches!(action, Action::Give(_) | Action::Take(_)));
        let blocks = &blocks[..data.count()];
        // The run's list of members is more likely to be in the cache than this rank's.
        let shared = comm.map(|comm| &self.run.comms[comm]).filter(|comm| comm.remote.is_none());
        let peers = shared.map(|comm| &comm.members).or_else(|| self.rank.peers(entered.comm));
        let (scope, binding) = Scope::of(entered, blocks, peers.map_or(0, Members::len));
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

    pub(super) fn epoch(
        &self,
        action: &Action,
        window: CommId,
        kind: SyncKind,
        peers: Peers,
        take: Take<'_>,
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

    pub(super) fn hand_over(&self, event: &Event<'_>, action: &Action, take: Take<'_>) {
        let parts = self.handovers.get(&(self.rank.id(), event.thread, event.number));
        for &(role, envelope) in parts.into_iter().flatten() {
            let place = Place::Envelope(envelope);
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
        take: Take<'_>,
    ) {
        let direction = if start.role == Role::Send { Direction::Out } else { Direction::In };
        let size = self.rank.peers(message.comm).map_or(0, Members::len);
        for peer in peers.iter().take_while(|peer| peer.0 < size) {
            let envelope =
                self.envelope(direction, &Message { peer: Peer::Rank(peer), ..message }, channel, cargo);
            take(Turn::Start(Start {
                place: envelope.map_or_else(Place::Nowhere, Place::Envelope),
                ..start
            }));
        }
    }
}
