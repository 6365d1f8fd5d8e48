//! Named regions, from `mpitrace.h` and from `-finstrument-functions`.
//!
//! Each thread has a stack of open regions. One is written as begun at the first moment that the
//! thread records within it, so a region may open before `MPI_Init` or in a pause.

mod exports;
mod functions;

use std::cell::RefCell;
use std::sync::{LazyLock, Mutex, Once, PoisonError};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Definition, Function, Head, Parameter, Region, RegionId, Site, SiteId, Span, Ticks};

use super::counters::{Counters, Reading, Side};
use super::{Options, selection};
use crate::intercept::thread::Thread;
use crate::intercept::{self, Call};
use crate::session::{self, Mode, Session};
use crate::{clock, sites, warn};

/// Regions deeper than this, as in a recursion, count as part of those around them.
const MAX_DEPTH: usize = 128;

/// How the program names a region.
#[derive(Clone, Copy)]
enum Label<'a> {
    Named(&'a [u8]),
    /// The address of an instrumented function.
    Function(usize),
}

/// A label that is kept, for regions that open before the thread records.
enum KeptLabel {
    Named(Vec<u8>),
    Function(usize),
}

impl KeptLabel {
    fn borrow(&self) -> Label<'_> {
        match self {
            Self::Named(name) => Label::Named(name),
            Self::Function(address) => Label::Function(*address),
        }
    }
}

thread_local! {
    static EARLY: RefCell<Vec<(KeptLabel, Option<Parameter>)>> = const { RefCell::new(Vec::new()) };
}

/// A place in [`Open::names`].
type Name = usize;

/// One thread's regions.
#[derive(Default)]
pub struct Open {
    stack: Vec<Entry>,
    /// How many of `stack`, from the outermost, are written as begun.
    begun: usize,
    /// The counters at the beginning of each of those, if there are any.
    readings: Vec<Reading>,
    /// How many regions are open beyond `MAX_DEPTH`.
    too_deep: usize,
    names: Vec<String>,
    /// Excluded regions have no name.
    by_text: FxHashMap<Box<[u8]>, Option<Name>>,
    by_address: functions::Known<Option<Name>>,
    children: FxHashMap<(RegionId, Name, Option<Parameter>), (RegionId, SiteId)>,
    shape: Vec<u64>,
}

struct Entry {
    name: Name,
    parameter: Option<Parameter>,
    /// These are known once it is written as begun.
    id: RegionId,
    site: SiteId,
    since: Ticks,
}

/// Opens a region on the calling thread.
fn begin(label: Label<'_>, parameter: Option<Parameter>) {
    on_thread(parameter, |parameter, call| match call {
        Some((call, session)) => {
            adopt_early(call, session);
            call.thread().options.regions.push(label, parameter, session);
            catch_up(call, session);
        }
        None => early(|early| {
            let kept = match label {
                Label::Named(name) => KeptLabel::Named(name.into()),
                Label::Function(address) => KeptLabel::Function(address),
            };
            super::switch_on();
            early.push((kept, parameter));
        }),
    });
}

/// Closes a region on the calling thread, and any that were left open within it.
fn end(label: Label<'_>) {
    on_thread((), |(), call| match call {
        Some((call, session)) => {
            adopt_early(call, session);
            catch_up(call, session);
            if let Some(depth) = call.thread().options.regions.depth_of(label, session) {
                close(call, session, depth);
            }
        }
        None => early(|early| {
            let is_it = |(kept, _): &(KeptLabel, _)| match (kept.borrow(), label) {
                (Label::Named(open), Label::Named(name)) => open == name,
                (Label::Function(open), Label::Function(address)) => open == address,
                _ => false,
            };
            early.truncate(early.iter().rposition(is_it).unwrap_or(early.len()));
            if let Label::Named(name) = label {
                warn_of_unmeasured_thread(name);
            }
        }),
    });
}

/// Says once that a region has gone by on a thread that does not record, while MPI runs.
fn warn_of_unmeasured_thread(name: &[u8]) {
    static WARNED: Once = Once::new();
    let session = session::get().filter(|session| session.rank.0 == 0 && session::mode() != Mode::Idle);
    if let Some(session) = session.filter(|_| !WARNED.is_completed()) {
        let name = String::from_utf8_lossy(name);
        if session.config.options.records_region(&name) {
            WARNED.call_once(|| {
                warn::say(format!("region {name} is left out on threads that have not called MPI"))
            });
        }
    }
}

/// Runs `work` with the thread's call if the thread records, unless it is within MPI or this library.
#[inline(always)]
fn on_thread<T>(value: T, work: impl FnOnce(T, Option<(&mut Call, &'static Session)>)) {
    let (current, mode) = (intercept::thread::current(), session::mode());
    if current.is_inside() || mode == Mode::Off {
        return;
    }
    // SAFETY: this is the calling thread's own `errno`, which a function's caller may be about to read.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    match current.ready().zip(session::get()).filter(|_| mode != Mode::Idle) {
        Some((mut call, session)) => {
            let _inside = call.enter();
            intercept::contained(|| work(value, Some((&mut call, session))));
        }
        None => drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(value, None)))),
    }
    // SAFETY: as above.
    unsafe { *errno = saved };
}

/// The list may be gone as the thread ends, or in use if the allocator is instrumented too.
fn early(work: impl FnOnce(&mut Vec<(KeptLabel, Option<Parameter>)>)) {
    thread_local!(static BUSY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if !BUSY.replace(true) {
        let _ = EARLY.try_with(|early| work(&mut early.borrow_mut()));
        BUSY.set(false);
    }
}

/// Takes over the regions that the thread opened before it recorded.
#[inline]
pub fn adopt_early(call: &mut Call, session: &Session) {
    let regions = &mut call.thread().options.regions;
    if regions.stack.is_empty() {
        early(|early| {
            early.drain(..).for_each(|(label, parameter)| regions.push(label.borrow(), parameter, session))
        });
    }
}

/// Writes the beginnings that are still to be written, and gives the innermost region.
#[inline]
pub fn catch_up(call: &mut Call, session: &Session) -> RegionId {
    let Thread { options: Options { regions, counters, .. }, producer, .. } = call.thread();
    while regions.begun < regions.stack.len() && !selection::is_paused() {
        regions.write_beginning(counters, producer, session);
    }
    regions.innermost()
}

/// Ends all but the outermost `depth` regions.
pub fn close(call: &mut Call, session: &Session, depth: usize) {
    let Thread { options: Options { regions, counters, .. }, producer, .. } = call.thread();
    while regions.begun > depth {
        regions.begun -= 1;
        let (Entry { site, since, .. }, now) = (&regions.stack[regions.begun], clock::now(session.clock));
        regions.shape.clear();
        regions.shape.push(Head::new(Function::Region_end, *site, 0).0);
        if let Some(beginning) = regions.readings.pop() {
            counters.read(Side::Outside);
            counters.report(Some(&beginning), &mut regions.shape);
        }
        producer.mark(&regions.shape, Span { start: now, end: now, time: now - *since, calls: 1 });
    }
    regions.stack.truncate(depth);
}

impl Open {
    fn innermost(&self) -> RegionId {
        self.stack[..self.begun].last().map_or(RegionId::NONE, |entry| entry.id)
    }

    fn name(&mut self, label: Label<'_>, session: &Session) -> Option<Name> {
        let names = &mut self.names;
        let mut add = |name: String| {
            session.config.options.records_region(&name).then(|| {
                super::switch_on();
                names.push(name);
                names.len() - 1
            })
        };
        match label {
            Label::Function(address) => self.by_address.get(address, add),
            Label::Named(text) => self.by_text.get(text).copied().unwrap_or_else(|| {
                let name = add(String::from_utf8_lossy(text).into_owned());
                self.by_text.insert(text.into(), name);
                name
            }),
        }
    }

    fn push(&mut self, label: Label<'_>, parameter: Option<Parameter>, session: &Session) {
        match self.name(label, session) {
            Some(_) if self.stack.len() == MAX_DEPTH => self.too_deep += 1,
            Some(name) => {
                self.stack.push(Entry {
                    name,
                    parameter,
                    id: RegionId::NONE,
                    site: SiteId::NONE,
                    since: Ticks(0),
                });
            }
            None => {}
        }
    }

    /// How many regions are around the innermost one with this label, if it is to be closed.
    fn depth_of(&mut self, label: Label<'_>, session: &Session) -> Option<usize> {
        let name = self.name(label, session)?;
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return None;
        }
        let depth = self.stack.iter().rposition(|entry| entry.name == name);
        if depth.is_none() && session.rank.0 == 0 && matches!(label, Label::Named(_)) {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| warn::say(format!("region {} ends but is not open", self.names[name])));
        }
        depth
    }

    fn write_beginning(&mut self, counters: &mut Counters, producer: &mut Producer, session: &Session) {
        let parent = self.innermost();
        let entry = &mut self.stack[self.begun];
        let key = (parent, entry.name, entry.parameter.take());
        (entry.id, entry.site) = *self.children.entry(key).or_insert_with_key(|(_, name, parameter)| {
            intern(Region { parent, name: self.names[*name].clone(), parameter: parameter.clone() }, producer)
        });
        self.shape.clear();
        self.shape.push(Head::new(Function::Region_begin, entry.site, 0).0);
        if counters.any() {
            self.readings.push(counters.read(Side::Outside));
            counters.report(Some(&counters.last()), &mut self.shape);
        }
        entry.since = clock::now(session.clock);
        producer.mark(&self.shape, Span::call(entry.since, entry.since));
        self.begun += 1;
    }
}

/// The process's id for a region, and the site of its markers.
#[cold]
fn intern(region: Region, producer: &mut Producer) -> (RegionId, SiteId) {
    static IDS: LazyLock<Mutex<FxHashMap<Region, RegionId>>> = LazyLock::new(Mutex::default);
    let mut ids = IDS.lock().unwrap_or_else(PoisonError::into_inner);
    let next = RegionId(ids.len() as u32 + 1);
    let id = *ids.entry(region).or_insert_with_key(|region| {
        producer.define(&Definition::Region(next, region.clone()));
        next
    });
    (id, sites::intern(Site { frames: Vec::new().into(), region: id, cut: None }, producer))
}
