//! Turns an OTF2 archive into a trace. `docs/export.md` says what becomes of each record.
//!
//! The archive is read twice, one rank at a time. A rank's records go through `merge`, `lookahead` and the `translator`.
//! The first pass feeds the `survey` of what the archive lacks, and the second writes the files.

mod actions;
mod blocks;
mod callbacks;
mod catalogue;
mod comms;
mod coverage;
mod emitter;
mod files;
mod lookahead;
mod merge;
mod meter;
mod raw;
mod reader;
mod record;
mod samples;
mod sink;
mod sites;
mod survey;
mod translator;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use trace_base::progress::{self, Task};
use trace_format::builder::RankCopy;
use trace_format::*;

use super::Library;
use catalogue::{Catalogue, Dialect};
use lookahead::{FarOutcomes, Lookahead};
use merge::Merged;
use reader::Reader;
use sink::Output;
use survey::{Doubts, Survey};
use translator::{Life, Translator};

/// What an archive has that a trace has no place for.
pub struct LeftOut {
    /// The locations that are no threads of a rank, such as the streams of a GPU.
    pub locations: usize,
    /// The names of the metrics that are no counters.
    pub metrics: BTreeSet<String>,
}

/// An archive that has been read once, and is fit to be imported.
pub struct Import<'a> {
    library: &'a Library,
    anchor: PathBuf,
    catalogue: Catalogue,
    /// The tool that wrote it, and the program if no record names that.
    creator: String,
    program: String,
    /// By world rank.
    ranks: Vec<(Life, FarOutcomes)>,
    /// The functions that have a record on any rank.
    recorded: BTreeSet<Function>,
    doubts: Doubts,
}

impl<'a> Import<'a> {
    /// Reads the archive whose anchor file or folder is `path`.
    pub fn survey(library: &'a Library, path: &Path) -> Result<Self> {
        let anchor = files::find_anchor(path)?;
        Self::survey_anchor(library, &anchor).with_context(|| format!("cannot import {}", anchor.display()))
    }

    fn survey_anchor(library: &'a Library, anchor: &Path) -> Result<Self> {
        let mut reader = Reader::open(library, anchor)?;
        let [creator, description] = reader.creator_and_description();
        let catalogue = Catalogue::new(reader.read_definitions()?, &creator)?;
        reader.select(&catalogue.locations())?;

        let (size, mut survey, mut ranks) = (catalogue.processes.len() as u32, Survey::default(), Vec::new());
        let (_task, no_doubts) =
            (Task::new("Reading the archive", size_of_events(&catalogue, anchor)), Doubts::default());
        for rank in (0..size).map(WorldRank) {
            let mut far = FarOutcomes::default();
            survey.begin_rank(rank, size);
            let translator = Translator::new(&catalogue, rank, &no_doubts.comms, &mut survey);
            ranks.push((translate(&reader, &catalogue, rank, &mut far, translator), far));
            survey.end_rank();
        }
        let lives = || ranks.iter().map(|(life, _)| life);
        let why_empty = lives().find_map(|life| life.stop.as_deref()).unwrap_or("it has no events");
        ensure!(lives().any(|life| life.first.is_some()), "{why_empty}");

        let recorded = BTreeSet::from_iter(lives().flat_map(|life| life.told.recorded()));
        let lacks_records = |life: &Life| life.has_paused || !life.told.untold(&recorded).is_empty();
        let holes = Vec::from_iter(lives().map(|life| life.first.is_some() && lacks_records(life)));
        let is_cut = lives().any(|life| life.stop.is_some() || life.first.is_none());
        let rank_has_holes = |rank: WorldRank| holes.get(rank.0 as usize) == Some(&true);
        let doubts = survey.doubts(rank_has_holes, holes.contains(&true), is_cut);
        let (creator, program) = match catalogue.dialect {
            Dialect::Mpitrace => (creator, description),
            // EZTrace names its one node after the program.
            Dialect::EzTrace => {
                let node = catalogue.raw.nodes.values().next();
                ("EZTrace".into(), node.map_or("", |node| catalogue.raw.text(node.name)).into())
            }
            Dialect::Usual => {
                (if creator.is_empty() { "an unknown tool".into() } else { creator }, String::new())
            }
        };
        Ok(Self { library, anchor: anchor.into(), catalogue, creator, program, ranks, recorded, doubts })
    }

    /// Writes the trace into an empty folder. A rank without records gets no file.
    pub fn write(mut self, folder: &Path) -> Result<LeftOut> {
        let (catalogue, mut ranks) = (&self.catalogue, std::mem::take(&mut self.ranks));
        let mut reader = Reader::open(self.library, &self.anchor)?;
        reader.read_definitions()?;
        let locations = catalogue.locations();
        reader.select(&locations)?;
        let length = ranks.iter().map(|(life, _)| life.last).max().unwrap_or_default();
        let (_task, date) =
            (Task::new("Importing", size_of_events(catalogue, &self.anchor)), self.date(length));
        for (rank, (life, far)) in (0..).map(WorldRank).zip(&mut ranks) {
            let Some(first) = life.first else { continue };
            let file = RankCopy::with_header(folder, &self.header(rank, life, date))?;
            let mut output = Output { file, written: Ok(()) };
            let mut translator = Translator::new(catalogue, rank, &self.doubts.comms, &mut output);
            translator.doubt(self.doubts.queues.get(&rank).map_or(&[], Vec::as_slice), first);
            let life = translate(&reader, catalogue, rank, far, translator);
            finish(catalogue, &self.recorded, output, life)?;
        }
        Ok(LeftOut {
            locations: catalogue.raw.locations.len() - locations.len(),
            metrics: catalogue.other_metrics(),
        })
    }

    /// When the archive's time begins, since 1970. If it does not say, the run ended as the anchor file was written.
    fn date(&self, length: Nanos) -> Nanos {
        let written = self.anchor.metadata().and_then(|anchor| anchor.modified()).ok();
        let ended =
            written.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
        let stated = Some(self.catalogue.clock.date).filter(|&date| date < i64::MAX as u64);
        stated.map_or(Nanos::from(ended) - length, Nanos)
    }

    fn header(&self, rank: WorldRank, life: &Life, date: Nanos) -> Header {
        let (raw, host) = (&self.catalogue.raw, &self.catalogue.processes[rank.0 as usize].host);
        let first = life.first.unwrap_or_default();
        let opened = ClockReading { counter: first.0, monotonic: first, realtime: date + first };
        let program = life.program.map_or(&*self.program, |name| raw.text(name));
        let mut process = Process::default();
        // Ranks whose hosts are not known may each have a clock of their own.
        process.boot = if host.is_some() { String::new() } else { format!("rank {rank}") };
        Header {
            rank,
            world_size: self.catalogue.processes.len() as u32,
            run_key: "imported".into(),
            host: host.clone().unwrap_or_else(|| "unknown".into()),
            process,
            command: vec![if program.is_empty() { "unknown" } else { program }.into()],
            mpi: format!("unknown (imported from {})", self.creator),
            opened,
            written: opened,
            ready: Ticks(life.started.unwrap_or(first).0),
            imported_from: Some(self.creator.clone()),
            ..Header::default()
        }
    }
}

/// Whether a folder holds an imported trace, and nothing else.
pub fn is_imported_trace(folder: &Path) -> bool {
    let is_imported = |entry: std::fs::DirEntry| {
        RankTrace::header_of(&entry.path()).is_ok_and(|header| header.imported_from.is_some())
    };
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_imported)))
}

fn size_of_events(catalogue: &Catalogue, anchor: &Path) -> u64 {
    catalogue.locations().into_iter().map(|location| files::size(anchor, location)).sum()
}

fn translate(
    reader: &Reader<'_>,
    catalogue: &Catalogue,
    rank: WorldRank,
    far: &mut FarOutcomes,
    mut translator: Translator<'_>,
) -> Life {
    let locations = &catalogue.processes[rank.0 as usize].threads;
    let mut records = Merged::new(reader, catalogue, locations);
    for timed in Lookahead::new(&mut records, far) {
        translator.add(timed);
        if translator.has_failed() {
            break;
        }
    }
    progress::advance(locations.iter().map(|&location| files::size(reader.anchor, location)).sum());
    let damage =
        |location| format!("the archive's files of location {location} are cut short, damaged or missing");
    translator.finish(records.damaged().map(damage))
}

fn finish(
    catalogue: &Catalogue,
    recorded: &BTreeSet<Function>,
    Output { mut file, written }: Output,
    life: Life,
) -> Result<()> {
    written?;
    for (id, name) in (0..=u8::MAX).zip(&catalogue.counters) {
        file.define(&Definition::Counter(CounterId(id), name.clone()))?;
    }
    file.define(&Definition::Excluded(life.told.untold(recorded).into_iter().collect()))?;
    let end = Ticks(life.finalizing.unwrap_or(life.last).0);
    Ok(file.finish(life.stop.map_or(Phase::Finished, Phase::Stopped), end)?)
}
