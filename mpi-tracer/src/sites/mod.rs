//! From the caller of an export to its call path and its site.
//!
//! A path is walked once, by the [`unwinder`], and from then on only checked: see [`footprints`].

mod footprints;
mod interner;
mod interpreted;
mod module_kind;
pub mod unwinder;
mod walk;

use std::sync::atomic::Ordering::Relaxed;

pub use footprints::Footprint;
use footprints::Footprints;
pub use interner::{Definer, PathId, describe, no_path, path_into, region_site, site, site_in_file};
use interpreted::InterpretedPaths;
pub use interpreted::python_frames;
pub use module_kind::{ModuleKind, serves_mpi};
use trace_format::{ModuleId, Storage};
use walk::{Origin, Walker};

use crate::state::{self, MISSES};
use crate::sys::stack::{Caller, StackWord, on_spare_stack};

/// One thread's knowledge of its call paths.
pub struct Paths {
    footprints: Footprints<Origin>,
    walker: Walker,
    interpreted: InterpretedPaths,
}

impl Paths {
    /// For the calling thread, with paths of so many `frames` at most.
    pub fn new(frames: usize) -> Self {
        Self {
            footprints: Footprints::new(),
            walker: Walker::new(frames),
            interpreted: InterpretedPaths::new(frames),
        }
    }

    /// The same, for a thread whose own stack may be too small to make one on.
    pub fn boxed(frames: usize) -> Box<Self> {
        on_spare_stack(|| Box::new(Self::new(frames)))
    }

    /// The path of a call, if it is one that the thread has had before. With it comes what tells it from
    /// any other, if the stack's words alone do.
    #[inline(never)]
    pub fn recognise(&mut self, caller: Caller) -> Option<(PathId, Option<&Footprint>)> {
        match self.footprints.find(caller)? {
            (footprint, Origin::Native(path)) => Some((*path, Some(footprint))),
            (_, Origin::Interpreted(language, native)) => {
                Some((self.interpreted.recognise(*language, *native)?, None))
            }
            (_, Origin::Mpi) => None,
        }
    }

    /// The path of any call, unless MPI itself has made it. `callback` is the function that a trampoline
    /// last called, which is the site if it has left by a tail call.
    pub fn find(&mut self, caller: Caller, callback: usize, trace: &mut dyn Definer) -> Option<PathId> {
        let origin = self.footprints.find(caller).map(|(_, origin)| *origin).unwrap_or_else(|| {
            MISSES.paths.fetch_add(1, Relaxed);
            if self.forget_unloaded() {
                state::end_epoch();
            }
            let (origin, evidence) = on_spare_stack(|| self.walker.walk(caller, callback, trace));
            evidence.inspect(|&evidence| self.footprints.add(caller, evidence, origin));
            origin
        });
        match origin {
            Origin::Native(path) => Some(path),
            Origin::Interpreted(language, native) => Some(self.interpreted.find(language, native)),
            Origin::Mpi => None,
        }
    }

    /// The return addresses and saved frame pointers on the stack of a call whose path is known. A walk that
    /// has lost its way may have read anything, and gives none.
    pub fn frame_ends(&self, caller: Caller) -> &[StackWord] {
        match self.footprints.find(caller) {
            Some((footprint, Origin::Native(path))) if !interner::is_unwalkable(*path) => footprint.words(),
            _ => &[],
        }
    }

    /// Where an address lies among the variables, if it is in a frame of a call's stack or in a module.
    pub fn storage_at(
        &mut self,
        caller: Caller,
        address: u64,
        trace: &mut dyn Definer,
    ) -> Option<(ModuleId, Storage)> {
        if !self.walker.is_above(caller, address) {
            return interner::module_at(address, trace)
                .map(|(module, within)| (module, Storage::Static(within)));
        }
        let (step, frame_address) = on_spare_stack(|| self.walker.frame_holding(caller, address))?;
        let (module, call) = interner::module_at(step.address - 1, trace)?;
        let distance = |from: u64| address.wrapping_sub(from) as i64;
        let frame_pointer = Some(step.frame_after).filter(|it| (step.stack..frame_address).contains(it));
        let (from_frame_address, from_frame_pointer) = (distance(frame_address), frame_pointer.map(distance));
        Some((module, Storage::Stack { return_address: call + 1, from_frame_address, from_frame_pointer }))
    }

    /// Forgets the paths if a library has been unloaded, since another may now be in its place. Says whether one has.
    pub fn forget_unloaded(&mut self) -> bool {
        let has_unloaded = self.walker.forget_unloaded();
        if has_unloaded {
            self.footprints.clear();
        }
        has_unloaded
    }

    /// What kind of code holds `address`.
    pub fn kind_at(&mut self, address: u64) -> ModuleKind {
        self.walker.kind_at(address)
    }
}
