//! Stretches of code, and sums over them that are quick enough to add to at every call.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use trace_format::{Definitions, Frame, Function, Nanos, SiteId};

use crate::load::Rank;

/// A function, and the site from which one rank calls it.
pub type CallSite = (Function, SiteId);

/// A stretch of one rank's code: between two calls, or within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stretch {
    /// The call before it; none for the time within `to`.
    pub from: Option<CallSite>,
    /// The call after it.
    pub to: CallSite,
}

impl Stretch {
    /// Two whole words, which hash and compare several times faster than the fields.
    #[inline(always)]
    fn words(self) -> (u64, u64) {
        let word = |(function, site): CallSite| u64::from(function.0) << 32 | u64::from(site.0);
        (self.from.map_or(u64::MAX, word), word(self.to))
    }

    /// A name for it that is the same on every rank that runs the same code.
    pub(super) fn key(self, rank: &Rank) -> u64 {
        let key = |(function, site)| (function, site_key(rank, site));
        FxBuildHasher.hash_one((self.from.map(key), key(self.to)))
    }
}

/// A name for a site that is the same on every rank, found without reading any binary.
pub fn site_key(rank: &Rank, site: SiteId) -> u64 {
    let Definitions { sites, modules, .. } = &rank.trace.definitions;
    let frames = sites.get(&site).map_or(&[][..], |site| &site.frames);
    frames.iter().fold(0, |key, frame| match frame {
        Frame::Native { module, address } => {
            FxBuildHasher.hash_one((key, modules.get(module).map(|module| &module.path), address))
        }
        Frame::Source { .. } => FxBuildHasher.hash_one((key, frame)),
    })
}

/// A value for each of one rank's stretches.
#[derive(Default)]
pub(super) struct ByStretch<T>(FxHashMap<(u64, u64), (Stretch, T)>);

impl<T: Copy> ByStretch<T> {
    /// The value of a stretch, which `make` gives the first time.
    #[inline(always)]
    pub fn get_or(&mut self, stretch: Stretch, make: impl FnOnce() -> T) -> T {
        match self.0.get(&stretch.words()) {
            Some(&(_, value)) => value,
            None => self.insert(stretch, make()),
        }
    }

    #[cold]
    fn insert(&mut self, stretch: Stretch, value: T) -> T {
        self.0.insert(stretch.words(), (stretch, value));
        value
    }

    pub fn iter(&self) -> impl Iterator<Item = (Stretch, T)> {
        self.0.values().copied()
    }
}

impl ByStretch<Nanos> {
    #[inline(always)]
    pub fn add(&mut self, stretch: Stretch, time: Nanos) {
        match self.0.get_mut(&stretch.words()) {
            Some((_, sum)) => *sum += time,
            None => _ = self.insert(stretch, time),
        }
    }
}
