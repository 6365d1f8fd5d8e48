//! Where the calling thread is in a Python program, asked of the CPython interpreter in this process.
//!
//! The C API needs the interpreter's lock, which mpi4py lets go of around its calls and another thread may
//! keep for milliseconds. So it is asked only about new stacks. To recognise an old one, the thread reads
//! its own frames, which stand still while it is in native code.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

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
    lock = c"PyGILState_Ensure": extern "C" fn() -> c_int;
    unlock = c"PyGILState_Release": extern "C" fn(c_int);
    set_error_aside = c"PyErr_Fetch": extern "C" fn(&mut Object, &mut Object, &mut Object);
    restore_error = c"PyErr_Restore": extern "C" fn(Object, Object, Object);
    of_sys = c"PySys_GetObject": extern "C" fn(*const c_char) -> Object;
    frame = c"PyEval_GetFrame": extern "C" fn() -> Object;
    line = c"PyFrame_GetLineNumber": extern "C" fn(Object) -> c_int;
    attribute = c"PyObject_GetAttrString": extern "C" fn(Object, *const c_char) -> Object;
    utf8 = c"PyUnicode_AsUTF8": extern "C" fn(Object) -> *const c_char;
    hold = c"Py_IncRef": extern "C" fn(Object);
    release = c"Py_DecRef": extern "C" fn(Object);
}

/// Where the default build of one version of CPython keeps a thread's frames, as offsets in bytes.
struct Layout {
    /// The pointers that lead from a thread's state to its innermost frame.
    innermost: &'static [usize],
    caller: usize,
    code: usize,
    /// The index or the address of the frame's instruction. Either way its lower 32 bits tell the line.
    instruction: usize,
}

impl Layout {
    fn of(minor_version: &str) -> Option<Self> {
        let (innermost, caller, code, instruction): (&[usize], _, _, _) = match minor_version {
            "8" | "9" => (&[24], 24, 32, 104),
            "10" => (&[24], 24, 32, 96),
            "11" => (&[56, 8], 48, 32, 56),
            "12" => (&[56, 0], 8, 0, 56),
            "13" | "14" => (&[72], 8, 0, 56),
            _ => return None,
        };
        Some(Self { innermost, caller, code, instruction })
    }
}

/// A code object and a place in it. It keeps its meaning once [`Interpreter::lines`] has seen that frame.
pub type Position = [usize; 2];

/// A line of Python.
pub struct Line {
    pub function: String,
    pub file: String,
    pub number: u32,
}

/// The interpreter.
pub struct Interpreter {
    api: Api,
    layout: Option<Layout>,
}

impl Interpreter {
    /// The one of this process, while it runs.
    #[inline]
    pub fn running() -> Option<&'static Self> {
        static FOUND: OnceLock<Interpreter> = OnceLock::new();
        // No lock of ours is held while the interpreter's is taken.
        let found = FOUND.get().or_else(|| Self::find().map(|found| FOUND.get_or_init(|| found)));
        found.filter(|found| (found.api.is_running)() != 0)
    }

    #[cold]
    fn find() -> Option<Self> {
        let api = Api::find().filter(|api| (api.is_running)() != 0)?;
        // Debug and free-threaded builds, which have other layouts, say so in these flags.
        let flags = api.locked(|| api.text((api.of_sys)(c"abiflags".as_ptr())));
        let version = text((api.version)())?;
        let minor_version = version.strip_prefix("3.").and_then(|rest| rest.split('.').next());
        let layout = minor_version.filter(|_| flags.as_deref() == Some("")).and_then(Layout::of);
        Some(Self { api, layout })
    }

    /// Adds the positions of the thread's innermost frames to `positions`, up to `most` of them.
    #[inline]
    pub fn positions(&self, most: usize, positions: &mut Vec<Position>) {
        let Some(layout) = &self.layout else {
            let position = |(frame, code)| [code, (self.api.line)(frame) as usize];
            return self.api.locked(|| positions.extend(self.api.frames().take(most).map(position)));
        };
        // SAFETY: these are fields of the thread's own state and of its live frames, in this layout.
        let field = |object: Object, offset: usize| unsafe { *((object + offset) as *const usize) };
        let follow = |object: Object, offset: usize| if object == 0 { 0 } else { field(object, offset) };
        let mut frame = layout.innermost.iter().copied().fold((self.api.thread_state)(), follow);
        for _ in 0..most {
            if frame == 0 {
                break;
            }
            positions.push([field(frame, layout.code), field(frame, layout.instruction) as u32 as usize]);
            frame = field(frame, layout.caller);
        }
    }

    /// The thread's innermost lines, up to `most`. Their code is kept alive, so that no other gets its address.
    pub fn lines(&self, most: usize) -> Vec<Line> {
        let api = &self.api;
        let line = |(frame, code)| {
            (api.hold)(code);
            let text = |name| api.text(api.borrow(code, name)?);
            let number = (api.line)(frame).max(0) as u32;
            Some(Line { function: text(c"co_name")?, file: text(c"co_filename")?, number })
        };
        api.locked(|| api.frames().take(most).filter_map(line).collect())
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

    fn text(&self, string: Object) -> Option<String> {
        (string != 0).then(|| text((self.utf8)(string)))?
    }
}

fn text(from_api: *const c_char) -> Option<String> {
    // SAFETY: the API gives null or a C string.
    (!from_api.is_null()).then(|| unsafe { CStr::from_ptr(from_api) }.to_string_lossy().into())
}
