//! The part of the OTF2 3 C library that the export calls, loaded when it is needed.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

/// An archive, a writer or an attribute list.
pub type Handle = *mut c_void;
/// `OTF2_ErrorCode`, of which 0 is success.
pub type Code = c_int;

/// OTF2's own names for version 3, and Debian's.
const NAMES: [&str; 5] = [
    "libotf2.so",
    "libotf2.so.10",
    "libotf2.so.11",
    "libopen-trace-format2.so.10",
    "libopen-trace-format2.so",
];

const HOW_TO_GET: &str = "Install the package otf2-tools (Debian, Ubuntu) or otf2 (Fedora, EPEL, Spack), \
     load your cluster's OTF2 module, or name the file with --otf2-library";

#[repr(C)]
pub struct FlushCallbacks {
    pub before: extern "C" fn(*mut c_void, u8, u64, *mut c_void, bool) -> u8,
    /// Without one, flushes leave no records in the trace.
    pub after: Option<extern "C" fn(*mut c_void, u8, u64) -> u64>,
}

#[repr(C)]
pub struct MemoryCallbacks {
    pub allocate: unsafe extern "C" fn(*mut c_void, u8, u64, *mut *mut c_void, u64) -> *mut c_void,
    pub free_all: unsafe extern "C" fn(*mut c_void, u8, u64, *mut *mut c_void, bool),
}

/// What OTF2 calls on an error. The last argument is a `va_list`, which arrives as a pointer and is never read.
pub type ErrorCallback =
    extern "C" fn(*mut c_void, *const c_char, u64, *const c_char, Code, *const c_char, *mut c_void) -> Code;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// The functions, without their `OTF2_`.
        pub struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: OTF2 has no constructors, and the types below are those of its version 3 headers.
                // An older version lacks `NonBlockingCollectiveRequest`, and so is refused.
                unsafe {
                    let loaded = libloading::Library::new(path)?;
                    Ok(Self { $($name: *loaded.get(concat!("OTF2_", stringify!($name)).as_bytes())?,)* _loaded: loaded })
                }
            }
        }
    };
}

functions! {
    Error_GetDescription(Code) -> *const c_char;
    Error_RegisterCallback(ErrorCallback, *mut c_void) -> *mut c_void;
    Archive_Open(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
    Archive_Close(Handle) -> Code;
    Archive_SetFlushCallbacks(Handle, *const FlushCallbacks, *mut c_void) -> Code;
    Archive_SetMemoryCallbacks(Handle, *const MemoryCallbacks, *mut c_void) -> Code;
    Archive_SetSerialCollectiveCallbacks(Handle) -> Code;
    Archive_SetCreator(Handle, *const c_char) -> Code;
    Archive_OpenEvtFiles(Handle) -> Code;
    Archive_CloseEvtFiles(Handle) -> Code;
    Archive_GetEvtWriter(Handle, u64) -> Handle;
    Archive_CloseEvtWriter(Handle, Handle) -> Code;
    Archive_OpenDefFiles(Handle) -> Code;
    Archive_CloseDefFiles(Handle) -> Code;
    Archive_GetDefWriter(Handle, u64) -> Handle;
    Archive_CloseDefWriter(Handle, Handle) -> Code;
    Archive_GetGlobalDefWriter(Handle) -> Handle;
    AttributeList_New() -> Handle;
    AttributeList_Delete(Handle) -> Code;
    AttributeList_AddUint64(Handle, u32, u64) -> Code;
    AttributeList_AddSourceCodeLocationRef(Handle, u32, u32) -> Code;
    EvtWriter_GetNumberOfEvents(Handle, *mut u64) -> Code;
    EvtWriter_Enter(Handle, Handle, u64, u32) -> Code;
    EvtWriter_Leave(Handle, Handle, u64, u32) -> Code;
    EvtWriter_MpiSend(Handle, Handle, u64, u32, u32, u32, u64) -> Code;
    EvtWriter_MpiIsend(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Code;
    EvtWriter_MpiIsendComplete(Handle, Handle, u64, u64) -> Code;
    EvtWriter_MpiIrecvRequest(Handle, Handle, u64, u64) -> Code;
    EvtWriter_MpiRecv(Handle, Handle, u64, u32, u32, u32, u64) -> Code;
    EvtWriter_MpiIrecv(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Code;
    EvtWriter_MpiRequestTest(Handle, Handle, u64, u64) -> Code;
    EvtWriter_MpiRequestCancelled(Handle, Handle, u64, u64) -> Code;
    EvtWriter_MpiCollectiveBegin(Handle, Handle, u64) -> Code;
    EvtWriter_MpiCollectiveEnd(Handle, Handle, u64, u8, u32, u32, u64, u64) -> Code;
    EvtWriter_NonBlockingCollectiveRequest(Handle, Handle, u64, u64) -> Code;
    EvtWriter_NonBlockingCollectiveComplete(Handle, Handle, u64, u8, u32, u32, u64, u64, u64) -> Code;
    EvtWriter_RmaWinCreate(Handle, Handle, u64, u32) -> Code;
    EvtWriter_RmaWinDestroy(Handle, Handle, u64, u32) -> Code;
    EvtWriter_RmaCollectiveBegin(Handle, Handle, u64) -> Code;
    EvtWriter_RmaCollectiveEnd(Handle, Handle, u64, u8, u32, u32, u32, u64, u64) -> Code;
    EvtWriter_RmaGroupSync(Handle, Handle, u64, u32, u32, u32) -> Code;
    EvtWriter_RmaRequestLock(Handle, Handle, u64, u32, u32, u64, u8) -> Code;
    EvtWriter_RmaReleaseLock(Handle, Handle, u64, u32, u32, u64) -> Code;
    EvtWriter_RmaSync(Handle, Handle, u64, u32, u32, u8) -> Code;
    EvtWriter_RmaPut(Handle, Handle, u64, u32, u32, u64, u64) -> Code;
    EvtWriter_RmaGet(Handle, Handle, u64, u32, u32, u64, u64) -> Code;
    EvtWriter_RmaOpCompleteBlocking(Handle, Handle, u64, u32, u64) -> Code;
    EvtWriter_RmaOpCompleteNonBlocking(Handle, Handle, u64, u32, u64) -> Code;
    GlobalDefWriter_WriteClockProperties(Handle, u64, u64, u64, u64) -> Code;
    GlobalDefWriter_WriteString(Handle, u32, *const c_char) -> Code;
    GlobalDefWriter_WriteParadigm(Handle, u8, u32, u8) -> Code;
    GlobalDefWriter_WriteAttribute(Handle, u32, u32, u32, u8) -> Code;
    GlobalDefWriter_WriteSystemTreeNode(Handle, u32, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteSystemTreeNodeDomain(Handle, u32, u8) -> Code;
    GlobalDefWriter_WriteLocationGroup(Handle, u32, u32, u8, u32, u32) -> Code;
    GlobalDefWriter_WriteLocation(Handle, u64, u32, u8, u64, u32) -> Code;
    GlobalDefWriter_WriteRegion(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteSourceCodeLocation(Handle, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteGroup(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Code;
    GlobalDefWriter_WriteComm(Handle, u32, u32, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteRmaWin(Handle, u32, u32, u32, u32) -> Code;
}

impl Library {
    /// Loads the named file, or else the first library that the dynamic linker finds.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        match named {
            Some(path) => Self::open(&std::path::absolute(path)?)
                .map_err(|error| anyhow!("{} is no OTF2 3 library ({error}). {HOW_TO_GET}", path.display())),
            None => NAMES
                .iter()
                .find_map(|name| Self::open(Path::new(name)).ok())
                .with_context(|| format!("this export needs the OTF2 library, version 3. {HOW_TO_GET}")),
        }
    }

    /// What an error code means.
    pub fn describe(&self, code: Code) -> String {
        // SAFETY: OTF2 gives a static string for any code.
        unsafe { CStr::from_ptr((self.Error_GetDescription)(code)) }.to_string_lossy().into_owned()
    }
}
