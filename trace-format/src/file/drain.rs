//! The flusher's side of a ring.

use std::io;

use super::Writer;
use crate::Activity;
use crate::codec::segment::{Position, Progress};
use crate::ring::layout::{Ring, at, read_position, segment_at};
use crate::ring::snapshot;

/// Writes a ring's segments to the rank's file, and hands them back to the producer.
pub struct Drain {
    ring: Ring,
    /// The generation of the oldest segment that is not handed back.
    generation: u64,
    begun: bool,
    progress: Progress,
    /// The records of that segment, as far as they are written out.
    records: Vec<u64>,
}

impl Drain {
    /// The drain of a new ring. A ring must have no other.
    pub fn new(ring: Ring) -> Self {
        Self { ring, generation: 1, begun: false, progress: Progress::default(), records: Vec::new() }
    }

    /// The ring.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Writes the oldest segment if it is full, and says whether it was.
    pub fn write_sealed(&mut self, writer: &mut Writer) -> io::Result<bool> {
        let segment = self.segment();
        let current = self.ring.load(segment + segment_at::GENERATION) == self.generation;
        let Some(length) = self.ring.load(segment + segment_at::SEALED).checked_sub(1).filter(|_| current)
        else {
            return Ok(false);
        };
        self.write(writer, length as usize)?;
        self.ring.store(at::RELEASED, self.generation);
        (self.generation, self.begun) = (self.generation + 1, false);
        Ok(true)
    }

    /// Writes every event so far, and gives what the ring's thread, if it has one, has begun since.
    pub fn write_all(&mut self, writer: &mut Writer) -> io::Result<Option<Activity>> {
        let snapshot = loop {
            // A producer that keeps changing segments soon has to wait for this drain.
            if let Some(snapshot) = snapshot::take(&self.ring, &self.ring.geometry) {
                break snapshot;
            }
        };
        while self.generation < snapshot.generation && self.write_sealed(writer)? {}
        if self.generation == snapshot.generation {
            self.write(writer, snapshot.length)?;
        }
        let Position { event, request, .. } = self.progress.position;
        Ok(snapshot.activity.map(|activity| activity.numbered(snapshot.untimed, event, request)))
    }

    fn segment(&self) -> usize {
        self.ring.geometry.segment(((self.generation - 1) % self.ring.geometry.slots as u64) as usize)
    }

    fn write(&mut self, writer: &mut Writer, length: usize) -> io::Result<()> {
        let segment = self.segment();
        if !std::mem::replace(&mut self.begun, true) {
            self.progress.restart(read_position(&self.ring, segment).unwrap_or_default());
            self.records.clear();
        }
        self.ring.copy_out(segment + segment_at::RECORDS, length, &mut self.records);
        writer.write_segment(&self.records, &mut self.progress).map(drop)
    }
}
