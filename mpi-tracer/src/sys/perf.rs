//! Opens events of `perf_event_open` on threads of this process.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

pub use perf_event_open_sys::bindings as sys;

use super::process::{Tid, thread_id};

/// Descriptors from here on are the last that a program is given after it has closed ours.
const OUT_OF_THE_WAY: i32 = 768;

/// The description of an event, to be filled in further.
pub fn event(kind: u32, config: u64) -> sys::perf_event_attr {
    let size = size_of::<sys::perf_event_attr>() as u32;
    sys::perf_event_attr { type_: kind, config, size, ..Default::default() }
}

/// Starts an event on the calling thread, in the group of `leader` if there is one.
pub fn open(event: sys::perf_event_attr, leader: Option<BorrowedFd<'_>>) -> io::Result<OwnedFd> {
    open_on(thread_id(), event, leader)
}

/// The same on any thread.
pub fn open_on(
    thread: Tid,
    mut event: sys::perf_event_attr,
    leader: Option<BorrowedFd<'_>>,
) -> io::Result<OwnedFd> {
    let (leader, flags) = (leader.map_or(-1, |leader| leader.as_raw_fd()), sys::PERF_FLAG_FD_CLOEXEC.into());
    // SAFETY: the description is valid, and each descriptor that is returned is new and ours.
    unsafe {
        let low = match perf_event_open_sys::perf_event_open(&mut event, thread as _, -1, leader, flags) {
            ..0 => return Err(io::Error::last_os_error()),
            opened => OwnedFd::from_raw_fd(opened),
        };
        match libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, OUT_OF_THE_WAY) {
            // Many threads have filled that range. The descriptors below it stay the program's.
            ..0 if io::Error::last_os_error().raw_os_error() == Some(libc::EMFILE) => {
                Err(io::Error::from_raw_os_error(libc::EMFILE))
            }
            ..0 => Ok(low),
            high => Ok(OwnedFd::from_raw_fd(high)),
        }
    }
}

/// Starts a group whose `leader` was opened disabled.
pub fn enable_group(leader: BorrowedFd<'_>) {
    // SAFETY: the request takes a plain number.
    unsafe { perf_event_open_sys::ioctls::ENABLE(leader.as_raw_fd(), sys::PERF_IOC_FLAG_GROUP) };
}

/// Reads an event's counts into `words`, and says whether it filled them.
pub fn read(event: BorrowedFd<'_>, words: &mut [u64]) -> bool {
    // SAFETY: `words` has room for so many bytes.
    unsafe {
        libc::read(event.as_raw_fd(), words.as_mut_ptr().cast(), size_of_val(words))
            == size_of_val(words) as isize
    }
}

/// The kernel's id for the event that a descriptor stands for, if it stands for one.
pub fn id_of(descriptor: std::os::fd::RawFd) -> Option<u64> {
    let mut id = 0;
    // SAFETY: the request is one that only events know, and that writes a word.
    (unsafe { perf_event_open_sys::ioctls::ID(descriptor, &mut id) } == 0).then_some(id)
}

/// `event` for the program's own code only, which needs no privileges on most systems.
pub fn without_kernel(mut event: sys::perf_event_attr) -> sys::perf_event_attr {
    event.set_exclude_kernel(1);
    event.set_exclude_hv(1);
    event
}

/// The first event on a machine takes tens of milliseconds, while the kernel patches its scheduler.
/// That lasts for a second after the event is closed.
pub fn wake() {
    drop(open(without_kernel(event(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_TASK_CLOCK.into())), None));
}

/// Why an event could not be opened, for a warning.
pub fn explain(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => {
            "the system forbids it (see /proc/sys/kernel/perf_event_paranoid)".into()
        }
        Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL | libc::ENOSYS) => {
            "this machine lacks it".into()
        }
        _ => error.to_string(),
    }
}
