//! `MPITRACE_IO=on`: the hooks on the C library's functions on files.
//!
//! The library's own calls among them take no slot of a table, so an `fwrite` is never seen again as a `write`.

mod table;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::OnceLock;

use trace_format::{Bytes, Function, Ticks};

use crate::call::Thread;
use crate::features::files::descriptors::{self, FileId};
use crate::features::files::{self, Access, Source};
use crate::features::ringless::{self, ThroughFlusher};
use crate::features::{selection, teams};
use crate::flusher::contained;
use crate::sites::{PathId, serves_mpi};
use crate::state::{self, Mode, RECORDER};
use crate::sys::hooked_call::SavedCall;
use crate::sys::loader::hooks::{self, Hook};
use crate::sys::loader::{self, Scope};
use crate::sys::process::keeping_errno;
use crate::sys::stack::Caller;
use crate::sys::{clock, thread_slot};

/// No function of the table has more.
const MOST_ARGUMENTS: usize = 6;

/// One function of the C library.
pub struct Row {
    hook: Hook,
    /// What its calls are recorded as, if they are.
    function: Function,
    subject: Subject,
    amount: Amount,
    /// If it takes any number of arguments: the function that takes them as a list, the number of those before
    /// that, and its address.
    as_list: Option<(&'static CStr, usize, OnceLock<usize>)>,
}

/// Where a call has its file.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// In its first argument.
    Descriptor,
    /// In this argument.
    Stream(usize),
    /// In its result.
    NewDescriptor,
    NewStream,
}

/// How a call tells the bytes that it has moved.
#[derive(Clone, Copy, PartialEq)]
enum Amount {
    Nothing,
    /// Its result is an `ssize_t`.
    Size,
    /// Its result is an `int`.
    Count,
    /// Its result counts items, whose size is this argument.
    Items(usize),
    /// One, unless its result is `EOF`.
    Character,
    /// Its first argument is a text, which it has written unless its result is `EOF`.
    TextGiven,
    /// Its result is the text that it has read, or null.
    TextReturned,
    /// Only the stream's position does.
    Advance,
}

/// What is noted before a call that is recorded.
#[derive(Clone, Copy)]
struct Begun {
    /// Its file, unless it opens one.
    file: Option<FileId>,
    position: i64,
    start: Ticks,
}

/// This library's own code. Its calls reach the hooks if the program has taken the address of such a function.
static OWN_CODE: OnceLock<Option<Range<usize>>> = OnceLock::new();

/// Installs the hooks, if the recording has started and asks for them.
pub fn hook_if_wanted() {
    let is_wanted = RECORDER.get().is_some_and(|recorder| recorder.config.options.records_files);
    let own_code = || loader::module_at(hook_if_wanted as *const () as usize)?.instructions();
    if is_wanted && OWN_CODE.set(own_code()).is_ok() {
        files::prepare();
        let can_forward = |row: &&&Row| {
            row.as_list.as_ref().is_none_or(|(name, _, address)| {
                Scope::NEXT.symbol(name).is_some_and(|found| address.set(found).is_ok())
            })
        };
        hooks::install(table::ROWS.iter().filter(can_forward).map(|row| &row.hook), |module| {
            !serves_mpi(module)
        });
    }
}

/// What every hook calls.
///
/// # Safety
/// `call` must be one of the row's function.
unsafe extern "C-unwind" fn body(call: &SavedCall, row: &'static Row) -> usize {
    // SAFETY: the row says what the arguments and the result are, and the real function is the one that was called.
    unsafe {
        let descriptor = keeping_errno(|| row.descriptor_given(call));
        let begun = own_step(|| row.begin(call, descriptor));
        let result = row.forward(call);
        let end = begun.zip(RECORDER.get()).map(|(_, recorder)| clock::now(recorder.clock));
        let opened = keeping_errno(|| row.descriptor_returned(result));
        let closed = descriptor.filter(|_| matches!(row.function, Function::close | Function::fclose));
        opened.or(closed).inspect(|&changed| descriptors::forget(changed));
        if let Some((Begun { file, position, start }, end)) = begun.zip(end) {
            own_step(|| {
                let (file, bytes) =
                    (file.or_else(|| FileId::of(opened?))?, row.bytes(call, result, position));
                let access = Access { function: row.function, file, bytes, start, end };
                thread_slot::with(|thread| match thread {
                    Some(thread) => add_with_path(access, call.caller(), thread)
                        .unwrap_or_else(|| access.set_aside(None, None)),
                    None => {
                        let path = ringless_path(call.caller());
                        access.set_aside(path, path.and_then(|_| teams::region_of_this_thread()));
                    }
                });
                Some(())
            });
        }
        result
    }
}

/// Runs a step of ours while the recording lasts, unless a signal's handler has interrupted another.
fn own_step<T>(step: impl FnOnce() -> Option<T>) -> Option<T> {
    thread_local!(static IS_IN_STEP: Cell<bool> = const { Cell::new(false) });
    if state::mode() != Mode::Recording || IS_IN_STEP.replace(true) {
        return None;
    }
    let result = keeping_errno(|| contained(step));
    IS_IN_STEP.set(false);
    result?
}

/// Whether the application has made a call, and not MPI or this library.
fn is_the_applications(caller: Caller) -> bool {
    let is_ours =
        OWN_CODE.get().is_some_and(|own| own.iter().any(|own| own.contains(&(caller.address as usize))));
    !is_ours
        && thread_slot::with(|thread: Option<&Thread>| thread.is_none_or(|thread| !thread.level().is_busy()))
}

/// Adds an access to its thread's sums, unless those are in use or the thread may not allocate.
fn add_with_path(access: Access, caller: Caller, thread: &Thread) -> Option<()> {
    let state = &mut *thread.state.try_borrow_mut().ok()?;
    // A handler's stack is never walked, so a path that is known is none of a handler's.
    let path = match state.paths.recognise(caller).map(|(path, _)| path) {
        Some(known) => known,
        None if state.features.accesses.may_be_in_handler() => return None,
        None => state.paths.find(caller, 0, &mut state.producer)?,
    };
    let (region, parallel) = (state.features.regions.innermost(), teams::region_of_this_thread());
    let source = Source { path, region, parallel, is_aside: thread.outermost.is_busy() };
    state.features.accesses.add(source, access, thread.recorder, &mut state.producer);
    Some(())
}

/// The path of an access by a thread that has never called MPI, unless that may not allocate.
fn ringless_path(caller: Caller) -> Option<PathId> {
    let known = ringless::with_paths(|paths| paths.recognise(caller).map(|(path, _)| path)).flatten();
    if known.is_some() || files::ringless_may_be_in_handler() {
        return known;
    }
    ringless::prepare(RECORDER.get()?);
    ringless::with_paths(|paths| paths.find(caller, 0, &mut ThroughFlusher))?
}

/// # Safety
/// `stream` must be null or open.
unsafe fn descriptor_of(stream: usize) -> Option<c_int> {
    // SAFETY: as the caller promises. A stream in memory has none, and gives -1.
    (stream != 0).then(|| unsafe { libc::fileno(stream as *mut libc::FILE) })
}

/// Each of these is unsafe because `call` and `result` must be those of a call of the row's function.
impl Row {
    unsafe fn descriptor_given(&self, call: &SavedCall) -> Option<c_int> {
        match self.subject {
            Subject::Descriptor => Some(call.argument(0) as c_int),
            // SAFETY: the function itself is about to use the stream.
            Subject::Stream(place) => unsafe { descriptor_of(call.argument(place)) },
            Subject::NewDescriptor | Subject::NewStream => None,
        }
    }

    unsafe fn descriptor_returned(&self, result: usize) -> Option<c_int> {
        match self.subject {
            Subject::NewDescriptor => Some(result as c_int),
            // SAFETY: the stream has just been opened.
            Subject::NewStream => unsafe { descriptor_of(result) },
            Subject::Descriptor | Subject::Stream(_) => None,
        }
    }

    unsafe fn begin(&self, call: &SavedCall, descriptor: Option<c_int>) -> Option<Begun> {
        if self.function == Function::NONE || selection::is_paused() || !is_the_applications(call.caller()) {
            return None;
        }
        let opens = matches!(self.subject, Subject::NewDescriptor | Subject::NewStream);
        let file = if opens { None } else { Some(FileId::of(descriptor?)?) };
        // SAFETY: as for this function.
        let position = if self.amount == Amount::Advance { unsafe { position(call) } } else { 0 };
        Some(Begun { file, position, start: clock::now(RECORDER.get()?.clock) })
    }

    unsafe fn forward(&self, call: &SavedCall) -> usize {
        // SAFETY: both functions take integers and pointers only, and the table says which has the list.
        unsafe {
            match self.as_list.as_ref().and_then(|(_, fixed, address)| Some((*fixed, *address.get()?))) {
                Some((fixed, address)) => call.forward_as_list(address, fixed),
                None => call.words(MOST_ARGUMENTS).pass_to(self.hook.real()),
            }
        }
    }

    unsafe fn bytes(&self, call: &SavedCall, result: usize, position_before: i64) -> Bytes {
        // SAFETY: the call has succeeded with this text.
        let length = |text: usize| unsafe { CStr::from_ptr(text as *const c_char) }.count_bytes() as i64;
        let bytes = match self.amount {
            Amount::Size => result as i64,
            Amount::Count => (result as c_int).into(),
            Amount::Items(size) => result.wrapping_mul(call.argument(size)) as i64,
            Amount::Character => (result as c_int != libc::EOF).into(),
            Amount::TextGiven if result as c_int != libc::EOF => length(call.argument(0)),
            Amount::TextReturned if result != 0 => length(result),
            // SAFETY: as for this function.
            Amount::Advance => unsafe { position(call) - position_before },
            Amount::Nothing | Amount::TextGiven | Amount::TextReturned => 0,
        };
        Bytes(bytes.max(0) as u64)
    }
}

/// # Safety
/// The call's first argument must be an open stream.
unsafe fn position(call: &SavedCall) -> i64 {
    // SAFETY: as the caller promises.
    unsafe { libc::ftello(call.argument(0) as *mut libc::FILE) }
}
