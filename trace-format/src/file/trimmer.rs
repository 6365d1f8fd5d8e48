//! Drops old events from a rank's file, as its [`Retention`] asks.
//!
//! Now and then the trimmer marks a checkpoint. Once a mark is old enough, it writes a successor of
//! the file: a new header, a recap of what precedes the mark, and a copy of all that follows. The
//! successor takes the file's name only when it is whole, so a kill at any moment loses nothing.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{Writer, frame};
use crate::{Dropped, Header, Nanos, Retention, Ticks};

/// Marks are a quarter of the kept time apart, so up to a quarter more is kept than was asked for.
const MARKS_PER_WINDOW: u64 = 4;
/// A file of a given size has so many marks, and is from one part less than that size up to that size.
const MARKS_PER_FILE: u64 = 4;
/// A summary is written anew once so many bytes have been added to it, or as many as it has.
const SUMMARY_SLACK: u64 = 256 << 10;
/// One step copies so many bytes more than were added since the last, so that rings never wait long.
const STEP: u64 = 16 << 20;

/// Keeps one file within its bounds.
pub struct Trimmer {
    path: PathBuf,
    header: Header,
    /// The time to keep.
    window: Ticks,
    /// Oldest first.
    marks: VecDeque<Mark>,
    /// The time of the newest mark, and the file's length just after it.
    marked: (Ticks, u64),
    /// The bytes with which the file would begin at the newest mark.
    mark_bytes: u64,
    successor: Option<Successor>,
}

/// A place at which the file could begin.
struct Mark {
    offset: u64,
    recap: Vec<u8>,
    dropped: Dropped,
}

/// The next form of the file, while it is being copied.
struct Successor {
    path: PathBuf,
    file: File,
    header: Header,
    /// How many bytes earlier the copied frames lie in it.
    saved: i64,
    /// The offset in the old file up to which it is copied, and that file's length at the time.
    copied: u64,
    seen: u64,
}

/// Where the next form of the file at `path` is written.
pub(super) fn successor_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.next", path.file_name().unwrap_or_default().to_string_lossy()))
}

impl Trimmer {
    /// The trimmer of the file at `path`, unless its header says to keep everything.
    pub fn new(path: &Path, header: &Header) -> Option<Self> {
        let window = match header.retention {
            Retention::Everything => return None,
            Retention::Recent(window) => window,
            Retention::Totals | Retention::Newest(_) => Nanos(0),
        };
        let tick = header.clock.timebase(header.opened, header.written, Nanos(0)).nanos_per_tick();
        Some(Self {
            path: path.into(),
            header: header.clone(),
            window: Ticks((window.0 as f64 / tick) as u64),
            marks: VecDeque::new(),
            marked: (header.ready, 0),
            mark_bytes: 0,
            successor: None,
        })
    }

    /// Whether [`step`](Self::step) has work.
    pub fn is_due(&self, writer: &Writer) -> bool {
        self.successor.is_some() || self.wants_mark(writer) || self.expired_marks(writer) > 0
    }

    /// Does a bounded amount of work. It may give `writer` another file.
    pub fn step(&mut self, writer: &mut Writer) -> io::Result<()> {
        if self.wants_mark(writer) {
            self.mark(writer)?;
        }
        self.advance(writer)
    }

    /// Catches up at once. It leaves a summary without events, and no successor half done.
    pub fn finish(&mut self, writer: &mut Writer) -> io::Result<()> {
        if self.header.retention == Retention::Totals {
            self.mark(writer)?;
        }
        let outcome = self.advance(writer);
        self.abandon();
        outcome
    }

    /// Time passes only with events, so a job that hangs keeps what led to that.
    fn wants_mark(&self, writer: &Writer) -> bool {
        let (time, length) = self.marked;
        match self.header.retention {
            Retention::Totals => writer.length() - length > SUMMARY_SLACK.max(length),
            // Totals that outgrow the size are still kept whole, and not rewritten for every block.
            Retention::Newest(size) => {
                writer.length() - length > (size.0 / MARKS_PER_FILE).max(self.mark_bytes)
            }
            _ => (writer.sum().at - time).0 > self.window.0 / MARKS_PER_WINDOW,
        }
    }

    fn expired_marks(&self, writer: &Writer) -> usize {
        self.marks.partition_point(|mark| match self.header.retention {
            Retention::Newest(size) => writer.length() - mark.offset >= size.0 - size.0 / MARKS_PER_FILE,
            _ => mark.dropped.until + self.window <= writer.sum().at,
        })
    }

    fn mark(&mut self, writer: &mut Writer) -> io::Result<()> {
        if let Some((offset, recap)) = writer.write_mark()? {
            let sum = writer.sum();
            let dropped = Dropped { until: sum.at, events: sum.next_events.clone(), shift: 0 };
            self.mark_bytes = writer.length() - offset + recap.len() as u64;
            self.marks.push_back(Mark { offset, recap, dropped });
        }
        self.marked = (writer.sum().at, writer.length());
        Ok(())
    }

    fn advance(&mut self, writer: &mut Writer) -> io::Result<()> {
        let outcome = self.begin(writer).and_then(|()| self.copy(writer));
        outcome.inspect_err(|_| self.abandon())
    }

    /// Starts a successor at the newest mark that is old enough.
    fn begin(&mut self, writer: &Writer) -> io::Result<()> {
        let expired = if self.successor.is_none() { self.expired_marks(writer) } else { 0 };
        let Some(Mark { offset, mut recap, dropped }) = self.marks.drain(..expired).next_back() else {
            return Ok(());
        };
        // What follows the mark may hold no state.
        recap.extend(writer.state_frame());
        let old_header_bytes = frame::opening(&self.header).len() as i64;
        let shift = self.header.dropped.shift + offset as i64 - old_header_bytes - recap.len() as i64;
        let header = Header { dropped: Dropped { shift, ..dropped }, ..self.header.clone() };
        let start = [frame::opening(&header), recap].concat();
        let saved = offset as i64 - start.len() as i64;
        writer.check_room(writer.length().saturating_add_signed(-saved))?;

        let path = successor_path(&self.path);
        // A copy of a descriptor is never 0, 1 or 2, which a program may write to though closed.
        let file = File::create_new(&path)?.try_clone()?;
        let successor = Successor { path, file, header, saved, copied: offset, seen: writer.length() };
        self.successor.insert(successor).file.write_all(&start)
    }

    fn copy(&mut self, writer: &mut Writer) -> io::Result<()> {
        let Some(next) = &mut self.successor else { return Ok(()) };
        let (length, allowed) = (writer.length(), STEP + writer.length() - next.seen);
        writer.check_room(length.saturating_add_signed(-next.saved))?;
        // A state that ends the file is rewritten in place, so it is copied in the last step only.
        let whole = next.copied + allowed >= writer.settled();
        let bytes = if whole { length - next.copied } else { allowed };
        let mut old = writer.file();
        old.seek(SeekFrom::Start(next.copied))?;
        if io::copy(&mut old.take(bytes), &mut next.file)? != bytes {
            return Err(io::Error::other("the trace was cut short by another program"));
        }
        (next.copied, next.seen) = (next.copied + bytes, length);
        if whole {
            fs::rename(&next.path, &self.path)?;
            let Successor { file, header, saved, .. } = self.successor.take().expect("it was just copied");
            self.header = header;
            let offsets = self.marks.iter_mut().map(|mark| &mut mark.offset).chain([&mut self.marked.1]);
            offsets.for_each(|offset| *offset = offset.saturating_add_signed(-saved));
            writer.move_to(file, saved);
        }
        Ok(())
    }

    fn abandon(&mut self) {
        if let Some(next) = self.successor.take() {
            let _ = fs::remove_file(next.path);
        }
    }
}

#[cfg(test)]
mod tests;
