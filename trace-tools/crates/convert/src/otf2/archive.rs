//! An open OTF2 archive, with safe calls to write into it.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use anyhow::{Result, bail};

use super::library::{Code, FlushCallbacks, Handle, Library, MemoryCallbacks};

const SMALLEST_CHUNK: u64 = 256 << 10;
const LARGEST_CHUNK: u64 = 16 << 20;
const FILEMODE_WRITE: u8 = 0;
const SUBSTRATE_POSIX: u8 = 1;
const COMPRESSION_NONE: u8 = 1;

/// OTF2 reports each error to a callback of the whole process, even those that no call returns.
static FIRST_ERROR: AtomicI32 = AtomicI32::new(0);

/// Calls a function of the library whose first argument is a live handle of `$archive`, and whose other
/// arguments are numbers, or pointers to what outlives the call. [`Archive::check`] tells of a failure.
macro_rules! call {
    ($archive:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let function = $archive.library.$function;
        // SAFETY: as above. OTF2 refuses a null handle with an error.
        $crate::otf2::archive::note(unsafe { function($($argument),*) })
    }};
}
pub(super) use call;

/// Keeps the first error. Warnings are negative.
#[inline]
pub fn note(code: Code) {
    if code > 0 {
        _ = FIRST_ERROR.compare_exchange(0, code, Relaxed, Relaxed);
    }
}

extern "C" fn on_error(
    _: *mut c_void,
    _: *const c_char,
    _: u64,
    _: *const c_char,
    code: Code,
    _: *const c_char,
    _: *mut c_void,
) -> Code {
    note(code);
    code
}

/// Keeps OTF2 from printing its errors, and forgets any so far.
pub fn silence_errors(library: &Library) {
    FIRST_ERROR.store(0, Relaxed);
    // SAFETY: the callback is a plain function.
    unsafe { (library.Error_RegisterCallback)(on_error, null_mut()) };
}

extern "C" fn always_flush(_: *mut c_void, _: u8, _: u64, _: *mut c_void, _: bool) -> u8 {
    1
}

/// Gives each writer one chunk. Refusing a second makes it flush, where OTF2 itself would hoard 128 MB.
unsafe extern "C" fn allocate(
    _: *mut c_void,
    _: u8,
    _: u64,
    chunk: *mut *mut c_void,
    size: u64,
) -> *mut c_void {
    // SAFETY: `chunk` is the writer's own slot for us, which starts as null.
    unsafe {
        if !(*chunk).is_null() {
            return null_mut();
        }
        *chunk = libc::malloc(size as usize);
        *chunk
    }
}

unsafe extern "C" fn free_all(_: *mut c_void, _: u8, _: u64, chunk: *mut *mut c_void, _: bool) {
    // SAFETY: the slot is null or holds what `allocate` gave, which OTF2 is done with.
    unsafe { libc::free(chunk.replace(null_mut())) }
}

static FLUSH: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };
static MEMORY: MemoryCallbacks = MemoryCallbacks { allocate, free_all };

pub struct Archive<'a> {
    pub library: &'a Library,
    handle: Handle,
    /// What is added here goes with the next event.
    pub attributes: Handle,
}

impl<'a> Archive<'a> {
    /// Begins `traces.otf2` in an empty folder, for a run of `program` on so many ranks.
    pub fn create(library: &'a Library, folder: &Path, program: &str, ranks: u32) -> Result<Self> {
        // A chunk must hold the group of all ranks, at up to 10 bytes each.
        let definitions =
            (u64::from(ranks) * 10 + 1024).next_power_of_two().clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        let folder = CString::new(folder.as_os_str().as_bytes())?;
        silence_errors(library);
        // SAFETY: the strings are copied.
        let (handle, attributes) = unsafe {
            let (path, name) = (folder.as_ptr(), c"traces".as_ptr());
            let (substrate, compression) = (SUBSTRATE_POSIX, COMPRESSION_NONE);
            (
                (library.Archive_Open)(
                    path,
                    name,
                    FILEMODE_WRITE,
                    SMALLEST_CHUNK,
                    definitions,
                    substrate,
                    compression,
                ),
                (library.AttributeList_New)(),
            )
        };
        let archive = Self { library, handle, attributes };
        let creator = CString::new(concat!("mpitrace ", env!("CARGO_PKG_VERSION")))?;
        call!(archive, Archive_SetFlushCallbacks(handle, &raw const FLUSH, null_mut()));
        call!(archive, Archive_SetMemoryCallbacks(handle, &raw const MEMORY, null_mut()));
        call!(archive, Archive_SetSerialCollectiveCallbacks(handle));
        call!(archive, Archive_SetCreator(handle, creator.as_ptr()));
        let description = CString::new(program.replace('\0', " "))?;
        call!(archive, Archive_SetDescription(handle, description.as_ptr()));
        call!(archive, Archive_OpenEvtFiles(handle));
        call!(archive, Archive_OpenDefFiles(handle));
        archive.check()?;
        Ok(archive)
    }

    /// Whether all has gone well so far.
    pub fn is_sound(&self) -> bool {
        FIRST_ERROR.load(Relaxed) == 0
    }

    /// Fails with the first error so far.
    pub fn check(&self) -> Result<()> {
        match FIRST_ERROR.load(Relaxed) {
            0 => Ok(()),
            code => bail!("{}", self.library.describe(code)),
        }
    }

    /// The writer for a location's events.
    pub fn open_location(&self, location: u64) -> Handle {
        // SAFETY: the archive is open.
        unsafe { (self.library.Archive_GetEvtWriter)(self.handle, location) }
    }

    /// Finishes a location's files, and gives its number of events.
    pub fn close_location(&self, location: u64, writer: Handle) -> u64 {
        let mut events = 0;
        call!(self, EvtWriter_GetNumberOfEvents(writer, &raw mut events));
        call!(self, Archive_CloseEvtWriter(self.handle, writer));
        // Readers expect local definitions, even where all ids are global.
        // SAFETY: the archive is open.
        let definitions = unsafe { (self.library.Archive_GetDefWriter)(self.handle, location) };
        call!(self, Archive_CloseDefWriter(self.handle, definitions));
        events
    }

    /// Has `define` write the global definitions, and closes the archive. After a failure it is left
    /// open, since OTF2 does not survive closing a file that it could not write.
    pub fn finish(self, define: impl FnOnce(&Self, Handle)) -> Result<()> {
        call!(self, Archive_CloseEvtFiles(self.handle));
        call!(self, Archive_CloseDefFiles(self.handle));
        // SAFETY: the archive is open.
        define(&self, unsafe { (self.library.Archive_GetGlobalDefWriter)(self.handle) });
        self.check()?;
        call!(self, AttributeList_Delete(self.attributes));
        call!(self, Archive_Close(self.handle));
        self.check()
    }
}
