//! Named regions, from `mpitrace.h` and from `-finstrument-functions`.
//!
//! Each thread has a stack of open regions. One is written as begun at the first moment that the
//! thread records within it, so a region may open before `MPI_Init` or in a pause.

pub mod early;
mod functions;

use std::sync::{LazyLock, Mutex, Once};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::*;

use super::counters::{Counters, Reading, Side};
use super::selection;
use crate::settings::Settings;
use crate::sites;
use crate::state::Recorder;
use crate::sys::messages::say;
use crate::sys::{clock, lock};

/// Regions deeper than this, as in a recursion, count as part of those around them.
const MAX_DEPTH: usize = 128;

/// How the program names a region.
#[derive(Clone, Copy, PartialEq)]
pub enum Label<'a> {
    Named(&'a [u8]),
    /// The address of an instrumented function.
    Function(usize),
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
    /// The id of the last of those that are written as begun.
    innermost: RegionId,
    /// Room for a marker.
    counts: Vec<Action>,
    marker: Template,
}

struct Entry {
    name: Name,
    parameter: Option<Parameter>,
    /// These are known once it is written as begun.
    id: RegionId,
    site: SiteId,
    since: Ticks,
}

/// A thread's regions, with all that it takes to record them.
pub struct Regions<'a> {
    pub(super) open: &'a mut Open,
    pub(super) counters: &'a mut Counters,
    pub(super) producer: &'a mut Producer,
    pub(super) recorder: &'a Recorder,
}

impl Regions<'_> {
    /// Opens a region.
    pub fn begin(&mut self, label: Label<'_>, parameter: Option<Parameter>) {
        self.open.push(label, parameter, &self.recorder.config.options);
        self.write_beginnings();
    }

    /// Closes a region, and any that were left open within it.
    pub fn end(&mut self, label: Label<'_>) {
        self.write_beginnings();
        if let Some(depth) = self.open.depth_of(label, self.recorder) {
            self.close(depth);
        }
    }

    /// Takes over the regions that the thread opened before it recorded, and writes what is still to be written.
    pub(super) fn catch_up(&mut self) {
        if self.open.stack.is_empty() {
            early::hand_over(|label, parameter| {
                self.open.push(label, parameter, &self.recorder.config.options)
            });
        }
        self.write_beginnings();
    }

    fn write_beginnings(&mut self) {
        let Self { open, counters, producer, recorder } = self;
        while open.begun < open.stack.len() && !selection::is_paused() {
            let entry = &mut open.stack[open.begun];
            let key = (open.innermost, entry.name, entry.parameter.take());
            (entry.id, entry.site) =
                *open.children.entry(key).or_insert_with_key(|(parent, name, parameter)| {
                    let (name, parameter) = (open.names[*name].clone(), parameter.clone());
                    intern(Region { parent: *parent, name, parameter }, producer)
                });
            open.counts.clear();
            if counters.any() {
                open.readings.push(counters.read(Side::Outside));
                counters.report(Some(&counters.last()), &mut open.counts);
            }
            open.marker.set(Head::new(Function::Region_begin, entry.site, 0), &open.counts);
            entry.since = clock::now(recorder.clock);
            producer.mark(&mut open.marker, Span::call(entry.since, entry.since));
            (open.begun, open.innermost) = (open.begun + 1, entry.id);
        }
    }

    /// Ends all but the outermost `depth` regions.
    pub fn close(&mut self, depth: usize) {
        let Self { open, counters, producer, recorder } = self;
        while open.begun > depth {
            open.begun -= 1;
            let (Entry { site, since, .. }, now) = (&open.stack[open.begun], clock::now(recorder.clock));
            open.counts.clear();
            if let Some(beginning) = open.readings.pop() {
                counters.read(Side::Outside);
                counters.report(Some(&beginning), &mut open.counts);
            }
            open.marker.set(Head::new(Function::Region_end, *site, 0), &open.counts);
            producer.mark(&mut open.marker, Span { start: now, end: now, time: now - *since, calls: 1 });
        }
        open.stack.truncate(depth);
        open.innermost = open.stack[..open.begun].last().map_or(RegionId::NONE, |entry| entry.id);
    }
}

impl Open {
    /// The region that the thread's calls are in.
    #[inline(always)]
    pub fn innermost(&self) -> RegionId {
        self.innermost
    }

    fn name(&mut self, label: Label<'_>, settings: &Settings) -> Option<Name> {
        let names = &mut self.names;
        let mut add = |name: String| {
            settings.records_region(&name).then(|| {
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

    fn push(&mut self, label: Label<'_>, parameter: Option<Parameter>, settings: &Settings) {
        match self.name(label, settings) {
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
    fn depth_of(&mut self, label: Label<'_>, recorder: &Recorder) -> Option<usize> {
        let name = self.name(label, &recorder.config.options)?;
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return None;
        }
        let depth = self.stack.iter().rposition(|entry| entry.name == name);
        if depth.is_none() && recorder.rank.0 == 0 && matches!(label, Label::Named(_)) {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| say(format!("region {} ends but is not open", self.names[name])));
        }
        depth
    }
}

/// The process's id for a region, and the site of its markers.
#[cold]
fn intern(region: Region, producer: &mut Producer) -> (RegionId, SiteId) {
    static IDS: LazyLock<Mutex<FxHashMap<Region, RegionId>>> = LazyLock::new(Mutex::default);
    let mut ids = lock(&IDS);
    let next = RegionId(ids.len() as u32 + 1);
    let id = *ids.entry(region).or_insert_with_key(|region| {
        producer.define(&Definition::Region(next, region.clone()));
        next
    });
    (id, sites::region_site(id, producer))
}
