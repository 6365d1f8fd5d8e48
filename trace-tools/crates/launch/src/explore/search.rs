//! Which schedule to try next, so that every matching is run, and none twice.
//!
//! Each run suggests, for each wildcard and each rival sender, the schedule that makes that one change
//! and keeps every match that cannot depend on it. A suggestion that some run already satisfies is
//! dropped. Nothing is missed: an untried matching shares some of its first matches with a tried one,
//! which suggests a schedule that shares one more.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;
use trace_format::CommRank;
use trace_format::model::schedule::Wildcard;

/// The senders of some wildcards.
pub type Matches = BTreeMap<Wildcard, CommRank>;

/// The most matches that the remembered suggestions hold together, which takes about 200 MB.
const ROOM: usize = 1 << 21;

/// The runs so far, and what they suggest.
#[derive(Default)]
pub struct Search {
    tried: Vec<Matches>,
    /// Oldest first, so that single changes to the first run come before their combinations.
    untried: VecDeque<Matches>,
    suggested: FxHashSet<Matches>,
    held: usize,
}

impl Search {
    /// Notes a run's matches, and says whether they are new.
    pub fn record(&mut self, matches: Matches) -> bool {
        let is_new = !self.tried.contains(&matches);
        self.tried.extend(is_new.then_some(matches));
        is_new
    }

    /// Notes a schedule to try.
    pub fn suggest(&mut self, matches: Matches) {
        if !self.is_covered(&matches) && self.suggested.insert(matches.clone()) {
            self.held += matches.len();
            self.untried.push_back(matches);
        }
    }

    /// Whether it should be given no more suggestions.
    pub fn is_full(&self) -> bool {
        self.held > ROOM
    }

    /// The next schedule that no run satisfies.
    pub fn next_untried(&mut self) -> Option<Matches> {
        loop {
            let matches = self.untried.pop_front()?;
            if !self.is_covered(&matches) {
                return Some(matches);
            }
        }
    }

    /// At most how many schedules are known to be left.
    pub fn backlog(&self) -> usize {
        self.untried.len()
    }

    fn is_covered(&self, wanted: &Matches) -> bool {
        let satisfies = |run: &Matches| wanted.iter().all(|(wildcard, from)| run.get(wildcard) == Some(from));
        self.tried.iter().any(satisfies)
    }
}
