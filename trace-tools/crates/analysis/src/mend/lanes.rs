//! Several trials of mends side by side, each in a lane of one replay.

use rustc_hash::FxHashMap;
use trace_format::WorldRank;

use super::{Mend, RankSite};
use crate::balance::Balance;

/// The most trials of one replay.
pub(super) const LANES: usize = 12;

/// A time or a share for each lane.
pub(super) type PerLane = [f64; LANES];

#[inline(always)]
pub(super) fn each(value: impl FnMut(usize) -> f64) -> PerLane {
    std::array::from_fn(value)
}

/// What the lanes do to the calls of one site.
#[derive(Clone)]
pub(super) struct CallRule {
    /// The share that they keep of their time without waiting.
    pub keeps: PerLane,
    /// How much earlier their partners are taken to begin: not at all, or infinitely.
    pub ignores: PerLane,
    /// The lanes in which the next call waits for those partners instead, as bits.
    pub postpones: u16,
}

/// What the lanes do to a run.
pub(super) struct Lanes<'a> {
    /// The lane of the last trial.
    pub last: usize,
    pub usual: CallRule,
    pub sites: FxHashMap<RankSite, CallRule>,
    /// The shares that are kept of computation, of polls within it, and of all that a rank does.
    pub computation: PerLane,
    pub polls: PerLane,
    pub ranks: FxHashMap<WorldRank, PerLane>,
    /// The share that is kept of stalled transfers, if any lane tells those from slow ones.
    pub stalls: Option<PerLane>,
    /// 1 in the lanes that are balanced, and 0 in the others.
    pub balanced: PerLane,
    pub balance: Option<&'a Balance>,
}

impl<'a> Lanes<'a> {
    pub fn of(trials: &[Vec<&Mend>], balance: Option<&'a Balance>) -> Self {
        let mut lanes = Self {
            last: trials.len() - 1,
            usual: CallRule { keeps: [1.0; LANES], ignores: [0.0; LANES], postpones: 0 },
            sites: FxHashMap::default(),
            computation: [1.0; LANES],
            polls: [1.0; LANES],
            ranks: FxHashMap::default(),
            stalls: trials
                .iter()
                .flatten()
                .any(|mend| matches!(mend, Mend::Progress))
                .then_some([1.0; LANES]),
            balanced: [0.0; LANES],
            balance,
        };
        for (lane, mends) in trials.iter().enumerate() {
            mends.iter().for_each(|mend| lanes.add(lane, mend));
        }
        lanes
    }

    fn add(&mut self, lane: usize, mend: &Mend) {
        match mend {
            Mend::Shorten(sites) => {
                for &(site, share) in sites {
                    let keeps = &mut self.at(site).keeps[lane];
                    *keeps = keeps.min(share);
                }
            }
            Mend::Remove(sites) => {
                for &site in sites {
                    let rule = self.at(site);
                    (rule.keeps[lane], rule.ignores[lane]) = (0.0, f64::INFINITY);
                }
            }
            Mend::Postpone(sites) => sites.iter().for_each(|&site| self.at(site).postpones |= 1 << lane),
            Mend::Progress => self.stalls.iter_mut().for_each(|stalls| stalls[lane] = 0.0),
            Mend::SkipPolls => self.polls[lane] = 0.0,
            Mend::Compute(share) => self.computation[lane] *= share,
            Mend::Hasten(ranks) => {
                ranks
                    .iter()
                    .for_each(|&(rank, share)| self.ranks.entry(rank).or_insert([1.0; LANES])[lane] *= share);
            }
            Mend::Balance => self.balanced[lane] = 1.0,
            Mend::Overlap => self.everywhere().for_each(|rule| rule.ignores[lane] = f64::INFINITY),
            Mend::IdealNetwork => {
                [Mend::SkipPolls, Mend::Progress].iter().for_each(|part| self.add(lane, part));
                self.everywhere().for_each(|rule| rule.keeps[lane] = 0.0);
            }
        }
    }

    fn at(&mut self, site: RankSite) -> &mut CallRule {
        self.sites.entry(site).or_insert_with(|| self.usual.clone())
    }

    fn everywhere(&mut self) -> impl Iterator<Item = &mut CallRule> {
        self.sites.values_mut().chain([&mut self.usual])
    }

    #[inline]
    pub fn rule(&self, site: RankSite) -> &CallRule {
        self.sites.get(&site).unwrap_or(&self.usual)
    }
}
