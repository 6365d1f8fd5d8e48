//! A sample of a thread's stack, as its two sources take it.

use trace_format::{Nanos, SampleSource};

use super::stack::Registers;

/// How much of a stack is copied. With its head, [`BUFFERED`] samples fit into a buffer.
pub const STACK_BYTES: usize = (16 << 10) - 128;
pub const BUFFERED: usize = 32;

/// A sample as it was taken.
pub struct Taken<'a> {
    /// On `CLOCK_MONOTONIC`.
    pub at: Nanos,
    /// The thread's processor time since its sampling began.
    pub cpu: Nanos,
    /// How many samples since the one before were left out because the thread was in the kernel.
    pub hidden: u64,
    pub registers: Registers,
    /// The stack, from its pointer upwards.
    pub stack: &'a [u8],
}

/// Samples one thread into a buffer.
pub trait Source: Send {
    fn kind(&self) -> SampleSource;

    /// A descriptor that tells of each new sample, if it has one.
    fn notice(&self) -> Option<std::os::fd::RawFd> {
        None
    }

    /// Gives out the samples that are new, oldest first.
    fn drain(&mut self, take: &mut dyn FnMut(Taken<'_>));
}
