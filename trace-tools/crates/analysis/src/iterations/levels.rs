//! Finds the loops in one thread's sequence of calls, and tells the time-step loop from those in it.
//!
//! Each call from one site marks a round of the innermost loop. The search goes outwards from there,
//! and [`rounds`](super::rounds) decides at each level whether there is another loop around it.

use rustc_hash::FxHashMap;

use super::readings;
use super::rounds::Rounds;
use super::sequence::{Call, MIN_ROUNDS, Marks, TRIES, places};

/// The time-step loop, and the others that were considered.
#[derive(Debug)]
pub struct Levels {
    /// The time-step loop.
    pub steps: Marks,
    /// The kind of call that marks each other loop, and its number of rounds.
    pub others: Vec<(u32, usize)>,
    /// Whether the steps show that they are such, so that no other reading need be weighed.
    pub is_certain: bool,
}

/// The loops of a sequence, if it has any.
pub fn find(calls: &[Call]) -> Option<Levels> {
    let (likely, unlikely) = starts(calls);
    let mut found: Vec<Levels> = likely.into_iter().map(|kind| climb(calls, kind)).collect();
    // Where several readings are certain, the one with the fewest steps is right. The others take a call that
    // the program also makes for its output as the start of a step.
    if let Some(certain) = found.extract_if(.., |it| it.is_certain).min_by_key(|it| it.steps.len()) {
        return Some(certain);
    }
    let readings: Vec<&[usize]> = found.iter().map(|levels| &levels.steps[..]).collect();
    let best = readings::best(calls, &readings)?;
    let mut chosen = found.swap_remove(best);
    found.extend(unlikely.into_iter().map(|kind| climb(calls, kind)));
    if let Some(main) = found.iter_mut().find(|main| readings::is_set_up(calls, &chosen.steps, &main.steps)) {
        std::mem::swap(&mut chosen, main);
    }
    if let Some(other) = found.iter().find(|other| readings::are_apart(&chosen.steps, &other.steps)) {
        chosen.others.push((calls[other.steps[0]].kind, other.steps.len()));
    }
    Some(chosen).filter(|chosen| !readings::is_straight_code(calls, &chosen.steps))
}

/// The kinds of call that are spread most widely and finely over the run, best first, and the runners-up.
fn starts(calls: &[Call]) -> (Vec<u32>, Vec<u32>) {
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
    ranked.retain(|&(score, calls, _)| score * 1024.0 >= best && counts.insert(calls));
    ranked.truncate(TRIES);
    let (likely, unlikely) = ranked.split_at(ranked.partition_point(|&(score, ..)| score * 16.0 >= best));
    let kinds = |part: &[(f64, usize, u32)]| part.iter().map(|&(.., kind)| kind).collect();
    (kinds(likely), kinds(unlikely))
}

/// Goes outwards from the loop that `kind` marks.
fn climb(calls: &[Call], kind: u32) -> Levels {
    let mut levels = Levels { steps: places(calls, kind), others: Vec::new(), is_certain: false };
    loop {
        let rounds = Rounds::new(calls, &levels.steps);
        levels.is_certain = rounds.have_rebuilds();
        let Some(outer) = rounds.outer_loop().filter(|_| !levels.is_certain) else {
            levels.others.extend(rounds.commonest_extras());
            return levels;
        };
        let inner = std::mem::replace(&mut levels.steps, outer);
        let kind = calls[inner[0]].kind;
        if levels.others.iter().all(|other| other.0 != kind) {
            levels.others.push((kind, inner.len()));
        }
    }
}
