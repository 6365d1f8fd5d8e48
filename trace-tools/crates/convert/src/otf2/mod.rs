//! An OTF2 archive, for Vampir, Scalasca and their relatives. Ranks are written one after the other.

mod archive;
mod collectives;
mod definitions;
mod library;
mod one_sided;
mod records;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::Result;
use trace_format::{ThreadId, WorldRank};
use trace_load::{Filter, Run};

use crate::for_each_call;
use crate::nesting::{Nesting, SliceFilter};
use archive::{Archive, call};
use definitions::{Registry, location};
pub use library::Library;
use records::Records;

/// The file that OTF2's readers are given.
pub const ANCHOR: &str = "traces.otf2";

/// Writes the archive into an empty folder.
pub fn write(library: &Library, run: &Run, filter: &Filter, folder: &Path) -> Result<()> {
    let _task = run.pass("Exporting");
    let archive = Archive::create(library, folder, run.size)?;
    let (mut registry, slices) = (Registry::default(), SliceFilter::new(filter));
    // Messages name their peers through the world's group, so a rank that is left out needs a location too.
    for id in (0..run.size).map(WorldRank) {
        let open = |thread| archive.open_location(location(id, thread));
        let mut writers = BTreeMap::from([(ThreadId(0), open(ThreadId(0)))]);
        if let Some(rank) = run.rank(id).filter(|_| filter.keeps_rank(id)) {
            let (kept, mut threads) = (slices.on(run, rank), BTreeMap::new());
            let mut records = Records::new(run, rank, &archive, &mut registry);
            for_each_call(rank, |event, finished| {
                if kept.keeps(event) && archive.is_sound() {
                    let (writer, nesting) = threads.entry(event.thread).or_insert_with(|| {
                        (
                            *writers.entry(event.thread).or_insert_with(|| open(event.thread)),
                            Nesting::new(rank),
                        )
                    });
                    nesting.add(event, finished, &mut |at, edge| records.write(*writer, at, edge));
                }
            });
            archive.check()?;
            for (writer, nesting) in threads.values_mut() {
                nesting.finish(&mut |at, edge| records.write(*writer, at, edge));
            }
        }
        for (thread, writer) in writers {
            archive.check()?;
            registry.locations.push((id, thread, archive.close_location(location(id, thread), writer)));
        }
    }
    archive.finish(|archive, writer| registry.write(run, archive, writer))
}

/// Whether a folder holds an archive such as [`write()`] makes, and nothing else.
pub fn is_archive(folder: &Path) -> bool {
    let holds_only = |folder: &Path, part: fn(&Path) -> Option<&OsStr>, allowed: &[&str]| {
        let is_allowed = |entry: fs::DirEntry| {
            part(&entry.path()).is_some_and(|part| allowed.iter().any(|name| part == *name))
        };
        fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_allowed)))
    };
    holds_only(folder, Path::file_name, &[ANCHOR, "traces.def", "traces"])
        && holds_only(&folder.join("traces"), Path::extension, &["evt", "def"])
}
