//! One rank's regions and call sites. Each is defined when the rank first comes to it.

use rustc_hash::FxHashMap;
use trace_format::*;

use super::catalogue::{Catalogue, Meaning};
use super::sink::Sink;
use crate::otf2::codes::{PARADIGM_USER, ROLE_CODE};

/// A path keeps so many of its innermost frames.
const MOST_FRAMES: usize = 128;

/// What tells one site from another. All but `region` are ids of the archive.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub region: RegionId,
    /// The calling context of the call, or of its caller.
    pub context: Option<u32>,
    /// The file and line of the call.
    pub source: Option<u32>,
    /// The string that names the file that it accesses.
    pub data_file: Option<u32>,
}

pub struct Sites<'a> {
    catalogue: &'a Catalogue,
    /// For each of the trace's regions, from 1: its parent and the archive's region.
    regions: Vec<(RegionId, u32)>,
    region_ids: FxHashMap<(RegionId, u32), RegionId>,
    sites: FxHashMap<(Function, Place), SiteId>,
}

impl<'a> Sites<'a> {
    pub fn new(catalogue: &'a Catalogue) -> Self {
        Self { catalogue, regions: Vec::new(), region_ids: FxHashMap::default(), sites: FxHashMap::default() }
    }

    /// The trace's region for one of the archive's within `parent`.
    pub fn region(&mut self, sink: &mut dyn Sink, parent: RegionId, region: u32) -> RegionId {
        *self.region_ids.entry((parent, region)).or_insert_with(|| {
            self.regions.push((parent, region));
            let (id, name) = (RegionId(self.regions.len() as u32), self.catalogue.region_name(region).into());
            sink.define(Definition::Region(id, Region { parent, name, parameter: None }));
            id
        })
    }

    pub fn parent(&self, region: RegionId) -> RegionId {
        self.regions[region.0 as usize - 1].0
    }

    /// Both markers of a region have the same site.
    pub fn of_markers(&mut self, sink: &mut dyn Sink, region: RegionId) -> SiteId {
        self.site(sink, Function::Region_begin, Place { region, ..Place::default() })
    }

    pub fn site(&mut self, sink: &mut dyn Sink, function: Function, place: Place) -> SiteId {
        if let Some(&known) = self.sites.get(&(function, place)) {
            return known;
        }
        let mut frames = if function == Function::Region_begin { Vec::new() } else { self.frames(place) };
        let cut = (frames.len() > MOST_FRAMES).then_some(Cut::Depth);
        frames.truncate(MOST_FRAMES);
        let data_file = place.data_file.map_or("unknown", |name| self.catalogue.raw.text(name));
        let data_file = function.is_plain_file().then(|| data_file.into());
        let id = SiteId(self.sites.len() as u32 + 1);
        sink.define(Definition::Site(
            id,
            Site { frames: frames.into(), region: place.region, cut, data_file },
        ));
        self.sites.insert((function, place), id);
        id
    }

    /// The callers, innermost first: those of the calling context, or else the regions that are open.
    fn frames(&self, place: Place) -> Vec<Frame> {
        let (catalogue, raw) = (self.catalogue, &self.catalogue.raw);
        let mut frames: Vec<NamedLine> =
            place.context.map_or_else(Vec::new, |context| frames_of(catalogue, context));
        if frames.is_empty() {
            let entry = |id: RegionId| self.regions.get((id.0 as usize).checked_sub(1)?);
            let regions = std::iter::successors(entry(place.region), |(parent, _)| entry(*parent));
            frames.extend(regions.take(MOST_FRAMES + 1).map(|&(_, region)| frame(catalogue, region, None)));
        }
        if let Some(&(name, number)) = place.source.and_then(|source| raw.sources.get(&source)) {
            let function = frames.first().map_or("unknown", |frame| &frame.0).into();
            frames.splice(..frames.len().min(1), [(function, raw.text(name).into(), number)]);
        }
        frames.into_iter().map(|(function, file, line)| Frame::Source { function, file, line }).collect()
    }
}

/// A function, its file or an empty text, and its line or 0.
pub type NamedLine = (String, String, u32);

fn frame(catalogue: &Catalogue, region: u32, source: Option<u32>) -> NamedLine {
    let raw = &catalogue.raw;
    let of_region = || Some((raw.regions.get(&region)?.file, 0));
    let place = source.and_then(|source| raw.sources.get(&source).copied()).or_else(of_region);
    let (file, line) = place.map_or(("", 0), |(file, line)| (raw.text(file), line));
    (catalogue.region_name(region).into(), file.into(), line)
}

/// The program's functions in a calling context, innermost first. The parts that the user has named are no functions.
pub fn frames_of(catalogue: &Catalogue, context: u32) -> Vec<NamedLine> {
    let raw = &catalogue.raw;
    let contexts = std::iter::successors(raw.contexts.get(&context), |inner| raw.contexts.get(&inner.parent));
    let is_function = |region: &u32| {
        let is_named_part =
            raw.regions.get(region).is_some_and(|it| (it.paradigm, it.role) == (PARADIGM_USER, ROLE_CODE));
        catalogue.meaning(*region) == Meaning::Code && !is_named_part
    };
    let functions = contexts.take(raw.contexts.len()).filter(|context| is_function(&context.region));
    functions.take(MOST_FRAMES + 1).map(|it| frame(catalogue, it.region, Some(it.source))).collect()
}
