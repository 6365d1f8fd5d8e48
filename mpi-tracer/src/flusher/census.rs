//! Counts the process's threads, to tell whether one that is outside MPI could still call it.
//!
//! The pools of OpenMP and of maths libraries sleep on a lock with no time limit, and only another
//! thread of the process can wake them. While all the others wait in MPI, they are as good as absent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::sys::lock;
use crate::sys::process::{Tid, thread_file, thread_id};

/// A pool that rests for less than this between two loops is still at work.
const REST: Duration = Duration::from_millis(500);

/// The program's other threads before MPI started. Unlike MPI's helpers, they may come to call it.
static EARLY: OnceLock<BTreeSet<Tid>> = OnceLock::new();
/// The threads that have called MPI. The trace says what those are doing.
static CALLERS: Mutex<BTreeSet<Tid>> = Mutex::new(BTreeSet::new());

/// Is called just before MPI starts.
pub fn note_early_threads() {
    EARLY.get_or_init(|| &threads() - &BTreeSet::from([thread_id()]));
}

/// Is called at a thread's first call of MPI.
pub fn note_caller() {
    lock(&CALLERS).insert(thread_id());
}

/// The threads of the process.
pub fn all_threads() -> BTreeSet<Tid> {
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
}

/// Whether a thread lives, and is not the tracer's own.
pub fn is_programs(thread: Tid) -> bool {
    thread_file(thread, "comm").is_some_and(|name| !name.starts_with("mpitrace"))
}

fn threads() -> BTreeSet<Tid> {
    all_threads().into_iter().filter(|&thread| is_programs(thread)).collect()
}

/// Just after MPI has started: the thread that has started it, and MPI's helpers.
pub fn made_by_mpi() -> BTreeSet<Tid> {
    &threads() - EARLY.get().unwrap_or(&BTreeSet::new())
}

/// Whether a thread's `syscall` file shows a wait with no time limit for a futex of this process.
fn is_endless_wait(syscall: &str) -> bool {
    let words: Vec<_> = syscall.split_whitespace().collect();
    let [number, _address, operation, _value, "0x0", ..] = words[..] else { return false };
    let Ok(operation) = i32::from_str_radix(operation.trim_start_matches("0x"), 16) else { return false };
    let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    number.parse() == Ok(libc::SYS_futex)
        && operation & libc::FUTEX_PRIVATE_FLAG != 0
        && matches!(command, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
}

/// How often a thread has gone to sleep, if it is now in a sleep that only another thread can end.
fn endless_sleep(thread: Tid) -> Option<u64> {
    thread_file(thread, "syscall").filter(|syscall| is_endless_wait(syscall))?;
    let status = thread_file(thread, "status")?;
    status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?.trim().parse().ok()
}

pub struct Census {
    /// The thread that started MPI, and MPI's helpers.
    founders: BTreeSet<Tid>,
    /// Sleepers matter only under `MPI_THREAD_MULTIPLE`.
    seeks_sleepers: bool,
    /// Which of its sleeps each sleeper was in at the last count, and when that one was first seen.
    sleeps: BTreeMap<Tid, (u64, Instant)>,
}

impl Census {
    /// Is called just after MPI has started.
    pub fn start(thread_multiple: bool) -> Self {
        Self { founders: made_by_mpi(), seeks_sleepers: thread_multiple, sleeps: BTreeMap::new() }
    }

    pub fn founders(&self) -> u32 {
        self.founders.len() as u32
    }

    /// The threads now, without those that have never called MPI and stay asleep. The founders always count, so
    /// that the rest are the program's even after `MPI_Finalize` has ended MPI's helpers.
    pub fn count(&mut self) -> u32 {
        let mut callers = lock(&CALLERS).clone();
        let threads = threads();
        for ended in callers.difference(&threads) {
            lock(&CALLERS).remove(ended);
        }
        if self.seeks_sleepers {
            callers.extend(&self.founders);
            let sleep = |&thread: &Tid| {
                let number = endless_sleep(thread)?;
                // A thread that has been awake since the last count may have woken another.
                let same = self.sleeps.get(&thread).copied().filter(|(before, _)| *before == number);
                Some((thread, same.unwrap_or((number, Instant::now()))))
            };
            self.sleeps = threads.difference(&callers).filter_map(sleep).collect();
        }
        let asleep = self.sleeps.values().filter(|(_, since)| since.elapsed() >= REST).count();
        (threads.union(&self.founders).count() - asleep) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_futex_without_a_time_limit_is_an_endless_wait() {
        let futex = |operation, limit| format!("{} 0x7f10 {operation} 0x0 {limit} 0x0 0x0", libc::SYS_futex);
        assert!(is_endless_wait(&futex("0x80", "0x0")) && is_endless_wait(&futex("0x189", "0x0")));
        assert!(!is_endless_wait(&futex("0x189", "0x7f20")), "it has a time limit");
        assert!(!is_endless_wait(&futex("0x109", "0x0")), "another process can end it");
        assert!(!is_endless_wait("running") && !is_endless_wait("0 0x3 0x80 0x1 0x0 0x0 0x0"));
    }
}
