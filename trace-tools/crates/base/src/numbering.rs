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
