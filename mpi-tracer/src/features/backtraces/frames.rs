//! Turns a walk into a backtrace: the application's frames, and the library function that they have called.

use trace_format::{Backtrace, Cut, Frame, ModuleId};

use super::walk::{Visited, Walk, Walker};
use crate::settings::MAX_FRAMES;
use crate::sites::{ModuleKind, python_frames};
use crate::sys::loader::Scope;
use crate::sys::own_memory::Snapshot;
use crate::sys::python::{LineReader, ThreadState};

fn is_mpis(frame: &Visited) -> bool {
    frame.serves_mpi || matches!(frame.kind, ModuleKind::Binding | ModuleKind::Tool | ModuleKind::Tracer)
}

/// How many of the innermost frames belong to a call of MPI.
///
/// MPI calls other libraries, and those count as MPI. A callback does not: it comes before our trampoline.
fn within_mpi(frames: &[Visited]) -> usize {
    let Some(first) = frames.iter().position(is_mpis) else { return 0 };
    // Nor does the body of a parallel region, which may have left for the C library by a tail call.
    let is_body =
        frames[first..].iter().find(|it| it.kind != ModuleKind::Tracer).is_some_and(|it| it.is_openmp);
    let is_callback = frames[first].kind == ModuleKind::Tracer
        && (is_body || !frames[..first].iter().all(|it| it.is_runtime));
    if is_callback {
        return 0;
    }
    let entry = frames[first..]
        .iter()
        .position(|frame| frame.kind == ModuleKind::Tracer)
        .map_or(first, |at| first + at);
    entry + frames[entry..].iter().take_while(|frame| is_mpis(frame)).count()
}

fn within_runtime(frames: &[Visited]) -> usize {
    frames.iter().take_while(|frame| frame.is_runtime).count()
}

/// Whether the walk is within a call of `abort`, and not of a function that has called that, such as `free`.
pub fn calls_abort(walk: &Walk, walker: &mut Walker) -> bool {
    let entry = walk.frames[..within_runtime(&walk.frames)].last().map(|frame| frame.address - 1);
    let function = entry.and_then(|entry| walker.unwinder.code_at(entry)?.function_start(entry));
    function.is_some() && function == Scope::NEXT.symbol(c"abort").map(|address| address as u64)
}

/// The backtrace of a walk, without its thread and its time.
pub fn backtrace(walk: &Walk, python: Option<ThreadState>, walker: &mut Walker) -> Backtrace {
    let in_mpi = within_mpi(&walk.frames);
    let (inner, outer) = walk.frames.split_at(in_mpi.max(within_runtime(&walk.frames)));
    // The interpreter's own frames say nothing of the Python program, whose lines take their place.
    let interpreter = outer.iter().position(|frame| frame.kind == ModuleKind::Python);
    let lines = interpreter
        .and(python)
        .and_then(|state| LineReader::default().lines(state, MAX_FRAMES, &Snapshot::new()));
    let native = match (interpreter, &lines) {
        (Some(count), Some(_)) => &outer[..count],
        _ => outer,
    };

    let mut modules = Vec::new();
    let mut frame = |visited: &Visited| {
        let code = walker.unwinder.code_at(visited.address - 1)?;
        let place = modules.iter().position(|known| *known == code.described).unwrap_or_else(|| {
            modules.push(code.described.clone());
            modules.len() - 1
        });
        Some(Frame::Native {
            module: ModuleId(place as u32),
            address: visited.address - code.loaded.bias() as u64,
        })
    };
    let callee = inner.last().and_then(&mut frame);
    let mut frames = Vec::from_iter(native.iter().filter(|it| !is_mpis(it)).filter_map(frame));
    let is_whole = walk.is_whole || lines.is_some();
    frames.extend(python_frames(lines.unwrap_or_default()));
    let cut =
        if frames.len() > MAX_FRAMES { Some(Cut::Depth) } else { (!is_whole).then_some(Cut::Unwalkable) };
    frames.truncate(MAX_FRAMES);
    Backtrace { frames, cut, callee, is_in_mpi: in_mpi > 0, modules, ..Backtrace::default() }
}
