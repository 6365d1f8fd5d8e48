//! While a job runs, the signals that this process gets are meant for the job.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{mem, ptr};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, c_void};

static LAUNCHER: AtomicI32 = AtomicI32::new(0);
static EARLY: AtomicI32 = AtomicI32::new(0);
static INTERRUPTED: AtomicI32 = AtomicI32::new(0);

/// The signal that asked for an end while a job ran, if any did. Who runs many jobs should stop then.
pub fn interrupted() -> Option<i32> {
    Some(INTERRUPTED.load(SeqCst)).filter(|&signal| signal != 0)
}

pub fn send(pid: i32, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}

extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    if !matches!(signal, SIGUSR1 | SIGUSR2) {
        INTERRUPTED.store(signal, SeqCst);
    }
    // SAFETY: the kernel passes a valid `info` to a handler with `SA_SIGINFO`.
    let typed = unsafe { (*info).si_code } == libc::SI_KERNEL && signal != SIGHUP;
    match LAUNCHER.load(SeqCst) {
        0 => EARLY.store(signal, SeqCst),
        // The terminal has signalled the launcher too, which takes a second Ctrl-C for "no cleaning up".
        _ if typed => {}
        launcher => send(launcher, signal),
    }
}

/// Passes signals on until it is dropped.
pub struct Relay(Vec<(c_int, libc::sigaction)>);

impl Relay {
    /// Begins to catch them. Those that are ignored, as under `nohup`, stay so.
    pub fn new() -> Self {
        let catch = |signal| {
            // SAFETY: zeroes are a valid `sigaction`, and the handler only uses atomics and `kill`.
            unsafe {
                let (mut before, mut action): (libc::sigaction, libc::sigaction) =
                    (mem::zeroed(), mem::zeroed());
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, ptr::null(), &mut before);
                if before.sa_sigaction != libc::SIG_IGN {
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
                (signal, before)
            }
        };
        Self([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].map(catch).into())
    }

    /// Names the launcher, which gets any signal that came while it was starting.
    pub fn to(&self, launcher: i32) {
        LAUNCHER.store(launcher, SeqCst);
        if let signal @ 1.. = EARLY.swap(0, SeqCst) {
            send(launcher, signal);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for (signal, before) in &self.0 {
            // SAFETY: this is the action that the kernel gave us.
            unsafe { libc::sigaction(*signal, before, ptr::null_mut()) };
        }
        LAUNCHER.store(0, SeqCst);
    }
}
