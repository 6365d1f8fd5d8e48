//! Where the calling thread is in a Java program, asked of the virtual machine through its tool interface, JVM TI.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use trace_format::Frame;

use super::loader;

/// A method's id, and an offset in its bytecode or -1.
pub type Position = [usize; 2];

const JNI_1_2: i32 = 0x1_0002;
const JVMTI_1_0: i32 = 0x3001_0000;
/// The bits of `can_get_source_file_name` and `can_get_line_numbers`.
const CAPABILITIES: [u32; 4] = [1 << 11 | 1 << 12, 0, 0, 0];

/// One of the machine's interfaces: the address of a pointer to its table of functions.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Interface(usize);

/// Calls the function at a place in an interface's table, from 0, and gives `Some` for success.
macro_rules! call {
    ($interface:expr, $place:expr $(, $argument:expr => $kind:ty)*) => {{
        let table = *($interface.0 as *const *const unsafe extern "C" fn(Interface $(, $kind)*) -> i32);
        ((*table.add($place))($interface $(, $argument)*) == 0).then_some(())
    }};
}

// The places of functions, from `jni.h` and `jvmti.h`.
const GET_ENV: usize = 6;
const DELETE_LOCAL_REF: usize = 23;
const DEALLOCATE: usize = 46;
const GET_CLASS_SIGNATURE: usize = 47;
const GET_SOURCE_FILE_NAME: usize = 49;
const GET_METHOD_NAME: usize = 63;
const GET_METHOD_DECLARING_CLASS: usize = 64;
const GET_LINE_NUMBER_TABLE: usize = 69;
const GET_STACK_TRACE: usize = 103;
const ADD_CAPABILITIES: usize = 141;

#[repr(C)]
struct LineEntry {
    start: i64,
    line: i32,
}

/// The virtual machine. Its functions are for a thread that is in a native method, and on its own stack.
pub struct Jvm {
    machine: Interface,
    tools: Interface,
}

impl Jvm {
    /// The one of this process.
    pub fn running() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Jvm>> = OnceLock::new();
        FOUND.get_or_init(Self::find).as_ref()
    }

    #[cold]
    fn find() -> Option<Self> {
        type List = unsafe extern "C" fn(*mut Interface, i32, *mut i32) -> i32;
        let list = loader::modules().iter().find_map(|module| module.defines(c"JNI_GetCreatedJavaVMs"))?;
        let (mut machine, mut tools, mut count) = (Interface(0), Interface(0), 0);
        // SAFETY: these functions have these signatures, and fill in the interfaces if they succeed.
        unsafe {
            let code = std::mem::transmute::<usize, List>(list)(&mut machine, 1, &mut count);
            (code == 0 && count > 0).then_some(())?;
            call!(machine, GET_ENV, &mut tools => *mut Interface, JVMTI_1_0 => i32)?;
            // Without them, methods have no lines.
            let _ = call!(tools, ADD_CAPABILITIES, &CAPABILITIES => *const [u32; 4]);
        }
        Some(Self { machine, tools })
    }

    /// Adds the positions of the thread's innermost frames to `positions`, up to `most` of them.
    pub fn positions(&self, most: usize, positions: &mut Vec<Position>) {
        positions.reserve(most);
        let (room, mut count) = (positions.spare_capacity_mut().as_mut_ptr().cast(), 0);
        // SAFETY: a null thread is the calling one. A position is laid out as `jvmtiFrameInfo`, and there is room.
        unsafe {
            let found = call!(self.tools, GET_STACK_TRACE, null() => *const c_void, 0 => i32, most as i32 => i32,
                room => *mut Position, &mut count => *mut i32);
            positions.set_len(positions.len() + found.map_or(0, |()| count as usize));
        }
    }

    /// The frame at one of the thread's present positions, unless it is native or of Open MPI's own classes.
    pub fn frame(&self, [method, offset]: Position) -> Option<Frame> {
        let offset = i64::try_from(offset).ok()?;
        let (mut thread, mut class) = (Interface(0), 0);
        // SAFETY: the method is running, so its class is loaded. The reference to that is used only until it is deleted.
        let (signature, source, name) = unsafe {
            call!(self.machine, GET_ENV, &mut thread => *mut Interface, JNI_1_2 => i32)?;
            call!(self.tools, GET_METHOD_DECLARING_CLASS, method => usize, &mut class => *mut usize)?;
            let texts = (
                self.text(GET_CLASS_SIGNATURE, class),
                self.text(GET_SOURCE_FILE_NAME, class),
                self.text(GET_METHOD_NAME, method),
            );
            let _ = call!(thread, DELETE_LOCAL_REF, class => usize);
            texts
        };
        // A signature is like `Lorg/solver/Grid$Halo;`.
        let class = signature.as_deref()?.strip_prefix('L')?.strip_suffix(';')?;
        let package = class.rfind('/').map_or("", |last| &class[..=last]);
        (package != "mpi/").then_some(())?;
        Some(Frame::Source {
            function: format!("{}.{}", class.replace('/', "."), name?),
            file: source.map_or_else(|| format!("{class}.class"), |source| format!("{package}{source}")),
            line: self.line(method, offset).unwrap_or(0),
        })
    }

    /// The first text that a function gives for a class or a method. It is asked for no others.
    ///
    /// # Safety
    /// The function at `place` must take `subject`, and then up to three places for texts.
    unsafe fn text(&self, place: usize, subject: usize) -> Option<String> {
        let mut text = null_mut();
        // SAFETY: as the caller promises. The text is ours to free.
        unsafe {
            call!(self.tools, place, subject => usize, &mut text => *mut *mut c_char, 0 => usize, 0 => usize)?;
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            let _ = call!(self.tools, DEALLOCATE, text => *mut c_char);
            Some(copy)
        }
    }

    fn line(&self, method: usize, offset: i64) -> Option<u32> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the function gives a table of so many entries, which is ours to free.
        unsafe {
            call!(self.tools, GET_LINE_NUMBER_TABLE, method => usize, &mut count => *mut i32,
                &mut table => *mut *mut LineEntry)?;
            let entries = (0..count as usize).map(|at| &*table.add(at));
            let line =
                entries.filter(|it| it.start <= offset).max_by_key(|it| it.start).map(|it| it.line as u32);
            let _ = call!(self.tools, DEALLOCATE, table => *mut LineEntry);
            line
        }
    }
}
