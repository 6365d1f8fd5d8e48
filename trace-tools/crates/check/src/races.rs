//! Which other sends a wildcard could have matched.
//!
//! A send is a rival if it fits, no earlier receive takes it, and it need not wait for the wildcard's
//! match. That match is known to be over only when the wildcard completes, when a later receive
//! completes with a message that the wildcard would have taken, or when a synchronous send to either
//! returns. So a wildcard that is merely posted before a barrier still races with sends after it.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::model::schedule::{Class, Series, Wildcard};
use trace_format::{Action, SiteId, Tag, WorldRank};
use trace_load::GlobalComm;
use trace_replay::{Envelope, Place, Reason, Side};

use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::stamp::Stamp;
use crate::vector_clock::{Components, VectorClock, Witness};
use crate::{Fault, Kind, LinkKind};

/// How many of a rank's earlier wildcards a message is compared with, unless all are wanted.
const REACH: usize = 128;

/// A receive or probe from `MPI_ANY_SOURCE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub call: CallRef,
    /// Its name in a schedule, if one can steer it.
    #[serde(skip)]
    pub name: Option<Wildcard>,
    post: u64,
    pub comm: GlobalComm,
    pub asked: Tag,
    /// The sender and tag of its message.
    pub got: Option<(WorldRank, Tag)>,
    pub send: Option<CallRef>,
    /// What precedes its match.
    pub after: VectorClock,
    /// Whether its own rank knows that it has matched.
    is_over: bool,
    /// When that rank, and when synchronous senders, learnt of the match.
    pub witnesses: Vec<Witness>,
    /// The other sends that it could have matched: the first from each rank and site, and their number.
    pub rivals: BTreeMap<(WorldRank, SiteId), (CallRef, u64)>,
}

impl Choice {
    fn fits(&self, comm: GlobalComm, tag: Tag) -> bool {
        self.comm == comm && (self.asked == Tag::ANY || self.asked == tag)
    }

    pub fn precedes(&self, point: &VectorClock) -> bool {
        self.witnesses.iter().any(|&witness| point.has(witness))
    }

    /// Reports its races.
    pub fn report(&self, found: &mut Collector<'_>) {
        let Some((matched, _)) = self.got else { return };
        for &(rival, times) in self.rivals.values() {
            let sends: Vec<_> = self.send.into_iter().chain([rival]).collect();
            found.add(Kind::WildcardRace, (&[self.call], &sends), times, |_| {
                let fault = Fault::Race { matched, rival: rival.rank };
                let story = Story::new(fault, [self.call].into_iter().chain(sends.clone()));
                let story = story.link(LinkKind::PossibleMatch, sends.len(), 0);
                if self.send.is_some() { story.link(LinkKind::Matched, 1, 0) } else { story }
            });
        }
    }
}

/// One rank's wildcards, in the order of posting.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub choices: VecDeque<Choice>,
    /// The rank's component of the clocks, if its races are followed.
    component: Option<usize>,
    is_thorough: bool,
    /// How often the rank has learnt of a match.
    witnessed: u64,
    #[serde(skip)]
    counts: FxHashMap<Series, u64>,
}

impl History {
    pub fn new(rank: WorldRank, components: &Components) -> Self {
        let component = components.of_receiver(rank).filter(|_| components.sees_all);
        Self { component, is_thorough: components.is_thorough, ..Self::default() }
    }

    pub fn is_followed(&self) -> bool {
        self.component.is_some()
    }

    fn reach(&self) -> usize {
        if self.is_thorough { usize::MAX } else { REACH }
    }

    /// The wildcards within reach that were posted before `post`, latest first.
    fn before(&mut self, post: u64) -> impl Iterator<Item = &mut Choice> {
        let end = self.choices.partition_point(|choice| choice.post < post);
        self.choices.range_mut(end.saturating_sub(self.reach())..end).rev()
    }

    /// The wildcard that is a rank's operation number `post`.
    pub fn choice(&mut self, post: u64) -> Option<&mut Choice> {
        let index = self.choices.binary_search_by_key(&post, |choice| choice.post).ok()?;
        Some(&mut self.choices[index])
    }

    /// Adds a wildcard, and reports those that fall out of reach.
    pub fn post(&mut self, call: CallRef, post: u64, place: Place, found: &mut Collector<'_>) {
        // A cancelled wildcard has its number in a schedule like any other.
        let name = self.name(&call);
        let got = match place {
            Place::Envelope(envelope) => Some((envelope.from, envelope.tag)),
            Place::Nowhere(Reason::NoOutcome) => None,
            _ => return,
        };
        let Some(asked) = call.message() else { return };
        let Some(comm) = call.owner(found.run).comm(asked.comm) else { return };
        let kept = if self.is_followed() || self.is_thorough { self.reach() } else { 1 };
        while self.choices.len() > kept
            && let Some(oldest) = self.choices.pop_front_if(|oldest| oldest.is_over)
        {
            oldest.report(found);
        }
        self.choices.push_back(Choice {
            call,
            name,
            post,
            comm,
            asked: asked.tag,
            got,
            send: None,
            after: VectorClock::default(),
            is_over: false,
            witnesses: Vec::new(),
            rivals: BTreeMap::new(),
        });
    }

    /// Counts a wildcard as the tracer does, and gives its name in a schedule, if all are wanted.
    fn name(&mut self, call: &CallRef) -> Option<Wildcard> {
        let asked = call.message().filter(|_| self.is_thorough)?;
        let series = Series { class: Class::of(call.function)?, comm: asked.comm, tag: asked.tag };
        let count = self.counts.entry(series).or_default();
        *count += 1;
        Some(Wildcard { rank: call.rank, series, number: *count })
    }

    /// Whether a wildcard is the next of its series.
    pub fn is_next(&self, wildcard: &Wildcard) -> bool {
        self.counts.get(&wildcard.series).copied().unwrap_or(0) + 1 == wildcard.number
    }

    /// The communicator and tag of each wildcard that may yet take a message.
    pub fn open(&self) -> impl Iterator<Item = (GlobalComm, Tag)> {
        let recent = self.choices.iter().rev().take(self.reach());
        recent.filter(|choice| !choice.is_over).map(|choice| (choice.comm, choice.asked))
    }

    /// Notes the send that a receive takes or a probe sees. One that is taken is a rival of earlier wildcards.
    pub fn meet(&mut self, envelope: &Envelope, send: &Side<Stamp>, receive: &Side<Stamp>) {
        if let Some(choice) = self.choice(receive.stamp.post) {
            (choice.got, choice.send) = (Some((envelope.from, envelope.tag)), Some(send.into()));
            choice.after = send.stamp.after.clone();
            choice.after.learn(&receive.stamp.after);
        }
        if matches!(receive.stamp.action, Action::Receive(_)) {
            self.offer(receive.stamp.post, envelope, send);
        }
    }

    /// Offers a send to the wildcards that were posted before `post`, the receive that took it.
    pub fn offer(&mut self, post: u64, envelope: &Envelope, send: &Side<Stamp>) {
        if !self.is_followed() || send.stamp.after.has_lost_order() {
            return;
        }
        let is_thorough = self.is_thorough;
        for choice in self.before(post).filter(|choice| choice.fits(envelope.comm, envelope.tag)) {
            let Some((sender, got)) = choice.got else { continue };
            let is_rival = sender != send.rank && !choice.precedes(&send.stamp.after);
            if is_rival {
                choice.rivals.entry((send.rank, send.site)).or_insert_with(|| (send.into(), 0)).1 += 1;
            }
            // What the sender's earlier message was offered, or what precedes this match, is settled.
            if !is_thorough || !is_rival && got == envelope.tag {
                break;
            }
        }
    }

    /// Notes that the rank's receive or probe `post` has ended, at `clock`.
    pub fn complete(&mut self, post: u64, envelope: &Envelope, clock: &mut VectorClock) {
        let witness = self.component.map(|component| Witness { component, count: self.witnessed + 1 });
        let mut is_news = false;
        self.visit_matched(post, envelope, |choice| {
            let was_known = std::mem::replace(&mut choice.is_over, true);
            choice.witnesses.extend(witness.filter(|_| !was_known));
            is_news |= !was_known;
            was_known
        });
        if is_news {
            self.witnessed += 1;
            clock.extend(witness);
        }
    }

    /// Notes that a receive has matched a synchronous send, whose end is the `witness`.
    pub fn acknowledge(&mut self, receive: &Stamp, envelope: &Envelope, witness: Witness) {
        self.visit_matched(receive.post, envelope, |choice| {
            let was_known = choice.precedes(&receive.after);
            choice.witnesses.extend((!was_known).then_some(witness));
            was_known
        });
    }

    /// Visits the wildcards that must have matched once the receive `post` has its message: those that would
    /// else have taken it, or the message of another such. `visit` says whether that was known already.
    fn visit_matched(&mut self, post: u64, envelope: &Envelope, mut visit: impl FnMut(&mut Choice) -> bool) {
        let (&Envelope { comm, tag, .. }, mut other_tags) = (envelope, Vec::new());
        for choice in self.before(post + 1) {
            if !choice.fits(comm, tag) && !other_tags.iter().any(|&tag| choice.fits(comm, tag)) {
                continue;
            }
            let got = choice.got.map_or(tag, |(_, got)| got);
            if visit(choice) && got == tag && other_tags.is_empty() {
                break;
            }
            if got != tag && !other_tags.contains(&got) {
                other_tags.push(got);
            }
        }
    }
}
