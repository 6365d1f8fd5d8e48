//! Samples that the kernel takes by itself, with no signal: the task clock of `perf_event_open`.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use trace_format::{Nanos, SampleSource};

use super::perf::{self, sys};
use super::process::{Tid, page_size};
use super::sample::{STACK_BYTES, Source, Taken};
use super::stack::Registers;

/// What the kernel lets each user lock for each processor, besides the page at the head.
const BUFFER_BYTES: usize = 512 << 10;

/// Frame pointer, stack pointer and instruction pointer; on AArch64 the link register comes second.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 0b111 << 6;
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0b1111 << 29;

/// The mapping keeps the event alive, so the program cannot close a descriptor of ours.
pub struct Buffer {
    head: *mut sys::perf_event_mmap_page,
    page: usize,
    size: usize,
    /// A record that wraps round the buffer's end, put together.
    joined: Vec<u8>,
    /// The period, if the kernel leaves out the samples that fall within itself.
    blind_period: Option<Nanos>,
    /// The processor time of the last sample, unless some have been throttled or lost since.
    last_cpu: Option<Nanos>,
    /// The event's descriptor and its id, if it gives notice of samples.
    notice: Option<(RawFd, u64)>,
}

// SAFETY: the mapping belongs to the process.
unsafe impl Send for Buffer {}

impl Buffer {
    pub fn open_on(thread: Tid, period: Duration) -> io::Result<Self> {
        Self::open(thread, period, false)
    }

    /// The same, for a reader that is to [hear](await_notice) of each sample at once.
    pub fn open_with_notice(thread: Tid, period: Duration) -> io::Result<Self> {
        Self::open(thread, period, true)
    }

    fn open(thread: Tid, period: Duration, gives_notice: bool) -> io::Result<Self> {
        let mut event = perf::event(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_TASK_CLOCK.into());
        event.__bindgen_anon_1.sample_period = period.as_nanos() as u64;
        event.sample_type = u64::from(
            sys::PERF_SAMPLE_TIME
                | sys::PERF_SAMPLE_READ
                | sys::PERF_SAMPLE_REGS_USER
                | sys::PERF_SAMPLE_STACK_USER,
        );
        // The clock's own count stops while the kernel throttles the event. This time goes on.
        event.read_format = sys::PERF_FORMAT_TOTAL_TIME_RUNNING.into();
        (event.sample_regs_user, event.sample_stack_user) = (REGISTERS, STACK_BYTES as u32);
        event.__bindgen_anon_2.wakeup_events = gives_notice.into();
        event.clockid = libc::CLOCK_MONOTONIC;
        event.set_use_clockid(1);
        // Where it is allowed, time in the kernel is sampled too, as the code that entered it.
        let (file, blind_period) = match perf::open_on(thread, event, None) {
            Ok(file) => (file, None),
            Err(_) => (
                perf::open_on(thread, perf::without_kernel(event), None)?,
                Some(Nanos(period.as_nanos() as u64)),
            ),
        };
        let page = page_size();
        for size in [BUFFER_BYTES, BUFFER_BYTES / 4] {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: this makes a new mapping.
            let head = unsafe {
                libc::mmap(std::ptr::null_mut(), page + size, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
            };
            if head != libc::MAP_FAILED {
                let (head, last_cpu) = (head.cast(), Some(Nanos(0)));
                let id = perf::id_of(file.as_raw_fd()).filter(|_| gives_notice);
                let notice = id.map(|id| (file.into_raw_fd(), id));
                return Ok(Self { head, page, size, joined: Vec::new(), blind_period, last_cpu, notice });
            }
        }
        Err(io::Error::last_os_error())
    }
}

/// Waits until one of these descriptors tells of a sample, if there are any, but no longer than `limit`.
pub fn await_notice(notices: &[RawFd], limit: Duration) {
    let mut watched =
        Vec::from_iter(notices.iter().map(|&fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }));
    if !watched.is_empty() {
        // SAFETY: the array has that length. A descriptor that is the program's by now loses nothing to this.
        unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, limit.as_millis().max(1) as _) };
    }
}

impl Source for Buffer {
    fn notice(&self) -> Option<RawFd> {
        self.notice.map(|(descriptor, _)| descriptor)
    }

    fn kind(&self) -> SampleSource {
        SampleSource::Perf
    }

    fn drain(&mut self, take: &mut dyn FnMut(Taken<'_>)) {
        // SAFETY: these are the two positions that we share with the kernel.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.head).data_head),
                AtomicU64::from_ptr(&raw mut (*self.head).data_tail),
            )
        };
        let data = self.head.cast::<u8>().wrapping_add(self.page);
        // SAFETY: it is given only parts of the buffer between the two positions, which the kernel leaves alone.
        let bytes =
            |start: usize, length: usize| unsafe { std::slice::from_raw_parts(data.add(start), length) };
        let (mut at, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        while at < end {
            let start = at as usize % self.size;
            let &[a, b, c, d, _, _, low, high] = bytes(start, 8) else { break };
            let length = usize::from(u16::from_ne_bytes([low, high])).max(8);
            let mut record = bytes(start, length.min(self.size - start));
            if record.len() < length {
                self.joined = [record, bytes(0, length - record.len())].concat();
                record = &self.joined;
            }
            // The only other records are those about throttled and lost samples.
            let is_sample = u32::from_ne_bytes([a, b, c, d]) == sys::PERF_RECORD_SAMPLE;
            let before = self.last_cpu.take();
            if is_sample && let Some(mut taken) = parse(&record[8..]) {
                if let Some((period, before)) = self.blind_period.zip(before) {
                    let periods = ((taken.cpu - before).0 + period.0 / 2) / period.0;
                    taken.hidden = periods.saturating_sub(1);
                }
                self.last_cpu = Some(taken.cpu);
                take(taken);
            }
            at += length as u64;
            tail.store(at, Ordering::Release);
        }
    }
}

fn parse(mut record: &[u8]) -> Option<Taken<'_>> {
    fn word(record: &mut &[u8]) -> Option<u64> {
        Some(u64::from_ne_bytes(record.split_off(..8)?.try_into().ok()?))
    }
    let record = &mut record;
    let (at, _count, cpu) = (Nanos(word(record)?), word(record)?, Nanos(word(record)?));
    word(record).filter(|&abi| abi == sys::PERF_SAMPLE_REGS_ABI_64.into())?;
    let frame = word(record)?;
    let link = if cfg!(target_arch = "aarch64") { word(record)? } else { 0 };
    let registers = Registers { frame, link, stack: word(record)?, instruction: word(record)? };
    let room = word(record)? as usize;
    let stack = record.split_off(..room)?;
    Some(Taken { at, cpu, hidden: 0, registers, stack: stack.get(..word(record).unwrap_or(0) as usize)? })
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing refers to it any more.
        unsafe { libc::munmap(self.head.cast(), self.page + self.size) };
        // The program may have closed the descriptor, and been given its number for another.
        if let Some((descriptor, _)) =
            self.notice.filter(|&(descriptor, id)| perf::id_of(descriptor) == Some(id))
        {
            // SAFETY: it is still ours.
            unsafe { libc::close(descriptor) };
        }
    }
}
