//! The symbols that `mpitrace.h` and the compiler's instrumentation call.

use trace_format::Parameter;

use super::Label;

/// Longer names and parameters are cut.
const MAX_TEXT: usize = 1024;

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
    super::begin(Label::Named(name), number.copied().map(Parameter::Integer).or(text));
}

/// Ends a region.
///
/// # Safety
/// `name` is null or has `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpitrace_region_end(name: *const u8, length: usize) {
    // SAFETY: the caller says so.
    if let Some(name) = unsafe { bytes(name, length) } {
        super::end(Label::Named(name));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize, _caller: usize) {
    super::begin(Label::Function(function), None);
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _caller: usize) {
    super::end(Label::Function(function));
}
