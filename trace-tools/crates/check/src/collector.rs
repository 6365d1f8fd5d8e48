//! Gathers occurrences into findings: those of one kind at the same places in the source are one.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::units::RankSet;
use trace_format::{Function, SiteId, WorldRank};
use trace_load::Run;
use trace_load::symbols::Location;

use crate::call_ref::CallRef;
use crate::{Fault, Finding, Kind, Link, LinkKind, Mismatch};

/// How many calls at one place a finding shows.
const SHOWN_ALIKE: usize = 4;

/// How many uses of one line a leak's finding shows.
const SHOWN_USES: usize = 4;

/// A function at a site, or in one use of a wrapper, whichever rank calls it.
pub(crate) type Place = (Function, u32);

/// The facts and calls of a finding's first occurrence.
#[derive(Clone, Debug)]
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
pub(crate) struct Case {
    pub story: Story,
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
    pub cases: BTreeMap<(Kind, Vec<Place>), Case>,
    sites: FxHashMap<(WorldRank, SiteId), u32>,
    /// A number for each list of lines: a site, and then those of its callers that matter.
    numbers: FxHashMap<Vec<Arc<Location>>, u32>,
}

impl<'a> Collector<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, cases: BTreeMap::new(), sites: FxHashMap::default(), numbers: FxHashMap::default() }
    }

    pub fn place(&mut self, call: &CallRef) -> Place {
        if let Some(&number) = self.sites.get(&(call.rank, call.site)) {
            return (call.function, number);
        }
        let path = self.run.path(call.owner(self.run), call.site);
        let number = self.number([&path.site].into_iter().chain(&path.callers));
        self.sites.insert((call.rank, call.site), number);
        (call.function, number)
    }

    /// The innermost of the program's own lines that lead to a call. A leak is one fault of that line,
    /// whoever calls it.
    fn own_line(&mut self, call: &CallRef) -> Place {
        let path = self.run.path(call.owner(self.run), call.site);
        let user = path.called_from.as_ref().filter(|_| path.is_in_library);
        (call.function, self.number([&path.site].into_iter().chain(user)))
    }

    fn number<'l>(&mut self, lines: impl Iterator<Item = &'l Arc<Location>>) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(lines.cloned().collect()).or_insert(next)
    }

    /// Notes `times` occurrences. The places of `causes` say which finding they belong to; `others`
    /// only add their ranks to it. The story is asked for once per finding.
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
        key.sort_unstable();
        key.dedup();
        let new = || Case { story: story(self.run), count: 0, ranks: FxHashMap::default() };
        let case = self.cases.entry((kind, key)).or_insert_with(new);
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

    /// The findings, gravest first.
    pub fn finish(mut self) -> Vec<Finding> {
        let cases = std::mem::take(&mut self.cases);
        let mut findings: Vec<_> = cases.into_iter().map(|((kind, _), case)| self.tell(kind, case)).collect();
        findings.sort_by_cached_key(|finding| {
            (finding.kind, finding.calls.first().map(|call| (call.file.clone(), call.line, call.rank)))
        });
        findings
    }

    fn tell(&mut self, kind: Kind, Case { story, count, ranks }: Case) -> Finding {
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
