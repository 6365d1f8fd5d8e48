//! Judges the application's buffers through the kernel, which fails where a load would fault. A buffer may have
//! thousands of pieces, which one system call reads here. For anything else there is [`own_memory`](super::own_memory).

use std::hash::Hasher;
use std::io;
use std::ops::Range;

use rustc_hash::FxHasher;

use super::process::page_size;

/// The most bytes, and the most ranges, in one read.
const CHUNK: usize = 1 << 16;
const RANGES: usize = libc::UIO_MAXIOV as usize;

/// A checksum of the bytes at these `addresses`.
pub fn checksum(addresses: impl Iterator<Item = Range<usize>>) -> io::Result<u64> {
    let (mut hasher, mut batch, mut length) = (FxHasher::default(), Vec::new(), 0);
    for mut range in addresses {
        while !range.is_empty() {
            let part = range.len().min(CHUNK - length);
            batch.push(libc::iovec { iov_base: range.start as *mut _, iov_len: part });
            (range.start, length) = (range.start + part, length + part);
            if length == CHUNK || batch.len() == RANGES {
                hasher.write(&read(&batch, std::mem::take(&mut length))?);
                batch.clear();
            }
        }
    }
    hasher.write(&read(&batch, length)?);
    Ok(hasher.finish())
}

/// The `length` bytes of these `ranges`.
fn read(ranges: &[libc::iovec], length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length];
    let copy = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    // SAFETY: the kernel writes only into `bytes`, and checks the ranges that it reads.
    let read = unsafe {
        libc::process_vm_readv(libc::getpid(), &raw const copy, 1, ranges.as_ptr(), ranges.len() as _, 0)
    };
    match usize::try_from(read) {
        Ok(read) if read == length => Ok(bytes),
        Ok(_) => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        Err(_) => Err(io::Error::last_os_error()),
    }
}

/// Whether all of so many bytes from `start` on are mapped. It touches none of them.
pub fn is_mapped(start: u64, bytes: u64) -> bool {
    let into_page = start % page_size() as u64;
    let length = bytes.saturating_add(into_page).min(isize::MAX as u64);
    // SAFETY: on Linux, `MS_ASYNC` only looks the range up.
    let result = unsafe { libc::msync((start - into_page) as *mut _, length as usize, libc::MS_ASYNC) };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}
