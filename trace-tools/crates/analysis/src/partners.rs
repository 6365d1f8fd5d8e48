//! Whom a call deals with, as world ranks.

use trace_format::*;
use trace_load::Rank;

/// The one value that a call has, unless it has several that differ.
#[derive(Clone, Copy, Default)]
struct Sole(Option<Option<i64>>);

impl Sole {
    fn add(&mut self, value: Option<i64>) {
        self.0 = Some(value.filter(|_| self.0.is_none_or(|known| known == value)));
    }
}

/// To whom, from whom, the root and the tag.
pub fn of(rank: &Rank, shape: &Shape<'_>) -> [Option<i64>; 4] {
    let [mut to, mut from, mut root, mut tag] = [Sole::default(); 4];
    let world = |comm, peer: Peer| Some(i64::from(rank.peer(comm, peer.rank()?)?.0));
    // What a receive or probe got says more than what it asked for.
    let answered =
        shape.actions.iter().any(|action| matches!(action, Action::Received(_) | Action::Found(_)));
    for action in shape.actions {
        let (direction, message) = match action {
            Action::Send(send) => (Direction::Out, &send.message),
            Action::Receive(Transfer { message, .. }) | Action::Probe(message) if !answered => {
                (Direction::In, message)
            }
            Action::Received(message) | Action::Found(message) => (Direction::In, message),
            Action::Request(Request { operation: Operation::Send, message, .. }) => (Direction::Out, message),
            Action::Request(Request { operation: Operation::Receive, message, .. }) => {
                (Direction::In, message)
            }
            Action::Access { message, direction, .. } => (*direction, message),
            Action::Collective(entered) => {
                let is_root = entered.root == Peer::Root;
                root.add(if is_root { Some(rank.id().0.into()) } else { world(entered.comm, entered.root) });
                continue;
            }
            _ => continue,
        };
        if direction == Direction::Out { &mut to } else { &mut from }.add(world(message.comm, message.peer));
        if !matches!(action, Action::Access { .. }) {
            tag.add((message.tag != Tag::ANY).then_some(message.tag.0.into()));
        }
    }
    [to, from, root, tag].map(|sole| sole.0.flatten())
}
