//! An OTF2 archive that is open for reading, and the records of its locations.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::callbacks::{self, Inbox};
use super::files::{self, Condition};
use super::raw::RawDefinitions;
use super::record::Record;
use crate::otf2::archive::silence_errors;
use crate::otf2::library::{Code, Handle, Library};

/// So many records of a location are read at a time.
const BATCH: u64 = 1024;
const SUBSTRATE_POSIX: u8 = 1;

pub struct Reader<'a> {
    library: &'a Library,
    pub anchor: &'a Path,
    handle: Handle,
    /// Those for records.
    callbacks: Handle,
    /// Whether each location has files of its own, and does not share a container of SIONlib.
    has_plain_files: bool,
    /// Whether the locations have local definitions, without which their ids and times would be wrong.
    has_local_definitions: bool,
    chunk_size: u64,
}

impl<'a> Reader<'a> {
    pub fn open(library: &'a Library, anchor: &'a Path) -> Result<Self> {
        silence_errors(library);
        let path = CString::new(anchor.as_os_str().as_bytes())?;
        // SAFETY: the path is copied.
        let handle = unsafe { (library.Reader_Open)(path.as_ptr()) };
        ensure!(!handle.is_null(), "it is no OTF2 archive, or its anchor file is damaged");
        let (mut chunk_size, mut unused, mut substrate) = (0, 0, 0);
        // SAFETY: the reader is open, and the results go to numbers of their types.
        let callbacks = unsafe {
            (library.Reader_SetSerialCollectiveCallbacks)(handle);
            (library.Reader_GetChunkSize)(handle, &mut chunk_size, &mut unused);
            (library.Reader_GetFileSubstrate)(handle, &mut substrate);
            (library.EvtReaderCallbacks_New)()
        };
        let has_plain_files = substrate == SUBSTRATE_POSIX;
        let reader = Self {
            library,
            anchor,
            handle,
            callbacks,
            has_plain_files,
            has_local_definitions: false,
            chunk_size,
        };
        callbacks::set_for_records(library, callbacks);
        Ok(reader)
    }

    fn check(&self, code: Code) -> Result<()> {
        ensure!(code == 0, "{}", self.library.describe(code));
        Ok(())
    }

    /// What the anchor file says of the tool that wrote the archive, and its description.
    pub fn creator_and_description(&self) -> [String; 2] {
        [self.library.Reader_GetCreator, self.library.Reader_GetDescription].map(|get| {
            let mut text: *mut c_char = null_mut();
            // SAFETY: OTF2 leaves null, or a copy of a string that is ours to free.
            unsafe {
                get(self.handle, &mut text);
                let copy = text.as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
                libc::free(text.cast());
                copy.unwrap_or_default()
            }
        })
    }

    pub fn read_definitions(&self) -> Result<RawDefinitions> {
        let (library, path) = (self.library, self.anchor.with_extension("def"));
        match files::condition(&path) {
            Condition::Whole => {}
            Condition::Cut => bail!("its definitions, {}, are cut short", path.display()),
            Condition::Missing => bail!("its definitions, {}, are missing or unreadable", path.display()),
        }
        let (mut all, mut count) = (RawDefinitions::default(), 0);
        // SAFETY: the reader is open. OTF2 copies the callbacks, and uses `all` only while it reads.
        let code = unsafe {
            let definitions = (library.Reader_GetGlobalDefReader)(self.handle);
            let callbacks = (library.GlobalDefReaderCallbacks_New)();
            callbacks::set_for_definitions(library, callbacks);
            (library.Reader_RegisterGlobalDefCallbacks)(
                self.handle,
                definitions,
                callbacks,
                (&raw mut all).cast(),
            );
            (library.GlobalDefReaderCallbacks_Delete)(callbacks);
            (library.Reader_ReadAllGlobalDefinitions)(self.handle, definitions, &mut count)
        };
        self.check(code).map_err(|error| error.context(format!("{} is damaged", path.display())))?;
        Ok(all)
    }

    /// Says which locations will be read.
    pub fn select(&mut self, locations: &[u64]) -> Result<()> {
        let has_file = |&location: &u64| files::of_location(self.anchor, location, "def").exists();
        self.has_local_definitions = !self.has_plain_files || locations.iter().any(has_file);
        // SAFETY: the reader is open.
        unsafe {
            for &location in locations {
                (self.library.Reader_SelectLocation)(self.handle, location);
            }
            (self.library.Reader_OpenDefFiles)(self.handle);
            self.check((self.library.Reader_OpenEvtFiles)(self.handle))
        }
    }

    /// How many of a location's events can be trusted, unless it is all of them.
    fn limit(&self, location: u64) -> Option<u64> {
        let [events, definitions] =
            ["evt", "def"].map(|ending| files::of_location(self.anchor, location, ending));
        match files::condition(&events) {
            _ if !self.has_plain_files => None,
            _ if self.has_local_definitions && files::condition(&definitions) != Condition::Whole => Some(0),
            Condition::Whole => None,
            Condition::Cut | Condition::Missing => {
                Some(files::events_in_whole_chunks(&events, self.chunk_size))
            }
        }
    }

    /// Begins to read a location. A reader can do so once for each.
    pub fn records(&'a self, location: u64, metrics: &'a FxHashMap<u32, Vec<u32>>) -> Records<'a> {
        let (library, limit) = (self.library, self.limit(location));
        let mut records = Records {
            reader: self,
            handle: null_mut(),
            inbox: Inbox { library, metrics, records: Vec::new() },
            taken: 0,
            left: limit.unwrap_or(u64::MAX),
            last_time: 0,
            is_damaged: limit.is_some(),
        };
        if records.left > 0 {
            // SAFETY: the reader is open. Local definitions apply to the reader of events that exists by then.
            let is_open = unsafe {
                records.handle = (library.Reader_GetEvtReader)(self.handle, location);
                !records.handle.is_null() && self.read_local_definitions(location)
            };
            if !is_open {
                (records.left, records.is_damaged) = (0, true);
            }
        }
        records
    }

    /// Has OTF2 read a location's tables of ids and its clock's offsets, which it then applies to the records.
    fn read_local_definitions(&self, location: u64) -> bool {
        if !self.has_local_definitions {
            return true;
        }
        // SAFETY: the reader is open, and the definitions' reader is not used after it is closed.
        unsafe {
            let definitions = (self.library.Reader_GetDefReader)(self.handle, location);
            if definitions.is_null() {
                return !self.has_plain_files;
            }
            let code = (self.library.Reader_ReadAllLocalDefinitions)(self.handle, definitions, &mut 0);
            (self.library.Reader_CloseDefReader)(self.handle, definitions);
            code == 0
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: all `Records` borrow the reader, and so are gone.
        unsafe {
            (self.library.EvtReaderCallbacks_Delete)(self.callbacks);
            (self.library.Reader_Close)(self.handle);
        }
    }
}

/// The records of one location, each with its time in the archive's ticks.
pub struct Records<'a> {
    reader: &'a Reader<'a>,
    handle: Handle,
    inbox: Inbox<'a>,
    /// How many in the inbox have been given out.
    taken: usize,
    /// How many more events may be read.
    left: u64,
    last_time: u64,
    /// Whether the records end before the location's did.
    pub is_damaged: bool,
}

impl Records<'_> {
    fn read_batch(&mut self) {
        let (&Reader { library, handle: reader, callbacks, .. }, mut read) = (self.reader, 0);
        let wanted = self.left.min(BATCH);
        self.inbox.records.clear();
        // SAFETY: both readers are open, and the inbox stays where it is while OTF2 reads.
        let code = unsafe {
            (library.Reader_RegisterEvtCallbacks)(
                reader,
                self.handle,
                callbacks,
                (&raw mut self.inbox).cast(),
            );
            (library.Reader_ReadLocalEvents)(reader, self.handle, wanted, &mut read)
        };
        // OTF2's writer lets no time go back, so one that does is damage.
        let is_in_order =
            |record: &&(u64, Record)| std::mem::replace(&mut self.last_time, record.0) <= record.0;
        let sound = self.inbox.records.iter().take_while(is_in_order).count();
        let has_failed = code != 0 || sound < self.inbox.records.len();
        self.inbox.records.truncate(sound);
        self.is_damaged |= has_failed;
        (self.taken, self.left) = (0, if has_failed || read < wanted { 0 } else { self.left - wanted });
    }
}

impl Iterator for Records<'_> {
    type Item = (u64, Record);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.taken == self.inbox.records.len() && self.left > 0 {
            self.read_batch();
        }
        let next = *self.inbox.records.get(self.taken)?;
        self.taken += 1;
        Some(next)
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: both readers are open.
            unsafe { (self.reader.library.Reader_CloseEvtReader)(self.reader.handle, self.handle) };
        }
    }
}
