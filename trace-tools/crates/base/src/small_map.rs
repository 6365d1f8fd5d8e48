//! A map for what one rank has few of, in a form that can be prefetched.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use trace_format::prefetch;

/// Up to this many entries, a linear search is quicker than a hash table that is not in the cache.
const FEW: usize = 24;

/// A map whose entries stay in the order in which they came.
pub struct SmallMap<K, V> {
    /// The entries, oldest first.
    pub entries: Vec<(K, V)>,
    /// The places of those after the first [`FEW`].
    places: Option<Box<FxHashMap<K, usize>>>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: None }
    }
}

impl<K: Copy + Eq + Hash, V: Default> SmallMap<K, V> {
    /// The place of a key's entry. A new one has the default value.
    #[inline]
    pub fn place(&mut self, key: K) -> usize {
        let next = self.entries.len();
        let place = match self.entries.iter().take(FEW).position(|entry| entry.0 == key) {
            Some(place) => return place,
            None if next < FEW => next,
            None => *self.places.get_or_insert_default().entry(key).or_insert(next),
        };
        if place == next {
            self.entries.push((key, V::default()));
        }
        place
    }

    /// The value of a key.
    #[inline]
    pub fn at(&mut self, key: K) -> &mut V {
        let place = self.place(key);
        &mut self.entries[place].1
    }

    /// [Prefetches](prefetch) the entries.
    pub fn prefetch(&self) {
        prefetch(&self.entries[..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_one_entry_however_many_there_are() {
        let mut counts = SmallMap::<u32, u32>::default();
        (0..300).for_each(|step| *counts.at(step * 7 % 100) += 1);
        assert_eq!(counts.entries, Vec::from_iter((0..100).map(|step| (step * 7 % 100, 3))));
    }
}
