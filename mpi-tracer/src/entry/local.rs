//! The way of a local call, such as `MPI_Comm_rank`. It is no event, so it is only judged and forwarded.

use std::ffi::c_int;

use trace_format::{Breach, Function};

use super::export::Exported;
use crate::abi::RawCall;
use crate::call::{judge_local, object_to_local};
use crate::flusher::contained;
use crate::lifecycle::with_recording_thread;
use crate::state::{self, Mode};
use crate::sys::process::keeping_errno;
use crate::sys::thread_slot;
use crate::{outside, rules};

#[inline(always)]
pub(super) fn call<F: Exported>(call: RawCall<'_>) -> c_int {
    let function = F::ROW.function;
    if state::mode() != Mode::Recording {
        return outside::forward(function, call);
    }
    let rule = const { rules::of(F::ROW.function) };
    let code = match contained(|| thread_slot::with(|thread| judge_local(thread, function, rule, call))) {
        Some(Some(breach)) => forward_objected(function, call, &breach),
        _ => call.forward(),
    };
    if let note @ Some(_) = const { rules::note_handed_out(F::ROW.function) }
        && code == 0
    {
        with_recording_thread(|thread| contained(|| judge_local(Some(thread), function, note, call)));
    }
    code
}

#[cold]
#[inline(never)]
fn forward_objected(function: Function, call: RawCall<'_>, breach: &Breach) -> c_int {
    let object = |code| {
        let object = |thread: &_| contained(|| object_to_local(thread, function, call, breach.clone(), code));
        keeping_errno(|| with_recording_thread(object));
    };
    object(None);
    let code = call.forward();
    object(Some(code));
    code
}
