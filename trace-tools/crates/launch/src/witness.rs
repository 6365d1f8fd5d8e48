//! Tells a signal that was sent to the whole job from one that was sent to this process alone.
//!
//! The sender does not tell: Slurm's daemon sends both kinds. So an idle process stands beside the
//! launcher with its signals blocked. What is pending there has reached the launcher too.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{fs, mem, ptr};

/// The idle process. It ends when this is dropped, or when this process dies.
pub struct Witness(Child);

impl Witness {
    pub fn start() -> Option<Self> {
        // The witness is not a copy of this program, which `pkill trace-tools` would reach too.
        let mut command = Command::new("/bin/cat");
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: these calls may be made between `fork` and `exec`, and zeroes are a valid set.
        unsafe {
            command.pre_exec(|| {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_BLOCK, &all, ptr::null_mut());
                Ok(())
            })
        };
        command.spawn().ok().map(Self)
    }

    /// Whether it has been sent this signal since it started.
    pub fn has_seen(&self, signal: i32) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        pending
            .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
