//! Dense numbers for values, in the order of their first use.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Numbers values from 0.
pub struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    values: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), values: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    /// The number of a value.
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    /// The values so far, each at its number.
    pub fn values(&self) -> &[T] {
        &self.values
    }
}

/// Looks up an id, which has this `number`, in a list that is sorted by ids. The tracer counts them from 1, so an id is
/// at its own place unless definitions were lost.
#[inline(always)]
pub fn find_numbered<Id: Copy + Ord, T: Copy>(list: &[(Id, T)], id: Id, number: u32) -> Option<T> {
    match list.get((number as usize).wrapping_sub(1)) {
        Some(&(found, value)) if found == id => Some(value),
        _ => list.binary_search_by_key(&id, |entry| entry.0).ok().map(|place| list[place].1),
    }
}
