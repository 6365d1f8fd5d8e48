//! File systems, descriptors, reserved space and mappings.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::sync::atomic::AtomicU64;

fn checked(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The most that a file may grow to. Going past it would raise `SIGXFSZ`.
pub fn size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is a valid place to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// The magic number of the file system that holds `file`.
pub fn file_system(file: &File) -> io::Result<libc::c_long> {
    let mut system = std::mem::MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: on success the kernel has filled the structure in.
    unsafe {
        checked(libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr())).map(|()| system.assume_init().f_type)
    }
}

/// Whether a descriptor leads to a regular file, unless it is not open.
pub fn is_regular(descriptor: RawFd) -> Option<bool> {
    let mut status = std::mem::MaybeUninit::uninit();
    // SAFETY: on success the kernel has filled the structure in.
    unsafe {
        let is_open = libc::fstat(descriptor, status.as_mut_ptr()) == 0;
        is_open.then(|| status.assume_init_ref().st_mode & libc::S_IFMT == libc::S_IFREG)
    }
}

/// Reads the path of a descriptor's file into `room`, without allocating.
pub fn path_of(descriptor: RawFd, room: &mut [u8]) -> Option<&[u8]> {
    let mut link = [0u8; 32];
    write!(&mut link[..], "/proc/self/fd/{descriptor}").ok()?;
    // SAFETY: the link's name ends with zeros, and the kernel writes no more than the size given.
    let length = unsafe { libc::readlink(link.as_ptr().cast(), room.as_mut_ptr().cast(), room.len()) };
    room.get(..usize::try_from(length).ok()?)
}

/// Closes a file, and gives the error that dropping it would hide.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours.
    checked(unsafe { libc::close(file.into_raw_fd()) })
}

/// Reserves so many bytes of an empty file on its disk, and maps them for good.
pub fn reserve_and_map(file: &File, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    // SAFETY: the descriptor is open.
    checked(unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes as libc::off_t) })?;
    map(bytes, libc::MAP_SHARED, file.as_raw_fd())
}

/// Maps so many bytes of zeroed memory for good.
pub fn map_memory(bytes: usize) -> io::Result<&'static [AtomicU64]> {
    map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
}

fn map(bytes: usize, flags: libc::c_int, descriptor: libc::c_int) -> io::Result<&'static [AtomicU64]> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping is aligned, and this one is never unmapped.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), bytes, access, flags, descriptor, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(std::slice::from_raw_parts(start.cast(), bytes / 8)),
        }
    }
}
