//! Writes events that were read from one trace into another, with new times.

use std::fs::File;
use std::io;
use std::path::Path;

use super::rank::{Step, Thread, reading};
use crate::codec::segment::{self, Position, Progress};
use crate::file::{self, Writer};
use crate::*;

/// One rank's new file, whose ticks are nanoseconds. It holds one block in memory.
pub struct RankCopy {
    writer: Writer,
    thread: Thread,
    steps: Vec<Step>,
    last_heard: Ticks,
}

impl RankCopy {
    /// Starts the file in `folder`. The header's clocks and rings are replaced.
    pub fn create(folder: &Path, header: Header, definitions: &Definitions) -> io::Result<Self> {
        let (opened, written) = (reading(0), reading(header.ready.0));
        let header = Header { clock: Clock::default(), opened, written, ring_dir: None, ..header };
        let file = File::create_new(folder.join(file::name(&header.run_key, header.rank, 0)))?;
        let writer = Writer::create(file, &header, u64::MAX)?;
        let mut copy =
            Self { writer, thread: Thread::default(), steps: Vec::new(), last_heard: header.ready };
        for definition in definitions.entries() {
            copy.thread.words.extend(segment::definition(&definition));
            if copy.thread.words.len() > segment::MAX_SEGMENT_WORDS / 4 {
                copy.thread.seal(&mut copy.steps);
            }
        }
        Ok(copy)
    }

    /// Adds an event. A thread's events must come together, and in order.
    pub fn add(&mut self, event: &Event<'_>, span: Span) -> io::Result<()> {
        let (now, shape) = (self.thread.now, event.shape);
        if (now.thread, now.event, now.request) != (event.thread, event.number, event.next_request) {
            self.thread.now = Position {
                thread: event.thread,
                event: event.number,
                request: event.next_request,
                time: span.start,
            };
            self.thread.seal(&mut self.steps);
        }
        let flags = [(shape.failed_poll, Head::FAILED_POLL), (shape.truncated, Head::TRUNCATED)];
        let flags: u64 = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
        let mut words = vec![Head::new(shape.function, shape.site, shape.depth).0 | flags];
        shape.actions.iter().for_each(|action| action.encode(&mut words));
        self.thread.append(&words, span, &mut self.steps);
        self.last_heard = self.last_heard.max(span.end);
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        for step in self.steps.drain(..) {
            if let Step::Segment(position, words) = step {
                let mut progress = Progress::default();
                progress.restart(position);
                self.writer.write_segment(&words, &mut progress)?;
            }
        }
        Ok(())
    }

    /// Ends the file. The rank's run time ends at `end`.
    pub fn finish(mut self, phase: Phase, end: Ticks) -> io::Result<()> {
        self.thread.seal(&mut self.steps);
        self.flush()?;
        let finalizing = (phase == Phase::Finished).then_some(end);
        let clock = reading(self.last_heard.max(end).0);
        self.writer.write_state(State { clock, phase, finalizing, ..State::default() })
    }
}
