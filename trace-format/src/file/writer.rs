//! Writes a rank's file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::frame::{self, Kind};
use super::{MAGIC, VERSION, serialize};
use crate::block::{Encoder, Summary};
use crate::checkpoint::Checkpoint;
use crate::segment::Progress;
use crate::{Header, Samples, State};

/// A checkpoint is due after so many events, unless it would be a large part of the file.
const CHECKPOINT_EVENTS: u64 = 1 << 20;
const BYTES_PER_CHECKPOINT_BYTE: u64 = 20;

/// Appends frames to a rank's file. After a failed write the file still ends with a whole frame.
pub struct Writer {
    output: Output,
    encoder: Encoder,
    sum: Checkpoint,
    events: u64,
    /// The events and the file's length before which no checkpoint is due.
    checkpoint_due: (u64, u64),
    /// Where the last frame begins, if it is a state.
    last_state: Option<u64>,
}

struct Output {
    file: File,
    length: u64,
    limit: u64,
    queued: Vec<u8>,
}

impl Output {
    fn write_at(&mut self, offset: u64) -> io::Result<()> {
        let end = offset + self.queued.len() as u64;
        let outcome = if end > self.limit {
            Err(io::Error::new(io::ErrorKind::FileTooLarge, "File too large for the limit of `ulimit -f`"))
        } else {
            self.file.write_all_at(&self.queued, offset).inspect_err(|_| drop(self.file.set_len(self.length)))
        };
        self.queued.clear();
        outcome.map(|()| self.length = end)
    }
}

impl Writer {
    /// Starts an empty file, which will not grow past `limit` bytes.
    pub fn create(file: File, header: &Header, limit: u64) -> io::Result<Self> {
        let mut output =
            Output { file, length: 0, limit, queued: [&MAGIC[..], &VERSION.to_le_bytes()].concat() };
        frame::append(&mut output.queued, Kind::HEADER, &Summary::default(), &serialize(header));
        output.write_at(0)?;
        let (encoder, sum) = (Encoder::new()?, Checkpoint::default());
        Ok(Self { output, encoder, sum, events: 0, checkpoint_due: (CHECKPOINT_EVENTS, 0), last_state: None })
    }

    /// The file.
    pub fn file(&self) -> &File {
        &self.output.file
    }

    /// Writes what `segment` holds beyond `progress`, and says whether there was any.
    pub fn write_segment(&mut self, segment: &[u64], progress: &mut Progress) -> io::Result<bool> {
        let batch = self.encoder.encode(segment, progress, 0)?;
        if !batch.definitions.is_empty() {
            frame::append(&mut self.output.queued, Kind::DEFINITIONS, &Summary::default(), batch.definitions);
        }
        if batch.summary.events > 0 {
            frame::append(&mut self.output.queued, Kind::EVENTS, &batch.summary, batch.body);
        }
        if self.output.queued.is_empty() {
            return Ok(false);
        }
        self.output.write_at(self.output.length)?;
        self.last_state = None;
        if batch.summary.events > 0 {
            self.sum.add(&batch);
            self.events += u64::from(batch.summary.events);
        }
        if self.events >= self.checkpoint_due.0 && self.output.length >= self.checkpoint_due.1 {
            self.write_checkpoint()?;
        }
        Ok(true)
    }

    /// Writes a checkpoint now.
    pub fn write_checkpoint(&mut self) -> io::Result<()> {
        let body = serialize(&self.sum);
        let size = body.len() as u64;
        self.checkpoint_due =
            (self.events + CHECKPOINT_EVENTS, self.output.length + size * BYTES_PER_CHECKPOINT_BYTE);
        if body.len() > frame::MAX_BODY {
            return Ok(());
        }
        let summary = Summary { first_event: self.events, end: self.sum.at, ..Summary::default() };
        frame::append(&mut self.output.queued, Kind::CHECKPOINT, &summary, &body);
        self.last_state = None;
        self.output.write_at(self.output.length)
    }

    /// Writes a batch of samples.
    pub fn write_samples(&mut self, batch: &Samples) -> io::Result<()> {
        let times = || batch.samples.iter().map(|sample| sample.at);
        let (start, end) = (times().min().unwrap_or_default(), times().max().unwrap_or_default());
        let events = batch.samples.len() as u32;
        let summary = Summary { thread: batch.thread, events, start, end, ..Summary::default() };
        frame::append(&mut self.output.queued, Kind::SAMPLES, &summary, &batch.encode()?);
        self.last_state = None;
        self.output.write_at(self.output.length)
    }

    /// Writes the rank's state, with the count of events filled in. It takes the place of a state
    /// that ends the file, so that the file of an idle or hung rank does not grow.
    pub fn write_state(&mut self, state: State) -> io::Result<()> {
        let mut body = serialize(&State { events: self.events, ..state });
        let offset = *self.last_state.get_or_insert(self.output.length);
        let replaced = ((self.output.length - offset) as usize).saturating_sub(frame::HEAD);
        body.resize(body.len().max(replaced), 0);
        frame::append(&mut self.output.queued, Kind::STATE, &Summary::default(), &body);
        self.output.write_at(offset)
    }
}
