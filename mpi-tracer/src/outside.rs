//! Calls while MPI is not running: before `MPI_Init`, and after `MPI_Finalize`.
//!
//! MPI ends the process in such a call, and no flusher runs by then. So the calling thread writes the objection
//! itself: to the rank's finished file, or to a file of its own if the rank has none yet.

use std::ffi::c_int;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use trace_format::*;

use crate::abi::{RawCall, library};
use crate::call::{self, Thread};
use crate::config::Config;
use crate::features::provisional::{Begun, Provisional};
use crate::flusher::{FLUSHER, contained};
use crate::identity;
use crate::sites::ModuleKind;
use crate::state::{self, Mode, RECORDER, WORLD};
use crate::sys::process::keeping_errno;
use crate::sys::stack::on_spare_stack;
use crate::sys::{clock, loader, thread_slot};

/// Forwards a call that is not being recorded.
#[inline(never)]
pub fn forward(function: Function, call: RawCall<'_>) -> c_int {
    watching(function, call, || call.forward())
}

/// Lets `make` make a call, and objects to that first if MPI is not running.
pub fn watching<T>(function: Function, call: RawCall<'_>, make: impl FnOnce() -> T) -> T {
    let Some(flaw) = flaw(function) else { return make() };
    let breach = Breach { gravity: Gravity::Invalid, culprit: None, flaw };
    if RECORDER.get().is_some() {
        let object =
            |code| keeping_errno(|| contained(|| add_to_trace(function, call, breach.clone(), code)));
        object(None);
        let result = make();
        object(Some(0));
        return result;
    }
    let file =
        keeping_errno(|| contained(|| on_spare_stack(|| write_alone(function, call, breach)))).flatten();
    let result = make();
    // The rank gets its real file once it starts MPI.
    keeping_errno(|| file.map(fs::remove_file));
    result
}

/// Why a call of a function may not be made now, if that is because MPI is not running.
fn flaw(function: Function) -> Option<Flaw> {
    use Function as F;
    if state::mode() != Mode::Idle || state::is_starting() {
        return None;
    }
    match (function.base(), WORLD.absence()?) {
        (F::Init | F::Init_thread, Flaw::BeforeInit) => None,
        // The standard allows these at any time.
        (F::Session_init | F::Session_create_errhandler | F::Errhandler_free, _) => None,
        (F::Info_create | F::Info_create_env | F::Info_dup | F::Info_set | F::Info_free, _) => None,
        // The one does nothing, and the other ends the job as it is meant to.
        (F::Pcontrol | F::Abort, _) => None,
        (_, flaw) => Some(flaw),
    }
}

fn add_to_trace(function: Function, call: RawCall<'_>, breach: Breach, code: Option<c_int>) -> Option<()> {
    let is_news = thread_slot::with(|thread: Option<&Thread>| {
        call::object_to_local(thread?, function, call, breach, code)
    })?;
    FLUSHER.get().filter(|_| is_news)?.add_to_finished();
    Some(())
}

/// Writes a rank's file that has nothing but this objection, and gives its path.
fn write_alone(function: Function, call: RawCall<'_>, breach: Breach) -> Option<PathBuf> {
    /// An MPI that has let one call through may be given many.
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let is_of_mpi = |module| ModuleKind::of(&module) == ModuleKind::Mpi;
    if library::has_started(&library::find().filter(|mpi| mpi.abi().is_some())?.module)
        || loader::module_at(call.caller().address as usize - 1).is_some_and(is_of_mpi)
    {
        return None;
    }
    let config =
        (!HAS_TRIED.swap(true, Relaxed)).then(|| Config::read(std::env::vars_os())).filter(|it| !it.off)?;
    let (clock, directory) = (clock::choose(), std::env::current_dir().ok()?);
    let place = identity::place_by_launcher().unwrap_or((WorldRank(0), 1));
    let file = Provisional::new(place, call.caller(), (clock, clock::reading(clock)), &config, &directory);
    file.write(|file, Begun { mut writer, site }| {
        let (thread, at, answer) = (ThreadId(0), file.header.ready, Answer::Awaited);
        writer.write_definitions(&[Definition::Objection(
            0,
            Objection { function, site, thread, at, answer, breach },
        )])?;
        writer.write_state(State {
            clock: clock::reading(file.header.clock),
            phase: Phase::Killed,
            ..State::default()
        })
    })
}
