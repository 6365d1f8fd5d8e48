//! While a job runs, the signals that this process gets are meant for the job, which must get each once.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{mem, ptr};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};

use super::witness::Witness;

/// How long a batch system may take to go through a job's processes with one signal.
const SPREAD: Duration = Duration::from_millis(200);

/// The pipe into which the handler writes each signal's number.
static CAUGHT: AtomicI32 = AtomicI32::new(-1);
/// The launcher's id, or 0 once it has ended.
static LAUNCHER: AtomicI32 = AtomicI32::new(0);
static INTERRUPTED: AtomicI32 = AtomicI32::new(0);

/// The signal that asked for an end while a job ran, if any did. Who runs many jobs should stop then.
pub fn interrupted() -> Option<i32> {
    Some(INTERRUPTED.load(SeqCst)).filter(|&signal| signal != 0)
}

pub fn send(pid: i32, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}

extern "C" fn catch(signal: c_int) {
    if !matches!(signal, SIGUSR1 | SIGUSR2) {
        INTERRUPTED.store(signal, SeqCst);
    }
    // SAFETY: one byte is read from the array.
    unsafe { libc::write(CAUGHT.load(SeqCst), [signal as u8].as_ptr().cast(), 1) };
}

/// Passes signals on until it is dropped.
pub struct Relay {
    earlier_actions: Vec<(c_int, libc::sigaction)>,
    inlet: Option<PipeWriter>,
    outlet: PipeReader,
    witness: Option<Witness>,
    thread: Option<JoinHandle<()>>,
}

impl Relay {
    /// Begins to catch them. Those that are ignored, as under `nohup`, stay so.
    pub fn new() -> io::Result<Self> {
        let (outlet, inlet) = io::pipe()?;
        CAUGHT.store(inlet.as_raw_fd(), SeqCst);
        let install = |signal| {
            // SAFETY: zeroes are a valid `sigaction`, and the handler only uses atomics and `write`.
            unsafe {
                let (mut before, mut action): (libc::sigaction, libc::sigaction) =
                    (mem::zeroed(), mem::zeroed());
                action.sa_sigaction = catch as *const () as usize;
                action.sa_flags = libc::SA_RESTART;
                libc::sigaction(signal, ptr::null(), &mut before);
                if before.sa_sigaction != libc::SIG_IGN {
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
                (signal, before)
            }
        };
        let earlier_actions = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].map(install).into();
        Ok(Self { earlier_actions, inlet: Some(inlet), outlet, witness: Witness::start(), thread: None })
    }

    /// Names the launcher, which also gets any signal that came while it was starting.
    pub fn to(&mut self, launcher: i32) -> io::Result<()> {
        LAUNCHER.store(launcher, SeqCst);
        // What the witness has seen so far may have come before the launcher was there.
        let witness = if is_readable(&self.outlet) { Witness::start() } else { self.witness.take() };
        let outlet = self.outlet.try_clone()?;
        self.thread = Some(thread::Builder::new().spawn(move || pass_on(outlet, witness))?);
        Ok(())
    }
}

/// Sends the launcher each caught signal that has not reached it by itself, until the pipe is closed.
fn pass_on(mut caught: PipeReader, mut witness: Option<Witness>) {
    let mut signals = [0; 64];
    while let Ok(1) = caught.read(&mut signals[..1]) {
        thread::sleep(SPREAD);
        // Signals that come together, as a hang-up and a request to end do, are judged together.
        let more = if is_readable(&caught) { caught.read(&mut signals[1..]).unwrap_or(0) } else { 0 };
        let launcher @ 1.. = LAUNCHER.load(SeqCst) else { return };
        let earlier = mem::replace(&mut witness, Witness::start());
        // A launcher that has left the process group is not reached by a signal to that.
        // SAFETY: these calls touch no memory.
        let beside_launcher = earlier.filter(|_| unsafe { libc::getpgid(launcher) == libc::getpgrp() });
        for signal in signals[..=more].iter().map(|&signal| c_int::from(signal)) {
            if !beside_launcher.as_ref().is_some_and(|witness| witness.has_seen(signal)) {
                send(launcher, signal);
            }
        }
    }
}

fn is_readable(pipe: &PipeReader) -> bool {
    let mut query = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry at that address.
    unsafe { libc::poll(&mut query, 1, 0) == 1 }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for (signal, before) in &self.earlier_actions {
            // SAFETY: this is the action that the kernel gave us.
            unsafe { libc::sigaction(*signal, before, ptr::null_mut()) };
        }
        LAUNCHER.store(0, SeqCst);
        CAUGHT.store(-1, SeqCst);
        self.inlet = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
