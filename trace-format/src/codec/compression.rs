//! Unpacks zstd frames, with one context for each thread.

use std::cell::RefCell;

use zstd::bulk::Decompressor;

thread_local! {
    static ZSTD: RefCell<Decompressor<'static>> = RefCell::default();
}

/// The contents of a zstd frame, unless it is malformed or they are not `size` bytes.
pub fn decompress(frame: &[u8], size: usize) -> Option<Vec<u8>> {
    ZSTD.with_borrow_mut(|zstd| zstd.decompress(frame, size)).ok().filter(|bytes| bytes.len() == size)
}
