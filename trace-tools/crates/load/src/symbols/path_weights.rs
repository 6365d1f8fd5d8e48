//! Picks the call path that stands for a row of many.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use trace_format::Function;

use super::{Call, CallPath};

/// How much of a row, in time or in events, each path to each function has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PathWeights(FxHashMap<(Function, Arc<CallPath>), u64>);

type Entry<'a> = (&'a (Function, Arc<CallPath>), &'a u64);

impl PathWeights {
    /// Adds to a path's weight.
    pub fn add(&mut self, function: Function, path: &Arc<CallPath>, weight: u64) {
        let sum = self.0.entry((function, path.clone())).or_default();
        *sum = sum.saturating_add(weight);
    }

    /// Adds the weights of others.
    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|((function, path), weight)| self.add(function, &path, weight));
    }

    /// The heaviest path of the heaviest use of the heaviest site.
    pub fn heaviest(&self) -> Option<Call> {
        let of_site = heaviest_group(self.0.iter().collect(), |((_, path), _)| &path.site);
        let of_use = heaviest_group(of_site, |((_, path), _)| &path.called_from);
        let ((function, path), _) = *heaviest_group(of_use, |(call, _)| call).first()?;
        Some(Call { function: function.name(), path: path.clone() })
    }
}

/// The entries of the key that has the most weight.
fn heaviest_group<'a, K: Ord + Hash>(
    mut entries: Vec<Entry<'a>>,
    key: impl Fn(Entry<'a>) -> K,
) -> Vec<Entry<'a>> {
    let mut sums = FxHashMap::<K, u128>::default();
    entries.iter().for_each(|&entry| *sums.entry(key(entry)).or_default() += u128::from(*entry.1));
    let heaviest = sums.into_iter().map(|(key, sum)| (Reverse(sum), key)).min();
    entries.retain(|&entry| heaviest.as_ref().is_some_and(|(_, heaviest)| key(entry) == *heaviest));
    entries
}
