//! Does a last piece of work when `SIGTERM` comes, and then exactly what would have happened without that.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use libc::{SIG_DFL, SIG_IGN, SIGTERM, siginfo_t};

use super::loader::{self, Scope};
use super::process::keeping_errno;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, libc::sighandler_t) -> libc::sighandler_t;

struct Installed {
    /// What the program would have called. Our own references may be bound to stubs of the program's,
    /// which lead back to the hooks.
    real: (Sigaction, Signal),
    previous: libc::sigaction,
    work: fn(bool),
    /// A child inherits the handler, and has nothing to do.
    process: u32,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

fn current() -> libc::sigaction {
    // SAFETY: all zeros is a valid action, which the kernel then fills in.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(SIGTERM, std::ptr::null(), &mut action);
        action
    }
}

/// Has `work` run first, if the signal has its default action or a handler whose address `may_precede` accepts.
///
/// `work` is told whether the process is sure to end. It must be async-signal-safe, and bounded in time.
pub fn watch(work: fn(bool), may_precede: impl FnOnce(usize) -> bool) {
    let (previous, process) = (current(), std::process::id());
    let is_replaceable = match previous.sa_sigaction {
        // The first process of a container ignores a signal that has its default action.
        SIG_DFL => process != 1,
        SIG_IGN => false,
        handler => may_precede(handler),
    };
    let [Some(real_sigaction), Some(real_signal)] =
        [c"sigaction", c"signal"].map(|name| Scope::NEXT.symbol(name))
    else {
        return;
    };
    // SAFETY: those functions have these signatures.
    let real = unsafe {
        (
            std::mem::transmute::<usize, Sigaction>(real_sigaction),
            std::mem::transmute::<usize, Signal>(real_signal),
        )
    };
    if is_replaceable && INSTALLED.set(Installed { real, previous, work, process }).is_ok() {
        let flags = if previous.sa_sigaction == SIG_DFL {
            libc::SA_RESTART | libc::SA_ONSTACK
        } else {
            previous.sa_flags
        };
        let ours = libc::sigaction {
            sa_sigaction: handle as Handler as usize,
            sa_flags: flags | libc::SA_SIGINFO,
            ..previous
        };
        // SAFETY: the handler has the signature that its flags say, and this library stays loaded.
        unsafe { libc::sigaction(SIGTERM, &ours, std::ptr::null_mut()) };
        // SAFETY: each has the signature of the function that it stands for, and calls that.
        unsafe {
            loader::redirect(&[
                (c"sigaction", sigaction as Sigaction as usize),
                (c"signal", signal as Signal as usize),
            ]);
        }
    }
}

/// The program's `sigaction`. It is told of the action that ours has replaced, since a program may install
/// its own handler only over the default.
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let Some(Installed { previous, real, .. }) = INSTALLED.get() else { return -1 };
    // SAFETY: these are the program's own arguments, and on success `old` is null or filled in.
    unsafe {
        let result = real.0(number, new, old);
        if result == 0 && !old.is_null() && (*old).sa_sigaction == handle as Handler as usize {
            *old = *previous;
        }
        result
    }
}

/// The same for `signal`.
unsafe extern "C" fn signal(number: c_int, new: libc::sighandler_t) -> libc::sighandler_t {
    let Some(Installed { previous, real, .. }) = INSTALLED.get() else { return libc::SIG_ERR };
    // SAFETY: these are the program's own arguments.
    let old = unsafe { real.1(number, new) };
    if old == handle as Handler as usize { previous.sa_sigaction } else { old }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(Installed { previous, work, process, .. }) = INSTALLED.get() else { return };
    // A program may have installed a handler of its own since, which calls this one and then decides.
    let is_fatal = previous.sa_sigaction == SIG_DFL && current().sa_sigaction == handle as Handler as usize;
    if std::process::id() == *process {
        keeping_errno(|| work(is_fatal));
    }
    // SAFETY: the previous action is put back as it was, or called as its flags say.
    unsafe {
        match previous.sa_sigaction {
            SIG_DFL if is_fatal => {
                libc::sigaction(SIGTERM, previous, std::ptr::null_mut());
                libc::raise(SIGTERM);
            }
            SIG_DFL => {}
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
