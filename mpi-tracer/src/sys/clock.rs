//! Reads the time: the cycle counter where it can be trusted, else `CLOCK_MONOTONIC`.

use trace_format::{Clock, ClockReading, Nanos, Ticks};

/// The longest that a tick may be, in nanoseconds.
const RESOLUTION: f64 = 9.5;

/// The best clock of this machine, with all its bits.
pub fn choose() -> Clock {
    Clock { cycles: counter_is_steady(), shift: 0 }
}

/// `clock` without the bits that are finer than needed, judged by two readings some way apart.
pub fn coarsened(clock: Clock, early: ClockReading, late: ClockReading) -> Clock {
    let per_count = clock.timebase(early, late, Nanos(0)).nanos_per_tick();
    Clock { shift: (RESOLUTION / per_count).log2().clamp(0.0, 5.0) as u8, ..clock }
}

/// The time.
#[inline(always)]
pub fn now(clock: Clock) -> Ticks {
    Ticks(counter(clock) >> (clock.shift & 63))
}

/// All three clocks: the tightest of a few tries, since any one may be interrupted.
pub fn reading(clock: Clock) -> ClockReading {
    let attempt = |_| {
        let (before, monotonic, realtime) =
            (counter(clock), system(libc::CLOCK_MONOTONIC), system(libc::CLOCK_REALTIME));
        (counter(clock).wrapping_sub(before), ClockReading { counter: before, monotonic, realtime })
    };
    (0..3).map(attempt).min_by_key(|(width, _)| *width).unwrap_or_default().1
}

#[inline(always)]
fn counter(clock: Clock) -> u64 {
    if clock.cycles { cycles() } else { system(libc::CLOCK_MONOTONIC).0 }
}

/// One of the system's clocks.
#[cold]
pub fn system(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place to write to.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has this instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// The counter must be invariant, and the kernel, which compares the processors' counters and
/// withdraws the clock source if they disagree, must still offer it.
#[cfg(target_arch = "x86_64")]
fn counter_is_steady() -> bool {
    let listed = |list| {
        let sources = std::fs::read_to_string(format!(
            "/sys/devices/system/clocksource/clocksource0/{list}_clocksource"
        ));
        sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"))
    };
    listed("current") || listed("available") && std::arch::x86_64::__cpuid(0x8000_0007).edx & 1 << 8 != 0
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn cycles() -> u64 {
    let count;
    // SAFETY: Linux lets programs read the virtual counter.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack)) };
    count
}

/// The architecture requires one steady counter for all processors.
#[cfg(target_arch = "aarch64")]
fn counter_is_steady() -> bool {
    true
}
