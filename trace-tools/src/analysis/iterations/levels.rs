//! Finds the loops in one thread's sequence of calls, and tells the time-step loop from those in it.
//!
//! Each call from one site marks a round of the innermost loop. Calls that come between only some
//! of the rounds are either the body of a loop around them, or extra work that some steps do. The
//! sequence alone cannot always say which, so [`is_outer_loop`] goes by how programs are written.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

/// One call of the sequence.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The same for calls from the same site. Small numbers, from 0.
    pub kind: u32,
    /// The rank that it sends to or receives from, if there is exactly one.
    pub peer: Option<u16>,
    /// Whether it is a collective.
    pub collective: bool,
    /// When it began, in nanoseconds.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

/// A loop, as the place in the sequence of one call of each round. They are all of one kind.
pub type Marks = Vec<usize>;

/// The time-step loop, and the others that were considered.
#[derive(Debug)]
pub struct Levels {
    /// The time-step loop.
    pub steps: Marks,
    /// The kind of call that marks each other loop, and its number of rounds.
    pub others: Vec<(u32, usize)>,
}

/// Fewer rounds than this are no loop.
pub const MIN_ROUNDS: usize = 3;
/// How many sites a search starts from, and how many it tries as the mark of an outer loop.
const TRIES: usize = 8;

/// The loops of a sequence, if it has any.
pub fn find(calls: &[Call]) -> Option<Levels> {
    let sequence = Sequence::new(calls);
    let mut found: Vec<Levels> = starts(calls).into_iter().map(|kind| sequence.climb(kind)).collect();
    // A call that some steps leave out gives too few steps, and one that the set-up shares gives
    // one or two too many.
    let counts = || found.iter().map(|levels| levels.steps.len());
    let first = counts().next()?;
    let most = counts().filter(|&count| count < 2 * first).max()?;
    let best = counts().filter(|&count| count + (most / 8).min(2) >= most).min()?;
    let place = counts().position(|count| count == best)?;
    Some(found.swap_remove(place))
}

/// The kinds of call that are spread most widely and finely over the run, best first.
fn starts(calls: &[Call]) -> Vec<u32> {
    const SCALES: [u64; 5] = [4, 16, 64, 256, 1024];
    #[derive(Default)]
    struct Spread {
        calls: usize,
        last_bin: [u64; SCALES.len()],
        bins: [u64; SCALES.len()],
    }
    // By the computation so far, so that a burst of calls is one moment however long it takes.
    let gaps = || calls.windows(2).map(|pair| pair[1].start.saturating_sub(pair[0].end) as f64);
    let (whole, mut done) = (gaps().sum::<f64>() + 1.0, 0.0);
    let mut spreads = FxHashMap::<u32, Spread>::default();
    for (call, gap) in calls.iter().zip([0.0].into_iter().chain(gaps())) {
        let spread = spreads.entry(call.kind).or_default();
        done += gap;
        let progress = done / whole;
        spread.calls += 1;
        for (scale, bins) in SCALES.into_iter().enumerate() {
            let bin = (progress * bins as f64) as u64 + 1;
            spread.bins[scale] += u64::from(std::mem::replace(&mut spread.last_bin[scale], bin) != bin);
        }
    }
    let mut ranked: Vec<_> = spreads
        .into_iter()
        .filter(|(_, spread)| spread.calls >= MIN_ROUNDS)
        .map(|(kind, spread)| {
            (spread.bins.iter().map(|&bins| bins as f64).product::<f64>(), spread.calls, kind)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then((b.1, a.2).cmp(&(a.1, b.2))));
    let best = ranked.first().map_or(0.0, |best| best.0);
    let mut counts = std::collections::BTreeSet::new();
    ranked.retain(|&(score, calls, _)| score * 16.0 >= best && counts.insert(calls));
    ranked.into_iter().take(TRIES).map(|(.., kind)| kind).collect()
}

/// For each kind of call, the rounds that have it. Round `i` goes from mark `i` to mark `i + 1`.
pub fn rounds_by_kind(calls: &[Call], marks: &[usize]) -> FxHashMap<u32, Vec<u32>> {
    let mut rounds = FxHashMap::<u32, Vec<u32>>::default();
    for (round, ends) in (0..).zip(marks.windows(2)) {
        for call in &calls[ends[0]..ends[1]] {
            let seen = rounds.entry(call.kind).or_default();
            if seen.last() != Some(&round) {
                seen.push(round);
            }
        }
    }
    rounds
}

/// The middle value, or the upper of the two.
pub fn median<T: Ord + Copy + Default>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    let middle = values.len() / 2;
    if values.is_empty() { T::default() } else { *values.select_nth_unstable(middle).1 }
}

struct Sequence<'a> {
    calls: &'a [Call],
    collective: FxHashMap<u32, bool>,
}

/// A loop, and a kind of call that comes after only some of its rounds.
struct Interruption<'a> {
    marks: &'a [usize],
    /// The rounds that have the call.
    rounds: &'a [u32],
    /// The usual number of rounds from one to the next.
    period: u32,
    /// Whether nearly all are that far apart.
    regular: bool,
    /// Whether a round has both collectives and other calls, as whole steps and solver rounds have.
    rich: bool,
    /// The rounds before its first call or after its last, whichever are fewer.
    margin: u32,
}

impl<'a> Sequence<'a> {
    fn new(calls: &'a [Call]) -> Self {
        Self { calls, collective: calls.iter().map(|call| (call.kind, call.collective)).collect() }
    }

    /// Goes outwards from the loop that `kind` marks.
    fn climb(&self, kind: u32) -> Levels {
        let mut levels = Levels { steps: self.places(kind), others: Vec::new() };
        while let Some(outer) = self.outer_loop(&levels.steps, &mut levels.others) {
            let inner = std::mem::replace(&mut levels.steps, outer);
            let kind = self.calls[inner[0]].kind;
            if levels.others.iter().all(|other| other.0 != kind) {
                levels.others.push((kind, inner.len()));
            }
        }
        levels
    }

    fn places(&self, kind: u32) -> Marks {
        (0..self.calls.len()).filter(|&place| self.calls[place].kind == kind).collect()
    }

    fn outer_loop(&self, marks: &[usize], others: &mut Vec<(u32, usize)>) -> Option<Marks> {
        let (body, mut occasional): (Vec<_>, Vec<_>) = rounds_by_kind(self.calls, marks)
            .into_iter()
            .partition(|(_, rounds)| rounds.len() * 10 >= (marks.len() - 1) * 9);
        let has = |collective| body.iter().any(|(kind, _)| self.collective[kind] == collective);
        let rich = has(true) && has(false);
        occasional.sort_by_key(|(kind, rounds)| (Reverse(rounds.len()), *kind));
        occasional.dedup_by(|a, b| a.1 == b.1);
        let mut extra = None;
        for (kind, rounds) in
            occasional.iter().take(TRIES).filter(|(_, rounds)| rounds.len() + 1 >= MIN_ROUNDS)
        {
            let spacings = || rounds.windows(2).map(|pair| pair[1] - pair[0]);
            let period = median(spacings());
            let regular = spacings().filter(|&spacing| spacing == period).count() * 4 >= spacings().len() * 3;
            let places = self.places(*kind);
            let before = marks.partition_point(|&mark| mark < places[0]);
            let after = marks.len() - marks.partition_point(|&mark| mark < places[places.len() - 1]);
            let margin = before.min(after) as u32;
            let interruption = Interruption { marks, rounds, period, regular, rich, margin };
            if !is_outer_loop(self.calls, &interruption) {
                extra.get_or_insert((*kind, rounds.len()));
            } else if regular {
                return Some(regular_marks(&interruption, &occasional))
                    .filter(|outer| outer.len() >= MIN_ROUNDS);
            } else {
                return Some(first_of_each_burst(places, marks)).filter(|outer| outer.len() >= MIN_ROUNDS);
            }
        }
        others.extend(extra);
        None
    }
}

/// The first of `places` in each stretch that no mark divides.
fn first_of_each_burst(mut places: Marks, marks: &[usize]) -> Marks {
    places.dedup_by_key(|place| marks.partition_point(|mark| mark < place));
    // A call that both precedes and follows the whole loop comes once more than it has steps.
    if places.first() < marks.first() && places.last() > marks.last() {
        places.remove(0);
    }
    places
}

/// Whether the interrupting call belongs to a loop around the rounds, and is not extra work.
fn is_outer_loop(calls: &[Call], interruption: &Interruption<'_>) -> bool {
    let &Interruption { marks, rounds, period, regular, rich, margin } = interruption;
    if period == 1 {
        return false;
    }
    let (mut within, mut between, mut peer_changes) = (0, 0, 0);
    let mut interrupted = rounds.iter().peekable();
    for (round, ends) in (0..).zip(marks.windows(2)) {
        let computation: u64 =
            calls[ends[0]..=ends[1]].windows(2).map(|pair| pair[1].start.saturating_sub(pair[0].end)).sum();
        if interrupted.next_if_eq(&&round).is_some() {
            between += u128::from(computation);
        } else {
            within += u128::from(computation);
            peer_changes += usize::from(calls[ends[0]].peer != calls[ends[1]].peer);
        }
    }
    // Rounds that go from peer to peer, or have no work between them, are one exchange.
    let uninterrupted = marks.len() - 1 - rounds.len();
    if !rich && (peer_changes * 3 > uninterrupted || within * 20 < between) {
        return true;
    }
    if regular {
        // A few stages in each step are common, and so is output after every five or more.
        return period == 2 || (period <= 4 && !rich);
    }
    // A solver's rounds all lie within steps, so the step's own call comes before the first or
    // after the last. Work that is done when needed has many steps on both sides.
    margin * 3 <= period && (rounds.len() >= 4 || period <= 100)
}

/// The first mark of each burst of a period's rounds. The interrupting call ends a burst, and so does
/// any other `occasional` call in its place.
fn regular_marks(interruption: &Interruption<'_>, occasional: &[(u32, Vec<u32>)]) -> Marks {
    let &Interruption { marks, rounds, period, .. } = interruption;
    let period = period as usize;
    let mut broken = vec![false; marks.len()];
    occasional.iter().flat_map(|(_, rounds)| rounds).for_each(|&round| broken[round as usize] = true);
    let (mut firsts, mut always) = (vec![0], rounds.iter().peekable());
    for round in 0..marks.len() - 1 {
        let is_whole = round + 1 - firsts[firsts.len() - 1] >= period;
        if always.next_if_eq(&&(round as u32)).is_some() || (broken[round] && is_whole) {
            firsts.push(round + 1);
        }
    }
    // The set-up and the clean-up may make the same calls.
    match firsts[1].checked_sub(period) {
        Some(first) => firsts[0] = first,
        None => drop(firsts.drain(..1)),
    }
    firsts.pop_if(|first| marks.len() - *first < period);
    firsts.into_iter().map(|first| marks[first]).collect()
}
