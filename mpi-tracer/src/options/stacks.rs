//! From a call's one-frame site to the site of its whole stack and region.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{RegionId, Site, SiteId};

use super::footprints::{Footprints, Walk};
use super::unwinder::{Registers, Unwinder, stack_bounds};
use crate::sites::{self, Role, Sites};

/// One thread's interned stacks.
#[derive(Default)]
pub struct Stacks {
    walker: Option<(Unwinder, Range<u64>)>,
    /// The one-frame site with the region, then each further frame.
    key: Vec<u64>,
    known: FxHashMap<Box<[u64]>, SiteId>,
    footprints: Footprints,
    last_walk: Walk,
}

/// Marks a further frame in a key as the site of a line of Python. No address has this bit.
const LINE: u64 = 1 << 63;

impl Stacks {
    /// The site for a call at `first` within `region`, with up to `further` of its callers.
    // One copy of this, so that every footprint starts from the same instruction.
    #[inline(never)]
    pub fn site(
        &mut self,
        first: SiteId,
        region: RegionId,
        further: usize,
        sites: &mut Sites,
        producer: &mut Producer,
    ) -> SiteId {
        let call = u64::from(first.0) << 32 | u64::from(region.0);
        self.key.clear();
        self.key.push(call);
        if further == 0 {
            return self.site_of_key(first, region, producer);
        }
        let (unwinder, bounds) = self.walker.get_or_insert_with(|| (Unwinder::default(), stack_bounds()));
        if unwinder.refresh() {
            self.known.clear();
            self.footprints.clear();
        }
        let registers = Registers::here();
        // The end of a coroutine's stack is unknown, so none of it is safe to read.
        if !bounds.contains(&registers.stack) {
            return self.site_of_key(first, region, producer);
        }
        let readable = registers.stack..bounds.end - 7;
        // SAFETY: this is within the live part of the thread's own stack.
        let read = |at| readable.contains(&at).then(|| unsafe { (at as *const u64).read_unaligned() });
        if let Some(site) = self.footprints.find(call, registers, read) {
            return site;
        }
        let (role, is_whole) =
            add_callers(unwinder, registers, read, further, &mut self.key, &mut self.last_walk);
        let is_python = role == Some(Role::Python);
        if is_python {
            let lines = sites.python_stack(further + 1, producer);
            self.key.extend(lines.iter().skip(1).map(|line| LINE | u64::from(line.0)));
        }
        let site = self.site_of_key(first, region, producer);
        // Lines of Python are not on the machine's stack.
        if is_whole && !is_python {
            self.footprints.add(call, registers, &readable, &self.last_walk, site);
        }
        site
    }

    fn site_of_key(&mut self, first: SiteId, region: RegionId, producer: &mut Producer) -> SiteId {
        match self.known.get(&self.key[..]) {
            Some(&site) => site,
            None => self.intern(first, region, producer),
        }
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
        let site = sites::intern(Site { frames: frames.into(), region, cut: None }, producer);
        self.known.insert(self.key[..].into(), site);
        site
    }
}

/// Adds to `key` the return addresses in the application beyond the first. Gives the first one's role,
/// and whether the walk went as far as was wanted or to the stack's end.
fn add_callers(
    unwinder: &mut Unwinder,
    registers: Registers,
    read: impl Fn(u64) -> Option<u64>,
    further: usize,
    key: &mut Vec<u64>,
    Walk { words, return_addresses }: &mut Walk,
) -> (Option<Role>, bool) {
    words.clear();
    return_addresses.clear();
    let (words, mut first) = (RefCell::new(words), None);
    let noting = |at| read(at).inspect(|&value| words.borrow_mut().push((at, value)));
    let ended = unwinder.walk(registers, noting, |address, code| {
        return_addresses.push(address);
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
    (first, ended || key.len() > further)
}
