//! Pairs sends with receives, first in, first out, and keeps only those that still lack a partner.

use rustc_hash::FxHashMap;
use trace_format::Direction;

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
    /// The send's receive was not recorded.
    LoneSend(Slot),
    /// The send of this receive or probe was not recorded.
    LoneReceive(Slot),
}

/// The operations in flight.
///
/// Each envelope has a queue. A wide job has millions, and most never hold two operations. So a queue
/// allocates nothing, and is a linked list in one pool that all share.
#[derive(Default)]
pub struct Channels {
    envelopes: FxHashMap<Envelope, Option<Queue>>,
    links: Vec<Link>,
    spare: Vec<u32>,
    sweep_at: usize,
}

/// The tickets that wait in a queue. They are all of one side.
#[derive(Clone, Copy)]
struct Queue {
    side: Direction,
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Link {
    ticket: Ticket,
    next: u32,
}

impl Ticket {
    /// Nothing at all.
    const SPENT: Self = Self::Skipped(0);

    #[inline(always)]
    fn is_spent(self) -> bool {
        matches!(self, Self::Skipped(0))
    }
}

/// Lets a queue's first send and first receive meet, and takes from each what that uses up.
#[inline(always)]
fn meet(send: &mut Ticket, receive: &mut Ticket) -> Option<Meeting> {
    use Ticket::{One, Probe, Skipped};
    let (meeting, send_left, receive_left) = match (*send, *receive) {
        (One(sent), One(posted)) => (Some(Meeting::Pair(sent, posted)), Ticket::SPENT, Ticket::SPENT),
        (One(sent), Probe(probe)) => (Some(Meeting::Seen(sent, probe)), *send, Ticket::SPENT),
        (One(sent), Skipped(count)) => (Some(Meeting::LoneSend(sent)), Ticket::SPENT, Skipped(count - 1)),
        (Skipped(count), One(posted)) => {
            (Some(Meeting::LoneReceive(posted)), Skipped(count - 1), Ticket::SPENT)
        }
        (Skipped(_), Probe(probe)) => (Some(Meeting::LoneReceive(probe)), *send, Ticket::SPENT),
        (Skipped(sends), Skipped(receives)) => {
            (None, Skipped(sends.saturating_sub(receives)), Skipped(receives.saturating_sub(sends)))
        }
        (Probe(_), _) => unreachable!("a probe is on the receiving side"),
    };
    (*send, *receive) = (send_left, receive_left);
    meeting
}

impl Channels {
    /// Brings a ticket to one side of a queue, and gives the next meeting that it has there. Call it
    /// until there is none: what is then left of the ticket waits in the queue.
    #[inline(always)]
    pub fn offer(&mut self, envelope: &Envelope, side: Direction, ticket: &mut Ticket) -> Option<Meeting> {
        if ticket.is_spent() {
            return None;
        }
        let queue = match self.envelopes.get_mut(envelope) {
            Some(queue) => queue,
            None => open(&mut self.envelopes, &mut self.sweep_at, envelope),
        };
        while let Some(waiting) = queue.as_mut().filter(|waiting| waiting.side != side) {
            let Link { ticket: other, next } = &mut self.links[waiting.first as usize];
            let meeting = if side == Direction::Out { meet(ticket, other) } else { meet(other, ticket) };
            if other.is_spent() {
                self.spare.push(waiting.first);
                if waiting.first == waiting.last { *queue = None } else { waiting.first = *next }
            }
            if meeting.is_some() || ticket.is_spent() {
                return meeting;
            }
        }
        if let (Ticket::Skipped(more), Some(waiting)) = (*ticket, &queue)
            && let Ticket::Skipped(count) = &mut self.links[waiting.last as usize].ticket
        {
            *count = count.saturating_add(more);
            return None;
        }
        let last = self.spare.pop().unwrap_or_else(|| {
            self.links.push(Link { ticket: Ticket::SPENT, next: 0 });
            self.links.len() as u32 - 1
        });
        self.links[last as usize].ticket = *ticket;
        match queue {
            Some(waiting) => (self.links[waiting.last as usize].next, waiting.last) = (last, last),
            None => *queue = Some(Queue { side, first: last, last }),
        }
        None
    }

    /// Whether something waits on this side of the queue.
    #[inline]
    pub fn has(&self, envelope: &Envelope, side: Direction) -> bool {
        matches!(self.envelopes.get(envelope), Some(Some(queue)) if queue.side == side)
    }

    /// The recorded operations that wait on one side of any queue. Each queue's are in order.
    pub fn waiting(&self, side: Direction) -> impl Iterator<Item = (Envelope, Slot)> {
        let queues = self.envelopes.iter().filter_map(|(envelope, queue)| Some((*envelope, (*queue)?)));
        queues.filter(move |(_, queue)| queue.side == side).flat_map(move |(envelope, queue)| {
            let next = move |&at: &u32| (at != queue.last).then(|| self.links[at as usize].next);
            std::iter::successors(Some(queue.first), next).filter_map(move |at| {
                match self.links[at as usize].ticket {
                    Ticket::One(slot) | Ticket::Probe(slot) => Some((envelope, slot)),
                    Ticket::Skipped(_) => None,
                }
            })
        })
    }
}

/// An envelope's queue. Empty queues are kept, as most are soon used again, and dropped each time that the
/// number of queues has doubled. So tags that never repeat cost no memory.
#[inline(never)]
fn open<'a>(
    envelopes: &'a mut FxHashMap<Envelope, Option<Queue>>,
    sweep_at: &mut usize,
    envelope: &Envelope,
) -> &'a mut Option<Queue> {
    if envelopes.len() >= *sweep_at {
        envelopes.retain(|_, queue| queue.is_some());
        *sweep_at = (2 * envelopes.len()).max(envelopes.capacity() / 2).max(256);
    }
    envelopes.entry(*envelope).or_default()
}
