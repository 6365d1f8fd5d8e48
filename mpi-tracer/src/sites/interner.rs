//! Gives each module, frame, call path and site of the process one id, and defines new sites in the trace.

use std::ffi::{CString, OsStr};
use std::fs;
use std::hash::Hash;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use trace_format::ring::Producer;
use trace_format::{Bytes, Cut, Definition, Frame, Module, ModuleId, Nanos, RegionId, Site, SiteId};

use crate::sys::loader::{self, Loaded};
use crate::sys::lock;

/// Past [`Cut::WHOLE_PATHS`] paths, new ones keep so many frames. Past twice as many, they keep one.
const INNER_FRAMES: usize = 8;

/// A frame of the process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameId(u32);

/// A call path of the process.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PathId(u32);

impl PathId {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Writes definitions into the trace.
pub trait Definer {
    fn define(&mut self, definition: &Definition);
}

impl Definer for Producer {
    fn define(&mut self, definition: &Definition) {
        Producer::define(self, definition);
    }
}

/// Values, each of which has its place as its id.
type Ids<T> = LazyLock<Mutex<IndexSet<T, FxBuildHasher>>>;

static MODULES: Ids<(CString, Vec<u8>)> = LazyLock::new(Mutex::default);
static FRAMES: Ids<Frame> = LazyLock::new(Mutex::default);
static PATHS: Ids<(Vec<FrameId>, Option<Cut>)> = LazyLock::new(Mutex::default);
static SITES: Ids<(PathId, RegionId, Option<Arc<str>>)> = LazyLock::new(Mutex::default);

/// The id of `key` in the trace, from 1. For a new one, `define` runs before any other thread can use it.
fn defined<K: Hash + Eq>(ids: &Ids<K>, key: K, define: impl FnOnce(u32)) -> u32 {
    let mut ids = lock(ids);
    let (place, is_new) = ids.insert_full(key);
    if is_new {
        define(place as u32 + 1);
    }
    place as u32 + 1
}

pub fn frame(frame: Frame) -> FrameId {
    FrameId(lock(&FRAMES).insert_full(frame).0 as u32)
}

/// The frame with this return address, unless it is in no module.
pub fn native_frame(address: u64, trace: &mut dyn Definer) -> Option<FrameId> {
    let (module, within) = module_at(address - 1, trace)?;
    Some(frame(Frame::Native { module, address: within + 1 }))
}

/// The module that holds an address, and that address as the module counts it.
pub fn module_at(address: u64, trace: &mut dyn Definer) -> Option<(ModuleId, u64)> {
    let loaded = loader::module_at(address as usize)?;
    let define = |id| trace.define(&Definition::Module(ModuleId(id), describe(&loaded, address as usize)));
    let module = ModuleId(defined(&MODULES, (loaded.name.clone(), loaded.build_id.clone()), define));
    Some((module, address - loaded.bias() as u64))
}

/// How many frames a new path may have if the setting allows `most`, and why a longer one is cut.
pub fn frames_allowed(most: usize) -> (usize, Cut) {
    let allowed = match lock(&PATHS).len() / Cut::WHOLE_PATHS {
        0 => most,
        1 => INNER_FRAMES,
        _ => 1,
    };
    if allowed < most { (allowed, Cut::TooManyPaths) } else { (most, Cut::Depth) }
}

/// The path with these frames, innermost first.
pub fn path(frames: &[FrameId], cut: Option<Cut>) -> PathId {
    PathId(lock(&PATHS).insert_full((frames.to_vec(), cut)).0 as u32)
}

/// The path without frames.
pub fn no_path() -> PathId {
    path(&[], None)
}

/// The reverse of [`path`].
pub fn frames_of(path: PathId) -> (Vec<FrameId>, Option<Cut>) {
    lock(&PATHS)[path.index()].clone()
}

/// The path to the entry of the function at `address`, through its `callers` if they are known.
pub fn path_into(address: usize, callers: Option<PathId>, trace: &mut dyn Definer) -> PathId {
    let (callers, cut) = callers.map_or((Vec::new(), Some(Cut::TooManyPaths)), frames_of);
    path(&Vec::from_iter(native_frame(address as u64 + 1, trace).into_iter().chain(callers)), cut)
}

/// Whether the walk for a path has lost its way.
pub fn is_unwalkable(path: PathId) -> bool {
    lock(&PATHS)[path.index()].1 == Some(Cut::Unwalkable)
}

/// The site of calls on `path` within `region`.
pub fn site(path: PathId, region: RegionId, trace: &mut dyn Definer) -> SiteId {
    site_in_file(path, region, None, trace)
}

/// The same for accesses to a plain file, which have a site for each file.
pub fn site_in_file(
    path: PathId,
    region: RegionId,
    data_file: Option<Arc<str>>,
    trace: &mut dyn Definer,
) -> SiteId {
    SiteId(defined(&SITES, (path, region, data_file.clone()), |id| {
        let (frames, cut) = frames_of(path);
        let frames = frames.iter().map(|frame| lock(&FRAMES)[frame.0 as usize].clone()).collect();
        trace.define(&Definition::Site(SiteId(id), Site { frames, region, cut, data_file }));
    }))
}

/// The site of a region's own markers.
pub fn region_site(region: RegionId, trace: &mut dyn Definer) -> SiteId {
    site(no_path(), region, trace)
}

/// The module that holds `address`, as the trace defines it.
pub fn describe(loaded: &Loaded, address: usize) -> Module {
    let named = PathBuf::from(OsStr::from_bytes(loaded.name.as_bytes()));
    // The loader has no name for the program, and a relative one means nothing after `chdir`.
    // Static data that starts as zeros is mapped from no file, so the instructions are asked about where there are any.
    let mapped = loaded.instructions().map_or(address, |code| code.start);
    let path = if named.is_absolute() { named } else { mapped_file(mapped).unwrap_or(named) };
    let (size, modified) = fs::metadata(&path)
        .map_or((0, 0), |file| (file.len(), file.mtime() * 1_000_000_000 + file.mtime_nsec()));
    Module {
        path: path.into_os_string().into_vec(),
        build_id: loaded.build_id.clone(),
        size: Bytes(size),
        modified: Nanos(modified as u64),
    }
}

fn mapped_file(address: usize) -> Option<PathBuf> {
    fs::read("/proc/self/maps").ok()?.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let (start, end) = str::from_utf8(fields).ok()?.split(' ').next()?.split_once('-')?;
        let mapped = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        mapped
            .contains(&address)
            .then(|| OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into())
    })
}
