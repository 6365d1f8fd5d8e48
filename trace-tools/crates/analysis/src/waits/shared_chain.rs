//! A trail that a rank shares with its operations, and copies when it adds to it.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::delay_chain::{Leg, Trail};

const MOST_SPARES: usize = 256;
static EMPTY: Trail = Trail::EMPTY;

thread_local! {
    /// The trails that were let go last. Unlike what the allocator gives, they are likely to be in the cache.
    static SPARES: RefCell<Vec<Rc<Trail>>> = const { RefCell::new(Vec::new()) };
}

/// The default is empty, and takes no memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SharedTrail(Option<Rc<Trail>>);

impl SharedTrail {
    pub fn push(&mut self, leg: Leg) {
        if let Some(own) = self.0.as_mut().and_then(Rc::get_mut) {
            return own.push(leg);
        }
        let mut copy = SPARES.with_borrow_mut(Vec::pop).unwrap_or_default();
        let own = Rc::make_mut(&mut copy);
        own.copy(self);
        own.push(leg);
        self.0 = Some(copy);
    }
}

impl Deref for SharedTrail {
    type Target = Trail;

    #[inline]
    fn deref(&self) -> &Trail {
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl Drop for SharedTrail {
    #[inline]
    fn drop(&mut self) {
        if let Some(last) = self.0.take_if(|trail| Rc::strong_count(trail) == 1) {
            SPARES.with_borrow_mut(|spares| spares.extend((spares.len() < MOST_SPARES).then_some(last)));
        }
    }
}
