//! A signal handler that the program cannot see, over the default action or over a handler of a runtime.
//!
//! A program may install its own handler only over the default, or keep the old action to put it back. So its
//! `sigaction` and `signal` tell it of the action beneath ours, and ours goes back on top when that one returns.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_IGN, siginfo_t};

use super::loader::hooks::{Hook, is_own_process};
use super::process::thread_id;

pub type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, libc::sighandler_t) -> libc::sighandler_t;

struct Installed {
    real: Sigaction,
    handler: Handler,
    signals: Vec<Watched>,
}

/// One signal for which we have a handler, or would have if it had its default action.
pub struct Watched {
    number: c_int,
    /// The action of a runtime that it had at first, if any.
    of_runtime: Option<libc::sigaction>,
    /// Whether that is the action beneath ours, and not the default.
    covers_runtime: AtomicBool,
    /// Whether we have made way for good.
    has_yielded: AtomicBool,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

// SAFETY: each has the signature of the function that it stands for, and calls that.
static SIGACTION: Hook = unsafe { Hook::new(c"sigaction", sigaction as *const ()) };
// SAFETY: as above.
static SIGNAL: Hook = unsafe { Hook::new(c"signal", signal as *const ()) };
/// What hides the handler. They must be in place before it is [installed](install).
pub static HOOKS: [&Hook; 2] = [&SIGACTION, &SIGNAL];

/// Installs `handler` for those of the `signals` that have their default action, or a handler whose address
/// `is_a_runtimes` accepts. It must be async-signal-safe.
pub fn install(signals: &[c_int], handler: Handler, is_a_runtimes: impl Fn(usize) -> bool) {
    // SAFETY: it has this signature.
    let Some(real) = (unsafe { SIGACTION.real::<Option<Sigaction>>() }) else { return };
    let watched = |&number: &c_int| {
        let is_replaceable = |action: &libc::sigaction| {
            ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction) && is_a_runtimes(action.sa_sigaction)
        };
        let of_runtime = Some(current(real, number)).filter(is_replaceable);
        Watched { number, of_runtime, covers_runtime: false.into(), has_yielded: false.into() }
    };
    let signals = signals.iter().map(watched).collect();
    let installed = INSTALLED.get_or_init(|| Installed { real, handler, signals });
    installed.signals.iter().for_each(|watched| watched.cover(installed));
}

fn default_action() -> libc::sigaction {
    // SAFETY: all zeros is the default action.
    unsafe { std::mem::zeroed() }
}

fn current(real: Sigaction, number: c_int) -> libc::sigaction {
    let mut action = default_action();
    // SAFETY: this only fills in the action.
    unsafe { real(number, std::ptr::null(), &mut action) };
    action
}

impl Watched {
    pub fn of(number: c_int) -> Option<&'static Self> {
        INSTALLED.get()?.signals.iter().find(|watched| watched.number == number)
    }

    /// Whether the signal comes straight to our handler. If not, the program has one of its own.
    pub fn is_ours(&self) -> bool {
        let is_on_top = |installed: &Installed| {
            current(installed.real, self.number).sa_sigaction == installed.handler as usize
        };
        self.has_yielded.load(SeqCst) || INSTALLED.get().is_some_and(is_on_top)
    }

    pub fn covers_default(&self) -> bool {
        !self.covers_runtime.load(SeqCst)
    }

    fn beneath(&self) -> libc::sigaction {
        self.of_runtime.filter(|_| !self.covers_default()).unwrap_or_else(default_action)
    }

    /// Puts our handler on top, if the present action is one that it may cover.
    fn cover(&self, installed: &Installed) {
        let present = current(installed.real, self.number).sa_sigaction;
        let is_runtimes = self.of_runtime.is_some_and(|action| action.sa_sigaction == present);
        if !(present == SIG_DFL || is_runtimes) || self.has_yielded.load(SeqCst) || !is_own_process() {
            return;
        }
        self.covers_runtime.store(is_runtimes, SeqCst);
        let mut ours = libc::sigaction {
            sa_sigaction: installed.handler as usize,
            sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART,
            ..default_action()
        };
        // SAFETY: the handler has the signature that its flags say, and this library stays loaded.
        unsafe {
            libc::sigfillset(&mut ours.sa_mask);
            (installed.real)(self.number, &ours, std::ptr::null_mut());
        }
    }

    /// Puts back the action beneath ours, and has the same signal come again as soon as our handler returns.
    /// That action then sees the interrupted code with no frame of ours, and so does a core file.
    pub fn deliver_again(&self, info: &siginfo_t) {
        let Some(installed) = INSTALLED.get() else { return };
        let is_first = !is_own_process() || !self.has_yielded.swap(true, SeqCst);
        // SAFETY: the action is as it was before ours, and the kernel only reads `info`.
        unsafe {
            if is_first {
                (installed.real)(self.number, &self.beneath(), std::ptr::null_mut());
            }
            let (process, info) = (libc::getpid(), std::ptr::from_ref(info));
            if libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread_id(), self.number, info) != 0 {
                libc::raise(self.number);
            }
        }
    }

    /// Calls the runtime's handler beneath ours, if there is one.
    ///
    /// # Safety
    /// The arguments must be those that our handler was given.
    pub unsafe fn call_beneath(&self, info: *mut siginfo_t, context: *mut c_void) {
        let beneath = self.beneath();
        // SAFETY: it is called as its flags say.
        unsafe {
            match beneath.sa_sigaction {
                SIG_DFL => {}
                handler if beneath.sa_flags & libc::SA_SIGINFO != 0 => {
                    std::mem::transmute::<usize, Handler>(handler)(self.number, info, context);
                }
                handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(self.number),
            }
        }
    }
}

/// The program's `sigaction`.
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: these are the program's own arguments.
    let result = unsafe { SIGACTION.real::<Sigaction>()(number, new, old) };
    let Some(installed) = INSTALLED.get() else { return result };
    if let Some(watched) = Watched::of(number).filter(|_| result == 0) {
        // SAFETY: the call has succeeded, so `old` is null or filled in.
        let old = unsafe { old.as_mut() };
        if let Some(old) = old.filter(|old| old.sa_sigaction == installed.handler as usize) {
            *old = watched.beneath();
        }
        watched.cover(installed);
    }
    result
}

/// The program's `signal`.
unsafe extern "C" fn signal(number: c_int, new: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: these are the program's own arguments.
    let old = unsafe { SIGNAL.real::<Signal>()(number, new) };
    let Some((installed, watched)) = INSTALLED.get().zip(Watched::of(number)) else { return old };
    let shown = if old == installed.handler as usize { watched.beneath().sa_sigaction } else { old };
    watched.cover(installed);
    shown
}
