//! Pairs sends with receives, first in, first out, and keeps only those that still lack a partner.

use rustc_hash::FxHashMap;
use trace_format::Direction;

use crate::{Lane, Slot};

/// What takes a place in a lane.
#[derive(Clone, Copy, Debug)]
pub enum Ticket {
    /// A send or receive.
    One(Slot),
    /// A probe, which sees the first send that no earlier receive takes.
    Probe(Slot),
    /// So many sends or receives that were not recorded.
    Skipped(u64),
}

/// What happens when both sides of a lane have something.
#[derive(Clone, Copy, Debug)]
pub enum Meeting {
    /// A receive, the second, takes a send.
    Pair(Slot, Slot),
    /// A probe, the second, sees a send and leaves it there.
    Seen(Slot, Slot),
    /// The send's receive was not recorded.
    LoneSend(Slot),
    /// The send of this receive or probe was not recorded.
    LoneReceive(Slot),
}

/// The operations in flight.
///
/// Most lanes never hold two, and a wide job has millions of lanes. So a lane has no memory of its
/// own, but is a list through links that all share.
#[derive(Default)]
pub struct Channels {
    lanes: FxHashMap<Lane, Option<Queue>>,
    links: Vec<Link>,
    spare: Vec<u32>,
    sweep_at: usize,
}

/// The tickets that wait in a lane. They are all of one side.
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

/// Lets a lane's first send and first receive meet, and takes from each what that uses up.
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
    /// Brings a ticket to one side of a lane, and gives the next meeting that it has there. Call it
    /// until there is none: what is then left of the ticket waits in the lane.
    #[inline(always)]
    pub fn offer(&mut self, lane: &Lane, side: Direction, ticket: &mut Ticket) -> Option<Meeting> {
        if ticket.is_spent() {
            return None;
        }
        let queue = match self.lanes.get_mut(lane) {
            Some(queue) => queue,
            None => open(&mut self.lanes, &mut self.sweep_at, lane),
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

    /// Whether something waits on this side of the lane.
    pub fn has(&self, lane: &Lane, side: Direction) -> bool {
        matches!(self.lanes.get(lane), Some(Some(queue)) if queue.side == side)
    }

    /// The recorded operations that wait on one side of any lane. Each lane's are in order.
    pub fn waiting(&self, side: Direction) -> impl Iterator<Item = (Lane, Slot)> {
        let queues = self.lanes.iter().filter_map(|(lane, queue)| Some((*lane, (*queue)?)));
        queues.filter(move |(_, queue)| queue.side == side).flat_map(move |(lane, queue)| {
            let next = move |&at: &u32| (at != queue.last).then(|| self.links[at as usize].next);
            std::iter::successors(Some(queue.first), next).filter_map(move |at| {
                match self.links[at as usize].ticket {
                    Ticket::One(slot) | Ticket::Probe(slot) => Some((lane, slot)),
                    Ticket::Skipped(_) => None,
                }
            })
        })
    }
}

/// Empty lanes stay, as most are soon used again, until the lanes have doubled. So tags that never
/// repeat cost no memory.
#[inline(never)]
fn open<'a>(
    lanes: &'a mut FxHashMap<Lane, Option<Queue>>,
    sweep_at: &mut usize,
    lane: &Lane,
) -> &'a mut Option<Queue> {
    if lanes.len() >= *sweep_at {
        lanes.retain(|_, queue| queue.is_some());
        *sweep_at = (2 * lanes.len()).max(lanes.capacity() / 2).max(256);
    }
    lanes.entry(*lane).or_default()
}
