//! A delay chain that a rank shares with its operations, and copies when it adds to it.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_format::{Function, SiteId};

use super::CallSite;
use super::absences::Absence;
use super::delay_chain::{DelayChain, Leg};

const MOST_SPARES: usize = 256;
static EMPTY: DelayChain = DelayChain::EMPTY;

thread_local! {
    /// The delay chains that were let go last. Unlike what the allocator gives, they are likely to be in the cache.
    static SPARES: RefCell<Vec<Rc<DelayChain>>> = const { RefCell::new(Vec::new()) };
}

/// The default is empty, and takes no memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SharedChain(Option<Rc<DelayChain>>);

impl SharedChain {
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

impl Deref for SharedChain {
    type Target = DelayChain;

    #[inline]
    fn deref(&self) -> &DelayChain {
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl Drop for SharedChain {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(last) = self.0.take_if(|chain| Rc::strong_count(chain) == 1) {
            spare(last);
        }
    }
}

#[inline(never)]
fn spare(chain: Rc<DelayChain>) {
    SPARES.with_borrow_mut(|spares| spares.extend((spares.len() < MOST_SPARES).then_some(chain)));
}

/// What an operation tells its partners about the work that led up to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamp {
    pub(super) chain: SharedChain,
    /// The call before the one that begins the operation.
    pub(super) after: CallSite,
    /// When the rank next leaves MPI for long, if that may hold the operation up.
    pub(super) absence: Option<Rc<Absence>>,
}

impl Default for Stamp {
    fn default() -> Self {
        Self { chain: SharedChain::default(), after: (Function::NONE, SiteId::NONE), absence: None }
    }
}
