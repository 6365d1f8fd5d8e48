//! A value for each part of a window's memory.

use std::collections::BTreeMap;

use trace_format::Offsets;

/// Disjoint ranges by their starts, each with its end and its value.
pub(super) struct RangeMap<T>(BTreeMap<i128, (i128, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy> RangeMap<T> {
    /// The parts of `range` that have a value, downwards.
    pub fn within(&self, range: &Offsets) -> impl Iterator<Item = (Offsets, T)> {
        let candidates = self.0.range(..range.end).rev().take_while(|(_, (end, _))| *end > range.start);
        candidates.map(|(&start, &(end, value))| (start.max(range.start)..end.min(range.end), value))
    }

    /// Gives `range` a value, and returns those that its parts had.
    pub fn insert(&mut self, range: &Offsets, value: T) -> Vec<(Offsets, T)> {
        let mut replaced = Vec::new();
        while let Some((&start, entry)) = self.0.range_mut(..range.end).next_back()
            && entry.0 > range.start
        {
            let (end, old) = *entry;
            replaced.push((start.max(range.start)..end.min(range.end), old));
            if start < range.start {
                entry.0 = range.start;
            } else if start > range.start {
                self.0.remove(&start);
            }
            if end > range.end {
                self.0.insert(range.end, (end, old));
            }
            if start <= range.start {
                break;
            }
        }
        self.0.insert(range.start, (range.end, value));
        replaced
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_value_for_each_byte() {
        let (mut random, mut map, mut bytes) = (fastrand::Rng::with_seed(8), RangeMap::default(), [None; 64]);
        let spelt_out = |parts: Vec<(Offsets, u32)>| {
            BTreeMap::from_iter(
                parts.into_iter().flat_map(|(part, value)| part.map(move |byte| (byte, value))),
            )
        };
        for value in 0..2000 {
            let start = random.i128(0..56);
            let range = start..start + random.i128(1..9);
            let before =
                range.clone().filter_map(|byte| Some((byte, bytes[byte as usize].replace(value)?))).collect();
            assert_eq!(spelt_out(map.within(&range).collect()), before);
            assert_eq!(spelt_out(map.insert(&range, value)), before);
        }
    }
}
