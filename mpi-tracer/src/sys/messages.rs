//! The library's messages.

use std::fmt::Display;
use std::io::Write;
use std::mem::MaybeUninit;

use super::process::without_signals;

/// Prints one line to stderr, in one piece. A stderr that is closed or full does the application no harm.
pub fn say(message: impl Display) {
    let text: String = message.to_string().chars().map(|c| if c.is_control() { '?' } else { c }).collect();
    without_signals(|| {
        let signal = match std::io::stderr()
            .write_all(format!("mpitrace: {text}\n").as_bytes())
            .map_err(|e| e.raw_os_error())
        {
            Err(Some(libc::EPIPE)) => libc::SIGPIPE,
            Err(Some(libc::EFBIG)) => libc::SIGXFSZ,
            _ => return,
        };
        let mut raised = MaybeUninit::uninit();
        // SAFETY: the set is filled before it is used. This takes back the signal that the write raised.
        unsafe {
            libc::sigemptyset(raised.as_mut_ptr());
            libc::sigaddset(raised.as_mut_ptr(), signal);
            libc::sigtimedwait(
                raised.as_ptr(),
                std::ptr::null_mut(),
                &libc::timespec { tv_sec: 0, tv_nsec: 0 },
            );
        }
    });
}

/// `text` as one word of a shell command.
pub fn quoted(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "/._-+,:@%".contains(c);
    if text.chars().all(plain) { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
