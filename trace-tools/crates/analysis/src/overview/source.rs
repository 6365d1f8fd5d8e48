//! The lines of source around some places, from the files as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use trace_load::Run;

/// How many lines are kept on either side of a place.
const CONTEXT: u32 = 5;
const LONGEST_LINE: usize = 300;
const LARGEST_FILE: u64 = 64 << 20;

/// Parts of one source file.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    /// By their numbers, from 1.
    pub lines: BTreeMap<u32, String>,
    /// Whether the file has been written since the run began, so that its lines may have moved.
    pub is_newer: bool,
}

/// The excerpts around `places`, which are lines by file. Files that are not at hand are left out.
pub fn excerpts(run: &Run, places: &BTreeMap<String, BTreeSet<u32>>) -> BTreeMap<String, Excerpt> {
    let started = UNIX_EPOCH + Duration::from_nanos(run.runs[run.index].started_ns.0);
    places.iter().filter_map(|(file, lines)| Some((file.clone(), excerpt(file, lines, started)?))).collect()
}

fn excerpt(file: &str, places: &BTreeSet<u32>, started: SystemTime) -> Option<Excerpt> {
    let facts = fs::metadata(file).ok().filter(|facts| facts.is_file() && facts.len() <= LARGEST_FILE)?;
    let bytes = fs::read(file).ok()?;
    let is_near = |line: u32| places.range(line.saturating_sub(CONTEXT)..=line + CONTEXT).next().is_some();
    let text = String::from_utf8_lossy(&bytes);
    let near = (1..).zip(text.lines()).filter(|(number, _)| is_near(*number));
    Some(Excerpt {
        lines: near.map(|(number, line)| (number, line.chars().take(LONGEST_LINE).collect())).collect(),
        is_newer: facts.modified().is_ok_and(|written| written > started),
    })
}
