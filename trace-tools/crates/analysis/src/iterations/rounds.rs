//! Decides whether the rounds of a loop are time steps, or lie within a larger loop.
//!
//! A call that comes between only some of the rounds is either the body of a loop around them, or extra
//! work that some steps do. The sequence alone cannot always say which, so these rules go by how
//! programs are written. `docs/dev/analyses.md` lists them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::sequence::{Call, MIN_ROUNDS, Marks, TRIES, median, places, rounds_by_kind};

/// Work is not done on a schedule more often than every so many steps.
const SHORTEST_SCHEDULE: u32 = 5;
/// Packing a buffer between two messages takes less than this many nanoseconds; a step rarely does.
const PACKING: u64 = 50_000;

/// The rounds of one loop, and the calls in them. Round `i` goes from mark `i` to mark `i + 1`.
pub struct Rounds<'a> {
    calls: &'a [Call],
    marks: &'a [usize],
    /// The calls that nearly every round has.
    body: Vec<Recurring>,
    /// The others, the commonest first.
    occasional: Vec<Recurring>,
}

/// A kind of call, and the rounds that have it.
struct Recurring {
    call: Call,
    rounds: Vec<u32>,
}

/// How many rounds lie between the occurrences of a call.
struct Spacing {
    /// The usual number.
    period: u32,
    least: u32,
    count: usize,
    /// How many of the spacings are not the usual one.
    unusual: usize,
    /// Whether one is longer, and not because a turn was left out.
    overruns: bool,
}

impl Spacing {
    fn of(rounds: &[u32]) -> Self {
        let all = || rounds.windows(2).map(|pair| pair[1] - pair[0]);
        let period = median(all());
        Self {
            period,
            least: all().min().unwrap_or(0),
            count: all().len(),
            unusual: all().filter(|&spacing| spacing != period).count(),
            overruns: all().any(|spacing| spacing > period && !spacing.is_multiple_of(period)),
        }
    }

    fn is_mostly_even(&self) -> bool {
        self.unusual * 4 <= self.count
    }

    /// Whether it may be every n-th step. The end of a phase may cut a period short, but not stretch it.
    fn is_periodic(&self) -> bool {
        self.is_mostly_even() && !self.overruns && self.unusual <= 2
    }
}

impl Recurring {
    fn has(&self, round: &u32) -> bool {
        self.rounds.binary_search(round).is_ok()
    }

    /// How many of its rounds also have `other`.
    fn shared_with(&self, other: &Self) -> usize {
        self.rounds.iter().filter(|round| other.has(round)).count()
    }
}

impl<'a> Rounds<'a> {
    pub fn new(calls: &'a [Call], marks: &'a [usize]) -> Self {
        let examples: FxHashMap<u32, Call> = calls.iter().map(|call| (call.kind, *call)).collect();
        let mut all: Vec<Recurring> = rounds_by_kind(calls, marks)
            .into_iter()
            .map(|(kind, rounds)| Recurring { call: examples[&kind], rounds })
            .collect();
        all.sort_by_key(|it| (Reverse(it.rounds.len()), it.call.kind));
        let (body, occasional) =
            all.into_iter().partition(|it| it.rounds.len() * 10 >= (marks.len() - 1) * 9);
        Self { calls, marks, body, occasional }
    }

    /// The occasional calls that may mark a loop, one for each set of rounds.
    fn candidates(&self) -> impl Iterator<Item = &Recurring> {
        let alike = self.occasional.chunk_by(|a, b| a.rounds == b.rounds);
        let plainest = alike.filter_map(|alike| alike.iter().min_by_key(|it| it.call.output));
        plainest.take(TRIES).filter(|it| it.rounds.len() + 1 >= MIN_ROUNDS)
    }

    /// The two commonest kinds of extra work, and how often each is done.
    pub fn commonest_extras(&self) -> impl Iterator<Item = (u32, usize)> {
        let extras = self.candidates().filter(|it| Spacing::of(&it.rounds).period > 1).take(2);
        extras.map(|extra| (extra.call.kind, places(self.calls, extra.call.kind).len()))
    }

    /// Whether these rounds are surely the steps, since now and then one of them rebuilds.
    pub fn have_rebuilds(&self) -> bool {
        let is_rare = |it: &&Recurring| Spacing::of(&it.rounds).period >= SHORTEST_SCHEDULE;
        self.candidates().filter(is_rare).any(|it| self.replaces_an_exchange(it))
    }

    /// The marks of the loop around these rounds, unless they are the steps.
    pub fn outer_loop(&self) -> Option<Marks> {
        let enough = |outer: &Marks| outer.len() >= MIN_ROUNDS;
        for candidate in self.candidates() {
            let spacing = Spacing::of(&candidate.rounds);
            if spacing.period == 1 {
                continue;
            }
            let places = places(self.calls, candidate.call.kind);
            let ends = self.rounds_outside(&places);
            if self.are_one_exchange(candidate, &spacing) || self.are_stages(candidate, &spacing, ends) {
                let outer = match spacing.is_mostly_even() {
                    true => self.even_bursts(candidate, spacing.period as usize),
                    false => self.first_of_each_burst(places),
                };
                return Some(outer).filter(enough);
            }
            if self.replaces_an_exchange(candidate) {
                return None;
            }
            if self.are_a_solver(candidate, &spacing, ends) {
                return Some(self.first_of_each_burst(places)).filter(enough);
            }
        }
        self.heads_of_solves()
    }

    /// How many rounds begin before the first of `places`, and how many after the last.
    fn rounds_outside(&self, places: &[usize]) -> [u32; 2] {
        let begun_by = |place: usize| self.marks.partition_point(|&mark| mark < place);
        [begun_by(places[0]), self.marks.len() - begun_by(places[places.len() - 1])].map(|count| count as u32)
    }

    /// Whether a round has both collectives and other calls, as whole steps and a solver's rounds have.
    fn are_rich(&self) -> bool {
        let has = |collective| self.body.iter().any(|it| it.call.collective == collective);
        has(true) && has(false)
    }

    /// Rounds that go from peer to peer, or have no work between them.
    fn are_one_exchange(&self, candidate: &Recurring, spacing: &Spacing) -> bool {
        let (mut within, mut between, mut peer_changes) = (Vec::new(), Vec::new(), 0);
        for (round, ends) in (0..).zip(self.marks.windows(2)) {
            let gaps = self.calls[ends[0]..=ends[1]].windows(2);
            let computation: u64 = gaps.map(|pair| pair[1].start.saturating_sub(pair[0].end)).sum();
            if candidate.has(&round) {
                between.push(computation);
            } else {
                within.push(computation);
                peer_changes += usize::from(self.calls[ends[0]].peer != self.calls[ends[1]].peer);
            }
        }
        let goes_round = peer_changes * 3 > within.len();
        // Medians, since one lost time slice is longer than all the gaps of an exchange.
        let (within, between) = (median(within), median(between));
        let has_no_work = within.saturating_mul(20 * u64::from(spacing.period - 1)) < between
            && (within < PACKING || !candidate.call.output);
        !self.are_rich() && (goes_round || has_no_work)
    }

    /// A few stages in each step are common, and so is output after every few steps.
    fn are_stages(&self, candidate: &Recurring, spacing: &Spacing, ends: [u32; 2]) -> bool {
        let (period, plain) = (spacing.period, !self.are_rich());
        let few = spacing.is_mostly_even() && period < SHORTEST_SCHEDULE;
        match candidate.call.output {
            true => few && plain && ends.contains(&0) && ends.contains(&period),
            false => few && (plain || period == 2),
        }
    }

    /// Whether the candidate's rounds leave out one exchange of the others and keep the rest, as when
    /// a particle code rebuilds its neighbour lists. A loop around the rounds would only add calls.
    fn replaces_an_exchange(&self, candidate: &Recurring) -> bool {
        let own = candidate.rounds.len();
        let others = self.marks.len() - 1 - own;
        let (mut kept, mut replaced) = (false, false);
        for call in self.body.iter().chain(&self.occasional) {
            let shared = candidate.shared_with(call);
            let is_usual = (call.rounds.len() - shared) * 10 >= others * 9;
            let is_left_out = shared * 4 <= own;
            match (is_usual, is_left_out, call.call.collective) {
                // A solver that leaves its last round early misses a reduction.
                (true, true, true) => return false,
                (true, true, false) => replaced = true,
                (true, false, false) => kept = true,
                _ => {}
            }
        }
        kept && replaced
    }

    /// A solver's rounds all lie within steps, so the step's own call comes before the first or after
    /// the last. Work that is done when needed has steps on both sides.
    fn are_a_solver(&self, candidate: &Recurring, spacing: &Spacing, ends: [u32; 2]) -> bool {
        let margin = ends[0].min(ends[1]);
        // The set-up may call the solver's wrappers. Work done by chance comes in two steps running.
        let is_set_up = margin <= 2 && margin * 3 <= spacing.period && spacing.least > 1;
        let encloses = margin == 0 || is_set_up && !candidate.call.output;
        let is_credible = candidate.rounds.len() >= 4 || spacing.period <= 100;
        // Programs write output after their first step and their last, whatever the schedule between.
        let follows_both_ends = ends == [1, 0] && spacing.least > 1 && self.follows_a_whole_round(candidate);
        if candidate.call.output && follows_both_ends {
            return false;
        }
        encloses && is_credible && !spacing.is_periodic() && !self.are_counted_apart_from(candidate)
    }

    /// Whether every call of the body has been made before the candidate's first.
    fn follows_a_whole_round(&self, candidate: &Recurring) -> bool {
        let before = || self.calls.iter().take_while(|call| call.kind != candidate.call.kind);
        self.body.iter().all(|it| before().any(|call| call.kind == it.call.kind))
    }

    /// Whether something happens at every n-th round, wherever that falls between the candidate's
    /// calls. The program then counts these rounds, so they are its steps.
    fn are_counted_apart_from(&self, candidate: &Recurring) -> bool {
        self.occasional.iter().any(|other| {
            let spacing = Spacing::of(&other.rounds);
            let is_exact = spacing.count >= 2 && spacing.unusual <= usize::from(spacing.count >= 4);
            is_exact
                && spacing.period >= SHORTEST_SCHEDULE
                && other.shared_with(candidate) + 1 < other.rounds.len()
        })
    }

    /// Where a step and its solver call the same wrappers, the step has no call of its own. It shows
    /// as a round with fewer reductions than the solver's, at uneven distances.
    fn heads_of_solves(&self) -> Option<Marks> {
        let reductions = self.body.iter().chain(&self.occasional).filter(|it| it.call.collective);
        reductions.take(TRIES).find_map(|reduction| {
            let mut by_count = BTreeMap::<usize, Vec<u32>>::new();
            for (round, ends) in (0..).zip(self.marks.windows(2)) {
                let own = self.calls[ends[0]..ends[1]].iter().filter(|call| call.kind == reduction.call.kind);
                by_count.entry(own.count()).or_default().push(round);
            }
            let (&usual, _) = by_count.iter().find(|(_, rounds)| rounds.len() * 2 > self.marks.len())?;
            let (_, rounds) = by_count.range(..usual).max_by_key(|(_, rounds)| rounds.len())?;
            // The first round is short too if a step's first reduction comes before its first message.
            let rounds = &rounds[usize::from(rounds.starts_with(&[0, 1]))..];
            // What a step does at its end falls in the round before the next one's head.
            let around = rounds.iter().flat_map(|&round| [round.saturating_sub(1), round]).collect();
            let spacing = Spacing::of(rounds);
            let heads = Recurring { call: reduction.call, rounds: around };
            let is_loop =
                rounds.len() >= 5 && rounds[0] <= 1 && spacing.least > 1 && !spacing.is_mostly_even();
            (is_loop && !self.are_counted_apart_from(&heads))
                .then(|| rounds.iter().map(|&round| self.marks[round as usize]).collect())
        })
    }

    /// The first of `places` in each stretch that no mark divides.
    fn first_of_each_burst(&self, mut places: Marks) -> Marks {
        places.dedup_by_key(|place| self.marks.partition_point(|mark| mark < place));
        // A call that both precedes and follows the whole loop comes once more than it has steps.
        if places.first() < self.marks.first() && places.last() > self.marks.last() {
            places.remove(0);
        }
        places
    }

    /// The first mark of each burst of `period` rounds. The candidate ends a burst, and so does any
    /// other occasional call in its place.
    fn even_bursts(&self, candidate: &Recurring, period: usize) -> Marks {
        let marks = self.marks;
        let mut broken = vec![false; marks.len()];
        for &round in self.occasional.iter().flat_map(|it| &it.rounds) {
            broken[round as usize] = true;
        }
        let mut firsts = vec![0];
        for (round, &is_broken) in broken[..marks.len() - 1].iter().enumerate() {
            let is_whole = round + 1 - firsts[firsts.len() - 1] >= period;
            let ends_soon = || (round + 1..round + period).any(|next| candidate.has(&(next as u32)));
            if candidate.has(&(round as u32)) || (is_broken && is_whole && !ends_soon()) {
                firsts.push(round + 1);
            }
        }
        // The set-up and the clean-up may make the same calls. Other steps may be short too.
        let is_like_others = firsts[1..].windows(2).any(|pair| pair[1] - pair[0] == firsts[1]);
        match firsts[1].checked_sub(period) {
            Some(first) => firsts[0] = first,
            None if is_like_others => {}
            None => drop(firsts.drain(..1)),
        }
        firsts.pop_if(|first| marks.len() - *first < period);
        firsts.into_iter().map(|first| marks[first]).collect()
    }
}
