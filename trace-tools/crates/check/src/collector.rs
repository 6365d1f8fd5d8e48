//! Gathers occurrences into findings: those of one kind at the same places in the source are one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use trace_base::order::Order as _;
use trace_base::units::RankSet;
use trace_format::{Function, Nanos, SiteId, Tag, WorldRank};
use trace_load::Run;
use trace_load::symbols::Location;

use crate::call_ref::CallRef;
use crate::{Fault, Finding, Kind, Link, LinkKind, Mismatch, Severity};

/// How many calls at one place a finding shows.
const SHOWN_ALIKE: usize = 4;

/// How many uses of one line a leak's finding shows.
const SHOWN_USES: usize = 4;

/// A function at a site, or in one use of a wrapper, whichever rank calls it.
pub(crate) type Place = (Function, u64);

/// The findings so far, by their kinds and the places of their causes.
pub(crate) type Cases = BTreeMap<(Kind, Vec<Place>), Case>;

/// Puts occurrences into an order that is the same however the replay runs: by the rank, start and tag of each call.
type Order = Vec<(WorldRank, Nanos, Option<Tag>)>;

/// The facts and calls of a finding's first occurrence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Story {
    pub fault: Fault,
    pub calls: Vec<CallRef>,
    links: Vec<Link>,
    near_miss: Option<(CallRef, Mismatch)>,
}

impl Story {
    pub fn new(fault: Fault, calls: impl IntoIterator<Item = CallRef>) -> Self {
        Self { fault, calls: calls.into_iter().collect(), links: Vec::new(), near_miss: None }
    }

    pub fn near(self, near_miss: Option<(CallRef, Mismatch)>) -> Self {
        Self { near_miss, ..self }
    }

    pub fn link(mut self, kind: LinkKind, from: usize, to: usize) -> Self {
        self.links.push(Link { kind, from, to });
        self
    }
}

/// A finding that may still grow.
#[derive(Serialize, Deserialize)]
pub(crate) struct Case {
    pub story: Story,
    order: Order,
    count: u64,
    ranks: FxHashMap<Place, FxHashSet<WorldRank>>,
}

impl Case {
    /// The places of all the calls that take part.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.ranks.keys().copied()
    }
}

pub(crate) struct Collector<'a> {
    pub run: &'a Run,
    pub cases: Cases,
    /// Whether occurrences come in the same order every time, so that the first tells a finding's story.
    is_ordered: bool,
    sites: FxHashMap<(WorldRank, SiteId), u64>,
}

/// A number for a site and those of its callers that matter, which is the same on all workers.
fn number<'l>(lines: impl Iterator<Item = &'l Arc<Location>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    lines.for_each(|line| line.hash(&mut hasher));
    hasher.finish()
}

impl<'a> Collector<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, cases: Cases::new(), is_ordered: true, sites: FxHashMap::default() }
    }

    /// One for a worker of the replay. The lowest rank's earliest occurrence tells each story.
    pub fn unordered(run: &'a Run) -> Self {
        Self { is_ordered: false, ..Self::new(run) }
    }

    /// Takes in what a worker of the replay has found.
    pub fn merge(&mut self, cases: Cases) {
        for (key, new) in cases {
            let case = match self.cases.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(room) => {
                    room.insert(new);
                    continue;
                }
            };
            if new.order < case.order {
                (case.story, case.order) = (new.story, new.order);
            }
            case.count += new.count;
            new.ranks
                .into_iter()
                .for_each(|(place, ranks)| case.ranks.entry(place).or_default().extend(ranks));
        }
    }

    pub fn place(&mut self, call: &CallRef) -> Place {
        if let Some(&number) = self.sites.get(&(call.rank, call.site)) {
            return (call.function, number);
        }
        let path = self.run.path(call.owner(self.run), call.site);
        let number = number([&path.site].into_iter().chain(&path.callers));
        self.sites.insert((call.rank, call.site), number);
        (call.function, number)
    }

    /// The innermost of the program's own lines that lead to a call. A leak is one fault of that line,
    /// whoever calls it.
    fn own_line(&self, call: &CallRef) -> Place {
        let path = self.run.path(call.owner(self.run), call.site);
        let user = path.called_from.as_ref().filter(|_| path.is_in_library);
        (call.function, number([&path.site].into_iter().chain(user)))
    }

    /// Notes `times` occurrences. The places of `causes` say which finding they belong to; `others`
    /// only add their ranks to it. The story is asked for only if it is the one to tell.
    pub fn add(
        &mut self,
        kind: Kind,
        calls: (&[CallRef], &[CallRef]),
        times: u64,
        story: impl FnOnce(&Run) -> Story,
    ) {
        self.add_to_case(kind, calls, story).count += times;
    }

    fn add_to_case(
        &mut self,
        kind: Kind,
        (causes, others): (&[CallRef], &[CallRef]),
        story: impl FnOnce(&Run) -> Story,
    ) -> &mut Case {
        let places: Vec<Place> = causes.iter().chain(others).map(|call| self.place(call)).collect();
        let mut key = match kind.is_leak() {
            true => causes.iter().map(|call| self.own_line(call)).collect(),
            false => places[..causes.len()].to_vec(),
        };
        key.order();
        key.dedup();
        let order = || {
            let tag = |call: &CallRef| call.message().map(|message| message.tag);
            causes.iter().chain(others).map(move |call| (call.rank, call.start, tag(call)))
        };
        let case = match self.cases.entry((kind, key)) {
            Entry::Vacant(room) => {
                let (story, order) = (story(self.run), order().collect());
                room.insert(Case { story, order, count: 0, ranks: FxHashMap::default() })
            }
            Entry::Occupied(known) => {
                let case = known.into_mut();
                if !self.is_ordered && order().lt(case.order.iter().copied()) {
                    (case.story, case.order) = (story(self.run), order().collect());
                }
                case
            }
        };
        for (place, call) in places.into_iter().zip(causes.iter().chain(others)) {
            let is_another_use = kind.is_leak() && !case.ranks.is_empty() && !case.ranks.contains_key(&place);
            if is_another_use && case.story.calls.len() < SHOWN_USES {
                case.story.calls.push(*call);
            }
            case.ranks.entry(place).or_default().insert(call.rank);
        }
        case
    }

    /// Notes `times` occurrences of a fault that one call has by itself.
    pub fn add_call(&mut self, kind: Kind, call: CallRef, times: u64, fault: Fault) {
        self.add(kind, (&[call], &[]), times, |_| Story::new(fault, [call]));
    }

    /// Makes the finding with this `key` a part of the one that has these `causes`.
    pub fn reassign(&mut self, key: &(Kind, Vec<Place>), kind: Kind, causes: &[CallRef], story: Story) {
        let Some(old) = self.cases.remove(key) else { return };
        let case = self.add_to_case(kind, (causes, &[]), |_| story);
        case.count = 1;
        old.ranks.into_iter().for_each(|(place, ranks)| case.ranks.entry(place).or_default().extend(ranks));
    }

    /// Whether there is a finding that may be why the job, or one `rank` of it, has not finished.
    pub fn explains_an_end(&self, rank: Option<WorldRank>) -> bool {
        let concerns =
            |case: &Case| rank.is_none_or(|rank| case.ranks.values().any(|all| all.contains(&rank)));
        self.cases.iter().any(|((kind, _), case)| kind.may_end_a_job() && concerns(case))
    }

    /// Whether there is a finding of a kind.
    pub fn has(&mut self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// The findings of one kind.
    pub fn of_kind(&mut self, kind: Kind) -> impl Iterator<Item = &mut Case> {
        self.cases.iter_mut().filter(move |((of, _), _)| *of == kind).map(|(_, case)| case)
    }

    /// The findings that are errors.
    pub fn errors(&self) -> impl Iterator<Item = (Kind, &Case)> {
        self.cases
            .iter()
            .map(|((kind, _), case)| (*kind, case))
            .filter(|(kind, _)| kind.severity() == Severity::Error)
    }

    /// Whether the place of a call takes part in a finding of one of these kinds.
    pub fn involves(&mut self, kinds: &[Kind], call: &CallRef) -> bool {
        let place = self.place(call);
        self.cases.iter().any(|((kind, _), case)| kinds.contains(kind) && case.ranks.contains_key(&place))
    }

    /// Takes those findings back, and says how many occurrences they had.
    pub fn withdraw(&mut self, kinds: &[Kind], call: &CallRef) -> u64 {
        let place = self.place(call);
        let withdrawn = self
            .cases
            .extract_if(.., |(kind, _), case| kinds.contains(kind) && case.ranks.contains_key(&place));
        withdrawn.map(|(_, case)| case.count).sum()
    }

    /// The findings, gravest first.
    pub fn finish(mut self) -> Vec<Finding> {
        let cases = std::mem::take(&mut self.cases);
        let mut findings: Vec<_> = cases.into_iter().map(|((kind, _), case)| self.tell(kind, case)).collect();
        findings.order_by_cached_key(|finding| {
            let calls =
                finding.calls.iter().map(|call| (call.file.clone(), call.line, call.rank, call.start_ns));
            (finding.kind, Vec::from_iter(calls))
        });
        findings
    }

    fn tell(&mut self, kind: Kind, Case { story, count, ranks, .. }: Case) -> Finding {
        let sets: FxHashMap<Place, RankSet> =
            ranks.iter().map(|(place, ranks)| (*place, ranks.iter().copied().collect())).collect();
        let (mut calls, mut shown, mut new_index) =
            (Vec::new(), FxHashMap::<Place, usize>::default(), Vec::new());
        for call in &story.calls {
            let place = self.place(call);
            let seen = shown.entry(place).or_default();
            *seen += 1;
            new_index.push((*seen <= SHOWN_ALIKE).then_some(calls.len()));
            if *seen <= SHOWN_ALIKE {
                let alike = sets.get(&place).cloned().unwrap_or_else(|| RankSet::from_iter([call.rank]));
                calls.push(call.describe(self.run, alike));
            }
        }
        let relink =
            |link: &Link| Some(Link { from: new_index[link.from]?, to: new_index[link.to]?, ..*link });
        let alone = |call: &CallRef| call.describe(self.run, RankSet::from_iter([call.rank]));
        Finding {
            kind,
            fault: story.fault,
            ranks: ranks.into_values().flatten().collect(),
            count,
            calls,
            links: story.links.iter().filter_map(relink).collect(),
            near_miss: story.near_miss.map(|(call, mismatch)| (alone(&call), mismatch)),
        }
    }
}
