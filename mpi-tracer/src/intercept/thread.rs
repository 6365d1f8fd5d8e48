//! Each thread's recording state, and the guard that records a call only once.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};

use trace_format::ThreadId;
use trace_format::ring::Producer;

use super::{Call, lane};
use crate::options::Options;
use crate::session::{self, Mode};
use crate::sites::{Role, Sites};

/// What a thread owns. When it ends, the next new thread takes this over, ring and all.
pub struct Thread {
    pub producer: Producer,
    pub sites: Sites,
    pub options: Options,
}

/// The one thread-local word: the [`Call`] to use next, with the lowest bit set while it is in use.
/// It has no destructor, so it works in exit handlers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Current(usize);

thread_local! {
    static CURRENT: Cell<Current> = const { Cell::new(Current(0)) };
}

/// A [`Call`] of this thread. They are never freed, and the guard keeps two users from sharing one.
#[derive(Clone, Copy)]
pub struct Held(NonNull<Call>);

// SAFETY: a `Held` moves to another thread only through `SPARE`, once its own thread has ended.
unsafe impl Send for Held {}

impl Deref for Held {
    type Target = Call;

    #[inline(always)]
    fn deref(&self) -> &Call {
        // SAFETY: see the type's documentation.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Held {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Call {
        // SAFETY: see the type's documentation.
        unsafe { self.0.as_mut() }
    }
}

impl Held {
    pub fn new(call: Call) -> Self {
        Self(Box::leak(Box::new(call)).into())
    }

    /// Sets the guard: until the result is dropped, the thread's calls are MPI's own.
    #[inline(always)]
    pub fn enter(self) -> Restore {
        self.as_inside().install()
    }

    #[inline(always)]
    pub fn as_ready(self) -> Current {
        Current(self.0.as_ptr() as usize)
    }

    #[inline(always)]
    fn as_inside(self) -> Current {
        Current(self.0.as_ptr() as usize | 1)
    }
}

/// Puts the thread's word back as it was.
pub struct Restore(Current, *const Cell<Current>);

impl Drop for Restore {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the dropping thread's own word, found once for both uses.
        unsafe { &*self.1 }.set(self.0);
    }
}

#[inline(always)]
pub fn current() -> Current {
    let word = CURRENT.get();
    Current(word.0 | usize::from(lane::is_busy_with(word)))
}

impl Current {
    /// Inside the call that starts MPI.
    pub const STARTING: Self = Self(1);

    #[inline(always)]
    pub fn install(self) -> Restore {
        CURRENT.with(|word| Restore(word.replace(self), word))
    }

    #[inline(always)]
    pub fn bits(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn is_inside(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    fn call(self) -> Option<Held> {
        NonNull::new((self.0 & !1) as *mut Call).map(Held)
    }

    /// The call to use, if the thread has one and is in application code.
    #[inline(always)]
    pub fn ready(self) -> Option<Held> {
        self.call().filter(|_| !self.is_inside())
    }

    /// Notes that the call in progress has raised an error.
    pub fn note_error(self, code: std::ffi::c_int) {
        if let Some(mut call) = self.call().filter(|_| self.is_inside()) {
            call.handled = code;
        }
    }

    pub fn role_of(self, address: usize) -> Option<Role> {
        Some(self.call()?.thread().sites.role(address))
    }
}

/// Runs application code that MPI calls back, so that its calls are recorded one level deeper.
pub fn lifted<T>(callback: usize, work: impl FnOnce() -> T) -> T {
    lane::note_callback(CURRENT.get());
    let current = current();
    let _restore = current.call().map(|mut call| {
        let mut next = if current.is_inside() { call.nested() } else { call };
        next.callback = callback;
        next.as_ready().install()
    });
    work()
}

static SPARE: Mutex<Vec<Held>> = Mutex::new(Vec::new());

/// Gives the calling thread a ring.
#[cold]
pub fn attach() -> Option<Held> {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    // A key's destructor runs when a thread ends, and not when the process exits.
    static ON_END: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: `key` is a valid place to write to.
        (unsafe { libc::pthread_key_create(&mut key, Some(detach)) } == 0).then_some(key)
    });
    let session = session::get()?;
    let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let mut call = match spare {
        Some(call) => call,
        None => Held::new(Call::new(
            session,
            Thread {
                producer: session.flusher.new_producer()?,
                sites: Sites::new(),
                options: Options::default(),
            },
        )),
    };
    crate::flusher::census::note_caller();
    let (id, now) = (THREADS.fetch_add(1, Relaxed), call.now());
    if id > 0 {
        session::share();
    }
    call.thread().producer.adopt(ThreadId(id), now);
    call.thread().options = Options::start(session, ThreadId(id));
    CURRENT.set(call.as_ready());
    if id == 0 {
        // SAFETY: the lane is closed before the thread's storage goes.
        lane::open(call, CURRENT.with(|word| unsafe { &*std::ptr::from_ref(word) }));
    }
    // SAFETY: the key exists.
    ON_END.map(|key| unsafe { libc::pthread_setspecific(key, call.0.as_ptr().cast()) });
    Some(call)
}

unsafe extern "C" fn detach(call: *mut c_void) {
    CURRENT.set(Current(0));
    lane::close();
    if let Some(mut call) = NonNull::new(call.cast()).map(Held).filter(|_| session::mode() != Mode::Off) {
        super::contained(|| {
            // While MPI is finished no flusher runs, so nothing may be added to the ring.
            let recording = session::get().filter(|_| session::mode() != Mode::Idle);
            recording.inspect(|session| crate::options::regions::close(&mut call, session, 0));
            call.thread().options = Options::default();
            if recording.is_some() {
                call.thread().producer.vacate();
                SPARE.lock().unwrap_or_else(PoisonError::into_inner).push(call);
            }
        });
    }
}
