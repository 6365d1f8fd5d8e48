//! What the system knows of this process and its threads.

use std::mem::MaybeUninit;

use trace_format::{Bytes, Nanos, Vendor};

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length leaves the last byte zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    super::text(&name)
}

/// The memory that this process has now.
pub fn resident() -> Bytes {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes.split_whitespace().nth(1).and_then(|pages| pages.parse::<u64>().ok());
    Bytes(pages.unwrap_or(0) * page_size() as u64)
}

/// The processors that this thread may run on.
pub fn allowed_processors() -> Vec<u32> {
    let mut mask = [0u64; 128];
    // SAFETY: the kernel writes no more than the size given.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..64 * mask.len() as u32).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 != 0).collect()
}

/// Whose design the processor is, if that is one we know.
pub fn vendor() -> Option<Vendor> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__cpuid, __cpuid_count};
        // The instruction `serialize` came with Alder Lake and Sapphire Rapids.
        let is_recent = || __cpuid(0).eax >= 7 && __cpuid_count(7, 0).edx & 1 << 14 != 0;
        // The first four letters of `GenuineIntel` and `AuthenticAMD`.
        match &__cpuid(0).ebx.to_le_bytes() {
            b"Genu" if is_recent() => Some(Vendor::Intel),
            b"Genu" => Some(Vendor::OlderIntel),
            b"Auth" => Some(Vendor::Amd),
            _ => None,
        }
    }
    #[cfg(target_arch = "aarch64")]
    Some(Vendor::Arm)
}

/// The kernel's id for a thread.
pub type Tid = libc::c_long;

/// The text of one of the files in which the kernel shows a thread of this process.
pub fn thread_file(thread: Tid, name: &str) -> Option<String> {
    trace_format::kernel::files::text_of(format!("/proc/self/task/{thread}/{name}"))
}

/// The kernel's id for the calling thread.
pub fn thread_id() -> Tid {
    // SAFETY: it takes no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) }
}

pub fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// What `RUSAGE_SELF` or `RUSAGE_THREAD` has used.
pub fn usage(who: libc::c_int) -> libc::rusage {
    // SAFETY: all zeros is a valid `rusage`, which the kernel then fills in.
    unsafe {
        let mut used = std::mem::zeroed();
        libc::getrusage(who, &mut used);
        used
    }
}

/// The processor time in a [`usage`], in and out of the kernel.
pub fn processor_time(used: &libc::rusage) -> Nanos {
    let nanos = |time: libc::timeval| Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000);
    nanos(used.ru_utime) + nanos(used.ru_stime)
}

/// Runs `work`, and leaves `errno` as it was: the application may be about to read it.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: this is the calling thread's own `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

/// The signals that the calling thread blocks, with a bit for each.
pub fn blocked_signals() -> u64 {
    let (mut blocked, no_change) = (0u64, std::ptr::null::<u64>());
    // SAFETY: the kernel's set of signals has this size.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_BLOCK,
            no_change,
            &raw mut blocked,
            size_of::<u64>(),
        )
    };
    blocked
}

/// Runs `work` with every signal blocked on this thread. A thread that it spawns keeps them blocked.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills the first set, and `pthread_sigmask` the second.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}

/// Asks for short turns on a processor, with which the calling thread gets one as soon as it wakes. Kernels before
/// Linux 6.12 ignore that.
pub fn wake_promptly() {
    const TURN_NANOSECONDS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: all zeros is a valid `sched_attr`, which the kernel fills in and reads up to that size.
    unsafe {
        let mut own: libc::sched_attr = std::mem::zeroed();
        let is_known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut own, size, 0) == 0;
        if is_known && own.sched_policy == libc::SCHED_OTHER as u32 {
            own.sched_runtime = TURN_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}

/// What to run around each `fork`. In the child, only the thread that forked exists.
#[derive(Default)]
pub struct ForkHandlers {
    pub before: Option<extern "C" fn()>,
    pub in_parent: Option<extern "C" fn()>,
    pub in_child: Option<extern "C" fn()>,
}

impl ForkHandlers {
    pub fn install(self) {
        let [before, in_parent, in_child] = [self.before, self.in_parent, self.in_child]
            .map(|it| it.map(|it| it as unsafe extern "C" fn()));
        // SAFETY: the handlers are safe functions of this library, which stays loaded.
        unsafe { libc::pthread_atfork(before, in_parent, in_child) };
    }
}

/// Has `exit` run `handler` once it is done with the application's own handlers and static objects.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and the C library runs it before this library is unloaded.
    unsafe { libc::atexit(handler) };
}

/// Ends the process without its exit handlers.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}
