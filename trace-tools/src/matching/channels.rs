//! Pairs sends with receives, first in, first out, and keeps only those that still lack a partner.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Lane;

/// What happens when both sides of a lane have something.
pub enum Meeting<'a, S, R> {
    /// A receive takes a send.
    Pair(S, R),
    /// A probe sees a send and leaves it there.
    Seen(&'a S, R),
    /// The send's receive was not recorded.
    LoneSend(S),
    /// The send of this receive or probe was not recorded.
    LoneReceive(R),
}

/// The operations in flight, with whatever the user keeps of each.
pub struct Channels<S, R> {
    lanes: FxHashMap<Lane, usize>,
    /// An empty queue goes to the next lane that needs one, so tags that never repeat cost nothing.
    queues: Vec<Queues<S, R>>,
    spare: Vec<usize>,
    sweep_at: usize,
}

/// Between calls at most one side has anything.
struct Queues<S, R> {
    sends: VecDeque<Turn<S>>,
    receives: VecDeque<Turn<R>>,
}

enum Turn<T> {
    One(T),
    Probe(T),
    Skipped(u64),
}

impl<S, R> Default for Channels<S, R> {
    fn default() -> Self {
        Self { lanes: FxHashMap::default(), queues: Vec::new(), spare: Vec::new(), sweep_at: 0 }
    }
}

impl<S, R> Channels<S, R> {
    /// Adds the lane's next send.
    #[inline]
    pub fn send(&mut self, lane: Lane, send: S, meet: impl FnMut(Meeting<'_, S, R>)) {
        self.change(lane, |queues| push(&mut queues.sends, Turn::One(send)), meet);
    }

    /// Adds the lane's next receive, in the order of posting.
    #[inline]
    pub fn receive(&mut self, lane: Lane, receive: R, meet: impl FnMut(Meeting<'_, S, R>)) {
        self.change(lane, |queues| push(&mut queues.receives, Turn::One(receive)), meet);
    }

    /// Adds a probe, which sees the first send that no earlier receive takes.
    pub fn probe(&mut self, lane: Lane, probe: R, meet: impl FnMut(Meeting<'_, S, R>)) {
        self.change(lane, |queues| push(&mut queues.receives, Turn::Probe(probe)), meet);
    }

    /// Adds sends that were not recorded.
    pub fn skip_sends(&mut self, lane: Lane, count: u64, meet: impl FnMut(Meeting<'_, S, R>)) {
        self.change(lane, |queues| push(&mut queues.sends, Turn::Skipped(count)), meet);
    }

    /// Adds receives that were not recorded.
    pub fn skip_receives(&mut self, lane: Lane, count: u64, meet: impl FnMut(Meeting<'_, S, R>)) {
        self.change(lane, |queues| push(&mut queues.receives, Turn::Skipped(count)), meet);
    }

    /// Whether a send waits in the lane.
    pub fn has_send(&self, lane: &Lane) -> bool {
        self.lanes.get(lane).is_some_and(|&index| !self.queues[index].sends.is_empty())
    }

    /// Whether a receive or probe waits in the lane.
    pub fn has_receive(&self, lane: &Lane) -> bool {
        self.lanes.get(lane).is_some_and(|&index| !self.queues[index].receives.is_empty())
    }

    /// The sends that no receive has taken. Each lane's are in order.
    pub fn sends(&self) -> impl Iterator<Item = (&Lane, &S)> {
        self.lanes.iter().flat_map(|(lane, &index)| recorded(lane, &self.queues[index].sends))
    }

    /// The receives and probes that have no send. Each lane's are in order.
    pub fn receives(&self) -> impl Iterator<Item = (&Lane, &R)> {
        self.lanes.iter().flat_map(|(lane, &index)| recorded(lane, &self.queues[index].receives))
    }

    #[inline]
    fn change(
        &mut self,
        lane: Lane,
        add: impl FnOnce(&mut Queues<S, R>),
        meet: impl FnMut(Meeting<'_, S, R>),
    ) {
        let index = self.lanes.get(&lane).copied().unwrap_or_else(|| self.open(lane));
        add(&mut self.queues[index]);
        self.queues[index].settle(meet);
    }

    /// Empty lanes stay, as most are soon used again, until the lanes have doubled.
    fn open(&mut self, lane: Lane) -> usize {
        if self.lanes.len() >= self.sweep_at {
            let is_empty = |queues: &Queues<S, R>| queues.sends.is_empty() && queues.receives.is_empty();
            let empty = self.lanes.extract_if(|_, index| is_empty(&self.queues[*index]));
            self.spare.extend(empty.map(|(_, index)| index));
            self.sweep_at = (2 * self.lanes.len()).max(self.lanes.capacity() / 2).max(256);
        }
        let index = self.spare.pop().unwrap_or_else(|| {
            self.queues.push(Queues { sends: VecDeque::new(), receives: VecDeque::new() });
            self.queues.len() - 1
        });
        self.lanes.insert(lane, index);
        index
    }
}

#[inline]
fn push<T>(queue: &mut VecDeque<Turn<T>>, turn: Turn<T>) {
    match (queue.back_mut(), turn) {
        (_, Turn::Skipped(0)) => {}
        (Some(Turn::Skipped(count)), Turn::Skipped(more)) => *count = count.saturating_add(more),
        (_, turn) => {
            if queue.capacity() == 0 {
                // Most lanes never hold two, and a wide job has millions of lanes.
                queue.reserve_exact(1);
            }
            queue.push_back(turn);
        }
    }
}

fn recorded<'a, T>(lane: &'a Lane, queue: &'a VecDeque<Turn<T>>) -> impl Iterator<Item = (&'a Lane, &'a T)> {
    queue.iter().filter_map(move |turn| match turn {
        Turn::One(item) | Turn::Probe(item) => Some((lane, item)),
        Turn::Skipped(_) => None,
    })
}

/// Takes `count` turns from the front, and gives the item if that is a recorded one.
#[inline]
fn take<T>(queue: &mut VecDeque<Turn<T>>, count: u64) -> Option<T> {
    if let Some(Turn::Skipped(left)) = queue.front_mut()
        && *left > count
    {
        *left -= count;
        return None;
    }
    match queue.pop_front()? {
        Turn::One(item) | Turn::Probe(item) => Some(item),
        Turn::Skipped(_) => None,
    }
}

impl<S, R> Queues<S, R> {
    #[inline]
    fn settle(&mut self, mut meet: impl FnMut(Meeting<'_, S, R>)) {
        while let (Some(send), Some(receive)) = (self.sends.front(), self.receives.front()) {
            let count = match (send, receive) {
                (_, Turn::Probe(_)) => {
                    match (send, take(&mut self.receives, 1)) {
                        (Turn::One(send), Some(probe)) => meet(Meeting::Seen(send, probe)),
                        (_, Some(probe)) => meet(Meeting::LoneReceive(probe)),
                        (_, None) => {}
                    }
                    continue;
                }
                (Turn::Skipped(sends), Turn::Skipped(receives)) => *sends.min(receives),
                _ => 1,
            };
            match (take(&mut self.sends, count), take(&mut self.receives, count)) {
                (Some(send), Some(receive)) => meet(Meeting::Pair(send, receive)),
                (Some(send), None) => meet(Meeting::LoneSend(send)),
                (None, Some(receive)) => meet(Meeting::LoneReceive(receive)),
                (None, None) => {}
            }
        }
    }
}
