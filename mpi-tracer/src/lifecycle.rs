//! The recording's life: from the first call that starts MPI to the last that ends it, and each thread's part.

use std::cell::Cell;
use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use trace_format::ring::Producer;
use trace_format::*;

use crate::abi::{Abi, RawCall, Role, library};
use crate::call::{self, Row, Thread};
use crate::config::Config;
use crate::features::backtraces::{self, Backtraces};
use crate::features::slow_start::{SlowStart, Starting};
use crate::features::watchdog::Watchdog;
use crate::features::{self, counters, sampler, teams};
use crate::flusher::{FLUSHER, Link, Observer, census, contained, last_words};
use crate::state::{self, Mode, RECORDER, Recorder, WORLD, is_starting, while_starting};
use crate::sys::messages::{quoted, say};
use crate::sys::process::{self, ForkHandlers, keeping_errno};
use crate::sys::stack::on_spare_stack;
use crate::sys::termination::Notice;
use crate::sys::{clock, lock, thread_slot};
use crate::{handles, identity};

/// Of failures to write, only so many ranks warn.
const WARNING_RANKS: u32 = 4;

/// Whether the closing line is still to be printed.
static CLOSES: AtomicBool = AtomicBool::new(false);
/// The rings of threads that have ended.
static SPARE_RINGS: Mutex<Vec<Producer>> = Mutex::new(Vec::new());

thread_local! {
    /// Whether the thread has been given its state, or been found to be the tracer's own.
    static IS_KNOWN: Cell<bool> = const { Cell::new(false) };
}

/// What is noted before the call that starts MPI.
struct Beginning {
    config: Config,
    clock: Clock,
    reading: ClockReading,
    directory: PathBuf,
}

impl Beginning {
    /// Gives nothing if the settings turn the recording off.
    fn now() -> Option<Self> {
        let config = Config::read(std::env::vars_os());
        if config.off {
            state::stop();
            return None;
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| std::panic::set_hook(Box::new(|panic| say(panic))));
        census::note_early_threads();
        let clock = clock::choose();
        Some(Self {
            config,
            clock,
            directory: std::env::current_dir().unwrap_or_default(),
            reading: clock::reading(clock),
        })
    }

    fn watch(&self, row: &Row, call: RawCall<'_>) -> Option<SlowStart> {
        let Self { config, clock, reading, directory } = self;
        let (function, caller) = (row.function, call.caller());
        SlowStart::watch(Starting { function, caller, clock: *clock, began: *reading, config, directory })
    }
}

/// Forwards a call that starts MPI, starts the recording with it, and gives its code, unless MPI is running already.
pub fn start_mpi(row: &'static Row, call: RawCall<'_>) -> Option<c_int> {
    if state::mode() != Mode::Idle || is_starting() {
        return None;
    }
    Some(forward_and_start(row, call))
}

/// It is a function of its own, so that its large frame is not every call's.
#[inline(never)]
fn forward_and_start(row: &'static Row, call: RawCall<'_>) -> c_int {
    let (code, times) = while_starting(|| {
        let before = keeping_errno(|| contained(Beginning::now)).flatten();
        let watch = |before: &Beginning| keeping_errno(|| contained(|| before.watch(row, call)))?;
        let slow_start = before.as_ref().filter(|_| RECORDER.get().is_none()).and_then(watch);
        let code = call.forward();
        keeping_errno(|| drop(slow_start));
        (code, before.filter(|_| code == 0).and_then(|before| contained(|| start(before, row, call))?))
    });
    if let Some((start, ready)) = times {
        with_thread(|thread| {
            let end = call::record_start(thread, row, call, start).unwrap_or(ready);
            state::STARTED.get_or_init(|| end);
            contained(|| {
                let state = &mut *thread.state.borrow_mut();
                features::start(
                    thread.recorder,
                    end,
                    &mut state.producer,
                    &mut state.handles.lock().in_flight.skipped,
                );
                state::end_epoch();
                state.features.start(&mut state.producer);
            });
        });
    }
    code
}

/// Starts or resumes the recording once MPI has started. Gives the start of that call, and when the trace was ready.
fn start(before: Beginning, row: &Row, call: RawCall<'_>) -> Option<(Ticks, Ticks)> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = lock(&ONE_AT_A_TIME);
    let opened = before.reading;
    let (clock, end) = match RECORDER.get() {
        _ if state::mode() == Mode::Off => return None,
        Some(earlier) => {
            if state::mode() == Mode::Idle && FLUSHER.get()?.resume() {
                state::change_mode(Mode::Idle, Mode::Recording);
            }
            (earlier.clock, clock::now(earlier.clock))
        }
        None => open(before, row, call).or_else(|| {
            state::stop();
            None
        })?,
    };
    Some((clock.ticks(opened), end))
}

/// The ABI of the MPI that has started. If it is none that we know, the first rank says so.
fn known_abi() -> Option<&'static Abi> {
    let mpi = library::find()?;
    if mpi.abi().is_none() && is_first_rank() {
        let name = mpi.module.name.to_string_lossy();
        say(format!(
            "{name} is not Open MPI, a relative of MPICH or the standard ABI, so nothing is recorded"
        ));
    }
    mpi.abi()
}

fn open(before: Beginning, row: &Row, call: RawCall<'_>) -> Option<(Clock, Ticks)> {
    let abi = known_abi()?;
    let session = call.on(abi).handle_at(Role::NewHandle).filter(|_| row.function == Function::Session_init);
    let world = match session {
        Some(session) => abi.ask.session_world(session)?,
        None => abi.ask.group(abi.constants.comm_world),
    };
    let (rank, world_size) =
        (WorldRank(abi.ask.group_rank(world.handle())), abi.ask.group_size(world.handle()));
    let config = before.config;
    if rank.0 == 0 {
        config.warnings.iter().for_each(say);
    }
    let thread_level = session.is_none().then(|| abi.thread_level()).flatten();
    let mut header = Header {
        spawned: session.is_none() && abi.ask.parent() != abi.constants.comm_null,
        mpi: abi.ask.library_version(),
        thread_multiple: session.is_some() || thread_level == Some(ThreadLevel::Multiple),
        thread_level,
        retention: config.retention,
        ..identity::header(rank, world_size, &config, before.reading)
    };
    let now = clock::reading(before.clock);
    header.clock = clock::coarsened(before.clock, before.reading, now);
    let clock = header.clock;
    let microsecond = Ticks((1000.0 / clock.timebase(before.reading, now, Nanos(0)).nanos_per_tick()) as u64);
    CLOSES.store(rank.0 == 0 && !header.spawned && !config.quiet, Relaxed);
    features::prepare(&config.options);
    let (warns, observer) = (rank.0 < WARNING_RANKS, Box::<Lookout>::default());
    let (flusher, ready) = Link::start(header, &config, &before.directory, warns, observer)?;
    FLUSHER.set(flusher).ok()?;
    RECORDER
        .set(Recorder { abi, config, clock, microsecond, rank, world_size, sessions: Mutex::default() })
        .ok()?;

    /// A child shares the rings' files, and has no flusher.
    extern "C" fn in_child() {
        state::stop();
        thread_slot::with(|thread| thread.map(Thread::end_runs));
    }
    ForkHandlers { in_child: Some(in_child), ..ForkHandlers::default() }.install();
    state::change_mode(Mode::Idle, Mode::Recording).then_some((clock, ready))
}

/// What the flusher does with each look at the threads.
#[derive(Default)]
struct Lookout {
    watchdog: Watchdog,
    backtraces: Backtraces,
}

impl Observer for Lookout {
    fn complete(&self, threads: &mut [Activity]) {
        handles::list_awaited(threads);
    }

    fn watch(&mut self, threads: &[Activity], state: &mut State) -> bool {
        self.watchdog.look(threads);
        counters::others::catch_up();
        self.backtraces.tick(threads, &mut state.backtraces)
    }

    fn team_work(&self) -> Option<TeamWork> {
        let recorder = RECORDER.get()?;
        teams::collect(clock::now(recorder.clock)).filter(|_| teams::are_kept(&recorder.config))
    }

    fn note_end(&self, notice: Notice, state: &mut State) {
        backtraces::note_end(notice, state);
    }
}

/// Runs `work` with the calling thread's state, if calls are being recorded.
pub fn with_recording_thread<T>(work: impl FnOnce(&Thread) -> T) -> Option<T> {
    if state::mode() != Mode::Recording || is_starting() {
        return None;
    }
    let is_new = thread_slot::with(|thread: Option<&Thread>| thread.is_none());
    with_thread(|thread| {
        if is_new {
            start_features(thread);
        }
        work(thread)
    })
}

/// Gives the calling thread its state for the sake of its regions, if it is the program's and never had any.
pub fn attach_for_regions() {
    if state::has_first_thread()
        && !IS_KNOWN.replace(true)
        && keeping_errno(|| while_starting(|| census::is_programs(process::thread_id())))
    {
        attach(false);
        thread_slot::with(|thread| thread.map(start_features));
    }
}

fn start_features(thread: &Thread) {
    let state = &mut *thread.state.borrow_mut();
    keeping_errno(|| contained(|| state.features.start(&mut state.producer)));
}

/// Runs `work` with the calling thread's state, which a new thread is given first.
fn with_thread<T>(work: impl FnOnce(&Thread) -> T) -> Option<T> {
    if thread_slot::with(|thread: Option<&Thread>| thread.is_none()) {
        attach(true);
    }
    thread_slot::with(|thread| thread.map(work))
}

fn attach(calls_mpi: bool) {
    IS_KNOWN.set(true);
    keeping_errno(|| while_starting(|| contained(|| on_spare_stack(|| fill_slot(calls_mpi)))));
}

#[inline(never)]
fn fill_slot(calls_mpi: bool) -> Option<()> {
    let (recorder, spare) = (RECORDER.get()?, lock(&SPARE_RINGS).pop());
    let mut producer = spare.or_else(|| FLUSHER.get()?.new_producer())?;
    let id = sampler::id_of_this_thread().unwrap_or_else(state::new_thread_id);
    last_words::watch_thread();
    producer.adopt(id, clock::now(recorder.clock));
    let mut thread = Box::new(Thread::new(recorder, producer));
    match calls_mpi {
        true => thread.state.get_mut().note_caller(),
        false => thread.state.get_mut().producer.define(&Definition::CallsMpi(id, false)),
    }
    thread_slot::fill(thread);
    Some(())
}

/// Ends the part of a thread that is ending. The next new thread takes its ring over.
pub fn detach(thread: Box<Thread>) {
    // In a child, the locks that dropping it takes may be those of threads that are gone.
    if state::mode() == Mode::Off {
        return std::mem::forget(thread);
    }
    contained(|| {
        let (now, mut state) = (thread.now(), thread.state.into_inner());
        backtraces::forget_thread(state.producer.next_request().thread);
        // While MPI is finished no flusher runs, so nothing may be added to the ring.
        if state::mode() == Mode::Recording {
            state.features.accesses.finish(thread.recorder, &mut state.producer);
            state.features.regions(&mut state.producer).close(0);
            state.handles.lock().long_waits.forget(state.producer.next_request().thread, 0);
            state.producer.vacate(now);
            lock(&SPARE_RINGS).push(state.producer);
        }
    });
}

/// Writes everything out, because the process is about to end in this way.
pub fn flush(phase: Phase) {
    if let (Some(recorder), Some(flusher), Mode::Recording) = (RECORDER.get(), FLUSHER.get(), state::mode()) {
        thread_slot::with(|thread: Option<&Thread>| {
            if let Some(state) = thread.and_then(|thread| thread.state.try_borrow_mut().ok()).as_deref_mut() {
                state.features.accesses.finish(recorder, &mut state.producer);
            }
        });
        sampler::flush(false);
        flusher.flush(phase);
    }
}

/// Has the trace written out in `exit`. Later exit handlers may still call MPI, so the recording goes on.
pub fn watch_exit() {
    extern "C" fn exiting() {
        contained(|| if RECORDER.get().is_some() { flush(Phase::Exited) } else { warn_if_bypassed() });
    }
    process::at_exit(exiting);
}

/// Says why nothing was recorded, if the program has used an MPI that comes before this library.
fn warn_if_bypassed() {
    if let Some(name) =
        library::started_ahead_of_us().filter(|_| is_first_rank() && !Config::read(std::env::vars_os()).off)
    {
        say(format!(
            "nothing was recorded, since the MPI in {name} comes before this library. Put libmpitrace.so first in LD_PRELOAD"
        ));
    }
}

/// Whether the launcher has started this process as rank 0, or does not say.
fn is_first_rank() -> bool {
    ["PMIX_RANK", "PMI_RANK", "SLURM_PROCID"].iter().find_map(std::env::var_os).is_none_or(|rank| rank == "0")
}

/// Completes the trace if nothing keeps MPI running any more.
pub fn finish_if_over() {
    let (Some(recorder), Some(flusher)) = (RECORDER.get(), FLUSHER.get()) else { return };
    let is_over = !WORLD.is_running() && lock(&recorder.sessions).is_empty();
    if is_over
        && state::change_mode(Mode::Recording, Mode::Idle)
        && flusher.finish(identity::accelerators())
        && CLOSES.swap(false, Relaxed)
    {
        let folder = flusher.folder_as_typed(&recorder.config);
        say(format!("the trace is in {folder}; next: trace-tools profile {}", quoted(&folder)));
    }
}
