//! Takes the stack of another thread without disturbing it: from `/proc` if it sleeps, and by a sample of
//! `perf_event_open` if it runs.

use std::time::Duration;

use trace_format::Backtrace;

use super::walk::{Start, Walk, Walker};
use super::{Subject, frames};
use crate::sys::process::{Tid, thread_file};
use crate::sys::sample::{Source, Taken};
use crate::sys::sample_buffer::Buffer;
use crate::sys::stack::Registers;

/// The processor time until a sample, and the wait before the next attempt.
const PERIOD: Duration = Duration::from_millis(1);
/// A thread that runs may have to wait its turn for a processor first.
const ATTEMPTS: usize = 50;
/// So many walks are made at most, in search of one that comes to the stack's end.
const WALKS: usize = 3;

/// The thread's stack, unless it runs and the system allows no samples.
pub fn of(subject: Subject) -> Option<Backtrace> {
    let (mut samples, mut best, mut walks) = (None, None, 0);
    for _ in 0..ATTEMPTS {
        let seen = match sleeping_at(subject.tid) {
            Some(registers) => {
                let seen = take(subject, |walker| walker.walk_without_frame_pointer(registers));
                seen.filter(|_| sleeping_at(subject.tid).is_some_and(|now| now.stack == registers.stack))
            }
            None => {
                let buffer =
                    samples.get_or_insert_with(|| Buffer::open_on(subject.tid, PERIOD).ok()).as_mut();
                std::thread::sleep(PERIOD);
                buffer.and_then(newest_sample).and_then(|(registers, copy)| {
                    take(subject, |walker| walker.walk(Start { registers, copy: &copy }))
                })
            }
        };
        walks += usize::from(seen.is_some());
        best = seen.or(best);
        if walks == WALKS || best.as_ref().is_some_and(|best| best.cut.is_none()) {
            break;
        }
    }
    best
}

fn take(subject: Subject, walk: impl FnOnce(&mut Walker) -> Walk) -> Option<Backtrace> {
    let mut walker = Walker::new()?;
    Some(frames::backtrace(&walk(&mut walker), subject.python, &mut walker))
}

/// The stack pointer and the instruction of a thread that sleeps, which end its `syscall` file.
fn sleeping_at(thread: Tid) -> Option<Registers> {
    let text = thread_file(thread, "syscall")?;
    let mut numbers =
        text.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    Some(Registers { instruction: numbers.next()??, stack: numbers.next()??, ..Registers::default() })
}

fn newest_sample(buffer: &mut Buffer) -> Option<(Registers, Vec<u8>)> {
    let mut newest = None;
    buffer.drain(&mut |taken: Taken<'_>| newest = Some((taken.registers, taken.stack.to_vec())));
    newest
}
