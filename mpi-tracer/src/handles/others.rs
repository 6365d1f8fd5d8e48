//! Where handles were made, so that the call that frees one can name its maker.

use rustc_hash::FxHashMap;
use trace_format::{HandleKind, SiteId};

use crate::abi::Handle;

/// The makers of each live handle, with how often. MPI may hand out one value many times, counted.
#[derive(Default)]
pub struct Others(FxHashMap<(HandleKind, Handle), Vec<(SiteId, u64)>>);

impl Others {
    pub fn made(&mut self, kind: HandleKind, handle: Handle, site: SiteId) {
        let makers = self.0.entry((kind, handle)).or_default();
        match makers.iter_mut().find(|(maker, _)| *maker == site) {
            Some((_, count)) => *count += 1,
            None => makers.push((site, 1)),
        }
    }

    pub fn knows(&self, kind: HandleKind, handle: Handle) -> bool {
        self.0.contains_key(&(kind, handle))
    }

    /// Takes back the latest making of a handle, and gives its site.
    pub fn freed(&mut self, kind: HandleKind, handle: Handle) -> SiteId {
        let Some(makers) = self.0.get_mut(&(kind, handle)) else { return SiteId::NONE };
        let Some((site, count)) = makers.pop() else { return SiteId::NONE };
        if count > 1 {
            makers.push((site, count - 1));
        } else if makers.is_empty() {
            self.0.remove(&(kind, handle));
        }
        site
    }
}
