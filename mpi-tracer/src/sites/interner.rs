//! Gives each module and site of the process one id, and defines it in the trace when it is new.

use std::ffi::{CString, OsStr};
use std::fs;
use std::hash::Hash;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Bytes, Definition, Frame, Module, ModuleId, Nanos, RegionId, Site, SiteId};

use crate::loader::{self, Loaded};

type Ids<K> = LazyLock<Mutex<FxHashMap<K, u32>>>;

static SITES: Ids<Site> = LazyLock::new(Mutex::default);
static SINGLE_FRAMES: LazyLock<Mutex<FxHashMap<SiteId, Frame>>> = LazyLock::new(Mutex::default);
static MODULES: Ids<(CString, Vec<u8>)> = LazyLock::new(Mutex::default);

/// The id of `key`, from 1. For a new one, `define` runs before any other thread can use it.
fn id_of<K: Hash + Eq>(ids: &Ids<K>, key: K, define: impl FnOnce(u32, &K)) -> u32 {
    let mut ids = ids.lock().unwrap_or_else(PoisonError::into_inner);
    let next = ids.len() as u32 + 1;
    *ids.entry(key).or_insert_with_key(|key| {
        define(next, key);
        next
    })
}

pub fn intern(site: Site, producer: &mut Producer) -> SiteId {
    SiteId(id_of(&SITES, site, |id, site| {
        if let ([only], RegionId::NONE) = (&site.frames[..], site.region) {
            SINGLE_FRAMES.lock().unwrap_or_else(PoisonError::into_inner).insert(SiteId(id), only.clone());
        }
        producer.define(&Definition::Site(SiteId(id), site.clone()));
    }))
}

/// The frame, if it has one, of a site that [`Sites`](super::Sites) gave.
pub fn frames_of(site: SiteId) -> Vec<Frame> {
    SINGLE_FRAMES.lock().unwrap_or_else(PoisonError::into_inner).get(&site).cloned().into_iter().collect()
}

/// The frame with this return address, unless it is in no module.
pub fn frame(address: usize, producer: &mut Producer) -> Option<Frame> {
    let loaded = loader::module_at(address)?;
    let define = |id, _: &_| producer.define(&Definition::Module(ModuleId(id), describe(&loaded, address)));
    let module = ModuleId(id_of(&MODULES, (loaded.name.clone(), loaded.build_id.clone()), define));
    Some(Frame::Native { module, address: (address - loaded.bias) as u64 })
}

/// The module that holds `address`, as the trace defines it.
pub fn describe(loaded: &Loaded, address: usize) -> Module {
    let named = PathBuf::from(OsStr::from_bytes(loaded.name.as_bytes()));
    // The loader has no name for the program, and a relative one means nothing after `chdir`.
    let path = if named.is_absolute() { named } else { mapped_file(address).unwrap_or(named) };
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
