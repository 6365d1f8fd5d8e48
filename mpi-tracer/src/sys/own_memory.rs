//! Reads this process's memory through the kernel, so that a wrong address is an error and no fault.

use std::fs::File;
use std::os::unix::fs::FileExt;

pub struct OwnMemory(File);

impl OwnMemory {
    pub fn open() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self)
    }

    /// Up to `length` bytes: those before the first page that is not mapped.
    pub fn bytes(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(read);
        bytes
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_address_gives_nothing() {
        let (memory, word) = (OwnMemory::open().unwrap(), std::hint::black_box(7u64));
        let addresses = [std::ptr::from_ref(&word) as u64, 0, u64::MAX - 3];
        assert_eq!(addresses.map(|address| memory.word(address)), [Some(7), None, None]);
    }
}
