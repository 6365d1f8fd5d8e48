//! The packages, caches and cores of a node, as hwloc reads them.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use libloading::{Library, Symbol};
use trace_base::order::Order;

/// The most hardware threads that a description may have.
const MAX_THREADS: u64 = 16_384;
const EXAMPLE: &str = "\"package:2 l3:4 core:8 pu:2\"";

/// One node. All the nodes of a placement are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// The levels between the node and its cores that divide it further, outermost first.
    pub levels: Vec<String>,
    /// The cores, in hwloc's logical order.
    pub cores: Vec<Core>,
}

/// One core.
#[derive(Clone, Debug, PartialEq)]
pub struct Core {
    /// Which object of each level holds it. The numbers rise along the cores.
    pub path: Vec<u32>,
    /// The operating system's numbers for its hardware threads.
    pub cpus: Vec<u32>,
}

/// The start of `struct hwloc_obj` in hwloc 2.
#[repr(C)]
struct Object {
    kind: c_int,
    subtype: *const c_char,
    os_index: c_uint,
    name: *const c_char,
    total_memory: u64,
    attributes: *const c_void,
    depth: c_int,
    logical_index: c_uint,
    cousins: [*const Object; 2],
    parent: *const Object,
}

/// A hardware thread, with the depth, type and logical index of each object above it.
struct Thread {
    cpu: u32,
    ancestors: Vec<(c_int, String, u32)>,
}

type Handle = *mut c_void;

impl Topology {
    /// Reads an hwloc XML file or synthetic description, or with neither this machine.
    pub fn load(description: Option<&str>) -> Result<Self> {
        let Some(text) = description else {
            return Ok(Self::of(&threads(None)?.context("hwloc cannot read this machine. Give --topology")?));
        };
        let path = Path::new(text);
        let threads = if path.is_file() {
            threads(Some((c"hwloc_topology_set_xml", CString::new(path.as_os_str().as_bytes())?)))?
                .with_context(|| {
                    format!("{text} is not an hwloc XML file. Write one with `lstopo node.xml`")
                })?
        } else {
            let looks_like_a_path = text.contains('/') || text.to_lowercase().ends_with(".xml");
            ensure!(!looks_like_a_path, "--topology: there is no file {text}");
            threads(Some((c"hwloc_topology_set_synthetic", CString::new(synthetic(text)?)?)))?.with_context(
                || format!("--topology {text:?} is neither a file nor a description such as {EXAMPLE}"),
            )?
        };
        Ok(Self::of(&threads))
    }

    fn of(threads: &[Thread]) -> Self {
        let core_of = |thread: &Thread| thread.ancestors.iter().find(|up| up.1 == "Core").map(|up| up.2);
        let cores: Vec<&[Thread]> =
            threads.chunk_by(|a, b| core_of(a).is_some() && core_of(a) == core_of(b)).collect();
        let mut depths: Vec<(c_int, &str)> = (cores.iter().flat_map(|core| &core[0].ancestors))
            .filter(|up| up.1 != "Core")
            .map(|up| (up.0, up.1.as_str()))
            .collect();
        depths.order();
        depths.dedup();

        let mut topology = Self { levels: Vec::new(), cores: Vec::new() };
        let cpus = |core: &&[Thread]| core.iter().map(|thread| thread.cpu).collect();
        topology.cores = cores.iter().map(|core| Core { path: Vec::new(), cpus: cpus(core) }).collect();
        let mut parts = 1;
        for (depth, kind) in depths {
            // In an uneven tree a core may have no ancestor at this depth; the next one up stands in.
            let holder =
                |core: &[Thread]| core[0].ancestors.iter().find(|up| up.0 <= depth).map(|up| (up.0, up.2));
            let groups: Vec<usize> = cores.chunk_by(|a, b| holder(a) == holder(b)).map(<[_]>::len).collect();
            if groups.len() > parts && (groups.len() < cores.len() || kind == "Package") {
                parts = groups.len();
                topology.levels.push(kind.to_lowercase().replace("cache", ""));
                let numbers = (0..).zip(groups).flat_map(|(group, size)| std::iter::repeat_n(group, size));
                for (core, group) in topology.cores.iter_mut().zip(numbers) {
                    core.path.push(group);
                }
            }
        }
        topology
    }
}

/// A typed description in hwloc's strict form, which ends with the hardware threads.
fn synthetic(text: &str) -> Result<String> {
    let mut text = text.to_lowercase();
    if !text.contains(['(', '[']) {
        text = text.replace([',', ';'], " ").replace('=', ":");
        text = text.split(':').map(str::trim).collect::<Vec<_>>().join(":");
        text = text.split_whitespace().collect::<Vec<_>>().join(" ").replace("s:", ":");
    }
    let count = |level: &str| level.split('(').next()?.rsplit(':').next()?.parse::<u64>().ok();
    let threads = text.split_whitespace().filter_map(count).fold(1, u64::saturating_mul);
    ensure!(
        (1..=MAX_THREADS).contains(&threads),
        "--topology {text:?} has {threads} hardware threads, but one node may have 1 to {MAX_THREADS}"
    );
    Ok(if text.contains(':') && !text.contains("pu:") { text + " pu:1" } else { text })
}

/// What hwloc finds after the given call has chosen its source, or nothing if it refuses that source.
fn threads(source: Option<(&CStr, CString)>) -> Result<Option<Vec<Thread>>> {
    // SAFETY: the signatures and `Object` are those of hwloc.h for this soname. Objects belong to
    // the topology, and all that is needed of them is copied before it is destroyed.
    unsafe {
        let library = Library::new("libhwloc.so.15").context(
            "cannot load hwloc 2, which reads topologies. Load its module or your MPI's, or add the \
             folder of libhwloc.so.15 to LD_LIBRARY_PATH",
        )?;
        let init: Symbol<unsafe extern "C" fn(*mut Handle) -> c_int> = library.get(b"hwloc_topology_init")?;
        let load: Symbol<unsafe extern "C" fn(Handle) -> c_int> = library.get(b"hwloc_topology_load")?;
        let destroy: Symbol<unsafe extern "C" fn(Handle)> = library.get(b"hwloc_topology_destroy")?;
        let depths: Symbol<unsafe extern "C" fn(Handle) -> c_int> =
            library.get(b"hwloc_topology_get_depth")?;
        let object: Symbol<unsafe extern "C" fn(Handle, c_int, c_uint) -> *const Object> =
            library.get(b"hwloc_get_obj_by_depth")?;
        let kind: Symbol<unsafe extern "C" fn(c_int) -> *const c_char> =
            library.get(b"hwloc_obj_type_string")?;

        let mut handle = null_mut();
        ensure!(init(&mut handle) == 0, "hwloc could not start");
        let chosen = match source {
            Some((function, argument)) => {
                let choose: Symbol<unsafe extern "C" fn(Handle, *const c_char) -> c_int> =
                    library.get(function.to_bytes())?;
                choose(handle, argument.as_ptr()) == 0
            }
            None => true,
        };
        let found = (chosen && load(handle) == 0).then(|| {
            let describe = |up: &Object| {
                (up.depth, CStr::from_ptr(kind(up.kind)).to_string_lossy().into_owned(), up.logical_index)
            };
            let thread = |leaf: &Object| {
                let ancestors = std::iter::successors(leaf.parent.as_ref(), |up| up.parent.as_ref());
                Thread { cpu: leaf.os_index, ancestors: ancestors.map(describe).collect() }
            };
            (0..).map_while(|index| object(handle, depths(handle) - 1, index).as_ref()).map(thread).collect()
        });
        destroy(handle);
        Ok(found)
    }
}
