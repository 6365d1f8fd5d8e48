//! Where the calling thread is in a Python program, asked of the CPython interpreter in this process.
//!
//! The thread never waits for the interpreter's lock: the thread that has it may be waiting in MPI for this
//! very call. So it reads its own frames, which stand still while it is in native code, and calls only
//! functions that change nothing.

mod line_table;
mod other_thread;

use std::ffi::{CStr, c_char, c_int};
use std::hash::BuildHasher;
use std::sync::OnceLock;

pub use other_thread::{LineReader, ThreadState};
use rustc_hash::FxBuildHasher;

use super::loader::Scope;

/// The address of an object, a thread's state or a frame; 0 for none.
type Object = usize;

macro_rules! api {
    ($($field:ident = $name:literal: $signature:ty;)*) => {
        struct Api { $($field: $signature,)* }

        impl Api {
            fn find() -> Option<Self> {
                // SAFETY: each has this signature in Python 3.
                unsafe { Some(Self { $($field: std::mem::transmute::<usize, $signature>(Scope::GLOBAL.symbol($name)?),)* }) }
            }
        }
    };
}

api! {
    is_running = c"Py_IsInitialized": extern "C" fn() -> c_int;
    version = c"Py_GetVersion": extern "C" fn() -> *const c_char;
    thread_state = c"PyGILState_GetThisThreadState": extern "C" fn() -> Object;
    line_at = c"PyCode_Addr2Line": extern "C" fn(Object, c_int) -> c_int;
    text_length = c"PyUnicode_GetLength": extern "C" fn(Object) -> isize;
    character = c"PyUnicode_ReadChar": extern "C" fn(Object, isize) -> u32;
    has_lock = c"PyGILState_Check": extern "C" fn() -> c_int;
    main_interpreter = c"PyInterpreterState_Main": extern "C" fn() -> Object;
    newest_thread = c"PyInterpreterState_ThreadHead": extern "C" fn(Object) -> Object;
    older_thread = c"PyThreadState_Next": extern "C" fn(Object) -> Object;

    // These are for a build whose layout is unknown.
    lock = c"PyGILState_Ensure": extern "C" fn() -> c_int;
    unlock = c"PyGILState_Release": extern "C" fn(c_int);
    set_error_aside = c"PyErr_Fetch": extern "C" fn(&mut Object, &mut Object, &mut Object);
    restore_error = c"PyErr_Restore": extern "C" fn(Object, Object, Object);
    frame = c"PyEval_GetFrame": extern "C" fn() -> Object;
    line = c"PyFrame_GetLineNumber": extern "C" fn(Object) -> c_int;
    attribute = c"PyObject_GetAttrString": extern "C" fn(Object, *const c_char) -> Object;
    release = c"Py_DecRef": extern "C" fn(Object);
}

/// Where the default builds have any object's type, a type's size, and a string's hash.
const TYPE: usize = 8;
const BASIC_SIZE: usize = 32;
const HASH: usize = 24;

/// Where the default build of one version of CPython keeps a thread's frames, as offsets in bytes.
struct Layout {
    minor_version: u32,
    /// The pointers that lead from a thread's state to its innermost frame.
    innermost: &'static [usize],
    /// Where that state has the thread's `pthread_t`.
    thread_handle: usize,
    frame: FrameLayout,
    code: CodeLayout,
    /// The bytes of code for each step of a frame's instruction, or none where that is an address.
    instruction_unit: Option<c_int>,
    code_type: Object,
    text_type: Object,
}

struct FrameLayout {
    caller: usize,
    code: usize,
    instruction: usize,
}

struct CodeLayout {
    first_line: usize,
    file: usize,
    name: usize,
    line_table: usize,
}

impl Layout {
    fn of(minor_version: u32) -> Option<Self> {
        let frame = |caller, code, instruction| FrameLayout { caller, code, instruction };
        let code = |first_line, file, name, line_table| CodeLayout { first_line, file, name, line_table };
        let (innermost, frame, code, instruction_unit): (&[usize], _, _, _) = match minor_version {
            8 | 9 => (&[24], frame(24, 32, 104), code(40, 104, 112, 120), Some(1)),
            10 => (&[24], frame(24, 32, 96), code(40, 104, 112, 120), Some(2)),
            11 => (&[56, 8], frame(48, 32, 56), code(72, 112, 120, 136), None),
            12 => (&[56, 0], frame(8, 0, 56), code(68, 112, 120, 136), None),
            13 | 14 => (&[72], frame(8, 0, 56), code(68, 112, 120, 136), None),
            _ => return None,
        };
        let thread_handle = match minor_version {
            ..=10 => 176,
            12 => 136,
            _ => 152,
        };
        let (code_type, text_type) =
            (Scope::GLOBAL.symbol(c"PyCode_Type")?, Scope::GLOBAL.symbol(c"PyUnicode_Type")?);
        Some(Self {
            minor_version,
            innermost,
            thread_handle,
            frame,
            code,
            instruction_unit,
            code_type,
            text_type,
        })
    }

    /// The code of each frame of the calling thread's `state`, with its instruction's offset, innermost first.
    #[inline]
    fn frames(&self, state: Object) -> impl Iterator<Item = (Object, c_int)> {
        let follow = |object: Object, offset: usize| Some(field(object, offset)).filter(|&next| next != 0);
        let innermost = self.innermost.iter().copied().try_fold(state, follow);
        std::iter::successors(innermost, move |&frame| follow(frame, self.frame.caller)).filter_map(|frame| {
            // From 3.14 on the reference has flags in its lowest bits. The interpreter's own frames may have no code.
            let code = Some(field(frame, self.frame.code) & !3)
                .filter(|&code| code != 0 && field(code, TYPE) == self.code_type)?;
            let instructions = code + field(self.code_type, BASIC_SIZE);
            Some((code, self.offset(field(frame, self.frame.instruction), instructions)))
        })
    }

    /// The offset of a frame's `instruction`, given where its code has its `instructions` if it has them inline.
    #[inline]
    fn offset(&self, instruction: usize, instructions: usize) -> c_int {
        match self.instruction_unit {
            Some(unit) => (instruction as c_int).wrapping_mul(unit),
            None => instruction.wrapping_sub(instructions) as c_int,
        }
    }

    /// A code object's file and name.
    #[inline]
    fn names(&self, code: Object) -> [Object; 2] {
        [field(code, self.code.file), field(code, self.code.name)]
    }
}

/// A word of the thread's own state, of one of its live frames, or of an object that such a frame keeps alive.
#[inline(always)]
fn field(object: Object, offset: usize) -> usize {
    // SAFETY: only `Layout` and its users call this, with its offsets and for the objects that they belong to.
    unsafe { ((object + offset) as *const usize).read_unaligned() }
}

/// A hash of a function's code, and a place in it.
pub type Position = [usize; 2];

/// A line of Python.
#[derive(Clone)]
pub struct Line {
    pub function: String,
    pub file: String,
    pub number: u32,
}

impl Line {
    /// Whether it is the program's, and not the interpreter's or mpi4py's.
    pub fn is_programs(&self) -> bool {
        !["<frozen", "<shim>"].iter().any(|it| self.file.starts_with(it)) && !self.file.contains("/mpi4py/")
    }
}

/// The interpreter.
pub struct Interpreter {
    api: Api,
    layout: Option<Layout>,
    is_free_threaded: bool,
}

impl Interpreter {
    /// The one of this process, while it runs.
    #[inline]
    pub fn running() -> Option<&'static Self> {
        static FOUND: OnceLock<Interpreter> = OnceLock::new();
        // No lock of ours is held while the loader's is taken.
        let found = FOUND.get().or_else(|| Self::find().map(|found| FOUND.get_or_init(|| found)));
        found.filter(|found| (found.api.is_running)() != 0)
    }

    #[cold]
    fn find() -> Option<Self> {
        let api = Api::find().filter(|api| (api.is_running)() != 0)?;
        // SAFETY: it gives a C string that stays.
        let version = unsafe { CStr::from_ptr((api.version)()) }.to_string_lossy();
        // Debug and free-threaded builds have other layouts, and each exports a function of its own.
        let [is_debug, is_free_threaded] =
            [c"_Py_NegativeRefcount", c"_Py_DecRefShared"].map(|it| Scope::GLOBAL.symbol(it).is_some());
        let minor_version = version.strip_prefix("3.").and_then(|rest| rest.split('.').next()?.parse().ok());
        let layout = minor_version.filter(|_| !is_debug && !is_free_threaded).and_then(Layout::of);
        Some(Self { api, layout, is_free_threaded })
    }

    /// Adds the positions of the thread's innermost frames to `positions`, up to `most` of them.
    #[inline]
    pub fn positions(&self, most: usize, positions: &mut Vec<Position>) {
        let (Some(layout), state @ 1..) = (&self.layout, (self.api.thread_state)()) else {
            let position = |line: Line| {
                [FxBuildHasher.hash_one((line.function, line.file)) as usize, line.number as usize]
            };
            return positions.extend(self.lines(most).into_iter().map(position));
        };
        // Code that is freed leaves its address to other code, so the address alone does not do.
        positions.extend(layout.frames(state).take(most).map(|(code, offset)| {
            let ([file, name], first_line) = (layout.names(code), field(code, layout.code.first_line) as u32);
            let identity = (code, file, name, field(file, HASH), field(name, HASH), first_line);
            [FxBuildHasher.hash_one(identity) as usize, offset as usize]
        }));
    }

    /// The thread's innermost lines, up to `most`.
    pub fn lines(&self, most: usize) -> Vec<Line> {
        let (api, state) = (&self.api, (self.api.thread_state)());
        let line = |[file, name]: [Object; 2], number: c_int| {
            let number = u32::try_from(number).ok().filter(|&number| number > 0)?;
            Some(Line { function: api.text(name), file: api.text(file), number })
        };
        match &self.layout {
            _ if state == 0 => Vec::new(),
            Some(layout) => {
                let is_plain = |&(code, _): &(Object, c_int)| {
                    layout.names(code).iter().all(|&it| field(it, TYPE) == layout.text_type)
                };
                let frames = layout.frames(state).take(most).filter(is_plain);
                frames
                    .filter_map(|(code, offset)| line(layout.names(code), (api.line_at)(code, offset)))
                    .collect()
            }
            None if self.can_lock_at_once(state) => api.locked(|| {
                let names = |code| Some([api.borrow(code, c"co_filename")?, api.borrow(code, c"co_name")?]);
                api.frames()
                    .take(most)
                    .filter_map(|(frame, code)| line(names(code)?, (api.line)(frame)))
                    .collect()
            }),
            None => Vec::new(),
        }
    }

    /// Whether the thread with this `state` has the interpreter's lock, or nobody else can have it.
    fn can_lock_at_once(&self, state: Object) -> bool {
        let api = &self.api;
        let is_alone =
            || (api.newest_thread)((api.main_interpreter)()) == state && (api.older_thread)(state) == 0;
        self.is_free_threaded || (api.has_lock)() != 0 || is_alone()
    }
}

impl Api {
    /// Runs `work` under the interpreter's lock, and leaves any pending exception as it was.
    fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        let (lock, mut kind, mut value, mut traceback) = ((self.lock)(), 0, 0, 0);
        (self.set_error_aside)(&mut kind, &mut value, &mut traceback);
        let result = work();
        (self.restore_error)(kind, value, traceback);
        (self.unlock)(lock);
        result
    }

    /// The thread's frames with their code, innermost first.
    fn frames(&self) -> impl Iterator<Item = (Object, Object)> {
        let innermost = Some((self.frame)()).filter(|&frame| frame != 0);
        // The outermost frame's `f_back` is `None`, which has no code.
        std::iter::successors(innermost, |&frame| self.borrow(frame, c"f_back"))
            .map_while(|frame| Some((frame, self.borrow(frame, c"f_code")?)))
    }

    /// An attribute that its owner keeps alive.
    fn borrow(&self, object: Object, name: &CStr) -> Option<Object> {
        let value = Some((self.attribute)(object, name.as_ptr())).filter(|&value| value != 0)?;
        (self.release)(value);
        Some(value)
    }

    /// The characters of a string. Asking for its UTF-8 would change it.
    fn text(&self, string: Object) -> String {
        let character =
            |at| char::from_u32((self.character)(string, at)).unwrap_or(char::REPLACEMENT_CHARACTER);
        (0..(self.text_length)(string)).map(character).collect()
    }
}
