//! Recognises a stack that has been walked before, by the few words that decided that walk.
//!
//! A walk depends only on where it starts and on the words that it reads. If those are the same again, so
//! is its result, and comparing them is far quicker than following the unwind tables. Two walks from one
//! start read the same words up to the first that differs, so the footprints of a start form a tree,
//! and finding one takes a step for each branch on the way, however many there are.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::sys::loader;
use crate::sys::stack::{Caller, StackWord};

/// Past so many words in all, every footprint is dropped. Each counts for a few more than it has.
const MOST_WORDS: usize = 1 << 19;
const OVERHEAD_WORDS: usize = 8;

/// The words of one walk, in the order in which it read them. An odd one out comes twice.
#[derive(Clone, Default)]
pub struct Footprint {
    start: Caller,
    pairs: Rc<[[StackWord; 2]]>,
    /// If the walk has met a library that may be unloaded, how many had been by then.
    unloads: Option<u64>,
}

/// What has decided a walk.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub words: &'a [StackWord],
    /// Whether one of them leads into a library that may be unloaded, and leave its addresses to another.
    pub has_plug_in: bool,
}

impl Footprint {
    /// Whether a call has this footprint.
    #[inline(always)]
    pub fn fits(&self, caller: Caller) -> bool {
        self.start == caller && self.is_unchanged() && self.is_current()
    }

    /// Makes this a copy of `other`, which it mostly is already.
    #[inline(always)]
    pub fn copy(&mut self, other: &Self) {
        if !Rc::ptr_eq(&self.pairs, &other.pairs) || self.start != other.start {
            self.clone_from(other);
        }
    }

    #[inline(always)]
    fn is_unchanged(&self) -> bool {
        for [first, second] in self.pairs.iter() {
            if !(first.is_unchanged() && second.is_unchanged()) {
                return false;
            }
        }
        true
    }

    /// Whether its addresses still mean what they did. Only the loader knows of every `dlclose`.
    #[inline(always)]
    fn is_current(&self) -> bool {
        self.unloads.is_none_or(|unloads| unloads == loader::unloads())
    }

    pub(super) fn words(&self) -> &[StackWord] {
        self.pairs.as_flattened()
    }

    /// The place of the first word from `from` on that has changed.
    #[inline(always)]
    fn first_change(&self, from: usize) -> Option<usize> {
        let is_changed = |[first, second]: &[StackWord; 2]| !(first.is_unchanged() && second.is_unchanged());
        let pair = from / 2 + self.pairs.get(from / 2..)?.iter().position(is_changed)?;
        Some(2 * pair + usize::from(self.pairs[pair][0].is_unchanged()))
    }
}

/// The place of a footprint in [`Footprints::all`].
type Index = u32;

/// Where a footprint parts from an earlier one: that one, the word's place, and the value found there.
type Branch = (Index, u32, u64);

/// One thread's footprints, each with the result of its walk.
pub struct Footprints<T> {
    all: Vec<(Footprint, T)>,
    /// The first footprint of each start.
    roots: FxHashMap<Caller, Index>,
    branches: FxHashMap<Branch, Index>,
    words: usize,
}

impl<T: Copy> Footprints<T> {
    pub fn new() -> Self {
        let (all, roots, branches) = Default::default();
        Self { all, roots, branches, words: 0 }
    }

    /// The footprint of a call, and the result of the walk that it would have.
    #[inline(always)]
    pub fn find(&self, caller: Caller) -> Option<&(Footprint, T)> {
        let root = *self.roots.get(&caller)?;
        let found = match self.all[root as usize].0.first_change(0) {
            Some(place) => self.branch_off(root, place).ok()?,
            None => root,
        };
        Some(&self.all[found as usize]).filter(|(footprint, _)| footprint.is_current())
    }

    /// Follows the branches from a footprint whose word at `place` has changed, to the one that fits
    /// or to the branch that is missing.
    #[inline(always)]
    fn branch_off(&self, mut index: Index, mut place: usize) -> Result<Index, Branch> {
        loop {
            let branch = (index, place as u32, self.all[index as usize].0.words()[place].now());
            index = *self.branches.get(&branch).ok_or(branch)?;
            match self.all[index as usize].0.first_change(place + 1) {
                Some(next) if next > place => place = next,
                // Another thread is writing to this stack.
                Some(_) => return Err(branch),
                None => return Ok(index),
            }
        }
    }

    /// Remembers the result of a walk that has just been made.
    pub fn add(&mut self, start: Caller, Evidence { words, has_plug_in }: Evidence<'_>, result: T) {
        if self.words > MOST_WORDS {
            self.clear();
        }
        let index = self.all.len() as Index;
        let root = *self.roots.entry(start).or_insert(index);
        if root != index {
            let change = self.all[root as usize].0.first_change(0);
            let Some(Err(branch)) = change.map(|place| self.branch_off(root, place)) else { return };
            // A walk that was cut short may end before the word that tells it from the others.
            let (earlier, place) = (self.all[branch.0 as usize].0.words(), branch.1 as usize);
            let parts_there = words.get(place).is_some_and(|word| word.address() == earlier[place].address());
            if !parts_there || words[..place] != earlier[..place] {
                return;
            }
            self.branches.insert(branch, index);
        }
        let pairs = words.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]]).collect();
        self.all.push((Footprint { start, pairs, unloads: has_plug_in.then(loader::unloads) }, result));
        self.words += words.len() + OVERHEAD_WORDS;
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;

    use super::*;
    use crate::sys::stack::Stack;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// A made-up walk reads up to five words, and ends early at a zero.
        #[test]
        fn a_stack_is_found_exactly_if_its_walk_was_added(stacks in prop::collection::vec(any::<[u8; 5]>(), 1..200)) {
            let (frames, mut stack) = ([const { Cell::new(0u64) }; 5], Stack::of_this_thread());
            prop_assert!(stack.reach(frames.as_ptr() as u64));
            let (mut footprints, mut added) = (Footprints::<usize>::new(), Vec::new());
            let caller = Caller { address: 1, stack: 2 };
            for values in stacks {
                frames.iter().zip(values).for_each(|(frame, value)| frame.set(u64::from(value % 3)));
                let mut words = Vec::from_iter(frames.iter().filter_map(|frame| stack.word(frame.as_ptr() as u64)));
                words.truncate(words.iter().position(|word| word.value() == 0).map_or(5, |zero| zero + 1));
                let known = added.iter().position(|earlier| *earlier == words);
                prop_assert_eq!(footprints.find(caller).map(|(_, result)| *result), known);
                if known.is_none() {
                    footprints.add(caller, Evidence { words: &words, has_plug_in: false }, added.len());
                    added.push(words);
                }
            }
        }
    }
}
