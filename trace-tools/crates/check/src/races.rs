//! Which other sends a wildcard could have matched.
//!
//! A send is a rival if it fits, no earlier receive takes it, and it need not wait for the wildcard's
//! match. That match is known to be over only when the wildcard completes, when a later receive
//! completes with a message that the wildcard would have taken, or when a synchronous send to either
//! returns. So a wildcard that is merely posted before a barrier still races with sends after it.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use trace_format::model::schedule::{Class, Series, Wildcard};
use trace_format::{Peer, Tag, WorldRank};
use trace_load::GlobalComm;

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::vector_clock::{VectorClock, Witness};
use crate::{Fault, Kind, LinkKind};

/// How many of a rank's earlier wildcards a message is compared with, unless all are wanted.
const REACH: usize = 128;
/// The most clock components of all ranks together.
const COMPONENTS: usize = 1 << 22;

/// A receive or probe from `MPI_ANY_SOURCE`.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub call: CallRef,
    /// Its name in a schedule, if one can steer it.
    pub name: Option<Wildcard>,
    pub post: u64,
    pub comm: GlobalComm,
    pub asked: Tag,
    /// The sender and tag of its message.
    pub got: Option<(WorldRank, Tag)>,
    pub send: Option<CallRef>,
    /// What precedes its match.
    pub after: VectorClock,
    /// When its own rank, and when a synchronous sender, knew of the match.
    pub witnesses: [Option<Witness>; 2],
    /// The other senders that it could have matched. Kept only when all are wanted.
    pub rivals: BTreeSet<WorldRank>,
}

impl Choice {
    pub fn fits(&self, comm: GlobalComm, tag: Tag) -> bool {
        self.comm == comm && (self.asked == Tag::ANY || self.asked == tag)
    }

    pub fn precedes(&self, point: &VectorClock) -> bool {
        self.witnesses.iter().flatten().any(|&witness| point.has(witness))
    }
}

/// One rank's wildcards, in the order of posting.
#[derive(Default)]
pub(crate) struct History {
    pub choices: VecDeque<Choice>,
    slot: Option<u32>,
    counts: FxHashMap<Series, u64>,
}

impl History {
    fn before(&mut self, post: u64, reach: usize) -> impl Iterator<Item = &mut Choice> {
        let end = self.choices.partition_point(|choice| choice.post < post);
        self.choices.range_mut(end.saturating_sub(reach)..end).rev()
    }
}

pub(crate) struct Races {
    /// By the ranks' positions.
    pub histories: Vec<History>,
    /// Whether some order is lost from here on, so that a rival may be none.
    pub blind: bool,
    /// Whether some ranks' wildcards were left out.
    pub overflowed: bool,
    pub most_slots: u32,
    slots: u32,
    reach: usize,
}

impl Races {
    /// With `thorough`, every wildcard is kept, with all its rivals.
    pub fn new(ranks: usize, thorough: bool) -> Self {
        Self {
            histories: std::iter::repeat_with(History::default).take(ranks).collect(),
            blind: false,
            overflowed: false,
            most_slots: if thorough { u32::MAX } else { (COMPONENTS / ranks).clamp(32, 512) as u32 },
            slots: 0,
            reach: if thorough { usize::MAX } else { REACH },
        }
    }

    fn slot(&mut self, rank: usize) -> Option<u32> {
        let slot = &mut self.histories[rank].slot;
        if slot.is_none() && self.slots < self.most_slots {
            (*slot, self.slots) = (Some(self.slots), self.slots + 1);
        }
        self.overflowed |= slot.is_none();
        *slot
    }

    pub fn follows(&self, rank: usize) -> bool {
        !self.blind && self.histories[rank].slot.is_some()
    }

    pub fn post(
        &mut self,
        rank: usize,
        call: CallRef,
        post: u64,
        comm: GlobalComm,
        got: Option<(WorldRank, Tag)>,
    ) {
        let Some(&asked) = call.message() else { return };
        self.slot(rank);
        let name = self.name(rank, &call);
        let history = &mut self.histories[rank];
        let kept = if history.slot.is_some() { self.reach } else { 1 };
        while history.choices.len() > kept && history.choices[0].witnesses[0].is_some() {
            history.choices.pop_front();
        }
        let (asked, after, rivals) = (asked.tag, VectorClock::default(), BTreeSet::new());
        let choice =
            Choice { call, name, post, comm, asked, got, send: None, after, witnesses: [None; 2], rivals };
        history.choices.push_back(choice);
    }

    /// Counts a wildcard as the tracer does, and gives its name in a schedule, if all are wanted.
    pub fn name(&mut self, rank: usize, call: &CallRef) -> Option<Wildcard> {
        let asked = call.message().filter(|asked| self.reach == usize::MAX && asked.peer == Peer::Any)?;
        let series = Series { class: Class::of(call.function)?, comm: asked.comm, tag: asked.tag };
        let count = self.histories[rank].counts.entry(series).or_default();
        *count += 1;
        Some(Wildcard { rank: call.rank, series, number: *count })
    }

    /// Whether a wildcard is the next of its series.
    pub fn is_next(&self, rank: usize, wildcard: &Wildcard) -> bool {
        self.histories[rank].counts.get(&wildcard.series).copied().unwrap_or(0) + 1 == wildcard.number
    }

    pub fn choice(&mut self, rank: usize, post: u64) -> Option<&mut Choice> {
        self.histories[rank].before(post + 1, 1).find(|choice| choice.post == post)
    }

    /// Whether the rank has a wildcard posted that could take such a message.
    pub fn is_open_to(&self, rank: usize, comm: GlobalComm, tag: Tag) -> bool {
        let mut recent = self.histories[rank].choices.iter().rev().take(self.reach);
        recent.any(|choice| choice.witnesses[0].is_none() && choice.fits(comm, tag))
    }

    /// Notes that `learner` now knows that the receive `post` of `rank` has its message.
    pub fn witness(
        &mut self,
        (rank, post): (usize, u64),
        comm: GlobalComm,
        tag: Tag,
        learner: usize,
        clock: &mut VectorClock,
    ) {
        // A learner without a slot cannot pass the news on, so it counts as known to all.
        let (slot, side) = (self.slot(learner), usize::from(learner != rank));
        let (mut witness, mut other_tags) = (None, Vec::new());
        for choice in self.histories[rank].before(post + 1, self.reach) {
            if !choice.fits(comm, tag) && !other_tags.iter().any(|&tag| choice.fits(comm, tag)) {
                continue;
            }
            let got = choice.got.map_or(tag, |(_, got)| got);
            if choice.witnesses[side].is_some() && got == tag && other_tags.is_empty() {
                break;
            }
            if got != tag && !other_tags.contains(&got) {
                other_tags.push(got);
            }
            let now = || slot.map_or(Witness { slot: u32::MAX, count: 0 }, |slot| clock.advance(slot));
            choice.witnesses[side] = choice.witnesses[side].or(Some(*witness.get_or_insert_with(now)));
        }
    }

    /// Offers a send to the wildcards that `rank` posted before `post`, the receive that took it.
    pub fn offer(
        &mut self,
        (rank, post): (usize, u64),
        comm: GlobalComm,
        send: &CallRef,
        after: &VectorClock,
        found: &mut Collector<'_>,
    ) {
        let Some(tag) = send.message().map(|message| message.tag).filter(|_| self.follows(rank)) else {
            return;
        };
        let thorough = self.reach == usize::MAX;
        for choice in self.histories[rank].before(post, self.reach).filter(|choice| choice.fits(comm, tag)) {
            let Some((sender, got)) = choice.got else { continue };
            let unfollowed = choice.witnesses[1].is_some_and(|witness| witness.slot == u32::MAX);
            if sender == send.rank || unfollowed || choice.precedes(after) {
                // What the sender's earlier message was offered, or what precedes this match, is settled.
                if !thorough || got == tag {
                    break;
                }
            } else if thorough {
                choice.rivals.insert(send.rank);
            } else {
                let sends: Vec<_> = choice.send.into_iter().chain([*send]).collect();
                found.add(Kind::WildcardRace, (&[choice.call], &sends), 1, |_| {
                    let fault = Fault::Race { matched: sender, rival: send.rank };
                    let story = Story::new(fault, [choice.call].into_iter().chain(sends.clone()));
                    let story = story.link(LinkKind::PossibleMatch, sends.len(), 0);
                    if choice.send.is_some() { story.link(LinkKind::Matched, 1, 0) } else { story }
                });
                break;
            }
        }
    }
}
