//! Vector clocks, with a component only for each rank that has seen a wildcard match.

use std::rc::Rc;

/// The n-th time that the rank with this slot learnt of a wildcard's match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Witness {
    pub(crate) slot: u32,
    pub(crate) count: u64,
}

/// The matches that must have been made before some point, in every run. Copies share their memory,
/// and in a program without wildcards it is always empty.
#[derive(Clone, Debug, Default)]
pub struct VectorClock(Option<Rc<Vec<u64>>>);

impl VectorClock {
    /// Whether the point comes after this.
    pub fn has(&self, witness: Witness) -> bool {
        self.0
            .as_ref()
            .and_then(|counts| counts.get(witness.slot as usize))
            .is_some_and(|&n| n >= witness.count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn advance(&mut self, slot: u32) -> Witness {
        let counts = Rc::make_mut(self.0.get_or_insert_default());
        counts.resize(counts.len().max(slot as usize + 1), 0);
        counts[slot as usize] += 1;
        Witness { slot, count: counts[slot as usize] }
    }

    #[inline]
    pub(crate) fn learn(&mut self, other: &Self) {
        let covers = |a: &[u64], b: &[u64]| a.len() >= b.len() && a.iter().zip(b).all(|(a, b)| a >= b);
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (Some(own), Some(new)) if Rc::ptr_eq(own, new) || covers(own, new) => {}
            (Some(own), Some(new)) if !covers(new, own) => {
                let own = Rc::make_mut(own);
                own.resize(own.len().max(new.len()), 0);
                own.iter_mut().zip(new.iter()).for_each(|(own, new)| *own = (*own).max(*new));
            }
            (own, new) => own.clone_from(new),
        }
    }
}
