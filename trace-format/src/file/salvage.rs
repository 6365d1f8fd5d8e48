//! Completes the file of a dead rank with what only its rings hold.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Loss;
use super::frame::{self, Kind};
use super::scan::Scan;
use super::tails::read_rings;
use super::working::replace_with_copy;
use crate::codec::block::{Batch, Summary};
use crate::codec::record;
use crate::model::user;
use crate::ring::Remainder;
use crate::{Bytes, Phase, RankTrace, State};

/// Appends the events that the file at `path` lacks, and a last state with the calls in progress.
/// A rank's `working` file first takes its place.
/// Gives the bytes added. Afterwards the rings add nothing, and after a failure the file reads as before.
pub(crate) fn salvage(path: &Path, working: Option<&Path>, rings: &[Remainder]) -> io::Result<Bytes> {
    let mut file = open_own(path)?;
    if let Some(working) = working {
        replace_with_copy(path, &open_own(working)?)?;
        file = open_own(path)?;
    }
    let (mut scan, header) = Scan::open(path).map_err(io::Error::other)?;
    let trace = RankTrace::index(path, header, &mut scan).map_err(io::Error::other)?;
    if trace.state.phase == Phase::Finished {
        return Ok(Bytes(0));
    }
    let frames = missing_frames(&trace, rings)?;
    // The kill may have cut a write short. Its events are still in a ring.
    let end = match scan.losses.last() {
        Some(&Loss::Cut { offset }) => offset,
        _ => scan.length,
    };
    file.set_len(end)?;
    let written = file.write_all_at(&frames, end).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(file.set_len(end)))?;
    Ok(Bytes(frames.len() as u64))
}

fn open_own(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let refusal = || io::Error::other("it is a link, or another user's file");
    if !path.symlink_metadata()?.is_file() {
        return Err(refusal());
    }
    let file = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    if user::owns(&file.metadata()?) { Ok(file) } else { Err(refusal()) }
}

fn missing_frames(trace: &RankTrace, rings: &[Remainder]) -> io::Result<Vec<u8>> {
    let (mut frames, mut next_events) = (Vec::new(), trace.next_events());
    let ends = read_rings(rings, &trace.state.threads, &mut next_events, |batch: &Batch<'_>| {
        frame::append_batch(&mut frames, batch)
    })?;
    if let Some(ring) = ends.damaged.first() {
        return Err(io::Error::other(format!("its ring {} is damaged", ring.display())));
    }
    let phase = match &trace.state.phase {
        Phase::Stopped(reason) => Phase::Stopped(reason.clone()),
        _ if rings.iter().any(|ring| ring.stopped) => Phase::Stopped(super::reader::UNWRITTEN.into()),
        Phase::Running => Phase::Killed,
        phase => phase.clone(),
    };
    let events = next_events.values().fold(0, |sum: u64, &events| sum.saturating_add(events));
    let state = State {
        phase,
        events: events.max(trace.state.events),
        threads: ends.activities,
        last_words: trace.last_words(rings),
        ..trace.state.clone()
    };
    frame::append(&mut frames, Kind::STATE, &Summary::default(), &record::encode(&state));
    Ok(frames)
}
