//! Where another thread is in a Python program.
//!
//! That thread may be running, and freeing what is being read. So every read goes through the kernel, no
//! function of the interpreter is called, and a stack that does not hold together is dropped.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::line_table::LineTable;
use super::{BASIC_SIZE, Interpreter, Layout, Line, Object, TYPE};
use crate::sys::own_memory::Snapshot;

/// Where a string and a `bytes` have their length, a string its flags, and a `bytes` its contents.
const LENGTH: usize = 16;
const TEXT_FLAGS: usize = 32;
const BYTES: usize = 32;
/// Anything longer is taken for a wrong read.
const LONGEST_TEXT: usize = 4096;
const LONGEST_TABLE: usize = 1 << 22;

/// A thread of the interpreter, which may have ended.
#[derive(Clone, Copy)]
pub struct ThreadState {
    address: Object,
    layout: &'static Layout,
}

impl Interpreter {
    /// The calling thread, if it runs Python and the interpreter's layout is known.
    pub fn this_thread(&'static self) -> Option<ThreadState> {
        let address = Some((self.api.thread_state)()).filter(|&state| state != 0)?;
        Some(ThreadState { address, layout: self.layout.as_ref()? })
    }
}

impl ThreadState {
    /// The thread of the same interpreter that has this stack pointer, unless it is the process's first.
    ///
    /// A state has its thread's `pthread_t`, which is an address just above that thread's stack.
    pub fn sibling_at(self, stack: u64, memory: &Snapshot) -> Option<Self> {
        /// Where a state has the one before it, and the one after it.
        const LINKS: [u64; 2] = [0, 8];
        const MOST_THREADS: usize = 10_000;
        let linked = |link: u64| {
            let follow = move |state: &u64| memory.word(state.checked_add(link)?).filter(|&next| next != 0);
            std::iter::successors(Some(self.address as u64), follow).take(MOST_THREADS)
        };
        let distance = |state: u64| {
            let handle = memory.word(state.checked_add(self.layout.thread_handle as u64)?)?;
            Some((handle.checked_sub(stack)?, state))
        };
        let (_, nearest) = LINKS.into_iter().flat_map(linked).filter_map(distance).min()?;
        Some(Self { address: nearest as Object, ..self })
    }
}

/// Reads lines of Python, again and again.
#[derive(Default)]
pub struct LineReader {
    /// By what a frame and its code have of a line. Code that is freed leaves its address to other code.
    known: FxHashMap<[usize; 6], Line>,
}

impl LineReader {
    /// Past so many lines, all are forgotten.
    const MOST_KNOWN: usize = 1 << 16;

    /// A thread's innermost lines, of up to `most` frames.
    pub fn lines(&mut self, thread: ThreadState, most: usize, memory: &Snapshot) -> Option<Vec<Line>> {
        if self.known.len() > Self::MOST_KNOWN {
            self.known.clear();
        }
        let ThreadState { address, layout } = thread;
        let reader = Reader { layout, memory };
        let mut frame =
            layout.innermost.iter().try_fold(address, |object, &offset| reader.field(object, offset))?;
        let mut lines = Vec::new();
        for _ in 0..most {
            if frame == 0 {
                break;
            }
            // From 3.14 on the reference has flags in its lowest bits. The interpreter's own frames may have no code.
            let code = reader.field(frame, layout.frame.code)? & !3;
            if reader.field(code, TYPE) == Some(layout.code_type) {
                let key = reader.identity(frame, code)?;
                if let Entry::Vacant(new) = self.known.entry(key) {
                    new.insert(reader.line(frame, code)?);
                }
                lines.push(self.known[&key].clone());
            }
            frame = reader.field(frame, layout.frame.caller)?;
        }
        (!lines.is_empty()).then_some(lines)
    }
}

struct Reader<'a> {
    layout: &'a Layout,
    memory: &'a Snapshot,
}

impl Reader<'_> {
    fn field(&self, object: Object, offset: usize) -> Option<usize> {
        self.memory.word(object.checked_add(offset)? as u64).map(|word| word as usize)
    }

    fn contents(&self, object: Object, offset: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.memory.fill(object.checked_add(offset)? as u64, &mut bytes).map(|()| bytes)
    }

    /// The words of a frame and its code that decide its line.
    fn identity(&self, frame: Object, code: Object) -> Option<[usize; 6]> {
        let fields = &self.layout.code;
        let [name, file, table, first_line] =
            [fields.name, fields.file, fields.line_table, fields.first_line].map(|at| self.field(code, at));
        let instruction = self.field(frame, self.layout.frame.instruction)?;
        Some([code, name?, file?, table?, first_line? as u32 as usize, instruction as u32 as usize])
    }

    fn line(&self, frame: Object, code: Object) -> Option<Line> {
        let Layout { code: fields, code_type, minor_version, .. } = self.layout;
        let instructions = code.wrapping_add(self.field(*code_type, BASIC_SIZE)?);
        let offset = self.layout.offset(self.field(frame, self.layout.frame.instruction)?, instructions);
        let table = self.field(code, fields.line_table)?;
        let length = self.field(table, LENGTH).filter(|&length| length <= LONGEST_TABLE)?;
        let table = LineTable { minor_version: *minor_version, bytes: &self.contents(table, BYTES, length)? };
        let first_line = self.field(code, fields.first_line)? as u32;
        Some(Line {
            function: self.text(self.field(code, fields.name)?)?,
            file: self.text(self.field(code, fields.file)?)?,
            number: first_line.checked_add_signed(table.lines_after_first(offset.max(0) as u32)?)?,
        })
    }

    /// A compact string, as all names are. Its characters follow its head, which is shorter if they are ASCII.
    fn text(&self, string: Object) -> Option<String> {
        self.field(string, TYPE).filter(|&kind| kind == self.layout.text_type)?;
        let length = self.field(string, LENGTH).filter(|&length| length <= LONGEST_TEXT)?;
        let flags = self.field(string, TEXT_FLAGS)?;
        let (width, is_compact, is_ascii) = (flags >> 2 & 7, flags >> 5 & 1 == 1, flags >> 6 & 1 == 1);
        let heads = if self.layout.minor_version < 12 { [72, 48] } else { [56, 40] };
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let characters = self.contents(string, heads[usize::from(is_ascii)], length * width)?;
        let character = |bytes: &[u8]| {
            let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(characters.chunks(width).map(character).collect())
    }
}
