//! The symbols that `mpitrace.h` and the compiler's instrumentation call.

use trace_format::Parameter;

use crate::call::Thread;
use crate::features::regions::{Label, Regions, early};
use crate::flusher::contained;
use crate::lifecycle;
use crate::state::{self, Mode};
use crate::sys::process::keeping_errno;
use crate::sys::thread_slot;

/// Longer names and parameters are cut.
const MAX_TEXT: usize = 1024;

fn begin(label: Label<'_>, parameter: Option<Parameter>) {
    on_thread(|regions| match regions {
        Some(mut regions) => regions.begin(label, parameter),
        None => early::begin(label, parameter),
    });
}

fn end(label: Label<'_>) {
    on_thread(|regions| regions.map_or_else(|| early::end(label), |mut regions| regions.end(label)));
}

/// Runs `work`, with the thread's regions if it records, unless the thread is within MPI or this library.
#[inline(always)]
fn on_thread(work: impl FnOnce(Option<Regions<'_>>)) {
    let mode = state::mode();
    if mode == Mode::Off || state::is_starting() {
        return;
    }
    if mode == Mode::Recording && thread_slot::with(|thread: Option<&Thread>| thread.is_none()) {
        lifecycle::attach_for_regions();
    }
    keeping_errno(|| {
        thread_slot::with(|thread: Option<&Thread>| match thread {
            Some(thread) if thread.level().is_busy() => {}
            Some(thread) if mode == Mode::Recording => {
                if let Ok(state) = thread.state.try_borrow_mut().as_deref_mut() {
                    contained(|| work(Some(state.features.regions(&mut state.producer))));
                }
            }
            _ => drop(contained(|| work(None))),
        });
    });
}

/// # Safety
/// `text` is null or has `length` bytes.
unsafe fn bytes<'a>(text: *const u8, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller says so.
    (!text.is_null()).then(|| unsafe { std::slice::from_raw_parts(text, length.min(MAX_TEXT)) })
}

/// Begins a region, whose parameter is `number` or `text` unless both are null.
///
/// # Safety
/// Each pointer is null or valid for its length.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpitrace_region_begin(
    name: *const u8,
    length: usize,
    number: Option<&i64>,
    text: *const u8,
    text_length: usize,
) {
    // SAFETY: the caller says so.
    let (Some(name), text) = (unsafe { (bytes(name, length), bytes(text, text_length)) }) else { return };
    let text = text.map(|text| Parameter::Text(String::from_utf8_lossy(text).into_owned()));
    begin(Label::Named(name), number.copied().map(Parameter::Integer).or(text));
}

/// Ends a region.
///
/// # Safety
/// `name` is null or has `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpitrace_region_end(name: *const u8, length: usize) {
    // SAFETY: the caller says so.
    if let Some(name) = unsafe { bytes(name, length) } {
        end(Label::Named(name));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, _caller: usize) {
    begin(Label::Function(function), None);
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _caller: usize) {
    end(Label::Function(function));
}
