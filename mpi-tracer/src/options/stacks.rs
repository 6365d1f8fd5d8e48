//! From a call's one-frame site to the site of its whole stack and region.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{RegionId, Site, SiteId};

use super::unwinder::{Registers, Unwinder, stack_bounds};
use crate::sites::{self, Role, Sites};

/// One thread's interned stacks.
#[derive(Default)]
pub struct Stacks {
    walker: Option<(Unwinder, Range<u64>)>,
    /// The one-frame site with the region, then each further frame.
    key: Vec<u64>,
    known: FxHashMap<Box<[u64]>, SiteId>,
}

/// Marks a further frame in a key as the site of a line of Python. No address has this bit.
const LINE: u64 = 1 << 63;

impl Stacks {
    /// The site for a call at `first` within `region`, with up to `further` of its callers.
    #[inline]
    pub fn site(
        &mut self,
        first: SiteId,
        region: RegionId,
        further: usize,
        sites: &mut Sites,
        producer: &mut Producer,
    ) -> SiteId {
        self.key.clear();
        self.key.push(u64::from(first.0) << 32 | u64::from(region.0));
        if further > 0 && self.add_callers(further) == Some(Role::Python) {
            let lines = sites.python_stack(further + 1, producer);
            self.key.extend(lines.iter().skip(1).map(|line| LINE | u64::from(line.0)));
        }
        match self.known.get(&self.key[..]) {
            Some(&site) => site,
            None => self.intern(first, region, producer),
        }
    }

    /// Adds the return addresses in the application beyond the first. Gives the first one's role.
    #[inline(always)]
    fn add_callers(&mut self, further: usize) -> Option<Role> {
        let (unwinder, bounds) = self.walker.get_or_insert_with(|| (Unwinder::default(), stack_bounds()));
        if unwinder.refresh() {
            self.known.clear();
        }
        let registers = Registers::here();
        // The end of a coroutine's stack is unknown, so none of it is safe to read.
        let readable = bounds.contains(&registers.stack).then(|| registers.stack..bounds.end - 7)?;
        // SAFETY: this is within the live part of the thread's own stack.
        let read = |at| readable.contains(&at).then(|| unsafe { (at as *const u64).read_unaligned() });
        let (key, mut first) = (&mut self.key, None);
        unwinder.walk(registers, read, |address, code| {
            match (code.role, first) {
                (Role::Python, None) => first = Some(Role::Python),
                // The site of a callback that left by a tail call is the callback itself.
                (Role::Application | Role::Mpi, None) => first = Some(code.role),
                (Role::Application, Some(_)) if !code.serves_mpi => key.push(address),
                _ => {}
            }
            if key.len() > further || first == Some(Role::Python) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        first
    }

    #[cold]
    fn intern(&mut self, first: SiteId, region: RegionId, producer: &mut Producer) -> SiteId {
        let mut frames = sites::frames_of(first);
        for &word in &self.key[1..] {
            match word & LINE {
                0 => frames.extend(sites::frame(word as usize, producer)),
                _ => frames.extend(sites::frames_of(SiteId(word as u32))),
            }
        }
        let site = sites::intern(Site { frames, region }, producer);
        self.known.insert(self.key[..].into(), site);
        site
    }
}
