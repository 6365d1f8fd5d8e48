//! Writes events that were read from a trace or an archive into a new trace.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use super::rank::{Step, Thread};
use crate::codec::segment::{self, Position, Progress};
use crate::file::{self, Writer};
use crate::*;

/// One rank's new file, whose ticks are nanoseconds. It holds one block of each thread in memory.
pub struct RankCopy {
    writer: Writer,
    threads: BTreeMap<ThreadId, Thread>,
    steps: Vec<Step>,
    opened: ClockReading,
    last_heard: Ticks,
}

impl RankCopy {
    /// Starts the file in `folder`. The header's clocks and rings are replaced, and time zero gets the wall clock's `date`.
    pub fn create(folder: &Path, header: Header, date: Nanos, definitions: &Definitions) -> io::Result<Self> {
        let reading =
            |time| ClockReading { counter: time, monotonic: Nanos(time), realtime: date + Nanos(time) };
        let (opened, written) = (reading(0), reading(header.ready.0));
        let header = Header { clock: Clock::default(), opened, written, ring_dir: None, ..header };
        let mut copy = Self::with_header(folder, &header)?;
        definitions.entries().try_for_each(|definition| copy.define(&definition))?;
        Ok(copy)
    }

    /// Starts the file in `folder`, with the header as it is.
    pub fn with_header(folder: &Path, header: &Header) -> io::Result<Self> {
        let file = File::create_new(folder.join(file::name(&header.run_key, header.rank, 0)))?;
        let (writer, (threads, steps)) = (Writer::create(file, header, u64::MAX)?, Default::default());
        Ok(Self { writer, threads, steps, opened: header.opened, last_heard: header.ready })
    }

    /// Adds a definition.
    pub fn define(&mut self, definition: &Definition) -> io::Result<()> {
        let (thread, words) = (self.threads.entry(ThreadId(0)).or_default(), segment::definition(definition));
        if thread.words.len() + words.len() > segment::MAX_SEGMENT_WORDS / 2 {
            thread.seal(&mut self.steps);
        }
        thread.words.extend(words);
        self.flush()
    }

    /// Adds an event. A thread's events must come in order.
    pub fn add(&mut self, event: &Event<'_>, span: Span) -> io::Result<()> {
        let (thread, shape) = (self.threads.entry(event.thread).or_default(), event.shape);
        let now = thread.now;
        if (now.thread, now.event, now.request) != (event.thread, event.number, event.next_request) {
            thread.now = Position {
                thread: event.thread,
                event: event.number,
                request: event.next_request,
                time: span.start,
            };
            thread.seal(&mut self.steps);
        }
        let flags = [(shape.failed_poll, Head::FAILED_POLL), (shape.truncated, Head::TRUNCATED)];
        let flags: u64 = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
        let mut words = vec![Head::new(shape.function, shape.site, shape.depth).0 | flags];
        shape.actions.iter().for_each(|action| action.encode(&mut words));
        thread.append(&words, span, &mut self.steps);
        self.last_heard = self.last_heard.max(span.end);
        self.flush()
    }

    /// Adds a batch of samples.
    pub fn add_samples(&mut self, batch: &Samples) -> io::Result<()> {
        self.writer.write_samples(batch)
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
        self.threads.values_mut().for_each(|thread| thread.seal(&mut self.steps));
        self.flush()?;
        let finalizing = (phase == Phase::Finished).then_some(end);
        let ClockReading { counter, monotonic, realtime } = self.opened;
        let life = Nanos(self.last_heard.max(end).0.saturating_sub(counter));
        let clock = ClockReading {
            counter: counter + life.0,
            monotonic: monotonic + life,
            realtime: realtime + life,
        };
        self.writer.write_state(State { clock, phase, finalizing, ..State::default() })
    }
}
