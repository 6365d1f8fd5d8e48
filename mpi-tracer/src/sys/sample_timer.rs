//! Samples by signal, where `perf_event_open` is forbidden.
//!
//! The timer runs on the thread's processor time, so it does not fire while the thread is blocked.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trace_format::{Nanos, SampleSource};

use super::sample::{BUFFERED, STACK_BYTES, Source, Taken};
use super::stack::{self, Registers};
use super::{clock, machine, process};

struct Slot {
    at: Nanos,
    cpu: Nanos,
    registers: Registers,
    length: usize,
    stack: Box<[u8]>,
}

/// A ring that the handler fills and the sampler empties.
struct Slots {
    slots: Vec<UnsafeCell<Slot>>,
    filled: AtomicUsize,
    emptied: AtomicUsize,
    bounds: Range<u64>,
    cpu_at_start: Nanos,
}

// SAFETY: the two counts give each slot to one side at a time.
unsafe impl Sync for Slots {}

thread_local! {
    /// A reference of the thread's own, which the handler uses.
    static SLOTS: Cell<*const Slots> = const { Cell::new(std::ptr::null()) };
}

pub struct Timer {
    /// None once the program has taken the signal for itself.
    id: Option<usize>,
    signal: c_int,
    slots: Arc<Slots>,
}

fn handler_of(signal: c_int) -> usize {
    // SAFETY: all zeros is a valid `sigaction`, and this only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn ours() -> usize {
    handle as extern "C" fn(_, _, _) as usize
}

/// Takes a signal that has no handler. `SIGURG` comes first since it is ignored by default, and so
/// stays harmless if the program later resets all its signals.
fn take_signal() -> Option<c_int> {
    let mut signals = [libc::SIGURG].into_iter().chain((libc::SIGRTMIN() + 8..libc::SIGRTMAX() - 4).rev());
    // SAFETY: all zeros is a valid set and a valid `sigaction`, and the handler is safe in a signal.
    unsafe {
        let (mut blocked, mut action) = (std::mem::zeroed(), std::mem::zeroed::<libc::sigaction>());
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        // A program that blocks a signal may be waiting for it with `sigwait`.
        let signal =
            signals.find(|&it| handler_of(it) == libc::SIG_DFL && libc::sigismember(&blocked, it) == 0)?;
        (action.sa_sigaction, action.sa_flags) = (ours(), libc::SA_SIGINFO | libc::SA_RESTART);
        (libc::sigaction(signal, &action, std::ptr::null_mut()) == 0).then_some(signal)
    }
}

impl Timer {
    pub fn start(period: Duration) -> io::Result<Self> {
        static SIGNAL: OnceLock<Option<c_int>> = OnceLock::new();
        let signal = SIGNAL.get_or_init(take_signal).filter(|&signal| handler_of(signal) == ours());
        let signal = signal.ok_or_else(|| io::Error::other("no signal is free"))?;
        let slot = |_| {
            let stack = vec![0; STACK_BYTES].into();
            Slot { at: Nanos(0), cpu: Nanos(0), registers: Registers::default(), length: 0, stack }.into()
        };
        let slots = Arc::new(Slots {
            slots: (0..BUFFERED).map(slot).collect(),
            filled: 0.into(),
            emptied: 0.into(),
            bounds: stack::bounds(),
            cpu_at_start: clock::system(libc::CLOCK_THREAD_CPUTIME_ID),
        });
        let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
        // SAFETY: all zeros is a valid `sigevent`, and the timer is set only once it exists.
        unsafe {
            let (mut event, mut id) = (std::mem::zeroed::<libc::sigevent>(), std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = process::thread_id() as c_int;
            if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut id) != 0 {
                return Err(io::Error::last_os_error());
            }
            SLOTS.set(Arc::into_raw(slots.clone()));
            let times = libc::itimerspec { it_interval: period, it_value: period };
            libc::timer_settime(id, 0, &times, std::ptr::null_mut());
            Ok(Self { id: Some(id as usize), signal, slots })
        }
    }

    fn stop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        self.id.take().map(|id| unsafe { libc::timer_delete(id as libc::timer_t) });
    }
}

/// Makes the handler do nothing on the calling thread.
pub fn forget_thread() {
    let slots = SLOTS.replace(std::ptr::null());
    if !slots.is_null() {
        // SAFETY: this is the reference that `start` gave the thread.
        drop(unsafe { Arc::from_raw(slots) });
    }
}

extern "C" fn handle(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the thread's reference keeps the ring alive.
    let Some(ring) = (unsafe { SLOTS.get().as_ref() }) else { return };
    let filled = ring.filled.load(Ordering::Relaxed);
    if filled - ring.emptied.load(Ordering::Acquire) == BUFFERED {
        return;
    }
    // SAFETY: the slot is empty, so it is ours; and the kernel passes the interrupted context.
    let (slot, context) =
        unsafe { (&mut *ring.slots[filled % BUFFERED].get(), &*context.cast::<libc::ucontext_t>()) };
    slot.registers = machine::registers(context);
    slot.at = clock::system(libc::CLOCK_MONOTONIC);
    slot.cpu = clock::system(libc::CLOCK_THREAD_CPUTIME_ID) - ring.cpu_at_start;
    let start = slot.registers.stack;
    slot.length =
        if ring.bounds.contains(&start) { STACK_BYTES.min((ring.bounds.end - start) as usize) } else { 0 };
    for (word, at) in slot.stack[..slot.length].chunks_exact_mut(8).zip((start..).step_by(8)) {
        // SAFETY: this is within the thread's stack. `memcpy` would be checked by a sanitizer.
        word.copy_from_slice(&unsafe { (at as *const [u8; 8]).cast::<u64>().read_volatile() }.to_ne_bytes());
    }
    ring.filled.store(filled + 1, Ordering::Release);
}

impl Source for Timer {
    fn kind(&self) -> SampleSource {
        SampleSource::Timer
    }

    fn drain(&mut self, take: &mut dyn FnMut(Taken<'_>)) {
        if handler_of(self.signal) != ours() {
            self.stop();
        }
        let ring = &self.slots;
        for place in ring.emptied.load(Ordering::Relaxed)..ring.filled.load(Ordering::Acquire) {
            // SAFETY: the slot is full, so it is ours.
            let &Slot { at, cpu, registers, length, ref stack } =
                unsafe { &*ring.slots[place % BUFFERED].get() };
            take(Taken { at, cpu, hidden: 0, registers, stack: &stack[..length] });
            ring.emptied.store(place + 1, Ordering::Release);
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.stop();
    }
}
