//! The call paths of a Python program: the native frames of a call, and then the interpreter's lines.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use trace_format::Frame;

use super::interner::{self, PathId};
use crate::state::MISSES;
use crate::sys::python::{Interpreter, Line, Position};

/// So many frames are read beyond those that a path keeps, since mpi4py's own are left out.
const SPARE_FRAMES: usize = 32;
/// Past so many positions in all, every stack is forgotten.
const MOST_POSITIONS: usize = 1 << 19;

/// The frames of those `lines` that are the program's, and not the interpreter's or mpi4py's.
pub fn python_frames(lines: Vec<Line>) -> impl Iterator<Item = Frame> {
    let frame = |Line { function, file, number }| Frame::Source { function, file, line: number };
    lines.into_iter().filter(Line::is_programs).map(frame)
}

/// One thread's stacks of Python.
pub struct PythonPaths {
    most_frames: usize,
    known: FxHashMap<Box<[Position]>, PathId>,
    positions: usize,
    /// The native frames of the latest call, and then its positions.
    key: Vec<Position>,
}

impl PythonPaths {
    pub fn new(most_frames: usize) -> Self {
        Self { most_frames, known: FxHashMap::default(), positions: 0, key: Vec::new() }
    }

    /// The path of a call through these `native` frames, if the thread has had it before.
    #[inline(never)]
    pub fn recognise(&mut self, native: PathId) -> Option<PathId> {
        self.key.clear();
        self.key.push([native.index(), 0]);
        if let Some(interpreter) = Interpreter::running() {
            interpreter.positions(self.most_frames + SPARE_FRAMES, &mut self.key);
        }
        self.known.get(&self.key[..]).copied()
    }

    /// The path of any such call.
    pub fn find(&mut self, native: PathId) -> PathId {
        if let Some(path) = self.recognise(native) {
            return path;
        }
        MISSES.paths.fetch_add(1, Relaxed);
        let lines =
            Interpreter::running().map(|it| it.lines(self.most_frames + SPARE_FRAMES)).unwrap_or_default();
        let (mut frames, cut) = interner::frames_of(native);
        frames.extend(python_frames(lines).map(interner::frame));
        let (most, too_long) = interner::frames_allowed(self.most_frames);
        let cut = if frames.len() > most { Some(too_long) } else { cut };
        let path = interner::path(&frames[..frames.len().min(most)], cut);

        if self.positions > MOST_POSITIONS {
            (self.known, self.positions) = Default::default();
        }
        self.positions += self.key.len();
        self.known.insert(self.key[..].into(), path);
        path
    }
}
