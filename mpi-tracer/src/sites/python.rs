//! The line of Python that called mpi4py, asked of the interpreter through its C API.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Frame, RegionId, Site, SiteId};

use crate::abi::Arg;
use crate::loader::Scope;

/// A `PyObject *`.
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
    lock = c"PyGILState_Ensure": extern "C" fn() -> c_int;
    unlock = c"PyGILState_Release": extern "C" fn(c_int);
    set_error_aside = c"PyErr_Fetch": extern "C" fn(&mut Object, &mut Object, &mut Object);
    restore_error = c"PyErr_Restore": extern "C" fn(Object, Object, Object);
    frame = c"PyEval_GetFrame": extern "C" fn() -> Object;
    line = c"PyFrame_GetLineNumber": extern "C" fn(Object) -> c_int;
    attribute = c"PyObject_GetAttrString": extern "C" fn(Object, *const c_char) -> Object;
    utf8 = c"PyUnicode_AsUTF8": extern "C" fn(Object) -> Arg;
    hold = c"Py_IncRef": extern "C" fn(Object);
    release = c"Py_DecRef": extern "C" fn(Object);
}

impl Api {
    /// An attribute that its owner keeps alive.
    fn borrow(&self, object: Object, name: &CStr) -> Option<Object> {
        let value = Some((self.attribute)(object, name.as_ptr())).filter(|&value| value != 0)?;
        (self.release)(value);
        Some(value)
    }

    fn text(&self, object: Object, name: &CStr) -> Option<String> {
        Some((self.utf8)(self.borrow(object, name)?).text())
    }
}

/// The sites of the lines seen so far, by code object and line. Lines of mpi4py itself and of the
/// import machinery have none.
#[derive(Default)]
pub struct Lines(FxHashMap<(Object, c_int), Option<SiteId>>);

impl Lines {
    /// The line that this thread is at, unless the interpreter is not running it.
    pub fn site(&mut self, producer: &mut Producer) -> Option<SiteId> {
        self.with_stack(producer, |lines| lines.next())
    }

    /// Gives `look` the lines that this thread is at, innermost first.
    pub fn with_stack<T>(
        &mut self,
        producer: &mut Producer,
        look: impl FnOnce(&mut dyn Iterator<Item = SiteId>) -> Option<T>,
    ) -> Option<T> {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        let api = API.get_or_init(Api::find).as_ref().filter(|api| (api.is_running)() != 0)?;
        // mpi4py lets go of the interpreter's lock around its calls, and frames are read under it.
        let (lock, mut kind, mut value, mut traceback) = ((api.lock)(), 0, 0, 0);
        (api.set_error_aside)(&mut kind, &mut value, &mut traceback);
        let innermost = Some((api.frame)()).filter(|&frame| frame != 0);
        let frames = std::iter::successors(innermost, |&frame| api.borrow(frame, c"f_back"));
        // The outermost frame's `f_back` is `None`, which has no code.
        let site = look(&mut frames.map_while(|frame| self.line(api, frame, producer)).flatten());
        (api.restore_error)(kind, value, traceback);
        (api.unlock)(lock);
        site
    }

    fn line(&mut self, api: &Api, frame: Object, producer: &mut Producer) -> Option<Option<SiteId>> {
        let code = api.borrow(frame, c"f_code")?;
        let line = (api.line)(frame);
        Some(*self.0.entry((code, line)).or_insert_with(|| {
            // Kept alive, so that no other code gets its address.
            (api.hold)(code);
            let file = api
                .text(code, c"co_filename")
                .filter(|file| !file.starts_with("<frozen") && !file.contains("/mpi4py/"))?;
            let frames =
                vec![Frame::Source { function: api.text(code, c"co_name")?, file, line: line.max(0) as u32 }];
            Some(super::intern(Site { frames: frames.into(), region: RegionId::NONE, cut: None }, producer))
        }))
    }
}
