//! The call paths of a Python or Java program: the native frames of a call, and then the interpreter's lines.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use trace_format::Frame;

use super::interner::{self, PathId};
use crate::state::MISSES;
use crate::sys::java::Jvm;
use crate::sys::process::keeping_errno;
use crate::sys::python::{Interpreter, Line, Position};

/// So many frames are read beyond those that a path keeps, since the MPI binding's own are left out.
const SPARE_FRAMES: usize = 32;
/// Past so many positions in all, every stack is forgotten.
const MOST_POSITIONS: usize = 1 << 19;

/// The frames of those `lines` that are the program's, and not the interpreter's or mpi4py's.
pub fn python_frames(lines: Vec<Line>) -> impl Iterator<Item = Frame> {
    let frame = |Line { function, file, number }| Frame::Source { function, file, line: number };
    lines.into_iter().filter(Line::is_programs).map(frame)
}

/// A language whose frames cannot be found from the machine's stack.
#[derive(Clone, Copy)]
pub enum Language {
    Python,
    Java,
}

impl Language {
    /// Adds the positions of the calling thread's innermost frames, up to `most` of them.
    #[inline(always)]
    fn positions(self, most: usize, positions: &mut Vec<Position>) -> Option<()> {
        match self {
            Self::Python => Interpreter::running()?.positions(most, positions),
            Self::Java => keeping_errno(|| Jvm::running().map(|jvm| jvm.positions(most, positions)))?,
        }
        Some(())
    }

    /// The program's own among those frames, which have these `positions`.
    fn frames(self, most: usize, positions: &[Position]) -> Option<Vec<Frame>> {
        Some(match self {
            Self::Python => python_frames(Interpreter::running()?.lines(most)).collect(),
            Self::Java => positions.iter().filter_map(|&position| Jvm::running()?.frame(position)).collect(),
        })
    }
}

/// One thread's stacks in such languages.
pub struct InterpretedPaths {
    most_frames: usize,
    known: FxHashMap<Box<[Position]>, PathId>,
    positions: usize,
    /// The native frames of the latest call, and then its positions.
    key: Vec<Position>,
}

impl InterpretedPaths {
    pub fn new(most_frames: usize) -> Self {
        Self { most_frames, known: FxHashMap::default(), positions: 0, key: Vec::new() }
    }

    /// The path of a call through these `native` frames, if the thread has had it before.
    #[inline(never)]
    pub fn recognise(&mut self, language: Language, native: PathId) -> Option<PathId> {
        self.key.clear();
        self.key.push([native.index(), language as usize]);
        language.positions(self.most_frames + SPARE_FRAMES, &mut self.key);
        self.known.get(&self.key[..]).copied()
    }

    /// The path of any such call.
    pub fn find(&mut self, language: Language, native: PathId) -> PathId {
        if let Some(path) = self.recognise(language, native) {
            return path;
        }
        MISSES.paths.fetch_add(1, Relaxed);
        let lines = language.frames(self.most_frames + SPARE_FRAMES, &self.key[1..]).unwrap_or_default();
        let (mut frames, cut) = interner::frames_of(native);
        frames.extend(lines.into_iter().map(interner::frame));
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
