//! Writes the predicted run as a trace. The times wait in a temporary file until the replay is over.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_format::builder::RankCopy;
use trace_format::*;
use trace_load::{Item, PREDICTED_RUN, Rank, Run, SIMULATED_RUN};

use super::scenario::{Before, Observer, Outcome};

const CHUNK: usize = 4096;

/// Two times for each event: a call's start and end; for failed polls and markers, the measured
/// and the predicted start of the next call.
pub struct Times {
    file: File,
    chunks: u64,
    logs: FxHashMap<(WorldRank, ThreadId), Log>,
    failure: io::Result<()>,
}

#[derive(Default)]
struct Log {
    written: Vec<u64>,
    recent: Vec<u8>,
    untimed: usize,
}

impl Observer for Times {
    fn event(&mut self, rank: WorldRank, event: &Event<'_>, _: Before, times: Option<Range<f64>>) {
        let Self { file, chunks, logs, failure } = self;
        let log = logs.entry((rank, event.thread)).or_default();
        let Some(times) = times else { return log.untimed += 1 };
        let [start, end] = [times.start, times.end].map(|time| time.round() as u64);
        let untimed = std::iter::repeat_n([event.start.0, start], std::mem::take(&mut log.untimed));
        for time in untimed.chain([[start, end]]).flatten() {
            log.recent.extend(time.to_le_bytes());
            if log.recent.len() == CHUNK {
                if failure.is_ok() {
                    *failure = file.write_all(&log.recent);
                }
                log.written.push(std::mem::replace(chunks, *chunks + 1));
                log.recent.clear();
            }
        }
    }
}

impl Times {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            chunks: 0,
            logs: FxHashMap::default(),
            failure: Ok(()),
        })
    }

    pub fn write(
        mut self,
        run: &Run,
        outcomes: &[Outcome],
        nodes: Option<&[u32]>,
        folder: &Path,
    ) -> Result<()> {
        std::mem::replace(&mut self.failure, Ok(()))?;
        let write = |(rank, outcome): (&Rank, &Outcome)| {
            let (traced, end) = (&rank.trace.header, Ticks(outcome.end.time().round() as u64));
            let header = Header {
                run_key: if run.is_simulated() { SIMULATED_RUN } else { PREDICTED_RUN }.into(),
                // All the times are on one clock, as those of one process would be.
                process: run.header().process.clone(),
                host: nodes
                    .map_or(traced.host.clone(), |nodes| format!("node{}", nodes[traced.rank.0 as usize])),
                affinity: if nodes.is_some() { Vec::new() } else { traced.affinity.clone() },
                ready: Ticks(rank.run_time().start.0),
                spawned: false,
                retention: Retention::Everything,
                ..traced.clone()
            };
            let mut definitions = rank.trace.definitions.clone();
            let start = rank.run_time().start;
            let stretch = outcome.duration(0) / rank.duration().0.max(1) as f64;
            let moved = |(at, on): (&Ticks, &bool)| {
                (Ticks(start.0 + ((rank.timebase.time(*at) - start).0 as f64 * stretch) as u64), *on)
            };
            definitions.recording.switches = definitions.recording.switches.iter().map(moved).collect();
            let mut copy = RankCopy::create(folder, header, run.header().opened.realtime, &definitions)?;
            rank.threads().try_for_each(|thread| self.copy_thread(rank, thread, &mut copy))?;
            copy.finish(if rank.is_complete() { Phase::Finished } else { Phase::Exited }, end)
        };
        Ok(run.ranks.par_iter().zip(outcomes).try_for_each(write)?)
    }

    fn copy_thread(&self, rank: &Rank, thread: ThreadId, copy: &mut RankCopy) -> io::Result<()> {
        let Some(log) = self.logs.get(&(rank.id(), thread)) else { return Ok(()) };
        let (mut written, mut recent) = (log.written.iter(), Some(log.recent.clone()));
        let (mut chunk, mut used) = (Vec::new(), 0);
        let (mut stream, mut regions) = (rank.thread_stream(thread), Vec::new());
        // The measured and the predicted end of the last call.
        let mut last = [rank.run_time().start.0; 2];
        while let Some(item) = stream.next() {
            let Item::Event(event) = item else { continue };
            if used == chunk.len() {
                (chunk, used) = (vec![0; CHUNK], 0);
                match written.next() {
                    Some(index) => self.file.read_exact_at(&mut chunk, index * CHUNK as u64)?,
                    None => chunk = recent.take().unwrap_or_default(),
                }
            }
            let pair =
                chunk[used..].as_chunks::<8>().0.first_chunk::<2>().map(|pair| pair.map(u64::from_le_bytes));
            used = (used + 16).min(chunk.len());
            let span = match pair {
                Some([start, end]) if event.shape.function.is_mpi() && !event.shape.failed_poll => {
                    last = [event.end.0, end];
                    Span::call(Ticks(start), Ticks(end))
                }
                next => {
                    let ratio = |[measured, predicted]: [u64; 2]| {
                        predicted.saturating_sub(last[1]) as f64
                            / measured.saturating_sub(last[0]).max(1) as f64
                    };
                    let stretch = |time: Nanos| Ticks((time.0 as f64 * next.map_or(1.0, ratio)) as u64);
                    let [start, end] =
                        [event.start, event.end].map(|at| Ticks(last[1]) + stretch(at - Nanos(last[0])));
                    if event.shape.function == Function::Region_begin {
                        regions.push(start);
                    }
                    let time = match event.shape.function {
                        Function::Region_end => {
                            regions.pop().map_or(Ticks(event.time.0), |begun| end - begun)
                        }
                        _ => stretch(event.time).min(end - start),
                    };
                    Span { start, end, time, calls: event.calls }
                }
            };
            copy.add(&event, span)?;
        }
        Ok(())
    }
}
