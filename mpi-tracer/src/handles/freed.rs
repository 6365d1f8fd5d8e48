//! Where handles were freed, to tell a stale one from one that we never saw. A live handle with the same value
//! is a new one, so the other tables are asked first.

use rustc_hash::FxHashMap;
use trace_format::{HandleKind, SiteId};

use crate::abi::Handle;

/// Past this many different values the earlier ones are forgotten, and memory stays bounded.
const REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Freed(FxHashMap<(HandleKind, Handle), SiteId>);

impl Freed {
    pub fn note(&mut self, kind: HandleKind, handle: Handle, site: SiteId) {
        if self.0.len() == REMEMBERED {
            self.0.clear();
        }
        self.0.insert((kind, handle), site);
    }

    pub fn site(&self, kind: HandleKind, handle: Handle) -> Option<SiteId> {
        self.0.get(&(kind, handle)).copied()
    }
}
