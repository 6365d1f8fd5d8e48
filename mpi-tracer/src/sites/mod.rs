//! From a return address to the application's call site.

mod interner;
mod python;
mod role;
mod unwind;

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Frame, RegionId, Site, SiteId};

pub use interner::{describe, frame, frames_of, intern};
pub use role::Role;
pub use unwind::Caller;

use crate::loader;

const RECENT: usize = 256;

/// One thread's knowledge of return addresses.
pub struct Sites {
    /// Addresses in the application's permanent modules: the only lookup on the usual path.
    recent: Box<[(usize, SiteId); RECENT]>,
    known: FxHashMap<usize, Known>,
    python: python::Lines,
    /// The loader's count of unloads when `known` was last right.
    unloads: u64,
}

#[derive(Clone, Copy)]
struct Known {
    role: Role,
    permanent: bool,
    site: Option<SiteId>,
    /// For a frame that is passed over, how to get to its caller.
    step: unwind::Step,
}

fn place(address: usize) -> usize {
    (address ^ address >> 8) % RECENT
}

impl Sites {
    pub fn new() -> Self {
        Self {
            recent: Box::new([(0, SiteId::NONE); RECENT]),
            known: FxHashMap::default(),
            python: python::Lines::default(),
            unloads: 0,
        }
    }

    /// The site of a call from `caller`, or `None` if MPI itself made the call. `callback` is the
    /// function that a trampoline called, which is the site if it left by a tail call.
    #[inline(always)]
    pub fn find(&mut self, caller: Caller, callback: usize, producer: &mut Producer) -> Option<SiteId> {
        match self.recent[place(caller.address)] {
            (address, site) if address == caller.address => Some(site),
            _ => self.look_up(caller, callback, producer),
        }
    }

    /// Whether calls that return to `address` will always have the site that was just found for one.
    pub fn is_settled(&self, address: usize) -> bool {
        self.recent[place(address)].0 == address
    }

    #[inline(never)]
    fn look_up(&mut self, caller: Caller, callback: usize, producer: &mut Producer) -> Option<SiteId> {
        let (caller, known) = self.application(caller)?;
        match known.role {
            Role::Tracer if callback != 0 => return Some(self.native(callback + 1, producer)),
            Role::Python => {
                if let Some(site) = self.python.site(producer) {
                    return Some(site);
                }
            }
            _ => {}
        }
        let site = known.site.unwrap_or_else(|| self.native(caller.address, producer));
        if known.permanent && known.role == Role::Application {
            self.recent[place(caller.address)] = (caller.address, site);
        }
        Some(site)
    }

    /// The first frame from `caller` on that is no language binding or other tool; `None` if the
    /// call comes from MPI itself.
    fn application(&mut self, first: Caller) -> Option<(Caller, Known)> {
        let (mut caller, mut known) = (first, self.know(first.address));
        if known.role == Role::Mpi {
            return None;
        }
        while known.role.is_passed_over() {
            let guess = known.step.take(caller).filter(|next| self.known.contains_key(&next.address));
            let Some(next) = guess.or_else(|| self.learn_step(caller)) else { break };
            (caller, known) = (next, self.know(next.address));
        }
        Some((caller, known))
    }

    fn learn_step(&mut self, from: Caller) -> Option<Caller> {
        let next = unwind::caller_of(from)?;
        self.known.get_mut(&from.address)?.step.learn(from, next);
        Some(next)
    }

    /// The sites of the innermost `depth` lines of Python that this thread is at.
    pub fn python_stack(&mut self, depth: usize, producer: &mut Producer) -> Vec<SiteId> {
        self.python.with_stack(producer, |lines| Some(lines.take(depth).collect())).unwrap_or_default()
    }

    /// What kind of code holds `address`.
    pub fn role(&mut self, address: usize) -> Role {
        self.know(address).role
    }

    fn know(&mut self, address: usize) -> Known {
        match self.known.get(&address) {
            Some(known) if known.permanent => return *known,
            _ => self.forget_unloaded(),
        }
        *self.known.entry(address).or_insert_with(|| {
            let module = loader::module_at(address);
            let role = module.as_ref().map_or(Role::Application, Role::of);
            Known {
                role,
                permanent: module.is_some_and(|module| module.permanent),
                site: None,
                step: unwind::Step::Unknown,
            }
        })
    }

    /// Another plug-in may be loaded where an unloaded one was.
    fn forget_unloaded(&mut self) {
        let unloads = loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.known.retain(|_, known| known.permanent);
        }
    }

    fn native(&mut self, address: usize, producer: &mut Producer) -> SiteId {
        self.know(address).site.unwrap_or_else(|| {
            let frames: Vec<Frame> = frame(address, producer).into_iter().collect();
            let site = intern(Site { frames: frames.into(), region: RegionId::NONE, cut: None }, producer);
            self.known.entry(address).and_modify(|known| known.site = Some(site));
            site
        })
    }
}
