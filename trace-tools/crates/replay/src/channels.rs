//! Pairs sends with receives, first in, first out, and keeps only those that still lack a partner.

use std::num::NonZeroU32;

use trace_format::Direction;

use crate::queues::{LinkId, Queues};
use crate::{Envelope, Slot};

/// What takes a place in a queue.
#[derive(Clone, Copy, Debug)]
pub enum Ticket {
    /// A send or receive.
    One(Slot),
    /// A probe, which sees the first send that no earlier receive takes.
    Probe(Slot),
    /// So many sends or receives that were not recorded.
    Skipped(u64),
}

/// What happens when both sides of a queue have something.
#[derive(Clone, Copy, Debug)]
pub enum Meeting {
    /// A send, and the receive that takes it.
    Pair(Slot, Slot),
    /// A send, and a probe that sees it and leaves it in the queue.
    Seen(Slot, Slot),
    /// The partner of this operation was not recorded.
    Lone(Slot),
    /// Neither side was.
    Unrecorded,
}

/// The operations in flight.
///
/// Each envelope has a queue. A wide job has millions, and most never hold two operations. So a queue
/// allocates nothing, and is a linked list in one pool that all share.
#[derive(Default)]
pub struct Channels {
    queues: Queues,
    links: Vec<Link>,
    /// The first of the links that are in no queue. They are a list too.
    spare: LinkId,
}

#[derive(Clone, Copy)]
struct Link {
    ticket: Ticket,
    next: LinkId,
}

#[inline(always)]
fn place(link: NonZeroU32) -> usize {
    link.get() as usize - 1
}

impl Ticket {
    /// Nothing at all.
    const SPENT: Self = Self::Skipped(0);

    /// Whether nothing is left of it.
    #[inline(always)]
    pub fn is_spent(self) -> bool {
        matches!(self, Self::Skipped(0))
    }
}

/// Lets a queue's first send and first receive meet, and takes from each what that uses up.
#[inline(always)]
fn meet(send: &mut Ticket, receive: &mut Ticket) -> Meeting {
    use Ticket::{One, Probe, Skipped};
    let (meeting, send_left, receive_left) = match (*send, *receive) {
        (One(sent), One(posted)) => (Meeting::Pair(sent, posted), Ticket::SPENT, Ticket::SPENT),
        (One(sent), Probe(probe)) => (Meeting::Seen(sent, probe), *send, Ticket::SPENT),
        (One(sent), Skipped(count)) => (Meeting::Lone(sent), Ticket::SPENT, Skipped(count - 1)),
        (Skipped(count), One(posted)) => (Meeting::Lone(posted), Skipped(count - 1), Ticket::SPENT),
        (Skipped(_), Probe(probe)) => (Meeting::Lone(probe), *send, Ticket::SPENT),
        (Skipped(sends), Skipped(receives)) => (
            Meeting::Unrecorded,
            Skipped(sends.saturating_sub(receives)),
            Skipped(receives.saturating_sub(sends)),
        ),
        (Probe(_), _) => unreachable!("a probe is on the receiving side"),
    };
    (*send, *receive) = (send_left, receive_left);
    meeting
}

impl Channels {
    /// Brings a ticket that is not spent to one side of a queue. Either it has a meeting there, and what is left of it
    /// must be offered again, or it waits.
    #[inline(always)]
    pub fn offer(&mut self, envelope: &Envelope, side: Direction, ticket: &mut Ticket) -> Option<Meeting> {
        let queue = self.queues.of(envelope);
        if let Some(first) = queue.first.filter(|_| queue.side != side) {
            let Link { ticket: other, next } = &mut self.links[place(first)];
            let meeting = if side == Direction::Out { meet(ticket, other) } else { meet(other, ticket) };
            if other.is_spent() {
                queue.first = std::mem::replace(next, self.spare.replace(first));
            }
            return Some(meeting);
        }
        if let (Ticket::Skipped(more), Some(_)) = (*ticket, queue.first)
            && let Ticket::Skipped(count) = &mut self.links[place(queue.last)].ticket
        {
            *count = count.saturating_add(more);
            return None;
        }
        let last = self.spare.unwrap_or_else(|| add_link(&mut self.links));
        let link = &mut self.links[place(last)];
        (self.spare, link.ticket) = (link.next.take(), *ticket);
        match queue.first {
            Some(_) => self.links[place(queue.last)].next = Some(last),
            None => (queue.first, queue.side) = (Some(last), side),
        }
        queue.last = last;
        None
    }

    /// Whether something waits on this side of the queue.
    pub fn has(&mut self, envelope: &Envelope, side: Direction) -> bool {
        let queue = self.queues.of(envelope);
        queue.first.is_some() && queue.side == side
    }

    /// The recorded operations that wait on one side of any queue. Each queue's are in order.
    pub fn waiting(&self, side: Direction) -> Vec<(Envelope, Slot)> {
        let mut waiting = Vec::new();
        for queue in self.queues.iter().filter(|queue| queue.side == side) {
            for link in std::iter::successors(queue.first, |&link| self.links[place(link)].next) {
                if let Ticket::One(slot) | Ticket::Probe(slot) = self.links[place(link)].ticket {
                    waiting.push((queue.envelope, slot));
                }
            }
        }
        waiting
    }
}

#[cold]
fn add_link(links: &mut Vec<Link>) -> NonZeroU32 {
    links.push(Link { ticket: Ticket::SPENT, next: None });
    NonZeroU32::new(links.len() as u32).expect("memory runs out before the links do")
}
