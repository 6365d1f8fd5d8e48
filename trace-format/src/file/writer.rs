//! Writes a rank's file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::frame::{self, Kind};
use super::recap::Recap;
use crate::codec::block::{Encoder, Summary};
use crate::codec::record;
use crate::codec::segment::Progress;
use crate::sums::checkpoint::Checkpoint;
use crate::sums::totals::Totals;
use crate::{Definition, Header, Retention, Samples, State, TeamWork};

/// A checkpoint is due after so many events, unless it would be a large part of the file.
const CHECKPOINT_EVENTS: u64 = 1 << 20;
const BYTES_PER_CHECKPOINT_BYTE: u64 = 20;

/// Appends frames to a rank's file. After a failed write the file still ends with a whole frame.
pub struct Writer {
    output: Output,
    encoder: Encoder,
    sum: Checkpoint,
    /// For a file that drops events.
    recap: Option<Recap>,
    events: u64,
    /// The events and the file's length before which no checkpoint is due.
    checkpoint_due: (u64, u64),
    /// The body of the latest state.
    state: Vec<u8>,
    /// How often it has gone on in another file.
    moves: u64,
}

struct Output {
    file: File,
    length: u64,
    limit: u64,
    queued: Vec<u8>,
    /// Where the last frame begins, if it is a state.
    last_state: Option<u64>,
}

impl Output {
    fn check_room(&self, length: u64) -> io::Result<()> {
        let too_large =
            || io::Error::new(io::ErrorKind::FileTooLarge, "File too large for the limit of `ulimit -f`");
        (length <= self.limit).then_some(()).ok_or_else(too_large)
    }

    fn write_at(&mut self, offset: u64) -> io::Result<()> {
        let end = offset + self.queued.len() as u64;
        let outcome = self.check_room(end).and_then(|()| {
            self.file.write_all_at(&self.queued, offset).inspect_err(|_| drop(self.file.set_len(self.length)))
        });
        self.queued.clear();
        outcome.map(|()| self.length = end)
    }

    fn append(&mut self) -> io::Result<()> {
        self.last_state = None;
        self.write_at(self.length)
    }
}

impl Writer {
    /// Starts an empty file, which will not grow past `limit` bytes.
    pub fn create(file: File, header: &Header, limit: u64) -> io::Result<Self> {
        let mut output = Output { file, length: 0, limit, queued: frame::opening(header), last_state: None };
        output.append()?;
        let drops = header.retention != Retention::Everything;
        Ok(Self {
            output,
            encoder: Encoder::new()?,
            sum: Checkpoint { totals: drops.then(Totals::default), ..Checkpoint::default() },
            recap: drops.then(Recap::default),
            events: 0,
            checkpoint_due: (CHECKPOINT_EVENTS, 0),
            state: Vec::new(),
            moves: 0,
        })
    }

    /// The file.
    pub fn file(&self) -> &File {
        &self.output.file
    }

    /// Writes what `segment` holds beyond `progress`, and says whether there was any.
    pub fn write_segment(&mut self, segment: &[u64], progress: &mut Progress) -> io::Result<bool> {
        let batch = self.encoder.encode(segment, progress, 0)?;
        frame::append_batch(&mut self.output.queued, &batch)?;
        if self.output.queued.is_empty() {
            return Ok(false);
        }
        self.output.append()?;
        if let Some(recap) = &mut self.recap {
            recap.definitions.add_encoded(batch.definitions);
        }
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
        let body = record::encode(&self.sum);
        let size = body.len() as u64;
        self.checkpoint_due =
            (self.events + CHECKPOINT_EVENTS, self.output.length + size * BYTES_PER_CHECKPOINT_BYTE);
        if body.len() > frame::MAX_BODY {
            return Ok(());
        }
        let summary = Summary { first_event: self.events, end: self.sum.at, ..Summary::default() };
        frame::append(&mut self.output.queued, Kind::CHECKPOINT, &summary, &body);
        self.output.append()
    }

    /// Writes definitions that come from no ring.
    pub fn write_definitions(&mut self, definitions: &[Definition]) -> io::Result<()> {
        let mut list = Vec::new();
        definitions.iter().for_each(|definition| record::append(&mut list, &record::encode(definition)));
        frame::append_definitions(&mut self.output.queued, &list)?;
        self.recap.iter_mut().for_each(|recap| _ = recap.definitions.add_encoded(&list));
        self.output.append()
    }

    /// Has the next state go after the last, and not in its place, where a kill could leave half of each.
    pub fn keep_state(&mut self) {
        self.output.last_state = None;
    }

    /// Writes a batch of samples.
    pub fn write_samples(&mut self, batch: &Samples) -> io::Result<()> {
        frame::append_samples(&mut self.output.queued, batch)?;
        self.output.append()?;
        self.recap.iter_mut().for_each(|recap| recap.add_samples(batch));
        Ok(())
    }

    /// Writes a batch of OpenMP's sums. A file that drops events drops these with them.
    pub fn write_team_work(&mut self, batch: &TeamWork) -> io::Result<()> {
        frame::append_team_work(&mut self.output.queued, batch)?;
        self.output.append()
    }

    /// Writes the rank's state, with the count of events filled in. It takes the place of a state
    /// that ends the file, so that the file of an idle or hung rank does not grow.
    pub fn write_state(&mut self, state: State) -> io::Result<()> {
        self.state = record::encode(&State { events: self.events, ..state });
        let offset = *self.output.last_state.get_or_insert(self.output.length);
        let replaced = ((self.output.length - offset) as usize).saturating_sub(frame::HEAD);
        self.state.resize(self.state.len().max(replaced), 0);
        self.output.queued = self.state_frame();
        self.output.write_at(offset)
    }
}

/// What a [`Trimmer`](super::Trimmer) and a [`Mirror`](super::Mirror) need.
impl Writer {
    pub(super) fn moves(&self) -> u64 {
        self.moves
    }

    pub(super) fn sum(&self) -> &Checkpoint {
        &self.sum
    }

    pub(super) fn length(&self) -> u64 {
        self.output.length
    }

    /// The length of the part that will not be rewritten.
    pub(super) fn settled(&self) -> u64 {
        self.output.last_state.unwrap_or(self.output.length)
    }

    pub(super) fn check_room(&self, length: u64) -> io::Result<()> {
        self.output.check_room(length)
    }

    /// The frame of the latest state, if there is one.
    pub(super) fn state_frame(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if !self.state.is_empty() {
            frame::append(&mut out, Kind::STATE, &Summary::default(), &self.state);
        }
        out
    }

    /// Writes a checkpoint at which the file could begin. Gives its offset, and the frames that can
    /// stand for what precedes it.
    pub(super) fn write_mark(&mut self) -> io::Result<Option<(u64, Vec<u8>)>> {
        let Some(recap) = &mut self.recap else { return Ok(None) };
        recap.condense(&mut self.sum);
        let (offset, frames) = (self.output.length, recap.frames()?);
        self.write_checkpoint()?;
        Ok((self.output.length > offset && frames.len() <= frame::MAX_BODY).then_some((offset, frames)))
    }

    /// Goes on in `file`, which ends with the same frames, `saved` bytes earlier.
    pub(super) fn move_to(&mut self, file: File, saved: i64) {
        let Output { length, last_state, .. } = &mut self.output;
        for offset in [length, &mut self.checkpoint_due.1].into_iter().chain(last_state) {
            *offset = offset.saturating_add_signed(-saved);
        }
        (self.output.file, self.moves) = (file, self.moves + 1);
    }
}
