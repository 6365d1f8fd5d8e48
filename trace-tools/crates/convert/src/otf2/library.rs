//! The part of the OTF2 3 C library that the export and the import call, loaded when it is needed.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

/// An archive, a reader, a writer, a set of callbacks or an attribute list.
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
            loaded: libloading::Library,
        }

        impl Library {
            fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: OTF2 has no constructors, and the types below are those of its version 3 headers.
                // An older version lacks `NonBlockingCollectiveRequest`, and so is refused.
                unsafe {
                    let loaded = libloading::Library::new(path)?;
                    Ok(Self { $($name: *loaded.get(concat!("OTF2_", stringify!($name)).as_bytes())?,)* loaded })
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
    Archive_SetDescription(Handle, *const c_char) -> Code;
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
    AttributeList_AddCallingContextRef(Handle, u32, u32) -> Code;
    AttributeList_AddIoFileRef(Handle, u32, u32) -> Code;
    AttributeList_GetNumberOfElements(Handle) -> u32;
    AttributeList_GetAttributeByIndex(Handle, u32, *mut u32, *mut u8, *mut u64) -> Code;
    EvtWriter_GetNumberOfEvents(Handle, *mut u64) -> Code;
    EvtWriter_Enter(Handle, Handle, u64, u32) -> Code;
    EvtWriter_Leave(Handle, Handle, u64, u32) -> Code;
    EvtWriter_CallingContextEnter(Handle, Handle, u64, u32, u32) -> Code;
    EvtWriter_CallingContextLeave(Handle, Handle, u64, u32) -> Code;
    EvtWriter_CallingContextSample(Handle, Handle, u64, u32, u32, u32) -> Code;
    EvtWriter_Metric(Handle, Handle, u64, u32, u8, *const u8, *const u64) -> Code;
    EvtWriter_IoOperationBegin(Handle, Handle, u64, u32, u8, u32, u64, u64) -> Code;
    EvtWriter_IoOperationIssued(Handle, Handle, u64, u32, u64) -> Code;
    EvtWriter_IoOperationComplete(Handle, Handle, u64, u32, u64, u64) -> Code;
    EvtWriter_IoOperationCancelled(Handle, Handle, u64, u32, u64) -> Code;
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
    GlobalDefWriter_WriteCallingContext(Handle, u32, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteInterruptGenerator(Handle, u32, u32, u8, u8, i64, u64) -> Code;
    GlobalDefWriter_WriteMetricMember(Handle, u32, u32, u32, u8, u8, u8, u8, i64, u32) -> Code;
    GlobalDefWriter_WriteMetricClass(Handle, u32, u8, *const u32, u8, u8) -> Code;
    GlobalDefWriter_WriteIoParadigm(Handle, u8, u32, u32, u8, u32, u8, *const u8, *const u8, *const u64) -> Code;
    GlobalDefWriter_WriteIoRegularFile(Handle, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteIoHandle(Handle, u32, u32, u32, u8, u32, u32, u32) -> Code;
    GlobalDefWriter_WriteIoPreCreatedHandleState(Handle, u32, u8, u32) -> Code;
    Reader_Open(*const c_char) -> Handle;
    Reader_Close(Handle) -> Code;
    Reader_SetSerialCollectiveCallbacks(Handle) -> Code;
    Reader_GetChunkSize(Handle, *mut u64, *mut u64) -> Code;
    Reader_GetFileSubstrate(Handle, *mut u8) -> Code;
    Reader_GetCreator(Handle, *mut *mut c_char) -> Code;
    Reader_GetDescription(Handle, *mut *mut c_char) -> Code;
    Reader_GetGlobalDefReader(Handle) -> Handle;
    Reader_RegisterGlobalDefCallbacks(Handle, Handle, Handle, *mut c_void) -> Code;
    Reader_ReadAllGlobalDefinitions(Handle, Handle, *mut u64) -> Code;
    Reader_SelectLocation(Handle, u64) -> Code;
    Reader_OpenDefFiles(Handle) -> Code;
    Reader_GetDefReader(Handle, u64) -> Handle;
    Reader_ReadAllLocalDefinitions(Handle, Handle, *mut u64) -> Code;
    Reader_CloseDefReader(Handle, Handle) -> Code;
    Reader_OpenEvtFiles(Handle) -> Code;
    Reader_GetEvtReader(Handle, u64) -> Handle;
    Reader_RegisterEvtCallbacks(Handle, Handle, Handle, *mut c_void) -> Code;
    Reader_ReadLocalEvents(Handle, Handle, u64, *mut u64) -> Code;
    Reader_CloseEvtReader(Handle, Handle) -> Code;
    GlobalDefReaderCallbacks_New() -> Handle;
    GlobalDefReaderCallbacks_Delete(Handle) -> ();
    EvtReaderCallbacks_New() -> Handle;
    EvtReaderCallbacks_Delete(Handle) -> ();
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
                .with_context(|| format!("this command needs the OTF2 library, version 3. {HOW_TO_GET}")),
        }
    }

    /// Puts the callback for one kind of record into a set for that kind of `reader`. Its type must be the record's.
    /// A library that is older than the record passes over it.
    pub(super) fn set_callback(&self, reader: &str, record: &str, set: Handle, callback: *const c_void) {
        type Setter = unsafe extern "C" fn(Handle, *const c_void) -> Code;
        let name = format!("OTF2_{reader}Callbacks_Set{record}Callback");
        // SAFETY: all functions with such names take a set and a callback, which they only store.
        _ = unsafe { self.loaded.get::<Setter>(name.as_bytes()).map(|setter| setter(set, callback)) };
    }

    /// What an error code means.
    pub fn describe(&self, code: Code) -> String {
        // SAFETY: OTF2 gives a static string for any code.
        unsafe { CStr::from_ptr((self.Error_GetDescription)(code)) }.to_string_lossy().into_owned()
    }
}
