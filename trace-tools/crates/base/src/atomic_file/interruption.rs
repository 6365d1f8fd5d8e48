//! Removes half-written outputs when a signal ends the process, since no destructor runs then.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, mem, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::embedded::Work;

/// A folder may gain a file while it is being emptied.
const ATTEMPTS: usize = 10;

/// The files and folders to remove. An interruption waits for whoever holds this.
pub(super) fn partial_outputs() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, Ctrl-C, a lost terminal and a batch system's time limit leave no partial output.
/// Signals that are ignored, as under `nohup`, stay so. Within another program, the signals are that program's.
pub(super) fn clean_up_on_signals() -> io::Result<()> {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if Work::current().is_some() || WATCHING.swap(true, Relaxed) {
        return Ok(());
    }
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&it| !is_ignored(it)))?;
    thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        let paths = partial_outputs();
        for path in paths.iter() {
            for _ in (0..ATTEMPTS).take_while(|_| path.exists()) {
                _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
        _ = emulate_default_handler(signal);
    })?;
    Ok(())
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
