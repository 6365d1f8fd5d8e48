//! An OTF2 archive, for Vampir, Scalasca and their relatives. Ranks are written one after the other.

mod archive;
mod codes;
mod collectives;
mod contexts;
mod definitions;
mod file_access;
pub mod import;
mod library;
mod one_sided;
mod records;
mod track;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::Result;
use trace_format::{Family, Function, Nanos, ThreadId, WorldRank};
use trace_load::{Filter, Rank, Run};

use crate::for_each_call;
use crate::nesting::{Nesting, SliceFilter};
use archive::{Archive, call};
use definitions::{Registry, location};
use library::Handle;
pub use library::Library;
use records::Records;
use track::Track;

/// The file that OTF2's readers are given.
pub const ANCHOR: &str = "traces.otf2";

/// Writes the archive into an empty folder.
pub fn write(library: &Library, run: &Run, filter: &Filter, folder: &Path) -> Result<()> {
    let _task = run.pass("Exporting");
    let archive = Archive::create(library, folder, run.program(), run.size)?;
    let mut registry = Registry::default();
    let has_samples = filter.kept_ranks(run).any(|rank| !rank.trace.samples.is_empty());
    // Messages name their peers through the world's group, so a rank that is left out needs a location too.
    for id in (0..run.size).map(WorldRank) {
        let writers = match run.rank(id).filter(|_| filter.keeps_rank(id)) {
            Some(rank) => {
                write_rank(rank, filter, Records::new(run, rank, &archive, &mut registry, has_samples))
            }
            None => vec![(ThreadId(0), archive.open_location(location(id, ThreadId(0))))],
        };
        for (thread, writer) in writers {
            archive.check()?;
            registry.locations.push((id, thread, archive.close_location(location(id, thread), writer)));
        }
    }
    archive.finish(|archive, writer| registry.write(run, archive, writer))
}

/// Gives the writers of the rank's threads, which are still open.
fn write_rank(rank: &Rank, filter: &Filter, mut records: Records<'_>) -> Vec<(ThreadId, Handle)> {
    let (archive, slices) = (records.archive, SliceFilter::new(filter));
    let kept = slices.on(records.run, rank);
    let open = |thread, asides| {
        (Track::new(archive.open_location(location(rank.id(), thread)), asides), Nesting::new(rank))
    };
    let asides = track::asides(records.run, rank, filter).into_iter();
    let mut threads = BTreeMap::from_iter(asides.map(|(thread, asides)| (thread, open(thread, asides))));
    for_each_call(rank, |event, finished| {
        let (function, is_kept) = (event.shape.function, kept.keeps(event));
        if !archive.is_sound() || !is_kept && !threads.contains_key(&event.thread) {
            return;
        }
        let (track, nesting) =
            threads.entry(event.thread).or_insert_with(|| open(event.thread, Default::default()));
        // A call's readings count as it is written. The end of a region repeats what was counted within it.
        if !is_kept || function.family() == Family::Marker {
            track.count(event, |before, inside| {
                if function == Function::Region_end { before } else { before.saturating_add(inside) }
            });
        }
        if is_kept {
            nesting.add(event, finished, &mut |at, edge| records.write(track, at, edge));
        }
    });
    for (track, nesting) in threads.values_mut().filter(|_| archive.is_sound()) {
        nesting.finish(&mut |at, edge| records.write(track, at, edge));
        records.advance(track, Nanos(u64::MAX));
    }
    threads.into_iter().map(|(thread, (track, _))| (thread, track.writer)).collect()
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
