//! The recording's life: from the first call that starts MPI to the last that ends it.

use std::cell::UnsafeCell;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

use trace_format::{Clock, ClockReading, Definitions, Header, Phase, Process, Ticks, WorldRank};

use crate::abi::{Abi, Arg, Group, Handle, library};
use crate::config::Config;
use crate::flusher::Link;
use crate::handles::Handles;
use crate::intercept::lane;
use crate::warn::{quoted, say};
use crate::{clock, identity};

/// How calls are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    /// MPI is not running: calls are forwarded, and one that starts it starts the recording.
    Idle,
    /// Recording one thread, with no option on but stacks: the fast path.
    Plain,
    /// Recording with the tables locked, and with whatever options are on.
    Careful,
    /// Forwarding only, for good: after a failure, and in a forked child.
    Off,
}

static MODE: AtomicU8 = AtomicU8::new(Mode::Idle as u8);
static SESSION: OnceLock<Session> = OnceLock::new();

/// Of failures to write, only so many ranks warn.
const WARNING_RANKS: u32 = 4;

/// This process's recording.
pub struct Session {
    pub abi: &'static Abi,
    pub config: Config,
    pub clock: Clock,
    pub rank: WorldRank,
    pub world_size: u32,
    pub flusher: Link,
    /// Whether the closing line is still to be printed.
    closes: AtomicBool,
    users: Mutex<Users>,
    handles: Tables,
}

struct Tables(UnsafeCell<Handles>);

// SAFETY: `intercept` gives the tables to one thread at a time.
unsafe impl Sync for Tables {}

/// What keeps MPI running.
#[derive(Default)]
pub struct Users {
    pub world: bool,
    pub sessions: Vec<Handle>,
}

/// What is noted before the call that starts MPI.
pub struct Beginning {
    clock: Clock,
    reading: ClockReading,
    directory: PathBuf,
}

impl Beginning {
    pub fn now() -> Self {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| std::panic::set_hook(Box::new(|panic| say(panic))));
        crate::flusher::census::note_early_threads();
        let clock = clock::choose();
        Self { clock, directory: std::env::current_dir().unwrap_or_default(), reading: clock::reading(clock) }
    }
}

#[inline(always)]
pub fn mode() -> Mode {
    // SAFETY: only modes are stored there.
    unsafe { std::mem::transmute::<u8, Mode>(MODE.load(Ordering::SeqCst)) }
}

fn change_mode(from: Mode, to: Mode) -> bool {
    let changed = MODE.compare_exchange(from as u8, to as u8, Ordering::SeqCst, Ordering::Relaxed).is_ok();
    if from == Mode::Plain {
        lane::close();
    }
    changed
}

/// Leaves the fast path, which takes no locks.
pub fn share() {
    change_mode(Mode::Plain, Mode::Careful);
}

pub fn get() -> Option<&'static Session> {
    SESSION.get()
}

impl Session {
    pub fn handles(&self) -> NonNull<Handles> {
        NonNull::new(self.handles.0.get()).expect("a field has an address")
    }

    pub fn users(&self) -> MutexGuard<'_, Users> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What every rank has, and its header defines.
    pub fn predefined(&self) -> Definitions {
        Definitions::predefined(self.rank, self.world_size)
    }
}

/// The group that world ranks are ranks of.
pub fn world_group() -> Option<Group<'static>> {
    let (abi, users) = get().map(|session| (session.abi, session.users()))?;
    if users.world {
        Some(abi.ask.group(abi.constants.comm_world))
    } else {
        abi.ask.session_world(*users.sessions.last()?)
    }
}

/// Starts or resumes the recording once MPI has started, with `MPI_Session_init` if its result is
/// given. Gives the start and end of that call.
pub fn start(before: Beginning, session: Option<Arg>) -> Option<(Ticks, Ticks)> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    let opened = before.reading;
    let (clock, end) = match get() {
        _ if mode() == Mode::Off => return None,
        Some(earlier) => {
            if mode() == Mode::Idle && earlier.flusher.resume() {
                change_mode(Mode::Idle, Mode::Careful);
            }
            (earlier.clock, clock::now(earlier.clock))
        }
        None => open(before, session).or_else(|| {
            stop();
            None
        })?,
    };
    Some((clock.ticks(opened), end))
}

fn open(before: Beginning, session: Option<Arg>) -> Option<(Clock, Ticks)> {
    let mpi = library::find()?;
    let Some(abi) = mpi.abi() else {
        if ["PMIX_RANK", "PMI_RANK", "SLURM_PROCID"]
            .iter()
            .find_map(std::env::var_os)
            .is_none_or(|rank| rank == "0")
        {
            let name = mpi.module.name.to_string_lossy();
            say(format!(
                "{name} is not Open MPI, a relative of MPICH or the standard ABI, so nothing is recorded"
            ));
        }
        return None;
    };
    let world = match session {
        Some(session) => abi.ask.session_world(abi.handle_at(session, 0)?)?,
        None => abi.ask.group(abi.constants.comm_world),
    };
    let (rank, world_size) =
        (WorldRank(abi.ask.group_rank(world.handle())), abi.ask.group_size(world.handle()));
    let config = Config::read(std::env::vars_os());
    if rank.0 == 0 {
        config.warnings.iter().for_each(say);
    }
    let mut header = Header {
        rank,
        world_size,
        run_key: identity::run_key(),
        job_id: identity::job_id(),
        array_task: identity::array_task(),
        job_step: identity::job_step(),
        user: identity::user(),
        token: identity::token(),
        wrong_launcher: identity::wrong_launcher(world_size),
        spawned: session.is_none() && abi.ask.parent() != abi.constants.comm_null,
        host: config.host.clone().unwrap_or_else(identity::host),
        process: Process::current(),
        command: identity::command(),
        mpi: abi.ask.library_version(),
        thread_multiple: session.is_some() || abi.ask.thread_level() == abi.constants.thread_multiple,
        affinity: identity::affinity(),
        settings: config.accepted.clone(),
        retention: config.retention,
        opened: before.reading,
        nonce: RandomState::new().hash_one(before.reading.realtime),
        ..Header::default()
    };
    header.clock = clock::coarsened(before.clock, before.reading, clock::reading(before.clock));
    let (clock, careful, closes) =
        (header.clock, header.thread_multiple, rank.0 == 0 && !header.spawned && !config.quiet);
    let warns = rank.0 < WARNING_RANKS;
    crate::options::prepare(&config.options);
    let (flusher, ready) = Link::start(header, &config, &before.directory, warns)?;
    let (users, handles) = (Mutex::default(), Tables(UnsafeCell::default()));
    SESSION
        .set(Session { abi, config, clock, rank, world_size, flusher, closes: closes.into(), users, handles })
        .ok()?;

    extern "C" fn in_child() {
        stop();
    }
    // SAFETY: the handler only stores two words. A child shares the rings' files and has no flusher.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    change_mode(Mode::Idle, if careful { Mode::Careful } else { Mode::Plain }).then_some((clock, ready))
}

/// Ends the recording for good, and says whether it was going on.
pub fn stop() -> bool {
    let was = MODE.swap(Mode::Off as u8, Ordering::SeqCst);
    lane::close();
    was != Mode::Off as u8
}

/// Ends the recording for a reason that is not the flusher's.
#[cold]
pub fn give_up(reason: &str) {
    if stop()
        && let Some(session) = get()
    {
        session.flusher.abandon(reason);
    }
}

/// Writes everything out, because the process is about to end in this way.
pub fn flush(phase: Phase) {
    if let Some(session) = get().filter(|_| matches!(mode(), Mode::Plain | Mode::Careful)) {
        crate::options::sampler::flush(session, false);
        session.flusher.flush(phase);
    }
}

/// Runs in `exit`. Later exit handlers may still call MPI, so the recording goes on.
pub fn exiting() {
    flush(Phase::Exited);
}

/// Completes the trace if nothing keeps MPI running any more.
#[cold]
pub fn finish_if_over() {
    let Some(session) = get() else { return };
    let over = Some(session.users()).is_some_and(|users| !users.world && users.sessions.is_empty());
    if over
        && (change_mode(Mode::Plain, Mode::Idle) || change_mode(Mode::Careful, Mode::Idle))
        && session.flusher.finish(identity::accelerators())
        && session.closes.swap(false, Ordering::Relaxed)
    {
        let folder = session.flusher.folder_as_typed(&session.config);
        say(format!("the trace is in {folder}; next: trace-tools profile {}", quoted(&folder)));
    }
}
