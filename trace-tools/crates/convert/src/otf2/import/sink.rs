//! Where a translated rank goes: to the survey in the first pass, and to its file in the second.

use std::io;

use trace_format::builder::RankCopy;
use trace_format::{Definition, Event, Samples, Span, Ticks};

pub trait Sink {
    fn define(&mut self, definition: Definition);
    fn event(&mut self, event: &Event<'_>);
    fn samples(&mut self, batch: &Samples);
    /// Whether it is of no use to go on.
    fn has_failed(&self) -> bool;
}

/// A rank's file.
pub struct Output {
    pub file: RankCopy,
    /// The first failure. Nothing is written after it.
    pub written: io::Result<()>,
}

impl Output {
    fn write(&mut self, write: impl FnOnce(&mut RankCopy) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut self.file);
        }
    }
}

impl Sink for Output {
    fn define(&mut self, definition: Definition) {
        self.write(|file| file.define(&definition));
    }

    fn event(&mut self, event: &Event<'_>) {
        let [start, end, time] = [event.start, event.end, event.time].map(|nanos| Ticks(nanos.0));
        self.write(|file| file.add(event, Span { start, end, time, calls: event.calls }));
    }

    fn samples(&mut self, batch: &Samples) {
        self.write(|file| file.add_samples(batch));
    }

    fn has_failed(&self) -> bool {
        self.written.is_err()
    }
}
